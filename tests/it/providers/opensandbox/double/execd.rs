//! The daemon inside a sandbox: commands, files, metrics and its proxy.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Multipart, Path, RawQuery, Request};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get, post};
use axum::{Extension, Json, Router};
use jiff::Timestamp;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::mpsc;

use super::{Answer, Parameters, Refusal, pty};
use crate::providers::docker::engines::proxy_to;
use crate::support::Machine;

/// Below it are this machine's own services, which no test may reach.
const LOWEST_TEST_PORT: u16 = 32768;

pub struct Daemon {
    pub machine: Machine,
    pub(super) sessions: Mutex<HashMap<String, Arc<pty::Session>>>,
    commands: Mutex<HashMap<String, Pid>>,
    /// The exit code and the error of each command that has ended.
    endings: Mutex<HashMap<String, (i32, String)>>,
}

/// On a request that came through the server's proxy.
#[derive(Clone)]
pub struct Proxied;

pub(super) type Inside = Extension<Arc<Daemon>>;

impl Default for Daemon {
    fn default() -> Self {
        let machine = Machine::new();
        machine.set("TERM", "dumb");
        Self { machine, sessions: Mutex::default(), commands: Mutex::default(), endings: Mutex::default() }
    }
}

impl Daemon {
    pub fn session_count(&self) -> usize {
        self.sessions.lock().len()
    }

    pub fn forget_sessions(&self) {
        for (_, session) in self.sessions.lock().drain() {
            session.cut();
        }
    }

    fn resolve(&self, path: &str) -> Result<PathBuf, Refusal> {
        if path.contains('$') {
            Err(Refusal::new(500, "RUNTIME_ERROR", "path references undefined environment variables"))
        } else {
            Ok(self.machine.home().join(path))
        }
    }
}

/// Each request needs its [`Daemon`] as an extension.
pub fn routes() -> Router {
    // On Docker's bridge, execd's endpoint is a port behind itself.
    own_routes().nest("/proxy/44772", own_routes())
}

fn own_routes() -> Router {
    Router::new()
        .route("/ping", get(async || ()))
        .route("/metrics", get(metrics))
        .route("/command", post(run).delete(interrupt))
        .route("/command/status/{id}", get(status))
        .route("/files", delete(remove))
        .route("/files/download", get(download))
        .route("/files/upload", post(upload))
        .route("/pty", post(pty::create))
        .route("/pty/{session}", get(pty::describe).delete(pty::delete))
        .route("/pty/{session}/ws", get(pty::attach))
        .route("/proxy/{port}/", any(pass_on))
        .route("/proxy/{port}/{*rest}", any(pass_on))
        .layer(DefaultBodyLimit::disable())
}

async fn metrics() -> Json<Value> {
    let now = Timestamp::now().as_millisecond();
    Json(
        json!({ "cpu_count": 4.0, "cpu_used_pct": 12.5, "mem_total_mib": 8192.0, "mem_used_mib": 1024.0, "timestamp": now }),
    )
}

async fn run(daemon: Inside, Json(body): Json<Value>) -> Answer {
    let mut command = daemon.machine.command(&["bash", "-c", body["command"].as_str().unwrap()]);
    command.envs(
        body["envs"].as_object().into_iter().flatten().map(|(name, value)| (name, value.as_str().unwrap())),
    );
    command.current_dir(daemon.resolve(body["cwd"].as_str().unwrap_or_default())?);
    let spawned = command.stdin(std::process::Stdio::null()).spawn();
    let mut child =
        spawned.map_err(|_| Refusal::new(400, "INVALID_REQUEST_BODY", "the cwd does not exist"))?;
    let (id, (events, mut stream)) = (uuid::Uuid::new_v4().simple().to_string(), mpsc::unbounded_channel());
    daemon.commands.lock().insert(id.clone(), Pid::from_raw(child.id().unwrap() as i32).unwrap());
    tokio::spawn(async move {
        let emit = |mut event: Value| {
            event["timestamp"] = Timestamp::now().as_millisecond().into();
            let _ = events.send(std::io::Result::Ok(format!("{event}\n\n")));
        };
        emit(json!({ "type": "init", "text": id }));
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let running = async {
            tokio::join!(report("stdout", stdout, &emit), report("stderr", stderr, &emit), child.wait())
        };
        let pinging = async {
            loop {
                emit(json!({ "type": "ping", "text": "pong" }));
                tokio::time::sleep(Duration::from_secs(3)).await;
            }
        };
        let status =
            tokio::select! { ((), (), status) = running => status.unwrap(), never = pinging => never };
        let code = status.code().unwrap_or(-1);
        let error = match status.signal() {
            Some(libc::SIGKILL) => "signal: killed".to_owned(),
            Some(libc::SIGTERM) => "signal: terminated".to_owned(),
            _ => format!("exit status {code}"),
        };
        daemon.endings.lock().insert(id.clone(), (code, error.clone()));
        daemon.commands.lock().remove(&id);
        let failure =
            json!({ "ename": "CommandExecError", "evalue": code.to_string(), "traceback": [error] });
        emit(if status.success() {
            json!({ "type": "execution_complete", "execution_time": 1 })
        } else {
            json!({ "type": "error", "error": failure })
        });
    });
    let body = Body::from_stream(futures_util::stream::poll_fn(move |context| stream.poll_recv(context)));
    Ok(([("content-type", "text/event-stream")], body).into_response())
}

