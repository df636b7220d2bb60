//! What the double, Docker and Podman must all do, beyond the behaviour suite.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper_util::rt::TokioIo;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;

use super::IMAGE;
use crate::behaviour::files::{copy_in_across_and_out, random_bytes};
use crate::behaviour::{Backend, Rig};
use crate::support::{Server, eventually, runtime, wait_until};

macro_rules! cases {
    ($backend:ty $(, $reason:literal)?) => {
        $crate::providers::docker::engines::cases!(@each $backend, [$(#[ignore = $reason])?],
            the_table_follows_events
            a_stop_that_deletes_is_confirmed
            a_stop_that_empties_a_tmpfs_is_confirmed
            a_paused_container_can_be_stopped
            a_failed_start_frees_the_name
            limits_labels_and_mounts_are_listed
            a_port_is_published_on_loopback_and_looked_up_afresh
            both_streams_are_in_the_log
            a_snapshot_is_taken_used_and_deleted
            a_pane_says_that_its_container_stopped
            behind_a_proxy_files_cross_as_archives
            the_default_detach_keys_reach_a_pane_and_a_command
            a_pane_keeps_the_path_that_a_profile_drops
            a_shell_in_any_form_keeps_its_container_up
        );
    };
    (@each $backend:ty, $attributes:tt, $($case:ident)*) => {
        $($crate::providers::docker::engines::cases!(@one $backend, $attributes, $case);)*
    };
    (@one $backend:ty, [$(#[$attribute:meta])?], $case:ident) => {
        #[test]
        $(#[$attribute])?
        fn $case() {
            $crate::providers::docker::engines::$case($crate::behaviour::Rig::<$backend>::new());
        }
    };
}
pub(super) use cases;

/// A request from another tool.
pub fn call(socket: &str, method: Method, path: &str, body: Value) -> Result<Value, String> {
    let builder = reqwest::Client::builder().unix_socket(Arc::<std::path::Path>::from(socket.as_ref()));
    #[expect(deprecated, reason = "the alternative, aws-lc, needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let request = builder.tls_certs_only([]).build().unwrap().request(method, format!("http://engine{path}"));
    runtime().block_on(async {
        let request = if body.is_null() { request } else { request.json(&body) };
        let response = request.send().await.map_err(|error| error.to_string())?;
        let (status, text) = (response.status(), response.text().await.unwrap());
        if status.is_success() { Ok(serde_json::from_str(&text).unwrap_or_default()) } else { Err(text) }
    })
}

pub fn socket_of<B: Backend>(rig: &Rig<B>) -> String {
    let account: toml::Table = rig.backend.account().parse().unwrap();
    account["url"].as_str().unwrap().strip_prefix("unix://").unwrap().to_owned()
}

fn start_elsewhere<B: Backend>(rig: &Rig<B>, name: &str, host: Value) {
    let socket = &socket_of(rig);
    let body = json!({ "Image": IMAGE, "Cmd": ["sleep", "600"], "StopSignal": "KILL", "HostConfig": host });
    let created = call(socket, Method::POST, &format!("/containers/create?name={name}"), body).unwrap();
    call(
        socket,
        Method::POST,
        &format!("/containers/{}/start", created["Id"].as_str().unwrap()),
        Value::Null,
    )
    .unwrap();
}

fn json_of<B>(rig: &Rig<B>, arguments: &[&str]) -> Value {
    serde_json::from_str(&rig.home.ok(arguments)).unwrap()
}

/// Without an event, the next listing would come later than a test waits.
pub fn the_table_follows_events<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("watched", &[]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["watched", "running"]);
    for (verb, state) in
        [("pause", "paused"), ("resume", "running"), ("stop", "stopped"), ("start", "running")]
    {
        rig.home.ok(&[verb, &sandbox]);
        terminal.sees_row(&["watched", state]);
    }
    rig.home.ok(&["rm", &sandbox, "--yes"]);
    terminal.sees_no("watched");
}

pub fn a_stop_that_deletes_is_confirmed<B: Backend>(rig: Rig<B>) {
    start_elsewhere(&rig, "fleeting", json!({ "AutoRemove": true }));
    rig.home.fails(&["stop", "work/fleeting"], "lost");
    assert_eq!(rig.listed("work/fleeting")["state"], "running");
    rig.home.ok(&["stop", "work/fleeting", "--yes"]);
    wait_until("it is gone", || rig.home.find("work/fleeting").is_none());
}

pub fn a_stop_that_empties_a_tmpfs_is_confirmed<B: Backend>(rig: Rig<B>) {
    start_elsewhere(&rig, "scratch", json!({ "Tmpfs": { "/tmp": "", "/run/app": "" } }));
    start_elsewhere(&rig, "working", json!({ "Tmpfs": { "/workspace": "" } }));
    rig.home.ok(&["stop", "work/scratch"]);
    rig.home.fails(&["stop", "work/working"], "may be lost");
}

pub fn a_paused_container_can_be_stopped<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("frozen", &[]);
    rig.home.ok(&["pause", &sandbox]);
    rig.home.ok(&["stop", &sandbox]);
    assert_eq!(rig.listed(&sandbox)["state"], "stopped");
    rig.home.ok(&["start", &sandbox]);
    rig.home.ok(&["pause", &sandbox]);
    rig.home.ok(&["rm", &sandbox, "--yes"]);
}

pub fn a_failed_start_frees_the_name<B: Backend>(rig: Rig<B>) {
    rig.home.fails(&["create", "work/twice", "--image", IMAGE, "--entrypoint", "/nonesuch"], "cannot create");
    rig.create("twice", &[]);
    rig.home.fails(&["create", "work/twice", "--image", IMAGE], "already in use");
    assert_eq!(rig.listed("work/twice")["state"], "running");
}

pub fn limits_labels_and_mounts_are_listed<B: Backend>(rig: Rig<B>) {
    let folder = rig.home.path().display().to_string();
    let flags =
        ["--cpu", "0.5", "--memory", "64m", "--label", "team=a b", "-e", "WORD=$x y", "--mount", &folder];
    let sandbox = rig.create("fitted", &flags);
    let listed = rig.listed(&sandbox);
    assert_eq!((&listed["cpus"], &listed["memory_bytes"]), (&0.5.into(), &(64 << 20).into()), "{listed}");
    assert_eq!(listed["labels"]["team"], "a b");
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "echo \"$WORD\""]), "$x y");
    assert_eq!(json_of(&rig, &["metrics", &sandbox, "--json"])["memory_limit_bytes"], 64 << 20);
    rig.home.fails(&["rm", &sandbox], "the mounted folder is kept");
}

