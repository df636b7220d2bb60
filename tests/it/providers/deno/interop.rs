//! Deno's own SDK against the double. If it fails, the double is wrong.

use std::process::Command;

use super::double::{Deno, ORGANIZATION_TOKEN};
use crate::behaviour::Rig;
use crate::support::interop_folder;

#[test]
#[ignore = "needs Deno's JavaScript SDK; run by make test-interop"]
fn the_javascript_sdk_accepts_the_double() {
    let (rig, folder) = (Rig::<Deno>::new(), interop_folder("deno"));
    rig.create("from-sandbar", &["--env", "ORIGIN=sandbar"]);
    let mut command = Command::new(folder.join("node_modules/.bin/node"));
    command.arg(folder.join("drive.mjs")).env_clear().envs(&rig.home.variables);
    command
        .envs(["DENO_DEPLOY_ENDPOINT", "DENO_SANDBOX_ENDPOINT"].map(|name| (name, &rig.backend.server.url)));
    let output = command.env("DENO_DEPLOY_TOKEN", ORGANIZATION_TOKEN).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(rig.home.ok(&["exec", "work/from-sdk", "--", "cat", "note"]), "from the SDK");
}
