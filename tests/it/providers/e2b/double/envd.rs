//! envd's processes.

use std::convert::Infallible;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::proxy::{self, Target, header, socket_table};
use super::{Answer, Refusal, Shared, files, refuse};
use crate::support::{Shell, ShellEvent};

/// How long `Connect` still tells how a process ended.
const END_KEPT: Duration = Duration::from_secs(30);

pub struct Process {
    pid: u32,
    start: Value,
    terminal: Option<Arc<Shell>>,
    stdin: tokio::sync::Mutex<Option<ChildStdin>>,
    /// Output that nobody listens to is lost.
    listeners: Mutex<Vec<mpsc::Sender<Value>>>,
    is_stalled: AtomicBool,
    end: Mutex<Option<(Instant, Value)>>,
}

impl Process {
    /// A listener that a pause cut off is never drained, and blocks all output from then on.
    pub fn break_streams(&self) {
        if self.listeners.lock().drain(..).any(|listener| !listener.is_closed()) {
            self.is_stalled.store(true, Ordering::SeqCst);
        }
    }

    pub fn fail_streams(&self, code: &str, message: &str) {
        for listener in self.listeners.lock().drain(..) {
            let _ = listener.try_send(json!({ "error": { "code": code, "message": message } }));
        }
    }

    fn has_ended(&self) -> bool {
        self.end.lock().is_some()
    }

    async fn announce(&self, event: Value) {
        let listeners = self.listeners.lock().clone();
        for listener in listeners.iter().filter(|_| !self.is_stalled.load(Ordering::SeqCst)) {
            let _ = listener.send(event.clone()).await;
        }
    }

    async fn announce_output(&self, channel: &str, mut output: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 32 << 10];
        while let Ok(length @ 1..) = output.read(&mut buffer).await {
            self.announce(json!({ "data": { channel: BASE64_STANDARD.encode(&buffer[..length]) } })).await;
        }
    }

    async fn announce_end(&self, code: Option<i32>, signal: Option<i32>) {
        let end = match (code, signal) {
            (Some(0), _) => json!({ "exited": true, "status": "exit status 0" }),
            (Some(code), _) => {
                json!({ "exitCode": code, "exited": true, "status": format!("exit status {code}") })
            }
            (None, signal) => {
                json!({ "exitCode": -1, "status": format!("signal: {}", signal_name(signal.unwrap())) })
            }
        };
        self.end.lock().get_or_insert((Instant::now(), end.clone()));
        self.announce(json!({ "end": end })).await;
    }

    fn listen(&self, headers: &HeaderMap) -> Response {
        let (listener, events) = mpsc::channel(4);
        listener.try_send(json!({ "start": { "pid": self.pid } })).unwrap();
        match &*self.end.lock() {
            Some((_, end)) => listener.try_send(json!({ "end": end })).unwrap(),
            None => self.listeners.lock().push(listener),
        }
        let interval = Duration::from_secs(header(headers, "keepalive-ping-interval").unwrap_or(90));
        let envelopes = stream::unfold(Some(events), move |events| async move {
            let mut events = events?;
            let event = timeout(interval, events.recv()).await.unwrap_or(Some(json!({ "keepalive": {} })))?;
            if event.get("error").is_some() {
                return Some((envelope(2, &event), None));
            }
            let bytes = envelope(0, &json!({ "event": event }));
            Some(match event.get("end") {
                Some(_) => ([bytes, envelope(2, &json!({}))].concat(), None),
                None => (bytes, Some(events)),
            })
        });
        // Envelopes and HTTP's chunks have nothing to do with each other.
        let pieces = envelopes.flat_map(|mut bytes| {
            let rest = bytes.split_off(fastrand::usize(1..8));
            stream::iter([bytes, rest].map(Ok::<_, Infallible>))
        });
        streamed(Body::from_stream(pieces))
    }

    /// An end is told once the terminal has closed, which a job may put off, or after a kill.
    async fn signal(&self, signal: Signal) {
        if self.has_ended() {
            return;
        }
        let _ = kill_process(Pid::from_raw(self.pid as i32).unwrap(), signal);
        if signal == Signal::KILL && self.terminal.is_some() {
            self.announce_end(None, Some(libc::SIGKILL)).await;
        }
    }
}

/// In Go's words.
fn signal_name(signal: i32) -> String {
    match signal {
        libc::SIGILL => "illegal instruction (core dumped)".into(),
        libc::SIGKILL => "killed".into(),
        libc::SIGUSR2 => "user defined signal 2".into(),
        libc::SIGALRM => "alarm clock".into(),
        libc::SIGTERM => "terminated".into(),
        other => format!("signal {other}"),
    }
}

