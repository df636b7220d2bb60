//! A process on pipes. It has finished once its status and the end of each output have come.

use std::collections::VecDeque;

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, timeout};

use super::rpc::{self, Event, Outflow, Rpc};
use crate::model::{Error, Result};
use crate::net::websocket::{Message, Socket};
use crate::net::{PING_INTERVAL, SILENCE_LIMIT};
use crate::provider::{Command, ExecOutput, Execution};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spawned {
    pid: u64,
    stdout_stream_id: Option<u64>,
    stderr_stream_id: Option<u64>,
}

/// Starts a process whose input is the returned stream. Its outputs are `piped` or `null`.
pub async fn spawn(rpc: &mut Rpc, command: Command, outputs: &str) -> Result<(Spawned, Outflow)> {
    let stdin = rpc.open_outflow().await?;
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
        let wait_id = rpc.ask("processWait", json!({ "pid": spawned.pid })).await?;
        Ok(Self { spawned, wait_id, status: None })
    }

    pub fn note(&mut self, event: Event) -> Result<Option<ExecOutput>> {
        let Spawned { stdout_stream_id: stdout, stderr_stream_id: stderr, .. } = &mut self.spawned;
        match event {
            Event::Data(stream, bytes) if *stdout == Some(stream) => {
                return Ok(Some(ExecOutput::Stdout(bytes)));
            }
            Event::Data(stream, bytes) if *stderr == Some(stream) => {
                return Ok(Some(ExecOutput::Stderr(bytes)));
            }
            Event::End(stream) if *stdout == Some(stream) => *stdout = None,
            Event::End(stream) if *stderr == Some(stream) => *stderr = None,
            Event::Answer(id, outcome) if id == self.wait_id => {
                self.status = Some(i32::deserialize(&outcome?["code"]).map_err(|_| Error::OutcomeUnknown)?);
            }
            Event::Broken => return Err(Error::OutcomeUnknown),
            _ => {}
        }
        Ok(self.status.filter(|_| stdout.is_none() && stderr.is_none()).map(ExecOutput::Exit))
    }
}

pub async fn run(mut rpc: Rpc, command: Command) -> Result<Execution> {
    let (spawned, stdin) = spawn(&mut rpc, command, "piped").await?;
    let kill = rpc::request(rpc.next_id(), "processKill", json!({ "pid": spawned.pid }));
    let watch = Watch::begin(&mut rpc, spawned).await?;
    let (execution, from_user, to_user) = Execution::pair();
    tokio::spawn(async move {
        let (mut sink, stream) = rpc.socket.split();
        let writing = async {
            // After a failed write, what was sent to us may still hold the status.
            write(&mut sink, from_user, stdin).await;
            std::future::pending().await
        };
        let has_exited = tokio::select! {
            exited = read(stream, rpc.early, watch, &to_user) => exited.is_some(),
            never = writing => never,
            () = to_user.closed() => false,
        };
        let leaving = async {
            if !has_exited {
                sink.send(kill).await?;
            }
            sink.close().await
        };
        let _ = timeout(PING_INTERVAL, leaving).await;
    });
    Ok(execution)
}

/// Returns only when the socket fails.
async fn write(sink: &mut SplitSink<Socket, Message>, mut from_user: mpsc::Receiver<Bytes>, stdin: Outflow) {
    let (mut pings, mut is_open) = (interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL), true);
    loop {
        let message = tokio::select! {
            bytes = from_user.recv(), if is_open => {
                is_open = bytes.is_some();
                bytes.map_or_else(|| stdin.end(), |bytes| stdin.data(&bytes))
            }
            _ = pings.tick() => Message::Ping(Bytes::new()),
        };
        if sink.send(message).await.is_err() {
            return;
        }
    }
}

/// Returns `Some` once the status has been passed on.
async fn read(
    mut stream: SplitStream<Socket>,
    mut early: VecDeque<Event>,
    mut watch: Watch,
    to_user: &mpsc::Sender<ExecOutput>,
) -> Option<()> {
    loop {
        let event = match early.pop_front() {
            None => Event::read(&timeout(SILENCE_LIMIT, stream.next()).await.ok()??.ok()?),
            early => early,
        };
        let Some(event) = event else { continue };
        match watch.note(event).ok()? {
            Some(exit @ ExecOutput::Exit(_)) => return Some(_ = to_user.send(exit).await),
            Some(output) => to_user.send(output).await.ok()?,
            None => {}
        }
    }
}
