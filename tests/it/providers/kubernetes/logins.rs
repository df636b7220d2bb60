//! Kubeconfig files, plugins and certificates.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Double, kubeconfig};
use crate::behaviour::{Backend, TOKEN};
use crate::support::Home;
use crate::support::tls::MutualTls;

const ACCOUNT: &str = "[accounts.cluster]\nprovider = 'kubernetes'\n";

fn with_user(cluster: &Double, user: serde_json::Value) -> Home {
    let home = Home::new();
    home.write(".kube/config", kubeconfig(json!({ "server": cluster.server.url }), user, "agents"));
    home.configure(ACCOUNT);
    home
}

#[test]
fn files_are_merged_with_the_first_winning_and_paths_count_from_their_file() {
    let cluster = Double::start();
    let mut home = Home::new();
    home.write("first/token", format!("{TOKEN}\r\n"));
    home.write("first/config", "\u{feff}current-context: test\r\nclusters: null\r\nusers:\r\n- name: ada\r\n  user: {tokenFile: token}\r\n");
    home.write("empty", "");
    home.write(
        "second",
        kubeconfig(json!({ "server": cluster.server.url }), json!({ "token": "wrong" }), "team"),
    );
    home.set("KUBECONFIG", "missing:empty::first/config:second");
    home.configure(ACCOUNT);
    home.list();
    home.configure(&format!("{ACCOUNT}namespace = 'own'"));
    home.list();
    let asked =
        |namespace| cluster.server.count(axum::http::Method::GET, &format!("/namespaces/{namespace}/"));
    assert_eq!((asked("team"), asked("own")), (1, 1));

    home.configure(&format!("{ACCOUNT}context = 'tset'"));
    home.fails(&["ls"], "no context `tset`; did you mean `test`?");
    home.write("second", "users:\n- name: ada\n  user: hush-hush\n");
    assert!(!home.fails(&["ls"], "second:3: that is not valid").stderr.contains("hush"));
    home.write("second", kubeconfig(json!({ "server": "http://cluster.invalid" }), json!({}), "team"));
    home.configure(ACCOUNT);
    home.fails(&["ls"], "needs https://");
}

#[test]
fn a_plugin_runs_only_for_a_chosen_context_without_the_terminal_and_again_after_a_rejection() {
    let cluster = Double::start();
    let plugin = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "args": ["one arg"],
        "env": [{ "name": "OWN", "value": "set" }], "interactiveMode": "IfAvailable",
    });
    let home = with_user(&cluster, json!({ "exec": plugin }));
    let script = r#"#!/bin/sh
        [ ! -t 0 ] && [ ! -t 2 ] && echo "$1 $OWN $KUBERNETES_EXEC_INFO" >> ~/runs; echo noise >&2
        cat ~/token >/dev/null && echo "{\"status\": {\"token\": \"$(cat ~/token)\"}}""#;
    home.write(".kube/plugin", script);
    home.write("token", "first-token");
    home.on_host("chmod +x .kube/plugin; touch runs");
    home.write_config("");
    assert!(home.run(&["doctor"]).stdout.contains("kubernetes      context = \"test\""));
    assert_eq!(home.on_host("cat runs"), "");

    home.configure(ACCOUNT);
    cluster.store.lock().other_tokens = vec!["first-token".into()];
    cluster.seed(&["before".into()]);
    let terminal = home.terminal(&[]);
    terminal.sees("before");
    let runs = home.on_host("cat runs");
    assert!(
        runs.starts_with("one arg set {")
            && runs.contains("\"interactive\":false")
            && runs.lines().count() == 1,
        "{runs}"
    );
    home.write("token", "second-token");
    cluster.store.lock().other_tokens = vec!["second-token".into()];
    cluster.store.lock().compact(|store| _ = store.add("sandboxes", super::seeded("afterwards")));
    assert!(!terminal.sees("afterwards").written().contains("noise"));
    assert!(!home.run(&["doctor"]).stdout.contains("COULD BE ADDED"));

    home.write("token", "expired");
    home.fails(&["ls"], "kubectl --context test version` works");
    home.on_host("rm token");
    home.fails(&["ls"], "the login plugin ./plugin failed: noise");
    assert!(!home.logs_and_state().contains("-token"));
}

#[test]
fn a_plugin_that_hangs_is_ended_and_a_missing_one_gives_its_hint() {
    let cluster = Double::start();
    let home = with_user(&cluster, json!({ "exec": { "command": "sh", "args": ["-c", "sleep 600; true"] } }));
    home.fails(&["ls"], "did not finish in 30s");
    let home =
        with_user(&cluster, json!({ "exec": { "command": "absent", "installHint": "Get it from us" } }));
    home.fails(&["ls"], "(Get it from us)");
}

#[test]
fn a_private_authority_a_client_certificate_and_another_server_name_are_used() {
    let cluster = Double::start();
    let front = MutualTls::in_front_of(cluster.server.relay.address, "api.cluster.invalid");
    let home = Home::new();
    home.configure(ACCOUNT);
    home.write(".kube/client.key", &front.client_key);
    let server = json!({
        "server": format!("https://{}", front.relay.address), "tls-server-name": "api.cluster.invalid",
        "certificate-authority-data": BASE64_STANDARD.encode(&front.authority),
    });
    let certificate = BASE64_STANDARD.encode(&front.client_certificate);
    let user = json!({ "token": TOKEN, "client-certificate-data": certificate, "client-key": "client.key" });
    home.write(".kube/config", kubeconfig(server.clone(), user.clone(), "agents"));
    home.ok(&["create", "cluster/box"]);
    assert_eq!(home.inside("box", "echo through"), "through");
    home.write(".kube/config", kubeconfig(server.clone(), json!({ "token": TOKEN }), "agents"));
    home.fails(&["ls"], "wants a client certificate");
    home.write(".kube/config", kubeconfig(json!({ "server": server["server"] }), user, "agents"));
    home.fails(&["ls"], "cannot connect securely");
}
