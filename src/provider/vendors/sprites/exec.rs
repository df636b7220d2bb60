//! Commands, on a socket whose binary frames each start with the number of a stream.
//!
//! A command outlives its socket for a while, so a broken link is followed by another to the same session.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use reqwest::Method;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, timeout};

use super::client::Client;
use super::overlap::Overlap;
use super::wire::{Control, Session};
use crate::model::{Error, Result, Sandbox, State};
use crate::net::websocket::{Message, Socket, send_json};
use crate::net::{Outage, PING_INTERVAL, Request};
use crate::provider::transport::{check_still_usable, close_reason};
use crate::provider::{Command, ExecOutput, Execution};

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const EXIT: u8 = 3;
const END_OF_STDIN: u8 = 4;
/// The service's limit is unpublished, and its own clients send no more.
const MAX_FRAME_BYTES: usize = 32 * 1024;
/// Long, because a socket that recovers loses nothing, while a new one may find the command gone.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// Covers that silence and an outage after it.
const RUN_AFTER_DISCONNECT: &str = "120s";

/// The upgrade that starts a script.
pub async fn request(client: &Client, sandbox: &Sandbox, script: &str) -> Result<Request> {
    let request = client.request(Method::GET, &[&sandbox.id, "exec"]).await?;
    let request = ["sh", "-c", script].iter().fold(request, |request, word| request.query("cmd", word));
    Ok(request.query("path", "sh").query("stdin", true))
}

/// Through a shell, because the `env` parameter would replace the whole environment. The shell stays to report
/// the status, since the service has no way to name a signal.
pub async fn start(client: &Arc<Client>, sandbox: &Sandbox, command: &Command) -> Result<Execution> {
    let script = format!("exec 3>&2 2>/dev/null; (exec 2>&3 3>&-; {}); exit", command.whole_line());
    let upgrade = request(client, sandbox, &script).await?;
    let socket =
        client.socket(sandbox, &upgrade.query("max_run_after_disconnect", RUN_AFTER_DISCONNECT)).await?;
    let (execution, stdin, output) = Execution::pair();
    let running = Running {
        client: client.clone(),
        sprite: sandbox.id.clone(),
        input: Input { stdin, has_ended: false },
        acks: Acks::default(),
        reader: Reader { output, session: None, overlap: Overlap::default() },
    };
    tokio::spawn(running.run(socket));
    Ok(execution)
}

struct Running {
    client: Arc<Client>,
    sprite: String,
    input: Input,
    acks: Acks,
    reader: Reader,
}

struct Input {
    stdin: mpsc::Receiver<Bytes>,
    has_ended: bool,
}

/// Each ping carries the count of input so far, so its pong proves that this much has arrived.
#[derive(Default)]
struct Acks {
    sent: AtomicU64,
    confirmed: AtomicU64,
}

struct Reader {
    output: mpsc::Sender<ExecOutput>,
    session: Option<Session>,
    overlap: Overlap,
}

/// Why a socket is no longer read.
enum Stop {
    Exited(i32),
    /// With the server's reason, if it gave one.
    Broken(Option<String>),
    Failed(Error),
    Cancelled,
}

impl Running {
    async fn run(mut self, mut socket: Socket) {
        let output = self.reader.output.clone();
        let mut outage = Outage::default();
        let last = loop {
            let opened = Instant::now();
            let reason = match self.relay(socket).await {
                Stop::Exited(status) => break ExecOutput::Exit(status),
                Stop::Failed(error) => break ExecOutput::Failed(error),
                Stop::Cancelled => return,
                Stop::Broken(reason) => reason,
            };
            if opened.elapsed() > PING_INTERVAL {
                outage.end();
            }
            let reconnected = tokio::select! {
                reconnected = self.reconnect(&mut outage, reason) => reconnected,
                () = output.closed() => return,
            };
            match reconnected {
                Ok(next) => socket = next,
                Err(Error::OutcomeUnknown) => return,
                Err(error) => break ExecOutput::Failed(error),
            }
        };
        let _ = output.send(last).await;
    }

    async fn relay(&mut self, socket: Socket) -> Stop {
        let (mut sink, stream) = socket.split();
        let output = self.reader.output.clone();
        let writing = async {
            // After a failed write, the reader may still learn the status.
            self.input.write(&mut sink, &self.acks).await;
            pending().await
        };
        let stop = tokio::select! {
            stop = self.reader.read(stream, &self.acks) => stop,
            () = output.closed() => Stop::Cancelled,
            never = writing => never,
        };
        let is_cancelled = matches!(stop, Stop::Cancelled);
        tokio::spawn(timeout(PING_INTERVAL, async move {
            if is_cancelled {
                send_json(&mut sink, &json!({ "type": "signal", "signal": "TERM" })).await?;
            }
            sink.close().await
        }));
        stop
    }

    /// [`Error::OutcomeUnknown`] if all that can be said is that the link was lost.
    async fn reconnect(&mut self, outage: &mut Outage, reason: Option<String>) -> Result<Socket> {
        let mut error = reason.clone().map_or(Error::OutcomeUnknown, Error::Unreachable);
        loop {
            outage.wait(error).await?;
            match self.attach().await {
                Ok(Some(socket)) => return Ok(socket),
                Ok(None) => return Err(reason.map_or(Error::OutcomeUnknown, Error::Failed)),
                Err(next) => error = next,
            }
        }
    }

