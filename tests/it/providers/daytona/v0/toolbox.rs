//! The older platform's proxy, and the daemon behind it.

use std::process::Stdio;
use std::sync::Arc;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::extract::{FromRequest, Multipart, Path, Query, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::super::common::*;
use super::double::{Shared, refusal};
use crate::support::{Shell, ShellEvent};

pub struct Pty {
    info: Value,
    /// A lazy one has none until the first attach.
    shell: Option<Arc<Shell>>,
}

pub fn routes(cloud: &Shared) -> Router<Shared> {
    Router::new()
        .route("/toolbox/{id}/process/pty", post(create_pty))
        .route("/toolbox/{id}/process/pty/create-connect", get(create_and_connect))
        .route("/toolbox/{id}/process/pty/{pty}", get(read_pty).delete(kill_pty))
        .route("/toolbox/{id}/process/pty/{pty}/connect", get(connect))
        .route("/toolbox/{id}/process/pty/{pty}/resize", post(resize))
        .route("/toolbox/{id}/process/execute", post(execute))
        .route("/toolbox/{id}/process/session/entrypoint/logs", get(logs))
        .route("/toolbox/{id}/files/download", get(download))
        .route("/toolbox/{id}/files/{route}", post(upload))
        .route("/toolbox/{id}/system/metrics", get(metrics))
        .layer(from_fn_with_state(cloud.clone(), proxy))
}

async fn proxy(State(cloud): State<Shared>, request: Request, next: Next) -> Answer {
    let id = request.uri().path().split('/').nth(2).unwrap_or_default().to_owned();
    {
        let mut cloud = cloud.lock();
        cloud.wakeups += 1;
        let sandbox = cloud.find(&id)?;
        sandbox.ptys.retain(|_, pty| pty.shell.as_ref().is_none_or(|shell| shell.status().is_none()));
        if sandbox.record["id"] != *id || sandbox.record["state"] != "started" {
            return Err(refusal(400, "no IP address found. Is the Sandbox started?"));
        }
    }
    Ok(next.run(request).await)
}

fn complaint(status: u16, error: &str) -> Refusal {
    Refusal(status, json!({ "error": error }))
}

fn size(of: &Value) -> Result<(u16, u16), Refusal> {
    let side =
        |name: &str| of[name].as_u64().filter(|side| (1..=1000).contains(side)).map(|side| side as u16);
    side("cols").zip(side("rows")).ok_or_else(|| complaint(400, "must be less than 1000"))
}

async fn create_pty(State(cloud): State<Shared>, Path(id): Path<String>, Json(body): Json<Value>) -> Answer {
    size(&body)?;
    let name = body["id"].as_str().ok_or_else(|| complaint(400, "session ID is required"))?;
    let mut info =
        json!({ "cwd": "", "envs": {}, "createdAt": in_seconds(0), "active": true, "lazyStart": false });
    merge(&mut info, &body);
    {
        let mut cloud = cloud.lock();
        let ptys = &mut cloud.find(&id)?.ptys;
        if ptys.contains_key(name) {
            return Err(complaint(409, "PTY session already exists"));
        }
        ptys.insert(name.into(), Pty { info, shell: None });
    }
    if body["lazyStart"] != true {
        started(&cloud, &id, name);
    }
    answer(201, json!({ "sessionId": name }))
}

/// The shell, and whether it has only now been started.
fn started(cloud: &Shared, id: &str, name: &str) -> Option<(Arc<Shell>, bool)> {
    let mut cloud = cloud.lock();
    let sandbox = cloud.find(id).ok()?;
    let Pty { info, shell } = sandbox.ptys.get_mut(name)?;
    let ((columns, rows), is_new) = (size(info).ok()?, shell.is_none());
    let start = || sandbox.inside.on_terminal(&["bash"], &variables(&info["envs"]), columns, rows);
    Some((shell.get_or_insert_with(start).clone(), is_new))
}

async fn create_and_connect(
    cloud: State<Shared>,
    Path(id): Path<String>,
    Query(query): Parameters,
    upgrade: WebSocketUpgrade,
) -> Answer {
    let side = |name: &str, default: u16| query.get(name).map_or(default, |it| it.parse().unwrap());
    let body =
        json!({ "id": query["id"], "cols": side("cols", 80), "rows": side("rows", 24), "lazyStart": true });
    create_pty(cloud.clone(), Path(id.clone()), Json(body)).await?;
    Ok(connect(cloud, Path((id, query["id"].clone())), upgrade).await)
}

/// No subprotocol is echoed.
async fn connect(
    State(cloud): State<Shared>,
    Path((id, name)): Path<(String, String)>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.max_message_size(64 << 10).on_upgrade(async move |mut socket| match started(&cloud, &id, &name) {
        Some((shell, is_new)) => {
            let close = cloud.lock().close_at_exit.clone();
            serve(socket, &shell, is_new, close).await;
        }
        None => {
            let error = json!({ "type": "control", "status": "error", "error": "PTY session not found" });
            let _ = socket.send(Message::text(error.to_string())).await;
        }
    })
}

async fn serve(
    mut socket: WebSocket,
    shell: &Shell,
    is_new: bool,
    other_close: Option<CloseFrame>,
) -> Option<()> {
    let (past, mut events) = shell.attach();
    if is_new && !past.is_empty() {
        socket.send(Message::binary(past)).await.ok()?;
    }
    socket.send(Message::text(r#"{"type":"control","status":"connected"}"#)).await.ok()?;
    loop {
        tokio::select! {
            event = events.recv() => match event? {
                ShellEvent::Output(bytes) => socket.send(Message::Binary(bytes)).await.ok()?,
                ShellEvent::Exit(status) => {
                    let reason = json!({ "exitCode": status }).to_string().into();
                    let close = CloseFrame { code: if status == 0 { 1000 } else { 1011 }, reason };
                    return socket.send(Message::Close(other_close.or(Some(close)))).await.ok();
                }
            },
            message = socket.recv() => if let typed @ (Message::Binary(_) | Message::Text(_)) = message?.ok()? {
                shell.write(&typed.into_data());
            },
        }
    }
}

async fn resize(
    State(cloud): State<Shared>,
    Path((id, name)): Path<(String, String)>,
    Json(body): Json<Value>,
) -> Answer {
    let ((columns, rows), mut cloud) = (size(&body)?, cloud.lock());
    let pty = cloud.find(&id)?.ptys.get_mut(&name).ok_or_else(|| complaint(410, "PTY session not found"))?;
    pty.shell.as_ref().ok_or_else(|| complaint(500, "PTY session is not active"))?.resize(columns, rows);
    merge(&mut pty.info, &body);
    answer(200, pty.info.clone())
}

async fn read_pty(State(cloud): State<Shared>, Path((id, name)): Path<(String, String)>) -> Answer {
    let mut cloud = cloud.lock();
    let pty = cloud.find(&id)?.ptys.get(&name).ok_or_else(|| complaint(404, "PTY session not found"))?;
    answer(200, pty.info.clone())
}

async fn kill_pty(State(cloud): State<Shared>, Path((id, name)): Path<(String, String)>) -> Answer {
    let pty =
        cloud.lock().find(&id)?.ptys.remove(&name).ok_or_else(|| complaint(404, "PTY session not found"))?;
    pty.shell.inspect(|shell| shell.signal(Signal::KILL));
    answer(200, json!({ "message": "PTY session deleted" }))
}

/// The shell reads the command from its input. Both streams share a pipe, which is read to its end, as text.
async fn execute(State(cloud): State<Shared>, Path(id): Path<String>, Json(body): Json<Value>) -> Answer {
    let inside = cloud.lock().find(&id)?.inside.clone();
    let mut command = inside.command(&["sh", "-c", "echo Welcome; exec bash 2>&1"]);
    command.envs(variables(&body["envs"])).stderr(Stdio::null()).kill_on_drop(false);
    body["cwd"].as_str().map(|folder| command.current_dir(folder));
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => return answer(200, json!({ "exitCode": -1, "result": error.to_string() })),
    };
    let mut stdin = child.stdin.take().unwrap();
    tokio::spawn(async move { stdin.write_all(body["command"].as_str().unwrap().as_bytes()).await });
    let output = child.wait_with_output().await.unwrap();
    answer(
        200,
        json!({ "exitCode": output.status.code().unwrap_or(-1), "result": String::from_utf8_lossy(&output.stdout) }),
    )
}

async fn logs() -> Answer {
    answer(
        200,
        json!({ "output": "\x01\x01\x01booted\n\x02\x02\x02careful\n", "stdout": "booted\n", "stderr": "careful\n" }),
    )
}

async fn download(Query(query): Parameters) -> Answer {
    std::fs::read(&query["path"])
        .map(IntoResponse::into_response)
        .map_err(|error| refusal(404, &error.to_string()))
}

async fn upload(
    State(cloud): State<Shared>,
    Path((_, route)): Path<(String, String)>,
    Query(query): Parameters,
    request: Request,
) -> Answer {
    if route != if cloud.lock().is_old { "upload" } else { "upload-v2" } {
        return Err(refusal(404, "page not found"));
    }
    let path = query.get("path").ok_or_else(|| refusal(400, "path is required"))?;
    let form =
        Multipart::from_request(request, &()).await.map_err(|error| refusal(400, &error.to_string()))?;
    save_upload(path, form).await.map_err(|error| refusal(400, &error))?;
    answer(200, json!({ "name": "file", "path": path, "type": "file" }))
}

async fn metrics() -> Answer {
    answer(
        200,
        json!({ "cpuUsedPct": 25.0, "cpuCount": 2, "memUsed": 256 << 20, "memTotal": 1 << 30, "timestampUnix": 1 }),
    )
}