pub fn a_port_is_published_on_loopback_and_looked_up_afresh<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("served", &["--port", "8000"]);
    for _ in 0..2 {
        let endpoints = json_of(&rig, &["endpoints", &sandbox, "--json"]);
        assert_eq!(
            (&endpoints[0]["port"], &endpoints[0]["public"]),
            (&8000.into(), &false.into()),
            "{endpoints}"
        );
        assert!(rig.home.ok(&["endpoints", &sandbox, "8000"]).starts_with("http://127.0.0.1:"));
        rig.home.ok(&["stop", &sandbox]);
        rig.home.ok(&["start", &sandbox]);
    }
    rig.home.fails(&["endpoints", &sandbox, "8001"], "sandbar forward");
}

pub fn both_streams_are_in_the_log<B: Backend>(rig: Rig<B>) {
    let script = "sh -c 'echo out; echo err >&2; until [ -e go ]; do sleep 0.1; done; echo later; sleep 600'";
    let sandbox = rig.create("talker", &["--entrypoint", script]);
    eventually("both lines are there", || {
        let log = rig.home.ok(&["logs", &sandbox]);
        if log == "out\nerr" || log == "err\nout" { Ok(()) } else { Err(log) }
    });
    let terminal = rig.home.terminal(&["logs", &sandbox, "--follow"]);
    terminal.sees("err");
    rig.home.ok(&["exec", &sandbox, "--", "touch", "go"]);
    terminal.sees("later");
}

