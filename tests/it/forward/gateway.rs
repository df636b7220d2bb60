//! The reverse proxy, against a gateway that serves a port below a path, and only with the right headers.

use std::sync::Arc;

use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::fake_browser;
use crate::behaviour::ports::Forwarded;
use crate::support::{Home, Server, wait_until};

const SECRET: &str = "gateway-secret";

type Shared = Arc<Mutex<&'static str>>;

struct Rig {
    home: Home,
    gateway: Server,
    _control: Server,
    state: Shared,
}

fn describe(state: &Shared) -> Value {
    json!({
        "sandboxID": "box", "state": *state.lock(), "endAt": "2100-01-01T00:00:00Z", "trafficAccessToken": SECRET,
        "network": { "allowPublicTraffic": false }, "lifecycle": { "onTimeout": "pause", "autoResume": true },
    })
}

async fn echo(mut socket: WebSocket) {
    while let Some(Ok(message)) = socket.recv().await
        && socket.send(message).await.is_ok()
    {}
}

fn rig() -> Rig {
    let state = Arc::new(Mutex::new("running"));
    let one = async |State(state): State<Shared>| Json(describe(&state));
    let control = Router::new()
        .route("/v2/sandboxes", get(async |State(state): State<Shared>| Json([describe(&state)])))
        .route("/sandboxes/box", get(one))
        .route("/sandboxes/box/connect", post(one));
    let guard = async |request: Request, next: Next| {
        if request.headers().get("e2b-traffic-access-token").is_some_and(|token| token == SECRET) {
            next.run(request).await
        } else {
            StatusCode::UNAUTHORIZED.into_response()
        }
    };
    let site = Router::new()
        .route("/site/", get(async || "front page").post(async |body: bytes::Bytes| body))
        .route("/site/old", get(async || Redirect::to("/site/new?a=b")))
        .route("/site/socket", get(async |upgrade: WebSocketUpgrade| upgrade.on_upgrade(echo)));
    let (control, gateway) =
        (Server::start(control.with_state(state.clone())), Server::start(site.layer(from_fn(guard))));
    let home = Home::new();
    home.configure(&format!(
        "[accounts.work]\nprovider = 'e2b'\ntoken = 'key'\nurl = '{}'\nsandbox_url = '{}/site'",
        control.url, gateway.url
    ));
    Rig { home, gateway, _control: control, state }
}

impl Rig {
    fn last_headers(&self) -> HeaderMap {
        self.gateway.exchanges().pop().unwrap().headers
    }
}

#[test]
fn a_browser_reaches_an_endpoint_that_needs_a_header() {
    let rig = rig();
    let terminal = rig.home.terminal(&["forward", "work/box", "0:3000"]);
    let forward = Forwarded::shown_by(&terminal);
    assert!(forward.get("/").ends_with("front page"));
    assert!(forward.get("/old").contains(&format!("location: http://127.0.0.1:{}/new?a=b\r\n", forward.0)));
    forward.echoes_on_a_websocket();

    let headers =
        format!("{}Origin: http://127.0.0.1:{}\r\nE2B-Sandbox-Port: 1\r\n", forward.host(), forward.0);
    let body: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(1 << 20).collect();
    assert!(forward.exchange("POST /", &headers, &body).ends_with(&body));
    assert_eq!(rig.last_headers()["origin"], rig.gateway.url);
    assert_eq!(rig.last_headers().get_all("e2b-sandbox-port").into_iter().collect::<Vec<_>>(), ["3000"]);
    assert!(!terminal.written().contains(SECRET));
}

#[test]
fn another_sites_requests_never_get_the_header() {
    let rig = rig();
    let terminal = rig.home.terminal(&["forward", "work/box", "0:3000"]);
    let forward = Forwarded::shown_by(&terminal);
    let own = forward.host();
    for headers in
        [format!("Host: other.test:{}\r\n", forward.0), format!("{own}Origin: http://other.test\r\n")]
    {
        assert!(forward.exchange("GET /", &headers, b"").starts_with(b"HTTP/1.0 403"), "{headers}");
    }
    assert!(forward.get("/%2e%2e/admin").contains("leads out of the endpoint"));
    terminal.sees("refused a request");
    assert!(rig.gateway.exchanges().is_empty());
}

#[test]
fn a_page_that_keeps_asking_leaves_a_paused_sandbox_alone() {
    let rig = rig();
    let terminal = rig.home.terminal(&["forward", "work/box", "0:3000"]);
    let forward = Forwarded::shown_by(&terminal);
    *rig.state.lock() = "paused";
    wait_until("the pause is noticed", || forward.get("/").contains("it is paused"));
    let asked = rig.gateway.exchanges().len();
    assert!(forward.get("/").contains(" 502 "));
    assert_eq!(rig.gateway.exchanges().len(), asked);
    *rig.state.lock() = "running";
    assert!(forward.get("/").ends_with("front page"));
}

#[test]
fn the_dashboard_opens_such_an_endpoint_through_a_forward() {
    let (mut rig, port) = (rig(), crate::behaviour::ports::free_port());
    let opened = fake_browser(&mut rig.home);
    let terminal = rig.home.terminal(&[]);
    terminal.sees("1 sandbox").keys("o").sees("Open which port of").keys(format!("{port}\r")).sees("opening");
    let forward = Forwarded::shown_by(&terminal);
    assert_eq!(opened(), format!("http://127.0.0.1:{}/\n", forward.0));
    assert!(forward.get("/").ends_with("front page"));
    assert!(!terminal.written().contains(SECRET) && !rig.home.logs_and_state().contains(SECRET));
}
