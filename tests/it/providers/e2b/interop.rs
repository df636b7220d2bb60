//! The double, judged by the vendor's SDK and schema.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::rig;
use crate::behaviour::TOKEN;
use crate::support::{Exchange, Home, interop_folder};

/// Runs one of the scripts in `tests/interop` with a provider's own Python, and no variables but these.
pub fn run_python(provider: &str, script: &str, arguments: &[&Path], variables: &[(&str, &str)]) {
    let (home, mut python) = (Home::new(), Command::new(interop_folder(provider).join("bin/python")));
    python.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interop").join(script)).args(arguments);
    let output =
        python.env_clear().env("HOME", home.path()).envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

/// Checks both directions of the traffic against an OpenAPI file among the vendor's specs.
pub fn check_schema(provider: &str, file: &str, exchanges: &[Exchange]) {
    let spec = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/specs").join(provider).join(file);
    if !spec.exists() {
        return eprintln!("skipped: {} is absent", spec.display());
    }
    let body = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).ok();
    let describe = |it: &Exchange| {
        let (request, response) = (body(&it.body), body(&it.response_body));
        let (method, uri, status) = (it.method.as_str(), it.uri.to_string(), it.status.as_u16());
        json!({ "method": method, "uri": uri, "request": request, "status": status, "response": response })
    };
    let home = Home::new();
    let traffic = home.write("traffic.json", Value::from_iter(exchanges.iter().map(describe)).to_string());
    run_python(provider, "e2b/check_schema.py", &[&spec, &traffic], &[]);
}

#[test]
#[ignore = "needs the e2b SDK; run by make test-interop"]
fn the_vendors_sdk_accepts_the_double() {
    let rig = rig();
    let (url, _ours) = (&*rig.backend.server.url, rig.create("ours", &[]));
    let variables = [
        ("E2B_API_KEY", TOKEN),
        ("E2B_VALIDATE_API_KEY", "false"),
        ("E2B_DOMAIN", "localhost"),
        ("E2B_HTTP_VERSION", "1.1"),
        ("E2B_API_URL", url),
        ("E2B_SANDBOX_URL", url),
    ];
    run_python("e2b", "e2b/drive.py", &[], &variables);
    assert_eq!(rig.home.ok(&["exec", "work/theirs", "--", "cat", "note"]), "from the SDK");
    assert_eq!(rig.home.list().len(), 2);
}

#[test]
#[ignore = "needs the vendor's schema and a validator; run by make test-interop"]
fn the_traffic_fits_the_vendors_schema() {
    let rig = rig();
    let flags = "--env A=b --label c=d --volume cache:/cache --allow-host example.com --option ports=private";
    let sandbox = rig.create("checked", &Vec::from_iter(flags.split_whitespace()));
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
        rig.home.ok(&Vec::from_iter(line.replace("REF", &sandbox).split(' ')));
    }
    check_schema("e2b", "openapi.yml", &rig.backend.server.exchanges());
}
