// Drives Deno's SDK against the server that DENO_DEPLOY_ENDPOINT and DENO_SANDBOX_ENDPOINT name.
import assert from "node:assert/strict";
import process from "node:process";
import { setTimeout as pause } from "node:timers/promises";
import { TextEncoder } from "node:util";
import { ReadableStream } from "node:stream/web";
import { Client, Sandbox } from "@deno/sandbox";

for (const name of ["DENO_DEPLOY_ENDPOINT", "DENO_SANDBOX_ENDPOINT"]) {
  assert.match(process.env[name], /^http:\/\/127\.0\.0\.1:/);
}
const client = new Client();
const row = async (name) => (await client.sandboxes.list()).find((it) => it.labels.name === name);
const bytes = (text) => new TextEncoder().encode(text);

const theirs = await Sandbox.connect((await row("from-sandbar")).id);
assert.equal(await theirs.sh`printenv ORIGIN`.text(), "sandbar\n");
await theirs.kill();
assert.equal((await row("from-sandbar")).status, "stopped");
await assert.rejects(Sandbox.connect(theirs.id), { code: "DEPLOYMENT_NOT_FOUND" });
await assert.rejects(Sandbox.create({ token: "ddo_wrong" }), { name: "InvalidTokenError" });

const sandbox = await Sandbox.create({ timeout: "10m", labels: { name: "from-sdk" }, env: { K: "v" } });
const child = await sandbox.spawn("sh", {
  args: ["-c", "cat; echo $K >&2; exit 3"],
  stdin: "piped",
  stdout: "piped",
  stderr: "piped",
});
await ReadableStream.from([bytes("typed")]).pipeTo(child.stdin);
const { status, stdoutText, stderrText } = await child.output();
assert.deepEqual([status.code, stdoutText, stderrText], [3, "typed", "v\n"]);
await assert.rejects(sandbox.spawn("nonesuch"), { code: "ENOENT" });
const sleeper = await sandbox.spawn("sleep", { args: ["600"], stdout: "null", stderr: "null" });
await sleeper.kill();
assert.equal((await sleeper.status).success, false);

await sandbox.sh`printf "from the SDK" >note`;

assert.match(await sandbox.exposeHttp({ port: 8000 }), /^https:\/\/\w+\.sandbox\./);
assert.ok((await sandbox.extendTimeout("20m")) > Date.now() + 15 * 60_000);
await sandbox.close();

// Without a deadline, a sandbox goes with the socket that made it.
await (await Sandbox.create({ labels: { name: "fleeting" } })).close();
for (let tries = 0; (await row("fleeting")).status !== "stopped"; tries++) {
  assert.ok(tries < 600);
  await pause(100);
}
