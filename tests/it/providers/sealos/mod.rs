//! Sealos Devbox.

mod double;
mod gateway;
mod http;
mod interop;
mod ssh;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub use self::double::Double;
use self::double::{GATEWAY_TOKEN, PASSWORD};
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::{Fault, wait_until};

crate::behaviour_suite!(Double);

#[test]
fn a_login_is_discovered_only_with_its_server() {
    let mut rig = Rig::<Double>::new();
    rig.backend.seed(&["found".into()]);
    rig.home.variables.remove("DOCKER_HOST");
    rig.home.write_config("");
    rig.home.set("AGENT_SANDBOX_SEALOS_TOKEN", TOKEN);
    assert_eq!(rig.home.list(), Vec::<Value>::new());
    rig.home.write_config("[accounts.work]\nprovider = \"sealos\"\n");
    rig.home.fails(&["ls"], "`accounts.work.url`: this key is required");
    rig.home.write_config("");
    rig.home.set("AGENT_SANDBOX_SEALOS_BASEURL", &rig.backend.server.url);
    assert_eq!(rig.listed("sealos/found")["state"], "running");
}

#[test]
fn a_token_that_was_found_goes_only_to_the_server_beside_it() {
    let mut rig = Rig::<Double>::new();
    rig.home.set("AGENT_SANDBOX_SEALOS_TOKEN", TOKEN);
    rig.home.set("AGENT_SANDBOX_SEALOS_BASEURL", "http://127.0.0.1:1");
    rig.home
        .configure(&format!("[accounts.work]\nprovider = \"sealos\"\nurl = \"{}\"", rig.backend.server.url));
    rig.home.fails(&["ls"], "is for the server in AGENT_SANDBOX_SEALOS_BASEURL");
    assert_eq!(rig.backend.server.exchanges().len(), 0);
}

#[test]
fn a_start_returns_only_when_commands_can_run() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("slow", &[]);
    rig.home.ok(&["stop", &sandbox]);
    rig.home.ok(&["start", &sandbox]);
    assert_eq!(rig.backend.devbox("slow", |devbox| devbox.early_execs), 0);
}

#[test]
fn a_devbox_is_found_by_its_upstream_id() {
    let rig = Rig::<Double>::new();
    rig.create("first", &["--option", "upstreamID=chat-7"]);
    rig.home.fails(&["rm", "work/upstreamID=", "--yes"], "the upstreamID is empty");
    rig.create("other", &["--env", "WHO=other", "--option", "upstreamID=chat-8"]);
    assert_eq!(rig.home.ok(&["exec", "work/upstreamID=chat-8", "--", "printenv", "WHO"]), "other");
    rig.create("second", &["--option", "upstreamID=chat-7"]);
    for (reference, words) in [
        ("work/upstreamID=chat-7", "write one of: work/first, work/second"),
        ("work/upstreamID=chat-9", "no sandbox in work has the upstreamID `chat-9`"),
        ("work/kubeAccess=edit", "no lookup by `kubeAccess`"),
        ("local/upstreamID=chat-7", "no lookup by `upstreamID`"),
    ] {
        rig.home.fails(&["rm", reference, "--yes"], words);
    }
    assert_eq!(rig.home.list().len(), 3);
}

#[test]
fn resting_on_a_row_logs_nobody_in() {
    let rig = Rig::<Double>::new();
    rig.create("watched", &[]);
    let commands = rig.backend.server.count(axum::http::Method::POST, "/exec");
    let terminal = rig.home.terminal(&[]);
    terminal.sees("1318").sees_no("loading…");
    terminal.quit();
    assert_eq!(rig.backend.server.count(axum::http::Method::POST, "/exec"), commands);
    assert_eq!(rig.backend.cluster.lock().logins, 0);
}

