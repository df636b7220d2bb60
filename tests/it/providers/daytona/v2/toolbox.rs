//! The newer platform's proxy, and the daemon behind it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Multipart, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use super::super::common::*;
use super::double::{Shared, refusal};
use crate::support::{Machine, Shell, ShellEvent};

/// Small, so that a replay takes several pages.
const FRAMES_PER_PAGE: usize = 50;

type Ids = Path<(String, String)>;
type Done = Result<StatusCode, Refusal>;

pub struct Process {
    record: Value,
    pid: u32,
    shell: Option<Arc<Shell>>,
    stdin: Mutex<Option<ChildStdin>>,
    pub log: watch::Sender<Log>,
}

/// A cursor counts the frames up to and including the one that it names.
#[derive(Default)]
pub struct Log {
    pub frames: Vec<(&'static str, Bytes)>,
    /// How many frames at the start can no longer be read.
    pub evicted: usize,
    pub exit: Option<Value>,
}

pub fn routes(cloud: &Shared) -> Router<Shared> {
    Router::new()
        .route("/toolbox/{id}/processes", get(list).post(create))
        .route("/toolbox/{id}/processes/{pid}", get(read).delete(remove))
        .route("/toolbox/{id}/processes/{pid}/logs", get(logs))
        .route("/toolbox/{id}/processes/{pid}/wait", get(wait))
        .route("/toolbox/{id}/processes/{pid}/attach", get(attach))
        .route("/toolbox/{id}/processes/{pid}/stdin", post(write_stdin))
        .route("/toolbox/{id}/processes/{pid}/resize", post(resize))
        .route("/toolbox/{id}/processes/{pid}/signals", post(signal))
        .route("/toolbox/{id}/files/download", get(download))
        .route("/toolbox/{id}/files/upload", post(upload))
        .route("/toolbox/{id}/system/metrics", get(metrics))
        .layer(from_fn_with_state(cloud.clone(), proxy))
}

async fn proxy(State(cloud): State<Shared>, request: Request, next: Next) -> Answer {
    {
        let mut cloud = cloud.lock();
        cloud.wakeups += 1;
        let sandbox = cloud.find(request.uri().path().split('/').nth(2).unwrap_or_default())?;
        if !sandbox.tokens.iter().any(|token| token == bearer(request.headers())) {
            return Err(refusal(401, "UNAUTHORIZED"));
        }
        match sandbox.record["status"].as_str().unwrap() {
            "running" => {}
            "paused" | "stopped" if sandbox.record["lifecycle_policy"]["wake_on_request"] == true => {
                sandbox.arrive_at("running")
            }
            _ => return Err(refusal(409, "SANDBOX_NOT_RUNNING")),
        }
    }
    Ok(next.run(request).await)
}

fn find(cloud: &Shared, (id, pid): &(String, String)) -> Result<Arc<Process>, Refusal> {
    let found = cloud.lock().find(id)?.processes.iter().find(|it| it.record["id"] == **pid).cloned();
    found.ok_or_else(|| refusal(404, "PROCESS_NOT_FOUND"))
}

impl Process {
    fn start(machine: &Machine, record: Value, body: &Value) -> Result<Arc<Self>, Refusal> {
        let argv = match (body["argv"].as_array(), body["shellCommand"].as_str()) {
            (Some(argv), None) => argv.iter().filter_map(Value::as_str).collect::<Vec<_>>(),
            (None, Some(line)) => vec!["sh", "-c", line],
            (None, None) if body["kind"] == "pty" => vec!["bash"],
            _ => return Err(refusal(400, "BAD_REQUEST")),
        };
        let log = watch::Sender::new(Log::default());
        if body["kind"] == "pty" {
            let (columns, rows) = size(&body["terminal"])?;
            let shell = machine.on_terminal(&argv, &variables(&body["env"]), columns, rows);
            tokio::spawn(record_terminal(shell.clone(), log.clone()));
            return Ok(Arc::new(Self {
                record,
                pid: shell.pid,
                shell: Some(shell),
                stdin: Mutex::default(),
                log,
            }));
        }
        let mut command = machine.command(&argv);
        body["cwd"].as_str().map(|folder| command.current_dir(folder));
        let spawned = command.envs(variables(&body["env"])).spawn();
        let mut child = spawned.map_err(|_| refusal(400, "PROCESS_START_FAILED"))?;
        let stdin = Mutex::new(child.stdin.take().filter(|_| body["stdin"] == "open"));
        let process =
            Arc::new(Self { record, pid: child.id().unwrap(), shell: None, stdin, log: log.clone() });
        tokio::spawn(async move {
            let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
            tokio::join!(record_pipe("stdout", stdout, &log), record_pipe("stderr", stderr, &log));
            let status = child.wait().await.unwrap();
            let exit = match (status.code(), status.signal()) {
                (Some(code), _) => json!({ "exitCode": code, "reason": "exited" }),
                (_, number) => {
                    json!({ "signal": signal_name(number.unwrap()), "reason": "signaled" })
                }
            };
            log.send_modify(|log| log.exit = Some(exit));
        });
        Ok(process)
    }

