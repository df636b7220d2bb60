//! Vercel Sandbox, against a double.

mod cloud;
mod commands;
mod double;
mod interop;
mod interruptions;
mod sessions;

use axum::extract::Request;
use axum::http::Method;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

pub use self::double::Vercel;
use self::double::{PROJECT, TEAM, UNPAID_TEAM};
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::{Fault, Home};

crate::behaviour_suite!(Vercel);

fn answer(status: u16) -> Fault {
    Fault::Answer(status, Vec::new(), String::new())
}

fn is_about(part: &'static str) -> impl Fn(&Request) -> bool {
    move |request| request.uri().to_string().contains(part)
}

/// An account that has only a URL, and a sandbox `found` in the linked project.
fn without_login() -> (Home, Vercel) {
    let (home, vercel) = (Home::new(), Vercel::start());
    home.configure(&format!("[accounts.work]\n{}", vercel.bare_account()));
    vercel.seed(&["found".into()]);
    (home, vercel)
}

#[test]
fn the_clis_login_and_a_linked_folder_are_found_and_left_alone() {
    let (home, _vercel) = without_login();
    home.write(".vercel/project.json", json!({ "orgId": TEAM, "projectId": PROJECT }).to_string());
    home.fails(&["ls"], "VERCEL_AUTH_TOKEN");
    let file = home.write(".now/auth.json", r#"{"token":"expired","refreshToken":"r"}"#);
    home.fails(&["ls"], "token rejected (from ~/.now/auth.json); `vercel login`");
    assert!(std::fs::read_to_string(file).unwrap().contains("expired"));
    home.write(".now/auth.json", json!({ "token": TOKEN }).to_string());
    assert_eq!(home.list()[0]["name"], "found");
}

#[test]
fn a_login_that_was_logged_out_makes_no_account() {
    let home = Home::new();
    home.write_config("");
    home.write(".now/auth.json", "{}");
    home.fails(&["ls", "--account", "vercel"], "there is no account `vercel`");
}

#[test]
fn variables_or_an_oidc_tokens_claims_choose_the_project() {
    let (mut home, vercel) = without_login();
    let claims =
        BASE64_URL_SAFE_NO_PAD.encode(json!({ "owner_id": TEAM, "project_id": PROJECT }).to_string());
    vercel.cloud.lock().token = format!("e30.{claims}.signature");
    home.set("VERCEL_OIDC_TOKEN", &vercel.cloud.lock().token);
    home.set("VERCEL_PROJECT_ID", "prj_other");
    assert_eq!(home.list().len(), 1);

    vercel.cloud.lock().token = TOKEN.into();
    home.set("VERCEL_TOKEN", TOKEN);
    home.fails(&["ls"], "the team team_1 has no project prj_other");
    home.set("VERCEL_PROJECT_ID", PROJECT);
    assert_eq!(home.list().len(), 1);
    home.set("VERCEL_TEAM_ID", "team_other");
    home.fails(&["ls"], "You do not have access to this team");
}

#[test]
fn the_default_project_is_made_by_a_create_and_not_by_a_list() {
    let (mut home, vercel) = without_login();
    home.set("VERCEL_AUTH_TOKEN", TOKEN);
    assert_eq!((home.list().len(), vercel.cloud.lock().projects.len()), (0, 1));
    home.ok(&["create", "work/first"]);
    home.ok(&["create", "work/second"]);
    assert_eq!(vercel.cloud.lock().projects, [PROJECT, "vercel-sandbox-default-project"]);
    assert_eq!(home.list().len(), 2);
}

#[test]
fn a_default_team_that_refuses_gives_way_to_the_users_hobby_team() {
    let (mut home, vercel) = without_login();
    home.set("VERCEL_AUTH_TOKEN", TOKEN);
    home.set("VERCEL_PROJECT_ID", PROJECT);
    for team in [UNPAID_TEAM, "team_closed"] {
        vercel.cloud.lock().default_team = team.into();
        assert_eq!(home.list()[0]["name"], "found");
    }
    home.set("VERCEL_TEAM_ID", UNPAID_TEAM);
    home.fails(&["ls"], "unpaid invoice");
}

#[test]
fn resting_on_a_row_runs_no_command() {
    let rig = Rig::<Vercel>::new();
    rig.create("billed", &["--port", "3000"]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees("port 3000").sees_row(&["usage", "i reads it"]);
    // With the port gone, the probe has no URL to try.
    rig.home.ok(&["unexpose", "work/billed", "3000"]);
    assert_eq!(rig.backend.cloud.lock().commands.len(), 0);
    terminal.keys("i").sees("listening").sees_row(&["cpu", "%"]);
    assert_eq!(rig.backend.cloud.lock().commands.len(), 2);
}

#[test]
fn flags_reach_the_request_and_impossible_ones_are_refused() {
    let rig = Rig::<Vercel>::new();
    let flags = "--cpu 4 --env K=v --label a=b --port 3000 --allow-host example.org --volume data:/data --ttl 10m \
        --repo https://example.test/r.git --option region=fra1 --option snapshotExpiration=never";
    let sandbox = rig.create("full", &flags.split(' ').collect::<Vec<_>>());
    let expected = json!({
        "projectId": PROJECT, "name": "full", "resources": { "vcpus": 4 }, "env": { "K": "v" }, "tags": { "a": "b" },
        "ports": [3000], "networkPolicy": { "allow": ["example.org"] }, "timeout": 600_000, "region": "fra1",
        "mounts": { "/data": { "drive": "data", "mode": "read-write" } }, "persistent": true,
        "source": { "type": "git", "url": "https://example.test/r.git" },
        "snapshotExpiration": 0, "keepLastSnapshots": { "count": 10, "deleteEvicted": false },
    });
    let sent = rig.backend.server.exchanges().into_iter().find(|it| it.method == Method::POST).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&sent.body).unwrap(), expected);
    assert_eq!(rig.listed(&sandbox)["memory_bytes"], 8_u64 << 30);

    rig.home.fails(&["create", "work/a.b"], "no `.`");
    rig.home.fails(&["create", "work/snapshots"], "keeps the name");
    rig.home.fails(&["create", "work", "--cpu", "0.5"], "whole CPUs");
    rig.home.fails(&["create", "work", "--memory", "1g"], "cannot honour --memory");
    rig.home.fails(&["create", "work", "--snapshot", "s", "--image", "i"], "neither");
    rig.home.fails(&["create", "work", "--option", "keepLastSnapshots=11"], "from 1 to 10");
    assert_eq!(rig.backend.server.count(Method::POST, "/v3/sandboxes"), 1);
}

