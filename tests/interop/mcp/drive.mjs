// Uses `sandbar mcp` through the reference client, and prints the revision that they agreed on.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, revision] = process.argv.slice(2);
const options = revision === "2025-11-25" ? {} : { versionNegotiation: { mode: { pin: revision } } };
const client = new Client({ name: "drive", version: "1" }, options);
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: process.env }));

async function call(name, args) {
  const result = await client.callTool({ name, arguments: args });
  assert.equal(result.isError, false, JSON.stringify(result));
  return result.structuredContent;
}

const { tools } = await client.listTools();
assert.equal(tools.find((tool) => tool.name === "screen").annotations.readOnlyHint, true);
assert.deepEqual(tools.find((tool) => tool.name === "exec").inputSchema.required, ["ref", "command"]);

const { ref } = await call("create_sandbox", { name: "box", network: "none" });
assert.deepEqual(await call("exec", { ref, command: "echo $((6*7)); exit 3" }), { status: 3, output: "42\n" });
const { id: pane } = await call("spawn", { ref });
await call("send", { pane, text: "echo pane$((6*7))", wait: true });
assert.match((await call("screen", { pane })).output, /pane42/);
assert.equal((await client.callTool({ name: "screen", arguments: { pane: "%99" } })).isError, true);
await assert.rejects(client.callTool({ name: "nothing", arguments: {} }));
await call("delete_sandbox", { ref });
assert.deepEqual((await call("list_sandboxes", {})).sandboxes, []);

console.log(client.getNegotiatedProtocolVersion());
await client.close();
