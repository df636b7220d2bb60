//! A bridge Worker and its containers.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post, put};
use axum::{Extension, Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{double_storage, double_terminal};
use crate::behaviour::{Backend, TOKEN};
use crate::support::{Machine, Server, Shell};

const MAX_WRITE_BYTES: usize = 32 << 20;

pub struct Cloudflare {
    pub server: Server,
    pub worker: Shared,
}

type Shared = Arc<Mutex<Worker>>;

#[derive(Default)]
pub struct Worker {
    pub containers: HashMap<String, Arc<Container>>,
    pub max_instances: Option<usize>,
    pub is_open: bool,
    pub boots: usize,
    pub boot_time: Duration,
    /// Every request about a sandbox resets its idle clock.
    touches: usize,
}

pub struct Container {
    /// Its home is the workspace.
    pub machine: Machine,
    pub sessions: Mutex<HashMap<String, Arc<Shell>>>,
    pub tunnels: Mutex<BTreeMap<u16, String>>,
    /// The requests that mounted buckets, by path.
    pub mounts: Mutex<BTreeMap<String, Value>>,
    pub stopped: CancellationToken,
}

impl Worker {
    /// What ten idle minutes do.
    pub fn stop(&mut self, id: &str) {
        if let Some(container) = self.containers.remove(id) {
            container.stopped.cancel();
            container.machine.signal(Signal::KILL);
        }
    }
}

impl Backend for Cloudflare {
    fn start() -> Self {
        let worker = Shared::default();
        let api = Router::new()
            .route("/sandbox", post(async || Json(json!({ "id": new_id() }))))
            .route("/sandbox/{id}", delete(destroy))
            .route("/sandbox/{id}/running", get(Json(json!({ "running": true }))))
            .route("/sandbox/{id}/exec", post(exec))
            .route("/sandbox/{id}/pty", get(double_terminal::attach))
            .route("/sandbox/{id}/session/{session}", delete(delete_session))
            .route("/sandbox/{id}/file/{*path}", put(write_file))
            .route("/sandbox/{id}/tunnel/{port}", post(open_tunnel).delete(close_tunnel))
            .route("/sandbox/{id}/persist", post(double_storage::persist))
            .route("/sandbox/{id}/hydrate", post(double_storage::hydrate))
            .route("/sandbox/{id}/mount", post(double_storage::mount))
            .route("/pool/stats", get(pool_stats))
            .fallback((StatusCode::NOT_FOUND, "404 Not Found"))
            .layer(from_fn_with_state(worker.clone(), admit));
        let router = Router::new().nest("/v1", api).fallback("OK").layer(DefaultBodyLimit::disable());
        Self { server: Server::start(router.with_state(worker.clone())), worker }
    }

    fn account(&self) -> String {
        format!("provider = \"cloudflare\"\nurl = \"{}\"\ntoken = \"{TOKEN}\"\n", self.server.url)
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn seed(&self, _names: &[String]) -> bool {
        false
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.worker.lock().touches)
    }
}

impl Drop for Cloudflare {
    fn drop(&mut self) {
        let mut worker = self.worker.lock();
        for id in worker.containers.keys().cloned().collect::<Vec<_>>().iter() {
            worker.stop(id);
        }
    }
}

fn new_id() -> String {
    (0..26)
        .map(|_| fastrand::choice(b"abcdefghijklmnopqrstuvwxyz234567").map(|&it| char::from(it)).unwrap())
        .collect()
}

pub fn refuse(status: u16, code: &str, error: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "error": error, "code": code }))).into_response()
}

/// Any request about a sandbox gets it a container first, even one to delete it.
async fn admit(State(worker): State<Shared>, mut request: Request, next: Next) -> Response {
    let id = request.uri().path().strip_prefix("/sandbox/").and_then(|rest| rest.split('/').next());
    if id.is_some_and(|id| id.len() > 128 || !id.chars().all(|it| matches!(it, 'a'..='z' | '2'..='7'))) {
        return refuse(400, "invalid_request", "Invalid sandbox ID format");
    }
    let has_key = request.headers().get("authorization").is_some_and(|it| *it == format!("Bearer {TOKEN}"));
    if !has_key && !worker.lock().is_open {
        return refuse(401, "unauthorized", "Unauthorized");
    }
    if let Some(id) = id.map(String::from) {
        let (running, boot_time) = {
            let mut worker = worker.lock();
            let running = worker.containers.get(&id).cloned();
            if running.is_none() && worker.max_instances.is_some_and(|most| worker.containers.len() >= most) {
                return refuse(503, "capacity_exceeded", "Cannot start container: instance limit reached");
            }
            worker.touches += 1;
            worker.boots += usize::from(running.is_none());
            (running, worker.boot_time)
        };
        let container = match running {
            Some(container) => container,
            // The id gets it only after the boot, so a request that comes meanwhile boots another.
            None => {
                tokio::time::sleep(boot_time).await;
                let (sessions, tunnels, mounts, stopped) = Default::default();
                let container =
                    Arc::new(Container { machine: Machine::new(), sessions, tunnels, mounts, stopped });
                worker.lock().containers.insert(id, container.clone());
                container
            }
        };
        request.extensions_mut().insert(container);
    }
    next.run(request).await
}

async fn pool_stats(State(worker): State<Shared>) -> Json<Value> {
    let worker = worker.lock();
    let (count, config) = (worker.containers.len(), json!({ "warmTarget": 0, "refreshInterval": 10_000 }));
    Json(
        json!({ "warm": 0, "assigned": count, "total": count, "config": config, "maxInstances": worker.max_instances }),
    )
}

