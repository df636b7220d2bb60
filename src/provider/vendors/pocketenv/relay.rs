//! The API's two terminal relays, which carry everything in text frames.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, timeout};

use super::client::SLOW_TIMEOUT;
use super::e2b_shell::E2bShell;
use super::relay_input;
use crate::model::{Error, Result, Size};
use crate::net::pty_messages::FromClient;
use crate::net::websocket::{Message, Socket, send_json};
use crate::net::{SILENCE_LIMIT, until};
use crate::provider::transport::socket_pty::{self, Framing};
use crate::provider::{Attached, Connection, End, Input, Output};

const MAX_REPLAY_BYTES: usize = 4 << 20;
/// Two sizes in quick succession may reach a program as none.
const PAUSE_BETWEEN_SIZES: Duration = Duration::from_millis(100);

/// Of output. Input is plain text on both.
#[derive(Clone, Copy)]
pub enum Encoding {
    Base64,
    Text,
}

impl Framing for Encoding {
    fn input(&self, bytes: Bytes) -> Message {
        Message::text(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn output(&self, message: Message) -> Option<Output> {
        match (message, self) {
            (Message::Text(text), Self::Base64) => {
                Some(Output::Bytes(BASE64_STANDARD.decode(text).ok()?.into()))
            }
            (Message::Text(text), Self::Text) => Some(Output::Bytes(text.into())),
            (Message::Close(Some(frame)), _) => match (frame.code.into(), frame.reason.as_str()) {
                (1000, "closed" | "exit") => Some(Output::End(End::Exited(None))),
                _ => None,
            },
            _ => None,
        }
    }
}

pub enum Replay {
    Output(Vec<u8>),
    NoSession,
    BadToken,
}

/// The SSH relay marks no end to its replay, but queues all of it before it reads a ping.
pub async fn read_replay(socket: &mut Socket) -> Result<Replay> {
    let _ = socket.send(Message::Ping(Bytes::new())).await;
    let mut replay = Vec::new();
    while let Ok(Some(Ok(message))) = timeout(SILENCE_LIMIT, socket.next()).await {
        match message {
            Message::Pong(_) => {
                replay.drain(..replay.len().saturating_sub(MAX_REPLAY_BYTES));
                return Ok(Replay::Output(replay));
            }
            Message::Close(Some(frame)) if frame.reason == "Session not found" => {
                return Ok(Replay::NoSession);
            }
            Message::Close(Some(frame)) if frame.reason == "Invalid token" => return Ok(Replay::BadToken),
            Message::Close(frame) => {
                let cause = socket_pty::describe_close(frame.as_ref());
                return Err(Error::Unreachable(format!("before the terminal was ready, {cause}")));
            }
            Message::Text(text) => replay.extend(BASE64_STANDARD.decode(text).unwrap_or_default()),
            _ => {}
        }
        if replay.len() > 2 * MAX_REPLAY_BYTES {
            replay.drain(..replay.len() - MAX_REPLAY_BYTES);
        }
    }
    Err(Error::Unreachable("before the terminal was ready, the connection was cut".into()))
}

/// A full-screen program draws itself again only if its size changes.
pub async fn force_redraw(socket: &mut Socket, size: Size) {
    let wider = FromClient::Resize { cols: size.columns().saturating_add(1), rows: size.rows() };
    let _ = send_json(socket, &wider).await;
    tokio::time::sleep(PAUSE_BETWEEN_SIZES).await;
}

/// A relay accepts the socket before it has a shell, so only the first output shows that it found one.
pub async fn begin(
    socket: Socket,
    encoding: Encoding,
    size: Size,
    mut e2b: Option<E2bShell>,
) -> Result<Connection> {
    let mut inner = socket_pty::relay(socket, Attached::New, size, encoding);
    let mut first = match timeout(SLOW_TIMEOUT, inner.output.next()).await {
        Ok(Output::Bytes(first)) => first,
        Ok(Output::End(End::Lost(reason))) => {
            return Err(Error::Failed(format!("no shell started: {reason}")));
        }
        Ok(_) => return Err(Error::Failed("the shell ended as soon as it started".into())),
        Err(_) => return Err(Error::Unreachable("the terminal did not become ready".into())),
    };
    if let Some(shell) = &mut e2b {
        shell.note_start();
        let (warning, line) = shell.opening(size);
        first = [warning, first].concat().into();
        let _ = inner.input.send(Input::Bytes(line)).await;
    }
    inner.output.begin_with(first);
    Ok(adapt(inner, e2b))
}

/// Cuts input into frames, and reports the end of a shell on e2b.
pub fn adapt(inner: Connection, e2b: Option<E2bShell>) -> Connection {
    let Connection { attached, input, mut output, .. } = inner;
    let (mut connection, from_user, to_user) = Connection::pair(attached);
    connection.renamed = e2b.as_ref().map(E2bShell::session_id);
    tokio::spawn(relay_input::pass(from_user, input, e2b.is_some()));
    tokio::spawn(async move {
        let end = loop {
            let time_left = e2b.as_ref().map(|shell| shell.time_left().try_into().unwrap_or(Duration::ZERO));
            let next = tokio::select! {
                biased;
                next = output.next() => next,
                () = until(time_left.map(|left| Instant::now() + left)) => {
                    let Some(shell) = &e2b else { continue };
                    break shell.expiry();
                }
            };
            match next {
                Output::End(end) => break end,
                Output::Bytes(bytes) => {
                    let exit = e2b.as_ref().and_then(|shell| shell.find_exit(&bytes));
                    let shown = bytes.slice(..exit.map_or(bytes.len(), |(at, _)| at));
                    let _ = to_user.send(Output::Bytes(shown)).await;
                    if let Some((_, status)) = exit {
                        break End::Exited(status);
                    }
                }
                notice => _ = to_user.send(notice).await,
            }
        };
        let _ = to_user.send(Output::End(end)).await;
    });
    connection
}
