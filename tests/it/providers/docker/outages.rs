//! Commands and logs whose link to the engine breaks.

use axum::extract::Request;
use axum::http::Method;

use super::Double;
use crate::behaviour::Rig;
use crate::support::{Fault, Terminal, wait_until};

const WAITING: &str = "echo begun; until [ -e go ]; do sleep 0.1; done; touch went";

fn start_command(rig: &Rig<Double>, sandbox: &str) -> Terminal {
    let terminal = rig.home.terminal(&["exec", sandbox, "--", "sh", "-c", WAITING]);
    terminal.sees("begun");
    terminal
}

fn is_inspection(request: &Request) -> bool {
    request.uri().path().starts_with("/exec/") && request.method() == Method::GET
}

#[test]
fn a_command_whose_link_is_cut_runs_to_its_end_and_its_lost_output_is_told() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("cut", &[]);
    let mut terminal = start_command(&rig, &sandbox);
    rig.backend.server.relay.cut();
    terminal.sees("waiting for the command to end");
    rig.home.ok(&["exec", &sandbox, "--", "touch", "go"]);
    terminal.sees("ended with status 0").sees("is lost");
    assert_eq!(terminal.exit().code(), Some(125));
    rig.home.ok(&["exec", &sandbox, "--", "test", "-e", "went"]);
}

#[test]
fn a_status_is_asked_for_until_the_engine_recovers() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("busy", &[]);
    rig.backend.server.fail(is_inspection, 3, Fault::Answer(500, Vec::new(), "overloaded".into()));
    assert_eq!(rig.home.run(&["exec", &sandbox, "--", "sh", "-c", "kill -TERM $$"]).status, 143);
}

#[test]
fn a_command_says_that_its_container_was_deleted() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("doomed", &[]);
    let terminal = start_command(&rig, &sandbox);
    rig.home.ok(&["rm", &sandbox, "--yes"]);
    terminal.sees("the sandbox was deleted");
}

#[test]
fn a_followed_log_goes_on_after_an_outage_with_each_line_once() {
    let rig = Rig::<Double>::new();
    let script = "sh -c 'echo one; until [ -e go ]; do sleep 0.1; done; echo two; sleep 600'";
    let sandbox = rig.create("talker", &["--entrypoint", script]);
    let terminal = rig.home.terminal(&["logs", &sandbox, "--follow"]);
    terminal.sees("one");
    let server = &rig.backend.server;
    let is_log = |request: &Request| request.uri().path().ends_with("/logs");
    server.fail(is_log, usize::MAX, Fault::Answer(502, Vec::new(), String::new()));
    server.relay.cut();
    wait_until("it has tried again", || server.count(Method::GET, "/logs") > 1);
    rig.home.ok(&["exec", &sandbox, "--", "touch", "go"]);
    server.recover();
    assert_eq!(terminal.sees("two").text().trim(), "one\ntwo");
}

#[test]
fn a_command_that_is_killed_with_its_container_says_so() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("halted", &[]);
    let mut terminal = start_command(&rig, &sandbox);
    rig.home.ok(&["stop", &sandbox]);
    assert_eq!(terminal.exit().code(), Some(137));
    terminal.sees("the sandbox is stopped");
    rig.home.ok(&["start", &sandbox]);
    let killed = rig.home.run(&["exec", &sandbox, "--", "sh", "-c", "kill -KILL $$"]);
    assert_eq!((killed.status, killed.stderr.as_str()), (137, ""));
}
