//! The client of the terminal protocol in [`crate::net::pty_messages`], which several backends speak.

use std::time::Duration;

use futures_util::StreamExt;
use serde_json::Value;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;

use crate::model::{Error, Result, Size, abridge};
use crate::net::Duplex;
use crate::net::pty_messages::{FromServer, INVALID_CONTROL_MESSAGE};
use crate::net::websocket::Message;
use crate::provider::transport::signal_status;
use crate::provider::transport::socket_pty::{self, Framing, Liveness};
use crate::provider::{Attached, Connection, End, Output};

/// A cold container takes this long at worst.
const READY_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REPLAY_BYTES: usize = 4 << 20;
/// The close that answers input for a shell that has ended.
const DEAD_SHELL_CLOSE: (u16, &str) = (1011, "Internal error");

pub async fn attach<S: Duplex>(
    mut socket: WebSocketStream<S>,
    size: Size,
    liveness: Liveness,
) -> Result<Connection> {
    let waited = timeout(READY_TIMEOUT, await_ready(&mut socket)).await;
    let replay = waited.map_err(|_| Error::Unreachable("the terminal did not become ready".into()))??;
    Ok(socket_pty::relay(socket, replay.map_or(Attached::New, Attached::Replay), size, Binary(liveness)))
}

async fn await_ready<S: Duplex>(socket: &mut WebSocketStream<S>) -> Result<Option<Vec<u8>>> {
    let mut replay = None::<Vec<u8>>;
    let mut last_error = None;
    let mut cause = "the connection was cut".to_owned();
    while let Some(Ok(message)) = socket.next().await {
        match message {
            Message::Binary(bytes) => {
                let replay = replay.get_or_insert_default();
                replay.extend_from_slice(&bytes);
                replay.drain(..replay.len().saturating_sub(MAX_REPLAY_BYTES));
            }
            Message::Text(text) => match serde_json::from_str(&text) {
                Ok(FromServer::Ready) => return Ok(replay),
                Ok(FromServer::Error { message }) => last_error = Some(abridge(&message)),
                _ => {}
            },
            Message::Close(frame) => {
                cause = socket_pty::describe_close(frame.as_ref());
                break;
            }
            _ => {}
        }
    }
    let not_ready = Error::Unreachable(format!("before the terminal was ready, {cause}"));
    Err(last_error.map_or(not_ready, Error::Failed))
}

struct Binary(Liveness);

impl Framing for Binary {
    fn output(&self, message: Message) -> Option<Output> {
        let end = match message {
            Message::Binary(bytes) => return Some(Output::Bytes(bytes)),
            Message::Text(text) => match serde_json::from_str(&text).ok()? {
                FromServer::Exit { code } => parse_kill(&text, code).unwrap_or(End::Exited(code)),
                FromServer::TakenOver => End::TakenOver,
                // It answers a valid resize so only when the shell has ended.
                FromServer::Error { message } if message == INVALID_CONTROL_MESSAGE => End::Exited(None),
                _ => return None,
            },
            Message::Close(Some(frame)) if (frame.code.into(), frame.reason.as_str()) == DEAD_SHELL_CLOSE => {
                End::Exited(None)
            }
            _ => return None,
        };
        Some(Output::End(end))
    }

    fn liveness(&self) -> Liveness {
        self.0
    }
}

/// An exit message may name a signal, such as `SIGKILL`, and its code then need not reflect that.
fn parse_kill(exit: &str, code: Option<i32>) -> Option<End> {
    let exit: Value = serde_json::from_str(exit).ok()?;
    let signal = exit["signal"].as_str().filter(|signal| !signal.is_empty())?;
    let status = signal_status(signal).or(code.filter(|&code| code != 0));
    Some(End::Killed { status, reason: format!("the shell was killed by {}", abridge(signal)) })
}
