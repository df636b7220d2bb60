//! Commands and logs whose link breaks, or whose sprite goes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use axum::extract::ws::{CloseFrame, Message};
use axum::http::Method;
use serde_json::json;

use super::double::{Double, Sprite};
use super::sockets::text;
use crate::behaviour::Rig;
use crate::providers::running::{Running, check_outages};
use crate::support::{Fault, wait_until};

const WAIT: &str = "echo began; sleep 600";

#[test]
fn a_command_rides_out_outages() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("runner", &[]);
    let machine = rig.backend.sprite("runner", Sprite::machine);
    check_outages(&rig.home, &sandbox, &rig.backend.server, &machine);
}

#[test]
fn a_sprite_that_ignores_the_offset_doubles_no_output() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("older", &[]);
    let machine = rig.backend.sprite("older", Sprite::machine);
    rig.backend.org.lock().ignores_offsets = true;
    let running =
        Running::start(&rig.home, &sandbox, "echo began; until [ -e go ]; do sleep 0.05; done; echo ended");
    rig.backend.server.relay.cut();
    wait_until("it has joined again", || rig.backend.server.count(Method::GET, "output_offset") == 1);
    std::fs::write(machine.home().join("go"), "").unwrap();
    running.succeeds_with("ended\n");

    let running = Running::start(&rig.home, &sandbox, &format!("seq 30000; {WAIT}"));
    rig.backend.server.relay.cut();
    running.fails_with("cannot go on from where its output stopped");
}

#[test]
fn a_command_that_ends_while_the_link_is_down_has_no_status() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("unseen", &[]);
    let running = Running::start(&rig.home, &sandbox, "echo began; until [ -e go ]; do sleep 0.05; done");
    rig.backend.server.relay.go_down();
    std::fs::write(rig.backend.sprite("unseen", Sprite::machine).home().join("go"), "").unwrap();
    wait_until("it has ended", || {
        rig.backend.sprite("unseen", |it| it.commands.iter().all(|it| it.has_ended()))
    });
    rig.backend.server.relay.heal();
    running.fails_with("the link was lost");
}

#[test]
fn what_ends_a_command_is_named() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("doomed", &[]);
    let end_with = |message: Message| {
        let running = Running::start(&rig.home, &sandbox, WAIT);
        let command = rig.backend.sprite("doomed", |sprite| sprite.commands.last().unwrap().clone());
        command.log.send_modify(|log| log.last_word = Some(message));
        running
    };
    end_with(text(json!({ "type": "error", "error": "storage is stuck" }))).fails_with("storage is stuck");
    rig.backend.server.fail(|it| it.uri().path().contains("/exec/"), 1, Fault::json(404, json!({})));
    end_with(Message::Close(Some(CloseFrame { code: 1011, reason: "out of memory".into() })))
        .fails_with("code 1011: out of memory");

    let running = Running::start(&rig.home, &sandbox, WAIT);
    rig.backend.server.relay.go_down();
    rig.backend.sprite("doomed", Sprite::go_cold);
    rig.backend.server.relay.heal();
    running.fails_with("went cold");

    let running = Running::start(&rig.home, &sandbox, WAIT);
    rig.backend.server.relay.go_down();
    rig.backend.org.lock().sprites.clear();
    rig.backend.server.relay.heal();
    running.fails_with("the sandbox was deleted");
}

#[test]
fn a_followed_log_loses_and_doubles_no_line() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("served", &[]);
    let print = |lines: std::ops::Range<u32>| {
        rig.backend.sprite("served", |it| {
            it.services.entry("web".into()).or_default().extend(lines.map(|n| n.to_string()))
        });
    };
    print(0..400);
    let mut sandbar =
        rig.home.command(&["logs", &sandbox, "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(sandbar.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut expect = |numbers: std::ops::Range<u32>| {
        for number in numbers {
            assert_eq!(lines.next(), Some(format!("web: {number}")));
        }
    };
    expect(0..400);
    rig.backend.server.relay.go_down();
    print(400..700);
    rig.backend.server.fail(|_| true, 2, Fault::json(500, json!({})));
    rig.backend.server.relay.heal();
    expect(400..700);
    rig.backend.sprite("served", |sprite| sprite.services.clear());
    assert_eq!((sandbar.wait().unwrap().code(), lines.next()), (Some(0), None));
}
