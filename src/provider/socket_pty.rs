//! Any terminal on a WebSocket: ordered input, heartbeats and backpressure. Only the framing differs.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;

use super::{Attached, Connection, End, Input, Output};
use crate::model::Size;
use crate::net::pty_messages::FromClient;
use crate::net::websocket::Message;
use crate::net::{Duplex, PING_INTERVAL, SILENCE_LIMIT};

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
    /// because proxies turn a cut into a normal close.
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
    /// The server is silent when a shell ends. Repeating the size finds that out.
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
        let ((sink, stream), activity) = (socket.split(), Notify::new());
        let writing = async {
            // After a failed write, the reader may still find out why.
            if write(sink, input, size, &framing, &activity).await.is_none() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            () = writing => {}
            end = read(stream, &output, &framing, &activity) => drop(output.send(Output::End(end)).await),
        }
    });
    connection
}

/// Returns `Some` once the user's side is dropped, and `None` if the socket fails.
async fn write<S: Duplex>(
    mut sink: SplitSink<WebSocketStream<S>, Message>,
    mut input: mpsc::Receiver<Input>,
    mut size: Size,
    framing: &impl Framing,
    activity: &Notify,
) -> Option<()> {
    let (pings, probes) =
        (framing.liveness() != Liveness::Certain, framing.liveness() == Liveness::PingsAndResizes);
    let (mut next_ping, mut next_probe) = (Instant::now() + PING_INTERVAL, Instant::now() + PING_INTERVAL);
    let mut message = framing.resize(size);
    loop {
        if let Some(message) = message {
            sink.send(message).await.ok()?;
        }
        message = tokio::select! {
            next = input.recv() => match next {
                Some(Input::Bytes(bytes)) => Some(framing.input(bytes)),
                Some(Input::Resize(changed)) => {
                    size = changed;
                    framing.resize(size)
                }
                None => return Some(_ = timeout(PING_INTERVAL, sink.close()).await),
            },
            () = activity.notified(), if probes => {
                next_probe = Instant::now() + PROBE_AFTER_OUTPUT;
                None
            }
            () = sleep_until(next_probe), if probes => {
                next_probe = Instant::now() + PING_INTERVAL;
                framing.resize(size)
            }
            () = sleep_until(next_ping), if pings => {
                next_ping = Instant::now() + PING_INTERVAL;
                Some(Message::Ping(Bytes::new()))
            }
        };
    }
}

async fn read<S: Duplex>(
    mut stream: SplitStream<WebSocketStream<S>>,
    output: &mpsc::Sender<Output>,
    framing: &impl Framing,
    activity: &Notify,
) -> End {
    let closed = || End::Lost("the connection closed".into());
    loop {
        let next = match framing.liveness() {
            Liveness::Certain => Ok(stream.next().await),
            _ => timeout(SILENCE_LIMIT, stream.next()).await,
        };
        let message = match next {
            Ok(Some(Ok(Message::Ping(_) | Message::Pong(_)))) => continue,
            Ok(Some(Ok(message))) => message,
            Ok(_) => return closed(),
            Err(_) => return End::Lost("the connection went silent".into()),
        };
        let is_close = message.is_close();
        match framing.output(message) {
            Some(Output::End(end)) => return end,
            Some(bytes) => {
                activity.notify_one();
                // If nobody listens any more, the writer still has to send what is queued.
                let _ = output.send(bytes).await;
            }
            None if is_close => return closed(),
            None => {}
        }
    }
}
