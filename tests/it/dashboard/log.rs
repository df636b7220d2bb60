//! The server's log has enough for a bug report, and no secret.

use super::{home_with, one_pane};

#[test]
fn it_names_operations_and_connections_but_nothing_that_was_typed() {
    let (home, terminal) = one_pane();
    terminal.ask("echo typed-in-a-pane");
    terminal.prefixed("0").sees("NAME").keys("!").keys("echo typed-as-a-command\r").sees("1 succeeded");
    terminal.keys("q").keys("p").sees_row(&["box", "paused"]);
    terminal.quit();
    let log = std::fs::read_to_string(home.data().join("logs/server.log")).unwrap();
    let id = home.find("local/box").unwrap()["id"].as_str().unwrap().to_owned();
    for expected in
        [env!("CARGO_PKG_VERSION"), "link=Live", "ended: Exec local/box", "exit 0", "Apply pause", &id]
    {
        assert!(log.contains(expected), "{expected}: {log}");
    }
    assert!(!log.contains("typed-"), "{log}");
}

#[test]
fn it_is_rotated_while_the_server_runs() {
    let home = home_with(&["box"]);
    let terminal = home.terminal(&[]);
    terminal.sees_row(&["box", "running"]);
    let log = home.data().join("logs/server.log");
    std::fs::File::options().write(true).open(&log).unwrap().set_len(64 << 20).unwrap();
    terminal.keys("p").sees_row(&["box", "paused"]);
    terminal.quit();
    assert!(log.with_extension("log.old").metadata().unwrap().len() >= 64 << 20);
    assert!(log.metadata().unwrap().len() < 1 << 20);
}

#[test]
fn it_has_the_cause_of_a_failed_set_up() {
    let home = home_with(&[]);
    home.configure("[presets.mine]\nsetup = 'exit 3'");
    let terminal = home.terminal(&[]);
    terminal.sees("No sandboxes yet").keys("n").sees("New sandbox").keys("\x1b[C").sees("‹ mine ›");
    terminal.keys("\r").sees("status 3");
    let log = home.logs_and_state();
    assert!(log.lines().any(|line| line.contains("failed: SetUp") && line.contains("status 3")), "{log}");
}
