//! Commands and terminals in a pod. Each message on their WebSocket begins with the number of its channel.

use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::client::{Call, Client, PODS};
use super::describe::{CONTAINER, POD};
use super::memo;
use crate::model::{Error, Result, Sandbox, Size, abridge};
use crate::net::websocket::{Message, Socket};
use crate::net::{PING_INTERVAL, SILENCE_LIMIT};
use crate::provider::transport::socket_pty::{self, Framing};
use crate::provider::{Attached, Command, Connection, End, ExecOutput, Execution, Output};

/// The one before it cannot end a command's input.
const PROTOCOL: &str = "v5.channel.k8s.io";
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const RESIZE: u8 = 4;
const CLOSE: u8 = 255;

/// A URL is limited in length, and goes into the cluster's logs. So the command comes as the first line of input.
const READ_COMMAND: [&str; 3] = ["sh", "-c", "newline='\n'; IFS= read -r line && eval \"$line\""];

pub fn frame(channel: u8, bytes: &[u8]) -> Message {
    Message::binary([&[channel], bytes].concat())
}

/// For one of the subresources of the sandbox's pod.
pub async fn pod_call(client: &Client, sandbox: &Sandbox, subresource: &str) -> Result<Call> {
    client.call(Method::GET, PODS, &[memo(sandbox, POD)?, subresource]).await
}

/// The sandbox may well exist without its pod.
pub fn without_pod(error: Error) -> Error {
    if error == Error::NotFound { Error::Invalid("it has no pod at the moment".into()) } else { error }
}

async fn open(
    client: &Client,
    sandbox: &Sandbox,
    argv: &[impl ToString],
    last_stream: &str,
) -> Result<Socket> {
    let mut call = pod_call(client, sandbox, "exec").await?.query("container", memo(sandbox, CONTAINER)?);
    for word in argv {
        call = call.query("command", word.to_string());
    }
    let call = call.query("stdin", true).query("stdout", true).query(last_stream, true);
    client.websocket(&call, PROTOCOL).await.map_err(without_pod)
}

fn parse_status(bytes: &[u8]) -> Result<i32> {
    let status: Value = serde_json::from_slice(bytes).unwrap_or_default();
    let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
    let code =
        causes.find(|it| it["reason"] == "ExitCode").and_then(|it| it["message"].as_str()?.parse().ok());
    let failure =
        || Error::Failed(abridge(status["message"].as_str().unwrap_or("the node could not run it")));
    if status["status"] == "Success" { Ok(0) } else { code.ok_or_else(failure) }
}

pub async fn run(client: &Client, sandbox: &Sandbox, command: Command) -> Result<Execution> {
    let socket = open(client, sandbox, &READ_COMMAND, "stderr").await?;
    // Every word of the line is in single quotes.
    let line = format!("{}\n", command.whole_line().replace('\n', "'\"$newline\"'"));
    let (execution, from_user, to_user) = Execution::pair();
    tokio::spawn(async move {
        let (sink, stream) = socket.split();
        let may_be_held_up = AtomicBool::new(false);
        let writing = async {
            write(sink, line, from_user, &may_be_held_up).await;
            std::future::pending().await
        };
        tokio::select! {
            () = read(stream, &to_user, &may_be_held_up) => {}
            () = to_user.closed() => {}
            () = writing => {}
        }
    });
    Ok(execution)
}

async fn write(
    mut sink: SplitSink<Socket, Message>,
    line: String,
    mut input: mpsc::Receiver<Bytes>,
    may_be_held_up: &AtomicBool,
) {
    let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut has_input = true;
    let mut message = frame(STDIN, line.as_bytes());
    while sink.send(message).await.is_ok() {
        message = tokio::select! {
            _ = pings.tick() => Message::Ping(Bytes::new()),
            next = input.recv(), if has_input => {
                has_input = next.is_some();
                may_be_held_up.fetch_or(has_input, Ordering::Relaxed);
                next.map_or_else(|| frame(CLOSE, &[STDIN]), |bytes| frame(STDIN, &bytes))
            }
        };
    }
}

/// Input that the command has not read holds up the pings behind it, so silence then means nothing.
async fn read(
    mut stream: SplitStream<Socket>,
    output: &mpsc::Sender<ExecOutput>,
    may_be_held_up: &AtomicBool,
) {
    loop {
        let bytes = match timeout(SILENCE_LIMIT, stream.next()).await {
            Ok(Some(Ok(Message::Binary(bytes)))) if bytes.len() > 1 => bytes,
            Ok(Some(Ok(message))) => {
                may_be_held_up.fetch_and(!message.is_pong(), Ordering::Relaxed);
                continue;
            }
            Err(_) if may_be_held_up.load(Ordering::Relaxed) => continue,
            _ => return,
        };
        let piece = match bytes[0] {
            STDOUT => ExecOutput::Stdout(bytes.slice(1..)),
            STDERR => ExecOutput::Stderr(bytes.slice(1..)),
            STATUS => parse_status(&bytes[1..]).map_or_else(ExecOutput::Failed, ExecOutput::Exit),
            _ => continue,
        };
        if output.send(piece).await.is_err() || bytes[0] == STATUS {
            return;
        }
    }
}

pub async fn open_terminal(
    client: &Client,
    sandbox: &Sandbox,
    launch: Command,
    size: Size,
) -> Result<Connection> {
    Ok(socket_pty::relay(open(client, sandbox, &launch.argv, "tty").await?, Attached::New, size, Channels))
}

struct Channels;

impl Framing for Channels {
    fn input(&self, bytes: Bytes) -> Message {
        frame(STDIN, &bytes)
    }

    fn resize(&self, size: Size) -> Option<Message> {
        Some(frame(RESIZE, json!({ "Width": size.columns(), "Height": size.rows() }).to_string().as_bytes()))
    }

    fn output(&self, message: Message) -> Option<Output> {
        let Message::Binary(bytes) = message else { return None };
        match bytes[..] {
            [STDOUT | STDERR, _, ..] => Some(Output::Bytes(bytes.slice(1..))),
            [STATUS, _, ..] => Some(Output::End(match parse_status(&bytes[1..]) {
                Ok(status) => End::Exited(Some(status)),
                Err(error) => End::Killed { status: None, reason: error.to_string() },
            })),
            _ => None,
        }
    }
}