#[test]
fn a_rejected_token_is_explained() {
    let rig = Rig::<Double>::new();
    let claims = BASE64_URL_SAFE_NO_PAD.encode(r#"{"namespace":"ns-test","exp":1700000000}"#);
    let account = rig.backend.account().replace(TOKEN, &format!("e30.{claims}.c2ln"));
    rig.home.configure(&format!("[accounts.work]\n{account}"));
    rig.home.fails(&["ls"], "expired at 2023-11-14");
    rig.home.configure(&format!("[accounts.work]\n{}", rig.backend.account()));
    rig.backend.server.fail_all(Fault::Answer(401, Vec::new(), r#"{"error":{"type":"auth"}}"#.into()));
    rig.home.fails(&["ls"], "not the Sealos dashboard");
}

#[test]
fn a_state_is_passing_while_the_wish_and_the_phase_differ() {
    let rig = Rig::<Double>::new();
    rig.backend.seed(&["one".into()]);
    for (spec, phase, state) in [
        ("Running", "", "creating"),
        ("Running", "Paused", "starting"),
        ("Running", "Shutdown", "starting"),
        ("Paused", "Running", "stopping"),
        ("Paused", "Paused", "stopped"),
        ("Stopped", "Stopped", "stopped"),
        ("Shutdown", "Shutting", "stopping"),
        ("Shutdown", "Shutdown", "archived"),
        ("Running", "Error", "failed"),
        ("Running", "Migrating", "unknown"),
    ] {
        rig.backend.devbox("one", |devbox| (devbox.spec, devbox.phase) = (spec, phase));
        assert_eq!(rig.listed("work/one")["state"], state, "{spec} {phase}");
    }
}

#[test]
fn an_archived_or_failed_devbox_can_be_started() {
    let rig = Rig::<Double>::new();
    rig.home.fails(
        &["create", "work/one", "--image", "broken"],
        "one exists, but is not ready: the disk is full",
    );
    rig.home.ok(&["start", "work/one"]);
    rig.backend.devbox("one", |devbox| (devbox.spec, devbox.phase) = ("Shutdown", "Shutdown"));
    rig.home.ok(&["start", "work/one"]);
    assert_eq!(rig.home.ok(&["exec", "work/one", "--", "echo", "back"]), "back");
}

#[test]
fn a_create_sends_what_was_set_and_nothing_else() {
    let rig = Rig::<Double>::new();
    let flags = "--image registry:5000/app:1 --cpu 500m --memory 4g --disk 10g --label team=web --env A=b \
                 --option upstreamid=chat-7 --option kubeAccess=EDIT --option archiveAfterPauseTime=2d \
                 --option pauseAt=2099-01-31T19:00:00+01:00";
    let sandbox = rig.create("full", &flags.split_whitespace().collect::<Vec<_>>());
    let expected = json!({
        "name": "full", "image": "registry:5000/app:1", "cpu": "0.5", "memory": "4096Mi", "storageLimit": "10Gi",
        "labels": [{ "key": "team", "value": "web" }], "env": { "A": "b" }, "upstreamID": "chat-7",
        "kubeAccess": { "enabled": true, "roleTemplate": "edit" }, "archiveAfterPauseTime": "172800s",
        "pauseAt": "2099-01-31T18:00:00Z",
    });
    assert_eq!(rig.backend.devbox("full", |devbox| devbox.order.clone()), expected);
    assert_eq!(rig.listed(&sandbox)["expires_at"], "2099-01-31T18:00:00Z");

    rig.backend.cluster.lock().is_old = true;
    rig.create("bare", &[]);
    assert_eq!(rig.backend.devbox("bare", |devbox| devbox.order.clone()), json!({ "name": "bare" }));
    for (flags, words) in [
        ("work/bare", "already exists"),
        ("work/Upper", "lower-case"),
        ("work/new --disk 5g", "too old to honour --disk"),
        ("work/new --option pauseAt=2001-01-01T00:00:00Z", "in the past"),
        ("work/new --option pauseAt=tomorrow", "such as"),
        ("work/new --option pauseAt=2099-01-01T00:00:00Z --ttl 5m", "keep one"),
        ("work/new --option archiveAfterPauseTime=soon", "not a duration"),
    ] {
        rig.home.fails(&["create"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>(), words);
    }
    assert_eq!(rig.home.list().len(), 2);
}

#[test]
fn a_start_neither_loses_the_deadline_nor_is_undone_by_it() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("timed", &["--ttl", "1h"]);
    let pause_at = || rig.backend.devbox("timed", |devbox| devbox.pause_at);
    let first = pause_at();
    rig.home.ok(&["stop", &sandbox]);
    rig.home.ok(&["start", &sandbox]);
    assert_eq!(pause_at(), first);

    let let_it_pass = || {
        let (past, file) = (Timestamp::UNIX_EPOCH, rig.home.data().join("state/sealos-deadlines-work.json"));
        let mut saved: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        saved["devboxes"]["timed"]["pause_at"] = json!(past);
        std::fs::write(file, saved.to_string()).unwrap();
        rig.backend.devbox("timed", |devbox| devbox.pause_at = Some(past));
    };
    for is_stopped_by_hand in [false, true] {
        is_stopped_by_hand.then(|| rig.home.ok(&["stop", &sandbox]));
        let_it_pass();
        wait_until("it has stopped", || rig.listed(&sandbox)["state"] == "stopped");
        assert_eq!(rig.listed(&sandbox)["expires_at"], Value::Null);
        rig.home.ok(&["start", &sandbox]);
        assert!(pause_at().unwrap().duration_since(Timestamp::now()) > SignedDuration::from_mins(50));
    }
}

#[test]
fn a_deadline_that_is_not_ours_is_unknown_and_never_moved() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("reborn", &["--ttl", "1h"]);
    rig.backend.devbox("reborn", |devbox| devbox.created_at += SignedDuration::from_mins(1));
    assert_eq!(rig.listed(&sandbox)["expires_at"], Value::Null);
    rig.home.fails(&["extend", &sandbox, "5m"], "no deadline");
    assert_eq!(rig.backend.server.count(axum::http::Method::POST, "refresh"), 0);
}

#[test]
fn the_screen_does_not_wait_for_a_file_that_another_sandbar_is_changing() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("patient", &[]);
    let path = rig.home.data().join("state/ssh-host-keys.lock");
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    // Whoever asks for a turn empties the file first.
    std::fs::write(&path, "held").unwrap();
    let turn = std::fs::File::open(&path).unwrap();
    turn.lock().unwrap();
    let terminal = rig.home.terminal(&["open", &sandbox]);
    wait_until("it asks for its turn", || turn.metadata().unwrap().len() == 0);
    terminal.prefixed("0").sees_row(&["patient", "work", "running"]);
    turn.unlock().unwrap();
    assert_eq!(terminal.prefixed("1").sees_prompt().ask("echo in"), "in");
}

#[test]
fn only_the_servers_own_404_means_gone() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("there", &[]);
    let page = Fault::Answer(404, Vec::new(), "404 page not found".into());
    rig.backend.server.fail(|request| request.method() == "DELETE", 1, page);
    rig.home.fails(&["rm", &sandbox, "--yes"], "404");
}