pub fn a_snapshot_is_taken_used_and_deleted<B: Backend>(rig: Rig<B>) {
    let (sandbox, other) = (rig.create("parent", &[]), rig.create("other", &[]));
    rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "echo kept >note"]);
    let id = rig.home.ok(&["snapshot", "take", &sandbox, "--name", "First.1"]);
    rig.home.fails(&["snapshot", "take", &sandbox, "--name", "First.1"], "already");
    let unnamed = rig.home.ok(&["snapshot", "take", &sandbox]);
    let names = |sandbox: &str| {
        let listed = json_of(&rig, &["snapshot", "ls", sandbox, "--json"]);
        let mut names: Vec<_> = listed.as_array().unwrap().iter().map(|it| it["name"].to_string()).collect();
        names.sort();
        names.join(" ")
    };
    assert_eq!((names(&sandbox), names(&other)), (r#""First.1" null"#.into(), String::new()));

    let child = rig.home.ok(&["create", "work/child", "--snapshot", &id]);
    assert_eq!(rig.home.ok(&["exec", &child, "--", "cat", "note"]), "kept");
    rig.home.ok(&["snapshot", "rm", &sandbox, &unnamed, "--yes"]);
    assert_eq!(names(&sandbox), r#""First.1""#);
    rig.home.fails(&["create", "work/late", "--snapshot", &unnamed], "no snapshot");
}

pub fn a_pane_says_that_its_container_stopped<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("halted", &[]);
    let terminal = rig.open(&sandbox);
    rig.home.ok(&["stop", &sandbox]);
    terminal.sees("stopped");
    assert_eq!(rig.listed(&sandbox)["state"], "stopped");
}

pub fn the_default_detach_keys_reach_a_pane_and_a_command<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("keyed", &[]);
    let input = b"a\x10\x11z\x1e";
    assert_eq!(rig.home.run_with_input(&["exec", &sandbox, "--", "cat"], input).stdout_bytes, input);
    let terminal = rig.open(&sandbox);
    // BusyBox asks where the cursor is at each prompt, and `read` takes an answer that comes late.
    terminal.keys("echo $((6*7))set; read -r _; stty raw -echo; echo $((6*7))go; ");
    terminal.keys("echo key$(dd bs=1 count=1 2>/dev/null | od -An -tx1)\r").sees("42set").keys("\r");
    terminal.sees("42go").keys("\x10").sees("key 10");
}

pub fn a_pane_keeps_the_path_that_a_profile_drops<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("tooled", &["-e", "PATH=/opt/my tools:/usr/bin:/bin"]);
    let profile = "echo 'export PATH=/from-profile:/usr/bin:/bin' | tee -a ~/.profile ~/.bash_profile";
    rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", profile]);
    assert_eq!(rig.open(&sandbox).ask("echo $PATH"), "/opt/my tools:/from-profile:/usr/bin:/bin");
}

pub fn a_shell_in_any_form_keeps_its_container_up<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("waiting", &["--entrypoint", "sh -c 'echo $$ >first; exec sh -l'"]);
    let is_reading = r#"grep -qs '^State:.S' "/proc/$(cat first)/status""#;
    wait_until("its shell waits for input", || {
        rig.home.run(&["exec", &sandbox, "--", "sh", "-c", is_reading]).status == 0
    });
    assert_eq!(rig.listed(&sandbox)["state"], "running");
    rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", is_reading]);
}

pub fn behind_a_proxy_files_cross_as_archives<B: Backend>(rig: Rig<B>) {
    let socket = socket_of(&rig);
    let proxy = Server::start(Router::new().fallback(async move |request: Request| {
        let engine = UnixStream::connect(socket).await.unwrap();
        proxy_to(engine, request).await.unwrap()
    }));
    rig.home.configure(&format!("[accounts.work]\nprovider = 'docker'\nurl = '{}'", proxy.url));
    let (first, second) = (rig.create("first", &[]), rig.create("second", &[]));
    assert!(!rig.listed(&first)["can"].as_array().unwrap().contains(&"stdin".into()));
    copy_in_across_and_out(&rig.home, &first, &second);
    let (name, content) = ("long".repeat(40), random_bytes(300_001));
    rig.home.write(&name, &content);
    rig.home.ok(&["cp", &name, &format!("{first}:")]);
    rig.home.ok(&["exec", &first, "--", "ln", "-s", &name, "link"]);
    rig.home.ok(&["cp", &format!("{first}:link"), "followed"]);
    assert!(std::fs::read(rig.home.path().join("followed")).unwrap() == content);
    let exchanges = proxy.exchanges();
    let archives: Vec<_> = exchanges.iter().filter(|it| it.uri.path().ends_with("/archive")).collect();
    assert!(archives.iter().all(|it| it.status == 200), "{archives:?}");
    assert!([Method::GET, Method::PUT].iter().all(|method| archives.iter().any(|it| it.method == method)));
}

/// Like most proxies, it closes an upgraded connection whole when either half ends.
pub async fn proxy_to(
    server: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    mut request: Request,
) -> Option<Response> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(server)).await.ok()?;
    tokio::spawn(connection.with_upgrades());
    let outer = hyper::upgrade::on(&mut request);
    let mut response = sender.send_request(request).await.ok()?;
    let inner = hyper::upgrade::on(&mut response);
    tokio::spawn(async move {
        let (mut from_client, mut to_client) = tokio::io::split(TokioIo::new(outer.await.ok()?));
        let (mut from_server, mut to_server) = tokio::io::split(TokioIo::new(inner.await.ok()?));
        tokio::select! {
            sent = tokio::io::copy(&mut from_client, &mut to_server) => sent.ok(),
            received = tokio::io::copy(&mut from_server, &mut to_client) => received.ok(),
        }
    });
    Some(response.map(Body::new))
}
