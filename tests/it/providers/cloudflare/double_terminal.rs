//! A container's terminal server: it replays, never says that a shell has ended, and gives it no terminal to control.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Extension;
use axum::extract::ws::{CloseFrame, Message, WebSocket};
use axum::extract::{Query, WebSocketUpgrade};
use axum::response::Response;
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::double::{Container, refuse};
use crate::support::{Shell, ShellEvent};

const REPLAY_BYTES: usize = 256 << 10;
/// Gives up the controlling terminal (0x5422 is `TIOCNOTTY`), and runs the shell as a child that leads no session.
pub const WITHOUT_CONTROL: &str = r#"
$SIG{HUP} = sub { kill HUP => $shell if $shell };
ioctl STDIN, 0x5422, 0;
$shell = fork or exec @ARGV or exit 127;
wait;
"#;

pub async fn attach(
    Extension(container): Extension<Arc<Container>>,
    Query(query): Query<HashMap<String, String>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let parameter = |name: &str, default: &'static str| query.get(name).map_or(default, String::as_str);
    let session = parameter("session", "default");
    if session.contains("..") || !session.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it)) {
        return refuse(400, "invalid_request", "Invalid session ID format");
    }
    let (columns, rows) =
        (parameter("cols", "80").parse().unwrap(), parameter("rows", "24").parse().unwrap());
    let argv = ["perl", "-e", WITHOUT_CONTROL, parameter("shell", "bash")];
    let mut sessions = container.sessions.lock();
    let is_new = !sessions.contains_key(session);
    let start = || container.machine.on_terminal(&argv, &[], columns, rows);
    let (shell, stopped) =
        (sessions.entry(session.into()).or_insert_with(start).clone(), container.stopped.clone());
    upgrade.on_upgrade(async move |mut socket| {
        if stopped.run_until_cancelled(serve(&mut socket, &shell, is_new)).await.is_none() {
            // The Worker turns a broken link into a normal close.
            let _ = socket.send(close(1000, "")).await;
        }
    })
}

pub fn invalid_dimensions() -> Message {
    let error = json!({ "type": "error", "message": "Invalid dimensions: cols and rows must be positive" });
    Message::text(error.to_string())
}

fn close(code: u16, reason: &'static str) -> Message {
    Message::Close(Some(CloseFrame { code, reason: reason.into() }))
}

async fn serve(socket: &mut WebSocket, shell: &Shell, is_new: bool) -> Option<()> {
    let (printed, mut events) = shell.attach();
    let printed = Message::binary(printed[printed.len().saturating_sub(REPLAY_BYTES)..].to_vec());
    let ready = Message::text(json!({ "type": "ready" }).to_string());
    // What was sent before `ready` is lost.
    while let Some(Some(Ok(_))) = socket.recv().now_or_never() {}
    for message in if is_new { [ready, printed] } else { [printed, ready] } {
        socket.send(message).await.ok()?;
    }
    loop {
        let answer = tokio::select! {
            Some(event) = events.recv() => match event {
                ShellEvent::Output(bytes) => Some(Message::Binary(bytes)),
                ShellEvent::Exit(_) => None,
            },
            message = socket.recv() => obey(shell, message?.ok()?),
        };
        if let Some(answer) = answer {
            socket.send(answer).await.ok()?;
        }
    }
}

fn obey(shell: &Shell, message: Message) -> Option<Message> {
    let has_ended = shell.status().is_some();
    match message {
        Message::Binary(_) if has_ended => return Some(close(1011, "Internal error")),
        Message::Binary(bytes) => shell.write(&bytes),
        Message::Text(text) => {
            let control: Value = serde_json::from_str(&text).unwrap_or(json!({ "type": "resize" }));
            match (control["cols"].as_u64(), control["rows"].as_u64()) {
                _ if control["type"] != "resize" => {}
                (Some(0), Some(_)) | (Some(_), Some(0)) => return Some(invalid_dimensions()),
                (Some(columns), Some(rows)) if !has_ended => shell.resize(columns as u16, rows as u16),
                _ => {
                    let error = json!({ "type": "error", "message": "Invalid control message" });
                    return Some(Message::text(error.to_string()));
                }
            }
        }
        _ => {}
    }
    None
}
