//! What the two doubles have in common.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::{Arc, LazyLock};

use axum::Json;
use axum::extract::{Multipart, Query};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::behaviour::{Backend, Rig};
use crate::providers::running::check_signals;
use crate::support::{Machine, Relay, Server};

pub type Parameters = Query<HashMap<String, String>>;
pub type Answer = Result<Response, Refusal>;
/// Most sandboxes of a long list are never entered.
pub type Inside = Arc<LazyLock<Machine>>;

pub const SIGN_IN_TOKEN: &str = "eyJhbGciOiJub25lIn0.e30.signed-in-0123456789";

pub struct Refusal(pub u16, pub Value);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.0).unwrap(), Json(self.1)).into_response()
    }
}

pub fn answer(status: u16, body: Value) -> Answer {
    Ok((StatusCode::from_u16(status).unwrap(), Json(body)).into_response())
}

pub fn new_inside() -> Inside {
    Arc::new(LazyLock::new(Machine::new))
}

pub fn copy_of(inside: &Inside) -> Inside {
    let copy = new_inside();
    let mut cp = std::process::Command::new("cp");
    assert!(cp.arg("-a").arg(inside.home().join(".")).arg(copy.home()).status().unwrap().success());
    copy
}

pub fn bearer(headers: &HeaderMap) -> &str {
    headers.get("authorization").and_then(|it| it.to_str().ok()?.strip_prefix("Bearer ")).unwrap_or_default()
}

pub fn in_seconds(seconds: i64) -> Value {
    format!("{:.3}", Timestamp::now() + SignedDuration::from_secs(seconds)).into()
}

pub fn merge(into: &mut Value, changes: &Value) {
    for (name, value) in changes.as_object().into_iter().flatten() {
        into[name] = value.clone();
    }
}

pub fn variables(map: &Value) -> Vec<(String, String)> {
    let entries = map.as_object().into_iter().flatten();
    entries.map(|(name, value)| (name.clone(), value.as_str().unwrap().to_owned())).collect()
}

/// One page and the cursor of the next, which has characters that a query must escape. `None` if it is asked wrongly.
pub fn paginate(items: Vec<Value>, query: &HashMap<String, String>) -> Option<(Vec<Value>, Option<String>)> {
    let limit =
        query.get("limit").map_or(Some(100), |it| it.parse().ok()).filter(|it| (1..=200).contains(it))?;
    let start: usize = query.get("cursor").map_or(Some(0), |it| it.strip_prefix("c+/=")?.parse().ok())?;
    let next = (start + limit < items.len()).then(|| format!("c+/={}", start + limit));
    Some((items.into_iter().skip(start).take(limit).collect(), next))
}

/// Preview links. The real ones differ in their host names, and these in their ports.
#[derive(Default)]
pub struct Links(HashMap<String, Relay>);

impl Links {
    /// The URL that stands for the host name `PORT-SUFFIX`, and leads to that port.
    pub fn url(&mut self, port: u16, suffix: &str) -> String {
        let relay = self
            .0
            .entry(format!("{port}-{suffix}"))
            .or_insert_with(|| Relay::to(([127, 0, 0, 1], port).into()));
        format!("http://{}/", relay.address)
    }
}

/// A list that goes on showing how things once were.
#[derive(Default)]
pub struct Lag {
    rows: Vec<Value>,
    requests: usize,
}

impl Lag {
    pub fn new(rows: Vec<Value>, requests: usize) -> Self {
        Self { rows, requests }
    }

    pub fn or(&mut self, fresh: Vec<Value>) -> Vec<Value> {
        let Some(left) = self.requests.checked_sub(1) else { return fresh };
        self.requests = left;
        self.rows.clone()
    }
}

pub async fn save_upload(path: &str, mut form: Multipart) -> Result<usize, String> {
    let field = form.next_field().await.map_err(|error| error.to_string())?;
    let field = field.filter(|it| it.name() == Some("file") && it.file_name().is_some()).ok_or("no file")?;
    let bytes = field.bytes().await.map_err(|error| error.to_string())?;
    std::fs::write(path, &bytes).map(|()| bytes.len()).map_err(|error| error.to_string())
}

/// For what must be as a user sees it on either platform. `inside` is that of the sandbox `work/busy`.
pub fn check_commands_and_snapshots<B: Backend>(rig: &Rig<B>, inside: &Inside) {
    let metrics: Value = serde_json::from_str(&rig.home.ok(&["metrics", "work/busy", "--json"])).unwrap();
    assert_eq!((&metrics["cpu_percent"], &metrics["memory_bytes"]), (&50.0.into(), &(256 << 20).into()));

    let mut chat =
        rig.home.command(&["exec", "work/busy", "--", "sh", "-c", "echo name; read it; echo hi $it"]);
    let mut chat = chat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(chat.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "name");
    chat.stdin.as_ref().unwrap().write_all(b"you\n").unwrap();
    assert_eq!((lines.next().unwrap(), chat.wait().unwrap().code()), ("hi you".into(), Some(0)));
    let unread = rig.home.run_with_input(&["exec", "work/busy", "--", "sh", "-c", "kill $$"], &[0; 3 << 20]);
    assert_eq!((unread.status, &*unread.stderr), (143, ""));
    check_signals(&rig.home, "work/busy");

    std::fs::write(inside.home().join("note"), "then").unwrap();
    let id = rig.home.ok(&["snapshot", "take", "work/busy", "--name", "before"]);
    rig.home.fails(&["snapshot", "take", "work/busy", "--name", "before"], "cannot take");
    std::fs::write(inside.home().join("note"), "now").unwrap();
    let copy = rig.create("copy", &["--snapshot", &id]);
    assert_eq!(rig.home.ok(&["exec", &copy, "--", "cat", "note"]), "then");
    assert!(rig.home.ok(&["snapshot", "ls", "work/busy"]).contains("before"));
    rig.home.fails(&["snapshot", "rm", &copy, "before", "--yes"], "has no snapshot");
    rig.home.ok(&["snapshot", "rm", "work/busy", "before", "--yes"]);
    assert_eq!(rig.home.ok(&["snapshot", "ls", "work/busy", "--json"]), "[]");
}

/// The body of the last POST to `path`.
pub fn last_posted(server: &Server, path: &str) -> Value {
    let exchange = server.exchanges().into_iter().rfind(|it| it.method == "POST" && it.uri.path() == path);
    serde_json::from_slice(&exchange.unwrap().body).unwrap()
}

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}
