//! What a preset copies in, and the flags that it carries.

use serde_json::json;

use crate::behaviour::{Backend, Rig};
use crate::providers::e2b::E2b;
use crate::scripting::mcp::Client;
use crate::support::Home;

#[test]
fn named_files_are_copied_on_any_provider_before_the_set_up() {
    let rig = Rig::<E2b>::new();
    let home = &rig.home;
    home.write(".claude/CLAUDE.md", "be brief\n");
    home.write(".claude/commands/review.md", "review\n");
    home.write("notes.md", "notes\n");
    let preset = "[presets.agent]\nsetup = 'cd; cat .claude/CLAUDE.md .claude/commands/* AGENTS.md > seen'\n\
        copy = ['~/.claude/CLAUDE.md', '~/.claude/commands', '~/notes.md:~/AGENTS.md']";
    home.configure(&format!("{preset}\n[accounts.work]\n{}", rig.backend.account()));
    for sandbox in ["local/box", "work/box"] {
        home.ok(&["create", sandbox, "--preset", "agent"]);
        home.ok(&["setup", sandbox, "--preset", "agent"]);
        assert_eq!(home.inside(sandbox, "cat ~/seen"), "be brief\nreview\nnotes");
    }
}

#[test]
fn a_login_or_a_missing_file_is_refused_before_anything_is_created() {
    let home = Home::new();
    home.write(".claude/.credentials.json", "{}");
    home.write(".codex/auth.json", "{}");
    home.on_host("ln -s .codex/auth.json harmless");
    for (copy, words) in [
        ("~/.claude", "holds a login"),
        ("~/harmless", "holds a login"),
        ("~/missing", "cannot copy ~/missing"),
        ("notes.md", "say where `notes.md` goes"),
    ] {
        home.configure(&format!("[presets.agent]\ncopy = ['{copy}']"));
        home.fails(&["create", "local/box", "--preset", "agent"], words);
    }
    home.configure("");
    assert!(home.list().is_empty());
}

#[test]
fn a_preset_carries_flags_which_the_real_ones_override_and_mcp_guards() {
    let mut home = Home::new();
    let notes = home.write("notes/file", "read me").display().to_string();
    home.set("OPENAI_API_KEY", "made-up-key");
    home.configure(
        "[presets.agent]\nshare = ['~/notes']\nvolumes = ['login:/home/sandbar/.agent']\nnetwork = 'none'\n\
        ttl = '2h'\nsecrets = ['openai']\nenv = ['OPENAI_API_KEY']\n[presets.reader]\nshare = ['~/notes']",
    );
    home.ok(&["create", "local/box", "--preset", "agent"]);
    home.inside("box", &format!(r#"cp {notes} .agent; test -z "$https_proxy""#));
    home.assert_hidden("box", "made-up-key");
    assert!(home.find("local/box").unwrap()["expires_at"].is_string());
    home.ok(&["create", "local/online", "--preset", "agent", "--allow-host", "example.test"]);
    assert_eq!(home.inside("online", r#"test -n "$https_proxy"; cat .agent/file"#), "read me");

    let mut client = Client::start(&home, &[]);
    client.is_refused("create_sandbox", json!({ "preset": "agent" }), "--allow-secret openai");
    client.is_refused("create_sandbox", json!({ "preset": "reader" }), "--allow-mount");
    client.is_refused("create_sandbox", json!({ "allow_hosts": ["localhost:1"] }), "--allow-unconfined");
    home.configure("[presets.agent]\nttl = 'soon'");
    home.fails(&["ls"], "`presets.agent.ttl`");
}
