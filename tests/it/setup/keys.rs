//! The broker, against a service on loopback that quotes whatever it is sent.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::{any, post};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::scripting::mcp::Client;
use crate::support::{Home, Server, tls};

const KEY: &str = "made-up-key-0123456789/abcdef";

fn quote(headers: &HeaderMap) -> String {
    let named = ["authorization", "x-api-key"].into_iter().filter_map(|name| headers.get(name));
    named.map(|value| value.to_str().unwrap()).collect()
}

fn service() -> Server {
    let in_pieces = async |headers: HeaderMap| {
        let pieces = stream::iter(quote(&headers).into_bytes()).then(async |byte| {
            tokio::task::yield_now().await;
            std::io::Result::Ok(vec![byte])
        });
        ([("x-quoted", quote(&headers))], Body::from_stream(pieces))
    };
    let routes = Router::new()
        .route("/api/pieces", any(in_pieces))
        .route("/api/echo", post(async |body: Body| Body::from_stream(body.into_data_stream())))
        .route("/api/moved", any(Redirect::temporary("/elsewhere")))
        .route("/api/packed", any(async |headers: HeaderMap| ([("content-encoding", "x")], quote(&headers))))
        .route(
            "/api/rejected",
            any(async |it: HeaderMap| (StatusCode::UNAUTHORIZED, quote(&it)[..20].to_owned())),
        );
    Server::start(routes.fallback(async |headers: HeaderMap| quote(&headers)))
}

fn user_of(service: &Server, more: &str) -> Home {
    let mut home = Home::new();
    home.set("SEARCH_KEY", KEY);
    home.configure(&format!(
        "[secrets.search]\nurl = '{}/api'\nheader = 'authorization: Bearer {{}}'\n\
        token_env = 'SEARCH_KEY'\nenv = 'SEARCH_KEY'\nurl_env = 'SEARCH_URL'\n{more}",
        service.url
    ));
    home
}

