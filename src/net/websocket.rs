//! WebSockets, upgraded through the HTTP client so that they share its proxies and roots.

use futures_util::{Sink, SinkExt};
use reqwest::header::{HeaderMap, SEC_WEBSOCKET_ACCEPT};
use serde::Serialize;
use tokio_tungstenite::WebSocketStream;
pub use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::{Http, Request, Response};
use crate::model::{Error, Result};

const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// The buffer is zeroed before every read, so a large one slows the echo of each key.
const READ_BUFFER_BYTES: usize = 16 * 1024;

pub fn config() -> WebSocketConfig {
    WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(Some(MAX_MESSAGE_BYTES))
        .max_frame_size(Some(MAX_MESSAGE_BYTES))
}

pub async fn send_json<S: Sink<Message> + Unpin>(
    socket: &mut S,
    value: &impl Serialize,
) -> Result<(), S::Error> {
    socket.send(Message::text(serde_json::to_string(value).unwrap_or_default())).await
}

pub type Socket = WebSocketStream<reqwest::Upgraded>;

impl Http {
    /// Never retried, since an upgrade may start something. `parse_error` explains any status but 101.
    pub async fn websocket(
        &self,
        request: &Request,
        parse_error: impl FnOnce(Response) -> Error,
    ) -> Result<(HeaderMap, Socket)> {
        let key = generate_key();
        let request =
            request.clone().header("sec-websocket-version", "13")?.header("sec-websocket-key", &key)?;
        let (headers, stream) = self.upgrade(&request, "websocket", parse_error).await?;
        let expected = derive_accept_key(key.as_bytes());
        if headers.get(SEC_WEBSOCKET_ACCEPT).is_none_or(|accept| *accept != expected) {
            return Err(Error::Failed("the server does not speak WebSocket".into()));
        }
        Ok((headers, WebSocketStream::from_raw_socket(stream, Role::Client, Some(config())).await))
    }
}
