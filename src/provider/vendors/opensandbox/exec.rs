//! Commands. execd takes no input for them, reports their output as lines of text, and lets them run on when
//! the link breaks.

use std::time::Duration;

use futures_util::StreamExt;
use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::execd::Execd;
use super::transcript::Transcript;
use crate::model::{Consequence, Error, Result, Sandbox, State, abridge};
use crate::net::{Chunks, Outage, SILENCE_LIMIT, lines};
use crate::provider::support::files::{Channel, cancelled};
use crate::provider::transport::go_signal_status;
use crate::provider::{Command, ExecOutput, Execution};

/// execd logs each request.
const POLL: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    Init { text: String },
    Stdout { text: String },
    Stderr { text: String },
    ExecutionComplete,
    Error { error: Failure },
}

#[derive(Deserialize)]
struct Failure {
    /// The exit status, -1 after a signal, or why the command did not start.
    evalue: String,
    traceback: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Status {
    running: bool,
    exit_code: Option<i32>,
    error: Option<String>,
}

struct Running {
    execd: Execd,
    /// As it was last seen running.
    sandbox: Sandbox,
    /// execd's name for the command, which is its first event.
    id: Option<String>,
    transcript: Transcript,
    output: mpsc::Sender<ExecOutput>,
}

pub async fn run(execd: &Execd, sandbox: &Sandbox, mut command: Command) -> Result<Execution> {
    // execd logs the line, so variables travel apart. It would expand `$` in a folder, so that does not.
    let variables = std::mem::take(&mut command.env);
    let transcript = Transcript::new();
    let body = json!({ "command": transcript.record(&command.whole_line()), "envs": variables });
    let request = execd.request(Method::POST, &["command"]).await?.json(body);
    let events = execd.download(&request).await?;
    let (execution, _, output) = Execution::pair();
    let running = Running { execd: execd.clone(), sandbox: sandbox.clone(), id: None, transcript, output };
    tokio::spawn(running.run(events));
    Ok(execution)
}

impl Running {
    async fn run(mut self, events: Chunks) {
        let mut outcome = self.relay(events).await;
        if outcome.as_ref().is_err_and(Error::is_temporary) && self.id.is_some() {
            let output = self.output.clone();
            outcome = tokio::select! {
                outcome = self.follow_transcript() => outcome,
                () = output.closed() => Err(cancelled()),
            };
        }
        if outcome.is_err() && self.output.is_closed() {
            let _ = self.interrupt().await;
        }
        let last = match outcome {
            Ok(status) => ExecOutput::Exit(status),
            Err(error) if error.is_temporary() => return,
            Err(error) => ExecOutput::Failed(error),
        };
        let _ = self.transcript.remove(&self.execd).await;
        let _ = self.output.send(last).await;
    }

    /// It looks like server-sent events, but each line is bare JSON. A temporary error is a broken link.
    async fn relay(&mut self, events: Chunks) -> Result<i32> {
        let mut events = lines(events);
        loop {
            // execd pings every few seconds, so silence is a dead link.
            let next = tokio::select! {
                next = timeout(SILENCE_LIMIT, events.next()) => next.ok().flatten(),
                () = self.output.closed(), if self.id.is_some() => return Err(cancelled()),
            };
            let line = next.ok_or(Error::OutcomeUnknown)??;
            let (channel, text) = match serde_json::from_str(line.strip_prefix("data:").unwrap_or(&line)) {
                Ok(Event::Stdout { text }) => (Channel::Stdout, text),
                Ok(Event::Stderr { text }) => (Channel::Stderr, text),
                Ok(Event::ExecutionComplete) => return Ok(0),
                Ok(Event::Error { error }) => {
                    let cause = error.traceback.and_then(|lines| lines.into_iter().next());
                    return exit_status(error.evalue.parse().ok(), &cause.unwrap_or(error.evalue));
                }
                Ok(Event::Init { text }) => {
                    self.id = Some(text);
                    continue;
                }
                Err(_) => continue,
            };
            // A line comes without its ending, unless it is empty.
            self.transcript.take(channel, text.trim_end_matches('\n'), &self.output).await;
            if let Some(status) = self.transcript.status() {
                return Ok(status);
            }
        }
    }

    async fn follow_transcript(&mut self) -> Result<i32> {
        let mut outage = Outage::default();
        loop {
            match self.poll().await {
                Ok(Some(status)) => return Ok(status),
                Ok(None) => {
                    outage.end();
                    sleep(POLL).await;
                }
                Err(error) => outage.wait(error).await?,
            }
        }
    }

    /// `None` while the command runs.
    async fn poll(&mut self) -> Result<Option<i32>> {
        if !self.is_sandbox_awake().await? {
            return Ok(None);
        }
        self.transcript.catch_up(&self.execd, &self.output).await?;
        if let Some(status) = self.transcript.status() {
            return Ok(Some(status));
        }
        let path = ["command", "status", self.id.as_deref().unwrap_or_default()];
        let status: Status = self.execd.send(&self.execd.request(Method::GET, &path).await?).await?.json()?;
        if status.running {
            return Ok(None);
        }
        self.transcript.catch_up(&self.execd, &self.output).await?;
        match (self.transcript.status(), status.exit_code) {
            (Some(status), _) => Ok(Some(status)),
            (None, Some(0..)) => {
                Err(Error::Failed("the link broke, and the sandbox's /tmp has no copy of the output".into()))
            }
            (None, _) => exit_status(None, &status.error.unwrap_or_default()).map(Some),
        }
    }

    /// A frozen sandbox answers nothing, and its command goes on later. Any other change has ended it.
    async fn is_sandbox_awake(&mut self) -> Result<bool> {
        let freezes = self.sandbox.capabilities.pause == Some(Consequence::KeepsEverything);
        let has_expired = self.sandbox.deadline.is_some_and(|deadline| deadline.at <= Timestamp::now());
        let state = match self.execd.client.sandbox(&self.sandbox.id).await {
            Ok(fresh) if fresh.state == State::Running => {
                self.sandbox = fresh;
                return Ok(true);
            }
            Ok(fresh) => fresh.cleaned().state,
            Err(Error::NotFound) => State::Deleting,
            Err(error) => return Err(error),
        };
        let event = match state {
            State::Paused if freezes => return Ok(false),
            State::Paused | State::Pausing => "was paused",
            State::Deleting if has_expired => "expired",
            State::Deleting => "was deleted",
            State::Stopped => "stopped",
            State::Failed => "failed",
            state => return Err(Error::Unreachable(format!("the sandbox is {state}"))),
        };
        Err(Error::Failed(format!("the sandbox {event}")))
    }

    /// Hanging up would leave it running.
    async fn interrupt(&self) -> Result<()> {
        let Some(id) = &self.id else { return Ok(()) };
        let request = self.execd.request(Method::DELETE, &["command"]).await?;
        self.execd.send(&request.query("id", id)).await.map(drop)
    }
}

/// execd gives a signal no number, but its `cause` is like `signal: killed`.
fn exit_status(code: Option<i32>, cause: &str) -> Result<i32> {
    let status = code.filter(|code| *code >= 0).or_else(|| go_signal_status(cause));
    status.ok_or_else(|| Error::Failed(format!("execd gave the command no status: {}", abridge(cause))))
}