/// As lines of valid text without their endings, of which CR is one.
async fn report(kind: &str, pipe: impl AsyncRead + Unpin, emit: &impl Fn(Value)) {
    let (mut pipe, mut line, mut previous) = (BufReader::new(pipe), Vec::new(), 0);
    let say = |line: &[u8]| emit(json!({ "type": kind, "text": String::from_utf8_lossy(line) }));
    while let Ok(byte) = pipe.read_u8().await {
        match (std::mem::replace(&mut previous, byte), byte) {
            (b'\r', b'\n') => {}
            (_, b'\r' | b'\n') if line.is_empty() => say(b"\n"),
            (_, b'\r' | b'\n') => say(&std::mem::take(&mut line)),
            _ => line.push(byte),
        }
    }
    if !line.is_empty() {
        say(&line);
    }
}

async fn interrupt(daemon: Inside, query: Parameters) -> Answer {
    let group = daemon.commands.lock().remove(&query["id"]).ok_or(Refusal::new(
        500,
        "RUNTIME_ERROR",
        "no such session",
    ))?;
    let _ = kill_process_group(group, Signal::TERM);
    Ok(().into_response())
}

async fn status(daemon: Inside, Path(path): Path<HashMap<String, String>>) -> Json<Value> {
    let id = &path["id"];
    Json(match daemon.endings.lock().get(id) {
        Some((code, error)) => json!({ "id": id, "running": false, "exit_code": code, "error": error }),
        None => json!({ "id": id, "running": true }),
    })
}

async fn remove(daemon: Inside, RawQuery(query): RawQuery) -> Answer {
    for (_, path) in url::form_urlencoded::parse(query.unwrap().as_bytes()) {
        let _ = std::fs::remove_file(daemon.resolve(&path)?);
    }
    Ok(().into_response())
}

async fn download(daemon: Inside, query: Parameters, headers: HeaderMap) -> Answer {
    let content = std::fs::read(daemon.resolve(&query["path"])?);
    let content = content.map_err(|_| Refusal::new(404, "FILE_NOT_FOUND", "file not found"))?;
    let Some(range) = headers.get("range") else { return Ok(content.into_response()) };
    let (first, last) = range.to_str().unwrap().strip_prefix("bytes=").unwrap().split_once('-').unwrap();
    let end = content.len().min(last.parse::<usize>().unwrap() + 1);
    Ok(match content.get(first.parse().unwrap()..end) {
        Some([]) | None => StatusCode::RANGE_NOT_SATISFIABLE.into_response(),
        Some(part) => (StatusCode::PARTIAL_CONTENT, part.to_vec()).into_response(),
    })
}

async fn upload(daemon: Inside, mut form: Multipart) -> Answer {
    let (mut parts, broken) =
        (HashMap::new(), |_| Refusal::new(400, "INVALID_FILE", "multipart form is empty"));
    while let Some(part) = form.next_field().await.map_err(broken)? {
        if part.file_name().is_some() {
            parts.insert(part.name().unwrap().to_owned(), part.bytes().await.map_err(broken)?);
        }
    }
    let (metadata, file) = parts.get("metadata").zip(parts.get("file")).ok_or(Refusal::new(
        400,
        "INVALID_FILE",
        "a part is missing",
    ))?;
    let metadata: Value = serde_json::from_slice(metadata).unwrap();
    let path = daemon.resolve(metadata["path"].as_str().unwrap())?;
    let mode = u32::from_str_radix(&metadata["mode"].as_u64().unwrap_or(755).to_string(), 8).unwrap();
    let written = std::fs::create_dir_all(path.parent().unwrap())
        .and_then(|()| std::fs::write(&path, file))
        .and_then(|()| std::fs::set_permissions(&path, std::fs::Permissions::from_mode(mode)));
    written.map_err(|error| Refusal::new(500, "RUNTIME_ERROR", &error.to_string()))?;
    Ok(().into_response())
}

async fn pass_on(Path(path): Path<HashMap<String, String>>, mut request: Request) -> Response {
    let port: u16 = path["port"].parse().unwrap();
    let passing = async {
        let stream =
            tokio::net::TcpStream::connect(("127.0.0.1", Some(port).filter(|&it| it >= LOWEST_TEST_PORT)?))
                .await
                .ok()?;
        *request.uri_mut() =
            request.uri().to_string().split_once(&format!("/proxy/{port}"))?.1.parse().ok()?;
        proxy_to(stream, request).await
    };
    passing.await.unwrap_or_else(|| (StatusCode::BAD_GATEWAY, "Bad Gateway").into_response())
}
