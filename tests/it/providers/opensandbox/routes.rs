//! The two ways to a sandbox: direct, and through the server's proxy.

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderMap, Method};
use axum::response::Redirect;
use axum::routing::get;

use super::OnDocker;
use crate::behaviour::ports::Forwarded;
use crate::behaviour::{Backend, Rig};
use crate::support::{Fault, Server};

fn without_a_choice_of_route() -> Rig<OnDocker> {
    let rig = Rig::<OnDocker>::new();
    let account = rig.backend.account().replace("use_server_proxy = true\n", "");
    rig.home.configure(&format!("[accounts.work]\n{account}"));
    rig
}

fn is_direct(request: &Request) -> bool {
    request.uri().path().starts_with("/gateway")
}

/// What a site's redirect, its page that shows a login, and a `HEAD` for that page give through a forward.
fn browse(rig: &Rig<OnDocker>, sandbox: &str) -> [String; 3] {
    let show =
        async |headers: HeaderMap| format!("{:?} {:?}", headers.get("cookie"), headers.get("authorization"));
    let site = Server::start(Router::new().route("/old", get(Redirect::to("/new"))).route("/new", get(show)));
    let terminal = rig.home.terminal(&["forward", sandbox, &format!("0:{}", site.relay.address.port())]);
    let forward = Forwarded::shown_by(&terminal);
    let headers = format!("{}Cookie: a=b\r\nAuthorization: Basic c\r\n", forward.host());
    ["GET /old", "GET /new", "HEAD /new"].map(|line| {
        let answer = String::from_utf8(forward.exchange(line, &headers, b"")).unwrap();
        answer.replace(&format!("http://127.0.0.1:{}", forward.0), "")
    })
}

#[test]
fn the_direct_route_comes_first_and_carries_logins() {
    let rig = without_a_choice_of_route();
    let [redirect, page, head] = browse(&rig, &rig.create("site", &[]));
    assert!(redirect.contains("location: /new\r\n"), "{redirect}");
    assert!(page.ends_with(r#"Some("a=b") Some("Basic c")"#), "{page}");
    assert!(head.contains(" 200 "), "{head}");
}

#[test]
fn the_proxy_serves_where_the_direct_route_is_silent_and_its_redirects_are_mended() {
    let rig = without_a_choice_of_route();
    rig.backend.server.fail(is_direct, usize::MAX, Fault::Hang);
    let sandbox = rig.create("site", &[]);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "echo", "proxied"]), "proxied");
    let [redirect, page, _] = browse(&rig, &sandbox);
    assert!(redirect.contains("location: /new\r\n"), "{redirect}");
    assert!(page.ends_with("None None"), "{page}");
}

#[test]
fn a_server_that_gives_execd_a_token_is_reached_directly() {
    let rig = without_a_choice_of_route();
    rig.backend.cluster.lock().signs_tokens = true;
    let sandbox = rig.create("guarded", &[]);
    assert_eq!(rig.open(&sandbox).ask("echo direct"), "direct");
    assert!(browse(&rig, &sandbox)[1].contains("a=b"));
    rig.backend.server.fail(is_direct, usize::MAX, Fault::Answer(500, Vec::new(), "no route".into()));
    rig.home.fails(&["exec", &sandbox, "--", "true"], "no route");
    rig.home.fails(&["endpoints", &sandbox, "3000"], "no route");
}

#[test]
fn looking_sends_execd_nothing_until_the_user_asks() {
    let rig = without_a_choice_of_route();
    let sandbox = rig.create("editor", &["--image", "opensandbox/vscode:1"]);
    let log = rig.home.ok(&["logs", &sandbox]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees("port 8080").sees("i reads it");
    assert_eq!(rig.home.ok(&["logs", &sandbox]), log);
    terminal.keys("i").sees("listening");
    assert!(rig.backend.server.count(Method::POST, "/command") > 0);
}