pub fn routes(cloud: &Shared) -> Router<Shared> {
    Router::new()
        .route("/process.Process/Start", post(start))
        .route("/process.Process/Connect", post(attach))
        .route("/process.Process/List", post(list))
        .route("/process.Process/{procedure}", post(act))
        .route("/files", get(files::download).post(files::upload))
        .route("/health", get(StatusCode::NO_CONTENT))
        .fallback(StatusCode::NOT_FOUND)
        .layer(from_fn_with_state(cloud.clone(), proxy::route))
}

fn envelope(flags: u8, message: &Value) -> Vec<u8> {
    let json = message.to_string();
    [&[flags][..], &(json.len() as u32).to_be_bytes(), json.as_bytes()].concat()
}

fn streamed(body: Body) -> Response {
    ([("content-type", "application/connect+json")], body).into_response()
}

fn failed_stream(code: &str, message: &str) -> Response {
    streamed(envelope(2, &json!({ "error": { "code": code, "message": message } })).into())
}

fn failed_call(status: StatusCode, code: &str, message: &str) -> Response {
    (status, Json(json!({ "code": code, "message": message }))).into_response()
}

fn opened(headers: &HeaderMap, body: &[u8]) -> Result<Value, Refusal> {
    if headers["content-type"] != "application/connect+json" {
        return refuse(415, "unsupported media type");
    }
    match body.split_first_chunk() {
        Some((&[0, a, b, c, d], json)) if u32::from_be_bytes([a, b, c, d]) as usize == json.len() => {
            Ok(serde_json::from_slice(json).unwrap())
        }
        _ => refuse(400, "incomplete envelope"),
    }
}

