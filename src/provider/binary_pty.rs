//! The client of the terminal protocol in [`crate::net::pty_messages`], which several backends speak.

use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;

use super::{Connection, End, Input, Output};
use crate::model::{Error, Result, Size, clean};
use crate::net::pty_messages::{FromClient, FromServer, INVALID_CONTROL_MESSAGE};
use crate::net::websocket::{Message, send_json};

/// A cold container takes this long at worst.
const READY_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REPLAY_BYTES: usize = 4 << 20;
/// Well inside the minute after which proxies cut a quiet socket.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const SILENCE_LIMIT: Duration = Duration::from_secs(25);
const PROBE_AFTER_ACTIVITY: Duration = Duration::from_millis(400);
/// The close that answers input for a shell that has ended.
const DEAD_SHELL_CLOSE: (u16, &str) = (1011, "Internal error");

#[derive(Clone, Copy, PartialEq)]
pub enum Server {
    /// On this machine, where a link cannot fail unnoticed, and it reports exits.
    Daemon,
    /// Far away, and silent when a shell ends. Repeating the size finds that out.
    Remote,
}

pub async fn attach<S>(mut socket: WebSocketStream<S>, size: Size, server: Server) -> Result<Connection>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let waited = timeout(READY_TIMEOUT, await_ready(&mut socket)).await;
    let replay = waited.map_err(|_| Error::Unreachable("the terminal did not become ready".into()))??;
    let (connection, input, output) = Connection::pair(replay);
    tokio::spawn(async move {
        let ((sink, stream), activity) = (socket.split(), Notify::new());
        let writing = async {
            // After a failed write, the reader may still find out why.
            if write(sink, input, size, server, &activity).await.is_none() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            () = writing => {}
            end = read(stream, &output, server, &activity) => drop(output.send(Output::End(end)).await),
        }
    });
    Ok(connection)
}

async fn await_ready<S: AsyncRead + AsyncWrite + Unpin>(
    socket: &mut WebSocketStream<S>,
) -> Result<Option<Vec<u8>>> {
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

/// Returns `Some` once the user's side is dropped, and `None` if the socket fails.
async fn write<S: AsyncRead + AsyncWrite + Unpin>(
    mut sink: SplitSink<WebSocketStream<S>, Message>,
    mut input: mpsc::Receiver<Input>,
    mut size: Size,
    server: Server,
    activity: &Notify,
) -> Option<()> {
    let resize = |size: Size| FromClient::Resize { cols: size.columns(), rows: size.rows() };
    // A size in the URL is ignored on reattach.
    send_json(&mut sink, &resize(size)).await.ok()?;
    let (mut next_ping, mut next_probe) = (Instant::now() + PING_INTERVAL, Instant::now() + PING_INTERVAL);
    loop {
        tokio::select! {
            next = input.recv() => match next {
                Some(Input::Bytes(bytes)) => sink.send(Message::Binary(bytes)).await.ok()?,
                Some(Input::Resize(changed)) => {
                    size = changed;
                    send_json(&mut sink, &resize(size)).await.ok()?;
                }
                None => return Some(_ = timeout(PING_INTERVAL, sink.close()).await),
            },
            () = activity.notified(), if server == Server::Remote => next_probe = Instant::now() + PROBE_AFTER_ACTIVITY,
            () = sleep_until(next_probe), if server == Server::Remote => {
                next_probe = Instant::now() + PING_INTERVAL;
                send_json(&mut sink, &resize(size)).await.ok()?;
            }
            () = sleep_until(next_ping), if server == Server::Remote => {
                next_ping = Instant::now() + PING_INTERVAL;
                sink.send(Message::Ping(Default::default())).await.ok()?;
            }
        }
    }
}

async fn read<S: AsyncRead + AsyncWrite + Unpin>(
    mut stream: SplitStream<WebSocketStream<S>>,
    output: &mpsc::Sender<Output>,
    server: Server,
    activity: &Notify,
) -> End {
    loop {
        let next = match server {
            Server::Daemon => Ok(stream.next().await),
            Server::Remote => timeout(SILENCE_LIMIT, stream.next()).await,
        };
        match next {
            Ok(Some(Ok(Message::Binary(bytes)))) => {
                activity.notify_one();
                // If nobody listens any more, the writer still has to send what is queued.
                let _ = output.send(Output::Bytes(bytes)).await;
            }
            Ok(Some(Ok(Message::Text(text)))) => match serde_json::from_str(&text) {
                Ok(FromServer::Exit { code }) => return End::Exited(code),
                Ok(FromServer::TakenOver) => return End::TakenOver,
                // Every resize that we send is valid.
                Ok(FromServer::Error { message }) if message == INVALID_CONTROL_MESSAGE => {
                    return End::Exited(None);
                }
                _ => {}
            },
            Ok(Some(Ok(Message::Close(Some(frame)))))
                if (frame.code.into(), frame.reason.as_str()) == DEAD_SHELL_CLOSE =>
            {
                return End::Exited(None);
            }
            // Proxies turn a cut into a normal close, so no close proves an exit.
            Ok(Some(Ok(Message::Close(_)) | Err(_)) | None) => {
                return End::Lost("the connection closed".into());
            }
            Ok(Some(Ok(_))) => {}
            Err(_) => return End::Lost("the connection went silent".into()),
        }
    }
}
