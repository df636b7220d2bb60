//! Any terminal on a WebSocket: ordered input, heartbeats and backpressure. Only the framing differs.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

use crate::model::{Size, abridge};
use crate::net::pty_messages::FromClient;
use crate::net::websocket::Message;
use crate::net::{Duplex, PING_INTERVAL, SILENCE_LIMIT, until};
use crate::provider::transport::{SizeProbe, close_reason};
use crate::provider::{Attached, Connection, End, Input, Output};

const PROBE_AFTER_OUTPUT: Duration = Duration::from_millis(400);

pub trait Framing: Send + Sync + 'static {
    fn input(&self, bytes: Bytes) -> Message {
        Message::Binary(bytes)
    }

    /// `None` if the size travels another way.
    fn resize(&self, size: Size) -> Option<Message> {
        let resize = FromClient::Resize { cols: size.columns(), rows: size.rows() };
        serde_json::to_string(&resize).ok().map(Message::text)
    }

    /// Sees text, binary and close frames. A close that it passes over is a lost link, never an exit,
    /// because proxies turn a cut into a normal close. An error message that it passes over is shown.
    fn output(&self, message: Message) -> Option<Output>;

    fn liveness(&self) -> Liveness {
        Liveness::Pings
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Liveness {
    /// On this machine, where a link cannot fail unnoticed.
    Certain,
    Pings,
    /// The server is silent when a shell ends, and when it forgets the socket. Repeating the size finds out
    /// the first, and a [`SizeProbe`] the second.
    PingsAndResizes,
}

/// `size` is sent first, since a size in the URL is commonly ignored on reattach.
pub fn relay<S: Duplex>(
    socket: WebSocketStream<S>,
    attached: Attached,
    size: Size,
    framing: impl Framing,
) -> Connection {
    let (connection, input, output) = Connection::pair(attached);
    tokio::spawn(async move {
        let (sink, stream) = socket.split();
        let activity = Notify::new();
        let probe = (framing.liveness() == Liveness::PingsAndResizes).then(SizeProbe::default);
        let writing = async {
            // After a failed write, the reader may still find out why.
            if write(sink, input, size, &framing, &activity, probe.as_ref()).await.is_none() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            () = writing => {}
            end = read(stream, &output, &framing, &activity, probe.as_ref()) => {
                let _ = output.send(Output::End(end)).await;
            }
        }
    });
    connection
}

/// Names the code and the reason, if the server gave them.
pub fn describe_close(frame: Option<&CloseFrame>) -> String {
    frame.and_then(close_reason).unwrap_or_else(|| "the connection closed".into())
}

/// Returns `Some` once the user's side is dropped, and `None` if the socket fails.
async fn write<S: Duplex>(
    mut sink: SplitSink<WebSocketStream<S>, Message>,
    mut input: mpsc::Receiver<Input>,
    mut size: Size,
    framing: &impl Framing,
    activity: &Notify,
    probe: Option<&SizeProbe>,
) -> Option<()> {
    let pings = framing.liveness() != Liveness::Certain;
    let mut next_ping = Instant::now() + PING_INTERVAL;
    let mut next_probe = next_ping;
    let probe_messages = || probe.map(SizeProbe::messages).unwrap_or_default();
    let mut messages: Vec<Message> = framing.resize(size).into_iter().collect();
    // At once, so that the server has answered one before any flood.
    messages.extend(probe_messages());
    loop {
        for message in messages.drain(..) {
            sink.send(message).await.ok()?;
        }
        tokio::select! {
            next = input.recv() => match next {
                Some(Input::Bytes(bytes)) => messages.push(framing.input(bytes)),
                Some(Input::Resize(changed)) => {
                    size = changed;
                    messages.extend(framing.resize(size));
                }
                None => break,
            },
            () = activity.notified(), if probe.is_some() => next_probe = Instant::now() + PROBE_AFTER_OUTPUT,
            () = sleep_until(next_probe), if probe.is_some() => {
                next_probe = Instant::now() + PING_INTERVAL;
                messages.extend(probe_messages());
                messages.extend(framing.resize(size));
            }
            () = sleep_until(next_ping), if pings => {
                next_ping = Instant::now() + PING_INTERVAL;
                messages.push(Message::Ping(Bytes::new()));
            }
        }
    }
    let _ = timeout(PING_INTERVAL, sink.close()).await;
    Some(())
}

async fn read<S: Duplex>(
    mut stream: SplitStream<WebSocketStream<S>>,
    output: &mpsc::Sender<Output>,
    framing: &impl Framing,
    activity: &Notify,
    probe: Option<&SizeProbe>,
) -> End {
    let mut forgotten_at = None;
    // The server's last message, if that was an error.
    let mut last_error = None;
    let cause = loop {
        let silent_at = (framing.liveness() != Liveness::Certain).then(|| Instant::now() + SILENCE_LIMIT);
        let message = tokio::select! {
            biased;
            next = stream.next() => match next {
                Some(Ok(message)) => message,
                _ => break "the connection was cut".to_owned(),
            },
            () = until(silent_at) => return End::Lost("the connection went silent".into()),
            () = until(forgotten_at) => return End::Lost("the server stopped serving this connection".into()),
        };
        let is_answer = probe.is_some_and(|probe| probe.hear(&message));
        if !is_answer && (message.is_ping() || message.is_pong()) {
            continue;
        }
        if !is_answer {
            match (framing.output(message.clone()), message) {
                (Some(Output::End(end)), _) => return end,
                (Some(piece), _) => {
                    last_error = None;
                    activity.notify_one();
                    // If nobody listens any more, the writer still has to send what is queued.
                    let _ = output.send(piece).await;
                }
                (None, Message::Close(frame)) => break describe_close(frame.as_ref()),
                (None, Message::Text(text)) => {
                    if let Some(error) = parse_error(&text) {
                        let _ = output.send(Output::Notice(format!("the server said: {error}"))).await;
                        last_error = Some(error);
                    }
                }
                (None, _) => {}
            }
        }
        forgotten_at = probe.and_then(SizeProbe::deadline);
    };
    match last_error {
        Some(error) if !cause.contains(&error) => End::Lost(format!("{cause}, after the error: {error}")),
        _ => End::Lost(cause),
    }
}

/// Every terminal server that reports errors does so as `{"type":"error"}`, with its words under one of two keys.
fn parse_error(text: &str) -> Option<String> {
    let json: Value = serde_json::from_str(text).ok()?;
    if json["type"] != "error" {
        return None;
    }
    json["message"].as_str().or(json["error"].as_str()).map(abridge)
}
