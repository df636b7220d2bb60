//! Giving a port a URL from the dashboard, and code-server's password.

use axum::routing::get;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::fake_browser;
use crate::behaviour::Rig;
use crate::providers::pocketenv::Pocketenv;
use crate::support::{Home, Server, wait_until};

#[test]
fn the_dashboard_exposes_only_with_consent_and_takes_it_back() {
    let mut rig = Rig::<Pocketenv>::new();
    rig.backend.world().add("web", "cloudflare");
    let opened = fake_browser(&mut rig.home);
    let exposed = || rig.backend.record("web").rows("port").len();
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["web", "running"]).keys("E").sees("may be open to anybody");
    terminal
        .keys("8080\r")
        .sees("exposed port 8080 at https://8080-")
        .sees_row(&["port 8080  https://8080-"]);
    assert_eq!(exposed(), 1);
    terminal.keys(":unexpose\r").sees("▸ port 8080").keys("\r").sees("port 8080 is no longer exposed");

    terminal.keys("C").sees("▸ code-server").sees("may be open to anybody");
    assert_eq!(exposed(), 0);
    terminal.keys("\r");
    assert_eq!(opened().trim(), rig.home.ok(&["endpoints", "work/web", "code-server"]));
}

#[test]
fn a_password_is_copied_and_never_drawn() {
    const PASSWORD: &str = "open-sesame-0123";
    let devbox = json!({
        "name": "web", "state": { "spec": "Running", "phase": "Running" },
        "codeServerGateway": { "url": "https://code.localhost", "password": PASSWORD },
    });
    let answer = |data| get(async move || Json(json!({ "code": 200, "data": data })));
    let routes = Router::new()
        .route("/api/v1/devbox", answer(json!({ "items": [devbox] })))
        .route("/api/v1/devbox/web", answer(devbox));
    let (mut home, server) = (Home::new(), Server::start(routes));
    home.configure(&format!("[accounts.work]\nprovider = 'sealos'\ntoken = 'key'\nurl = '{}'", server.url));
    let opened = fake_browser(&mut home);
    let terminal = home.terminal(&[]);
    terminal.sees("code-server, password").keys("C").sees("Y copies its password");
    assert_eq!(opened(), "https://code.localhost/\n");

    terminal.keys("Y").sees("copied the password of code-server");
    let copy = format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(PASSWORD));
    wait_until("it is copied", || terminal.written().contains(&copy));
    assert!(!(terminal.written() + &home.logs_and_state()).contains("sesame"));
}
