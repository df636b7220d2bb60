//! The API's two terminal relays, which carry everything in text frames.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::xrpc::SLOW_TIMEOUT;
use crate::model::{Error, Result, Size, clean};
use crate::net::SILENCE_LIMIT;
use crate::net::pty_messages::FromClient;
use crate::net::websocket::{Message, Socket, send_json};
use crate::provider::socket_pty::{self, Framing};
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
                (1008 | 1011, reason) => {
                    Some(Output::End(End::Lost(format!("the relay said: {}", clean(reason)))))
                }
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
            Message::Text(text) => replay.extend(BASE64_STANDARD.decode(text).unwrap_or_default()),
            _ => {}
        }
        if replay.len() > 2 * MAX_REPLAY_BYTES {
            replay.drain(..replay.len() - MAX_REPLAY_BYTES);
        }
    }
    Err(Error::Unreachable("the terminal closed before it was ready".into()))
}

/// A full-screen program draws itself again only if its size changes.
pub async fn provoke_redraw(socket: &mut Socket, size: Size) {
    let wider = FromClient::Resize { cols: size.columns().saturating_add(1), rows: size.rows() };
    let _ = send_json(socket, &wider).await;
    tokio::time::sleep(PAUSE_BETWEEN_SIZES).await;
}

/// What a shell is told to print as it ends, where the relay would not say that it has.
pub struct Farewell(String);

impl Farewell {
    pub fn of(session: &str) -> Self {
        Self(session.chars().filter(char::is_ascii_alphanumeric).take(12).collect())
    }

    fn instruction(&self) -> String {
        format!(" trap 'printf \"\\033_{}=%s\\033\\\\\\\\\" $?' EXIT; printf '\\033[H\\033[2J'\n", self.0)
    }

    /// Where it starts, and the shell's status.
    fn find(&self, output: &[u8]) -> Option<(usize, Option<i32>)> {
        let opening = format!("\x1b_{}=", self.0);
        let at = memchr::memmem::find(output, opening.as_bytes())?;
        let status = output[at + opening.len()..].split(|&byte| byte == 0x1b).next()?;
        Some((at, str::from_utf8(status).ok().and_then(|status| status.parse().ok())))
    }
}

/// A relay accepts the socket before it has a shell, so only the first output shows that it found one.
pub async fn begin(
    socket: Socket,
    encoding: Encoding,
    size: Size,
    farewell: Option<Farewell>,
) -> Result<Connection> {
    let mut inner = socket_pty::relay(socket, Attached::New, size, encoding);
    let first = match timeout(SLOW_TIMEOUT, inner.output.next()).await {
        Ok(Output::End(End::Lost(reason))) => {
            return Err(Error::Failed(format!("no shell started: {reason}")));
        }
        Ok(first) => first,
        Err(_) => return Err(Error::Unreachable("the terminal did not become ready".into())),
    };
    if let Some(farewell) = &farewell {
        let _ = inner.input.send(Input::Bytes(farewell.instruction().into())).await;
    }
    Ok(adapt(inner, Some(first), farewell))
}

pub fn resume(
    socket: Socket,
    encoding: Encoding,
    attached: Attached,
    size: Size,
    farewell: Option<Farewell>,
) -> Connection {
    adapt(socket_pty::relay(socket, attached, size, encoding), None, farewell)
}

fn adapt(inner: Connection, mut first: Option<Output>, farewell: Option<Farewell>) -> Connection {
    let Connection { attached, input, mut output, .. } = inner;
    let (connection, from_user, to_user) = Connection::pair(attached);
    tokio::spawn(pass_input(from_user, input));
    tokio::spawn(async move {
        let end = loop {
            let next = match first.take() {
                Some(first) => first,
                None => output.next().await,
            };
            let bytes = match next {
                Output::Bytes(bytes) => bytes,
                Output::End(end) => break end,
            };
            let last = farewell.as_ref().and_then(|farewell| farewell.find(&bytes));
            let _ = to_user.send(Output::Bytes(bytes.slice(..last.map_or(bytes.len(), |(at, _)| at)))).await;
            if let Some((_, status)) = last {
                break End::Exited(status);
            }
        };
        let _ = to_user.send(Output::End(end)).await;
    });
    connection
}

async fn pass_input(mut from_user: mpsc::Receiver<Input>, to_relay: mpsc::Sender<Input>) -> Option<()> {
    let mut held = Vec::new();
    loop {
        match from_user.recv().await? {
            Input::Bytes(bytes) => {
                held.extend_from_slice(&bytes);
                for frame in take_frames(&mut held) {
                    to_relay.send(Input::Bytes(frame)).await.ok()?;
                }
            }
            resize => to_relay.send(resize).await.ok()?,
        }
    }
}

/// The server decodes each frame on its own, and swallows one that reads as a resize. So the start of a
/// character waits for its rest, and a JSON object is cut in two.
fn take_frames(held: &mut Vec<u8>) -> impl Iterator<Item = Bytes> + use<> {
    let tail = held.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_unfinished = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    let whole = held.len() - if is_unfinished { tail.len() } else { 0 };
    let mut rest = Bytes::from_iter(held.drain(..whole));
    let text = rest.trim_ascii_start();
    let opening = rest.split_to(if text.starts_with(b"{") { rest.len() - text.len() + 1 } else { 0 });
    [opening, rest].into_iter().filter(|frame| !frame.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_is_never_cut_and_a_pasted_resize_always_is() {
        let mut held = b"a\xe2\x82".to_vec();
        assert_eq!(Vec::from_iter(take_frames(&mut held)), ["a"]);
        held.push(0xac);
        assert_eq!(Vec::from_iter(take_frames(&mut held)), ["€"]);
        held.extend(br#" {"type":"resize"}"#);
        assert_eq!(Vec::from_iter(take_frames(&mut held)), [" {", r#""type":"resize"}"#]);
    }
}
