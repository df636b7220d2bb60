//! The older platform.

pub mod double;
mod toolbox;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use axum::extract::Request;
use axum::extract::ws::CloseFrame;
use axum::http::Method;
use serde_json::json;

pub use self::double::Double;
use super::common::{check_commands_and_snapshots, last_posted, words};
use crate::behaviour::files::random_bytes;
use crate::behaviour::{Backend, Rig};
use crate::providers::running::{Running, check_outages};
use crate::support::{Exchange, Fault, wait_until};

crate::behaviour_suite!(Double);

fn rig_with(name: &str, fields: serde_json::Value) -> Rig<Double> {
    let rig = Rig::<Double>::new();
    rig.backend.add(name, fields);
    rig
}

#[test]
fn a_stop_that_deletes_is_confirmed() {
    let rig = rig_with("ephemeral", json!({ "autoDeleteInterval": 0 }));
    rig.backend.add("gang", json!({ "gpu": 16, "nodeCount": 2 }));
    rig.backend.add("countdown", json!({ "autoDeleteInterval": 5 }));
    for (name, warning) in [("ephemeral", "are lost"), ("gang", "are lost"), ("countdown", "may be lost")] {
        assert_eq!(rig.listed(&format!("work/{name}"))["lossy"], json!(["stop", "delete"]));
        rig.home.fails(&["stop", name], warning);
    }
    assert_eq!(rig.backend.server.count(Method::POST, "/stop"), 0);
    rig.home.ok(&["stop", "ephemeral", "--yes"]);
    assert_eq!(rig.home.find("work/ephemeral"), None);
}

#[test]
fn an_old_row_does_not_hide_that_stopping_deletes() {
    let rig = rig_with("changed", json!({}));
    rig.backend.freeze_list(usize::MAX);
    rig.backend.with("changed", |sandbox| sandbox.record["autoDeleteInterval"] = 0.into());
    rig.home.fails(&["stop", "changed"], "--yes");
    rig.home.terminal(&[]).sees_row(&["changed", "running"]).keys("x").sees("may now delete it");
    assert_eq!(rig.backend.server.count(Method::POST, "/stop"), 0);
}

#[test]
fn a_list_that_lags_misleads_no_command() {
    let rig = Rig::<Double>::new();
    rig.backend.freeze_list(2);
    let sandbox = rig.create("new", &[]);
    rig.home.ok(&["exec", &sandbox, "--", "true"]);
    rig.backend.freeze_list(usize::MAX);
    rig.home.ok(&["stop", &sandbox]);
    rig.home.ok(&["start", &sandbox]);
    assert_eq!(rig.backend.record("new")["state"], "started");
}

#[test]
fn a_virtual_machine_pauses_with_its_shell() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("vm", &["--image", "daytona-vm"]);
    let terminal = rig.open(&sandbox);
    let shell = terminal.ask("echo $$");
    terminal.quit();
    rig.home.ok(&["pause", &sandbox]);
    assert_eq!(rig.listed(&sandbox)["state"], "paused");
    rig.home.ok(&["resume", &sandbox]);
    assert_eq!(rig.home.terminal(&[]).sees_prompt().ask("echo $$"), shell);
    rig.home.ok(&["snapshot", "take", &sandbox]);
}

#[test]
fn a_stopped_sandbox_is_archived_and_starts_with_its_files() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("old", &[]);
    rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "printf kept >note"]);
    rig.home.fails(&["archive", &sandbox], "it is running");
    rig.home.ok(&["stop", &sandbox]);
    rig.home.ok(&["archive", &sandbox]);
    assert_eq!(rig.listed(&sandbox)["state"], "archived");
    rig.home.ok(&["start", &sandbox]);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "cat", "note"]), "kept");
}

#[test]
fn only_a_recoverable_failure_is_recovered_and_that_is_confirmed() {
    let rig = rig_with("full", json!({ "state": "error", "recoverable": true }));
    rig.backend.add("broken", json!({ "state": "error", "recoverable": false }));
    rig.home.fails(&["recover", "work/broken", "--yes"], "cannot recover");
    rig.home.fails(&["recover", "work/full"], "since its last backup");
    assert_eq!(rig.backend.server.count(Method::POST, "/recover"), 0);
    rig.home.ok(&["recover", "work/full", "--yes"]);
    assert_eq!(rig.listed("work/full")["state"], "running");
}