#[test]
fn a_resume_is_sent_only_on_request_and_only_once() {
    let rig = Rig::<Vercel>::new();
    let (sandbox, server) = (rig.create("billed", &[]), &rig.backend.server);
    let terminal = rig.open(&sandbox);
    rig.home.ok(&["stop", &sandbox]);
    terminal.sees_no("reconnecting").sees("stopp");
    rig.home.fails(&["extend", &sandbox, "5m"], "no deadline");
    rig.home.fails(&["snapshot", "take", &sandbox, "--yes"], "it is stopped");
    assert_eq!(server.count(Method::GET, "resume=true"), 0);

    server.fail(is_about("resume=true"), 1, answer(503));
    rig.home.fails(&["start", &sandbox], "503");
    assert_eq!(
        (server.count(Method::GET, "resume=true"), &rig.listed(&sandbox)["state"]),
        (1, &json!("stopped"))
    );
}

#[test]
fn stopping_what_is_not_persistent_is_confirmed_as_a_loss() {
    let rig = Rig::<Vercel>::new();
    let sandbox = rig.create("fleeting", &["--option", "persistent=false"]);
    rig.home.fails(&["stop", &sandbox], "files and processes are lost");
    rig.home.ok(&["stop", &sandbox, "--yes"]);
    rig.home.fails(&["start", &sandbox], "no snapshot left");
}

#[test]
fn every_state_is_reported_truly() {
    let rig = Rig::<Vercel>::new();
    rig.backend.seed(&["odd".into()]);
    for (theirs, ours) in [("snapshotting", "stopping"), ("aborted", "failed"), ("migrating", "unknown")] {
        rig.backend.cloud.lock().sandboxes.get_mut("odd").unwrap().status = theirs;
        let listed = rig.listed("work/odd");
        assert_eq!((&listed["state"], &listed["expires_at"]), (&json!(ours), &Value::Null));
    }
}

