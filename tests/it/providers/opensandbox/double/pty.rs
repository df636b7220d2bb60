//! execd's terminals.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::ws::{CloseFrame, Message, WebSocket};
use axum::extract::{Path, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::execd::{Inside, Proxied};
use super::{Answer, Parameters, Refusal};
use crate::support::{Shell, ShellEvent, wait_until};

const KEPT_BYTES: usize = 1 << 20;

type Route = Path<HashMap<String, String>>;

#[derive(Default)]
pub struct Session {
    command: Option<String>,
    shell: Mutex<Option<Arc<Shell>>>,
    /// Sending on it evicts the client that holds the session, and dropping it cuts that client off.
    holder: Mutex<Option<oneshot::Sender<()>>>,
}

impl Session {
    pub fn cut(&self) {
        self.holder.lock().take();
    }

    fn running(&self) -> Option<Arc<Shell>> {
        self.shell.lock().clone().filter(|shell| shell.status().is_none())
    }
}

fn find(daemon: &Inside, route: &Route) -> Result<Arc<Session>, Refusal> {
    let found = daemon.sessions.lock().get(&route["session"]).cloned();
    found.ok_or(Refusal::new(404, "CONTEXT_NOT_FOUND", "pty session not found"))
}

pub(super) async fn create(daemon: Inside, body: Option<Json<Value>>) -> Answer {
    let (id, command) = (
        uuid::Uuid::new_v4().simple().to_string(),
        body.and_then(|it| Some(it["command"].as_str()?.to_owned())),
    );
    daemon.sessions.lock().insert(id.clone(), Arc::new(Session { command, ..Session::default() }));
    Ok((StatusCode::CREATED, Json(json!({ "session_id": id }))).into_response())
}

pub(super) async fn describe(daemon: Inside, route: Route) -> Answer {
    let session = find(&daemon, &route)?;
    let offset = session.shell.lock().as_ref().map_or(0, |shell| shell.attach().0.len());
    let view = json!({ "session_id": route["session"], "running": session.running().is_some(), "output_offset": offset });
    Ok(Json(view).into_response())
}

/// Kills the first process, and hangs the terminal up on the rest.
pub(super) async fn delete(daemon: Inside, route: Route) -> Answer {
    if let Some(shell) = find(&daemon, &route)?.running() {
        shell.signal(Signal::KILL);
    }
    daemon.sessions.lock().remove(&route["session"]);
    Ok(().into_response())
}

pub(super) async fn attach(
    daemon: Inside,
    route: Route,
    query: Parameters,
    proxied: Option<Extension<Proxied>>,
    upgrade: WebSocketUpgrade,
) -> Answer {
    let admitted = find(&daemon, &route).and_then(|session| {
        let is_held = session.holder.lock().as_ref().is_some_and(|holder| !holder.is_closed());
        if is_held && query.get("takeover").is_none_or(|it| it != "1") {
            Err(Refusal::new(409, "ALREADY_CONNECTED", "another client is already connected"))
        } else {
            Ok(session)
        }
    });
    let session = match admitted {
        // The proxy has accepted the upgrade before it asks.
        Err(_) if proxied.is_some() => {
            return Ok(upgrade.on_upgrade(async |mut socket| _ = socket.send(close(1008)).await));
        }
        admitted => admitted?,
    };
    let since = query.get("since").map_or(0, |it| it.parse().unwrap());
    Ok(upgrade.on_upgrade(async move |socket| {
        let (holder, evicted) = oneshot::channel();
        session.holder.lock().replace(holder).map(|previous| previous.send(()));
        let shell = session.running().unwrap_or_else(|| {
            let script = session.command.iter().flat_map(|command| ["-c", command]);
            let argv: Vec<_> = ["bash", "--norc", "--noprofile"].into_iter().chain(script).collect();
            let shell = daemon.machine.on_terminal(&argv, &[], 80, 24);
            // A quick shell's prompt arrives as a replay, even on the first attach.
            tokio::task::block_in_place(|| {
                wait_until("it prints", || shell.status().is_some() || !shell.attach().0.is_empty())
            });
            session.shell.lock().insert(shell).clone()
        });
        let _ = serve(socket, &shell, since, evicted).await;
    }))
}

fn close(code: u16) -> Message {
    Message::Close(Some(CloseFrame { code, reason: "".into() }))
}

async fn serve(
    mut socket: WebSocket,
    shell: &Shell,
    since: usize,
    mut evicted: oneshot::Receiver<()>,
) -> Result<(), axum::Error> {
    let (printed, mut events) = shell.attach();
    let start = since.max(printed.len().saturating_sub(KEPT_BYTES));
    if start < printed.len() {
        socket
            .send(Message::binary([&[3], &(start as u64).to_be_bytes()[..], &printed[start..]].concat()))
            .await?;
    }
    socket.send(Message::text(json!({ "type": "connected", "mode": "pty" }).to_string())).await?;
    loop {
        tokio::select! {
            eviction = &mut evicted => return if eviction.is_ok() { socket.send(close(4001)).await } else { Ok(()) },
            event = events.recv() => match event {
                Some(ShellEvent::Output(bytes)) => socket.send(Message::binary([&[1], &bytes[..]].concat())).await?,
                Some(ShellEvent::Exit(status)) => {
                    socket.send(Message::text(json!({ "type": "exit", "exit_code": status }).to_string())).await?;
                    return socket.send(close(1000)).await;
                }
                None => return Ok(()),
            },
            message = socket.recv() => match message.transpose()? {
                Some(Message::Binary(bytes)) if bytes.first() == Some(&0) => shell.write(&bytes[1..]),
                Some(Message::Text(text)) => {
                    let frame: Value = serde_json::from_str(&text).unwrap();
                    assert_eq!(frame["type"], "resize");
                    shell.resize(frame["cols"].as_u64().unwrap() as u16, frame["rows"].as_u64().unwrap() as u16);
                }
                Some(_) => {}
                None => return Ok(()),
            },
        }
    }
}