    fn describe(&self) -> Value {
        let (mut record, log) = (self.record.clone(), self.log.borrow());
        record["state"] = if log.exit.is_some() { "terminal" } else { "running" }.into();
        record["truncatedHead"] = (log.evicted > 0).into();
        if !log.frames.is_empty() {
            record["lastCursor"] = format!("c{}", log.frames.len()).into();
        }
        if let Some(exit) = &log.exit {
            merge(&mut record, exit);
        }
        record
    }

    fn position(&self, query: &HashMap<String, String>) -> Result<usize, Refusal> {
        let evicted = self.log.borrow().evicted;
        match query.get("cursor").filter(|it| !it.is_empty()).map_or(Ok(0), |it| it[1..].parse()) {
            Ok(position) if position >= evicted => Ok(position),
            Ok(_) => {
                let mut expired = refusal(409, "CURSOR_EXPIRED");
                expired.1["firstAvailableCursor"] = format!("c{evicted}").into();
                Err(expired)
            }
            Err(_) => Err(refusal(400, "INVALID_CURSOR")),
        }
    }

    /// `None` once there will be no such frame.
    async fn frame_at(&self, position: usize) -> Option<(&'static str, Bytes)> {
        let mut log = self.log.subscribe();
        log.wait_for(|log| log.frames.len() > position || log.exit.is_some())
            .await
            .ok()?
            .frames
            .get(position)
            .cloned()
    }

    fn page(&self, start: usize, encoding: &str) -> Value {
        let log = self.log.borrow();
        let end = log.frames.len().min(start + FRAMES_PER_PAGE);
        let frames: Vec<_> =
            (start..end).map(|position| frame(position, &log.frames[position], encoding)).collect();
        let eof = log.exit.is_some() && end == log.frames.len();
        json!({ "frames": frames, "nextCursor": format!("c{end}"), "eof": eof, "truncatedHead": log.evicted > 0 })
    }