#[test]
fn any_port_has_a_url_once_the_domain_is_known() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("web", &[]);
    let ask = ["endpoints", &sandbox, "3000"];
    rig.home.fails(&ask, "httpgate_domain");
    let configure = |domain: &str| {
        rig.home
            .configure(&format!("[accounts.work]\n{}httpgate_domain = \"{domain}\"", rig.backend.account()));
    };
    configure("not a domain");
    rig.home.fails(&ask, "expected a domain");
    configure("https://apps.localhost/");
    assert_eq!(rig.home.ok(&ask), "http://devbox-calm-3-3000.apps.localhost/");
    rig.home.configure(&format!("[accounts.work]\n{}", rig.backend.account()));
    rig.backend.cluster.lock().gateway_url = "https://devbox-gateway.eu.localhost:8443".into();
    assert_eq!(rig.home.ok(&ask), "https://devbox-calm-3-3000.eu.localhost:8443/");
}

#[test]
fn code_server_is_waited_for_only_on_request_and_its_password_stays_masked() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("web", &[]);
    let url = format!("{}/code-server/calm-3/", rig.backend.server.url);
    rig.backend.cluster.lock().early_health_checks = 4;
    assert_eq!(rig.home.ok(&["endpoints", &sandbox, "code-server"]), url);
    assert_eq!(rig.backend.cluster.lock().early_health_checks, 4);
    assert_eq!(rig.home.ok(&["expose", &sandbox, "code-server"]), url);
    assert_eq!(rig.backend.cluster.lock().early_health_checks, 0);

    let terminal = rig.home.terminal(&[]);
    terminal.sees("1318");
    let listed = [rig.home.ok(&["endpoints", &sandbox]), rig.home.ok(&["endpoints", &sandbox, "--json"])];
    let shown = listed.concat() + &terminal.written() + &rig.home.logs_and_state();
    assert!(!shown.contains(PASSWORD) && !shown.contains(GATEWAY_TOKEN));
    assert!(rig.home.ok(&["endpoints", &sandbox, "code-server", "--json"]).contains(PASSWORD));
    assert!(rig.home.ok(&["endpoints", &sandbox, "1317", "--json"]).contains(GATEWAY_TOKEN));
}
