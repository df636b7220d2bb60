//! The double's terminals and TCP proxy.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, RawQuery, State};
use futures_util::{SinkExt, StreamExt, stream};
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use super::commands::{self, Command};
use super::double::{Answer, Refusal, Shared, find, json, ndjson};
use crate::support::{Shell, ShellEvent};

/// Ids count from 1 again after a cold boot.
#[derive(Clone)]
pub struct Session {
    pub id: usize,
    pub created: Timestamp,
    pub shell: Arc<Shell>,
}

struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// As in Go, a parameter with a literal `;` is dropped.
    fn new(query: Option<String>) -> Self {
        let query = query.unwrap_or_default();
        let kept = query.split('&').filter(|pair| !pair.contains(';'));
        Self(kept.flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes()).into_owned()).collect())
    }

    fn all(&self, name: &str) -> Vec<&str> {
        self.0.iter().filter(|pair| pair.0 == name).map(|pair| pair.1.as_str()).collect()
    }

    fn number(&self, name: &str, default: u16) -> u16 {
        self.all(name).first().map_or(default, |text| text.parse().unwrap())
    }

    /// `env` replaces the whole environment.
    fn argv(&self) -> Vec<&str> {
        let variables = self.all("env");
        let replacing =
            if variables.is_empty() { variables } else { [vec!["env", "-i"], variables].concat() };
        [replacing, self.all("cmd")].concat()
    }
}

pub fn text(value: Value) -> Message {
    Message::text(value.to_string())
}

/// Go leaves a zero out.
pub fn exit(status: i32) -> Message {
    text(if status == 0 { json!({ "type": "exit" }) } else { json!({ "type": "exit", "exit_code": status }) })
}