    fn signal(&self, signal: Signal) -> Done {
        if self.log.borrow().exit.is_some() {
            return Err(refusal(409, "PROCESS_TERMINAL"));
        }
        let _ = kill_process_group(Pid::from_raw(self.pid as i32).unwrap(), signal);
        Ok(StatusCode::NO_CONTENT)
    }
}

fn signal_name(number: i32) -> String {
    let listed =
        std::process::Command::new("sh").args(["-c", &format!("kill -l {number}")]).output().unwrap();
    format!("SIG{}", String::from_utf8_lossy(&listed.stdout).trim())
}

fn frame(position: usize, (channel, bytes): &(&str, Bytes), encoding: &str) -> Value {
    let data = if encoding == "base64" {
        BASE64_STANDARD.encode(bytes)
    } else {
        String::from_utf8_lossy(bytes).into()
    };
    json!({ "channel": channel, "cursor": format!("c{}", position + 1), "data": data, "timestamp": 1 })
}

async fn record_terminal(shell: Arc<Shell>, log: watch::Sender<Log>) {
    let (past, mut events) = shell.attach();
    let mut next = Some(ShellEvent::Output(past.into()));
    while let Some(ShellEvent::Output(bytes)) = next {
        log.send_modify(|log| log.frames.extend((!bytes.is_empty()).then_some(("pty", bytes))));
        next = events.recv().await;
    }
    log.send_modify(|log| log.exit = Some(json!({ "exitCode": shell.status(), "reason": "exited" })));
}

async fn record_pipe(channel: &'static str, mut pipe: impl AsyncRead + Unpin, log: &watch::Sender<Log>) {
    let mut buffer = vec![0; 32 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        log.send_modify(|log| log.frames.push((channel, Bytes::copy_from_slice(&buffer[..length]))));
    }
}

fn size(of: &Value) -> Result<(u16, u16), Refusal> {
    let side = |name: &str| u16::try_from(of[name].as_u64()?).ok().filter(|&side| side > 0);
    side("cols").zip(side("rows")).ok_or_else(|| refusal(400, "BAD_REQUEST"))
}

async fn create(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    Query(query): Parameters,
    Json(body): Json<Value>,
) -> Answer {
    let process = {
        let mut cloud = cloud.lock();
        let sandbox = cloud.find(&id)?;
        let is_namesake =
            |it: &Arc<Process>| it.record["name"] == body["name"] && it.log.borrow().exit.is_none();
        if body["name"].is_string() && sandbox.processes.iter().any(is_namesake) {
            return Err(refusal(409, "NAME_CONFLICT"));
        }
        let mut record = json!({
            "id": uuid::Uuid::new_v4().to_string(), "kind": "exec", "createdAt": in_seconds(0), "stdin": "closed",
            "cwd": sandbox.inside.home(), "keepLogs": "until_cleanup",
        });
        merge(&mut record, &body);
        record.as_object_mut().unwrap().remove("env");
        sandbox.processes.push(Process::start(&sandbox.inside, record, &body)?);
        sandbox.processes.last().unwrap().clone()
    };
    if query.contains_key("waitMs") {
        process.frame_at(usize::MAX).await;
    }
    let mut record = process.describe();
    query.get("logs").inspect(|encoding| record["logs"] = process.page(0, encoding));
    answer(201, record)
}

async fn list(State(cloud): State<Shared>, Path(id): Path<String>, Query(query): Parameters) -> Answer {
    let mut items: Vec<_> = cloud.lock().find(&id)?.processes.iter().map(|it| it.describe()).collect();
    items.retain(|item| query.iter().all(|(name, value)| item[name] == **value));
    answer(200, json!({ "items": items }))
}

async fn read(State(cloud): State<Shared>, Path(ids): Ids) -> Answer {
    answer(200, find(&cloud, &ids)?.describe())
}

async fn wait(State(cloud): State<Shared>, Path(ids): Ids) -> Answer {
    let process = find(&cloud, &ids)?;
    process.frame_at(usize::MAX).await;
    answer(200, process.log.borrow().exit.clone().unwrap())
}

async fn remove(State(cloud): State<Shared>, Path(ids): Ids) -> Done {
    let _ = find(&cloud, &ids)?.signal(Signal::KILL);
    cloud.lock().find(&ids.0)?.processes.retain(|it| it.record["id"] != *ids.1);
    Ok(StatusCode::NO_CONTENT)
}

async fn logs(State(cloud): State<Shared>, Path(ids): Ids, Query(query): Parameters) -> Answer {
    let process = find(&cloud, &ids)?;
    let (start, encoding) = (process.position(&query)?, query.get("encoding").cloned().unwrap_or_default());
    if query.get("follow").is_none_or(|follow| follow != "true") {
        return answer(200, process.page(start, &encoding));
    }
    let events = stream::unfold(Some(start), move |position| {
        let (process, encoding) = (process.clone(), encoding.clone());
        async move {
            let position = position?;
            let cursor = format!("c{position}");
            Some(match process.frame_at(position).await {
                _ if position < process.log.borrow().evicted => {
                    let first = process.log.borrow().evicted;
                    let warning = json!({ "cursor": cursor, "firstAvailableCursor": format!("c{first}"), "message": "evicted" });
                    (vec![("warning", warning)], Some(first))
                }
                Some(next) => (vec![("log", frame(position, &next, &encoding))], Some(position + 1)),
                None => {
                    let mut state = process.describe();
                    state["cursor"] = cursor.clone().into();
                    (vec![("state", state), ("eof", json!({ "cursor": cursor }))], None)
                }
            })
        }
    });
    let event = |(name, data): (&str, Value)| {
        Ok::<_, Infallible>(Event::default().event(name).data(data.to_string()))
    };
    Ok(Sse::new(events.flat_map(stream::iter).map(event)).into_response())
}

async fn attach(
    State(cloud): State<Shared>,
    Path(ids): Ids,
    Query(query): Parameters,
    upgrade: WebSocketUpgrade,
) -> Answer {
    let (process, closing) = (find(&cloud, &ids)?, cloud.lock().find(&ids.0)?.sockets.clone());
    let is_live_only = !query.contains_key("cursor") || process.log.borrow().exit.is_some();
    let start =
        if is_live_only { Some(process.log.borrow().frames.len()) } else { process.position(&query).ok() };
    Ok(upgrade.on_upgrade(async move |mut socket| {
        let code = match start {
            Some(start) => serve(&mut socket, &process, start, closing).await,
            None => Some(1008),
        };
        if let Some(code) = code {
            let _ = socket.send(Message::Close(Some(CloseFrame { code, reason: "".into() }))).await;
        }
    }))
}

/// Returns the code to close with.
async fn serve(
    socket: &mut WebSocket,
    process: &Process,
    mut position: usize,
    closing: CancellationToken,
) -> Option<u16> {
    loop {
        tokio::select! {
            biased;
            () = closing.cancelled() => return Some(1001),
            message = socket.recv() => if let typed @ (Message::Binary(_) | Message::Text(_)) = message?.ok()? {
                process.shell.as_ref()?.write(&typed.into_data());
            },
            next = process.frame_at(position) => {
                let Some((_, bytes)) = next else { return Some(1000) };
                socket.send(Message::Binary(bytes)).await.ok()?;
                position += 1;
            }
        }
    }
}

async fn write_stdin(State(cloud): State<Shared>, Path(ids): Ids, Json(body): Json<Value>) -> Done {
    let (process, data) = (find(&cloud, &ids)?, body["data"].as_str().unwrap_or_default());
    let bytes =
        if body["encoding"] == "base64" { BASE64_STANDARD.decode(data).unwrap() } else { data.into() };
    let (mut stdin, closed) = (process.stdin.lock().await, || refusal(409, "STDIN_CLOSED"));
    stdin.as_mut().ok_or_else(closed)?.write_all(&bytes).await.map_err(|_| closed())?;
    stdin.take_if(|_| body["eof"] == true);
    Ok(StatusCode::NO_CONTENT)
}

async fn resize(State(cloud): State<Shared>, Path(ids): Ids, Json(body): Json<Value>) -> Done {
    let (columns, rows) = size(&body)?;
    find(&cloud, &ids)?
        .shell
        .as_ref()
        .ok_or_else(|| refusal(400, "UNSUPPORTED_OPERATION"))?
        .resize(columns, rows);
    Ok(StatusCode::NO_CONTENT)
}

async fn signal(State(cloud): State<Shared>, Path(ids): Ids, Json(body): Json<Value>) -> Done {
    find(&cloud, &ids)?.signal(match body["signal"].as_str() {
        Some("SIGHUP") => Signal::HUP,
        Some("SIGKILL") => Signal::KILL,
        _ => Signal::TERM,
    })
}

fn absolute(query: &HashMap<String, String>) -> Result<&String, Refusal> {
    query.get("path").filter(|path| path.starts_with('/')).ok_or_else(|| refusal(400, "INVALID_FILE_PATH"))
}

async fn download(Query(query): Parameters) -> Answer {
    std::fs::read(absolute(&query)?)
        .map(IntoResponse::into_response)
        .map_err(|_| refusal(404, "FILE_NOT_FOUND"))
}

async fn upload(Query(query): Parameters, form: Multipart) -> Answer {
    let path = absolute(&query)?;
    let bytes = save_upload(path, form).await.map_err(|_| refusal(400, "INVALID_FILE_PATH"))?;
    answer(200, json!({ "path": path, "bytes": bytes }))
}

async fn metrics() -> Answer {
    answer(
        200,
        json!({
            "cpuUtilization": 0.25, "cpuCount": 2, "memoryUsageBytes": 256 << 20, "memoryTotalBytes": 1 << 30,
            "diskUsageBytes": 1, "diskTotalBytes": 2, "timestamp": in_seconds(0),
        }),
    )
}
