//! Every kind of file that sandbar stores.

use std::process::Stdio;

use serde_json::Value;

use super::{CREATE_WITH_EVERY_FLAG, assert_pinned, home_with_repository, id_of, run_all};
use crate::behaviour::Rig;
use crate::dashboard::{home_with, one_pane};
use crate::providers::cloudflare::Cloudflare;
use crate::providers::deno::Deno;
use crate::providers::pocketenv::Pocketenv;
use crate::providers::sealos;
use crate::support::{Home, eventually, wait_until};

/// The path and the content of each file, once it exists.
fn stored(home: &Home, paths: &[&str]) -> String {
    let read = |path: &&str| {
        let content = eventually(path, || std::fs::read_to_string(home.data().join(path)));
        format!("{path}\n{content}\n")
    };
    paths.iter().map(read).collect()
}

#[test]
fn a_local_sandbox_and_what_its_preset_has_left() {
    let home = home_with_repository();
    home.configure("[presets.works]\nlaunch = 'top'\n[presets.fails]\nsetup = 'false'");
    run_all(&home, &[&format!("{CREATE_WITH_EVERY_FLAG} --preset works")]);
    home.fails(&["setup", "box", "--preset", "fails"], "status 1");
    let id = id_of(&home, "local/box");
    let record = format!("sandboxes/{id}/sandbox.json");
    let files = [
        &*record,
        &format!("state/launch-local-{id}.json"),
        &format!("state/setup-local-{id}.json"),
        &format!("state/commands-local-{id}.json"),
    ];
    assert_pinned("local", &home, &[&id], &stored(&home, &files));
}

#[test]
fn the_workspace() {
    let (home, terminal) = one_pane();
    terminal.prefixed("|").sees("┬").ask("echo here");
    terminal.prefixed(",").keys("my tab\r").sees("1 my tab");
    terminal.quit();
    home.stop_server();
    assert_pinned("sessions", &home, &[&id_of(&home, "local/box")], &stored(&home, &["state/sessions.json"]));
}

#[test]
fn the_record_of_a_copy() {
    let home = home_with(&["box"]);
    let mut writing = home.command(&["fs", "write", "box:file"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut record = eventually("the copy has a part", || {
        let entry = home.data().join("state/copies").read_dir().ok().and_then(|mut all| all.next()?.ok());
        let bytes = std::fs::read(entry.ok_or("no record")?.path()).unwrap();
        let record: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if record["parts"][0].is_object() { Ok(record) } else { Err("no part") }
    });
    drop(writing.stdin.take());
    assert!(writing.wait().unwrap().success());
    // A path is stored as its bytes, and this one has a random name.
    record["parts"][0]["folder"]["Unix"].as_array_mut().unwrap().truncate(5);
    assert_pinned("copy", &home, &[&id_of(&home, "local/box")], &record.to_string());
}

#[test]
fn the_record_of_a_sandboxs_work() {
    let home = crate::work::project();
    run_all(&home, &["create local/box --from src --env A=b --preset shell"]);
    home.inside("box", "echo work > work; git branch side $(git commit-tree -m x HEAD^{tree})");
    run_all(&home, &["push box", "pull box --apply"]);
    let id = id_of(&home, "local/box");
    let work = home.json(&["work", "--json"])[0]["id"].as_str().unwrap().to_owned();
    assert_pinned(
        "work",
        &home,
        &[&id, &work],
        &stored(&home, &[&format!("state/work/local@{id}@{work}.json")]),
    );
}

#[test]
fn the_last_list_and_pocketenvs_choices() {
    let rig = Rig::<Pocketenv>::new();
    let sandbox = rig.create("box", &[]);
    run_all(&rig.home, &[&format!("settings {sandbox} set keep-alive yes")]);
    let _dashboard = rig.home.terminal(&[]);
    wait_until("the list is saved", || rig.home.has_saved("\"running\""));
    let files = stored(&rig.home, &["state/list-pocketenv-work.json", "state/pocketenv.json"]);
    assert_pinned("pocketenv", &rig.home, &[&id_of(&rig.home, &sandbox)], &files);
}

#[test]
fn cloudflares_sandboxes() {
    let rig = Rig::<Cloudflare>::new();
    let sandbox = rig.create("box", &["--volume", "WORK_BUCKET/team:/data:ro"]);
    run_all(&rig.home, &["expose box 8080 --name demo", "snapshot take box --name first"]);
    let files = stored(&rig.home, &["state/cloudflare.json"]);
    assert_pinned("cloudflare", &rig.home, &[&id_of(&rig.home, &sandbox)], &files);
}

#[test]
fn denos_deadlines_and_urls() {
    let rig = Rig::<Deno>::new();
    let sandbox = rig.create("box", &["--ttl", "10m"]);
    let url = rig.home.ok(&["expose", &sandbox, "8000"]);
    let id = id_of(&rig.home, &sandbox);
    let files = stored(&rig.home, &[&format!("state/deno/{id}.json")]).replace(&url, "[url]");
    assert_pinned("deno", &rig.home, &[&id], &files);
}

#[test]
fn sealoss_deadlines_and_host_keys() {
    let rig = Rig::<sealos::Double>::new();
    let sandbox = rig.create("box", &["--ttl", "10m"]);
    rig.open(&sandbox).quit();
    let files = stored(&rig.home, &["state/sealos-deadlines-work.json", "state/ssh-host-keys.json"]);
    assert_pinned("sealos", &rig.home, &[], &files);
}
