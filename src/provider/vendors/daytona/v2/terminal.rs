//! Shells. Each is a named process, and its log is what a returning pane is shown.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::Method;
use serde_json::{Value, json};

use super::super::terminal::{self, Remote};
use super::client::{Toolbox, error_code};
use super::wire::{Listing, LogPage, Process};
use crate::model::{Error, PROMPT_MARKS, Result, Size};
use crate::net::Request;
use crate::net::websocket::Message;
use crate::provider::support::wait_until;
use crate::provider::transport::close_reason;
use crate::provider::{Attached, Connection, End, Output, SessionRequest};

const MAX_REPLAY_BYTES: usize = 4 << 20;
const FRAMES_PER_PAGE: usize = 1000;
/// Whatever lies beyond comes through the socket.
const MAX_LOG_PAGES: usize = 1000;
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const KILL_AFTER_MILLISECONDS: u32 = 5000;

pub async fn connect(toolbox: Toolbox, request: &SessionRequest) -> Result<Connection> {
    let found = find(&toolbox, &request.id).await?;
    let is_new = found.is_none();
    let process = match found {
        Some(process) => process,
        None => start(&toolbox, request).await?,
    };
    let (log, cursor) = read_log(&toolbox, &process).await?;
    let upgrade = toolbox.request(Method::GET, &["processes", &process.id, "attach"]).await?;
    let upgrade = upgrade.query("cursor", cursor);
    let http = &toolbox.client.api.http;
    let (_, socket) = http.websocket(&upgrade, |response| toolbox.parse_error(response)).await?;
    // A new shell's first output is live: it may hold a query that waits for an answer.
    let (attached, early) =
        if is_new { (Attached::New, log.into()) } else { (Attached::Replay(log), Bytes::new()) };
    Ok(terminal::relay(socket, attached, early, request.size, Pty { toolbox, id: process.id }))
}

/// Hangs up, since a shell ignores the default signal.
pub async fn end(toolbox: &Toolbox, session: &str) -> Result<()> {
    let Some(process) = find(toolbox, session).await? else { return Ok(()) };
    let request = toolbox.request(Method::POST, &["processes", &process.id, "signals"]).await?;
    let hang_up = json!({ "signal": "SIGHUP", "escalateAfterMs": KILL_AFTER_MILLISECONDS });
    match toolbox.send_unchecked(&request.json(hang_up)).await? {
        response if matches!(&*error_code(&response), "PROCESS_TERMINAL" | "PROCESS_NOT_FOUND") => Ok(()),
        response => toolbox.accept(response).map(drop),
    }
}

fn name(session: &str) -> String {
    format!("sandbar-{session}")
}

fn size_json(size: Size) -> Value {
    json!({ "cols": size.columns(), "rows": size.rows() })
}

async fn find(toolbox: &Toolbox, session: &str) -> Result<Option<Process>> {
    let request = toolbox.request(Method::GET, &["processes"]).await?.query("name", name(session));
    let Listing::<Process> { items, .. } = toolbox.send(&request).await?.json()?;
    Ok(items.into_iter().find(|process| !process.has_ended() && process.name == Some(name(session))))
}

async fn start(toolbox: &Toolbox, request: &SessionRequest) -> Result<Process> {
    let terminal = [("TERM", "xterm-256color"), ("COLORTERM", "truecolor")];
    let env: serde_json::Value = terminal.into_iter().chain(PROMPT_MARKS).collect();
    let body = json!({
        "kind": "pty",
        "name": name(&request.id),
        "tag": "sandbar",
        "terminal": size_json(request.size),
        "env": env,
        "stdin": "open",
        "keepLogs": "on_exit_ttl",
    });
    let create = toolbox.request(Method::POST, &["processes"]).await?.json(body);
    let response = toolbox.send_unchecked(&create).await?;
    // Its name makes it safe to try again.
    if response.status.is_server_error() {
        return Err(Error::Unreachable(response.into_error().to_string()));
    }
    toolbox.accept(response)?.json()
}

/// Returns the end of the log, and the cursor after it. The socket's own frames carry none.
async fn read_log(toolbox: &Toolbox, process: &Process) -> Result<(Vec<u8>, String)> {
    let request = toolbox.request(Method::GET, &["processes", &process.id, "logs"]).await?;
    let request = request.query("encoding", "base64").query("limit", FRAMES_PER_PAGE);
    let mut log = Vec::new();
    let mut cursor = String::new();
    for _ in 0..MAX_LOG_PAGES {
        let response = toolbox.send_unchecked(&request.clone().query("cursor", &cursor)).await?;
        if error_code(&response) == "CURSOR_EXPIRED" {
            let first = response.json::<Value>()?["firstAvailableCursor"].as_str().map(String::from);
            cursor = first.ok_or_else(|| Error::Unreachable("the shell's log moved on".into()))?;
            log.clear();
            continue;
        }
        let LogPage { frames, next_cursor } = toolbox.accept(response)?.json()?;
        for frame in &frames {
            log.extend(frame.bytes()?);
        }
        log.drain(..log.len().saturating_sub(MAX_REPLAY_BYTES));
        cursor = next_cursor;
        // A busy shell never gives an empty page.
        let is_last = |last: &String| frames.iter().any(|frame| frame.cursor == *last);
        if frames.is_empty() || process.last_cursor.as_ref().is_none_or(is_last) {
            break;
        }
    }
    Ok((log, cursor))
}

struct Pty {
    toolbox: Toolbox,
    id: String,
}

impl Pty {
    /// `None` while the process runs.
    async fn exit(&self) -> Result<Option<End>> {
        // A pause closes the socket too, and a question to the toolbox could undo it.
        self.toolbox.check_running().await?;
        let request = self.toolbox.request(Method::GET, &["processes", &self.id]).await?;
        let response = self.toolbox.send_unchecked(&request).await?;
        if error_code(&response) == "PROCESS_NOT_FOUND" {
            return Ok(Some(End::Exited(None)));
        }
        let process: Process = self.toolbox.accept(response)?.json()?;
        Ok(process.has_ended().then(|| End::Exited(process.status())))
    }
}

#[async_trait]
impl Remote for Pty {
    fn output(message: Message) -> Option<Output> {
        match message {
            Message::Close(Some(frame)) if !matches!(frame.code.into(), 1000 | 1001_u16) => {
                close_reason(&frame).map(|reason| Output::End(End::Lost(reason)))
            }
            Message::Close(_) => Some(Output::End(End::Exited(None))),
            message => Some(Output::Bytes(message.into_data())),
        }
    }

    async fn resize(&self, size: Size) {
        if let Ok(request) = self.toolbox.request(Method::POST, &["processes", &self.id, "resize"]).await {
            let _ = self.toolbox.send(&Request { repeatable: true, ..request }.json(size_json(size))).await;
        }
    }

    /// A normal close may be a proxy's.
    async fn confirm(&self, end: End) -> End {
        if end != End::Exited(None) {
            return end;
        }
        match wait_until(EXIT_TIMEOUT, || self.exit()).await {
            Ok(exit) => exit.unwrap_or_else(|| End::Lost("the connection closed".into())),
            Err(cause) => End::Lost(cause.to_string()),
        }
    }
}