async fn destroy(State(worker): State<Shared>, Path(id): Path<String>) -> StatusCode {
    worker.lock().stop(&id);
    StatusCode::NO_CONTENT
}

fn event(name: &str, data: impl std::fmt::Display) -> String {
    format!("event: {name}\ndata: {data}\n\n")
}

/// Output passes through a string, so what is not UTF-8 is damaged.
async fn pass_as_text(
    name: &str,
    mut output: impl AsyncRead + Unpin,
    events: &mpsc::UnboundedSender<String>,
) {
    let mut unsent = Vec::with_capacity(64 << 10);
    loop {
        let has_ended = !matches!(output.read_buf(&mut unsent).await, Ok(1..));
        let whole = match std::str::from_utf8(&unsent) {
            Err(error) if error.error_len().is_none() && !has_ended => error.valid_up_to(),
            _ => unsent.len(),
        };
        if whole > 0 {
            let _ =
                events.send(event(name, BASE64_STANDARD.encode(&*String::from_utf8_lossy(&unsent[..whole]))));
            unsent.drain(..whole);
        }
        if has_ended {
            return;
        }
    }
}

/// The command has no input, and runs on if its stream is dropped.
async fn exec(Extension(container): Extension<Arc<Container>>, Json(body): Json<Value>) -> Response {
    let words = body["argv"].as_array().into_iter().flatten().map(|word| word.as_str().unwrap());
    let argv: Vec<_> = ["bash", "-c", r#""$@""#, "bash"].into_iter().chain(words).collect();
    if argv.len() == 4 {
        return refuse(400, "invalid_request", "argv must be a non-empty array");
    }
    if body["cwd"].as_str().is_some_and(|directory| directory != "/workspace") {
        return refuse(403, "invalid_request", "cwd must resolve to a location within /workspace");
    }
    let mut child = container.machine.command(&argv).stdin(std::process::Stdio::null()).spawn().unwrap();
    let (events, mut sent) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        tokio::join!(pass_as_text("stdout", stdout, &events), pass_as_text("stderr", stderr, &events));
        let status = child.wait().await.unwrap();
        let signal = std::os::unix::process::ExitStatusExt::signal(&status).unwrap_or_default();
        let _ = events.send(if container.stopped.is_cancelled() {
            event(
                "error",
                json!({ "error": "exec failed: container stopped", "code": "exec_transport_error" }),
            )
        } else {
            event("exit", json!({ "exit_code": status.code().unwrap_or(128 + signal) }))
        });
    });
    let stream = futures_util::stream::poll_fn(move |context| {
        sent.poll_recv(context).map(|it| it.map(Ok::<_, Infallible>))
    });
    ([("content-type", "text/event-stream")], Body::from_stream(stream)).into_response()
}

async fn write_file(
    Extension(container): Extension<Arc<Container>>,
    Path((_, path)): Path<(String, String)>,
    bytes: Bytes,
) -> Response {
    let Some(path) = path.strip_prefix("workspace/").filter(|path| !path.contains("..")) else {
        return refuse(403, "invalid_request", "path must resolve to a location within /workspace");
    };
    if bytes.len() > MAX_WRITE_BYTES {
        return refuse(413, "payload_too_large", "payload too large");
    }
    match std::fs::write(container.machine.home().join(path), bytes) {
        Ok(()) => Json(json!({ "ok": true })).into_response(),
        Err(error) => refuse(502, "workspace_archive_write_error", &format!("write failed: {error}")),
    }
}

async fn delete_session(
    Extension(container): Extension<Arc<Container>>,
    Path((_, session)): Path<(String, String)>,
) -> Response {
    let Some(shell) = container.sessions.lock().remove(&session) else {
        return refuse(
            502,
            "session_error",
            &format!("session delete failed: Session '{session}' not found"),
        );
    };
    shell.signal(Signal::HUP);
    Json(json!({ "success": true, "sessionId": session, "timestamp": jiff::Timestamp::now() }))
        .into_response()
}

/// The names are under `.invalid`, which leads nowhere.
async fn open_tunnel(
    Extension(container): Extension<Arc<Container>>,
    Path((_, port)): Path<(String, u16)>,
    body: Bytes,
) -> Response {
    if port < 1024 || port == 3000 {
        return refuse(400, "invalid_request", "Invalid port");
    }
    let options: Value = serde_json::from_slice(&body).unwrap_or_default();
    let name = options["name"].as_str().map(|name| format!("{name}.zone"));
    let id =
        container.tunnels.lock().entry(port).or_insert_with(|| name.clone().unwrap_or_else(new_id)).clone();
    if name.map_or(id.ends_with(".zone"), |name| name != id) {
        return refuse(502, "tunnel_error", "tunnel failed: it was created with different options");
    }
    let (hostname, now) = (format!("{id}.tunnel.invalid"), jiff::Timestamp::now());
    let url = format!("https://{hostname}");
    Json(json!({ "id": id, "port": port, "url": url, "hostname": hostname, "createdAt": now }))
        .into_response()
}

async fn close_tunnel(
    Extension(container): Extension<Arc<Container>>,
    Path((_, port)): Path<(String, u16)>,
) -> StatusCode {
    container.tunnels.lock().remove(&port);
    StatusCode::NO_CONTENT
}
