//! The double, judged by the client that the vendor's examples use, and by the bridge's schema.

use std::process::Command;

use axum::http::Method;

use super::double_storage::BINDING;
use super::rig;
use crate::behaviour::TOKEN;
use crate::support::{Schema, interop_folder, wait_until};

#[test]
#[ignore = "needs the OpenAI Agents SDK; run by make test-interop"]
fn a_real_client_accepts_the_double() {
    let rig = rig();
    let variables = [
        ("CLOUDFLARE_SANDBOX_WORKER_URL", &*rig.backend.server.url),
        ("CLOUDFLARE_SANDBOX_API_KEY", TOKEN),
        ("OPENAI_AGENTS_DISABLE_TRACING", "1"),
    ];
    let mut python = Command::new(interop_folder("cloudflare").join("bin/python"));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/cloudflare/drive.py"));
    let output = python.env_clear().env("HOME", rig.home.path()).envs(variables).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(rig.boots() == 1 && rig.backend.worker.lock().containers.is_empty());
}

#[test]
#[ignore = "needs the vendor's schema; run by make test-interop"]
fn the_traffic_fits_the_vendors_schema() {
    let schema = Schema::load("cloudflare/bridge-openapi.json");
    let rig = rig();
    let sandbox = rig.create("checked", &["--volume", &format!("{BINDING}/team:/data:ro")]);
    let terminal = rig.open(&sandbox);
    terminal.prefixed("x").sees("1 sandbox");
    wait_until("the session ends", || rig.backend.server.count(Method::DELETE, "/session/") > 0);
    let lines = [
        "exec REF -- true",
        "expose REF 8080",
        "unexpose REF 8080",
        "expose REF 8080 --name demo",
        "snapshot take REF --name one",
        "snapshot restore REF one --yes",
        "rm REF --yes",
    ];
    for line in lines {
        rig.home.ok(&line.replace("REF", &sandbox).split(' ').collect::<Vec<_>>());
    }
    schema.check(&rig.backend.server.exchanges());
}
