//! Commands whose link or sandbox fails while they run.

use serde_json::json;

use super::{E2b, rig};
use crate::behaviour::Rig;
use crate::behaviour::waiting_command::WaitingCommand;
use crate::support::Fault;

fn start(rig: &Rig<E2b>) -> WaitingCommand {
    let sandbox = rig.create("busy", &[]);
    let home = rig.backend.sandbox("busy").machine().home();
    WaitingCommand::start(&rig.home, &sandbox, home)
}

#[test]
fn input_is_sent_again_only_if_it_did_not_arrive() {
    let rig = rig();
    let count = ["exec", &rig.create("fed", &[]), "--", "wc", "-c"];
    let server = &rig.backend.server;
    let fail = |procedure: &'static str, fault| {
        server.fail(move |request| request.uri().path().ends_with(procedure), 1, fault);
    };
    fail("/SendInput", Fault::json(503, json!({})));
    fail("/SendInput", Fault::json(502, json!({ "code": 502, "message": "The sandbox was not found" })));
    fail("/CloseStdin", Fault::json(500, json!({})));
    assert_eq!(rig.home.run_with_input(&count, b"12345").stdout, "5\n");

    for fault in [Fault::CutBody, Fault::json(504, json!({}))] {
        fail("/SendInput", fault);
        let outcome = rig.home.run_with_input(&count, b"12345");
        assert_eq!((outcome.status, &*outcome.stdout), (125, ""));
        assert!(outcome.stderr.contains("a part of its input may be missing"), "{outcome:?}");
    }
}

#[test]
fn an_error_of_the_agent_is_told_in_its_own_words() {
    let rig = rig();
    let command = start(&rig);
    rig.backend.sandbox("busy").fail_streams("unavailable", "out of file descriptors");
    command.fails("out of file descriptors");
}

#[test]
fn a_delete_is_named() {
    let rig = rig();
    let command = start(&rig);
    let mut shell = rig.home.terminal(&["shell", "work/busy"]);
    shell.sees_prompt();
    rig.home.ok(&["rm", "work/busy", "--yes"]);
    command.fails("the sandbox was deleted");
    shell.sees("the sandbox was deleted");
    assert!(!shell.exit().success());
}
