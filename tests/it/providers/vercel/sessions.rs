//! The double's routes below one session, and its terminals.

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::cloud::new_id;
use super::commands;
use super::double::{Answer, Parameters, Refusal, Shared, missing, require};
use crate::support::{Machine, ShellEvent};

pub fn router() -> Router<Shared> {
    Router::new()
        .route("/stop", post(stop))
        .route("/snapshot", post(snapshot))
        .route("/extend-timeout", post(extend))
        .route("/interactive", post(issue_ticket))
        .route("/fs/read", post(read))
        .route("/fs/write", post(write).layer(DefaultBodyLimit::disable()))
        .nest("/cmd", commands::router())
}

/// These take no account's token.
pub fn terminal_router() -> Router<Shared> {
    Router::new().route("/health", get("ok")).route("/ws/interactive", get(upgrade))
}

/// The API's working folder stands for the machine's home.
pub fn locate(machine: &Machine, path: &str) -> PathBuf {
    machine
        .home()
        .join(path.strip_prefix("/vercel/sandbox").map_or(path, |rest| rest.trim_start_matches('/')))
}

async fn stop(State(cloud): State<Shared>, Path(session): Path<String>) -> Answer {
    cloud.lock().stop(&session, false).map(Json)
}

async fn snapshot(State(cloud): State<Shared>, Path(session): Path<String>) -> Answer {
    cloud.lock().stop(&session, true).map(Json)
}

async fn extend(State(cloud): State<Shared>, Path(session): Path<String>, Json(body): Json<Value>) -> Answer {
    let (mut cloud, duration) = (cloud.lock(), body["duration"].as_i64().unwrap_or(0));
    require(duration >= 1000, "`duration` should be >= 1000")?;
    cloud.wakeups += 1;
    let record = cloud.running(&session)?;
    record.extra_time += duration;
    Ok(Json(record.describe()))
}

async fn read(
    State(cloud): State<Shared>,
    Path(session): Path<String>,
    body: Json<Value>,
) -> Answer<Vec<u8>> {
    let machine = cloud.lock().running(&session)?.machine();
    std::fs::read(locate(&machine, body["path"].as_str().unwrap())).map_err(|_| missing("File"))
}

async fn write(
    State(cloud): State<Shared>,
    Path(session): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer {
    let machine = cloud.lock().running(&session)?.machine();
    require(
        headers["content-type"] == "application/gzip" && headers["x-cwd"] == "/",
        "expected a gzip for /",
    )?;
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&*body));
    for mut entry in archive.entries().unwrap().map(Result::unwrap) {
        let path = locate(&machine, &format!("/{}", entry.path().unwrap().display()));
        let is_inside = path.starts_with(machine.home().parent().unwrap());
        require(is_inside && entry.unpack(path).is_ok(), "the file cannot be written")?;
    }
    Ok(Json(json!({})))
}

async fn issue_ticket(
    State(cloud): State<Shared>,
    Path(session): Path<String>,
    _body: Json<Value>,
) -> Answer {
    let (mut cloud, token) = (cloud.lock(), new_id("terminal+token/with=signs"));
    cloud.running(&session)?;
    cloud.tickets.insert(token.clone(), session);
    Ok(Json(json!({ "url": format!("{}/ws/interactive", cloud.url.replace("http", "ws")), "token": token })))
}

async fn upgrade(
    State(cloud): State<Shared>,
    query: Parameters,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Answer<Response> {
    require(!headers.contains_key("authorization"), "the account's token has reached the sandbox")?;
    let mut cloud = cloud.lock();
    let session = query.get("token").and_then(|token| cloud.tickets.remove(token));
    let machine = cloud.running(&session.ok_or(Refusal(401, "unauthorized", "Bad token".into()))?)?.machine();
    Ok(upgrade.on_upgrade(async |socket| _ = serve_terminal(socket, machine).await))
}

async fn serve_terminal(mut socket: WebSocket, machine: Arc<Machine>) -> Option<()> {
    let start: Value = serde_json::from_str(socket.recv().await?.ok()?.to_text().ok()?).ok()?;
    (start["type"] == "start").then_some(())?;
    let size = |frame: &Value| Some((frame["cols"].as_u64()? as u16, frame["rows"].as_u64()? as u16));
    let words = [&start["command"]].into_iter().chain(start["args"].as_array()?);
    let argv = words.map(Value::as_str).collect::<Option<Vec<_>>>()?;
    let pair =
        |entry: &Value| entry.as_str()?.split_once('=').map(|(name, value)| (name.into(), value.into()));
    let variables = start["env"].as_array()?.iter().map(pair).collect::<Option<Vec<_>>>()?;
    let shell = machine.on_terminal(&argv, &variables, size(&start)?.0, size(&start)?.1);
    let (early, mut events) = shell.attach();
    let relay = async {
        socket.send(Message::binary(early)).await.ok()?;
        socket.send(Message::text(r#"{"type":"notice"}"#)).await.ok()?;
        loop {
            tokio::select! {
                event = events.recv() => match event? {
                    ShellEvent::Output(bytes) => socket.send(Message::Binary(bytes)).await.ok()?,
                    // Killed with its machine, which has no time to say so.
                    ShellEvent::Exit(137) => return None,
                    ShellEvent::Exit(code) => {
                        let exit = if code == 0 { json!({ "type": "exit" }) } else { json!({ "type": "exit", "code": code }) };
                        socket.send(Message::text(exit.to_string())).await.ok()?;
                        socket.send(Message::Close(None)).await.ok()?;
                    }
                },
                message = socket.recv() => match message?.ok()? {
                    Message::Binary(bytes) => shell.write(&bytes),
                    Message::Text(text) => {
                        let (columns, rows) = size(&serde_json::from_str(&text).ok()?)?;
                        shell.resize(columns, rows);
                    }
                    _ => {}
                },
            }
        }
    };
    let _: Option<()> = relay.await;
    shell.signal(Signal::HUP);
    None
}
