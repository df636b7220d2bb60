//! How commands end, and what becomes of them when their link breaks.

use std::io::Read;
use std::process::Stdio;

use axum::extract::Request;
use axum::http::Method;

use super::OnDocker;
use crate::behaviour::Rig;
use crate::support::{Fault, Terminal, wait_until};

const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.1; done";

fn inside(rig: &Rig<OnDocker>, name: &str) -> std::path::PathBuf {
    rig.backend.cluster.lock().sandboxes[0].daemon().machine.home().join(name)
}

fn start_command(rig: &Rig<OnDocker>, sandbox: &str, rest: &str) -> Terminal {
    let script = format!("echo begun; {AWAIT_GO}; {rest}");
    let terminal = rig.home.terminal(&["exec", sandbox, "--", "sh", "-c", &script]);
    terminal.sees("begun");
    terminal
}

#[test]
fn a_signal_gives_its_number_even_if_it_ends_the_outer_shell() {
    let rig = Rig::<OnDocker>::new();
    let sandbox = rig.create("commands", &[]);
    for (script, status) in [("kill -9 $$", 137), ("kill -9 0", 137), ("kill -TERM 0", 143)] {
        assert_eq!(rig.home.run(&["exec", &sandbox, "--", "sh", "-c", script]).status, status, "{script}");
    }
}

#[test]
fn a_background_job_does_not_hold_a_command_up_and_no_copy_of_its_output_stays() {
    let rig = Rig::<OnDocker>::new();
    let sandbox = rig.create("commands", &[]);
    let mut terminal = rig.home.terminal(&["exec", &sandbox, "--", "sh", "-c", "sleep 600 & printf left"]);
    assert!(terminal.exit().success());
    assert_eq!(terminal.sees("left").text().trim(), "left");
    let exchanges = rig.backend.server.exchanges();
    let line = exchanges.iter().find(|it| it.uri.path().ends_with("/command")).unwrap();
    let line = String::from_utf8_lossy(&line.body).into_owned();
    let copies: Vec<&str> = line.split([' ', '"']).filter(|word| word.starts_with("/tmp/.")).collect();
    assert!(copies.len() == 2 && copies.iter().all(|path| !std::fs::exists(path).unwrap()), "{copies:?}");
}

#[test]
fn exact_output_and_a_status_outlast_an_outage() {
    let rig = Rig::<OnDocker>::new();
    let script = format!("printf 'a\\r\\0'; {AWAIT_GO}; seq 3; echo oops >&2; touch went; exit 7");
    let mut command = rig.home.command(&["exec", &rig.create("cut", &[]), "--", "sh", "-c", &script]);
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut first = [0; 3];
    child.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    rig.backend.server.relay.go_down();
    std::fs::write(inside(&rig, "go"), "").unwrap();
    wait_until("it has ended", || inside(&rig, "went").exists());
    let is_download = |request: &Request| request.uri().path().ends_with("/download");
    rig.backend.server.fail(is_download, 2, Fault::Answer(500, Vec::new(), String::new()));
    rig.backend.server.relay.heal();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (&first, &output.stdout[..], &output.stderr[..]),
        (b"a\r\0", &b"1\n2\n3\n"[..], &b"oops\n"[..])
    );
    assert_eq!(output.status.code(), Some(7));
}

#[test]
fn lines_go_on_after_a_cut_and_a_pause_with_none_doubled() {
    let rig = Rig::<OnDocker>::new();
    let sandbox = rig.create("cut", &[]);
    let script = format!("printf 'a\\r\\n\\nb\\rc\\n'; {AWAIT_GO}; printf 'd\\ne'");
    let mut terminal = rig.home.terminal(&["exec", &sandbox, "--", "sh", "-c", &script]);
    terminal.sees("c");
    let server = &rig.backend.server;
    server.relay.cut();
    wait_until("it asks about the command", || server.count(Method::GET, "/command/status/") > 0);
    rig.home.ok(&["pause", &sandbox]);
    rig.home.ok(&["resume", &sandbox]);
    std::fs::write(inside(&rig, "go"), "").unwrap();
    assert!(terminal.exit().success());
    assert_eq!(terminal.sees("e").text().trim(), "a\n\nb\nc\nd\ne");
}

#[test]
fn a_command_can_still_be_interrupted_after_a_cut() {
    let rig = Rig::<OnDocker>::new();
    let mut terminal = start_command(&rig, &rig.create("cut", &[]), "true");
    let server = &rig.backend.server;
    server.relay.cut();
    wait_until("it asks about the command", || server.count(Method::GET, "/command/status/") > 0);
    terminal.keys("\x03");
    assert_eq!(terminal.exit().code(), Some(130));
    let daemon = rig.backend.cluster.lock().sandboxes[0].daemon();
    wait_until("the command has ended", || daemon.machine.processes().is_empty());
}

#[test]
fn the_end_of_its_sandbox_is_named() {
    for (state, words) in [("Stopping", "was deleted"), ("Failed", "the sandbox failed")] {
        let rig = Rig::<OnDocker>::new();
        let mut terminal = start_command(&rig, &rig.create("doomed", &[]), "true");
        rig.backend.cluster.lock().sandboxes[0].state = state;
        rig.backend.server.relay.cut();
        assert_eq!(terminal.sees(words).text().matches("link").count(), 0);
        assert_eq!(terminal.exit().code(), Some(125));
    }
}
