//! The newer platform.

pub mod double;
mod resources;
mod toolbox;

use axum::Router;
use axum::http::Method;
use serde_json::json;

pub use self::double::Double;
use super::common::{check_commands_and_snapshots, last_posted, words};
use crate::behaviour::{Backend, Rig};
use crate::providers::running::{Running, check_outages};
use crate::support::{Fault, Server, wait_until};

crate::behaviour_suite!(Double);

fn rig_with(name: &str, fields: serde_json::Value) -> Rig<Double> {
    let rig = Rig::<Double>::new();
    rig.backend.add(name, fields);
    rig
}

#[test]
fn start_resumes_a_sandbox_that_the_list_still_shows_as_stopped() {
    let rig = rig_with("sleeper", json!({ "status": "stopped" }));
    rig.backend.freeze_list(usize::MAX);
    rig.backend.with("sleeper", |sandbox| sandbox.arrive_at("paused"));
    rig.home.ok(&["start", "sleeper"]);
    rig.backend.with("sleeper", |sandbox| sandbox.arrive_at("paused"));
    let (terminal, server) = (rig.home.terminal(&[]), &rig.backend.server);
    terminal.sees_row(&["sleeper", "stopped"]).keys("s");
    wait_until("it is resumed again", || server.count(Method::POST, "/resume") == 2);
    assert_eq!(server.count(Method::POST, "/start"), 0);
}

#[test]
fn a_pause_under_an_open_shell_is_neither_an_exit_nor_undone() {
    let rig = rig_with("waker", json!({ "lifecycle_policy": { "wake_on_request": true } }));
    let terminal = rig.open("work/waker");
    let (shell, wakeups) = (terminal.ask("echo $$"), rig.backend.wakeups());
    rig.backend.freeze_list(usize::MAX);
    rig.backend.with("waker", |sandbox| sandbox.arrive_at("paused"));
    assert!(!terminal.sees("paused").text().contains("exited"));
    terminal.quit();
    for command in ["exec waker -- true", "metrics waker", "fs ls work/waker"] {
        rig.home.fails(&words(command), "paused");
    }
    assert_eq!((&rig.backend.record("waker")["status"], rig.backend.wakeups()), (&json!("paused"), wakeups));
    rig.home.ok(&["resume", "waker"]);
    assert_eq!(rig.home.terminal(&[]).sees_prompt().ask("echo $$"), shell);
}

#[test]
fn a_shell_comes_back_after_its_token_and_the_start_of_its_log_have_expired() {
    let rig = rig_with("long", json!({}));
    let terminal = rig.open("work/long");
    let shell = terminal.ask("echo $$");
    rig.backend.with("long", |sandbox| {
        sandbox.tokens.clear();
        sandbox.processes[0].log.send_modify(|log| log.evicted = 1);
    });
    rig.backend.server.relay.cut();
    wait_until("it has attached again", || rig.backend.server.count(Method::GET, "/attach") == 2);
    terminal.quit();
    rig.home.stop_server();
    assert_eq!(rig.home.terminal(&[]).sees(&format!("<{shell}>")).sees_prompt().ask("echo $$"), shell);
}

#[test]
fn a_command_survives_a_cut_but_not_a_hole_in_its_output() {
    let rig = rig_with("runner", json!({}));
    let (server, inside) =
        (&rig.backend.server, rig.backend.with("runner", |sandbox| sandbox.inside.clone()));
    let script = "echo one; until rm go 2>/dev/null; do sleep 0.05; done; echo two";
    let run_while = |trouble: &(dyn Fn() + Sync)| {
        let (followed, ended) = (server.count(Method::GET, "follow"), server.count(Method::POST, "/stdin"));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                wait_until("it is followed", || {
                    server.count(Method::GET, "follow") > followed
                        && server.count(Method::POST, "/stdin") > ended
                });
                trouble();
                std::fs::write(inside.home().join("go"), "").unwrap();
            });
            rig.home.run(&["exec", "runner", "--", "sh", "-c", script])
        })
    };
    let cut = run_while(&|| server.relay.cut());
    assert_eq!((cut.status, &*cut.stdout), (0, "one\ntwo\n"), "{cut:?}");
    let evict = |sandbox: &mut double::Sandbox| {
        sandbox.processes.last().unwrap().log.send_modify(|log| log.evicted = 2)
    };
    assert_eq!(run_while(&|| rig.backend.with("runner", evict)).status, 125);
}

#[test]
fn create_prefers_a_pause_at_the_deadline_and_converts_units() {
    let rig = Rig::<Double>::new();
    let posted = || last_posted(&rig.backend.server, "/sandboxes");
    rig.backend.freeze_list(2);
    let flags =
        "--image py312 --cpu 3 --memory 2g --env A=b --allow-host a.test --option idle=5m --option user=me";
    let sandbox = rig.create("full", &words(flags));
    let expected = json!({
        "name": "full", "image": "py312", "cpu": 1.5, "memory_mib": 2048, "env": { "A": "b" }, "labels": {},
        "persistent": true, "user": "me", "network_policy": { "block_all": true, "allow_domains": ["a.test"] },
        "lifecycle_policy": {
            "timeout_seconds": 3600, "on_timeout": "pause", "idle_expiry_seconds": 300, "on_idle_timeout": "pause",
        },
    });
    assert_eq!(posted(), expected);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "printenv", "A"]), "b");
    rig.home.terminal(&[]).sees("then pause").sees("3 CPU");
    rig.home.fails(&["extend", &sandbox, "2d"], "allows no more than");

    rig.create("mounted", &words("--volume data:/data"));
    assert_eq!(posted()["lifecycle_policy"]["on_timeout"], "stop");
    let fleeting = rig.create("fleeting", &words("--option persistent=no"));
    rig.home.fails(&["stop", &fleeting, "--yes"], "does not support");
    for (flags, complaint) in [
        ("--snapshot s --env A=b", "cannot be given --env"),
        ("--option idle=5s", "at least 1m"),
        ("--image python:3.12", "image not found"),
    ] {
        rig.home.fails(&words(&format!("create work/refused {flags}")), complaint);
    }
    assert_eq!(rig.home.list().len(), 3);
}

