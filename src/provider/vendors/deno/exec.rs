//! A process on pipes. It has finished once its status and the end of each output have come.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::SplitSink;
use futures_util::{SinkExt, Stream, StreamExt};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, timeout};

use super::rpc::{self, Event, OutStream, Rpc};
use crate::model::{Error, Result};
use crate::net::PING_INTERVAL;
use crate::net::websocket::{Message, Socket};
use crate::provider::transport::signal_status;
use crate::provider::transport::socket_pty::describe_close;
use crate::provider::{Command, ExecOutput, Execution};

/// No other socket can take a process's streams over, so this one is given time to recover. After half a
/// minute without a network, TCP may wait nearly as long again before it resends.
const SILENCE_LIMIT: Duration = Duration::from_secs(75);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spawned {
    pid: u64,
    stdout_stream_id: Option<u64>,
    stderr_stream_id: Option<u64>,
}

/// Starts a process whose input is the returned stream. Its outputs are `piped` or `null`.
pub async fn spawn(rpc: &mut Rpc, command: Command, outputs: &str) -> Result<(Spawned, OutStream)> {
    let stdin = rpc.open_stream().await?;
    let mut params = json!({
        "command": command.argv.first(),
        "args": command.argv.get(1..),
        "env": command.env,
        "stdinStreamId": stdin.0,
        "stdout": outputs,
        "stderr": outputs,
    });
    if let Some(directory) = command.directory {
        params["cwd"] = json!(directory);
    }
    Ok((rpc.call("spawn", params).await?, stdin))
}

/// Picks one process's output and end out of a socket's events.
pub struct Watch {
    spawned: Spawned,
    wait_id: u64,
    status: Option<i32>,
}

impl Watch {
    pub async fn begin(rpc: &mut Rpc, spawned: Spawned) -> Result<Self> {
        let wait_id = rpc.send_request("processWait", json!({ "pid": spawned.pid })).await?;
        Ok(Self { spawned, wait_id, status: None })
    }

    pub fn handle(&mut self, event: Event) -> Result<Option<ExecOutput>> {
        let Spawned { stdout_stream_id: stdout, stderr_stream_id: stderr, .. } = &mut self.spawned;
        match event {
            Event::Data(id, bytes) if *stdout == Some(id) => return Ok(Some(ExecOutput::Stdout(bytes))),
            Event::Data(id, bytes) if *stderr == Some(id) => return Ok(Some(ExecOutput::Stderr(bytes))),
            Event::End(id) if *stdout == Some(id) => *stdout = None,
            Event::End(id) if *stderr == Some(id) => *stderr = None,
            Event::Response(id, outcome) if id == self.wait_id => {
                let exit = outcome?;
                let status = exit["signal"].as_str().and_then(signal_status);
                let status = status.or(i32::deserialize(&exit["code"]).ok());
                let status = status.ok_or_else(|| Error::Failed("Deno does not say how it ended".into()))?;
                self.status = Some(status);
            }
            Event::Broken(error) => return Err(error),
            _ => {}
        }
        Ok(self.status.filter(|_| stdout.is_none() && stderr.is_none()).map(ExecOutput::Exit))
    }
}

pub async fn start(mut rpc: Rpc, command: Command) -> Result<Execution> {
    let (spawned, stdin) = spawn(&mut rpc, command, "piped").await?;
    let kill = rpc::request(rpc.next_id(), "processKill", json!({ "pid": spawned.pid }));
    let watch = Watch::begin(&mut rpc, spawned).await?;
    let (execution, from_user, to_user) = Execution::pair();
    tokio::spawn(async move {
        let (mut sink, stream) = rpc.socket.split();
        let pieces_sent = AtomicU64::new(0);
        let writing = async {
            // After a failed write, what was sent to us may still hold the status.
            write(&mut sink, from_user, stdin, &pieces_sent).await;
            std::future::pending().await
        };
        let is_given_up = tokio::select! {
            outcome = read(stream, rpc.early, watch, &pieces_sent, &to_user) => {
                let _ = to_user.send(outcome.map_or_else(ExecOutput::Failed, ExecOutput::Exit)).await;
                false
            }
            never = writing => never,
            () = to_user.closed() => true,
        };
        let leaving = async {
            if is_given_up {
                sink.send(kill).await?;
            }
            sink.close().await
        };
        let _ = timeout(PING_INTERVAL, leaving).await;
    });
    Ok(execution)
}

/// Returns only when the socket fails. Each ping says how many pieces of input came before it.
async fn write(
    sink: &mut SplitSink<Socket, Message>,
    mut from_user: mpsc::Receiver<Bytes>,
    stdin: OutStream,
    pieces_sent: &AtomicU64,
) {
    let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
    let mut is_open = true;
    loop {
        let message = tokio::select! {
            bytes = from_user.recv(), if is_open => match bytes {
                Some(bytes) => {
                    pieces_sent.fetch_add(1, Ordering::Relaxed);
                    stdin.data(&bytes)
                }
                None => {
                    is_open = false;
                    stdin.end()
                }
            },
            _ = pings.tick() => Message::Ping(Bytes::from_owner(pieces_sent.load(Ordering::Relaxed).to_be_bytes())),
        };
        if sink.send(message).await.is_err() {
            return;
        }
    }
}

/// Passes the output on, and returns the status.
async fn read<E>(
    mut stream: impl Stream<Item = Result<Message, E>> + Unpin,
    mut early: VecDeque<Event>,
    mut watch: Watch,
    pieces_sent: &AtomicU64,
    to_user: &mpsc::Sender<ExecOutput>,
) -> Result<i32> {
    let mut pieces_taken = 0;
    loop {
        while let Some(event) = early.pop_front() {
            match watch.handle(event)? {
                Some(ExecOutput::Exit(status)) => return Ok(status),
                Some(output) => _ = to_user.send(output).await,
                None => {}
            }
        }
        match timeout(SILENCE_LIMIT, stream.next()).await {
            Ok(Some(Ok(Message::Close(frame)))) => {
                return Err(Error::Unreachable(describe_close(frame.as_ref())));
            }
            Ok(Some(Ok(Message::Pong(count)))) => {
                pieces_taken = count[..].try_into().map_or(pieces_taken, u64::from_be_bytes);
            }
            Ok(Some(Ok(message))) => early.extend(Event::read(&message)),
            // Pings wait behind input that the command has not read, so silence proves nothing.
            Err(_) if pieces_taken < pieces_sent.load(Ordering::Relaxed) => {}
            _ => return Err(Error::OutcomeUnknown),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::*;

    /// Whether a command is given up within an hour in which only one pong comes.
    async fn is_lost(sent: u64, taken: u64) -> bool {
        let pong = Ok::<_, Error>(Message::Pong(Bytes::from_owner(taken.to_be_bytes())));
        let socket = stream::iter([pong]).chain(stream::pending());
        let spawned = Spawned { pid: 1, stdout_stream_id: None, stderr_stream_id: None };
        let watch = Watch { spawned, wait_id: 1, status: None };
        let (to_user, _output) = mpsc::channel(1);
        let sent = AtomicU64::new(sent);
        let reading = read(socket, VecDeque::new(), watch, &sent, &to_user);
        timeout(Duration::from_secs(3600), reading).await == Ok(Err(Error::OutcomeUnknown))
    }

    #[tokio::test(start_paused = true)]
    async fn silence_is_a_lost_link_unless_input_is_waiting_to_be_read() {
        assert!(is_lost(3, 3).await);
        assert!(!is_lost(3, 2).await);
    }
}
