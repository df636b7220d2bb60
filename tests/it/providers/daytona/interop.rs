//! The vendor's SDK against the doubles, and the vendor's schemas against their traffic.

use std::process::Command;

use serde_json::{Value, json};

use super::common::{check_commands_and_snapshots, words};
use super::{v0, v2};
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::{Home, Schema, interop_folder};

/// Both of the SDK's URLs lead to the double, so that neither can be the cloud.
fn drive(script: &str, url: &str, home: &Home, arguments: &[&str]) {
    let mut python = Command::new(interop_folder("daytona").join("bin/python"));
    python.arg(format!("{}/tests/interop/daytona/{script}", env!("CARGO_MANIFEST_DIR"))).args(arguments);
    python.env_clear().env("HOME", home.path()).current_dir(home.path()).envs([
        ("DAYTONA_API_KEY", TOKEN),
        ("DAYTONA_OTEL_ENABLED", "false"),
        ("DAYTONA_USE_DEPRECATED_POLLING", "true"),
        ("DAYTONA_V0_API_URL", &format!("{url}/api")),
        ("DAYTONA_V2_API_URL", url),
    ]);
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs Daytona's Python SDK; run by make test-interop"]
fn the_sdk_accepts_the_older_double() {
    let rig = Rig::<v0::double::Double>::new();
    rig.backend.seed(&["a", "b", "c"].map(String::from));
    drive("drive_v0.py", &rig.backend.server.url, &rig.home, &[]);
    assert_eq!(rig.home.ok(&words("exec work/from-sdk -- cat note")), "from the SDK");
}

#[test]
#[ignore = "needs Daytona's Python SDK; run by make test-interop"]
fn the_sdk_accepts_the_newer_double_and_knows_every_field_that_is_sent() {
    let rig = Rig::<v2::double::Double>::new();
    rig.backend.seed(&["a", "b", "busy"].map(String::from));
    drive("drive_v2.py", &rig.backend.server.url, &rig.home, &[]);
    let by_sdk = rig.backend.server.exchanges().len();
    assert_eq!(rig.home.ok(&words("exec work/from-sdk -- cat note")), "from the SDK");

    let flags = "--image py312 --cpu 1 --memory 1g --disk 4g --env A=b --label c=d --volume v:/v --allow-host a.test \
        --option idle=5m --option region=ash-1 --option user=me";
    rig.create("full", &words(flags));
    check_commands_and_snapshots(&rig, &rig.backend.with("busy", |sandbox| sandbox.inside.clone()));
    use_a_shell(&rig, "work/full");
    rig.home.ok(&words("extend full 5m"));
    rig.home.ok(&words("expose full 3000"));
    let sent = rig.backend.server.exchanges().into_iter().skip(by_sdk).filter_map(|exchange| {
        Some(json!({ "path": exchange.uri.path(), "body": serde_json::from_slice::<Value>(&exchange.body).ok()? }))
    });
    rig.home.write("sent.json", sent.into_iter().collect::<Value>().to_string());
    drive("check_v2_requests.py", &rig.backend.server.url, &rig.home, &["sent.json"]);
}

#[test]
#[ignore = "needs the vendor's schemas; run by make test-interop"]
fn the_older_platforms_traffic_fits_the_vendors_schemas() {
    let api = Schema::load("daytona/v0-api.json");
    let toolbox = Schema::load("daytona/v0-toolbox.json");
    let rig = Rig::<v0::double::Double>::new();
    let flags = "--image alpine --cpu 1 --memory 1g --disk 4g --ttl 1h --env A=b --label c=d --volume v:/v \
        --allow-host a.test --option idle-stop=5m --option region=eu --option user=me --option public=yes";
    let sandbox = rig.create("busy", &words(flags));
    rig.create("vm", &words("--image daytona-vm --network none"));
    check_commands_and_snapshots(&rig, &rig.backend.with("busy", |sandbox| sandbox.inside.clone()));
    use_a_shell(&rig, &sandbox);
    rig.home.write("blob", vec![7; 3 << 20]);
    let commands = "cp blob work/busy:, cp work/busy:blob back, logs busy, extend busy 5m, endpoints busy 80, \
        endpoints vm 80, pause vm, resume vm, stop vm, start vm, rm vm --yes";
    for command in commands.split(", ") {
        rig.home.ok(&words(command));
    }

    let exchanges = rig.backend.server.exchanges();
    // The server answers 201 where its schema says 200.
    api.under("/api").except("/ttl/{ttlMinutes}: unknown status 201").check(&exchanges);
    // The request that finds out whether the route exists leaves the path out on purpose.
    toolbox.under("/toolbox/{id}").except("/files/upload-v2: missing parameter `path`").check(&exchanges);
}

fn use_a_shell<B: Backend>(rig: &Rig<B>, sandbox: &str) {
    let terminal = rig.open(sandbox);
    assert_eq!(terminal.ask("echo live"), "live");
    terminal.prefixed("x").sees_no("<live>");
    terminal.quit();
}
