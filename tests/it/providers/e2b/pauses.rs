//! Pausing and resuming. A stream that is open during a pause silences its process for good.

use axum::http::Method;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{E2b, minutes_left, rig};
use crate::behaviour::Rig;
use crate::support::{Terminal, wait_until};

/// Returns the process id of the shell that answers.
fn await_reattach(rig: &Rig<E2b>, terminal: &Terminal) -> String {
    wait_until("the pane is back", || rig.backend.server.count(Method::POST, "Process/Connect") > 0);
    terminal.sees("missing").keys("\r").sees_prompt().ask("echo $$")
}

#[test]
fn a_shell_outlives_a_pause_from_the_dashboard() {
    let rig = rig();
    let terminal = rig.open(&rig.create("napping", &[]));
    let shell = terminal.ask("echo $$");
    terminal.prefixed("0").sees_row(&["napping", "running"]);
    terminal.keys("p").sees_row(&["napping", "work", "paused"]);
    terminal.keys("s").sees_row(&["napping", "work", "running"]).prefixed("1");
    assert_eq!(await_reattach(&rig, &terminal), shell);
}

#[test]
fn a_shell_outlives_a_pause_by_another_sandbar() {
    let rig = rig();
    let sandbox = rig.create("napping", &[]);
    let terminal = rig.open(&sandbox);
    let shell = terminal.ask("echo $$");
    rig.home.ok(&["pause", &sandbox]);
    terminal.sees("the sandbox is paused").sees("resume it").keys("\r");
    assert_eq!(await_reattach(&rig, &terminal), shell);
    assert_eq!(rig.home.data().join("state/e2b").read_dir().unwrap().count(), 0);
}

#[test]
fn a_shell_outlives_the_pause_at_the_deadline() {
    let rig = rig();
    let sandbox = rig.create("due", &[]);
    let terminal = rig.open(&sandbox);
    let shell = terminal.ask("echo $$");
    // A new stream reads the deadline at once.
    rig.backend.sandbox("due").end_at = Timestamp::now() + SignedDuration::from_secs(8);
    rig.backend.server.relay.cut();
    terminal.sees("missing");
    wait_until("it pauses", || rig.listed(&sandbox)["state"] == "paused");
    terminal.sees("the sandbox is paused").sees("resume it").keys("\r").sees_no("the sandbox is");
    assert_eq!(terminal.sees_no("reconnecting").keys("\r").sees_prompt().ask("echo $$"), shell);
}

#[test]
fn a_deadline_that_has_moved_interrupts_nothing() {
    let rig = rig();
    let sandbox = rig.create("reprieved", &[]);
    let deadline = Timestamp::now() + SignedDuration::from_secs(9);
    rig.backend.sandbox("reprieved").end_at = deadline;
    let terminal = rig.open(&sandbox);
    rig.backend.sandbox("reprieved").end_at += SignedDuration::from_mins(10);
    wait_until("the old deadline has passed", || Timestamp::now() > deadline);
    assert_eq!(terminal.ask("echo on"), "on");
    assert_eq!(rig.backend.server.count(Method::POST, "Process/Connect"), 0);
}

#[test]
fn a_command_is_told_of_the_deadline_and_goes_on_after_a_resume() {
    let rig = rig();
    let sandbox = rig.create("due", &[]);
    rig.backend.sandbox("due").end_at = Timestamp::now() + SignedDuration::from_secs(8);
    let script = "until [ -e go ]; do sleep 0.1; done; touch went";
    let outcome = rig.home.run(&["exec", &sandbox, "--", "sh", "-c", script]);
    assert!(outcome.stderr.contains("reached its deadline and is paused"), "{outcome:?}");
    rig.home.ok(&["resume", &sandbox]);
    let home = rig.backend.sandbox("due").machine().home();
    std::fs::write(home.join("go"), "").unwrap();
    wait_until("the command ends", || home.join("went").exists());
}

#[test]
fn a_resumed_sandbox_gets_its_ttl_again_or_what_the_plan_allows() {
    let rig = rig();
    rig.backend.cloud.lock().has_larger_plan = true;
    let long = rig.create("long", &["--ttl", "8h"]);
    assert_eq!(rig.listed(&long)["labels"], json!({}));
    rig.backend.add("theirs", json!({ "timeout": 300 }));
    let minutes_after_resume = |sandbox: &str| {
        rig.home.ok(&["pause", sandbox]);
        rig.home.ok(&["resume", sandbox]);
        minutes_left(&rig.listed(sandbox))
    };
    assert_eq!(minutes_after_resume(&long), 8 * 60);
    assert_eq!(minutes_after_resume("work/theirs"), 30);
    rig.backend.cloud.lock().has_larger_plan = false;
    assert_eq!(minutes_after_resume(&long), 60);
}

#[test]
fn a_hung_sandbox_boots_from_its_disk_once_that_is_confirmed() {
    let rig = rig();
    rig.backend.add_hung("hung");
    std::fs::write(rig.backend.sandbox("hung").machine().home().join("note"), "kept").unwrap();
    for verb in ["resume", "start"] {
        let refused = rig.home.fails(&[verb, "work/hung"], "processes end");
        assert!(refused.stderr.contains("--yes"), "{refused:?}");
    }
    rig.home.fails(&["create", "work/hung", "--or-resume"], "sandbar resume");
    assert_eq!(rig.backend.server.count(Method::POST, "/connect"), 0);
    rig.home.ok(&["resume", "work/hung", "--yes"]);
    assert_eq!(rig.home.ok(&["exec", "work/hung", "--", "cat", "note"]), "kept");

    rig.home.ok(&["pause", "work/hung"]);
    rig.home.ok(&["resume", "work/hung", "--yes"]);
    let last = rig.backend.server.exchanges().into_iter().rfind(|it| it.uri.path().ends_with("/connect"));
    assert_eq!(last.unwrap().body, json!({ "timeout": 1800 }).to_string());
}

#[test]
fn the_dashboard_asks_before_it_boots_a_hung_sandbox() {
    let rig = rig();
    rig.backend.add_hung("hung");
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["on resume", "boots from disk"]);
    terminal.keys("s").sees("Resume 1 sandbox?").keys("n").sees_no("Resume 1 sandbox?");
    terminal.keys("\r").sees("resume it").keys("\r").sees("Resume 1 sandbox?");
    assert_eq!(rig.backend.server.count(Method::POST, "/connect"), 0);
    assert_eq!(terminal.keys("y").sees_no("Resume 1 sandbox?").sees_prompt().ask("echo up"), "up");
}
