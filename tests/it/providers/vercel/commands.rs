//! The double's commands. Their output is text, so bytes that are not UTF-8 do not survive.

use std::convert::Infallible;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{Stream, StreamExt, stream};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::sync::{Mutex, watch};

use super::cloud::{new_id, now};
use super::double::{Answer, Parameters, Refusal, Shared, missing, require};
use super::sessions::locate;

pub struct Process {
    record: Value,
    pid: Pid,
    /// With how many bytes it has taken.
    stdin: Mutex<(Option<ChildStdin>, usize)>,
    log: watch::Sender<Log>,
}

#[derive(Default)]
struct Log {
    lines: Vec<Value>,
    status: Option<i32>,
    /// Its machine has gone, so its streams end and no status comes.
    is_abandoned: bool,
}

type Address = Path<(String, String)>;

pub fn router() -> Router<Shared> {
    Router::new()
        .route("/", post(run))
        .route("/{id}", get(status))
        .route("/{id}/logs", get(logs))
        .route("/{id}/stdin", post(feed))
        .route("/{id}/kill", post(kill))
}

impl Process {
    pub fn abandon_if_in(&self, session: &str) {
        if self.record["sessionId"] == session {
            self.log.send_modify(|log| log.is_abandoned = true);
        }
    }

    fn describe(&self) -> Value {
        let mut record = self.record.clone();
        record["exitCode"] = json!(self.log.borrow().status);
        json!({ "command": record })
    }

    fn lines(&self) -> impl Stream<Item = Value> + use<> {
        stream::unfold((self.log.subscribe(), 0), |(mut log, next)| async move {
            let has_more = |log: &Log| log.lines.len() > next || log.status.is_some() || log.is_abandoned;
            let line = log.wait_for(has_more).await.ok()?.lines.get(next)?.clone();
            Some((line, (log, next + 1)))
        })
    }

    async fn collect(&self, stream: &str, mut pipe: impl AsyncRead + Unpin) {
        let mut bytes = Vec::with_capacity(32 << 10);
        while let Ok(1..) = pipe.read_buf(&mut bytes).await {
            let split = str::from_utf8(&bytes).err().filter(|error| error.error_len().is_none());
            let whole = split.map_or(bytes.len(), |error| error.valid_up_to());
            let line = json!({ "stream": stream, "data": String::from_utf8_lossy(&bytes[..whole]) });
            self.log.send_modify(|log| log.lines.push(line));
            bytes.drain(..whole);
        }
    }
}

fn ndjson(lines: impl Stream<Item = Value> + Send + 'static) -> Response {
    let body = Body::from_stream(lines.map(|line| Ok::<_, Infallible>(format!("{line}\n"))));
    ([("content-type", "application/x-ndjson")], body).into_response()
}

async fn run(
    State(cloud): State<Shared>,
    Path(session): Path<String>,
    body: Json<Value>,
) -> Answer<Response> {
    let mut cloud = cloud.lock();
    let machine = cloud.running(&session)?.machine();
    require(body.as_object().unwrap().values().all(|value| !value.is_null()), "a field is null")?;
    let words = [&body["command"]].into_iter().chain(body["args"].as_array().unwrap());
    let mut command = machine.command(&words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>());
    command
        .envs(body["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    let cwd = body["cwd"].as_str().unwrap_or("/vercel/sandbox");
    let spawned = command.current_dir(locate(&machine, cwd)).spawn();
    let mut child =
        spawned.map_err(|_| Refusal(400, "executable_not_found", "executable file not found".into()))?;
    let id = new_id("cmd");
    let process = Arc::new(Process {
        record: json!({
            "id": id, "name": body["command"], "args": body["args"], "cwd": cwd, "sessionId": session,
            "startedAt": now(),
        }),
        pid: Pid::from_raw(child.id().unwrap() as i32).unwrap(),
        stdin: Mutex::new((child.stdin.take().filter(|_| body["attachStdin"] == true), 0)),
        log: watch::Sender::default(),
    });
    cloud.commands.insert(id, process.clone());
    let (first, running) = (process.describe(), process.clone());
    tokio::spawn(async move {
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        tokio::join!(running.collect("stdout", stdout), running.collect("stderr", stderr));
        let status = child.wait().await.unwrap();
        let status = status.code().or(status.signal().map(|signal| 128 + signal));
        running.log.send_modify(|log| log.status = status.filter(|_| !log.is_abandoned));
    });
    if body["wait"] != true {
        return Ok(Json(first).into_response());
    }
    let has_logs = body["logs"] == true;
    let lines = process.lines().filter(move |_| std::future::ready(has_logs));
    let all = stream::iter([first]).chain(lines).chain(stream::once(async move { process.describe() }));
    if !std::mem::take(&mut cloud.cuts_a_stream) {
        return Ok(ndjson(all));
    }
    let error = cloud.stream_error.take().map(|data| json!({ "stream": "error", "data": data }));
    Ok(ndjson(all.take(2).chain(stream::iter(error))))
}

fn find(cloud: &Shared, Path((session, id)): Address) -> Answer<Arc<Process>> {
    let mut cloud = cloud.lock();
    cloud.running(&session)?;
    cloud.commands.get(&id).cloned().ok_or(missing("Command"))
}

async fn status(State(cloud): State<Shared>, address: Address, query: Parameters) -> Answer {
    let process = find(&cloud, address)?;
    if query.contains_key("wait") {
        process.lines().count().await;
    }
    Ok(Json(process.describe()))
}

async fn logs(State(cloud): State<Shared>, address: Address) -> Answer<Response> {
    let lines = find(&cloud, address)?.lines();
    let is_cut = std::mem::take(&mut cloud.lock().cuts_a_log);
    Ok(ndjson(lines.take(if is_cut { 0 } else { usize::MAX })))
}

async fn feed(State(cloud): State<Shared>, address: Address, Json(body): Json<Value>) -> Answer {
    let process = find(&cloud, address)?;
    let (pipe, taken) = &mut *process.stdin.lock().await;
    let unavailable = || Refusal(400, "command_stdin_unavailable", "stdin is closed".into());
    let data = BASE64_STANDARD.decode(body["data"].as_str().unwrap_or_default()).unwrap();
    let offset = body["offset"].as_u64().map_or(*taken, |offset| offset as usize);
    require(offset <= *taken, "`offset` leaves a gap")?;
    let fresh = data.get(*taken - offset..).unwrap_or_default();
    pipe.as_mut().ok_or_else(unavailable)?.write_all(fresh).await.map_err(|_| unavailable())?;
    *taken += fresh.len();
    pipe.take_if(|_| body["close"] == true);
    let mut answer = process.describe();
    answer["bytesWritten"] = json!(taken);
    Ok(Json(answer))
}

async fn kill(State(cloud): State<Shared>, address: Address, Json(body): Json<Value>) -> Answer {
    let process = find(&cloud, address)?;
    let signal = body["signal"].as_i64().and_then(|number| Signal::from_named_raw(number as i32));
    require(signal.is_some(), "`signal` should be a number")?;
    if process.log.borrow().status.is_none() {
        let _ = kill_process(process.pid, signal.unwrap());
    }
    Ok(Json(process.describe()))
}
