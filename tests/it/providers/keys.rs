//! `--secret` on the providers that keep a key outside by themselves, going by what they are sent.

use axum::http::Method;
use serde_json::{Value, json};

use super::{daytona, deno, e2b, opensandbox, sprites, vercel};
use crate::behaviour::{Backend, Rig};
use crate::support::Fault;

const KEY: &str = "sk-ant-api-made-up-0123456789";
const STAND_IN: &str = "sandbar-keeps-this-key-outside";
const SECRET: [&str; 2] = ["--secret", "anthropic"];
const OFFLINE: [&str; 4] = ["--secret", "anthropic", "--network", "none"];

fn rig<B: Backend>() -> Rig<B> {
    let mut rig = Rig::<B>::new();
    rig.home.set("ANTHROPIC_API_KEY", KEY);
    rig
}

/// The body of the last POST to a path with that ending.
fn posted<B: Backend>(rig: &Rig<B>, ending: &str) -> Value {
    let exchanges = rig.backend.server().unwrap().exchanges();
    let last = exchanges.iter().rfind(|it| it.method == Method::POST && it.uri.path().ends_with(ending));
    assert!(!rig.home.logs_and_state().contains(KEY));
    serde_json::from_slice(&last.unwrap().body).unwrap()
}

#[test]
fn e2b_gets_a_reference_to_a_stored_key_and_a_changed_key_a_new_name() {
    let mut rig = rig::<e2b::E2b>();
    rig.create("first", &SECRET);
    rig.create("offline", &OFFLINE);
    let stored = posted(&rig, "/secrets");
    let created = posted(&rig, "/sandboxes");
    assert_eq!(stored["value"], KEY);
    let reference = format!("${{e2b.secrets.{}}}", stored["name"].as_str().unwrap());
    let rules = json!({ "api.anthropic.com": [{ "transform": { "headers": { "x-api-key": reference } } }] });
    let network = json!({ "allowOut": ["api.anthropic.com"], "denyOut": ["0.0.0.0/0"], "rules": rules });
    assert_eq!(created["network"], network);
    assert_eq!(created["envVars"]["ANTHROPIC_API_KEY"], STAND_IN);
    assert!(!created.to_string().contains(KEY) && created["allow_internet_access"].is_null());

    rig.home.set("ANTHROPIC_API_KEY", "another-key");
    rig.create("later", &SECRET);
    assert_ne!(posted(&rig, "/secrets")["name"], stored["name"]);
    rig.home.set("ANTHROPIC_BASE_URL", "http://localhost:9");
    rig.home.fails(&["create", "work/near", "--secret", "anthropic"], "only to https:// requests");
}

#[test]
fn vercel_keeps_the_rest_of_the_internet_unless_it_is_narrowed() {
    let rig = rig::<vercel::Vercel>();
    let rule = json!([{ "transform": [{ "headers": { "x-api-key": KEY } }] }]);
    rig.create("open", &SECRET);
    assert_eq!(
        posted(&rig, "/sandboxes")["networkPolicy"],
        json!({ "allow": { "*": [], "api.anthropic.com": rule } })
    );
    rig.create("offline", &OFFLINE);
    let created = posted(&rig, "/sandboxes");
    assert_eq!(created["networkPolicy"], json!({ "allow": { "api.anthropic.com": rule } }));
    assert_eq!(created["env"]["ANTHROPIC_API_KEY"], STAND_IN);

    let quoting =
        Fault::json(400, json!({ "error": { "code": "bad_request", "message": format!("Invalid {KEY}") } }));
    rig.backend.server().unwrap().fail(|request| request.method() == Method::POST, 1, quoting);
    assert!(
        !rig.home.fails(&["create", "work/bad", "--secret", "anthropic"], "Invalid").stderr.contains(KEY)
    );
}

#[test]
fn deno_gets_the_key_with_its_host_and_sets_the_variable_itself() {
    let rig = rig::<deno::Deno>();
    let sandbox = rig.create("box", &["--secret", "anthropic", "--allow-host", "example.org"]);
    let config = rig.backend.newest().config.lock().clone();
    assert_eq!(
        config["secrets"],
        json!({ "ANTHROPIC_API_KEY": { "hosts": ["api.anthropic.com"], "value": KEY } })
    );
    assert_eq!(config["allow_net"], json!(["example.org", "api.anthropic.com"]));
    assert!(!rig.home.inside(&sandbox, "env").contains(KEY));
}

#[test]
fn daytona_stores_the_key_for_its_host_alone() {
    let rig = rig::<daytona::v0::Double>();
    rig.create("first", &SECRET);
    rig.create("offline", &OFFLINE);
    let stored = posted(&rig, "/secret");
    let created = posted(&rig, "/sandbox");
    assert_eq!((&stored["value"], &stored["hosts"]), (&json!(KEY), &json!(["api.anthropic.com"])));
    assert_eq!(created["secrets"], json!([{ "ANTHROPIC_API_KEY": stored["name"] }]));
    assert_eq!(created["domainAllowList"], "api.anthropic.com");
    assert!(!created.to_string().contains(KEY));

    rig.backend.cloud.lock().is_old = true;
    rig.home.fails(&["create", "work/old", "--secret", "anthropic"], "cannot store the secret anthropic");
    assert!(rig.home.find("work/old").is_none());
}

#[test]
fn opensandbox_fills_the_vault_or_deletes_the_sandbox_again() {
    let rig = rig::<opensandbox::double::Double>();
    rig.create("box", &SECRET);
    let created = posted(&rig, "/sandboxes");
    let vault = posted(&rig, "/credential-vault");
    assert_eq!(created["networkPolicy"]["defaultAction"], "allow");
    assert!(!created.to_string().contains(KEY));
    assert_eq!(vault["credentials"][0]["source"], json!({ "type": "inline", "value": KEY }));
    let binding = &vault["bindings"][0];
    assert_eq!(binding["auth"], json!({ "type": "apiKey", "name": "x-api-key", "credential": "anthropic" }));
    assert_eq!(binding["match"]["hosts"], json!(["api.anthropic.com"]));

    let is_vault = |request: &axum::extract::Request| request.uri().path().ends_with("vault");
    rig.backend.server().unwrap().fail(is_vault, 1, Fault::json(404, json!({})));
    rig.home.fails(&["create", "work/old", "--secret", "anthropic"], "was deleted again");
    assert_eq!(rig.home.list().len(), 1);
}

#[test]
fn another_provider_refuses_a_secret_and_a_task_there_says_so() {
    let mut rig = rig::<sprites::Double>();
    rig.home.enter_project();
    let agent = "[presets.agent]\nlaunch = 'true'\nenv = ['ANTHROPIC_API_KEY']";
    rig.home.configure(&format!("{agent}\n[accounts.work]\n{}", rig.backend.account()));
    let home = &rig.home;
    home.fails(&["create", "work/box", "--secret", "anthropic"], "sprites cannot honour --secret");
    let started = home.run(&["task", "far", "--preset", "agent", "--on", "work"]);
    assert!(
        started.status == 0 && started.stderr.contains("the anthropic key is not kept outside"),
        "{started:?}"
    );

    home.ok(&["task", "near", "--preset", "agent"]);
    home.fails(&["fork", "near", "work/copy"], "cannot honour --secret anthropic; with --plain-keys");
    home.ok(&["fork", "near", "work/copy", "--plain-keys"]);
    home.ok(&["fork", "near", "local/twin"]);
    assert!(home.inside("local/twin", "env").contains(&format!("ANTHROPIC_AUTH_TOKEN={STAND_IN}")));
}
