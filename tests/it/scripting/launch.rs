//! `create --prompt`, a preset's `resume`, and `exec --tty`.

use super::AGENT;
use crate::dashboard::home_with;
use crate::support::{Home, wait_until};

#[test]
fn a_prompt_is_one_more_argument_byte_for_byte() {
    let home = Home::new();
    home.configure(r#"presets.p.launch = "sh -c 'printf %s \"$1\" >>got' sh\n""#);
    let prompt =
        format!("--x 'a' \"b\" $(touch no) `c` !! \\ \t\x03\x04\x1b[A\r\né{}\n\n", "y".repeat(90_000));
    assert_eq!(home.ok(&["create", "local/box", "--preset", "p", "--prompt", &prompt]), "local/box");
    wait_until("it has run", || home.run(&["exec", "box", "--", "cat", "got"]).stdout == prompt);
    home.ok(&["spawn", "box"]);
    assert_eq!(home.json(&["screen", "box", "--json"])["id"], "%1");
    assert_eq!(home.pane("%2")["launched"], false);
    assert!(!home.logs_and_state().contains("touch no"));

    let refused =
        |flags: &[&str], words| home.fails(&[&["create", "local/other"], flags].concat(), words).status;
    assert_eq!(refused(&["--prompt", "x"], "needs a preset"), 2);
    assert_eq!(refused(&["--prompt", "x", "--preset", "shell"], "launches nothing"), 2);
    assert_eq!(refused(&["--prompt", &"x".repeat(110_000), "--preset", "p"], "at most 100 KiB"), 2);
    assert!(home.find("local/other").is_none());
}

#[test]
fn the_agent_is_resumed_after_a_stop_and_after_a_reboot() {
    let home = Home::new();
    home.write("project/agent", std::fs::read(AGENT).unwrap());
    home.configure("[presets.p]\nlaunch = 'bash agent'\nresume = 'bash agent resumed'");
    home.ok(&["create", "local/box", "--mount", "project", "--preset", "p", "--prompt", "first"]);
    assert_eq!(home.ok(&["wait", "box"]), "%1 done");
    home.ok(&["spawn", "box"]);

    home.ok(&["stop", "box"]);
    home.ok(&["start", "box"]);
    assert_eq!(home.ok(&["wait", "box", "--for", "done"]), "%1 done");
    assert_eq!(home.prompts(), ["first", "resumed"]);

    home.stop_server();
    home.ok(&["daemon", "stop"]);
    home.ok(&["start", "box"]);
    home.gets_prompts(&["first", "resumed", "resumed"]);

    home.ok(&["stop", "box"]);
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees("enter start it").keys("\r");
    home.gets_prompts(&["first", "resumed", "resumed", "resumed"]);
}

#[test]
fn without_a_prompt_the_launch_waits_for_the_first_shell() {
    let home = Home::new();
    home.configure("[presets.p]\nlaunch = 'echo launched$((6*7))'\nresume = 'echo resumed'");
    home.ok(&["create", "local/box", "--preset", "p"]);
    assert_eq!(home.ok(&["server", "status"]), "not running");
    home.ok(&["spawn", "box", "--", "true"]);
    home.ok(&["spawn", "box"]);
    assert!(home.ok(&["wait", "box", "--text", "launched42"]).starts_with("%2 "));
}

#[test]
fn a_command_on_a_terminal_gets_keys_a_size_and_a_time_limit() {
    let home = home_with(&["box"]);
    // A loop, since the shell runs its trap only between commands, and ^C may come before one starts.
    let script = r#"stty size; pwd; echo "$A"; read -r line; echo "got $line"; trap 'exit 9' INT; echo set
        while :; do sleep 1; done"#;
    let mut terminal =
        home.terminal(&["exec", "-t", "box", "--cwd", "/tmp", "-e", "A=a b", "--", "sh", "-c", script]);
    terminal.sees("30 100\n/tmp\na b").keys("hi\r").sees("got hi\nset").keys("\x03");
    assert_eq!(terminal.exit().code(), Some(9));
    assert!(terminal.is_cooked() && terminal.text().starts_with("30 100"));

    let late = home.run(&["exec", "-t", "box", "--timeout", "1s", "--", "sleep", "600"]);
    assert_eq!(late.status, 124, "{late:?}");
    wait_until("it is ended", || {
        !home.ok(&["exec", "box", "--", "sh", "-c", "cat /proc/*/comm"]).contains("sleep")
    });
    assert!(home.run_with_input(&["exec", "-t", "box", "--", "wc", "-c"], b"abc").stdout.ends_with("3\r\n"));
    assert_eq!(home.run(&["exec", "-t", "box", "--cwd", "/nowhere", "--", "true"]).status, 125);
    assert_eq!(home.run(&["exec", "-t", "box", "--", "no-such-program"]).status, 127);
}