#[test]
fn exposing_one_port_keeps_the_others_and_hides_the_platforms() {
    let rig = Rig::<Vercel>::new();
    let sandbox = rig.create("served", &["--port", "3000"]);
    let ports = || {
        let listed: Vec<Value> =
            serde_json::from_str(&rig.home.ok(&["endpoints", &sandbox, "--json"])).unwrap();
        listed.iter().map(|it| it["port"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert!(rig.home.ok(&["expose", &sandbox, "8080"]).ends_with("-8080.vercel.test/"));
    assert_eq!(ports(), [3000, 8080]);
    rig.home.ok(&["unexpose", &sandbox, "3000"]);
    assert_eq!(ports(), [8080]);
}

#[test]
fn a_clean_exit_has_no_code_and_is_still_a_status() {
    let rig = Rig::<Vercel>::new();
    let outcome = rig.home.run_with_input(&["shell", &rig.create("clean", &[])], b"true\n");
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
}

#[test]
fn a_snapshot_that_matters_is_not_deleted_by_the_way() {
    let rig = Rig::<Vercel>::new();
    rig.backend.add(json!({ "name": "tight", "keepLastSnapshots": { "count": 1 } }));
    rig.home.fails(&["snapshot", "take", "work/tight"], "stops it, and may delete its oldest snapshot");
    rig.home.fails(&["snapshot", "take", "work/tight", "--name", "n", "--yes"], "no names for snapshots");
    let id = rig.home.ok(&["snapshot", "take", "work/tight", "--yes"]);
    assert_eq!(rig.listed("work/tight")["state"], "stopped");
    rig.home.fails(&["snapshot", "rm", "work/tight", &id, "--yes"], "the stopped sandbox's own files");
    rig.home.ok(&["snapshot", "restore", "work/tight", &id, "--yes"]);
    assert_eq!(rig.listed("work/tight")["state"], "stopped");

    rig.home.ok(&["start", "work/tight"]);
    rig.home.fails(&["snapshot", "restore", "work/tight", &id, "--yes"], "stopping it would delete that one");
    assert_eq!(rig.listed("work/tight")["state"], "running");
}

#[test]
fn snapshots_outlive_their_sandbox_unless_the_account_says_otherwise() {
    let rig = Rig::<Vercel>::new();
    for (name, setting, survives) in [("a", "", true), ("b", "delete_snapshots = true", false)] {
        rig.home.configure(&format!("[accounts.work]\n{}{setting}", rig.backend.account()));
        let sandbox = rig.create(name, &[]);
        let id = rig.home.ok(&["snapshot", "take", &sandbox, "--yes"]);
        rig.home.ok(&["rm", &sandbox, "--yes"]);
        assert_eq!(rig.backend.cloud.lock().snapshot(&id).is_some(), survives);
    }
}

#[test]
fn a_large_file_is_fetched_without_a_command_to_spoil_it() {
    let rig = Rig::<Vercel>::new();
    let (sandbox, content) =
        (rig.create("stocked", &[]), (0..300_000).map(|_| fastrand::u8(..)).collect::<Vec<_>>());
    let machine = rig.backend.cloud.lock().sandboxes["stocked"].machine();
    std::fs::write(machine.home().join("blob"), &content).unwrap();
    rig.home.ok(&["cp", &format!("{sandbox}:blob"), "copy"]);
    assert!(std::fs::read(rig.home.path().join("copy")).unwrap() == content);
    assert_eq!(rig.backend.server.count(Method::POST, "/fs/read"), 1);
}

#[test]
fn every_page_of_snapshots_is_listed_and_a_repeating_cursor_ends() {
    let rig = Rig::<Vercel>::new();
    let sandbox = rig.create("hoard", &[]);
    for _ in 0..51 {
        let mut cloud = rig.backend.cloud.lock();
        let session = cloud.sandboxes["hoard"].session.clone();
        assert!(cloud.stop(&session, true).is_ok() && cloud.resume("hoard").is_ok());
    }
    assert_eq!(rig.home.ok(&["snapshot", "ls", &sandbox]).lines().skip(1).count(), 51);
    let endless = json!({ "snapshots": [], "pagination": { "next": "again" } }).to_string();
    rig.backend.server.fail(is_about("/snapshots"), usize::MAX, Fault::Answer(200, Vec::new(), endless));
    rig.home.fails(&["snapshot", "ls", &sandbox], "does not end");
}
