//! Vercel's own SDKs against the double. If one fails, the double is wrong.

use std::path::PathBuf;
use std::process::Command;

use super::double::{PROJECT, TEAM, Vercel};
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::interop_folder;

/// Each driver leaves a sandbox `from-sdk` behind, with a file in it.
fn drive(program: PathBuf, driver: &str) {
    let rig = Rig::<Vercel>::new();
    rig.backend.seed(&(0..60).map(|number| format!("seeded-{number}")).collect::<Vec<_>>());
    let mut command = Command::new(program);
    command.arg(interop_folder("vercel").join(driver)).args([&rig.backend.server.url, TOKEN, TEAM, PROJECT]);
    command.env_clear().envs(&rig.home.variables).env("VERCEL_TELEMETRY_DISABLED", "1");
    let output = command.current_dir(rig.home.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(rig.home.ok(&["exec", "work/from-sdk", "--", "cat", "note"]), "from the SDK");
}

#[test]
#[ignore = "needs Vercel's JavaScript SDK; run by make test-interop"]
fn the_javascript_sdk_accepts_the_double() {
    drive(interop_folder("vercel").join("node_modules/.bin/node"), "drive.mjs");
}

#[test]
#[ignore = "needs Vercel's Python SDK; run by make test-interop"]
fn the_python_sdk_accepts_the_doubles_terminal() {
    drive(interop_folder("vercel").join("venv/bin/python"), "drive.py");
}
