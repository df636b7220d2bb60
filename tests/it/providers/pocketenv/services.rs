//! Services, their ports, and what applying settings does to a running sandbox.

use super::rig_with;
use super::settings::SANDBOX;
use crate::support::Fault;

#[test]
fn a_port_closes_when_its_service_moves_or_goes() {
    let rig = rig_with(&["cloudflare"]);
    let open = || rig.backend.record("cloudflare").open_ports.clone();
    let serve_on = |port| rig.settings(&["set", "service", "web", "serve", "--port", port], "");
    serve_on("8080");
    serve_on("8080");
    assert!(rig.home.ok(&["endpoints", SANDBOX, "8080"]).starts_with("https://8080-"));

    serve_on("9090");
    assert!(open().is_empty());
    rig.settings(&["apply"], "");
    assert_eq!(open(), [9090]);
    rig.settings(&["rm", "service", "web"], "");
    assert!(open().is_empty());

    let two = ["settings", SANDBOX, "set", "service", "web", "serve", "--port", "8080", "--port", "9090"];
    rig.home.fails(&two, "only one port");
}

#[test]
fn a_port_that_another_client_left_open_can_be_closed() {
    let rig = rig_with(&["cloudflare"]);
    rig.backend.record("cloudflare").open_ports.push(8080);
    rig.home.fails(&["expose", SANDBOX, "9090"], "left its port open");
    rig.home.ok(&["unexpose", SANDBOX, "8080"]);
    rig.home.ok(&["expose", SANDBOX, "9090"]);
    assert_eq!(rig.backend.record("cloudflare").open_ports, [9090]);
}

#[test]
fn applying_leaves_one_copy_of_each_service_and_says_so() {
    let rig = rig_with(&["cloudflare"]);
    let processes = || rig.backend.record("cloudflare").service_processes.clone();
    rig.settings(&["set", "service", "web", "serve"], "");
    let applied = rig.home.run(&["settings", SANDBOX, "apply"]);
    assert!(applied.stderr.contains("service web was stopped, and starts again"), "{applied:?}");
    assert_eq!(processes(), ["web"]);

    let refusal = Fault::Answer(500, Vec::new(), String::new());
    rig.backend.server.fail(|it| it.uri().path().ends_with("startSandbox"), 1, refusal);
    rig.home.fails(&["settings", SANDBOX, "apply"], "may still be: web");
    assert!(processes().is_empty());
}

#[test]
fn applying_switches_keep_alive_off_only_when_asked_to() {
    let rig = rig_with(&["cloudflare", "daytona"]);
    let is_kept_after_apply = || {
        rig.settings(&["apply"], "");
        rig.backend.record("cloudflare").keeps_alive
    };
    rig.backend.record("cloudflare").keeps_alive = true;
    assert!(is_kept_after_apply());
    rig.settings(&["set", "keep-alive", "no"], "");
    assert!(!is_kept_after_apply());

    rig.add_to_account("keep_alive = false");
    rig.settings(&["set", "keep-alive", "yes"], "");
    assert!(is_kept_after_apply() && rig.settings(&[], "").contains("keep-alive"));
    rig.settings(&["rm", "keep-alive"], "");
    assert!(!is_kept_after_apply());
    rig.home.fails(&["settings", "work/daytona", "set", "keep-alive", "yes"], "never applies");
}

#[test]
fn one_sandbox_is_kept_alive_from_its_creation_on() {
    let rig = rig_with(&[]);
    let sandbox = rig.create("wakeful", &["--option", "keep-alive=yes"]);
    assert!(rig.backend.record("wakeful").keeps_alive);
    rig.home.ok(&["stop", &sandbox, "--yes"]);
    rig.home.ok(&["start", &sandbox]);
    assert!(rig.backend.record("wakeful").keeps_alive);
}
