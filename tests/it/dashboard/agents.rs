//! Who is waiting.

use super::{one_pane, one_pane_with};
use crate::support::wait_until;

#[test]
fn a_prompt_in_one_of_twenty_hidden_tabs_is_two_keys_away() {
    let (home, terminal) = one_pane_with("[agents]\nnotify = ['bell', 'terminal']");
    for number in 2..=13 {
        let _ = terminal.new_tab(number);
    }
    let ask = home.later(&terminal, "clear; read -p 'Overwrite it? [y/N] ' answer; echo said-$answer");
    for number in 14..=21 {
        let _ = terminal.new_tab(number);
    }
    terminal.prefixed("1").sees_active_tab(1);
    ask();
    terminal
        .sees("◆ 1 waiting")
        .prefixed("0")
        .sees_row(&["box", "running", "◆ waiting"])
        .sees("Overwrite it?");
    wait_until("the user is told", || {
        terminal.written().contains("\x07\x1b]9;sandbar: box is waiting: Overwrite it? [y/N]\x07")
    });
    terminal.keys("W").sees("The rule yes-or-no fits").escape();
    terminal.prefixed("a").sees_active_tab(13).keys("n\r").sees("said-n").sees_no("waiting");
}

#[test]
fn an_agent_works_and_is_done_until_it_is_looked_at() {
    let (home, terminal) = one_pane();
    let agent = r"printf '\033]0;⠐ Refactor\a'; until rm go 2>/dev/null; do sleep 0.05; done; printf '\033]0;✳ Refactor\a'; read";
    terminal.keys(format!("{agent}\r")).sees("● working");
    terminal.prefixed("0").sees_row(&["box", "● working", "Refactor"]);
    home.go();
    terminal.sees("✓ 1 done").keys("a").sees_no("1 done").prefixed("0").sees_row(&["box", "○ quiet"]);
}

#[test]
fn a_bell_or_a_notice_calls_until_it_is_looked_at() {
    let (home, terminal) = one_pane();
    for (sequence, reason) in [
        (r"\a", "rang the bell"),
        (r"\033]9;Build over\a", "Build over"),
        (r"\033]777;notify;CI;red\a", "CI: red"),
    ] {
        let call = home.later(&terminal, &format!("clear; printf '{sequence}'"));
        terminal.prefixed("0").sees("NAME");
        call();
        terminal
            .sees("◆ 1 waiting")
            .keys("W")
            .sees(reason)
            .escape()
            .keys("\r")
            .sees_no("waiting")
            .sees_prompt();
    }
}

#[test]
fn the_users_rules_come_first_and_the_overview_shows_every_pane() {
    let (_home, terminal) =
        one_pane_with("[agents.rules.my-bot]\nstate = 'waiting'\nscreen = ['Your MOVE 42']");
    terminal
        .keys("echo your move $((6*7))\r")
        .sees("◆ 1 waiting")
        .new_tab(2)
        .keys("echo other$((6*7))\r")
        .sees("other42");
    terminal.prefixed("O").sees_row(&["1 box ◆ waiting", "2 box"]).sees("your move 42").sees("other42");
    terminal.keys("\x1b[D\r").sees_active_tab(1).prefixed("W").sees("The rule my-bot fits");
}

/// Each file is the text of a real program's screen, and is named after the rule that should fit it.
#[test]
fn the_first_screens_of_real_agents_count_as_waiting() {
    let (home, terminal) = one_pane();
    let screens: Vec<_> =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/agents")).unwrap().collect();
    assert!(screens.len() >= 2);
    for path in screens.into_iter().map(|entry| entry.unwrap().path()) {
        home.ok(&["cp", path.to_str().unwrap(), "box:screen"]);
        terminal.keys("clear; cat screen; read; clear\r").sees("◆ 1 waiting").prefixed("W");
        terminal.sees(&format!("The rule {} fits", path.file_stem().unwrap().display())).escape();
        terminal.keys("\r").sees_no("waiting");
    }
}
