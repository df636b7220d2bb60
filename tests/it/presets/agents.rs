//! The real Claude Code and Codex, installed and launched by their presets in a sandbox with no network.
//!
//! The npm registry and the model are scripts on the sandbox's own loopback.

use std::process::Command;

use crate::support::{Home, Terminal, eventually, interop_folder, wait_until};

pub const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/agents");
pub const QUIET: &str = "
npm_config_fetch_retries=0
npm_config_update_notifier=false
CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
DISABLE_TELEMETRY=1
DISABLE_ERROR_REPORTING=1
DISABLE_AUTOUPDATER=1
";
pub const QUIET_CODEX: &str = "model = 'scripted'\ncheck_for_update_on_startup = false\n\
    [analytics]\nenabled = false\n[feedback]\nenabled = false\n[features]\nplugins = false\napps = false\n";
/// The model does what the prompt says, step by step.
const TASK: &str = "write pair.py then try python3 -m py_compile pair.py then \
    try git add pair.py && git commit -qm 'Add a pair' then say All-done.";

fn git(home: &Home, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env_clear().envs(&home.variables).current_dir(home.path().join("project"));
    let output = git.args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub fn serve(home: &Home, script: &str, port: u16) {
    let serve = format!("cd ~/agents && exec python3 {script} {port}");
    home.ok(&["exec", "box", "--background", "--", "sh", "-c", &serve]);
    wait_until("it listens", || home.ok(&["ports", "box"]).contains(&port.to_string()));
}

/// Returns a dashboard in which the preset has launched its agent.
/// The settings trust the folder in advance, because both agents drop an answer to that question if it comes at once.
fn launch(home: &Home, preset: &str, packages: &str, settings: &[(&str, &str)]) -> Terminal {
    set_up(home, preset, packages, settings);
    home.terminal(&["open", "box"])
}

/// Makes the sandbox `box`, with the agent installed and a model running. `settings` are files of the user's own.
pub fn set_up(home: &Home, preset: &str, packages: &str, settings: &[(&str, &str)]) {
    home.write("project/README", "");
    git(home, &["init", "-q"]);
    home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
    home.write("agent.env", format!("{QUIET}npm_config_registry=http://127.0.0.1:4873\n"));
    // The registry can start only once the sandbox exists, so the first set-up fails.
    let flags = ["--preset", preset, "--mount", "project", "--network", "none", "--env-file", "agent.env"];
    home.fails(&[&["create", "local/box"], &flags[..]].concat(), "ECONNREFUSED");

    home.ok(&["cp", SCRIPTS, "box:~/"]);
    for entry in interop_folder("agents").read_dir().unwrap() {
        let tarball = entry.unwrap().path().display().to_string();
        if tarball.contains(packages) {
            home.ok(&["cp", &tarball, "box:~/agents/"]);
        }
    }
    serve(home, "registry.py .", 4873);
    serve(home, "model.py", 8999);
    let write = r#"cd && mkdir -p .claude .codex && echo "$1" >"$0""#;
    for (path, content) in settings {
        home.ok(&["exec", "box", "--", "sh", "-c", write, path, content]);
    }
    home.ok(&["setup", "box"]);
    assert!(home.ok(&["logs", "box"]).contains("added 2 packages"));
}

fn edits_runs_and_commits(home: &Home, terminal: &Terminal) {
    terminal.paste(TASK).sees("All-done.");
    eventually("the agent has committed", || {
        // An Enter close behind a paste may be dropped, and one at an empty prompt does nothing.
        terminal.keys("\r");
        let is_done = home.path().join("project/.git/COMMIT_EDITMSG").exists()
            && git(home, &["log", "--all", "--format=%an: %s"]) == "Ada: Add a pair";
        if is_done { Ok(()) } else { Err(terminal.text()) }
    });
    assert!(git(home, &["show", "HEAD:pair.py"]).starts_with("def pair(a, b):"));
    assert!(home.path().join("project/__pycache__").is_dir());
}

#[test]
#[ignore = "needs tests/interop/agents/install"]
fn claude_code_edits_a_file_runs_a_command_and_commits() {
    let mut home = Home::new();
    home.set("ANTHROPIC_API_KEY", "sk-ant-made-up-0123456789abcdefghij");
    home.set("ANTHROPIC_BASE_URL", "http://127.0.0.1:8999");
    // Its auto mode needs a check on the vendor's server, so the tools are allowed by name.
    let permissions = r#"{"permissions": {"defaultMode": "dontAsk", "allow": ["Write", "Bash"]}}"#;
    let state =
        r#"{"hasSeenAutoDefaultNudge": true, "projects": {"/workspace": {"hasTrustDialogAccepted": true}}}"#;
    let settings = [(".claude.json", state), (".claude/settings.json", permissions)];
    let terminal = launch(&home, "claude-code", "anthropic-ai-claude-code", &settings);
    terminal.sees("don't ask on");
    edits_runs_and_commits(&home, &terminal);
}

#[test]
#[ignore = "needs tests/interop/agents/install"]
fn codex_edits_a_file_runs_a_command_and_commits() {
    let mut home = Home::new();
    home.set("OPENAI_API_KEY", "sk-made-up");
    home.set("OPENAI_BASE_URL", "http://127.0.0.1:8999/v1");
    let settings = &format!("{QUIET_CODEX}[projects.'/workspace']\ntrust_level = 'trusted'");
    let terminal = launch(&home, "codex", "openai-codex", &[(".codex/config.toml", settings)]);
    terminal.sees("scripted").sees("Ask Codex");
    edits_runs_and_commits(&home, &terminal);
}