#[test]
fn states_are_told_truly_and_an_odd_row_hides_no_other() {
    let rig = rig_with("odd", json!({ "cpu": "many" }));
    let cases = [
        ("started", "stopped", "stopping"),
        ("archived", "started", "starting"),
        ("stopped", "archived", "archiving"),
        ("archived", "archived", "archived"),
        ("pulling_snapshot", "started", "creating"),
        ("build_failed", "started", "failed"),
        ("stopped", "destroyed", "deleting"),
        ("levitating", "started", "unknown"),
    ];
    for (state, desired, shown) in cases {
        rig.backend.add(shown, json!({ "state": state, "desiredState": desired, "novelty": [1] }));
    }
    let listed = rig.home.fails(&["ls", "--json"], "has an unexpected shape").stdout;
    let listed: Vec<serde_json::Value> = serde_json::from_str(&listed).unwrap();
    assert!(listed.len() == cases.len() && listed.iter().all(|it| it["name"] == it["state"]), "{listed:?}");
}

#[test]
fn create_sends_what_was_asked_and_refuses_the_rest() {
    let rig = Rig::<Double>::new();
    let flags = "--image registry.test:5000/app:1 --cpu 2 --memory 4g --ttl 90s --env A=b --label team=x \
        --volume data:/data --allow-host *.a.test --allow-host b.test --option idle-stop=never --option region=eu";
    let sandbox = rig.create("built", &words(flags));
    let expected = json!({
        "name": "built", "buildInfo": { "dockerfileContent": "FROM registry.test:5000/app:1\n" }, "cpu": 2,
        "memory": 4, "ttlMinutes": 2, "env": { "A": "b" }, "labels": { "team": "x" }, "autoStopInterval": 0,
        "volumes": [{ "volumeId": "data", "mountPath": "/data" }], "domainAllowList": "*.a.test,b.test", "target": "eu",
    });
    assert_eq!(last_posted(&rig.backend.server, "/api/sandbox"), expected);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "printenv", "A"]), "b");
    rig.create("stock", &words("--image daytonaio/sandbox:0.5 --network none"));
    let posted = last_posted(&rig.backend.server, "/api/sandbox");
    assert_eq!(
        (&posted["snapshot"], &posted["networkBlockAll"]),
        (&json!("daytonaio/sandbox:0.5"), &json!(true))
    );

    for (flags, complaint) in [
        ("--cpu 2", "need a registry image"),
        ("--image alpine --memory 512m", "whole GiB"),
        ("--image alpine\nRUN\tx", "neither"),
        ("--image alpine --snapshot stock-1", "not both"),
        ("--option idle-stop=soon", "not a duration"),
    ] {
        rig.home.fails(&words(&format!("create work/refused {flags}")), complaint);
    }
    assert_eq!(rig.home.list().len(), 2);
}

#[test]
fn an_older_server_works_and_says_what_it_ignored() {
    let rig = rig_with("old", json!({}));
    rig.backend.cloud.lock().is_old = true;
    let (file, content) = (rig.home.path().join("blob"), random_bytes(3 << 20));
    std::fs::write(&file, &content).unwrap();
    rig.home.ok(&["cp", "blob", "work/old:"]);
    let inside = rig.backend.with("old", |sandbox| sandbox.inside.clone());
    assert!(std::fs::read(inside.home().join("blob")).unwrap() == content);
    rig.home.fails(&words("create work --ttl 1h"), "ignored --ttl");
    rig.home.fails(&words("create work --allow-host a.test"), "ignored --allow-host");
    rig.home.fails(&words("create work --network none"), "ignored --network none");
}

#[test]
fn only_a_missing_sandbox_is_gone_and_a_named_limit_gives_its_wait() {
    let rig = rig_with("there", json!({}));
    let server = &rig.backend.server;
    let no_route = json!({ "statusCode": 404, "message": "Cannot DELETE /api/sandbox/1" }).to_string();
    server.fail(|request| request.method() == "DELETE", 1, Fault::Answer(404, Vec::new(), no_route));
    rig.home.fails(&words("rm there --yes"), "404");
    server.fail_all(Fault::Answer(429, vec![("retry-after-sandbox-list", "42".into())], String::new()));
    rig.home.fails(&["ls"], "in 42s");
}

