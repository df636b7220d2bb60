//! Deno Sandbox, against a double.

mod double;
mod interop;
mod interruptions;
mod rpc;

use std::os::unix::fs::symlink;

use axum::http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::double::Deno;
use self::double::ORGANIZATION_TOKEN;
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::providers::running::check_signals;
use crate::support::{Fault, Home, Server};

crate::behaviour_suite!(Deno);

#[test]
fn the_vendors_variables_make_an_account() {
    let (mut home, deno) = (Home::new(), Deno::start());
    deno.seed(&["found".into()]);
    let names = |home: &Home| home.ok(&["ls", "--account", "deno"]);
    home.write_config("");
    home.set("DENO_DEPLOY_ENDPOINT", &deno.server.url);
    home.set("DENO_DEPLOY_TOKEN", ORGANIZATION_TOKEN);
    assert!(names(&home).contains("found"));

    home.set("DENO_DEPLOY_TOKEN", TOKEN);
    home.fails(&["ls", "--account", "deno"], "needs `org` or DENO_DEPLOY_ORG");
    home.set("DENO_DEPLOY_ORG", "other");
    home.fails(&["ls", "--account", "deno"], "access denied (trace 4bf92f35)");
    home.set("DENO_DEPLOY_ORG", "acme");
    assert!(names(&home).contains("found"));

    let region = Server::start(axum::Router::new());
    home.set("DENO_SANDBOX_ENDPOINT", &region.url);
    home.fails(&["rm", "deno/found", "--yes"], "404");
    assert_eq!(region.count(Method::DELETE, "/api/v3/sandbox/sbx_ord_"), 1);
}

#[test]
fn flags_reach_the_config_and_impossible_ones_are_refused() {
    let rig = Rig::<Deno>::new();
    let flags =
        "--memory 2g --env K=é --label note=日本😀 --allow-host *.deno.land --volume data:/data --image dev";
    let sandbox = rig.create("full", &flags.split(' ').collect::<Vec<_>>());
    let mut config = rig.backend.newest().config.lock().clone();
    assert!(config["stop_at_ms"].take().as_i64().unwrap() > Timestamp::now().as_millisecond());
    let expected = json!({
        "stop_at_ms": null, "memory_mb": 2048, "labels": { "name": "full", "note": "日本😀" },
        "allow_net": ["*.deno.land"], "volumes": [{ "volume": "data", "path": "/data" }], "root": { "volume": "dev" },
    });
    assert_eq!(config, expected);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "printenv", "K"]), "é");

    rig.home.fails(&["create", "work/full"], "already");
    rig.home.fails(&["create", "work", "--ttl", "2h"], "30m at most");
    rig.home.fails(&["create", "work", "--memory", "512m"], "from 768 MiB");
    rig.home.fails(&["create", "work", "--cpu", "4"], "cannot honour --cpu");
    rig.home.fails(&["create", "work", "--label", "name=x"], "holds its name");
    assert_eq!(rig.backend.server.count(Method::GET, "/create"), 1);
}

#[test]
fn a_create_whose_answer_is_lost_is_found_and_not_repeated() {
    let rig = Rig::<Deno>::new();
    rig.backend.server.fail(|request| request.uri().path().ends_with("/create"), 1, Fault::CutBody);
    let sandbox = rig.home.ok(&["create", "work", "--env", "K=v"]);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "printenv", "K"]), "v");
    assert_eq!(rig.backend.cloud.lock().sandboxes.len(), 1);
}

#[test]
fn a_reconnect_never_creates_and_the_end_of_input_never_reaches_the_shell() {
    let rig = Rig::<Deno>::new();
    let terminal = rig.open(&rig.create("steady", &[]));
    let shell = terminal.ask("echo $$");
    assert_eq!(terminal.ask("echo $SANDBAR_TMUX"), "yes", "this test needs tmux");
    rig.backend.server.relay.go_down();
    terminal.sees("reconnecting");
    rig.backend.server.relay.heal();
    assert_eq!(terminal.sees_no("reconnecting").sees_prompt().ask("echo $$"), shell);

    rig.backend.newest().stop();
    terminal.sees_no("reconnecting").sees("no longer exists");
    assert_eq!(rig.backend.server.count(Method::GET, "/create"), 1);
}

#[test]
fn a_region_that_cannot_find_a_listed_sandbox_is_asked_again() {
    let rig = Rig::<Deno>::new();
    let sandbox = rig.create("new", &[]);
    rig.backend.cloud.lock().routing_misses = 2;
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "echo", "here"]), "here");
    rig.backend.cloud.lock().routing_misses = 1;
    rig.home.ok(&["rm", &sandbox, "--yes"]);
    assert!(rig.backend.newest().stopped.is_cancelled());
}

#[test]
fn a_kill_without_an_answer_is_confirmed_by_the_list() {
    let rig = Rig::<Deno>::new();
    let sandbox = rig.create("doomed", &[]);
    rig.backend.server.fail(|request| request.method() == Method::DELETE, 1, Fault::CutBody);
    rig.home.ok(&["rm", &sandbox, "--yes"]);
    assert_eq!((rig.home.list().len(), rig.home.logs_and_state().contains("stop_at")), (0, false));
}

