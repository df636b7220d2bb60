//! OpenSandbox, on Docker through the server's proxy, and on Kubernetes through a gateway.

mod commands;
mod discovery;
pub mod double;
mod interop;
mod routes;
mod terminals;

use axum::extract::Request;
use axum::http::Method;
use serde_json::{Value, json};

use self::double::{ACCESS_TOKEN, Double, KEY_HEADER};
use crate::behaviour::files::random_bytes;
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::Fault;

type OnDocker = Double<false>;
type OnKubernetes = Double<true>;

mod on_docker {
    crate::behaviour_suite!(super::OnDocker);
}

mod on_kubernetes {
    crate::behaviour_suite!(super::OnKubernetes);
}

fn json_of<B>(rig: &Rig<B>, arguments: &[&str]) -> Value {
    serde_json::from_str(&rig.home.ok(arguments)).unwrap()
}

#[test]
fn a_pause_says_what_its_runtime_keeps() {
    let (docker, kubernetes) = (Rig::<OnDocker>::new(), Rig::<OnKubernetes>::new());
    assert!(
        docker.home.run(&["pause", &docker.create("a", &[])]).stderr.contains("files and processes are kept")
    );
    assert!(kubernetes.home.run(&["pause", &kubernetes.create("a", &[])]).stderr.contains("processes end"));

    let runtimes = [
        ("a1", "DependenciesReady", "files and processes are lost"),
        ("a2", "Novel", "may be lost"),
        ("fsb-3", "RUNNING", "may be lost"),
    ];
    for (id, reason, words) in runtimes {
        kubernetes.backend.seed(&[id.into()]);
        let mut cluster = kubernetes.backend.cluster.lock();
        let sandbox = cluster.sandboxes.last_mut().unwrap();
        sandbox.id = id.into();
        sandbox.reason = Some(reason);
        drop(cluster);
        kubernetes.home.fails(&["pause", &format!("work/{id}")], words);
        assert_eq!(kubernetes.listed(&format!("work/{id}"))["state"], "running");
    }
    kubernetes.home.ok(&["pause", "work/a1", "--yes"]);
}

#[test]
fn volumes_extensions_and_a_disk_limit_are_sent() {
    let rig = Rig::<OnDocker>::new();
    let flags =
        "--volume /srv/data:/data:ro --volume cache/npm:/npm --extension a.b=c=d --extension e= --disk 10g";
    rig.create("fitted", &flags.split(' ').collect::<Vec<_>>());
    let spec = rig.backend.cluster.lock().sandboxes[0].spec.clone();
    let volumes = json!([
        { "name": "volume-1", "host": { "path": "/srv/data" }, "mountPath": "/data", "readOnly": true },
        {
            "name": "volume-2", "pvc": { "claimName": "cache" }, "subPath": "npm", "mountPath": "/npm",
            "readOnly": false,
        },
    ]);
    assert_eq!(spec["volumes"], volumes);
    assert_eq!(spec["extensions"], json!({ "a.b": "c=d", "e": "" }));
    assert_eq!(spec["resourceLimits"]["disk"], "10240Mi");
    rig.backend.cluster.lock().version = "1.1.1";
    rig.home.fails(&["create", "work", "--disk", "10g"], "server 1.1.1 cannot honour --disk");
}

#[test]
fn a_network_policy_is_not_passed_off_as_isolation() {
    let rig = Rig::<OnDocker>::new();
    let warns =
        |flags: &[&str]| rig.home.run(&[&["create", "work"], flags].concat()).stderr.contains("only DNS");
    assert!(warns(&["--network", "none"]) && warns(&["--allow-host", "example.org"]) && !warns(&[]));
}

#[test]
fn a_snapshot_of_a_fast_sandbox_keeps_the_limits_of_its_source() {
    let rig = Rig::<OnDocker>::new();
    rig.backend.seed(&["fast".into()]);
    rig.backend.cluster.lock().sandboxes[0].id = "fsb-1".into();
    rig.create("child", &["--snapshot", &rig.home.ok(&["snapshot", "take", "work/fast"])]);
    assert_eq!(rig.backend.cluster.lock().sandboxes[1].spec["resourceLimits"], Value::Null);
}

#[test]
fn the_spec_is_sent_in_the_servers_terms() {
    let rig = Rig::<OnDocker>::new();
    let flags =
        "--cpu 0.5 --memory 1.5g --ttl 1h --volume cache:/cache --allow-host *.example.org --label team=x";
    let sandbox = rig.create("fitted", &flags.split(' ').collect::<Vec<_>>());
    let spec = rig.backend.cluster.lock().sandboxes[0].spec.clone();
    assert_eq!(
        (&spec["resourceLimits"], &spec["timeout"]),
        (&json!({ "cpu": "500m", "memory": "1536Mi" }), &3600.into())
    );
    assert_eq!(
        spec["networkPolicy"],
        json!({ "defaultAction": "deny", "egress": [{ "action": "allow", "target": "*.example.org" }] })
    );
    assert_eq!(
        (&spec["volumes"][0]["pvc"]["claimName"], &spec["volumes"][0]["mountPath"]),
        (&"cache".into(), &"/cache".into())
    );
    let listed = rig.listed(&sandbox);
    assert_eq!((&listed["labels"], &listed["on_expiry"]), (&json!({ "team": "x" }), &"delete".into()));

    let lasting = rig.create("lasting", &["--network", "none"]);
    assert_eq!(
        rig.backend.cluster.lock().sandboxes[1].spec["networkPolicy"],
        json!({ "defaultAction": "deny", "egress": [] })
    );
    assert_eq!(rig.listed(&lasting)["expires_at"], Value::Null);
    rig.home.fails(&["extend", &lasting, "5m"], "no deadline");
}

