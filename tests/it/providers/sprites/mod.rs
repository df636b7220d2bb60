//! Fly.io Sprites.

mod commands;
mod double;
mod interop;
mod logins;
mod outages;
mod sockets;

use axum::http::Method;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub use self::double::Double;
use self::sockets::Session;
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::providers::running::check_signals;
use crate::support::Fault;

crate::behaviour_suite!(Double);

#[test]
fn a_sleeping_sprite_is_woken_by_use_and_not_by_looking() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("sleepy", &[]);
    rig.backend.org.lock().has_bare_rows = true;
    for (status, state) in [("warm", "paused"), ("cold", "stopped")] {
        rig.backend.sprite("sleepy", |sprite| sprite.status = status);
        let wakeups = rig.backend.wakeups();
        let terminal = rig.home.terminal(&[]);
        terminal.sees_row(&["sleepy", state]).sees("8080");
        terminal.quit();
        rig.home.ok(&["endpoints", &sandbox, "8080"]);
        assert_eq!((rig.backend.wakeups(), &rig.listed(&sandbox)["state"]), (wakeups, &json!(state)));
        assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "echo", "a; b"]), "a; b");
    }
    rig.backend.sprite("sleepy", |sprite| sprite.status = "warm");
    assert_eq!(rig.open(&sandbox).ask("echo awake"), "awake");
}

#[test]
fn neither_reconnecting_nor_closing_wakes_a_sprite() {
    let rig = Rig::<Double>::new();
    let terminal = rig.open(&rig.create("napping", &[]));
    let shell = terminal.ask("echo $$");
    let fall_asleep = || {
        rig.backend.sprite("napping", |sprite| sprite.status = "warm");
        let wakeups = rig.backend.wakeups();
        rig.backend.server.relay.cut();
        terminal.sees("connecting would wake it");
        assert_eq!(rig.backend.wakeups(), wakeups);
        wakeups
    };
    fall_asleep();
    assert_eq!(terminal.keys("\r").sees_no("would wake it").ask("echo $$"), shell);
    let wakeups = fall_asleep();
    terminal.prefixed("x").sees_no("would wake it");
    terminal.quit();
    assert_eq!(rig.backend.wakeups(), wakeups);
}

#[test]
fn a_strangers_session_with_a_reused_id_is_left_alone() {
    let rig = Rig::<Double>::new();
    let terminal = rig.open(&rig.create("reborn", &[]));
    terminal.ask("echo $$");
    terminal.quit();
    rig.home.stop_server();
    let stranger = rig.backend.sprite("reborn", |sprite| {
        sprite.go_cold();
        let (shell, created) =
            (sprite.machine().shell(80, 24), Timestamp::now() + SignedDuration::from_hours(1));
        (sprite.status, sprite.sessions) =
            ("running", vec![Session { id: 1, created, shell: shell.clone() }]);
        shell
    });
    let terminal = rig.home.terminal(&[]);
    assert_ne!(terminal.sees("this is a new one").sees_prompt().ask("echo $$"), stranger.pid.to_string());
    assert_eq!(rig.backend.server.count(Method::GET, "/exec/1"), 0);
}

#[test]
fn output_that_overtakes_the_session_is_shown() {
    let rig = Rig::<Double>::new();
    rig.backend.org.lock().announces_late = true;
    assert_eq!(rig.open(&rig.create("hasty", &[])).ask("echo live"), "live");
}

#[test]
fn only_a_socket_to_a_sleeping_sprite_is_tried_again() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("groggy", &[]);
    let run = ["exec", &sandbox, "--", "sh", "-c", "echo ran >>runs; cat runs"];
    let drop_one =
        || rig.backend.server.fail(|it| it.uri().path().ends_with("exec"), 1, Fault::json(502, json!({})));
    drop_one();
    rig.home.fails(&run, "502");
    rig.backend.sprite("groggy", double::Sprite::go_cold);
    drop_one();
    assert_eq!(rig.home.ok(&run), "ran");
}

#[test]
fn a_command_keeps_its_streams_and_any_signal_gives_a_status() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("busy", &[]);
    let input: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(5 << 20).collect();
    let outcome =
        rig.home.run_with_input(&["exec", &sandbox, "--", "sh", "-c", "cat; echo e >&2; exit 3"], &input);
    assert_eq!((outcome.status, &*outcome.stderr), (3, "e\n"));
    assert!(outcome.stdout_bytes == input);
    check_signals(&rig.home, &sandbox);
}

