//! The three terminal transports.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use super::xrpc::bearer;
use super::{DID, Record, Shared, verified};
use crate::providers::cloudflare::double_terminal::{WITHOUT_CONTROL, invalid_dimensions};
use crate::support::{Shell, ShellEvent};

const WORKER_REPLAY_BYTES: usize = 256 * 1024;

type Parameters = Query<HashMap<String, String>>;

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Worker,
    Ssh,
    Relay,
    /// A relay that hides exits, and delivers each frame in a request of its own.
    E2b,
}

/// What a test makes happen to every open socket.
#[derive(Clone)]
pub enum Incident {
    Send(Message),
    /// As after a flood: the socket stays open and answers pings, and nothing else.
    Forget,
}

pub struct Incidents(pub broadcast::Sender<Incident>);

impl Default for Incidents {
    fn default() -> Self {
        Self(broadcast::Sender::new(16))
    }
}

struct Link {
    shell: Arc<Shell>,
    power: CancellationToken,
    transport: Transport,
    incidents: broadcast::Receiver<Incident>,
    typed: Arc<parking_lot::Mutex<Vec<u8>>>,
    frames_heard: usize,
}

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/workers/{template}/v1/sandboxes/{id}/ws/terminal", get(worker))
        .route("/ssh/connect", post(ssh_connect))
        .route("/ssh/disconnect/{session}", delete(ssh_disconnect))
        .route("/ssh/{session}/ws", get(ssh))
        .route("/pty/{id}/ws", get(relay))
        .route("/tty/{id}/ws", get(relay))
}

impl Record {
    fn link(&mut self, session: &str, transport: Transport, (columns, rows): (u16, u16)) -> Link {
        let machine = self.machine();
        let start = || {
            if transport != Transport::Worker || self.has_job_control {
                return machine.shell(columns, rows);
            }
            let clear =
                [("PROMPT_COMMAND".into(), r"printf '\033[H\033[2J\033[3J'; unset PROMPT_COMMAND".into())];
            machine.on_terminal(&["perl", "-e", WITHOUT_CONTROL, "bash"], &clear, columns, rows)
        };
        Link {
            shell: self.shells.entry(session.into()).or_insert_with(start).clone(),
            power: self.power.clone(),
            transport,
            incidents: self.incidents.0.subscribe(),
            typed: self.typed.clone(),
            frames_heard: 0,
        }
    }

    /// As the server does when a shell ends.
    fn forget_ended_shells(&mut self) {
        self.shells.retain(|_, shell| shell.status().is_none());
    }
}

async fn worker(
    State(world): State<Shared>,
    Path((template, id)): Path<(String, String)>,
    Query(query): Parameters,
    upgrade: WebSocketUpgrade,
) -> Response {
    let mut world = world.lock();
    world.wakeups += 1;
    let is_here =
        |it: &&mut Record| it.id == id && it.template.replace("claude-code", "claudecode") == template;
    let Some(record) = world.records.iter_mut().find(is_here) else {
        return (StatusCode::NOT_FOUND, "Sandbox not found").into_response();
    };
    if query.get("t").and_then(|token| verified(token)).is_none_or(|claims| claims["sub"] != DID) {
        return (StatusCode::FORBIDDEN, "Unauthorized").into_response();
    }
    let session = query.get("session").unwrap_or(&id);
    let is_new = !record.shells.contains_key(session);
    let link = record.link(session, Transport::Worker, (80, 24));
    upgrade.on_upgrade(move |socket| link.serve(socket, is_new))
}

async fn ssh_connect(State(world): State<Shared>, headers: HeaderMap, Json(size): Json<Value>) -> Response {
    let mut world = world.lock();
    world.wakeups += 1;
    let id = headers.get("x-sandbox-id").and_then(|id| id.to_str().ok()).unwrap_or_default();
    let is_allowed = |it: &&mut Record| {
        ["daytona", "deno"].contains(&&*it.backend) && bearer(&headers).and_then(verified).is_some()
    };
    let Some(record) = world.find(id).filter(is_allowed) else {
        return (StatusCode::INTERNAL_SERVER_ERROR, "<pre>Internal Server Error</pre>").into_response();
    };
    let session = uuid::Uuid::new_v4().to_string();
    record.link(&session, Transport::Ssh, size_in(&size).unwrap_or((80, 24)));
    Json(json!({ "sessionId": session })).into_response()
}

async fn ssh_disconnect(
    State(world): State<Shared>,
    Path(session): Path<String>,
) -> (StatusCode, Json<Value>) {
    let Some(shell) = world.lock().records.iter_mut().find_map(|record| record.shells.remove(&session))
    else {
        return (StatusCode::NOT_FOUND, Json(json!({ "error": "Session not found" })));
    };
    shell.signal(Signal::HUP);
    (StatusCode::OK, Json(json!({ "ok": true })))
}

async fn ssh(
    State(world): State<Shared>,
    Path(session): Path<String>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let link =
        world.lock().records.iter_mut().filter(|record| record.backend != "cloudflare").find_map(|record| {
            record.forget_ended_shells();
            record.shells.contains_key(&session).then(|| record.link(&session, Transport::Ssh, (0, 0)))
        });
    accept(upgrade, &headers, link.ok_or("Session not found"))
}

