//! The real Claude Code and Codex, driven by the pane commands alone. The model is a script.

use crate::presets::agents::{serve, set_up};
use crate::support::Home;

const TURNS: usize = 50;

/// `trust` are the keys that trust the folder, `history` is where the agent logs each prompt, and `name` is its process's.
fn goes_through_a_days_work(home: &Home, preset: &str, trust: &[&str], history: &str, name: &str) {
    let screen = || home.run(&["screen", "box"]).stdout;
    let prints = |arguments: &[&str], state: &str| {
        let outcome = home.run(&[arguments, &["--timeout", "80s"]].concat());
        assert_eq!(outcome.stdout.trim(), format!("%1 {state}"), "{arguments:?}: {outcome:?}\n{}", screen());
    };
    let shell = |script: &str| home.ok(&["exec", "box", "--", "sh", "-c", script]);

    home.ok(&[
        "create",
        "local/box",
        "--or-resume",
        "--preset",
        preset,
        "--prompt",
        "think 1 then say First-done.",
    ]);
    prints(&["wait", "box"], "waiting");
    home.fails(&["send", "box", "hello"], "it is asking a question");
    home.ok(&[&["press", "box"], trust].concat());
    prints(&["wait", "box"], "done");
    assert!(screen().contains("hm First-done."), "{}", screen());

    prints(&["send", "box", "run touch approved then say Ran-it.", "--wait"], "waiting");
    assert!(home.pane("%1")["message"].is_string());
    home.fails(&["send", "box", "yes"], "it is asking a question");
    assert!(!home.path().join("project/approved").exists());
    home.ok(&["press", "box", "enter"]);
    prints(&["wait", "box"], "done");
    assert!(home.path().join("project/approved").exists());

    prints(&["send", "box", "fail 400", "--wait"], "failed");

    for number in 0..TURNS {
        prints(&["send", "box", &format!("say Turn-{number}-over."), "--wait"], "done");
        let answer = format!(r"^\W+Turn-{number}-over");
        assert_eq!(
            home.run(&["wait", "box", "--text", &answer, "--timeout", "5s"]).status,
            0,
            "{}",
            screen()
        );
    }
    let logged = shell(&format!("grep -o 'say Turn-[^\"]*' {history}"));
    let expected: Vec<_> = (0..TURNS).map(|number| format!("say Turn-{number}-over.")).collect();
    assert_eq!(logged.lines().collect::<Vec<_>>(), expected);

    let kill =
        format!("for p in /proc/[0-9]*; do grep -q ^{name} $p/comm && kill -9 ${{p#/proc/}}; done; true");
    let killed = home.meanwhile(&["send", "box", "think 600", "--wait"], || {
        home.ok(&["wait", "box", "--text", "(?i)esc to interrupt"]);
        shell(&kill);
    });
    assert_eq!(killed.stdout, "%1 failed\n", "{killed:?}\n{}", screen());

    home.ok(&["stop", "box"]);
    home.ok(&["start", "box"]);
    serve(home, "model.py", 8999);
    prints(&["send", "box", "say Back-again.", "--wait"], "done");
    assert!(screen().contains(&format!("Turn-{}-over", TURNS - 1)), "{}", screen());
}

#[test]
#[ignore = "needs tests/interop/agents/install"]
fn claude_code() {
    let mut home = Home::new();
    home.set("ANTHROPIC_API_KEY", "sk-ant-made-up-0123456789abcdefghij");
    home.set("ANTHROPIC_BASE_URL", "http://127.0.0.1:8999");
    let settings = [
        (".claude.json", r#"{"hasSeenAutoDefaultNudge": true}"#),
        (".claude/settings.json", r#"{"permissions": {"defaultMode": "default"}}"#),
    ];
    set_up(&home, "claude-code", "anthropic-ai-claude-code", &settings);
    goes_through_a_days_work(&home, "claude-code", &["down", "enter"], "~/.claude/history.jsonl", "claude");
}

#[test]
#[ignore = "needs tests/interop/agents/install"]
fn codex() {
    let mut home = Home::new();
    home.set("OPENAI_API_KEY", "sk-made-up");
    home.set("OPENAI_BASE_URL", "http://127.0.0.1:8999/v1");
    let settings = "model = 'scripted'\ncheck_for_update_on_startup = false\n\
        approval_policy = 'on-request'\nsandbox_mode = 'read-only'\n\
        [analytics]\nenabled = false\n[feedback]\nenabled = false\n[features]\nplugins = false\napps = false";
    set_up(&home, "codex", "openai-codex", &[(".codex/config.toml", settings)]);
    goes_through_a_days_work(&home, "codex", &["enter"], "~/.codex/history.jsonl", "codex");
}
