//! The double, judged by the vendor's SDK and schema.

use std::process::Command;

use super::rig;
use crate::behaviour::TOKEN;
use crate::support::{Schema, interop_folder};

#[test]
#[ignore = "needs the e2b SDK; run by make test-interop"]
fn the_vendors_sdk_accepts_the_double() {
    let rig = rig();
    let (url, _ours) = (&*rig.backend.server.url, rig.create("ours", &[]));
    rig.backend.add_hung("hung");
    let variables = [
        ("E2B_API_KEY", TOKEN),
        ("E2B_VALIDATE_API_KEY", "false"),
        ("E2B_DOMAIN", "localhost"),
        ("E2B_HTTP_VERSION", "1.1"),
        ("E2B_API_URL", url),
        ("E2B_SANDBOX_URL", url),
    ];
    let mut python = Command::new(interop_folder("e2b").join("bin/python"));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/e2b/drive.py"));
    let output = python.env_clear().env("HOME", rig.home.path()).envs(variables).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(rig.home.ok(&["exec", "work/theirs", "--", "cat", "note"]), "from the SDK");
    assert_eq!(rig.home.list().len(), 2);
}

#[test]
#[ignore = "needs the vendor's schema; run by make test-interop"]
fn the_traffic_fits_the_vendors_schema() {
    let schema = Schema::load("e2b/openapi.yml");
    let mut rig = rig();
    rig.home.set("OPENAI_API_KEY", "made-up-key");
    let flags = "--secret openai --env A=b --label c=d --volume cache:/cache --allow-host example.com --option ports=private";
    let sandbox = rig.create("checked", &flags.split_whitespace().collect::<Vec<_>>());
    rig.create("offline", &["--network", "none"]);
    for line in [
        "extend REF 5m",
        "endpoints REF 80",
        "metrics REF",
        "logs REF",
        "snapshot take REF --name first",
        "snapshot rm REF first --yes",
        "pause REF",
        "resume REF",
        "rm REF --yes",
    ] {
        rig.home.ok(&line.replace("REF", &sandbox).split(' ').collect::<Vec<_>>());
    }
    schema.check(&rig.backend.server.exchanges());
}
