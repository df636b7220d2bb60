//! Finding a login, and what the server's odd answers are taken to mean.

use serde_json::json;

use super::double::login_token;
use super::rig_with;
use crate::support::Fault;

#[test]
fn the_vendors_login_is_found_and_its_variable_wins() {
    let mut rig = rig_with(&["cloudflare"]);
    rig.home.write_config("");
    rig.home.set("POCKETENV_API_URL", &rig.backend.server.url);
    rig.home.write(".pocketenv/token.json", json!({ "token": login_token() }).to_string());
    let list = ["ls", "--account", "pocketenv"];
    assert!(rig.home.ok(&list).contains("cloudflare"));
    rig.home.set("POCKETENV_TOKEN", "wrongly.signed.token");
    rig.home.fails(&list, "token rejected (from POCKETENV_TOKEN)");
}

#[test]
fn an_outage_is_not_blamed_on_the_token() {
    let rig = rig_with(&[]);
    rig.backend.server.fail_all(Fault::json(500, json!({ "error": "InternalServerError" })));
    assert!(!rig.home.fails(&["ls"], "HTTP 500").stderr.contains("token"));
}

#[test]
fn listing_needs_no_profile_and_tolerates_what_is_new() {
    let rig = rig_with(&["tomorrow"]);
    rig.backend.world().lacks_bluesky_profile = true;
    rig.backend.record("tomorrow").status = "HIBERNATING".into();
    let listed = rig.listed("work/tomorrow");
    assert_eq!(
        (&listed["state"], &listed["can"]),
        (&json!("unknown"), &json!(["stop", "delete", "settings"]))
    );
    rig.home.fails(&["stop", "work/tomorrow"], "may be lost");
    assert!(!rig.traffic().contains("getProfile"));
}

#[test]
fn a_failed_listing_is_not_an_empty_one_and_an_odd_record_hides_no_other() {
    let rig = rig_with(&[]);
    let list_gives = |body| {
        rig.backend.server.fail(
            |it| it.uri().path().ends_with("getActorSandboxes"),
            1,
            Fault::json(200, body),
        );
    };
    list_gives(json!({ "sandboxes": [] }));
    rig.home.fails(&["ls"], "unexpected shape");
    list_gives(json!({ "sandboxes": [{ "id": 7 }, { "id": "sbx_1", "name": "whole" }], "total": 2 }));
    assert!(rig.home.fails(&["ls"], "sandbox 1 of the list is unreadable").stdout.contains("whole"));
}

#[test]
fn only_a_real_not_found_means_gone() {
    let rig = rig_with(&["cloudflare"]);
    let wrong_url = Fault::json(404, json!({ "error": "no such route" }));
    rig.backend.server.fail(|it| it.method() == "POST", 1, wrong_url);
    rig.home.fails(&["rm", "work/cloudflare", "--yes"], "HTTP 404");
    rig.backend.server.fail(|it| it.method() == "POST", 1, Fault::Answer(524, Vec::new(), "<html>".into()));
    rig.home.fails(&["stop", "work/cloudflare", "--yes"], "whether it took effect");
}

#[test]
fn a_mistake_in_the_account_names_its_key() {
    let rig = rig_with(&[]);
    rig.add_to_account("backends.daytonna.token = 'x'");
    rig.home.fails(&["ls"], "did you mean `daytona`");
    rig.home
        .configure("[accounts.work]\nprovider = 'pocketenv'\nurl = 'http://127.0.0.1:1'\npublic_key = 'abc'");
    rig.home.fails(&["ls"], "64 hexadecimal digits");
}
