//! The double, judged by the client that the vendor's examples use, and by the bridge's schema.

use super::rig;
use crate::behaviour::TOKEN;
use crate::providers::e2b::interop::{check_schema, run_python};

#[test]
#[ignore = "needs the OpenAI Agents SDK; run by make test-interop"]
fn a_real_client_accepts_the_double() {
    let rig = rig();
    let variables = [
        ("CLOUDFLARE_SANDBOX_WORKER_URL", &*rig.backend.server.url),
        ("CLOUDFLARE_SANDBOX_API_KEY", TOKEN),
        ("OPENAI_AGENTS_DISABLE_TRACING", "1"),
    ];
    run_python("cloudflare", "cloudflare/drive.py", &[], &variables);
    assert!(rig.boots() == 1 && rig.backend.worker.lock().containers.is_empty());
}

#[test]
#[ignore = "needs the vendor's schema and a validator; run by make test-interop"]
fn the_traffic_fits_the_vendors_schema() {
    let rig = rig();
    let sandbox = rig.create("checked", &[]);
    let terminal = rig.open(&sandbox);
    terminal.prefixed("x").sees("1 sandbox");
    crate::support::wait_until("the session ends", || {
        rig.backend.server.count(axum::http::Method::DELETE, "/session/") > 0
    });
    for line in ["exec REF -- true", "expose REF 8080", "unexpose REF 8080", "rm REF --yes"] {
        rig.home.ok(&Vec::from_iter(line.replace("REF", &sandbox).split(' ')));
    }
    check_schema("cloudflare", "bridge-openapi.json", &rig.backend.server.exchanges());
}
