//! execd's sessions: replay, takeover, and shells that end while nobody is attached.

use axum::extract::Request;

use super::OnDocker;
use crate::behaviour::Rig;
use crate::support::{Fault, Home, wait_until};

fn sessions(rig: &Rig<OnDocker>) -> usize {
    rig.backend.cluster.lock().sandboxes[0].daemon().session_count()
}

#[test]
fn a_shell_has_a_terminal_type_and_closing_it_frees_the_session() {
    let rig = Rig::<OnDocker>::new();
    let terminal = rig.open(&rig.create("pane", &[]));
    assert_eq!((terminal.ask("echo $TERM"), sessions(&rig)), ("xterm-256color".into(), 1));
    terminal.prefixed("x");
    wait_until("the session is deleted", || sessions(&rig) == 0);
}

#[test]
fn a_shell_that_ended_unseen_is_not_passed_off_as_the_same() {
    let rig = Rig::<OnDocker>::new();
    let terminal = rig.open(&rig.create("pane", &[]));
    let (first, relay) = (terminal.ask("echo $$"), &rig.backend.server.relay);
    relay.go_down();
    terminal.sees("reconnecting");
    let daemon = rig.backend.cluster.lock().sandboxes[0].daemon();
    daemon.machine.signal(rustix::process::Signal::KILL);
    wait_until("the shell has ended", || daemon.machine.processes().is_empty());
    relay.heal();
    assert_ne!(
        terminal.sees("this is a new one").sees_no("reconnecting").sees_prompt().ask("echo $$"),
        first
    );
    assert_eq!(sessions(&rig), 1);
}

#[test]
fn more_missed_output_than_the_daemon_keeps_is_marked() {
    let rig = Rig::<OnDocker>::new();
    let terminal = rig.open(&rig.create("pane", &[]));
    let (home, relay) =
        (rig.backend.cluster.lock().sandboxes[0].daemon().machine.home(), &rig.backend.server.relay);
    // Carriage returns take no room, so the mark stays on the screen.
    terminal.keys("echo $((6*7))go; until [ -e go ]; do sleep 0.1; done; head -c 1200000 /dev/zero | tr '\\0' '\\r'; touch gone\r");
    terminal.sees("42go");
    relay.go_down();
    terminal.sees("reconnecting");
    std::fs::write(home.join("go"), "").unwrap();
    wait_until("it has printed", || home.join("gone").exists());
    relay.heal();
    terminal.sees("output may be missing").sees_no("reconnecting");
    assert_eq!(terminal.sees_prompt().ask("echo alive"), "alive");
}

#[test]
fn a_shell_that_is_taken_over_is_not_fought_for() {
    let rig = Rig::<OnDocker>::new();
    let sandbox = rig.create("pane", &[]);
    let first = rig.open(&sandbox);
    let shell = first.ask("echo $$");
    first.quit();
    rig.home.stop_server();
    // A second machine that has the same saved tabs.
    let elsewhere = Home::new();
    let copied =
        std::process::Command::new("cp").arg("-RT").args([rig.home.data(), elsewhere.data()]).status();
    assert!(copied.unwrap().success());
    let first = rig.open(&sandbox);
    assert_eq!(first.ask("echo $$"), shell);
    let second = elsewhere.terminal(&[]);
    assert_eq!(second.sees_prompt().ask("echo $$"), shell);
    first.sees("took this shell over");
    assert_eq!(second.ask("echo still"), "still");
}

#[test]
fn a_daemon_without_terminals_is_named_as_too_old() {
    let rig = Rig::<OnDocker>::new();
    let sandbox = rig.create("old", &[]);
    let fault = Fault::Answer(404, Vec::new(), "404 page not found".into());
    rig.backend.server.fail(|request: &Request| request.uri().path().ends_with("/pty"), 1, fault);
    rig.home.fails(&["shell", &sandbox], "too old");
}

#[test]
fn the_code_with_which_the_proxy_closes_a_terminal_is_told() {
    let rig = Rig::<OnDocker>::new();
    let sandbox = rig.create("closed", &[]);
    let fault = Fault::json(201, serde_json::json!({ "session_id": "forgotten" }));
    rig.backend.server.fail(|request: &Request| request.uri().path().ends_with("/pty"), usize::MAX, fault);
    rig.home.terminal(&["open", &sandbox]).sees("code 1008");
}
