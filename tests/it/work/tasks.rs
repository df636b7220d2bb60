//! `sandbar task`, and the same through MCP.

use serde_json::json;

use super::project;
use crate::scripting::mcp::Client;
use crate::support::{Home, wait_until};

/// Its agent writes its prompt into a file, and reports that it is done.
pub const AGENT: &str = r#"
[task]
preset = "writer"
[presets.writer]
launch = '''sh -c 'printf "\033]7501;state=working\007"; printf "%s\n" "$0" > answer; printf "\033]7501;state=done\007"; cat' '''
"#;

pub fn project_with_agent() -> Home {
    let home = project();
    home.configure(AGENT);
    home
}

#[test]
fn a_task_is_named_after_its_prompt_and_ends_as_a_branch() {
    let home = project_with_agent();
    let prompt = "Fix the $(division) by zero,\n'now'";
    assert_eq!(home.ok(&["task", prompt]), "local/fix-division-zero");
    assert_eq!(home.ok(&["wait", "fix-division-zero"]), "%1 done");
    wait_until("the turn's work is here", || home.rescued("answer").as_deref() == Some(prompt));
    home.ok(&["pull", "fix-division-zero"]);
    home.ok(&["rm", "fix-division-zero", "--yes"]);
    assert_eq!(home.run_with_input(&["task", "-"], prompt.as_bytes()).stdout, "local/fix-division-zero-2\n");
}

#[test]
fn several_race_on_one_prompt() {
    let home = project_with_agent();
    let mut started: Vec<_> =
        home.ok(&["task", "Race", "--count", "3", "--name", "r"]).lines().map(String::from).collect();
    started.sort();
    assert_eq!(started, ["local/r-1", "local/r-2", "local/r-3"]);
    for sandbox in &started {
        home.ok(&["wait", sandbox]);
        assert!(home.ok(&["diff", sandbox]).ends_with("+Race"));
    }
}

#[test]
fn a_task_that_cannot_work_creates_nothing() {
    let mut home = project_with_agent();
    for arguments in [
        &[" "][..],
        &["x", "--count", "21"],
        &["x", "--preset", "shell"],
        &["x", "--mount", "."],
        &["x", "--name", "a b"],
    ] {
        assert_eq!(home.run(&[&["task"], arguments].concat()).status, 2, "{arguments:?}");
    }
    home.fails(&["task", "x", "--on", "nowhere"], "there is no account `nowhere`");
    home.fails(&["task", "x", "--read-only"], "--read-only");
    home.folder = "".into();
    home.fails(&["task", "x"], "is not in a git repository");
    assert_eq!(home.list().len(), 0);
}

#[test]
fn an_agent_gives_a_task_reads_its_diff_and_pulls_it_and_reaches_no_further() {
    let home = project_with_agent();
    home.on_host("echo .env > .worktreeinclude; echo key > .env; git init -q ../other");
    let mut client = Client::start(&home, &[]);
    let started = client.call("task", json!({ "prompt": "Add docs" }));
    assert_eq!(started["ref"], "local/add-docs");
    assert_eq!(client.call("wait", json!({ "pane": started["pane"] }))["state"], "done");
    assert_eq!(client.call("exec", json!({ "ref": "add-docs", "command": "test -e .env" }))["status"], 1);
    assert!(
        client.call("diff", json!({ "ref": "add-docs" }))["output"].as_str().unwrap().contains("+Add docs")
    );
    assert_eq!(client.call("diff", json!({ "ref": "add-docs", "stat": true }))["files"][0]["path"], "answer");
    client.is_refused("pull", json!({ "ref": "add-docs", "branch": "release" }), "must begin with sandbar/");
    client.is_refused("task", json!({ "prompt": "x", "from": "../other" }), "--allow-mount");
    assert!(
        client.call("delete_sandbox", json!({ "ref": "add-docs" }))["work"]
            .to_string()
            .contains("never pulled")
    );
    assert_eq!(client.call("pull", json!({ "ref": "add-docs" }))["branch"], "sandbar/add-docs");
}
