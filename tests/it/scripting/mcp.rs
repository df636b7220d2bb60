//! `sandbar mcp`.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::{Lines, one_agent};
use crate::dashboard::home_with;
use crate::support::{Home, eventually, interop_folder, wait_until};

/// Speaks the revision that has no opening.
pub struct Client {
    server: Lines,
    last_id: u64,
}

impl Client {
    pub fn start(home: &Home, flags: &[&str]) -> Self {
        Self { server: Lines::of(home, &[&["mcp"], flags].concat()), last_id: 0 }
    }

    fn write(&mut self, message: &Value) {
        writeln!(self.server.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn begin(&mut self, method: &str, mut params: Value) {
        self.last_id += 1;
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        self.write(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
    }

    #[track_caller]
    fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        let answer = self.server.next();
        assert!(answer["id"] == self.last_id && answer["result"]["resultType"] == "complete", "{answer}");
        answer["result"].clone()
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let result = self.request("tools/call", json!({ "name": name, "arguments": arguments }));
        let text = result["content"][0]["text"].as_str().unwrap();
        assert!(result["isError"] == false && text.len() < 20_000, "{result}");
        assert_eq!(serde_json::from_str::<Value>(text).unwrap(), result["structuredContent"]);
        result["structuredContent"].clone()
    }

    #[track_caller]
    pub fn is_refused(&mut self, name: &str, arguments: Value, words: &str) {
        let result = self.request("tools/call", json!({ "name": name, "arguments": arguments }));
        assert!(result["isError"] == true && result["content"].to_string().contains(words), "{result}");
    }
}

#[test]
fn one_agent_runs_another_and_ends_only_what_it_made() {
    let home = one_agent();
    let mut client = Client::start(&home, &[]);
    let listed = client.call("list_sandboxes", json!({}));
    assert_eq!([&listed["sandboxes"][0]["ref"], &listed["sandboxes"][0]["agent"]], ["local/box", "quiet"]);
    assert_eq!(
        client.call("send", json!({ "pane": "box", "text": "ask", "wait": true }))["state"],
        "waiting"
    );
    client.is_refused("send", json!({ "pane": "%1", "text": "yes" }), "asking a question");
    assert!(client.call("screen", json!({ "pane": "%1" }))["output"].as_str().unwrap().contains("Run it?"));
    let late = client.call("wait", json!({ "pane": "%1", "states": ["done"], "timeout_seconds": 1 }));
    assert_eq!(late["timed_out"], true);
    client.call("press", json!({ "pane": "%1", "keys": ["enter"] }));
    assert_eq!(client.call("wait", json!({ "pane": "%1" }))["state"], "done");

    client.is_refused("close", json!({ "pane": "%1", "force": true }), "--allow-any");
    client.is_refused("stop_sandbox", json!({ "ref": "box" }), "--allow-any");
    client.is_refused("delete_sandbox", json!({ "ref": "box" }), "--allow-any");
    let own = client.call("spawn", json!({ "ref": "box", "command": "cat" }));
    client.call("close", json!({ "pane": own["id"] }));
    assert_eq!(client.call("create_sandbox", json!({ "name": "own" }))["ref"], "local/own");
    client.call("write_file", json!({ "ref": "own", "path": "note", "content": "é\n" }));
    assert_eq!(client.call("read_file", json!({ "ref": "own", "path": "note" }))["output"], "é\n");
    assert!(client.call("list_files", json!({ "ref": "own" })).to_string().contains(r#""name":"note""#));
    client.call("stop_sandbox", json!({ "ref": "own" }));
    client.call("delete_sandbox", json!({ "ref": "own" }));
    assert_eq!(home.list().len(), 1);
    Client::start(&home, &["--allow-any"]).call("delete_sandbox", json!({ "ref": "box" }));
    assert!(home.list().is_empty());
}

#[test]
fn the_users_folders_variables_and_machine_need_its_own_flags() {
    let mut home = Home::new();
    home.set("MY_KEY", "hunter2hunter2");
    home.configure("[presets.p]\nenv = ['MY_KEY']");
    home.write("project/file", "");
    std::os::unix::fs::symlink(home.path(), home.path().join("project/out")).unwrap();
    home.ok(&["create", "local/open", "--unconfined"]);
    home.ok(&["spawn", "open"]);
    let print_key = |name| json!({ "ref": name, "command": "echo \"<$MY_KEY>\"" });

    let mut client = Client::start(&home, &[]);
    client.is_refused("create_sandbox", json!({ "mount": "project" }), "--allow-mount");
    client.is_refused("create_sandbox", json!({ "pass_env": ["MY_KEY"] }), "--allow-env MY_KEY");
    client.is_refused("create_sandbox", json!({ "unconfined": true }), "--allow-unconfined");
    client.is_refused("create_sandbox", json!({ "network": " Host" }), "--allow-unconfined");
    client.is_refused("create_sandbox", json!({ "volume": "/:/host" }), "unknown field");
    client.is_refused("exec", print_key("open"), "--allow-unconfined");
    client.is_refused("read_file", json!({ "ref": "open", "path": "/etc/passwd" }), "--allow-unconfined");
    client.is_refused("send", json!({ "pane": "%1", "text": "id" }), "--allow-unconfined");
    let created = client.call("create_sandbox", json!({ "name": "a", "preset": "p" }));
    assert!(created["output"].as_str().unwrap().contains("MY_KEY was not passed on"));
    assert_eq!(client.call("exec", print_key("a"))["output"], "<>\n");

    let mut client = Client::start(&home, &["--allow-env", "MY_KEY", "--allow-mount", "project"]);
    for outside in ["project/out", "project/..", "/"] {
        client.is_refused("create_sandbox", json!({ "mount": outside }), "--allow-mount");
    }
    client.call("create_sandbox", json!({ "name": "b", "preset": "p", "mount": "project" }));
    assert_eq!(client.call("exec", print_key("b"))["output"], "<hunter2hunter2>\n");
}

#[test]
fn read_only_is_enforced_and_agrees_with_the_annotations() {
    let home = home_with(&["box"]);
    let tools = |flags| {
        Client::start(&home, flags).request("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    };
    let (reading, changing): (Vec<_>, Vec<_>) =
        tools(&[]).into_iter().partition(|tool| tool["annotations"]["readOnlyHint"] == true);
    assert_eq!(tools(&["--read-only"]), reading);
    assert!(
        changing.iter().any(|tool| tool["name"] == "exec" && tool["annotations"]["destructiveHint"] == true)
    );
    let mut client = Client::start(&home, &["--read-only"]);
    for tool in changing {
        client.is_refused(tool["name"].as_str().unwrap(), json!({ "ref": "box" }), "--read-only is set");
    }
    client.call("list_files", json!({ "ref": "box" }));
}

#[test]
fn long_output_comes_in_pages_that_add_up() {
    let home = home_with(&["box"]);
    let mut client = Client::start(&home, &[]);
    let mut page =
        client.call("exec", json!({ "ref": "box", "command": r"yes 'é日\1' | head -n 9000; exit 3" }));
    let mut output = String::new();
    loop {
        output += page["output"].as_str().unwrap_or_default();
        let Some(cursor) = page.get("next_cursor") else { break };
        page = client.call("read_output", json!({ "cursor": cursor }));
    }
    assert_eq!((output, &page["status"]), ("é日\\1\n".repeat(9000), &3.into()));
    client.is_refused("read_output", json!({ "cursor": "99:0" }), "no `next_cursor`");
}

#[test]
fn a_slow_call_holds_up_no_other_and_ends_when_it_is_cancelled_or_stdin_ends() {
    let home = home_with(&["box"]);
    let is_sleeping =
        || home.ok(&["exec", "box", "--", "sh", "-c", "cat /proc/*/comm; true"]).contains("sleep");
    let mut client = Client::start(&home, &[]);
    let sleep = json!({ "name": "exec", "arguments": { "ref": "box", "command": "sleep 600" } });
    client.request("server/discover", json!({}));
    client.begin("tools/call", sleep.clone());
    wait_until("it runs", is_sleeping);
    client.call("list_panes", json!({}));
    client.write(
        &json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 2 } }),
    );
    wait_until("it is ended", || !is_sleeping());
    client.call("list_panes", json!({}));

    client.begin("tools/call", sleep);
    wait_until("it runs", is_sleeping);
    drop(client.server.child.stdin.take());
    assert!(eventually("it exits", || client.server.child.try_wait().unwrap().ok_or(())).success());
    wait_until("it is ended", || !is_sleeping());
}

#[test]
#[ignore = "needs tests/interop/mcp/install"]
fn the_reference_client_works_in_both_revisions() {
    let folder = interop_folder("mcp");
    for revision in ["2025-11-25", "2026-07-28"] {
        let home = Home::new();
        let mut node = Command::new(folder.join("node_modules/.bin/node"));
        node.arg(folder.join("drive.mjs")).arg(&home.binary).arg(revision);
        let output = node.env_clear().envs(&home.variables).current_dir(home.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), revision);
    }
}
