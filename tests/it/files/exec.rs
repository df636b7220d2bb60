//! Commands on several sandboxes, and statuses that are not the command's.

use serde_json::{Value, json};

use super::{BOX, Desk};
use crate::support::Home;

#[test]
fn several_sandboxes_each_get_the_input_and_a_result() {
    let home = Home::new();
    for (name, status) in [("local/a", "STATUS=0"), ("local/b", "STATUS=3"), ("local/c", "STATUS=0")] {
        home.ok(&["create", name, "--env", status]);
    }
    let script = r#"cat; printf '\033[2Jend'; exit $STATUS"#;
    let outcome = home.run_with_input(&["exec", "a", "b", "--", "sh", "-c", script], b"given\n");
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort();
    assert_eq!(lines, ["local/a | [2Jend", "local/a | given", "local/b | [2Jend", "local/b | given"]);
    assert_eq!((outcome.status, &*outcome.stderr), (3, "local/a: exit 0\nlocal/b: exit 3\n"));

    home.ok(&["stop", "c"]);
    let outcome = home.run(&["exec", "c", "a", "--json", "--", "echo", "hi"]);
    let expected = json!([
        {"sandbox": "local/c", "status": null, "error": "cannot run that: it is stopped", "stdout": "", "stderr": ""},
        {"sandbox": "local/a", "status": 0, "error": null, "stdout": "hi\n", "stderr": ""},
    ]);
    assert_eq!((outcome.status, serde_json::from_str::<Value>(&outcome.stdout).unwrap()), (125, expected));
}

#[test]
fn output_is_shown_while_the_command_runs_and_ctrl_c_ends_it() {
    let desk = Desk::new();
    let mut terminal = desk.home.terminal(&["exec", BOX, "--", "sh", "-c", "read w; echo got-$w; sleep 600"]);
    terminal.keys("this\r").sees("got-this").keys("\x03").sees("local/box: interrupted");
    assert_eq!(terminal.exit().code(), Some(130));
}

#[test]
fn mistakes_are_told_from_the_commands_own_failure() {
    let Desk { home, .. } = &Desk::new();
    assert_eq!(home.fails(&["exec", BOX], "name a command").status, 2);
    assert_eq!(home.fails(&["exec", BOX, "-e", "1=x", "--", "true"], "NAME=VALUE").status, 2);
    assert_eq!(home.fails(&["exec", "nowhere", "--", "true"], "no sandbox").status, 125);
    assert_eq!(home.fails(&["exec", BOX, "--background", "--", "nothing-such"], "not found").status, 127);
    assert_eq!(home.run_with_input(&["exec", BOX, "-n", "--", "cat"], b"unread").stdout, "");
}

#[test]
fn a_cap_keeps_the_end_of_each_channel_and_says_so() {
    let Desk { home, .. } = &Desk::new();
    let script = "seq 100000; echo brief >&2; exit 3";
    let outcome = home.run(&["exec", BOX, "--max-output", "13", "--", "sh", "-c", script]);
    assert_eq!((outcome.status, &*outcome.stdout), (3, "99999\n100000\n"));
    let notice = "sandbar: local/box: stdout was truncated; its first 588882 bytes are left out";
    assert_eq!(outcome.stderr, format!("brief\n{notice}\n"));

    for (cap, truncated, length) in [("1k", true, 1024), ("1m", false, 588_895)] {
        let outcome = home.run(&["exec", BOX, "--json", "--max-output", cap, "--", "sh", "-c", script]);
        let report = &serde_json::from_str::<Value>(&outcome.stdout).unwrap()[0];
        assert_eq!(report["truncated"], truncated);
        assert_eq!(
            (report["stdout"].as_str().unwrap().len(), &report["stderr"]),
            (length, &json!("brief\n"))
        );
    }
    assert_eq!(home.fails(&["exec", BOX, "--max-output", "1g", "--", "true"], "up to 16 MiB").status, 2);
}