#[test]
fn an_unknown_deadline_is_never_replaced_and_a_short_grant_is_told() {
    let rig = Rig::<Deno>::new();
    rig.backend.seed(&["foreign".into()]);
    assert_eq!(rig.listed("work/foreign")["expires_at"], Value::Null);
    rig.home.fails(&["extend", "work/foreign", "5m"], "deadline");
    assert_eq!(rig.backend.server.count(Method::PATCH, "/"), 0);

    let sandbox = rig.create("own", &["--ttl", "10m"]);
    rig.home.fails(&["extend", &sandbox, "2h"], "granted less");
    let shown: Timestamp = rig.listed(&sandbox)["expires_at"].as_str().unwrap().parse().unwrap();
    assert_eq!(shown.as_second(), rig.backend.newest().config.lock()["stop_at_ms"].as_i64().unwrap() / 1000);
}

#[test]
fn a_port_is_bound_once_and_its_url_remembered() {
    let rig = Rig::<Deno>::new();
    let sandbox = rig.create("served", &["--port", "3000"]);
    let url = rig.home.ok(&["expose", &sandbox, "8000"]);
    assert_eq!(rig.home.ok(&["expose", &sandbox, "8000"]), url);
    assert_eq!(rig.home.ok(&["endpoints", &sandbox, "8000"]), url);
    let domains = rig.backend.newest().domains.lock().clone();
    assert_eq!(
        (domains.len(), domains[url.trim_start_matches("https://").trim_end_matches('/')]),
        (2, Some(8000))
    );
    rig.home.fails(&["unexpose", &sandbox, "8000"], "cannot withdraw");
}

#[test]
fn processes_that_expose_at_once_lose_no_url() {
    let rig = Rig::<Deno>::new();
    let (sandbox, ports) = (rig.create("busy", &[]), 8000..8016);
    std::thread::scope(|scope| {
        for port in ports.clone() {
            let (home, sandbox) = (&rig.home, &sandbox);
            scope.spawn(move || home.ok(&["expose", sandbox, &port.to_string()]));
        }
    });
    let listed: Vec<Value> = serde_json::from_str(&rig.home.ok(&["endpoints", &sandbox, "--json"])).unwrap();
    let mut listed: Vec<_> = listed.iter().map(|it| it["port"].as_u64().unwrap()).collect();
    listed.sort();
    assert_eq!(listed, ports.into_iter().collect::<Vec<_>>());
    rig.home.ok(&["rm", &sandbox, "--yes"]);
    assert_eq!(rig.home.data().join("state/deno").read_dir().unwrap().count(), 0);
}

#[test]
fn a_damaged_note_hides_no_sandbox_and_is_left_alone() {
    let rig = Rig::<Deno>::new();
    let sandbox = rig.create("noted", &[]);
    let note = rig.home.data().join(format!("state/deno/{}.json", rig.backend.newest().id));
    std::fs::write(&note, "{").unwrap();
    assert!(rig.home.fails(&["ls"], "is damaged").stdout.contains("noted"));
    rig.home.fails(&["expose", &sandbox, "80"], "is damaged");
    assert_eq!(
        (std::fs::read_to_string(note).unwrap().as_str(), rig.backend.newest().domains.lock().len()),
        ("{", 0)
    );
}

#[test]
fn commands_pass_bytes_exactly_and_a_failure_inside_a_result_is_one() {
    let rig = Rig::<Deno>::new();
    let (sandbox, input) =
        (rig.create("exact", &[]), (0..1_000_000).map(|_| fastrand::u8(..)).collect::<Vec<_>>());
    let outcome =
        rig.home.run_with_input(&["exec", &sandbox, "--", "sh", "-c", "cat; echo e >&2; exit 9"], &input);
    assert!(
        outcome.stdout_bytes == input && outcome.stderr == "e\n" && outcome.status == 9,
        "{}",
        outcome.stderr
    );
    rig.home.fails(&["exec", &sandbox, "--", "nonesuch"], "No such file");
    check_signals(&rig.home, &sandbox);
}

#[test]
fn resting_on_a_row_runs_no_command() {
    let rig = Rig::<Deno>::new();
    rig.create("billed", &[]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["endpoints", "none"]).sees_row(&["usage", "i reads it"]);
    terminal.keys("i").sees("listening").sees_row(&["cpu", "%"]);
    assert_eq!(rig.backend.server.count(Method::GET, "/connect"), 2);
}

#[test]
fn a_sandbox_without_script_says_what_it_lacks() {
    let rig = Rig::<Deno>::new();
    let (sandbox, tools) = (rig.create("bare", &[]), rig.backend.newest().machine.home());
    symlink("/bin/bash", tools.join("bash")).unwrap();
    rig.backend.newest().machine.set("PATH", tools.to_str().unwrap());
    assert_eq!(rig.home.fails(&["shell", &sandbox], "lacks `script`").status, 125);
}