    /// `None` if the command cannot be joined again.
    async fn attach(&mut self) -> Result<Option<Socket>> {
        let reading = self.client.sprite(&self.sprite).await.map(Sandbox::from);
        if reading.as_ref().is_ok_and(|sprite| sprite.state == State::Stopped) {
            return Err(Error::Failed("the sprite went cold, which ends its processes".into()));
        }
        check_still_usable(reading)?;
        let Some(session) = self.reader.session.as_ref().filter(|_| self.acks.is_settled()) else {
            return Ok(None);
        };
        let request = self.client.request(Method::GET, &[&self.sprite, "exec", &session.id]).await?;
        let request = request.query("stdin", true).query("output_offset", self.reader.overlap.rewind());
        let Some(mut socket) = self.client.attach(&request).await? else { return Ok(None) };
        if self.input.has_ended {
            let _ = socket.send(Message::binary(vec![END_OF_STDIN])).await;
        }
        Ok(Some(socket))
    }
}

impl Input {
    /// Returns only if the socket fails.
    async fn write(&mut self, sink: &mut SplitSink<Socket, Message>, acks: &Acks) -> Option<()> {
        let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        loop {
            tokio::select! {
                bytes = self.stdin.recv(), if !self.has_ended => match bytes {
                    Some(bytes) => {
                        acks.sent.fetch_add(bytes.len() as u64, Ordering::Relaxed);
                        for piece in bytes.chunks(MAX_FRAME_BYTES) {
                            sink.send(Message::binary([&[STDIN], piece].concat())).await.ok()?;
                        }
                        if self.stdin.is_empty() {
                            sink.send(acks.ping()).await.ok()?;
                        }
                    }
                    None => {
                        self.has_ended = true;
                        sink.send(Message::binary(vec![END_OF_STDIN])).await.ok()?;
                    }
                },
                _ = pings.tick() => sink.send(acks.ping()).await.ok()?,
            }
        }
    }
}

impl Acks {
    fn ping(&self) -> Message {
        Message::Ping(self.sent.load(Ordering::Relaxed).to_be_bytes().to_vec().into())
    }

    fn note_pong(&self, payload: &[u8]) {
        if let Ok(count) = payload.try_into() {
            self.confirmed.store(u64::from_be_bytes(count), Ordering::Relaxed);
        }
    }

    fn is_settled(&self) -> bool {
        self.sent.load(Ordering::Relaxed) == self.confirmed.load(Ordering::Relaxed)
    }
}

impl Reader {
    async fn read(&mut self, mut stream: SplitStream<Socket>, acks: &Acks) -> Stop {
        loop {
            let message = match timeout(SILENCE_LIMIT, stream.next()).await {
                Ok(Some(Ok(message))) => message,
                // Input that the command has not read holds up pings, so silence proves nothing then.
                Err(_) if !acks.is_settled() => continue,
                _ => return Stop::Broken(None),
            };
            let stop = match message {
                Message::Binary(frame) => self.take_frame(frame).await,
                Message::Text(text) => self.take_control(Control::read(&text)),
                Message::Pong(payload) => {
                    acks.note_pong(&payload);
                    None
                }
                Message::Close(frame) => Some(Stop::Broken(frame.as_ref().and_then(close_reason))),
                _ => None,
            };
            match stop {
                Some(Stop::Exited(_)) if !self.overlap.has_caught_up() => return cannot_continue(),
                Some(stop) => return stop,
                None => {}
            }
        }
    }

    async fn take_frame(&mut self, frame: Bytes) -> Option<Stop> {
        let stream = *frame.first()?;
        let wrap: fn(Bytes) -> ExecOutput = match stream {
            STDOUT => ExecOutput::Stdout,
            STDERR => ExecOutput::Stderr,
            EXIT => return Some(Stop::Exited(frame.get(1).map_or(0, |&status| status.into()))),
            _ => return None,
        };
        match self.overlap.take(stream, frame.slice(1..)) {
            None => Some(cannot_continue()),
            Some(new) if new.is_empty() => None,
            Some(new) => self.output.send(wrap(new)).await.is_err().then_some(Stop::Cancelled),
        }
    }

    fn take_control(&mut self, control: Control) -> Option<Stop> {
        match control {
            Control::SessionInfo { session_id, created } => {
                let announced = Session::new(&session_id, &created);
                let is_ours = self.session.get_or_insert_with(|| announced.clone()).is(&announced);
                (!is_ours).then(|| Stop::Failed(Error::Failed("the sprite has restarted".into())))
            }
            Control::Exit { exit_code } => Some(Stop::Exited(exit_code)),
            Control::Error(error) => Some(Stop::Failed(Error::Failed(error.text()))),
            Control::Other => None,
        }
    }
}

fn cannot_continue() -> Stop {
    let problem = "the link broke, and the sprite cannot go on from where its output stopped";
    Stop::Failed(Error::Failed(problem.into()))
}