#[test]
fn a_refused_create_says_why_and_repeats_no_variable() {
    let rig = Rig::<OnKubernetes>::new();
    rig.create("taken", &[]);
    rig.home.fails(&["create", "work/taken"], "already");
    rig.home.fails(&["create", "work", "--ttl", "30s"], "1m or more");
    rig.home.fails(&["create", "work", "--option", "pool=warm", "--cpu", "2"], "a pool sets");
    rig.home.fails(&["create", "work", "--label", "team=a b"], "not a valid label");
    let template = ["create", "work", "--image", "tpl-built", "--ttl", "5m"];
    let refusal =
        rig.home.fails(&[&template[..], &["-e", "KEY=hunter2"]].concat(), "templateId cannot be combined");
    assert!(!refusal.stderr.contains("hunter2") && rig.home.list().len() == 1, "{refusal:?}");
    rig.home.fails(&template[..4], "needs --ttl");
    rig.home.ok(&template);
    let lookalike = rig.home.ok(&["create", "work", "--image", "tpl-base:1"]);
    assert_eq!(rig.listed(&lookalike)["image"], "tpl-base:1");
    rig.home.ok(&["create", "work", "--option", "pool=warm"]);
}

#[test]
fn a_create_waits_for_the_daemon() {
    let rig = Rig::<OnDocker>::new();
    let is_ping = |request: &Request| request.uri().path().ends_with("/ping");
    rig.backend.server.fail(is_ping, 4, Fault::Answer(502, Vec::new(), String::new()));
    assert_eq!(rig.home.ok(&["exec", &rig.create("slow", &[]), "--", "echo", "up"]), "up");
    assert_eq!(rig.backend.server.count(Method::GET, "/ping"), 6);
}

#[test]
fn every_state_is_listed() {
    let rig = Rig::<OnDocker>::new();
    let states = [
        ("Terminated", "stopped"),
        ("Failed", "failed"),
        ("Allocated", "creating"),
        ("Hibernating", "unknown"),
    ];
    rig.backend.seed(&states.map(|(word, _)| word.to_owned()));
    for (sandbox, (word, _)) in rig.backend.cluster.lock().sandboxes.iter_mut().zip(states) {
        sandbox.state = word;
    }
    let listed = rig.home.list();
    for (word, state) in states {
        assert_eq!(listed.iter().find(|it| it["name"] == word).unwrap()["state"], state);
    }
    rig.home.fails(&["start", "work/Terminated"], "does not support");
}

#[test]
fn only_the_servers_own_not_found_means_gone() {
    let rig = Rig::<OnDocker>::new();
    let sandbox = rig.create("there", &[]);
    let fault = Fault::Answer(404, Vec::new(), json!({ "detail": "Not Found" }).to_string());
    rig.backend.server.fail(|request| request.method() == Method::DELETE, 1, fault);
    rig.home.fails(&["rm", &sandbox, "--yes"], "404");
}

#[test]
fn the_key_reaches_the_proxy_and_never_a_sandbox() {
    let rig = Rig::<OnKubernetes>::new();
    let sandbox = rig.create("guarded", &[]);
    rig.home.ok(&["exec", &sandbox, "--", "true"]);
    let direct: Vec<_> = rig
        .backend
        .server
        .exchanges()
        .into_iter()
        .filter(|it| it.uri.path().starts_with("/gateway"))
        .collect();
    assert!(!direct.is_empty() && direct.iter().all(|it| !it.headers.contains_key(KEY_HEADER)));
    let gateway =
        format!("{}/gateway/{}/44772", rig.backend.server.url, rig.listed(&sandbox)["id"].as_str().unwrap());
    assert_eq!(rig.home.ok(&["endpoints", &sandbox, "3000"]), format!("{gateway}/proxy/3000/"));

    rig.home.configure(&format!("[accounts.work]\n{}", rig.backend.account().replace("false", "true")));
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "echo", "proxied"]), "proxied");
    let endpoint = json_of(&rig, &["endpoints", &sandbox, "3000", "--json"]).to_string();
    assert!(
        endpoint.contains("/proxy/44772/proxy/3000/") && endpoint.contains(r#""public":false"#),
        "{endpoint}"
    );
    let written = rig.home.logs_and_state();
    assert!(!written.contains(ACCESS_TOKEN) && !written.contains(TOKEN));
}

