//! `wait`, `screen`, `events` and `close`.

use super::{Lines, one_agent, one_shell};
use crate::support::Home;

#[test]
fn text_is_matched_unwrapped_and_a_cursor_leaves_out_what_is_old() {
    let home = one_shell();
    home.ok(&["send", "%1", "printf '%0200d-end\\n' 0; echo PASS", "--wait"]);
    home.ok(&["wait", "%1", "--text", "^0{200}-end$"]);
    let sent =
        home.json(&["send", "%1", "until [ -e go ]; do sleep 0.05; done; echo PASS; seq 500", "--json"]);
    let after = ["wait", "%1", "--text", "PASS", "--after", sent["cursor"].as_str().unwrap()];
    assert_eq!(home.run(&[&after[..], &["--timeout", "1s"]].concat()).status, 124);
    assert_eq!(home.meanwhile(&after, || home.go()).status, 0);
    home.ok(&["wait", "%1", "--text", "^500$"]);
    assert!(home.ok(&["screen", "%1", "--after", after[5]]).starts_with("PASS\n1\n2\n"));
    assert!(home.ok(&["screen", "%1"]).lines().count() <= 40);
    assert!(home.ok(&["screen", "%1", "--history", "1000"]).contains("-end\nPASS\n"));

    home.fails(&["screen", "%1", "--after", "1-0"], "unknown or too old");
    assert_eq!(home.fails(&["wait", "%1", "--text", "("], "not a regular expression").status, 2);
    assert_eq!(home.fails(&["wait", "%1", "--for", "don"], "did you mean `done`").status, 2);
}

#[test]
fn it_ends_with_a_reason_when_nothing_more_can_come() {
    type End = fn(&Home);
    let endings: [(&str, &str, End); 5] = [
        ("%1 failed", "ended in the middle of a turn", Home::go),
        ("%1 exited", "the pane was closed", |home| _ = home.ok(&["close", "%1", "--yes"])),
        ("%1 unwatched", "the sandbox is stopped", |home| _ = home.ok(&["stop", "box"])),
        ("%1 unwatched", "the sandbox", |home| _ = home.ok(&["rm", "box", "--yes"])),
        ("", "the server hung up", Home::stop_server),
    ];
    for (printed, reason, end) in endings {
        let home = one_agent();
        home.ok(&["send", "%1", "die"]);
        home.gets_prompts(&["die"]);
        let outcome = home.meanwhile(&["wait", "%1", "--for", "done"], || end(&home));
        assert_eq!((outcome.status, outcome.stdout.trim()), (1, printed), "{outcome:?}");
        assert!(outcome.stderr.contains(reason), "{outcome:?}");
    }
}

#[test]
fn the_first_of_several_to_rest_is_named_and_a_commands_pane_exits_with_it() {
    let home = one_agent();
    home.ok(&["send", "%1", "hold"]);
    let script = r#"printf '<%s>\033]9;4;3\a' "$1"; until [ -e stop ]; do sleep 0.05; done; exit 7"#;
    let id = home.ok(&["spawn", "box", "--", "sh", "-c", script, "sh", "it's $HOME !x"]);
    let outcome =
        home.meanwhile(&["wait", "%1", &id], || _ = home.ok(&["exec", "box", "--", "touch", "stop"]));
    assert_eq!((outcome.status, &*outcome.stdout), (0, "%2 exited\n"));
    assert!(outcome.stderr.contains("exited with 7"));
    assert_eq!(
        (home.ok(&["screen", &id]), &home.pane(&id)["exit_status"]),
        ("<it's $HOME !x>".into(), &7.into())
    );
    assert!(!home.ok(&["exec", "box", "--", "ls", "-A", "/tmp"]).contains("sandbar"));
}

#[test]
fn a_read_marks_nothing_seen_and_says_when_it_is_cut() {
    let home = one_agent();
    home.ok(&["send", "%1", "fix it", "--wait"]);
    let screen = home.json(&["screen", "box", "--json"]);
    assert!(screen["text"].as_str().unwrap().ends_with("finished fix it\n>"));
    assert_eq!(home.ok(&["wait", "box", "--read-only"]), "%1 done");
    let listed = home.find("local/box").unwrap();
    assert_eq!((&listed["agent"], &listed["agent_message"]), (&"done".into(), &"fix it".into()));
    assert!(home.ok(&["panes"]).lines().nth(1).unwrap().starts_with("%1  1    local/box  done "));

    let id = home.ok(&["spawn", "box", "--", "sh", "-c", r"printf '\033[?1049hfull'; cat"]);
    home.ok(&["wait", &id, "--text", "full"]);
    assert!(home.run(&["screen", &id, "--history", "9"]).stderr.contains("this may be cut"));

    home.stop_server();
    assert_eq!(home.find("local/box").unwrap()["agent"], "unwatched");
    assert_eq!(home.ok(&["server", "status"]), "not running");
    assert!(
        home.json(&["panes", "--json", "--read-only"])[0]["since"].as_str() >= listed["agent_since"].as_str()
    );
    assert!(home.ok(&["screen", "%1"]).contains("finished fix it"));
}

#[test]
fn events_tell_each_change_and_closing_a_busy_pane_asks() {
    let home = one_agent();
    let events = Lines::of(&home, &["events"]);
    let first = events.next();
    assert_eq!([&first["pane"], &first["ref"], &first["state"]], ["%1", "local/box", "quiet"]);
    home.ok(&["send", "%1", "ask"]);
    assert_eq!(events.next()["state"], "working");
    assert_eq!(events.next()["message"], "approve Bash: secret-command");
    home.fails(&["close", "%1"], "%1 in local/box is waiting");
    home.ok(&["close", "%1", "--yes"]);
    assert_eq!(events.next()["state"], "exited");
    assert_eq!(home.ok(&["panes", "--json"]), "[]");
    assert!(!home.logs_and_state().contains("secret-command"));
}

#[test]
fn deleting_a_sandbox_leaves_no_pane_to_keep_the_server_up() {
    let home = one_agent();
    home.ok(&["rm", "box", "--yes"]);
    home.server_says("not running");
    assert_eq!(home.ok(&["panes", "--json"]), "[]");
}
