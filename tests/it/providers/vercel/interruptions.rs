//! Commands whose link or sandbox fails while they run.

use axum::http::Method;
use serde_json::json;

use super::{Vercel, answer, is_about};
use crate::behaviour::Rig;
use crate::providers::running::{Running, release};
use crate::support::{Fault, wait_until};

#[test]
fn a_command_whose_stream_breaks_off_is_followed_and_not_run_again() {
    let rig = Rig::<Vercel>::new();
    let sandbox = rig.create("cut", &[]);
    let mut cloud = rig.backend.cloud.lock();
    cloud.cuts_a_stream = true;
    cloud.stream_error = Some(json!({ "code": "sandbox_stream_closed", "message": "Stream closed" }));
    cloud.cuts_a_log = true;
    drop(cloud);
    let script = "echo ran >>runs; seq 50000; echo é >&2; exit 3";
    let outcome = rig.home.run(&["exec", &sandbox, "--", "sh", "-c", script]);
    let numbers: String = (1..=50_000).map(|number| format!("{number}\n")).collect();
    assert!(
        outcome.stdout == numbers && outcome.stderr == "é\n" && outcome.status == 3,
        "{}",
        outcome.stderr
    );
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "cat", "runs"]), "ran");
}

#[test]
fn a_command_outlives_the_network_and_a_failing_server_with_all_its_output() {
    let rig = Rig::<Vercel>::new();
    let sandbox = rig.create("busy", &[]);
    let machine = rig.backend.cloud.lock().sandboxes["busy"].machine();
    let server = &rig.backend.server;
    server.fail(is_about("/logs"), 1, answer(502));
    server.fail(is_about("wait=true"), 1, answer(500));
    let command = Running::waiting(&rig.home, &sandbox);
    server.relay.go_down();
    release(&machine);
    server.relay.heal();
    assert_eq!(command.finish(), (Some(3), "after\n".into(), String::new()));
    assert_eq!(server.count(Method::POST, "/kill"), 0);
}

#[test]
fn input_is_resent_safely_and_never_cut_short_in_silence() {
    let rig = Rig::<Vercel>::new();
    let count = ["exec", &rig.create("fed", &[]), "--", "wc", "-c"];
    let input = vec![0xff; 700_000];
    let server = &rig.backend.server;
    server.fail(is_about("/stdin"), 1, Fault::CutBody);
    server.fail(is_about("/stdin"), 4, answer(504));
    server.fail(is_about("/stdin"), 2, answer(500));
    assert_eq!(rig.home.run_with_input(&count, &input).stdout, "700000\n");

    server.fail(is_about("/stdin"), 1, Fault::json(413, json!({ "error": { "message": "too much input" } })));
    let outcome = rig.home.run_with_input(&count, &input);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (125, ""));
    assert!(outcome.stderr.contains("too much input"), "{outcome:?}");
}

#[test]
fn an_error_inside_a_stream_is_told_in_its_own_words() {
    let rig = Rig::<Vercel>::new();
    let sandbox = rig.create("failing", &[]);
    let mut cloud = rig.backend.cloud.lock();
    cloud.cuts_a_stream = true;
    cloud.stream_error = Some(json!({ "code": "internal", "message": "the disk is full" }));
    drop(cloud);
    rig.home.fails(&["exec", &sandbox, "--", "true"], "the disk is full");
}

#[test]
fn a_stop_and_a_delete_are_named() {
    let rig = Rig::<Vercel>::new();
    for (verb, said) in [("stop", "the sandbox is stopp"), ("rm", "the sandbox was deleted")] {
        let command = Running::waiting(&rig.home, &rig.create(verb, &[]));
        let sandbox = format!("work/{verb}");
        let shell = rig.home.terminal(&["shell", &sandbox]);
        shell.sees_prompt();
        rig.home.ok(&[verb, &sandbox, "--yes"]);
        command.fails_with(said);
        shell.sees(said);
    }
}

#[test]
fn the_wait_for_a_stop_rides_out_a_failing_server() {
    let rig = Rig::<Vercel>::new();
    let sandbox = rig.create("restored", &[]);
    let id = rig.home.ok(&["snapshot", "take", &sandbox, "--yes"]);
    rig.home.ok(&["start", &sandbox]);
    let cloud = rig.backend.cloud.clone();
    let is_stopped = move || cloud.lock().sandboxes["restored"].status == "stopped";
    rig.backend.server.fail(move |_| is_stopped(), 2, answer(500));
    rig.home.ok(&["snapshot", "restore", &sandbox, &id, "--yes"]);
    wait_until("it runs again", || rig.listed(&sandbox)["state"] == "running");
}
