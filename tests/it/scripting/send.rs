//! `send` and `press`.

use super::{one_agent, one_shell};
use crate::support::wait_until;

#[test]
fn text_never_answers_a_dialog_and_keys_do() {
    let home = one_agent();
    assert_eq!(home.ok(&["send", "box", "ask", "--wait"]), "%1 waiting");
    for arguments in [&["send", "%1", "go on"][..], &["send", "%1", ""], &["send", "%1", "1", "--no-enter"]] {
        home.fails(
            arguments,
            "nothing was sent to %1: it is asking a question (approve Bash: secret-command)",
        );
    }
    assert_eq!(home.fails(&["press", "%1", "1", "entr"], "did you mean `enter`").status, 2);
    home.ok(&["press", "%1", "2", "enter"]);
    assert_eq!(home.ok(&["wait", "%1"]), "%1 done");
    assert_eq!(home.prompts(), ["ask", "answer=2"]);
}

#[test]
fn a_dialog_that_opens_after_the_paste_gets_no_enter() {
    let home = one_shell();
    let script = r"stty -echo -icanon; echo ready$((6*7)); head -c 2 >/dev/null; printf '\033]7501;state=blocked\a'; cat >typed";
    home.ok(&["send", "%1", script]);
    home.ok(&["wait", "%1", "--text", "ready42"]);
    home.fails(&["send", "%1", "hi"], "but not Enter: it is asking a question");
    home.ok(&["press", "%1", "x"]);
    wait_until("only the key arrives", || home.ok(&["exec", "box", "--", "cat", "typed"]) == "x");
}

#[test]
fn a_wait_is_for_the_new_turn_however_slowly_or_quickly_it_begins() {
    let home = one_agent();
    assert_eq!(home.ok(&["send", "%1", "fail", "--wait"]), "%1 failed");
    let slow = home.meanwhile(&["send", "%1", "slow", "--wait"], || {
        home.gets_prompts(&["fail", "slow"]);
        // Long after anything but a report would have ended it.
        home.ok(&["wait", "%1", "--for", "quiet"]);
        home.server_says("1 pane command");
        home.go();
    });
    assert_eq!(slow.stdout, "%1 done\n");
    for number in 0..5 {
        assert_eq!(home.ok(&["send", "%1", &format!("quick{number}"), "--wait"]), "%1 done");
        assert!(home.ok(&["screen", "%1"]).contains(&format!("finished quick{number}")));
    }
    home.ok(&["send", "%1", "slow"]);
    assert_eq!(home.pane("%1")["state"], "working");
}

#[test]
fn a_timeout_says_whether_the_text_was_sent() {
    let home = one_agent();
    let times_out = |text, words| {
        assert_eq!(home.fails(&["send", "%1", text, "--wait", "--timeout", "3s"], words).status, 124);
    };
    times_out("hold", "sent, and still working");
    times_out("never", "not sent, as an earlier turn has not ended");
    home.go();
    times_out("mute", "sent, unconfirmed");
    assert_eq!(home.prompts(), ["hold", "mute"]);
}

#[test]
fn an_answer_with_no_report_is_a_turn_only_for_the_agent_that_is_known_to_skip_them() {
    let home = one_shell();
    for (app, printed) in [("claude-code", "%2 done\n"), ("demo", "")] {
        let id = home.ok(&["spawn", "box", "--", "env", &format!("APP={app}"), "bash", "agent", "first"]);
        home.ok(&["wait", &id, "--for", "done"]);
        let timeout = if printed.is_empty() { "5s" } else { "80s" };
        assert_eq!(home.run(&["send", &id, "instant", "--wait", "--timeout", timeout]).stdout, printed);
    }
}

#[test]
fn senders_take_turns() {
    let home = one_agent();
    let texts = ["aaaa", "bbbb", "cccc", "dddd"];
    std::thread::scope(|scope| {
        for text in texts {
            scope.spawn(|| assert_eq!(home.ok(&["send", "%1", text, "--wait"]), "%1 done"));
        }
    });
    let mut prompts = home.prompts();
    prompts.sort();
    assert_eq!(prompts, texts);
}

#[test]
fn at_a_shell_it_waits_for_the_prompt_and_a_bell_is_no_question() {
    let home = one_shell();
    let silent = r"printf '\a'; until [ -e go ]; do sleep 0.05; done; (exit 3)";
    let outcome = home.meanwhile(&["send", "%1", silent, "--wait", "--json"], || {
        home.ok(&["wait", "%1", "--for", "waiting"]);
        home.go();
    });
    assert!(outcome.stdout.contains(r#""exit_status": 3"#), "{outcome:?}");
    assert_eq!(home.pane("%1")["state"], "waiting");
    assert_eq!(home.ok(&["send", "%1", "true", "--wait"]), "%1 quiet");
}

#[test]
fn stdin_is_read_as_it_was_saved_and_cannot_break_out_of_the_paste() {
    let home = one_shell();
    home.ok(&["send", "%1", r"stty raw -echo; printf '\033[?2004hready%s' 42; cat >typed"]);
    home.ok(&["wait", "%1", "--text", "ready42"]);
    let too_long = home.run_with_input(&["send", "%1", "-"], &vec![b'x'; (16 << 20) + 1]);
    assert!(too_long.status == 1 && too_long.stderr.contains("nothing was sent: the limit is 16 MiB"));
    assert!(home.run_with_input(&["send", "%1", "-"], b"\xff\xfea\0").stderr.contains("not UTF-8"));
    let long = "é".repeat(600_000);
    let sent =
        home.run_with_input(&["send", "%1", "-"], format!("\u{feff}a\x1b[201~\r\n{long}\r\n").as_bytes());
    assert_eq!(sent.status, 0, "{}", sent.stderr);
    let expected = format!("\x1b[200~a[201~\n{long}\x1b[201~\r");
    wait_until("it arrives", || home.run(&["exec", "box", "--", "cat", "typed"]).stdout == expected);
}

#[test]
fn a_bad_pane_a_lost_shell_and_read_only_type_nothing() {
    let home = one_agent();
    home.fails(&["send", "%9", "x"], "there is no pane %9");
    home.fails(&["send", "1", "x"], "an id is written %1");
    home.fails(&["send", "other", "x"], "`other` has no pane");
    for change in [&["send", "%1", "x"][..], &["press", "%1", "x"], &["close", "%1"], &["spawn", "box"]] {
        home.fails(&[change, &["--read-only"]].concat(), "--read-only is set");
    }
    home.ok(&["spawn", "box"]);
    home.fails(&["send", "box", "x"], "write one of: %1 (local/box), %2 (local/box)");
    home.ok(&["stop", "box"]);
    home.ok(&["wait", "%1", "--for", "unwatched"]);
    home.fails(&["send", "%1", "x"], "nothing was sent to %1: the sandbox is stopped");
    home.fails(&["reconnect", "%1"], "`sandbar start local/box`");
    home.ok(&["start", "box"]);
    home.ok(&["reconnect", "%1"]);
    home.ok(&["send", "%1", "bash agent only", "--wait"]);
    assert_eq!(home.prompts(), ["only"]);
}
