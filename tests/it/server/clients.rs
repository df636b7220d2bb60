//! Several dashboards share the tabs, and none can hold another up.

use rustix::process::{Pid, Signal, kill_process};

use crate::dashboard::{home_with, one_pane};
use crate::support::{Home, Terminal, wait_until};

#[test]
fn they_share_tabs_and_each_has_its_own_view() {
    let home = home_with(&["one", "two"]);
    let first = home.terminal(&["open", "one"]);
    let left = first.sees_prompt().ask("echo $$");
    let second = home.terminal(&["open", "two"]);
    second.sees("1 one").sees_active_tab(2).sees_prompt();
    first.sees("2 two").sees_active_tab(1);

    let right = second.prefixed("1").sees(&format!("<{left}>")).prefixed("|").sees("┬").ask("echo $$");
    assert_eq!(first.sees(&format!("<{right}>")).ask("echo $$"), left);
    second.prefixed("[").sees("SCROLL");
    first.prefixed("z").sees("ZOOM").prefixed(",").keys("ours\r");
    assert!(!second.sees("1 ours").text().contains("ZOOM") && !first.text().contains("SCROLL"));

    // A dashboard stays on its tab when one before it closes.
    second.prefixed("2").sees_active_tab(2);
    first.prefixed("x").prefixed("x").sees("NAME");
    second.sees_no("ours").sees_active_tab(1).sees("local/two");
}

#[test]
fn a_pane_has_the_size_of_the_dashboard_that_typed_last() {
    let (home, large) = one_pane();
    large.keys("seq 50; while read; do stty size; done\r").sees("50");
    let small = Terminal::start(&home, &[], 70, 12);
    small.sees("49\n50");
    large.keys("\r").sees("28 100");
    small.sees("28 100").keys("\r").sees("10 70");
    large.sees("10 70");
    small.quit();
    large.keys("\x04").sees_prompt();
    assert_eq!(large.ask("stty size"), "28 100");
}

#[test]
fn a_stalled_terminal_holds_up_no_program_and_no_other_dashboard() {
    let (home, stalled) = one_pane();
    let flood = home.later(&stalled, "seq 1000000; echo $((6*7))over");
    let other = home.terminal(&[]);
    other.sees("42set");
    let stall = stalled.stall();
    flood();
    assert_eq!(other.sees("42over").ask("echo alive"), "alive");
    let before = stalled.written().len();
    drop(stall);
    stalled.sees("42over").sees("<alive>");
    assert!(stalled.written().len() - before < 20_000, "the skipped frames were sent after all");
}

#[test]
fn nobody_is_taken_to_look_at_a_stalled_terminal() {
    let (home, stalled) = crate::dashboard::one_pane_with(&format!("[agents]\n{}", super::NOTIFY_COMMAND));
    let ring = home.later(&stalled, r"while sleep 0.2; do printf 'call\a\n'; done");
    let _stall = stalled.stall();
    ring();
    home.is_alerted("box is waiting");
}

#[test]
fn a_read_only_dashboard_connects_types_and_resizes_nothing() {
    let (home, terminal) = one_pane();
    terminal.prefixed("|").sees("┬").sees_prompt();
    let size = terminal.ask("stty size");
    let measure = home.later(&terminal, "stty size >size");
    terminal.quit();
    let watcher = Terminal::start(&home, &["--read-only"], 120, 40);
    watcher.sees("42set");
    for keys in ["x", "\x1cH", "\x1c,", "\x1cx"] {
        watcher.keys(keys).sees("this dashboard is read-only").prefixed("0").sees("NAME").prefixed("1");
        watcher.sees("42set").sees_no("this dashboard is read-only");
    }
    measure();
    assert_eq!(home.reads("size").trim(), size);

    // Neither the shells that a restart of the sandbox ended, nor saved panes, are connected for it.
    home.ok(&["stop", "box"]);
    home.ok(&["start", "box"]);
    home.server_says("2 panes, 0 connected");
    watcher.quit();
    home.stop_server();
    home.terminal(&["--read-only"]).sees("not connected");
    assert!(home.ok(&["daemon", "status"]).contains("0 shells"));
    home.terminal(&[]).sees("this is a new one").sees_prompt();
}

/// Returns a terminal with bash in it, in which a dashboard runs, and that dashboard's process.
fn dashboard_in_a_shell(home: &mut Home) -> (Terminal, Pid) {
    let sandbar = std::mem::replace(&mut home.binary, "/bin/bash".into());
    home.set("PS1", "outer> ");
    let terminal = home.terminal(&["--norc"]);
    home.binary = sandbar;
    terminal.sees("outer>").keys(format!("sh -c 'echo $$ >pid; exec {} open box'\r", home.binary.display()));
    terminal.sees("local/box").sees_prompt();
    let pid = std::fs::read_to_string(home.path().join("pid")).unwrap();
    (terminal, Pid::from_raw(pid.trim().parse().unwrap()).unwrap())
}

#[test]
fn however_it_is_suspended_the_users_shell_gets_the_keys_until_fg() {
    let mut home = home_with(&["box"]);
    let (terminal, pid) = dashboard_in_a_shell(&mut home);
    for (round, signal) in [None, Some(Signal::TSTP), Some(Signal::STOP)].into_iter().enumerate() {
        let stops = terminal.written().matches("Stopped").count();
        match signal {
            Some(signal) => kill_process(pid, signal).unwrap(),
            None => _ = terminal.prefixed("\x1a"),
        }
        wait_until("the shell is back", || terminal.written().matches("Stopped").count() > stops);
        terminal.keys(format!("echo $PS1 >outside{round}\r"));
        wait_until("it has had the keys", || home.path().join(format!("outside{round}")).exists());
        let entries = terminal.written().matches("\x1b[?1049h").count();
        terminal.keys("fg\r");
        wait_until("it is back", || terminal.written().matches("\x1b[?1049h").count() > entries);
        terminal.sees("local/box").keys(format!("sh -c 'echo $((6*7))nap{round}; exec sleep 600'\r"));
        terminal.sees(&format!("42nap{round}")).keys("\x03").sees_prompt();
        assert_eq!(terminal.ask("echo $USER"), "sandbar");
    }
    assert_eq!(home.ok(&["exec", "box", "--", "ls"]), "");
}

#[test]
fn a_terminal_that_cannot_be_opened_by_name_is_relayed() {
    let mut home = Home::of_ordinary_user();
    if home.user.is_none() {
        return crate::support::skip("only root can start sandbar on another user's terminal");
    }
    home.set("EDITOR", "printf 'editing> '; read line; echo $line >");
    home.ok(&["create", "local/box"]);
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees_prompt().keys("echo old >zz; seq 100000\r").sees("99999");
    terminal.prefixed("0").sees("NAME").keys("f").sees("▸ .").keys("G").sees("▸ zz");
    terminal.keys("e").sees("editing>").keys("new\r").sees("saved");
    assert_eq!(home.reads("zz"), "new\n");
    terminal.quit();
}