async fn relay(
    State(world): State<Shared>,
    Path(id): Path<String>,
    Query(query): Parameters,
    uri: axum::http::Uri,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let mut world = world.lock();
    world.wakeups += 1;
    let backends = if uri.path().starts_with("/tty") {
        &["sprites"][..]
    } else {
        &["vercel", "modal", "e2b", "runloop", "hopx"]
    };
    let is_reachable = |it: &&mut Record| {
        backends.contains(&&*it.backend) && !it.credentials.values().any(|key| key == "revoked")
    };
    let link = world.find(&id).filter(is_reachable).map(|record| {
        let transport = if record.backend == "e2b" { Transport::E2b } else { Transport::Relay };
        if transport == Transport::Relay {
            record.forget_ended_shells();
        }
        let link = record.link(query.get("sessionId").unwrap_or(&id), transport, (80, 24));
        if let Some(lifetime) = record.shell_lifetime {
            let shell = link.shell.clone();
            tokio::spawn(async move {
                tokio::time::sleep(lifetime).await;
                shell.signal(Signal::KILL);
            });
        }
        link
    });
    accept(upgrade, &headers, link.ok_or("Session error"))
}

/// The relays upgrade first, and complain afterwards.
fn accept(upgrade: WebSocketUpgrade, headers: &HeaderMap, link: Result<Link, &'static str>) -> Response {
    let is_forged = bearer(headers).is_some_and(|token| verified(token).is_none());
    upgrade.on_upgrade(move |mut socket| async move {
        let refusal = match link {
            _ if is_forged => close(1008, "Invalid token"),
            Ok(link) => return link.serve(socket, false).await,
            Err(reason) => close(1011, reason),
        };
        let _ = socket.send(refusal).await;
        while let Some(Ok(_)) = socket.recv().await {}
    })
}

pub fn close(code: u16, reason: &'static str) -> Message {
    Message::Close(Some(CloseFrame { code, reason: reason.into() }))
}

fn size_in(json: &Value) -> Option<(u16, u16)> {
    let side = |name: &str| u16::try_from(json[name].as_u64()?).ok().filter(|&side| side > 0);
    side("cols").zip(side("rows"))
}

impl Link {
    async fn serve(mut self, mut socket: WebSocket, is_new: bool) {
        let (printed, mut events) = self.shell.attach();
        let ready = Message::text(r#"{"type":"ready"}"#);
        let greeting = match self.transport {
            Transport::Worker if printed.is_empty() => vec![ready],
            Transport::Worker if is_new => vec![ready, self.frame(&printed)],
            Transport::Worker => {
                vec![self.frame(&printed[printed.len().saturating_sub(WORKER_REPLAY_BYTES)..]), ready]
            }
            // Each frame is padded on its own.
            Transport::Ssh => printed.chunks(1000).map(|chunk| self.frame(chunk)).collect(),
            Transport::Relay | Transport::E2b => {
                self.shell.write(b"\n");
                Vec::new()
            }
        };
        for message in greeting {
            let _ = socket.send(message).await;
        }
        loop {
            let reply = tokio::select! {
                () = self.power.cancelled() => return,
                Ok(incident) = self.incidents.recv() => match incident {
                    Incident::Send(message) => Some(message),
                    Incident::Forget => break,
                },
                message = socket.recv() => match message {
                    Some(Ok(message)) => self.hear(message),
                    _ => return,
                },
                Some(event) = events.recv() => match (event, self.transport) {
                    (ShellEvent::Output(bytes), _) => Some(self.frame(&bytes)),
                    (_, Transport::Ssh) => Some(close(1000, "closed")),
                    (_, Transport::Relay) => Some(close(1000, "exit")),
                    _ => None,
                },
            };
            if let Some(reply) = reply {
                let _ = socket.send(reply).await;
            }
        }
        while let Some(Ok(_)) = socket.recv().await {}
    }

    fn frame(&self, bytes: &[u8]) -> Message {
        match self.transport {
            Transport::Worker => Message::binary(bytes.to_vec()),
            Transport::Ssh => Message::text(BASE64_STANDARD.encode(bytes)),
            Transport::Relay | Transport::E2b => Message::text(String::from_utf8_lossy(bytes).into_owned()),
        }
    }

    fn hear(&mut self, message: Message) -> Option<Message> {
        let (is_text, has_ended) = (matches!(message, Message::Text(_)), self.shell.status().is_some());
        let bytes = (is_text || matches!(message, Message::Binary(_))).then(|| message.into_data())?;
        let json = serde_json::from_slice::<Value>(&bytes).ok();
        let resize = json.filter(|json| json["type"] == "resize");
        let size = resize.as_ref().and_then(size_in);
        match (self.transport, size) {
            (Transport::Worker, _) if !is_text && has_ended => return Some(close(1011, "Internal error")),
            (Transport::Worker, _) if !is_text => {
                self.typed.lock().extend_from_slice(&bytes);
                self.shell.write(&bytes);
            }
            (Transport::Worker, None) if resize.is_some() => return Some(invalid_dimensions()),
            (Transport::Worker, _) if has_ended || size.is_none() => {
                return Some(Message::text(r#"{"type":"error","message":"Invalid control message"}"#));
            }
            (_, Some((columns, rows))) => self.shell.resize(columns, rows),
            (Transport::E2b, None) => {
                // Every other request is slow.
                self.frames_heard += 1;
                let delay = Duration::from_millis(if self.frames_heard.is_multiple_of(2) { 10 } else { 0 });
                let shell = self.shell.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    shell.write(&bytes);
                });
            }
            (_, None) => self.shell.write(String::from_utf8_lossy(&bytes).as_bytes()),
        }
        None
    }
}
