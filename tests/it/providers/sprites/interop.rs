//! The vendor's SDKs, against the double.

use std::process::Command;

use super::Double;
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::{interop_folder, wait_until};

fn drive(rig: &Rig<Double>, command: &mut Command, driver: &str) {
    command.arg(format!("{}/tests/interop/sprites/{driver}", env!("CARGO_MANIFEST_DIR"))).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", rig.home.path());
    command.envs([("URL", &*rig.backend.server.url), ("TOKEN", TOKEN), ("SPRITES_CLIENT_SIGNALS", "0")]);
    command.env("SDK", interop_folder("sprites").join("node_modules/@fly/sprites/dist/index.js"));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs the Sprites SDK for Python; run by make test-interop"]
fn the_python_sdk_accepts_the_double_and_joins_sandbars_shells() {
    let rig = Rig::<Double>::new();
    let terminal = rig.open(&rig.create("shared", &[]));
    terminal.ask("echo from-sandbar");
    terminal.prefixed("c").sees_no("from-sandbar").sees_prompt();
    terminal.quit();
    rig.backend.seed(&(0..120).map(|number| format!("seeded-{number}")).collect::<Vec<_>>());
    drive(&rig, &mut Command::new(interop_folder("sprites").join("bin/python")), "drive.py");
    wait_until("both shells have ended", || {
        rig.backend.sprite("shared", |sprite| sprite.sessions.iter().all(|it| it.shell.status().is_some()))
    });
}

#[test]
#[ignore = "needs the Sprites SDK for JavaScript; run by make test-interop"]
fn the_javascript_sdk_accepts_the_doubles_proxy_and_logs() {
    let rig = Rig::<Double>::new();
    rig.create("shared", &[]);
    rig.backend.sprite("shared", |sprite| sprite.services.insert("web".into(), vec!["listening".into()]));
    // Node has had WebSocket without this flag only since version 22.
    drive(&rig, Command::new("node").arg("--experimental-websocket"), "drive.mjs");
}