async fn start(
    State(cloud): State<Shared>,
    Extension(target): Extension<Target>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer {
    let start = opened(&headers, &body)?;
    let (config, text) = (&start["process"], |value: &Value| value.as_str().unwrap().to_owned());
    if !target.has_default_user && !headers.contains_key("authorization") {
        return Ok(failed_stream("unauthenticated", "no user specified"));
    }
    let directory = target.machine.home().join(config["cwd"].as_str().unwrap_or_default());
    if !directory.exists() {
        return Ok(failed_stream(
            "invalid_argument",
            &format!("cwd '{}' does not exist", directory.display()),
        ));
    }
    let mut argv =
        ["sh", "-c", r#"cd "$0" && exec "$@""#, directory.to_str().unwrap()].map(String::from).to_vec();
    match config["args"].as_array() {
        Some(arguments) if arguments.contains(&json!("/proc/net/tcp")) => {
            argv.extend(["printf".into(), socket_table(&target.machine)]);
        }
        arguments => {
            argv.extend([&config["cmd"]].into_iter().chain(arguments.into_iter().flatten()).map(text))
        }
    }
    let variables = config["envs"].as_object().into_iter().flatten();
    let variables: Vec<_> = variables.map(|(name, value)| (name.clone(), text(value))).collect();
    let new = |pid, terminal, stdin| {
        let (listeners, is_stalled, end) = Default::default();
        let (start, stdin) = (start.clone(), tokio::sync::Mutex::new(stdin));
        let process = Arc::new(Process { pid, start, terminal, stdin, listeners, is_stalled, end });
        (process.listen(&headers), process.clone(), process)
    };
    let (response, process) = if let Some((columns, rows)) = size(&start) {
        let shell = target.machine.on_terminal(&argv, &variables, columns, rows);
        let ((early, mut events), (response, process, running)) =
            (shell.attach(), new(shell.pid, Some(shell), None));
        tokio::spawn(async move {
            running.announce_output("pty", &early[..]).await;
            while let Some(event) = events.recv().await {
                match event {
                    ShellEvent::Output(bytes) => running.announce_output("pty", &bytes[..]).await,
                    ShellEvent::Exit(code) => return running.announce_end(Some(code), None).await,
                }
            }
        });
        (response, process)
    } else {
        let mut child = target.machine.command(&argv).envs(variables).spawn().unwrap();
        let stdin = child.stdin.take().filter(|_| start["stdin"] != false);
        let (response, process, running) = new(child.id().unwrap(), None, stdin);
        tokio::spawn(async move {
            let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
            tokio::join!(
                running.announce_output("stdout", stdout),
                running.announce_output("stderr", stderr)
            );
            let status = child.wait().await.unwrap();
            running.announce_end(status.code(), status.signal()).await;
        });
        (response, process)
    };
    if let Some(milliseconds) = header(&headers, "connect-timeout-ms") {
        let doomed = process.clone();
        tokio::spawn(async move {
            sleep(Duration::from_millis(milliseconds)).await;
            doomed.signal(Signal::KILL).await;
        });
    }
    let mut cloud = cloud.lock();
    let sandbox = cloud.find(&target.id)?;
    sandbox.log(&format!("Process with pid {} started", process.pid));
    sandbox.processes.insert(process.pid, process);
    Ok(response)
}

fn size(message: &Value) -> Option<(u16, u16)> {
    let side = |name: &str| message["pty"]["size"][name].as_u64().map(|side| side as u16);
    side("cols").zip(side("rows"))
}

fn running(cloud: &Shared, target: &Target) -> Result<Vec<Arc<Process>>, Refusal> {
    let mut cloud = cloud.lock();
    let processes = cloud.find(&target.id)?.processes.values();
    Ok(processes.filter(|process| !process.has_ended()).cloned().collect())
}

fn lately_ended(cloud: &Shared, target: &Target, message: &Value) -> Option<Arc<Process>> {
    let pid = message["process"]["pid"].as_u64()? as u32;
    let process = cloud.lock().find(&target.id).ok()?.processes.get(&pid)?.clone();
    let is_kept = process.end.lock().as_ref().is_some_and(|(at, _)| at.elapsed() < END_KEPT);
    is_kept.then_some(process)
}

/// A search by tag stops at the first process that has one.
fn select(cloud: &Shared, target: &Target, message: &Value) -> Result<Option<Arc<Process>>, Refusal> {
    let mut processes = running(cloud, target)?.into_iter();
    Ok(match message["process"].get("tag") {
        Some(tag) => processes.find(|it| it.start["tag"].is_string()).filter(|it| it.start["tag"] == *tag),
        None => processes.find(|process| message["process"]["pid"] == process.pid),
    })
}

async fn attach(
    State(cloud): State<Shared>,
    Extension(target): Extension<Target>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer {
    let message = opened(&headers, &body)?;
    let process = select(&cloud, &target, &message)?.or_else(|| lately_ended(&cloud, &target, &message));
    Ok(process.map_or_else(|| failed_stream("not_found", "process not found"), |it| it.listen(&headers)))
}

async fn list(State(cloud): State<Shared>, Extension(target): Extension<Target>, _: Json<Value>) -> Answer {
    let describe =
        |it: Arc<Process>| json!({ "pid": it.pid, "tag": it.start["tag"], "config": it.start["process"] });
    let processes: Vec<_> = running(&cloud, &target)?.into_iter().map(describe).collect();
    Ok(Json(if processes.is_empty() { json!({}) } else { json!({ "processes": processes }) }).into_response())
}

async fn act(
    State(cloud): State<Shared>,
    Extension(target): Extension<Target>,
    axum::extract::Path(procedure): axum::extract::Path<String>,
    Json(message): Json<Value>,
) -> Answer {
    // Calls that are under way together overtake each other.
    sleep(Duration::from_millis(fastrand::u64(..8))).await;
    let Some(process) = select(&cloud, &target, &message)? else {
        return Ok(failed_call(StatusCode::NOT_FOUND, "not_found", "process not found"));
    };
    let internal = |message| Ok(failed_call(StatusCode::INTERNAL_SERVER_ERROR, "internal", message));
    let input = |channel: &str| Some(BASE64_STANDARD.decode(message["input"][channel].as_str()?).unwrap());
    match (procedure.as_str(), &process.terminal) {
        ("SendInput", Some(terminal)) if let Some(bytes) = input("pty") => terminal.write(&bytes),
        ("SendInput", None) if let Some(bytes) = input("stdin") => {
            let Some(stdin) = &mut *process.stdin.lock().await else {
                return internal("stdin not enabled or closed");
            };
            if stdin.write_all(&bytes).await.is_err() {
                return internal("error writing to stdin of process: broken pipe");
            }
        }
        ("CloseStdin", None) if target.can_close_stdin => *process.stdin.lock().await = None,
        ("Update", Some(terminal)) if let Some((columns, rows)) = size(&message) => {
            terminal.resize(columns, rows)
        }
        ("SendSignal", _) if message["signal"] == "SIGNAL_SIGKILL" => process.signal(Signal::KILL).await,
        ("SendSignal", _) if message["signal"] == "SIGNAL_SIGTERM" => process.signal(Signal::TERM).await,
        _ => return Ok(failed_call(StatusCode::NOT_IMPLEMENTED, "unimplemented", "not for this process")),
    }
    Ok(Json(json!({})).into_response())
}
