//! The server runs for as long as it has something to keep, and losing it loses no local shell.

use rustix::process::{Signal, kill_process};

use crate::behaviour::Rig;
use crate::dashboard::{home_with, one_pane};
use crate::providers::docker;

#[test]
fn it_starts_for_a_dashboard_and_ends_with_its_last_shell() {
    let home = home_with(&["box"]);
    assert_eq!(home.ok(&["server", "status"]), "not running");
    let terminal = home.terminal(&[]);
    terminal.sees_row(&["box", "running"]);
    home.server_says("1 dashboard, 0 panes");
    terminal.quit();
    home.server_says("not running");

    let terminal = home.terminal(&["open", "box"]);
    terminal.sees_prompt();
    terminal.quit();
    home.server_says("0 dashboards, 1 pane, 1 connected");
    home.ok(&["stop", "box"]);
    home.server_says("not running");
    assert!(!home.server_socket().exists());
    home.terminal(&[]).sees("1 box").sees("the sandbox is stopped");
}

#[test]
fn the_last_words_of_a_shell_are_kept_until_they_are_seen() {
    let (home, terminal) = one_pane();
    let fail = home.later(&terminal, "echo out of $((6*7)) tokens; exit 3");
    terminal.quit();
    fail();
    home.server_says("1 pane, 0 connected");
    let terminal = home.terminal(&[]);
    terminal.sees("out of 42 tokens").sees("the shell exited with 3");
    terminal.quit();
    home.server_says("not running");
}

#[test]
fn stopping_it_ends_its_dashboards_but_no_sandbox_or_shell() {
    let (home, mut terminal) = one_pane();
    let shell = terminal.ask("echo $$");
    home.fails(&["--read-only", "server", "stop"], "read-only");
    home.ok(&["server", "stop"]);
    assert_eq!(home.ok(&["server", "status"]), "not running");
    assert!(terminal.exit().success() && terminal.is_cooked());
    terminal.sees("the server was stopped");
    assert_eq!(home.terminal(&[]).sees(&format!("<{shell}>")).ask("echo $$"), shell);
}

#[test]
fn a_dashboard_outlives_a_restart_and_a_kill_of_its_server() {
    let (home, terminal) = one_pane();
    let shell = terminal.ask("echo $$");
    let first = home.server_pid();
    home.write_config("discover = nonsense");
    home.fails(&["server", "restart"], "config.toml");
    home.configure("");
    assert_eq!(home.server_pid(), first);

    home.ok(&["server", "restart"]);
    home.server_says("1 dashboard, 1 pane, 1 connected");
    assert_eq!(terminal.ask("echo $$"), shell);
    assert_ne!(home.server_pid(), first);

    kill_process(home.server_pid(), Signal::KILL).unwrap();
    terminal.sees("the server ended unexpectedly");
    home.server_says("1 connected");
    assert_eq!(terminal.ask("echo $$"), shell);
}

#[test]
fn after_a_restart_each_dashboards_keys_go_where_they_went() {
    let (home, first) = one_pane();
    let first_shell = first.ask("echo $$");
    let second = home.terminal(&[]);
    let second_shell = second.sees_prompt().new_tab(2).ask("echo $$");
    home.ok(&["server", "restart"]);
    home.server_says("2 dashboards, 2 panes, 2 connected");
    assert_eq!([first.ask("echo $$"), second.ask("echo $$")], [first_shell, second_shell]);
}

#[test]
fn a_shell_that_would_not_come_back_is_named_first() {
    let rig = Rig::<docker::Double>::new();
    let terminal = rig.open(&rig.create("plain", &[]));
    let shell = terminal.ask("echo $$");
    for verb in ["stop", "restart"] {
        let refused =
            rig.home.fails(&["server", verb], "the shell in work/plain (tab 1) would not come back");
        assert!(refused.stderr.contains("--yes"), "{refused:?}");
    }
    let mut asked = rig.home.terminal(&["server", "stop"]);
    asked.sees("Go ahead?").keys("n\r");
    assert!(!asked.exit().success());
    assert_eq!(terminal.ask("echo $$"), shell);
}