#[test]
fn code_server_avoids_the_proxy_that_drops_cookies_where_it_can() {
    let rig = Rig::<OnDocker>::new();
    let (editor, plain) =
        (rig.create("editor", &["--image", "opensandbox/vscode:1"]), rig.create("plain", &[]));
    assert_eq!(json_of(&rig, &["endpoints", &editor, "--json"])[0]["label"], "code-server");
    assert_eq!(json_of(&rig, &["endpoints", &plain, "--json"]), json!([]));
    let (url, id) = (&rig.backend.server.url, rig.listed(&plain)["id"].as_str().unwrap().to_owned());
    assert_eq!(
        rig.home.ok(&["endpoints", &plain, "code-server"]),
        format!("{url}/gateway/{id}/44772/proxy/8080/")
    );

    let is_direct = |request: &Request| request.uri().path().starts_with("/gateway");
    rig.backend.server.fail(is_direct, usize::MAX, Fault::Answer(503, Vec::new(), String::new()));
    assert_eq!(
        rig.home.ok(&["endpoints", &plain, "code-server"]),
        format!("{url}/v1/sandboxes/{id}/proxy/44772/proxy/8080/")
    );
}

#[test]
fn a_large_file_with_a_dollar_in_its_name_takes_the_native_route() {
    let rig = Rig::<OnDocker>::new();
    let (sandbox, content) = (rig.create("files", &[]), random_bytes(3 << 20));
    rig.home.write("$HOME costs $5", &content);
    rig.home.ok(&["cp", "$HOME costs $5", &format!("{sandbox}:")]);
    rig.home.ok(&["cp", &format!("{sandbox}:$HOME costs $5"), "back"]);
    assert!(std::fs::read(rig.home.path().join("back")).unwrap() == content);
    let transfers: Vec<_> =
        rig.backend.server.exchanges().into_iter().filter(|it| it.uri.path().contains("/files/")).collect();
    assert!(transfers.iter().all(|it| it.status == 200), "{transfers:?}");
    assert!([Method::GET, Method::POST].iter().all(|method| transfers.iter().any(|it| it.method == method)));
}

#[test]
fn metrics_are_read_inside_since_execd_gives_the_hosts() {
    let rig = Rig::<OnDocker>::new();
    let metrics = json_of(&rig, &["metrics", &rig.create("measured", &[]), "--json"]);
    assert!(metrics["memory_bytes"].is_u64() && rig.backend.server.count(Method::GET, "/metrics") == 0);
}

#[test]
fn a_followed_log_doubles_no_line() {
    let rig = Rig::<OnDocker>::new();
    rig.backend.seed(&["talker".into()]);
    let terminal = rig.home.terminal(&["logs", "work/talker", "--follow"]);
    terminal.sees("listening");
    let is_log = |request: &Request| request.uri().path().ends_with("/logs");
    rig.backend.server.fail(is_log, 2, Fault::Answer(500, Vec::new(), String::new()));
    for round in 1..=2 {
        let line = |word| format!("{} {word}-{round}", jiff::Timestamp::now());
        rig.backend.cluster.lock().sandboxes[0].log.extend(["first", "second"].map(line));
        terminal.sees(&format!("second-{round}"));
    }
    assert_eq!(terminal.text().trim().lines().count(), 5, "{}", terminal.text());
}

#[test]
fn a_failed_snapshot_is_reported_and_not_listed() {
    let rig = Rig::<OnDocker>::new();
    let sandbox = rig.create("full", &[]);
    rig.home.fails(&["snapshot", "take", &sandbox, "--name", "doomed"], "no space left");
    assert_eq!(json_of(&rig, &["snapshot", "ls", &sandbox, "--json"]), json!([]));
    use_snapshots(&rig);
}

fn use_snapshots<B: Backend>(rig: &Rig<B>) {
    let (parent, other) = (rig.create("parent", &[]), rig.create("other", &[]));
    let id = rig.home.ok(&["snapshot", "take", &parent, "--name", "first"]);
    let listed = |sandbox: &str| json_of(rig, &["snapshot", "ls", sandbox, "--json"]);
    assert_eq!((&listed(&parent)[0]["name"], listed(&other)), (&"first".into(), json!([])));
    let child = rig.home.ok(&["create", "work", "--snapshot", &id]);
    assert!(child != parent && rig.listed(&child)["state"] == "running");
    rig.home.ok(&["rm", &child, "--yes"]);
    rig.home.ok(&["snapshot", "rm", &parent, "first", "--yes"]);
    assert_eq!(listed(&parent), json!([]));
}

#[test]
fn the_form_offers_built_templates_and_images_in_use() {
    let rig = Rig::<OnKubernetes>::new();
    rig.backend.seed(&["seeded".into()]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees("seeded").keys("n").sees("entrypoint").keys("\t").sees("python:3, tpl-built");
}
