//! Commands whose link or sandbox fails while they run.

use axum::http::Method;
use serde_json::json;

use super::rig;
use crate::providers::running::{Running, release};
use crate::support::{Fault, wait_until};

#[test]
fn a_command_outlives_its_stream_and_the_gap_is_told() {
    let rig = rig();
    let command = Running::waiting(&rig.home, &rig.create("busy", &[]));
    let server = &rig.backend.server;
    server.fail(|request| request.uri().path().starts_with("/sandboxes/"), 1, Fault::json(500, json!({})));
    server.fail(|request| request.uri().path().ends_with("/Connect"), 1, Fault::json(502, json!({})));
    server.relay.cut();
    wait_until("it is attached again", || server.count(Method::POST, "/Connect") == 2);
    let machine = rig.backend.sandbox("busy").machine();
    release(&machine);
    let warning = "sandbar: reconnected; output from meanwhile may be missing\n";
    assert_eq!(command.finish(), (Some(3), "after\n".into(), warning.into()));
    assert_eq!(server.count(Method::POST, "/SendSignal"), 0);
}

#[test]
fn a_command_that_ends_while_the_network_is_down_gives_its_status() {
    let rig = rig();
    let command = Running::waiting(&rig.home, &rig.create("busy", &[]));
    rig.backend.server.relay.go_down();
    let machine = rig.backend.sandbox("busy").machine();
    release(&machine);
    rig.backend.server.relay.heal();
    assert_eq!(command.finish().0, Some(3));
}

#[test]
fn a_file_is_never_read_with_a_gap_in_it() {
    let rig = rig();
    let sandbox = rig.create("source", &[]);
    let machine = rig.backend.sandbox("source").machine();
    // Every script that reads a file waits in this `cat`.
    let cat = machine.home().join("cat");
    std::fs::write(&cat, "#!/bin/sh\ntouch ~/reading; exec sleep 600\n").unwrap();
    std::fs::set_permissions(&cat, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    machine.set("PATH", &format!("{}:/usr/bin:/bin", machine.home().display()));
    std::thread::scope(|scope| {
        scope.spawn(|| rig.home.fails(&["fs", "cat", &format!("{sandbox}:.bashrc")], "cannot read"));
        wait_until("it is being read", || machine.home().join("reading").exists());
        wait_until("its input is closed", || rig.backend.server.count(Method::POST, "/CloseStdin") > 0);
        rig.backend.server.relay.cut();
    });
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
    let command = Running::waiting(&rig.home, &rig.create("busy", &[]));
    rig.backend.sandbox("busy").fail_streams("unavailable", "out of file descriptors");
    command.fails_with("out of file descriptors");
}

#[test]
fn a_delete_is_named() {
    let rig = rig();
    let command = Running::waiting(&rig.home, &rig.create("busy", &[]));
    let mut shell = rig.home.terminal(&["shell", "work/busy"]);
    shell.sees_prompt();
    rig.home.ok(&["rm", "work/busy", "--yes"]);
    command.fails_with("the sandbox was deleted");
    shell.sees("the sandbox was deleted");
    assert!(!shell.exit().success());
}
