//! The client of the terminal protocol in [`crate::net::pty_messages`], which several backends speak.

use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;

use super::socket_pty::{self, Framing, Liveness};
use super::{Attached, Connection, End, Output};
use crate::model::{Error, Result, Size, clean};
use crate::net::Duplex;
use crate::net::pty_messages::{FromServer, INVALID_CONTROL_MESSAGE};
use crate::net::websocket::Message;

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
    let (mut replay, mut complaint) = (None::<Vec<u8>>, None);
    while let Some(Ok(message)) = socket.next().await {
        match message {
            Message::Binary(bytes) => {
                let replay = replay.get_or_insert_default();
                replay.extend_from_slice(&bytes);
                replay.drain(..replay.len().saturating_sub(MAX_REPLAY_BYTES));
            }
            Message::Text(text) => match serde_json::from_str(&text) {
                Ok(FromServer::Ready) => return Ok(replay),
                Ok(FromServer::Error { message }) => complaint = Some(clean(&message)),
                _ => {}
            },
            Message::Close(_) => break,
            _ => {}
        }
    }
    Err(complaint.map_or(Error::Unreachable("the terminal closed before it was ready".into()), Error::Failed))
}

struct Binary(Liveness);

impl Framing for Binary {
    fn output(&self, message: Message) -> Option<Output> {
        let end = match message {
            Message::Binary(bytes) => return Some(Output::Bytes(bytes)),
            Message::Text(text) => match serde_json::from_str(&text).ok()? {
                FromServer::Exit { code } => End::Exited(code),
                FromServer::TakenOver => End::TakenOver,
                // Every resize that we send is valid.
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