#[test]
fn a_link_never_carries_the_token_that_opens_the_toolbox() {
    let rig = rig_with("private", json!({}));
    rig.backend.add("public", json!({ "id": "p1", "public": true }));
    let link = |suffix| rig.backend.cloud.lock().links.url(3000, suffix);
    assert_eq!(rig.home.ok(&words("endpoints private 3000")), link("signed28800"));
    assert_eq!(rig.home.ok(&words("endpoints public 3000")), link("p1"));
    rig.home.fails(&words("endpoints private 22222"), "belongs to Daytona");
    assert_eq!(rig.backend.wakeups(), Some(0));
}

#[test]
fn a_paste_larger_than_one_message_arrives() {
    let rig = rig_with("paste", json!({}));
    let terminal = rig.open("work/paste");
    terminal.keys("stty -echo; echo $((6*7))go; head -n 2000 | wc -c\r").sees("42go");
    terminal.paste(&format!("{}\n", "x".repeat(99)).repeat(2000)).sees("200000");
}

#[test]
fn commands_logs_and_snapshots_work_and_leave_nothing_behind() {
    let rig = rig_with("busy", json!({}));
    let inside = rig.backend.with("busy", |sandbox| sandbox.inside.clone());
    check_commands_and_snapshots(&rig, &inside);
    assert_eq!(rig.home.ok(&words("logs busy")), "booted\ncareful");
    wait_until("no process is left", || inside.processes().is_empty());
    assert_eq!(inside.home().with_file_name("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn input_that_is_not_read_yet_is_held_back() {
    let rig = rig_with("slow", json!({}));
    let inside = rig.backend.with("slow", |sandbox| sandbox.inside.clone());
    let is_declined = |it: &Exchange| String::from_utf8_lossy(&it.response_body).contains("sandbar:full");
    let script = "until [ -e go ]; do sleep 0.1; done; wc -c";
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("a piece is declined", || rig.backend.server.exchanges().iter().any(is_declined));
            std::fs::write(inside.home().join("go"), "").unwrap();
        });
        rig.home.run_with_input(&["exec", "slow", "--", "sh", "-c", script], &vec![0; 4_000_000])
    });
    assert_eq!(outcome.stdout.trim(), "4000000", "{outcome:?}");
}

#[test]
fn a_piece_of_input_whose_answer_is_lost_arrives_once_and_holds_up_no_other() {
    const LINE_BYTES: usize = 8000;
    let rig = rig_with("echo", json!({}));
    let carries_a_line = |request: &Request| {
        let length = request.headers().get("content-length").and_then(|it| it.to_str().ok()?.parse().ok());
        length > Some(LINE_BYTES)
    };
    rig.backend.server.fail(carries_a_line, 2, Fault::CutBody);
    let mut cat = rig.home.command(&words("exec echo --timeout 80s -- cat"));
    let mut cat = cat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut echoes = BufReader::new(cat.stdout.take().unwrap()).lines().map(Result::unwrap);
    for letter in ["a", "b", "c", "d", "e", "f"] {
        let line = letter.repeat(LINE_BYTES);
        cat.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
        assert!(echoes.next() == Some(line), "the line of {letter} did not come back");
    }
    assert_eq!((cat.wait().unwrap().code(), echoes.next()), (Some(0), None));
}

#[test]
fn the_form_offers_every_page_of_snapshots() {
    let rig = rig_with("selected", json!({}));
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["selected", "running"]).keys("n").sees("image").keys("\t").sees("stock-0, stock-1");
    terminal.keys("\x1b[D").sees("daytona-vm");
}

#[test]
fn a_command_rides_out_outages_and_a_stop_under_it_is_named() {
    let rig = rig_with("runner", json!({}));
    let inside = rig.backend.with("runner", |sandbox| sandbox.inside.clone());
    check_outages(&rig.home, "work/runner", &rig.backend.server, &inside);
    let running = Running::start(&rig.home, "work/runner", "echo began; sleep 600");
    rig.home.ok(&["stop", "runner"]);
    running.fails_with("the sandbox is stopped");
}

#[test]
fn a_start_whose_answer_is_lost_runs_the_command_once() {
    let rig = rig_with("once", json!({}));
    rig.backend.server.fail(|request| request.uri().path().ends_with("/execute"), 1, Fault::CutBody);
    assert_eq!(rig.home.ok(&["exec", "once", "--", "sh", "-c", "echo ran >>runs; cat runs"]), "ran");
}

#[test]
fn a_shell_that_ends_without_its_status_has_still_exited() {
    let rig = rig_with("terse", json!({}));
    rig.backend.cloud.lock().close_at_exit = Some(CloseFrame { code: 1000, reason: "".into() });
    rig.open("work/terse").keys("exit\r").sees("the shell exited");
}
