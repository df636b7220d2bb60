// Replays requests to the server's own XRPC library, loaded with Pocketenv's lexicons.
// Usage: lexicons.mjs FOLDER, with [{method, uri, body}] on stdin. Prints [{status, error, message}].
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { XRPCError, createServer } from "@atproto/xrpc-server";
import express from "express";

const folder = process.argv[2];
const lexicons = readdirSync(folder, { recursive: true })
  .filter((name) => name.endsWith(".json"))
  .map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")));
const xrpc = createServer(lexicons, { validateResponse: false, payload: { jsonLimit: 100 * 1024 } });
for (const { id, defs } of lexicons) {
  if (["query", "procedure"].includes(defs.main?.type)) {
    // Reaching a handler means that the request is valid. Most of the real ones refuse in this way.
    xrpc.method(id, () => {
      throw new XRPCError(404, "reached");
    });
  }
}
const server = express().use(xrpc.router).listen(0, "127.0.0.1");
await once(server, "listening");

const answers = [];
for (const { method, uri, body } of JSON.parse(readFileSync(0, "utf8"))) {
  const content = body ? { body, headers: { "content-type": "application/json" } } : {};
  const response = await globalThis.fetch(`http://127.0.0.1:${server.address().port}${uri}`, { method, ...content });
  answers.push({ status: response.status, ...(await response.json()) });
}
process.stdout.write(JSON.stringify(answers));
server.close();
server.closeAllConnections();