fn ask(home: &Home, sandbox: &str, rest: &str) -> String {
    home.inside(
        sandbox,
        &format!(r#"curl -si --path-as-is -H "authorization: Bearer $SEARCH_KEY" $SEARCH_URL{rest}"#),
    )
}

fn last_key(service: &Server) -> String {
    quote(&service.exchanges().last().unwrap().headers)
}

#[test]
fn a_key_is_used_under_every_network_and_found_nowhere() {
    let service = service();
    let home = user_of(&service, "");
    for network in ["private", "none", "host"] {
        home.ok(&["create", &format!("local/{network}"), "--secret", "search", "--network", network]);
        for _ in 0..2 {
            let answer = ask(&home, network, "/pieces?q=1");
            assert_eq!(answer.matches(&format!("Bearer {}", "*".repeat(KEY.len()))).count(), 2, "{answer}");
            assert_eq!(last_key(&service), format!("Bearer {KEY}"));
            assert_eq!(service.exchanges().last().unwrap().uri, "/api/pieces?q=1");
            home.assert_hidden(network, KEY);
            let address = home.inside(network, "echo $SEARCH_URL");
            home.ok(&["stop", network]);
            home.ok(&["start", network]);
            assert_eq!(home.inside(network, "echo $SEARCH_URL"), address);
        }
        assert!(home.ok(&["logs", network]).contains("search: GET /pieces 200"));
    }
    let through_broker = format!("curl -s -x ${{SEARCH_URL%/*}} {}/direct", service.url);
    assert!(home.inside("none", &through_broker).contains("no secret at that address"));
    assert!(home.inside("host", "curl -s ${SEARCH_URL%/*/*}/search/x").contains("no secret at that address"));
    home.ok(&["create", "local/other"]);
    let address = home.inside("private", "echo $SEARCH_URL");
    home.inside("other", &format!("curl -s {address}/stolen; curl -s --noproxy '*' {address}/stolen"));
    assert!(service.exchanges().iter().all(|it| it.uri.path() == "/api/pieces"));
}

#[test]
fn a_key_goes_nowhere_else_and_comes_back_in_no_form() {
    let service = service();
    let home = user_of(&service, "");
    home.ok(&["create", "local/box", "--secret", "search", "--network", "none"]);
    for path in ["/../admin", "/%2e%2e/admin", "/a/..%2f..%2fadmin", "/..\\;/admin", "/x -X TRACE"] {
        assert!(ask(&home, "box", path).starts_with("HTTP/1.1 403"), "{path}");
    }
    assert!(service.exchanges().is_empty());
    assert!(ask(&home, "box", "/moved").starts_with("HTTP/1.1 307"));
    assert_eq!(service.exchanges().len(), 1);
    let rejected = ask(&home, "box", "/rejected");
    assert!(rejected.starts_with("HTTP/1.1 401") && !rejected.contains(&KEY[..8]), "{rejected}");
    assert!(ask(&home, "box", "/packed").starts_with("HTTP/1.1 502"));
    ask(
        &home,
        "box",
        "/x -H 'range: bytes=0-9' -H 'host: other.test' -H 'accept-encoding: gzip' -H 'x-own: kept'",
    );
    let headers = service.exchanges().pop().unwrap().headers;
    assert!(!headers.contains_key("range") && service.url.ends_with(headers["host"].to_str().unwrap()));
    assert_eq!(
        (&headers["accept-encoding"], &headers["x-own"]),
        (&"identity".parse().unwrap(), &"kept".parse().unwrap())
    );
}

#[test]
fn both_bodies_stream() {
    let service = service();
    let home = user_of(&service, "");
    home.ok(&["create", "local/box", "--secret", "search"]);
    let script = r#"exec 3<>/dev/tcp/127.0.0.2/61080
        printf 'POST /search/echo HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n\r\n' >&3
        cat <&3 & while read -r line; do printf '%x\r\n%s\n\r\n' $((${#line} + 1)) "$line" >&3; done; kill $!"#;
    let mut command = home.command(&["exec", "box", "--", "bash", "-c", script]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for line in ["first", "second"] {
        writeln!(child.stdin.as_ref().unwrap(), "{line}").unwrap();
        assert!(answers.any(|answer| answer.unwrap() == line));
    }
    child.wait().unwrap();
}

#[test]
fn a_changed_key_takes_effect_and_a_missing_one_is_named() {
    let service = tls::with_secure_servers(service);
    let mut home = user_of(&service, "");
    home.set("SSL_CERT_FILE", home.write("authority.pem", tls::certificate()).display());
    home.ok(&["create", "local/box", "--secret", "search"]);
    home.fails(&["settings", "box", "set", "variable", "K", KEY], "would give the secret search away");
    home.set("SEARCH_KEY", "second-made-up-key");
    ask(&home, "box", "/x");
    assert_eq!(last_key(&service), "Bearer second-made-up-key");

    home.variables.remove("SEARCH_KEY");
    assert!(ask(&home, "box", "/x").starts_with("HTTP/1.1 200"), "it keeps the key that it has");
    home.fails(
        &["create", "local/never", "--secret", "search"],
        "the secret search: no token from SEARCH_KEY",
    );
    home.ok(&["stop", "box"]);
    home.ok(&["start", "box"]);
    assert!(ask(&home, "box", "/x").contains("the search key could not be read"));
    home.fails(&["settings", "box", "apply"], "no token from SEARCH_KEY");
    home.set("SEARCH_KEY", KEY);
    home.ok(&["settings", "box", "apply"]);
    home.variables.remove("SEARCH_KEY");
    ask(&home, "box", "/x");
    assert_eq!(last_key(&service), format!("Bearer {KEY}"));
    assert_eq!(home.list().len(), 1);
}

#[test]
fn what_would_give_a_key_away_is_refused_before_anything_is_created() {
    let service = service();
    let mut home = user_of(&service, "");
    home.set("ANTHROPIC_AUTH_TOKEN", "sk-ant-oat01-made-up");
    let leak = format!("OTHER=x{KEY}");
    let cases: [(&[&str], &str); 6] = [
        (&["--secret", "search", "--env", "SEARCH_KEY"], "would give the secret search away"),
        (&["--secret", "search", "--env", &leak], "OTHER would give"),
        (&["--secret", "search", "--env", "SEARCH_URL=x"], "given twice"),
        (&["--secret", "search", "--unconfined"], "no key can be kept from it"),
        (&["--secret", "anthropic"], "a subscription's login"),
        (&["--secret", "serch"], "did you mean `search`"),
    ];
    for (flags, words) in cases {
        assert!(!home.fails(&[&["create", "local/box"], flags].concat(), words).stderr.contains(KEY));
    }
    assert!(home.list().is_empty());
    for (table, words) in [
        ("url = 'http://example.com'", "only to this machine"),
        ("url = 'https://example.com'\nheader = 'authorization: Bearer'", "expected a name and a value"),
        ("url = 'https://example.com'\nenv = 'A'", "token_env"),
    ] {
        home.configure(&format!("[secrets.own]\n{table}"));
        home.fails(&["ls"], words);
    }
}

#[test]
fn a_task_keeps_its_key_outside_unless_told_not_to_and_create_stays_as_it_was() {
    let service = service();
    let mut home = crate::work::project();
    home.set("ANTHROPIC_API_KEY", KEY);
    home.set("ANTHROPIC_BASE_URL", &service.url);
    home.configure("[task]\npreset = 'agent'\n[presets.agent]\nlaunch = 'true'\nenv = ['ANTHROPIC_API_KEY']");
    home.ok(&["task", "kept"]);
    let ask =
        |path| home.inside("kept", &format!(r#"curl -si -H "x-api-key: own" $ANTHROPIC_BASE_URL{path}"#));
    assert!(ask("/v1/messages?beta=true").starts_with("HTTP/1.1 200"));
    assert_eq!(last_key(&service), KEY);
    assert!(ask("/v1/organizations/api_keys").starts_with("HTTP/1.1 403"));
    home.assert_hidden("kept", KEY);
    home.terminal(&[]).sees("running").keys("n").sees("New task").keys("typed\r").sees("started local/typed");
    let mut client = Client::start(&home, &[]);
    client.is_refused("create_sandbox", json!({ "secrets": ["anthropic"] }), "--allow-secret anthropic");
    home.assert_hidden("typed", KEY);

    home.ok(&["task", "plain", "--plain-keys"]);
    home.ok(&["create", "local/released", "--preset", "agent"]);
    for sandbox in ["plain", "released"] {
        assert_eq!(home.inside(sandbox, "echo $ANTHROPIC_API_KEY"), KEY);
    }
}
