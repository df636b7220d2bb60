//! JSON-RPC on a sandbox's WebSocket, with byte streams carried as notifications.

use std::collections::VecDeque;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::model::{Error, Result, abridge};
use crate::net::websocket::{Message, Socket};
use crate::provider::transport::socket_pty::describe_close;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_EARLY_BYTES: usize = 64 << 20;

pub enum Event {
    Response(u64, Result<Value>),
    Data(u64, Bytes),
    End(u64),
    /// A stream failed, so some of it is missing.
    Broken(Error),
}

impl Event {
    /// `None` for what is of no use here, such as the bare text `pong`.
    pub fn read(message: &Message) -> Option<Self> {
        let mut message: Value = serde_json::from_str(message.to_text().ok()?).ok()?;
        let stream = message["params"]["streamId"].as_u64();
        match message["method"].as_str() {
            Some("$sandbox.stream.enqueue") => Some(match (stream, decode(&message["params"]["data"])) {
                (Some(stream), Some(bytes)) => Self::Data(stream, bytes),
                _ => Self::Broken(Error::Failed("Deno sent output that cannot be read".into())),
            }),
            Some("$sandbox.stream.end") => stream.map(Self::End),
            Some("$sandbox.stream.error") => {
                let reason = parse_error(&message["params"]["error"]);
                Some(Self::Broken(Error::Failed(format!("its output broke off: {reason}"))))
            }
            Some(_) => None,
            None => {
                // An operation that fails is a success to JSON-RPC, with the error inside its result.
                let errors = [&message["error"], &message["result"]["error"]];
                let error = errors.into_iter().find(|error| !error.is_null()).map(parse_error);
                let outcome = match error {
                    Some(error) => Err(error),
                    None => Ok(message.pointer_mut("/result/ok").map(Value::take).unwrap_or_default()),
                };
                Some(Self::Response(message["id"].as_u64()?, outcome))
            }
        }
    }
}

fn parse_error(error: &Value) -> Error {
    Error::Failed(abridge(error["message"].as_str().unwrap_or("Deno gave no reason")))
}

fn decode(data: &Value) -> Option<Bytes> {
    BASE64_STANDARD.decode(data.as_str()?).ok().map(Bytes::from)
}

pub fn request(id: u64, method: &str, params: Value) -> Message {
    Message::text(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string())
}

/// A stream of ours. Each side numbers its own.
#[derive(Clone, Copy)]
pub struct OutStream(pub u64);

impl OutStream {
    pub fn data(self, bytes: &[u8]) -> Message {
        self.notify("enqueue", json!({ "data": BASE64_STANDARD.encode(bytes) }))
    }

    pub fn end(self) -> Message {
        self.notify("end", json!({}))
    }

    fn notify(self, what: &str, mut params: Value) -> Message {
        params["streamId"] = json!(self.0);
        let method = format!("$sandbox.stream.{what}");
        Message::text(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string())
    }
}

pub struct Rpc {
    pub socket: Socket,
    /// What came while an answer was awaited. Output can precede the answer that names its stream.
    pub early: VecDeque<Event>,
    last_id: u64,
}

impl Rpc {
    pub fn new(socket: Socket) -> Self {
        Self { socket, early: VecDeque::new(), last_id: 0 }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub async fn send(&mut self, message: Message) -> Result<()> {
        let sent = timeout(RESPONSE_TIMEOUT, self.socket.send(message)).await;
        if matches!(sent, Ok(Ok(()))) { Ok(()) } else { Err(Error::OutcomeUnknown) }
    }

    pub async fn open_stream(&mut self) -> Result<OutStream> {
        let stream = OutStream(self.next_id());
        self.send(stream.notify("start", json!({}))).await.map(|()| stream)
    }

    /// Returns the id that the answer will carry.
    pub async fn send_request(&mut self, method: &str, params: Value) -> Result<u64> {
        let id = self.next_id();
        self.send(request(id, method, params)).await.map(|()| id)
    }

    pub async fn call<T: DeserializeOwned>(&mut self, method: &str, params: Value) -> Result<T> {
        let id = self.send_request(method, params).await?;
        let mut early_bytes = 0;
        while early_bytes < MAX_EARLY_BYTES {
            match self.receive().await? {
                Event::Response(answered, outcome) if answered == id => {
                    let unexpected = |_| Error::Failed("the answer has an unexpected shape".into());
                    return serde_json::from_value(outcome?).map_err(unexpected);
                }
                event => {
                    let data_bytes = if let Event::Data(_, bytes) = &event { bytes.len() } else { 0 };
                    early_bytes += size_of::<Event>() + data_bytes;
                    self.early.push_back(event);
                }
            }
        }
        Err(Error::OutcomeUnknown)
    }

    pub async fn next_event(&mut self) -> Result<Event> {
        match self.early.pop_front() {
            Some(event) => Ok(event),
            None => self.receive().await,
        }
    }

    async fn receive(&mut self) -> Result<Event> {
        let receiving = async {
            while let Some(Ok(message)) = self.socket.next().await {
                if let Message::Close(frame) = &message {
                    let cause = describe_close(frame.as_ref());
                    return Err(Error::Failed(format!("{cause}; it may have taken effect all the same")));
                }
                if let Some(event) = Event::read(&message) {
                    return Ok(event);
                }
            }
            Err(Error::OutcomeUnknown)
        };
        timeout(RESPONSE_TIMEOUT, receiving).await.unwrap_or(Err(Error::OutcomeUnknown))
    }

    pub async fn close(mut self) {
        let _ = timeout(CLOSE_TIMEOUT, self.socket.close(None)).await;
    }
}
