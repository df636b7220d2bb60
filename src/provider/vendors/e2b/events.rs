//! A process's events, in Connect's envelopes: a byte of flags, a length in four, and JSON.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use crate::model::{Error, Result, abridge};
use crate::net::{Chunks, SILENCE_LIMIT};
use crate::provider::transport::go_signal_status;

const HEADER_BYTES: usize = 5;
const END_OF_STREAM: u8 = 0x02;
/// envd sends 32 KiB of output at a time.
const MAX_MESSAGE_BYTES: usize = 4 << 20;

pub fn envelope(message: &Value) -> Bytes {
    let json = message.to_string();
    [&[0][..], &(json.len() as u32).to_be_bytes(), json.as_bytes()].concat().into()
}

pub enum Event {
    /// From its terminal, if it has one.
    Stdout(Bytes),
    Stderr(Bytes),
    Ended(End),
}

pub struct Events {
    chunks: Chunks,
    unread: BytesMut,
    /// Yields each envelope with its header.
    codec: LengthDelimitedCodec,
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
pub struct End {
    exit_code: i32,
    exited: bool,
    /// Such as `exit status 3` or `signal: killed`.
    pub status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Failure {
    code: String,
    message: String,
}

impl Events {
    /// Returns the pid, which always comes first, or `None` if there is no such process.
    pub async fn begin(chunks: Chunks) -> Result<Option<(u32, Self)>> {
        let mut framing = LengthDelimitedCodec::builder();
        framing.length_field_offset(1).length_adjustment(HEADER_BYTES as isize).num_skip(0);
        let codec = framing.max_frame_length(MAX_MESSAGE_BYTES).new_codec();
        let mut events = Self { chunks, unread: BytesMut::new(), codec };
        let Message { event, error } = events.read(SILENCE_LIMIT).await?;
        let Some(failure) = error else { return Ok(Some((event.start.ok_or_else(garbled)?.pid, events))) };
        match failure.code.as_str() {
            "not_found" => Ok(None),
            "invalid_argument" => Err(Error::Invalid(failure.reason())),
            "unavailable" | "canceled" => Err(Error::Unreachable(failure.reason())),
            _ => Err(Error::Failed(failure.reason())),
        }
    }

    /// Safe to cancel. A stream that stops before the process has ended is an error, a temporary one
    /// unless envd has given a reason.
    pub async fn next(&mut self, silence_limit: Duration) -> Result<Event> {
        let decode = |text| BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|_| garbled());
        loop {
            let Message { event, error } = self.read(silence_limit).await?;
            if let Some(failure) = error {
                return Err(Error::Failed(failure.reason()));
            }
            match (event.data, event.end) {
                (Some(Data { stdout: Some(text), .. }), _) => return decode(text).map(Event::Stdout),
                (Some(Data { stderr: Some(text), .. }), _) => return decode(text).map(Event::Stderr),
                (_, Some(end)) => return Ok(Event::Ended(end)),
                _ => {}
            }
        }
    }

    async fn read(&mut self, silence_limit: Duration) -> Result<Message> {
        let closed = || Error::Unreachable("the connection closed".into());
        loop {
            if let Some(frame) = self.codec.decode(&mut self.unread).map_err(|_| garbled())? {
                let message: Message =
                    serde_json::from_slice(&frame[HEADER_BYTES..]).map_err(|_| garbled())?;
                if frame[0] & END_OF_STREAM != 0 && message.error.is_none() {
                    return Err(closed());
                }
                return Ok(message);
            }
            let chunk = timeout(silence_limit, self.chunks.next()).await;
            let chunk = chunk.map_err(|_| Error::Unreachable("the connection went silent".into()))?;
            self.unread.extend_from_slice(&chunk.ok_or_else(closed)??);
        }
    }
}

impl End {
    /// As a shell would report it.
    pub fn number(&self) -> Option<i32> {
        if self.exited {
            return Some(self.exit_code);
        }
        go_signal_status(&self.status)
    }
}

impl Failure {
    fn reason(&self) -> String {
        abridge(if self.message.is_empty() { &self.code } else { &self.message })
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
            let pieces: Vec<_> = bytes.chunks(size).map(|piece| Ok(Bytes::copy_from_slice(piece))).collect();
            let chunks = futures_util::stream::iter(pieces).boxed();
            let (pid, mut events) = Events::begin(chunks).await.unwrap().unwrap();
            assert_eq!(pid, 42);
            assert!(matches!(events.next(SILENCE_LIMIT).await, Ok(Event::Stdout(bytes)) if bytes == "hi"));
            assert!(
                matches!(events.next(SILENCE_LIMIT).await, Ok(Event::Ended(end)) if end.number() == Some(0))
            );
            assert!(matches!(events.next(SILENCE_LIMIT).await, Err(Error::Unreachable(_))));
        }
    }
}
