//! `sandbar login`. The test plays the user, and the web app that hands the token over.

use axum::http::Method;
use serde_json::json;

use super::double::{DID, HANDLE, PASSWORD, login_token, signed};
use super::{Rig, client, rig_with};
use crate::support::{Terminal, runtime};

fn logged_out(more_keys: &str) -> Rig {
    let mut rig = rig_with(&["cloudflare"]);
    rig.home.configure(&format!("[accounts.work]\n{}{more_keys}", rig.backend.whereabouts()));
    rig.home.set("BROWSER", "true");
    rig
}

fn config(rig: &Rig) -> String {
    std::fs::read_to_string(rig.home.data().join("config.toml")).unwrap()
}

/// Returns once sandbar waits for the web app, with the URL to which that sends the token.
fn begin_in_browser() -> (Rig, Terminal, String) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let rig = logged_out(&format!("login_port = {port}\n"));
    let terminal = rig.home.terminal(&["login", "work"]);
    terminal.sees("Your handle").keys("@Alice.bsky.social\r").sees("calls_back=true");
    (rig, terminal, format!("http://127.0.0.1:{port}/token"))
}

/// sandbar may be gone before its answer has been read.
fn deliver(url: &str, token: &str) {
    let _ = runtime().block_on(async { client().post(url).json(&json!({ "token": token })).send().await });
}

#[test]
fn a_browser_login_saves_the_token_that_the_web_app_sends() {
    let (rig, mut terminal, url) = begin_in_browser();
    let send = |method| runtime().block_on(async { client().request(method, &url).send().await }).unwrap();
    let preflight = send(Method::OPTIONS);
    assert_eq!(preflight.headers()["access-control-allow-origin"], "*");
    assert_eq!(preflight.headers()["access-control-allow-headers"], "content-type");
    assert_eq!(send(Method::POST).status(), 400);
    deliver(&url, &login_token());
    assert!(terminal.exit().success() && !terminal.written().contains(&login_token()), "{}", terminal.text());
    assert_eq!(rig.home.list().len(), 1);
}

#[test]
fn a_token_for_somebody_else_is_not_saved() {
    let (rig, mut terminal, url) = begin_in_browser();
    deliver(&url, &signed(&json!({ "did": "did:plc:bob" })));
    assert_eq!(terminal.exit().code(), Some(1));
    terminal.sees("a token for bob.test");
    assert!(!config(&rig).contains("token"));
}

#[test]
fn an_identity_without_a_profile_is_confirmed_by_the_user() {
    let (rig, mut terminal, url) = begin_in_browser();
    rig.backend.world().lacks_bluesky_profile = true;
    deliver(&url, &login_token());
    terminal.sees(DID).keys("y\r");
    assert!(terminal.exit().success() && config(&rig).contains(&login_token()), "{}", terminal.text());
}

#[test]
fn a_port_that_is_taken_is_reported_before_the_browser_opens() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let rig = logged_out(&format!("login_port = {}\n", taken.local_addr().unwrap().port()));
    rig.home.terminal(&["login", "work"]).sees("Your handle").keys(HANDLE).keys("\r").sees("cannot listen");
    assert_eq!(rig.traffic(), "");
}

#[test]
fn a_headless_login_takes_an_app_password_and_keeps_only_the_token() {
    let rig = logged_out("");
    let login = |handle: &str, password: &str| {
        rig.home
            .run_with_input(&["login", "work", "--no-browser"], format!("{handle}\n{password}\n").as_bytes())
    };
    let mistakes =
        [("alice", PASSWORD, "not a handle"), (HANDLE, "", "empty"), (HANDLE, "wrong", "check the handle")];
    for (handle, password, words) in mistakes {
        let outcome = login(handle, password);
        assert!(outcome.status == 1 && outcome.stderr.contains(words), "{outcome:?}");
        assert!(!config(&rig).contains("token"));
    }
    let outcome = login(HANDLE, PASSWORD);
    assert_eq!((outcome.status, rig.home.list().len()), (0, 1), "{outcome:?}");
    assert!(![config(&rig), rig.home.logs_and_state(), outcome.stderr].concat().contains(PASSWORD));
}
