//! The double and sandbar's requests, held against the vendor's own libraries.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::process::Command;

use serde_json::{Value, json};

use super::double::{SECRET_KEY, login_token, public_key};
use super::settings::{SANDBOX, ssh_key};
use super::{Rig, rig_with};
use crate::support::{interop_folder, runtime, skip, specification};

#[track_caller]
fn node(rig: &Rig, script: &str, arguments: &[&str], input: &str) -> String {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let mut node = Command::new("node");
    node.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", rig.home.path());
    let output =
        node.arg(interop_folder("pocketenv").join(script)).args(arguments).stdin(stdin).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs the vendor's SDK; run by make test-interop"]
fn the_vendors_sdk_works_against_the_double() {
    if !interop_folder("pocketenv").join("node_modules/@pocketenv/sdk").exists() {
        return skip("@pocketenv/sdk could not be installed");
    }
    let rig = Rig::new();
    node(&rig, "sdk.mjs", &[&rig.backend.server.url, &login_token(), &public_key()], "");
    assert!(rig.traffic().contains("deleteSandbox"));
}

#[test]
#[ignore = "needs libsodium-wrappers; run by make test-interop"]
fn libsodium_opens_what_sandbar_seals() {
    let rig = rig_with(&["cloudflare"]);
    rig.settings(&["set", "secret", "WORD"], "hush 日");
    let sealed = rig.backend.record("cloudflare").rows("secret")[0]["value"].clone();
    let secret_key = SECRET_KEY.map(|byte| format!("{byte:02x}")).concat();
    assert_eq!(
        node(&rig, "unseal.mjs", &[&public_key(), &secret_key, sealed.as_str().unwrap()], ""),
        "hush 日"
    );
}

#[test]
#[ignore = "needs the XRPC library and the lexicons; run by make test-interop"]
fn the_vendors_schemas_accept_every_request_and_refuse_what_the_double_does() {
    let lexicons = specification("pocketenv/lexicons");
    let rig = Rig::new();
    use_every_method(&rig);
    let from_sandbar = rig.backend.server.exchanges().len();
    send_mistakes(&rig);
    let exchanges = rig.backend.server.exchanges();
    let requests = exchanges.iter().map(|it| {
        json!({ "method": it.method.as_str(), "uri": it.uri.to_string(), "body": String::from_utf8_lossy(&it.body) })
    });
    let answers = node(
        &rig,
        "lexicons.mjs",
        &[lexicons.to_str().unwrap()],
        &requests.into_iter().collect::<Value>().to_string(),
    );
    let answers: Vec<Value> = serde_json::from_str(&answers).unwrap();
    assert_eq!(answers.len(), exchanges.len());
    for (exchange, answer) in exchanges.iter().zip(&answers).take(from_sandbar) {
        let reached = json!({ "status": 404, "error": "XRPCNotSupported", "message": "reached" });
        assert_eq!(*answer, reached, "{exchange:?}");
    }
    for (exchange, answer) in exchanges.iter().zip(&answers).skip(from_sandbar) {
        assert_eq!((exchange.status.as_u16(), &answer["status"]), (400, &json!(400)), "{exchange:?}");
    }
    let methods: BTreeSet<_> = exchanges[..from_sandbar].iter().map(|it| it.uri.path()).collect();
    assert_eq!(methods.len(), 44, "{methods:#?}");
}

fn use_every_method(rig: &Rig) {
    let backends = ["daytona", "deno", "vercel", "sprites", "modal", "e2b", "hopx", "runloop"];
    let ids = "backends.daytona.organization_id = 'o'\nbackends.modal.token_id = 'i'\n\
        backends.vercel.project_id = 'p'\nbackends.vercel.team_id = 't'\n";
    rig.add_to_account(
        &(backends.map(|backend| format!("backends.{backend}.token = 'key'\n")).concat() + ids),
    );
    for backend in backends.iter() {
        rig.create(backend, &["--option", &format!("backend={backend}")]);
    }
    rig.home.fails(&["create", "work", "--image", "nonesuch"], "unknown template");
    rig.create("cloudflare", &["--repo", "github:me/project", "--port", "8080"]);
    rig.home.ok(&["unexpose", SANDBOX, "8080"]);
    let settings: [&[&str]; 5] = [
        &["variable", "A", "b"],
        &["secret", "B"],
        &["file", "/c"],
        &["volume", "d", "/d"],
        &["service", "e", "serve", "--port", "8081"],
    ];
    for it in settings.iter().chain(&settings) {
        let _ = rig.settings(&[&["set"], *it].concat(), "text");
    }
    for action in ["stop", "start", "restart"].iter() {
        let _ = rig.settings(&[action, "e"], "");
    }
    for it in settings.iter() {
        let _ = rig.settings(&["rm", it[0], it[1], "--yes"], "");
    }
    rig.settings(&["set", "ssh-key"], &ssh_key().0);
    rig.settings(&["set", "tailscale-key"], "tskey-auth-key");
    rig.settings(&[], "");
    let commands: [&[&str]; 7] = [
        &["exec", SANDBOX, "--", "true"],
        &["expose", SANDBOX, "code-server"],
        &["unexpose", SANDBOX, "code-server"],
        &["snapshot", "take", SANDBOX, "--name", "one"],
        &["snapshot", "restore", SANDBOX, "one", "--yes"],
        &["stop", SANDBOX, "--yes"],
        &["rm", SANDBOX, "--yes"],
    ];
    for command in commands.iter() {
        rig.home.ok(command);
    }
}

fn send_mistakes(rig: &Rig) {
    let mistakes = [
        ("sandbox.startSandbox?id=deno", ""),
        ("sandbox.startSandbox?id=deno", r#"{"repo":null}"#),
        ("sandbox.stopSandbox?id=deno", "{}"),
        ("sandbox.stopSandbox", ""),
        ("sandbox.getSandbox?id=deno", ""),
        ("sandbox.exposePort?id=deno", r#"{"port":1024}"#),
        ("sandbox.createSandbox", r#"{"base":"openclaw","envs":[]}"#),
        ("sandbox.createSandbox", r#"{"base":"openclaw","provider":"sprite"}"#),
    ];
    for (method, body) in mistakes {
        let url = format!("{}/xrpc/io.pocketenv.{method}", rig.backend.server.url);
        let request = super::client().post(url).bearer_auth(login_token()).body(body);
        runtime().block_on(async { request.send().await }).unwrap();
    }
}