pub async fn exec(
    State(org): State<Shared>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Answer {
    let (mut org, parameters) = (org.lock(), Parameters::new(query));
    let (announces_late, sprite) = (org.announces_late, find(&mut org, &name)?);
    let Ok(upgrade) = upgrade else {
        let live = sprite.sessions.iter().filter(|it| it.shell.status().is_none());
        let describe =
            |it: &Session| json!({ "id": it.id, "created": it.created, "tty": true, "is_active": false });
        return json(json!({ "sessions": live.map(describe).collect::<Vec<_>>() }));
    };
    if parameters.all("tty") != ["true"] {
        let mut child = sprite.machine().command(&parameters.argv()).spawn().unwrap();
        child.stdin.take_if(|_| parameters.all("stdin") != ["true"]);
        let seconds = parameters
            .all("max_run_after_disconnect")
            .first()
            .map_or(10, |it| it.trim_end_matches('s').parse().unwrap());
        let command =
            Command::start(commands::FIRST_ID + sprite.commands.len(), child, Duration::from_secs(seconds));
        sprite.commands.push(command.clone());
        return Ok(upgrade.on_upgrade(async move |socket| command.serve(socket, 0).await));
    }
    let (columns, rows) = (parameters.number("cols", 80), parameters.number("rows", 24));
    let shell = sprite.machine().on_terminal(&parameters.argv(), &[], columns, rows);
    let session = Session { id: sprite.sessions.len() + 1, created: Timestamp::now(), shell };
    sprite.sessions.push(session.clone());
    Ok(upgrade.on_upgrade(async move |socket| _ = on_terminal(socket, session, announces_late).await))
}

fn session(org: &Shared, name: &str, id: usize) -> Result<Session, Refusal> {
    let found = find(&mut org.lock(), name)?.sessions.iter().find(|it| it.id == id).cloned();
    let session = found.ok_or(Refusal(404, "session not found"))?;
    if session.shell.status().is_none() { Ok(session) } else { Err(Refusal(410, "session has ended")) }
}

pub async fn attach(
    State(org): State<Shared>,
    Path((name, id)): Path<(String, usize)>,
    RawQuery(query): RawQuery,
    upgrade: WebSocketUpgrade,
) -> Answer {
    let command = find(&mut org.lock(), &name)?.commands.iter().find(|it| it.id == id).cloned();
    if let Some(command) = command {
        if command.has_ended() {
            return Err(Refusal(410, "session has ended"));
        }
        let asked = Parameters::new(query).all("output_offset").first().map_or(0, |it| it.parse().unwrap());
        let offset = if org.lock().ignores_offsets { 0 } else { asked };
        return Ok(upgrade.on_upgrade(async move |socket| command.serve(socket, offset).await));
    }
    let session = session(&org, &name, id)?;
    Ok(upgrade.on_upgrade(async |socket| _ = on_terminal(socket, session, false).await))
}

pub async fn kill(
    State(org): State<Shared>,
    Path((name, id)): Path<(String, usize)>,
    RawQuery(query): RawQuery,
    body: String,
) -> Answer {
    let body: Value = serde_json::from_str(&body).unwrap_or_default();
    let hangs_up = Parameters::new(query).all("signal") == ["SIGHUP"] || body["signal"] == "SIGHUP";
    session(&org, &name, id)?.shell.signal(if hangs_up { Signal::HUP } else { Signal::TERM });
    ndjson([json!({ "type": "signal" }), json!({ "type": "complete", "exit_code": 129 })])
}

async fn on_terminal(mut socket: WebSocket, session: Session, announces_late: bool) -> Option<()> {
    let (Session { id, created, shell }, (mut replay, mut events)) = (&session, session.shell.attach());
    socket.send(text(json!({ "type": "debug", "msg": "attaching" }))).await.ok()?;
    while announces_late && !replay.ends_with(b"$ ") {
        let ShellEvent::Output(bytes) = events.recv().await? else { return None };
        replay.extend(bytes);
    }
    let mut opening: Vec<_> = replay.chunks(1000).map(|piece| Message::binary(piece.to_vec())).collect();
    let info = json!({
        "type": "session_info", "session_id": id.to_string(), "created": created.as_second(), "tty": true,
    });
    opening.insert(if announces_late { opening.len() } else { 0 }, text(info));
    socket.send_all(&mut stream::iter(opening).map(Ok)).await.ok()?;
    loop {
        tokio::select! {
            event = events.recv() => match event? {
                ShellEvent::Output(bytes) => socket.send(Message::Binary(bytes)).await.ok()?,
                ShellEvent::Exit(status) => break socket.send(exit(status)).await.ok()?,
            },
            message = socket.recv() => match message?.ok()? {
                Message::Binary(bytes) => shell.write(&bytes),
                Message::Text(text) => {
                    let order: Value = serde_json::from_str(&text).unwrap();
                    let side = |name: &str| order[name].as_u64().unwrap() as u16;
                    (order["type"] == "resize").then(|| shell.resize(side("cols"), side("rows")));
                }
                _ => {}
            },
        }
    }
    socket.close().await.ok()?;
    while socket.recv().await?.is_ok() {}
    None
}

pub async fn proxy(upgrade: WebSocketUpgrade) -> Answer {
    Ok(upgrade.on_upgrade(async |socket| _ = relay(socket).await))
}

async fn relay(mut socket: WebSocket) -> Option<()> {
    let target: Value = serde_json::from_str(socket.recv().await?.ok()?.to_text().ok()?).ok()?;
    let port = target["port"].as_u64().filter(|_| target["host"] == "localhost")? as u16;
    let Ok(connection) = tokio::net::TcpStream::connect(("127.0.0.1", port)).await else {
        return socket.send(text(json!({ "status": "error" }))).await.ok();
    };
    socket.send(text(json!({ "status": "connected", "target": format!("localhost:{port}") }))).await.ok()?;
    let ((mut sink, mut stream), (reader, mut writer)) = (socket.split(), connection.into_split());
    let outward = async {
        let mut pieces = ReaderStream::new(reader);
        while let Some(Ok(bytes)) = pieces.next().await {
            sink.send(Message::Binary(bytes)).await.ok()?;
        }
        sink.close().await.ok()?;
        std::future::pending().await
    };
    let inward = async {
        loop {
            if let Message::Binary(bytes) = stream.next().await?.ok()? {
                let _ = writer.write_all(&bytes).await;
            }
        }
    };
    tokio::select! { ended = outward => ended, ended = inward => ended }
}
