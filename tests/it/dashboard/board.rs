//! The list as a board of agents.

use super::home_with;
use crate::scripting::one_agent;
use crate::support::{Home, Terminal, wait_until};

fn report(home: &Home, sandbox: &str, state: &str) {
    let script = r#"printf "$0\n\033]7501;state=$1\a"; cat"#;
    home.ok(&["spawn", sandbox, "--", "sh", "-c", script, &format!("screen-of-{sandbox}"), state]);
}

impl Terminal {
    #[track_caller]
    fn lists(&self, names: &[&str]) -> &Self {
        self.wait(&format!("the rows {names:?}"), |screen| {
            let rows: Vec<_> = screen.rows(0, u16::MAX).filter(|row| row.contains("● running")).collect();
            let is_match =
                rows.len() == names.len() && rows.iter().zip(names).all(|(row, name)| row.contains(name));
            is_match.then_some(self)
        })
    }
}

#[test]
fn a_question_is_read_and_answered_without_leaving_the_list() {
    let home = one_agent();
    let terminal = Terminal::start(&home, &[], 80, 24);
    terminal.sees_row(&["1 box", "○ quiet"]);
    home.ok(&["send", "%1", "ask"]);
    terminal.sees_row(&["1 box", "◆ waiting", "approve Bash: secret-command"]).sees("> 1. Yes");
    terminal.keys("W").sees("demo reports its own status").sees("kind: permission").escape();
    // In the list, these keys would delete, stop and quit.
    terminal.keys("\t").sees("TYPING INTO box").keys("dxq\r").sees("finished ask").sees("NAME");
    terminal.sees_row(&["1 box", "○ quiet"]).keys("\t").sees_no("TYPING");
    assert_eq!(home.prompts(), ["ask", "answer=dxq"]);
    terminal.keys("I").sees("on stop").keys("I").sees("finished ask");

    terminal.keys("\tother\r").sees("finished other");
    wait_until("the old task has gone", || home.pane("%1")["message"].is_null());
    home.ok(&["close", "%1"]);
    terminal.sees_no("TYPING").keys("x").sees("dropped what you typed");
    assert_eq!(home.find("local/box").unwrap()["state"], "running");
}

#[test]
fn rows_sort_and_filter_by_agent_and_tiles_follow_their_order() {
    let home = home_with(&["a10", "a2", "a9"]);
    report(&home, "a10", "blocked");
    report(&home, "a2", "working");
    report(&home, "a9", "error");
    let terminal = home.terminal(&[]);
    terminal.lists(&["2 a2", "3 a9", "1 a10"]).sees("✗ 1 failed");
    terminal.keys("/agent:waiting,failed\r").lists(&["a9", "a10"]);
    terminal.keys("g\t").sees_row(&["▸", "a9", "○ quiet"]).keys("\t").lists(&["a10"]).escape();
    terminal.keys("/agent:wait").sees("did you mean `waiting`").escape();
    terminal.keys("SS").sees("AGENT ↑").lists(&["a10", "a2", "a9"]);
    terminal.keys("*v").sees_row(&["screen-of-a10", "screen-of-a2"]).sees("screen-of-a9").sees("1 a10+2");
    assert!(terminal.text().find("screen-of-a10") < terminal.text().find("screen-of-a2"));
    home.server_says("3 panes");
}

#[test]
fn stopping_or_closing_an_agent_at_work_asks_first() {
    let home = one_agent();
    home.ok(&["send", "%1", "hold"]);
    home.gets_prompts(&["hold"]);
    let terminal = home.terminal(&[]);
    terminal.sees_row(&["box", "running", "● working"]);
    terminal.keys("x").sees("local/box: its agent is ● working").keys("n").sees_no("its agent");
    terminal
        .keys("\r")
        .sees_active_tab(1)
        .prefixed("x")
        .sees("Close this pane?")
        .keys("n")
        .sees_no("Close this");
    assert_eq!(home.pane("%1")["state"], "working");
    terminal.prefixed("x").sees("Close this pane?").keys("y");
    home.server_says("0 panes");
}

#[test]
fn alerts_are_on_by_default_name_everyone_and_pass_through_tmux() {
    let mut home = home_with(&["one", "two"]);
    home.set("TMUX", "/nowhere,1,0");
    let terminal = home.terminal(&[]);
    terminal.sees("NAME");
    // The message is `Go on?`.
    report(&home, "one", "blocked:msg=R28gb24/");
    report(&home, "two", "error");
    let words = ["\x07\x1bPtmux;\x1b\x1b]9;sandbar: one is waiting: Go on?", "two has failed\x07\x1b\\"];
    for text in words.into_iter().chain(["\x1b]2;sandbar: one waiting, two failed\x07"]) {
        wait_until(text, || terminal.written().contains(text));
    }
    terminal.keys("q");
    wait_until("the title is given back", || terminal.written().contains("\x1b[23;2t"));
}
