//! execd's terminals: sessions that outlive their sockets, and replay from an offset.

use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::execd::Execd;
use crate::model::{Error, Result, abridge, with_prompt_marks};
use crate::net::Response;
use crate::net::websocket::{Message, Socket};
use crate::provider::transport::socket_pty::{self, Framing};
use crate::provider::{Attached, Connection, End, Output, SessionRequest};

/// execd's own shell reads no profile, has no `TERM`, and may ignore Ctrl-C as a background job's children do.
/// The pause is there because execd drops output that is still on its way when the shell ends.
const LAUNCH: &str = r#"[ -x "$SHELL" ] || SHELL=$(command -v bash || echo /bin/sh)
export SHELL TERM=xterm-256color COLORTERM=truecolor
env --default-signal true 2>/dev/null && set -- env --default-signal
"$@" "$SHELL" -l; status=$?; sleep 0.2 2>/dev/null; exit $status"#;

/// The first byte of a binary frame.
const INPUT: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
/// Followed by the offset of its first byte, in 64 bits, big-endian.
const REPLAY: u8 = 3;
const TAKEN_OVER_CLOSE: u16 = 4001;
const READY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Session {
    session_id: String,
    #[serde(default)]
    running: bool,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Control {
    Connected,
    Error { code: Option<String>, error: Option<String> },
    Exit { exit_code: Option<i32> },
}

struct Replay {
    start: u64,
    bytes: Bytes,
}

pub async fn connect(execd: &Execd, request: &SessionRequest) -> Result<Connection> {
    if request.resumes {
        if let Some(response) = session_request(execd, Method::GET, &request.id).await?
            && response.json::<Session>()?.running
        {
            return reattach(execd, request).await;
        }
        // Attaching to a session whose shell has ended would start another, as if it were the same.
        end(execd, &request.id).await?;
    }
    let creation =
        execd.request(Method::POST, &["pty"]).await?.json(json!({ "command": with_prompt_marks(LAUNCH) }));
    let Session { session_id, .. } = execd.send(&creation).await?.json()?;
    let (socket, early) = match attach(execd, &session_id, 0).await {
        Ok(attached) => attached,
        Err(error) => {
            let _ = end(execd, &session_id).await;
            return Err(error);
        }
    };
    let mut connection = socket_pty::relay(socket, Attached::New, request.size, Frames);
    connection.output.begin_with(early.bytes);
    Ok(Connection { renamed: Some(session_id), ..connection })
}

async fn reattach(execd: &Execd, request: &SessionRequest) -> Result<Connection> {
    let (socket, Replay { start, bytes }) = attach(execd, &request.id, request.offset.unwrap_or(0)).await?;
    let offset = start.saturating_add(bytes.len() as u64);
    let attached = if request.offset == Some(start) { Attached::Missed } else { Attached::Replay };
    Ok(Connection { offset, ..socket_pty::relay(socket, attached(bytes.into()), request.size, Frames) })
}

pub async fn end(execd: &Execd, session: &str) -> Result<()> {
    session_request(execd, Method::DELETE, session).await.map(drop)
}

/// `None` if execd does not know the session.
async fn session_request(execd: &Execd, method: Method, session: &str) -> Result<Option<Response>> {
    let response = execd.http().send(&execd.request(method, &["pty", session]).await?).await?;
    let is_unknown = String::from_utf8_lossy(&response.body).contains("CONTEXT_NOT_FOUND");
    match response.status {
        status if status.is_success() => Ok(Some(response)),
        StatusCode::NOT_FOUND if is_unknown => Ok(None),
        _ => Err(execd.parse_error(response)),
    }
}

/// Always takes over, because a dead link of our own can hold the session for a minute.
async fn attach(execd: &Execd, session: &str, since: u64) -> Result<(Socket, Replay)> {
    let request =
        execd.request(Method::GET, &["pty", session, "ws"]).await?.query("since", since).query("takeover", 1);
    let parse_error = |response: Response| match response.status {
        StatusCode::CONFLICT => Error::Unreachable("another client holds the shell".into()),
        _ => execd.parse_error(response),
    };
    let (_, mut socket) = execd.http().websocket(&request, parse_error).await?;
    let waited = timeout(READY_TIMEOUT, await_connected(&mut socket, since)).await;
    Ok((socket, waited.map_err(|_| Error::Unreachable("the terminal did not become ready".into()))??))
}

/// The server's proxy accepts every upgrade, so only `connected` proves anything. A replay comes before it.
async fn await_connected(socket: &mut Socket, since: u64) -> Result<Replay> {
    let mut replay = Replay { start: since, bytes: Bytes::new() };
    while let Some(Ok(message)) = socket.next().await {
        match message {
            Message::Binary(mut bytes) if bytes.len() > 8 && bytes[0] == REPLAY => {
                bytes.advance(1);
                replay = Replay { start: bytes.get_u64(), bytes };
            }
            Message::Text(text) => match serde_json::from_str(&text) {
                Ok(Control::Connected) => return Ok(replay),
                Ok(Control::Error { code, error }) if code.as_deref() == Some("START_FAILED") => {
                    let cause = abridge(&error.unwrap_or_default());
                    return Err(Error::Failed(format!("its shell did not start: {cause}")));
                }
                _ => {}
            },
            Message::Close(Some(frame)) => {
                return Err(Error::Unreachable(format!("{} before it was ready", describe(&frame))));
            }
            _ => {}
        }
    }
    Err(Error::Unreachable("the terminal closed before it was ready".into()))
}

/// The server's proxy reports its failures in this way.
fn describe(frame: &CloseFrame) -> String {
    let code = u16::from(frame.code);
    match abridge(&frame.reason).as_str() {
        "" => format!("the server closed the terminal (code {code})"),
        reason => format!("the server closed the terminal (code {code}: {reason})"),
    }
}

struct Frames;

impl Framing for Frames {
    fn input(&self, bytes: Bytes) -> Message {
        Message::binary([&[INPUT], &bytes[..]].concat())
    }

    fn output(&self, message: Message) -> Option<Output> {
        match message {
            Message::Binary(bytes) => {
                matches!(bytes.first(), Some(&(STDOUT | STDERR))).then(|| Output::Bytes(bytes.slice(1..)))
            }
            Message::Text(text) => match serde_json::from_str(&text).ok()? {
                Control::Exit { exit_code } => {
                    Some(Output::End(End::Exited(exit_code.filter(|&it| it >= 0))))
                }
                Control::Error { code, error } if code.as_deref() != Some("INVALID_FRAME") => {
                    let cause = abridge(&error.or(code).unwrap_or_default());
                    Some(Output::End(End::Lost(format!("execd gave the terminal up: {cause}"))))
                }
                _ => None,
            },
            Message::Close(Some(frame)) if u16::from(frame.code) == TAKEN_OVER_CLOSE => {
                Some(Output::End(End::TakenOver))
            }
            Message::Close(Some(frame)) if frame.code != CloseCode::Normal => {
                Some(Output::End(End::Lost(describe(&frame))))
            }
            _ => None,
        }
    }
}
