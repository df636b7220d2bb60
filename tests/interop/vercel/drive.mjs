// Drives Vercel's SDK against a server on loopback: drive.mjs URL TOKEN TEAM PROJECT
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import process from "node:process";
import { Readable } from "node:stream";
import { Sandbox, Snapshot } from "@vercel/sandbox";

const [base, token, teamId, projectId] = process.argv.slice(2);
// The SDK has no setting for its host.
const fetch = (url, { method, headers, body, signal }) => {
  const { pathname, search } = new globalThis.URL(url);
  return globalThis.fetch(base + pathname + search, { method, headers, body, signal });
};
const login = { token, teamId, projectId, fetch };
const look = (name) => Sandbox.get({ ...login, name, resume: false });

assert.equal((await (await Sandbox.list(login)).toArray()).length, 60);
await assert.rejects(look("nonesuch"), (error) => error.response.status === 404);

const sandbox = await Sandbox.create({
  ...login,
  name: "from-sdk",
  ports: [3000],
  env: { K: "v" },
  keepLastSnapshots: { count: 10, deleteEvicted: false },
});
assert.match(sandbox.domain(3000), /-3000\./);
await sandbox.update({ ports: [3000, 8080] });
assert.match((await look("from-sdk")).domain(8080), /-8080\./);
await sandbox.extendTimeout(60_000);

const finished = await sandbox.runCommand({
  cmd: "sh",
  args: ["-c", "cat; echo $K >&2; exit 3"],
  stdin: Readable.from([Buffer.from("typed")]),
});
assert.deepEqual([finished.exitCode, await finished.stdout(), await finished.stderr()], [3, "typed", "v\n"]);
const sleeper = await sandbox.runCommand({ cmd: "sh", args: ["-c", "echo up; exec sleep 600"], detached: true });
for await (const line of sleeper.logs()) {
  assert.equal(line.data, "up\n");
  await sleeper.kill();
}
assert.equal((await sleeper.wait()).exitCode, 143);

await sandbox.writeFiles([{ path: "note", content: Buffer.from("from the SDK") }]);
assert.equal(String(await sandbox.readFileToBuffer({ path: "note" })), "from the SDK");
assert.equal(await sandbox.readFileToBuffer({ path: "nonesuch" }), null);

const { snapshotId } = await sandbox.snapshot();
assert.equal((await look("from-sdk")).status, "snapshotting");
assert.equal((await (await Snapshot.list({ ...login, name: "from-sdk" })).toArray())[0].id, snapshotId);

const copy = await Sandbox.create({ ...login, source: { type: "snapshot", snapshotId } });
assert.equal(String(await copy.readFileToBuffer({ path: "note" })), "from the SDK");
await copy.stop();
await copy.delete();

// The SDK answers a 410 by resuming the sandbox.
assert.equal((await (await look("from-sdk")).runCommand("true")).exitCode, 0);
await (await Snapshot.get({ ...login, snapshotId })).delete();
