//! Docker and Podman.

mod discovery;
mod double;
pub mod engines;
pub mod interop;
pub mod journey;
pub mod layer;
mod outages;
mod remote;
mod tmux;

use std::io::{Read, Write};

use axum::http::Method;
use serde_json::{Value, json};

pub use self::double::Double;
use crate::behaviour::Rig;
use crate::behaviour::ports::Forwarded;
use crate::support::{Fault, skip, wait_until};

/// The one image that every engine of the tests starts with.
pub const IMAGE: &str = "localhost/sandbar-test:1";

crate::behaviour_suite!(Double);
engines::cases!(Double);

fn last_create(rig: &Rig<Double>) -> Value {
    let exchanges = rig.backend.server.exchanges();
    serde_json::from_slice(&exchanges.iter().rfind(|it| it.uri.path() == "/containers/create").unwrap().body)
        .unwrap()
}

#[test]
fn a_missing_image_is_pulled_once_and_with_one_tag() {
    let rig = Rig::<Double>::new();
    let pulls = || rig.backend.server.count(Method::POST, "/images/create");
    rig.home
        .fails(&["create", "work", "--image", "registry:5000/tools", "--option", "pull=never"], "no image");
    for (image, expected) in [("registry:5000/tools", 1), ("registry:5000/tools", 1), ("tools:2", 2)] {
        rig.home.ok(&["create", "work", "--image", image]);
        assert_eq!(pulls(), expected);
    }
    rig.home.ok(&["create", "work", "--image", "tools:2", "--option", "pull=always"]);
    assert_eq!(pulls(), 3);
}

#[test]
fn the_form_offers_the_engines_images() {
    let rig = Rig::<Double>::new();
    rig.create("first", &[]);
    rig.home
        .terminal(&[])
        .sees("first")
        .keys("n")
        .sees("entrypoint")
        .keys("\t")
        .sees(&format!("right: {IMAGE}"));
}

#[test]
fn a_pull_shows_its_progress() {
    let rig = Rig::<Double>::new();
    let is_check = |request: &axum::extract::Request| request.uri().path() == "/images/big/json";
    rig.backend.server.fail(is_check, 1, Fault::Answer(404, Vec::new(), String::new()));
    rig.backend.server.fail(is_check, 1, Fault::Hang);
    rig.home.terminal(&["create", "work", "--image", "big"]).sees("pulling big: 4 MiB of 4 MiB");
}

#[test]
fn a_pull_that_fails_under_a_status_of_200_creates_nothing() {
    let rig = Rig::<Double>::new();
    let refusal = rig.home.fails(&["create", "work", "--image", "private/tools"], "authentication required");
    assert!(refusal.stderr.contains("docker login") && !refusal.stderr.contains('\x1b'), "{refusal:?}");
    assert_eq!(rig.home.list().len(), 0);
}

#[test]
fn an_image_with_a_command_of_its_own_runs_it() {
    let rig = Rig::<Double>::new();
    rig.backend.engine.lock().images.insert("server:1".into(), json!({ "Cmd": ["sleep", "600"] }));
    rig.home.ok(&["create", "work", "--image", "server:1"]);
    assert_eq!(last_create(&rig)["Cmd"], Value::Null);
    rig.create("idle", &[]);
    assert_eq!(last_create(&rig)["Cmd"][0], "sh");
}

#[test]
fn what_could_not_work_is_refused_before_anything_is_sent() {
    let rig = Rig::<Double>::new();
    rig.home.fails(&["create", "work", "--mount", "missing"], "is not a folder");
    rig.home.fails(&["create", "work", "--network", "none", "--port", "80"], "private network");
    rig.home.fails(&["create", "work", "--image", "a", "--snapshot", "b"], "not both");
    rig.home.fails(&["create", "work", "--snapshot", "../../x"], "no snapshot");
    rig.home.fails(&["create", "work", "--disk", "1g"], "cannot honour --disk");
    assert_eq!(rig.backend.server.exchanges().len(), 0);
}

#[test]
fn a_volume_may_be_read_only_a_host_path_or_on_a_new_engine_a_sub_path() {
    let rig = Rig::<Double>::new();
    let create = |volume| ["create", "work", "--image", IMAGE, "--volume", volume];
    rig.home.fails(&create("cache/npm:/npm"), "needs Docker 26");
    rig.home.fails(&create("cache/../other:/npm"), "`..`");
    rig.home.fails(&create("./here:/npm"), "starts with /");
    rig.home.fails(&create("cache:/npm:ro,z"), "write :ro or :rw");
    rig.home.fails(&["create", "work", "--extension", "a=b"], "cannot honour --extension");
    assert_eq!(rig.home.list().len(), 0);
    rig.backend.engine.lock().api_version = "1.45";
    let mounts = [
        ("cache:/a:b", json!({ "Type": "volume", "Source": "cache", "Target": "/a:b", "ReadOnly": false })),
        ("/srv/x:/x:ro", json!({ "Type": "bind", "Source": "/srv/x", "Target": "/x", "ReadOnly": true })),
        (
            "cache/npm/v1/:/npm:rw",
            json!({
                "Type": "volume", "Source": "cache", "Target": "/npm", "ReadOnly": false,
                "VolumeOptions": { "Subpath": "npm/v1" },
            }),
        ),
    ];
    for (volume, mount) in mounts {
        rig.home.ok(&create(volume));
        assert_eq!(last_create(&rig)["HostConfig"]["Mounts"], json!([mount]));
    }
}

