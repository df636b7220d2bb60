//! Commands, on a socket whose binary frames each start with the number of a stream.

use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use reqwest::Method;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, timeout};

use super::client::Client;
use super::wire::Notice;
use crate::model::{Result, Sandbox};
use crate::net::websocket::{Message, Socket, send_json};
use crate::net::{PING_INTERVAL, Request, SILENCE_LIMIT};
use crate::provider::{Command, ExecOutput, Execution};

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const EXIT: u8 = 3;
const END_OF_STDIN: u8 = 4;
/// The service's limit is unpublished, and its own clients send no more.
const MAX_FRAME_BYTES: usize = 32 * 1024;

/// The upgrade that starts a script.
pub async fn request(client: &Client, sandbox: &Sandbox, script: &str) -> Result<Request> {
    let request = client.request(Method::GET, &[&sandbox.id, "exec"]).await?;
    let request = ["sh", "-c", script].iter().fold(request, |request, word| request.query("cmd", word));
    Ok(request.query("path", "sh").query("stdin", true))
}

/// Through a shell, because the `env` parameter would replace the whole environment.
pub async fn start(client: &Client, sandbox: &Sandbox, command: &Command) -> Result<Execution> {
    let upgrade =
        request(client, sandbox, &command.whole_line()).await?.query("max_run_after_disconnect", "1s");
    let (mut sink, stream) = client.socket(sandbox, &upgrade).await?.split();
    let (execution, stdin, output) = Execution::pair();
    tokio::spawn(async move {
        let may_be_stalled = AtomicBool::new(false);
        let writing = async {
            // After a failed write, the reader may still learn the status.
            write(&mut sink, stdin, &may_be_stalled).await;
            pending().await
        };
        let status = tokio::select! {
            status = read(stream, &output, &may_be_stalled) => status,
            () = output.closed() => None,
            never = writing => never,
        };
        if let Some(status) = status {
            let _ = output.send(ExecOutput::Exit(status)).await;
        }
        drop(output);
        let parting = async {
            if status.is_none() {
                send_json(&mut sink, &json!({ "type": "signal", "signal": "TERM" })).await?;
            }
            sink.close().await
        };
        let _ = timeout(PING_INTERVAL, parting).await;
    });
    Ok(execution)
}

/// Returns only if the socket fails.
async fn write(
    sink: &mut SplitSink<Socket, Message>,
    mut stdin: mpsc::Receiver<Bytes>,
    may_be_stalled: &AtomicBool,
) -> Option<()> {
    let (mut pings, mut has_input) = (interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL), true);
    loop {
        tokio::select! {
            bytes = stdin.recv(), if has_input => match bytes {
                Some(bytes) => for piece in bytes.chunks(MAX_FRAME_BYTES) {
                    may_be_stalled.store(true, Ordering::Relaxed);
                    sink.send(Message::binary([&[STDIN], piece].concat())).await.ok()?;
                },
                None => {
                    has_input = false;
                    sink.send(Message::binary(vec![END_OF_STDIN])).await.ok()?;
                }
            },
            _ = pings.tick() => sink.send(Message::Ping(Bytes::new())).await.ok()?,
        }
    }
}

/// Input that the command has not read holds up pings, so silence proves nothing once some was sent.
async fn read(
    mut stream: SplitStream<Socket>,
    output: &mpsc::Sender<ExecOutput>,
    may_be_stalled: &AtomicBool,
) -> Option<i32> {
    loop {
        let message = match timeout(SILENCE_LIMIT, stream.next()).await {
            Err(_) if may_be_stalled.load(Ordering::Relaxed) => continue,
            next => next.ok()??.ok()?,
        };
        match message {
            Message::Binary(frame) => match frame.first() {
                Some(&STDOUT) => output.send(ExecOutput::Stdout(frame.slice(1..))).await.ok()?,
                Some(&STDERR) => output.send(ExecOutput::Stderr(frame.slice(1..))).await.ok()?,
                Some(&EXIT) => return Some(frame.get(1).map_or(0, |&status| status.into())),
                _ => {}
            },
            Message::Text(text) => {
                if let Notice::Exit { exit_code } = Notice::read(&text) {
                    return Some(exit_code);
                }
            }
            _ => {}
        }
    }
}
