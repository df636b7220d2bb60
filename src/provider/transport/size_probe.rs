//! Finding out that a terminal server has forgotten a socket that it keeps open.
//!
//! With too much output unsent, Cloudflare's server stops serving a socket but still answers its pings. On a
//! socket that it knows, it refuses a size of 0x0. So that is sent, with a ping behind it: once the pong is
//! back the probe has arrived, however slow the link, and the refusal is due.

use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::net::pty_messages::{FromServer, INVALID_CONTROL_MESSAGE};
use crate::net::websocket::Message;

const PROBE: &str = r#"{"type":"resize","cols":0,"rows":0}"#;
const REFUSAL: &str = "Invalid dimensions";
const PING_PAYLOAD: &[u8] = b"probe";
/// A proxy may answer the ping well before the server sees the probe.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct SizeProbe(Mutex<State>);

#[derive(Default)]
struct State {
    is_pending: bool,
    /// Silence means nothing from a server that has never answered.
    has_been_answered: bool,
    is_due: bool,
}

impl SizeProbe {
    /// Nothing while the last probe is unanswered, so a server that ignores them gets only one.
    pub fn messages(&self) -> Vec<Message> {
        let mut state = self.0.lock();
        if state.is_pending {
            return Vec::new();
        }
        state.is_pending = true;
        vec![Message::text(PROBE), Message::Ping(Bytes::from_static(PING_PAYLOAD))]
    }

    /// Sees every message, and returns whether it only answers a probe.
    pub fn hear(&self, message: &Message) -> bool {
        let mut state = self.0.lock();
        match message {
            Message::Pong(payload) if payload == PING_PAYLOAD => {
                state.is_due = state.is_pending && state.has_been_answered;
                true
            }
            Message::Text(text) => {
                let Ok(FromServer::Error { message }) = serde_json::from_str(text) else { return false };
                // If the second kind means that the shell has ended, the next valid size is refused too.
                let is_answer =
                    message.starts_with(REFUSAL) || (state.is_pending && message == INVALID_CONTROL_MESSAGE);
                if is_answer {
                    *state = State { is_pending: false, has_been_answered: true, is_due: false };
                }
                is_answer
            }
            _ => false,
        }
    }

    /// When the socket counts as forgotten, if the server sends nothing from now on.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.lock().is_due.then(|| Instant::now() + ANSWER_TIMEOUT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_counts_only_after_an_answer_and_once_the_probe_has_arrived() {
        let probe = SizeProbe::default();
        let pong = Message::Pong(Bytes::from_static(PING_PAYLOAD));
        let refusal = Message::text(r#"{"type":"error","message":"Invalid dimensions: must be positive"}"#);
        assert_eq!(probe.messages().len(), 2);
        probe.hear(&pong);
        assert!(probe.deadline().is_none() && probe.messages().is_empty());

        assert!(probe.hear(&refusal));
        assert_eq!(probe.messages().len(), 2);
        assert!(probe.deadline().is_none());
        probe.hear(&pong);
        assert!(probe.deadline().is_some());
        assert!(probe.hear(&refusal) && probe.deadline().is_none());
    }
}
