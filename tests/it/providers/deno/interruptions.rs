//! Commands whose link or sandbox fails while they run.

use axum::http::Method;

use super::Deno;
use crate::behaviour::Rig;
use crate::providers::running::{Running, release};

#[test]
fn a_link_that_is_held_up_loses_nothing() {
    let rig = Rig::<Deno>::new();
    let command = Running::waiting(&rig.home, &rig.create("busy", &[]));
    rig.backend.server.relay.stall();
    release(&rig.backend.newest().machine);
    rig.backend.server.relay.heal();
    assert_eq!(command.finish(), (Some(3), "after\n".into(), String::new()));
}

#[test]
fn a_command_is_not_killed_because_its_link_was_cut() {
    let rig = Rig::<Deno>::new();
    let command = Running::waiting(&rig.home, &rig.create("busy", &[]));
    rig.backend.server.relay.cut();
    command.fails_with("the link was lost");
    assert_eq!(rig.backend.server.count(Method::GET, "/connect"), 1);
    release(&rig.backend.newest().machine);
}

#[test]
fn a_close_is_told_with_its_code_and_reason() {
    let rig = Rig::<Deno>::new();
    let command = Running::waiting(&rig.home, &rig.create("busy", &[]));
    let shell = rig.home.terminal(&["shell", "work/busy"]);
    shell.sees_prompt();
    rig.backend.newest().failed.cancel();
    command.fails_with("code 1011: out of memory");
    shell.sees("code 1011");
}

#[test]
fn a_delete_is_named() {
    let rig = Rig::<Deno>::new();
    let command = Running::waiting(&rig.home, &rig.create("busy", &[]));
    let shell = rig.home.terminal(&["shell", "work/busy"]);
    shell.sees_prompt();
    rig.home.ok(&["rm", "work/busy", "--yes"]);
    command.fails_with("the sandbox was deleted");
    shell.sees("the sandbox was deleted");
}
