//! A process's events, in Connect's envelopes: a byte of flags, a length in four, and JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, Bytes, BytesMut};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use crate::model::{Error, Result, clean, shorten};
use crate::net::{Chunks, SILENCE_LIMIT};

const HEADER_BYTES: usize = 5;
const END_OF_STREAM: u8 = 0x02;
/// envd sends 32 KiB of output at a time.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_QUOTED_CELLS: usize = 160;
/// Go's words for the signals that commonly end a process.
const SIGNALS: [(&str, i32); 8] = [
    ("hangup", 1),
    ("interrupt", 2),
    ("quit", 3),
    ("aborted", 6),
    ("killed", 9),
    ("segmentation fault", 11),
    ("broken pipe", 13),
    ("terminated", 15),
];

pub fn envelope(message: &Value) -> Bytes {
    let json = message.to_string();
    [&[0][..], &(json.len() as u32).to_be_bytes(), json.as_bytes()].concat().into()
}

pub enum Event {
    /// From its terminal, if it has one.
    Stdout(Bytes),
    Stderr(Bytes),
    Ended(Option<i32>),
}

pub struct Events {
    chunks: Chunks,
    unread: BytesMut,
}

/// Zero, false and empty values are left out, here and below.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    event: WireEvent,
    error: Option<Failure>,
}

#[derive(Default, Deserialize)]
struct WireEvent {
    start: Option<Start>,
    data: Option<Data>,
    end: Option<End>,
}

#[derive(Deserialize)]
struct Start {
    pid: u32,
}

#[derive(Deserialize)]
struct Data {
    #[serde(alias = "pty")]
    stdout: Option<String>,
    stderr: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct End {
    exit_code: i32,
    exited: bool,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Failure {
    code: String,
    message: String,
}

impl Events {
    /// Returns the pid, which always comes first.
    pub async fn begin(chunks: Chunks) -> Result<(u32, Self)> {
        let mut events = Self { chunks, unread: BytesMut::new() };
        let start = events.read().await?.start.ok_or_else(garbled)?;
        Ok((start.pid, events))
    }

    /// Safe to cancel. A stream that stops before the process has ended is an error.
    pub async fn next(&mut self) -> Result<Event> {
        let decode = |text| BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|_| garbled());
        loop {
            let event = self.read().await?;
            match (event.data, event.end) {
                (Some(Data { stdout: Some(text), .. }), _) => return decode(text).map(Event::Stdout),
                (Some(Data { stderr: Some(text), .. }), _) => return decode(text).map(Event::Stderr),
                (_, Some(end)) => return Ok(Event::Ended(end.status())),
                _ => {}
            }
        }
    }

    async fn read(&mut self) -> Result<WireEvent> {
        let closed = || Error::Unreachable("the connection closed".into());
        loop {
            if let Some((flags, json)) = self.take_envelope()? {
                let message: Message = serde_json::from_slice(&json).map_err(|_| garbled())?;
                return match flags & END_OF_STREAM {
                    0 => Ok(message.event),
                    _ => Err(message.error.map_or_else(closed, Error::from)),
                };
            }
            let chunk = timeout(SILENCE_LIMIT, self.chunks.next()).await;
            let chunk = chunk.map_err(|_| Error::Unreachable("the connection went silent".into()))?;
            self.unread.extend_from_slice(&chunk.ok_or_else(closed)??);
        }
    }

    fn take_envelope(&mut self) -> Result<Option<(u8, BytesMut)>> {
        let Some(&[flags, length @ ..]) = self.unread.first_chunk::<HEADER_BYTES>() else { return Ok(None) };
        let length = u32::from_be_bytes(length) as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(garbled());
        }
        if self.unread.len() < HEADER_BYTES + length {
            return Ok(None);
        }
        self.unread.advance(HEADER_BYTES);
        Ok(Some((flags, self.unread.split_to(length))))
    }
}

impl End {
    /// As a shell would report it.
    fn status(&self) -> Option<i32> {
        if self.exited {
            return Some(self.exit_code);
        }
        let signal = self.status.strip_prefix("signal: ")?;
        SIGNALS.iter().find(|(name, _)| signal.starts_with(name)).map(|(_, number)| 128 + number)
    }
}

impl From<Failure> for Error {
    fn from(Failure { code, message }: Failure) -> Self {
        let message = shorten(&clean(if message.is_empty() { &code } else { &message }), MAX_QUOTED_CELLS);
        match code.as_str() {
            "invalid_argument" => Self::Invalid(message),
            // A process that was listed a moment ago is not found once it has ended.
            "not_found" | "unavailable" | "canceled" => Self::Unreachable(message),
            _ => Self::Failed(message),
        }
    }
}

fn garbled() -> Error {
    Error::Failed("the sandbox's agent sent something unreadable; is the URL right?".into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn envelopes_are_read_however_they_are_cut() {
        let events = [
            json!({ "start": { "pid": 42 } }),
            json!({ "keepalive": {} }),
            json!({ "data": { "pty": "aGk=" } }),
            json!({ "end": { "exited": true } }),
        ];
        let bytes = events.map(|event| envelope(&json!({ "event": event }))).concat();
        for size in 1..=bytes.len() {
            let pieces = Vec::from_iter(bytes.chunks(size).map(|piece| Ok(Bytes::copy_from_slice(piece))));
            let (pid, mut events) = Events::begin(futures_util::stream::iter(pieces).boxed()).await.unwrap();
            assert_eq!(pid, 42);
            assert!(matches!(events.next().await, Ok(Event::Stdout(bytes)) if bytes == "hi"));
            assert!(matches!(events.next().await, Ok(Event::Ended(Some(0)))));
            assert!(matches!(events.next().await, Err(Error::Unreachable(_))));
        }
    }
}