#[test]
fn a_url_is_private_unless_asked_and_never_gets_the_token() {
    let rig = Rig::<Double>::new();
    let endpoint = |sandbox: String| rig.home.ok(&["endpoints", &sandbox, "8080", "--json"]);
    let private = endpoint(rig.create("shy", &["--label", "team=web", "--label", "bare="]));
    assert!(private.contains("\"public\": false") && !private.contains(TOKEN), "{private}");
    assert!(endpoint(rig.create("bold", &["--option", "url=public"])).contains("\"public\": true"));
    assert_eq!(
        rig.backend.sprite("shy", |sprite| sprite.order["labels"].clone()),
        json!(["bare", "team=web"])
    );
    assert_eq!(rig.listed("work/shy")["labels"], json!({ "bare": "", "team": "web" }));
    rig.home.fails(&["endpoints", "work/shy", "3000"], "sandbar forward");
}

#[test]
fn refusals_say_what_is_wrong() {
    let rig = Rig::<Double>::new();
    rig.create("taken", &[]);
    rig.home.fails(&["create", "work/taken"], "already exists");
    rig.home.fails(&["create", "work/Upper"], "lower-case");
    rig.home.fails(&["create", "work/new", "--image", "alpine"], "cannot honour --image");
    let full = Fault::json(429, json!({ "error": "concurrent_sprite_limit_exceeded", "limit": 3 }));
    rig.backend.server.fail(|request| request.method() == "POST", usize::MAX, full);
    rig.home.fails(&["create", "work/new"], "as many sprites as its plan allows");
    rig.backend.server.fail(
        |it| it.method() == "DELETE",
        1,
        Fault::Answer(404, Vec::new(), "no route".into()),
    );
    rig.home.fails(&["rm", "work/taken", "--yes"], "404");

    let page = |next: Value| {
        Fault::json(200, json!({ "sprites": [], "has_more": true, "next_continuation_token": next }))
    };
    rig.backend.server.fail_all(page(json!("again")));
    rig.home.fails(&["ls"], "does not end");
    rig.backend.server.fail_all(page(Value::Null));
    rig.home.fails(&["ls"], "there are more sprites");
}

#[test]
fn a_server_that_echoes_an_upgrade_does_not_put_the_token_in_the_error() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("echoed", &[]);
    let echo = Fault::Answer(200, Vec::new(), format!("authorization: Bearer {TOKEN}"));
    rig.backend.server.fail(|request| request.headers().contains_key("upgrade"), usize::MAX, echo);
    rig.home.fails(&["exec", &sandbox, "--", "true"], "HTTP 200: authorization: Bearer …");
}

#[test]
fn a_checkpoint_fails_inside_a_successful_answer() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("saved", &[]);
    assert_eq!(rig.home.ok(&["snapshot", "take", &sandbox, "--name", "first"]), "v0");
    let listed = rig.home.ok(&["snapshot", "ls", &sandbox]);
    assert!(listed.contains("first") && !listed.contains("Current"), "{listed}");

    let stream = |line: Value| rig.backend.server.fail(|it| it.method() == "POST", 1, Fault::json(200, line));
    stream(json!({ "type": "error", "error": "no space left" }));
    rig.home.fails(&["snapshot", "take", &sandbox], "no space left");
    stream(json!({ "type": "info", "data": "Restoring..." }));
    rig.home.fails(&["snapshot", "restore", &sandbox, "v0", "--yes"], "whether it took effect");
    rig.home.ok(&["snapshot", "restore", &sandbox, "first", "--yes"]);
    rig.home.fails(&["snapshot", "rm", &sandbox, "v0", "--yes"], "no way to delete");
}

#[test]
fn logs_are_those_of_its_services() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("served", &[]);
    assert_eq!(rig.home.ok(&["logs", &sandbox]), "");
    let services = [("db".into(), vec!["ready\n".into()]), ("web".into(), vec!["one".into(), "two".into()])];
    rig.backend.sprite("served", |sprite| sprite.services = services.into());
    assert_eq!(rig.home.ok(&["logs", &sandbox]), "db: ready\nweb: one\nweb: two");
    assert_eq!(rig.backend.server.count(Method::GET, "duration="), 0);
}
