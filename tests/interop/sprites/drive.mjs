// Drives the JavaScript SDK against the double. Its URL, its token and the SDK's path are in the environment.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import process from "node:process";

const { SpritesClient } = await import(process.env.SDK);
const client = new SpritesClient(process.env.TOKEN, { baseURL: process.env.URL });
const sprite = await client.getSprite("shared");
assert.equal((await sprite.execFile("echo", ["a; b"])).stdout, "a; b\n");

const lines = [];
for await (const event of await sprite.getServiceLogs("web", { lines: 5 })) lines.push(event.data);
assert.deepEqual(lines.filter(Boolean), ["listening"]);

const echo = createServer((socket) => socket.pipe(socket)).listen(0, "127.0.0.1");
await once(echo, "listening");
const proxy = await sprite.proxyPort(0, echo.address().port);
const { address, port } = proxy.server.address();
const socket = connect(port, address);
socket.write("through");
assert.equal(String(await once(socket, "data")), "through");
process.exit(0);
