//! Shells. They outlive their socket, but what they print meanwhile is not kept.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use super::super::terminal::{self, Remote};
use super::super::toolbox;
use super::client::Client;
use crate::model::{Error, PROMPT_MARKS, Result, Sandbox, Size, abridge};
use crate::net::Request;
use crate::net::websocket::{Message, Socket};
use crate::provider::transport::close_reason;
use crate::provider::{Attached, Connection, End, Output, SessionRequest};

const MAX_SIDE: u16 = 1000;
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_EARLY_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
struct Control {
    status: String,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CloseReason {
    exit_code: i32,
}

pub async fn connect(
    client: &Arc<Client>,
    sandbox: &Sandbox,
    request: &SessionRequest,
) -> Result<Connection> {
    let id = request.id.as_str();
    let (columns, rows) = clamp_size(request.size);
    let envs = PROMPT_MARKS.into_iter().chain([("COLORTERM", "truecolor")]).collect::<serde_json::Value>();
    // Without `lazyStart` the first prompt is printed before anybody listens.
    let wanted = json!({ "id": id, "cols": columns, "rows": rows, "lazyStart": true, "envs": envs });
    let create = client.toolbox(sandbox, Method::POST, &["process", "pty"]).await?.json(wanted);
    let attached = match client.api.http.send(&create).await? {
        response if response.status == 409 => Attached::AfterGap,
        // As while the sandbox's daemon is still coming up. The id makes it safe to ask again.
        response if response.status.is_server_error() => {
            return Err(Error::Unreachable(format!("its toolbox answers with HTTP {}", response.status)));
        }
        response => client.accept(response).map(|_| Attached::New)?,
    };
    // No subprotocol is offered, since the daemon would not echo it.
    let upgrade = client.toolbox(sandbox, Method::GET, &["process", "pty", id, "connect"]).await?;
    let parse_error = |response| client.parse_error(response);
    let (_, mut socket) = client.api.http.websocket(&upgrade, parse_error).await?;
    let early = timeout(toolbox::TIMEOUT, await_connected(&mut socket)).await;
    let early = early.map_err(|_| Error::Unreachable("the terminal did not become ready".into()))??;
    let resize = client.toolbox(sandbox, Method::POST, &["process", "pty", id, "resize"]).await?;
    let info = client.toolbox(sandbox, Method::GET, &["process", "pty", id]).await?;
    let pty = Pty { client: client.clone(), info, resize: Request { repeatable: true, ..resize } };
    if attached == Attached::AfterGap {
        // A change of size makes a full-screen program draw again. The relay sets the true one.
        pty.resize(Size::new(columns, if rows > 1 { rows - 1 } else { 2 })).await;
    }
    Ok(terminal::relay(socket, attached, early.into(), request.size, pty))
}

/// Kills the shell and every process below it.
pub async fn end(client: &Client, sandbox: &Sandbox, session: &str) -> Result<()> {
    let request = client.toolbox(sandbox, Method::DELETE, &["process", "pty", session]).await?;
    match client.api.http.send(&request).await? {
        response if response.status == 404 => Ok(()),
        response => client.accept(response).map(drop),
    }
}

fn clamp_size(size: Size) -> (u16, u16) {
    (size.columns().min(MAX_SIDE), size.rows().min(MAX_SIDE))
}

/// The upgrade succeeds even for a shell that is gone. Returns the output that came first.
async fn await_connected(socket: &mut Socket) -> Result<Vec<u8>> {
    let mut early = Vec::new();
    while let Some(Ok(message)) = socket.next().await {
        match message {
            Message::Binary(bytes) if early.len() < MAX_EARLY_BYTES => early.extend_from_slice(&bytes),
            Message::Text(text) => match serde_json::from_str(&text) {
                Ok(Control { status, .. }) if status == "connected" => return Ok(early),
                Ok(Control { error: Some(error), .. }) => return Err(Error::Failed(abridge(&error))),
                _ => {}
            },
            _ => {}
        }
    }
    Err(Error::Unreachable("the terminal closed before it was ready".into()))
}

struct Pty {
    client: Arc<Client>,
    info: Request,
    resize: Request,
}

#[async_trait]
impl Remote for Pty {
    fn output(message: Message) -> Option<Output> {
        match message {
            Message::Binary(bytes) => Some(Output::Bytes(bytes)),
            // Any status but 0 comes with the code of an internal error, so only the reason counts.
            Message::Close(Some(frame)) => Some(Output::End(match serde_json::from_str(&frame.reason) {
                // Go gives -1 for a signal that it does not name.
                Ok(CloseReason { exit_code }) => End::Exited(Some(exit_code).filter(|&code| code >= 0)),
                Err(_) => End::Lost(close_reason(&frame)?),
            })),
            _ => None,
        }
    }

    async fn resize(&self, size: Size) {
        let (columns, rows) = clamp_size(size);
        let _ = self.client.send(&self.resize.clone().json(json!({ "cols": columns, "rows": rows }))).await;
    }

    /// The close that tells of an exit can be cut off.
    async fn confirm(&self, end: End) -> End {
        if matches!(end, End::Lost(_))
            && let Ok(Ok(response)) = timeout(CONFIRM_TIMEOUT, self.client.api.http.send(&self.info)).await
            && response.status == 404
            && response.explanation().is_some_and(|words| words.starts_with("PTY session"))
        {
            return End::Exited(None);
        }
        end
    }
}