#[test]
fn the_plain_list_is_used_only_where_there_is_no_search() {
    let rig = rig_with("there", json!({ "status": "levitating" }));
    let server = &rig.backend.server;
    server.fail(
        |request| request.uri().path().ends_with("/search"),
        usize::MAX,
        Fault::Answer(503, Vec::new(), String::new()),
    );
    rig.home.fails(&["ls"], "503");
    assert_eq!(server.count(Method::GET, "/sandboxes?"), 0);
    server.recover();
    rig.backend.cloud.lock().lacks_search = true;
    assert_eq!(rig.listed("work/there")["state"], "unknown");
    rig.create("plain", &[]);
}

#[test]
fn a_quota_is_not_a_rate_limit() {
    let rig = Rig::<Double>::new();
    let quota = json!({ "code": "LIMIT_EXCEEDED", "message": "at most 10 sandboxes" }).to_string();
    rig.backend.server.fail_all(Fault::Answer(429, Vec::new(), quota));
    assert!(!rig.home.fails(&["create", "work"], "at most 10 sandboxes").stderr.contains("try again"));
}

#[test]
fn a_port_is_exposed_only_on_request_and_never_made_public() {
    let (rig, sites) = (rig_with("web", json!({})), [(); 2].map(|()| Server::start(Router::new())));
    let [open, closed] = sites.each_ref().map(|site| site.relay.address.port());
    let ports = || rig.backend.with("web", |sandbox| sandbox.ports.clone());
    let link = |port, suffix| rig.backend.cloud.lock().links.url(port, suffix);
    rig.backend.with("web", |sandbox| sandbox.ports.insert(open, true));
    rig.home.fails(&["endpoints", "web", &closed.to_string()], "sandbar expose");
    assert_eq!(ports(), [(open, true)].into());
    assert_eq!(rig.home.ok(&["expose", "web", &closed.to_string()]), link(closed, "signed28800"));
    assert_eq!(rig.home.ok(&["expose", "web", &open.to_string()]), link(open, "sbx_1"));
    assert_eq!(ports(), [(open, true), (closed, false)].into());
    let listed = rig.home.ok(&words("endpoints web"));
    assert!(
        listed.contains(&format!("/{closed}-sbx_1")) && listed.contains(&link(open, "sbx_1")),
        "{listed}"
    );
    rig.home.ok(&["unexpose", "web", &open.to_string()]);
    assert_eq!((ports(), rig.backend.wakeups()), ([(closed, false)].into(), Some(0)));
}

#[test]
fn commands_logs_and_snapshots_work() {
    let rig = rig_with("busy", json!({}));
    rig.backend.with("busy", |sandbox| sandbox.log = "first\nsecond\n".into());
    let terminal = rig.home.terminal(&words("logs busy --follow"));
    terminal.sees("second");
    rig.backend.with("busy", |sandbox| sandbox.log = "second\nthird\n".into());
    assert_eq!(terminal.sees("third").text().matches("second").count(), 1);
    assert_eq!(rig.backend.wakeups(), Some(0));
    check_commands_and_snapshots(&rig, &rig.backend.with("busy", |sandbox| sandbox.inside.clone()));
}

#[test]
fn the_form_offers_the_images_that_are_ready() {
    let rig = rig_with("selected", json!({}));
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["selected", "running"]).keys("n").sees("image").keys("\t").sees("right: py312");
    assert!(!terminal.text().contains("py-broken"));
}

#[test]
fn a_command_rides_out_outages() {
    let rig = rig_with("runner", json!({}));
    let inside = rig.backend.with("runner", |sandbox| sandbox.inside.clone());
    check_outages(&rig.home, "work/runner", &rig.backend.server, &inside);
}

#[test]
fn what_ends_a_command_is_named() {
    let rig = rig_with("doomed", json!({}));
    let start = || Running::start(&rig.home, "work/doomed", "echo began; sleep 600");
    let running = start();
    rig.backend.with("doomed", |sandbox| {
        sandbox.processes[0].log.send_modify(|log| log.exit = Some(json!({ "reason": "lost" })));
    });
    running.fails_with("Daytona reports it as lost");

    let error = "event: error\ndata: {\"message\":\"the log's disk is full\"}\n\n";
    rig.backend.server.fail(
        |it| it.uri().path().ends_with("/logs"),
        1,
        Fault::Answer(200, Vec::new(), error.into()),
    );
    rig.home.fails(&words("exec doomed -- true"), "the log's disk is full");

    for (status, cause) in [("paused", "the sandbox is paused"), ("deleted", "the sandbox was deleted")] {
        rig.backend.with("doomed", |sandbox| sandbox.arrive_at("running"));
        let running = start();
        rig.backend.with("doomed", |sandbox| sandbox.arrive_at(status));
        rig.backend.server.relay.cut();
        running.fails_with(cause);
    }
}

#[test]
fn a_start_is_tried_again_while_there_is_no_room() {
    let rig = rig_with("waiting", json!({ "status": "stopped" }));
    let full = Fault::json(503, json!({ "code": "NO_CAPACITY", "message": "no room" }));
    rig.backend.server.fail(|request| request.uri().path().ends_with("/start"), 2, full);
    rig.home.ok(&["start", "waiting"]);
    assert_eq!(rig.backend.record("waiting")["status"], "running");
}