#[test]
fn a_server_on_the_ipv6_loopback_alone_is_reached() {
    let Ok(listener) = std::net::TcpListener::bind("[::1]:0") else {
        return skip("this machine has no ::1");
    };
    let rig = Rig::<Double>::new();
    let mapping = format!("0:{}", listener.local_addr().unwrap().port());
    let terminal = rig.home.terminal(&["forward", &rig.create("six", &[]), &mapping]);
    std::thread::spawn(move || listener.accept().unwrap().0.write_all(b"page"));
    let mut page = String::new();
    Forwarded::shown_by(&terminal).connect().read_to_string(&mut page).unwrap();
    assert_eq!(page, "page");
}

#[test]
fn without_tmux_a_program_outlives_a_cut_link_and_ends_with_its_pane() {
    let rig = Rig::<Double>::new();
    let terminal = rig.open(&rig.create("plain", &[]));
    let pid_file = format!("{}/pid", terminal.ask("pwd"));
    terminal.keys("sh -c 'echo $$ >pid; echo $((6*7))go; exec sleep 600'\r").sees("42go");
    let status_file = format!("/proc/{}/status", std::fs::read_to_string(pid_file).unwrap().trim());
    let is_alive = || std::fs::read_to_string(&status_file).is_ok_and(|status| !status.contains("zombie"));
    rig.backend.server.relay.cut();
    terminal.sees("this is a new one").sees_prompt();
    assert!(is_alive());
    terminal.prefixed("x");
    wait_until("it has ended", || !is_alive());
}

#[test]
fn a_stop_is_confirmed_when_its_consequence_could_not_be_read() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("vague", &[]);
    let is_inspection = |request: &axum::extract::Request| request.uri().query().is_none();
    rig.backend.server.fail(is_inspection, usize::MAX, Fault::Answer(500, Vec::new(), String::new()));
    assert!(rig.listed(&sandbox)["lossy"].as_array().unwrap().contains(&"stop".into()));
}

#[test]
fn odd_rows_are_listed_as_they_are() {
    let rig = Rig::<Double>::new();
    let rows = json!([
        { "Id": "a", "Names": ["/web/db", "/db"], "State": "hibernating", "Labels": null, "Ports": null, "Novel": 1 },
        { "Id": "b", "Names": null, "State": "dead" },
    ]);
    let is_list = |request: &axum::extract::Request| request.uri().path() == "/containers/json";
    rig.backend.server.fail(is_list, usize::MAX, Fault::Answer(200, Vec::new(), rows.to_string()));
    let (linked, dead) = (rig.listed("work/db"), rig.listed("work/b"));
    assert_eq!((&linked["state"], &linked["created_at"]), (&"unknown".into(), &Value::Null));
    assert_eq!(dead["state"], "failed");
}

#[test]
fn figures_come_from_two_samples_and_leave_out_the_cache() {
    let rig = Rig::<Double>::new();
    let metrics: Value =
        serde_json::from_str(&rig.home.ok(&["metrics", &rig.create("busy", &[]), "--json"])).unwrap();
    assert_eq!((&metrics["cpu_percent"], &metrics["memory_bytes"]), (&25.0.into(), &(20 << 20).into()));
}

#[test]
fn a_cut_stream_of_events_is_opened_again() {
    let rig = Rig::<Double>::new();
    let (terminal, server) = (rig.home.terminal(&[]), &rig.backend.server);
    wait_until("it follows events", || server.count(Method::GET, "/events") == 1);
    server.relay.cut();
    wait_until("it follows them again", || server.count(Method::GET, "/events") == 2);
    rig.create("later", &[]);
    terminal.sees_row(&["later", "running"]);
}

#[test]
fn a_provider_with_plain_volumes_refuses_the_other_forms_by_name() {
    let rig = Rig::<Double>::new();
    let url = &rig.backend.server.url;
    rig.home.configure(&format!("[accounts.plain]\nprovider = 'e2b'\ntoken = 'unused'\nurl = '{url}'"));
    for (volume, feature) in
        [("/srv:/a", "a host path"), ("cache/a:/a", "a sub-path"), ("cache:/a:ro", "`:ro`")]
    {
        rig.home
            .fails(&["create", "plain", "--volume", volume], &format!("cannot honour {feature} in --volume"));
    }
    assert_eq!(rig.backend.server.exchanges().len(), 0);
}

#[test]
fn a_mount_that_holds_sandbars_sockets_has_them_covered() {
    let rig = Rig::<Double>::new();
    rig.create("wide", &["--mount", ".."]);
    let empty = rig.home.data().join("run/empty");
    let cover =
        json!({ "Type": "bind", "Source": empty, "Target": "/workspace/sandbar/run", "ReadOnly": true });
    assert_eq!(last_create(&rig)["HostConfig"]["Mounts"][1], cover);
}

#[test]
fn a_protected_mount_asks_for_a_read_only_repository() {
    let rig = Rig::<Double>::new();
    rig.home.make_repository();
    rig.create("safe", &["--mount", "app", "--protect-git"]);
    let (app, body) = (rig.home.path().join("app"), last_create(&rig));
    let expected = json!([
        { "Type": "bind", "Source": app, "Target": "/workspace", "ReadOnly": false },
        { "Type": "bind", "Source": app.join(".git"), "Target": "/workspace/.git", "ReadOnly": true },
    ]);
    assert_eq!(body["HostConfig"]["Mounts"], expected);
    assert!(body["Env"].to_string().contains("user.email=zoe@example.com"), "{body}");
}
