//! One command: its output comes as lines of JSON, and its input goes in requests of its own.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::client::Client;
use super::wire::{ErrorBody, STREAM_CLOSED};
use crate::model::{Error, Result, abridge};
use crate::net::{self, Chunks, Outage, Request};
use crate::provider::{Command, ExecOutput, Execution};

const INPUT_BATCH_BYTES: usize = 256 * 1024;
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// Input is answered only once the command has read it.
const INPUT_TIMEOUT: Duration = Duration::from_secs(300);
const STATUS_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// A request that was held for this long, longer than connecting may take, was not part of the last outage.
const STABLE_REQUEST: Duration = Duration::from_secs(15);
const STDIN_UNAVAILABLE: &str = "command_stdin_unavailable";

type Lines = BoxStream<'static, Result<Line>>;

#[derive(Deserialize)]
struct Line {
    command: Option<Record>,
    stream: Option<String>,
    /// Text, except on the stream `error`.
    #[serde(default)]
    data: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    id: String,
    exit_code: Option<i32>,
}

pub async fn start(client: Arc<Client>, session: String, command: Command) -> Result<Execution> {
    let mut body = json!({
        "command": command.argv.first(),
        "args": command.argv.get(1..),
        "env": command.env,
        "sudo": false,
        "wait": true,
        "logs": true,
        "attachStdin": true,
    });
    if let Some(directory) = command.directory {
        body["cwd"] = json!(directory);
    }
    let request = client.session_request(Method::POST, &session, &["cmd"]).await?;
    let mut lines = lines_of(client.download(&request.json(body).timeout(START_TIMEOUT)).await?);
    let id = match timeout(START_TIMEOUT, lines.next()).await {
        Ok(Some(Ok(Line { command: Some(record), .. }))) => record.id,
        Ok(Some(Err(error))) if !error.is_temporary() => return Err(error),
        _ => return Err(Error::OutcomeUnknown),
    };
    let (execution, from_user, to_user) = Execution::pair();
    tokio::spawn(Running { client, session, id }.run(lines, from_user, to_user));
    Ok(execution)
}

fn lines_of(chunks: Chunks) -> Lines {
    let lines = net::lines(chunks).try_filter(|line| std::future::ready(!line.trim().is_empty()));
    lines.map(|text| read_line(&text?)).boxed()
}

fn read_line(text: &str) -> Result<Line> {
    // A stream that is cut can end in half a line.
    let line: Line =
        serde_json::from_str(text).map_err(|_| Error::Unreachable("its output broke off".into()))?;
    if line.stream.as_deref() != Some("error") {
        return Ok(line);
    }
    let ErrorBody { code, message, .. } = ErrorBody::deserialize(&line.data).unwrap_or_default();
    let words = abridge(if message.is_empty() { &code } else { &message });
    Err(if code == STREAM_CLOSED { Error::Unreachable(words) } else { Error::Failed(words) })
}

/// How much of a command has been passed on.
#[derive(Default)]
struct Progress {
    /// Bytes of stdout and of stderr.
    delivered: [usize; 2],
    status: Option<i32>,
}

struct Running {
    client: Arc<Client>,
    session: String,
    id: String,
}

impl Running {
    async fn request(&self, method: Method, action: &[&str]) -> Result<Request> {
        self.client.session_request(method, &self.session, &[&["cmd", &self.id], action].concat()).await
    }

    async fn run(self, lines: Lines, from_user: mpsc::Receiver<Bytes>, to_user: mpsc::Sender<ExecOutput>) {
        let outcome = tokio::select! {
            outcome = self.follow(lines, &to_user) => outcome,
            // Ending its input instead would pass a part off as the whole.
            Err(error) = self.feed(from_user) => Err(error),
            () = to_user.closed() => return drop(self.kill().await),
        };
        let _ = to_user.send(outcome.map_or_else(ExecOutput::Failed, ExecOutput::Exit)).await;
    }

    /// A command outlives its stream. What is missing is then read from its log, and nothing is killed.
    async fn follow(&self, lines: Lines, to_user: &mpsc::Sender<ExecOutput>) -> Result<i32> {
        let mut progress = Progress::default();
        match deliver(lines, &mut progress.delivered, to_user).await {
            Ok(Some(status)) => return Ok(status),
            Err(error) if !error.is_temporary() => return Err(error),
            _ => {}
        }
        let mut outage = Outage::default();
        loop {
            let began = Instant::now();
            let before = progress.delivered;
            let error = match self.catch_up(&mut progress, to_user).await {
                Ok(status) => return Ok(status),
                Err(error) => error,
            };
            if progress.delivered != before || began.elapsed() > STABLE_REQUEST {
                outage.end();
            }
            outage.wait(error).await?;
        }
    }

    /// The log always begins at the beginning. A proxy can make a cut look like its end, so it counts as
    /// whole only when it was asked for after the exit.
    async fn catch_up(&self, progress: &mut Progress, to_user: &mpsc::Sender<ExecOutput>) -> Result<i32> {
        loop {
            let request = self.request(Method::GET, &["logs"]).await?.timeout(STATUS_TIMEOUT);
            let lines = lines_of(self.client.download(&request).await?);
            deliver(lines, &mut progress.delivered, to_user).await?;
            if let Some(status) = progress.status {
                return Ok(status);
            }
            progress.status = Some(self.await_exit().await?);
        }
    }

    async fn await_exit(&self) -> Result<i32> {
        let request = self.request(Method::GET, &[]).await?.query("wait", true);
        let last: Line = self.client.send(&request.timeout(STATUS_TIMEOUT)).await?.json()?;
        let status = last.command.and_then(|record| record.exit_code);
        status.ok_or_else(|| Error::Unreachable("Vercel does not say how the command ended".into()))
    }

    async fn feed(&self, mut from_user: mpsc::Receiver<Bytes>) -> Result<()> {
        let mut offset = 0;
        while let Some(first) = from_user.recv().await {
            let mut batch = Vec::from(first);
            while batch.len() < INPUT_BATCH_BYTES
                && let Ok(more) = from_user.try_recv()
            {
                batch.extend_from_slice(&more);
            }
            for piece in batch.chunks(INPUT_BATCH_BYTES) {
                if !self.write(json!({ "data": BASE64_STANDARD.encode(piece), "offset": offset })).await? {
                    return Ok(());
                }
                offset += piece.len();
            }
        }
        self.write(json!({ "close": true, "offset": offset })).await.map(drop)
    }

    /// Returns whether it still takes input. The offset makes it safe to send the same bytes again.
    async fn write(&self, body: Value) -> Result<bool> {
        let request = self.request(Method::POST, &["stdin"]).await?.json(body).timeout(INPUT_TIMEOUT);
        let request = Request { repeatable: true, ..request };
        let mut outage = Outage::default();
        loop {
            let began = Instant::now();
            let error = match self.client.api.http.send(&request).await {
                Ok(response) if response.status.is_success() => return Ok(true),
                Ok(response) if response.status == StatusCode::NOT_FOUND => return Ok(false),
                Ok(response) if ErrorBody::of(&response).code == STDIN_UNAVAILABLE => return Ok(false),
                Ok(response) => {
                    // This is how the server says that the command is slow to read.
                    if response.status == StatusCode::GATEWAY_TIMEOUT {
                        outage.end();
                    }
                    self.client.parse_error(response)
                }
                Err(error) => error,
            };
            if began.elapsed() > STABLE_REQUEST {
                outage.end();
            }
            outage.wait(error).await?;
        }
    }

    async fn kill(&self) -> Result<()> {
        let request = self.request(Method::POST, &["kill"]).await?.json(json!({ "signal": libc::SIGTERM }));
        self.client.send(&request).await.map(drop)
    }
}

/// Passes on what goes beyond the bytes of stdout and stderr already `delivered`. Returns any status.
async fn deliver(
    mut lines: Lines,
    delivered: &mut [usize; 2],
    to_user: &mpsc::Sender<ExecOutput>,
) -> Result<Option<i32>> {
    let mut to_skip = *delivered;
    while let Some(line) = lines.try_next().await? {
        if let Some(status) = line.command.and_then(|record| record.exit_code) {
            return Ok(Some(status));
        }
        let (stream, text) = match (line.stream.as_deref(), line.data) {
            (Some("stdout"), Value::String(text)) => (0, text),
            (Some("stderr"), Value::String(text)) => (1, text),
            _ => continue,
        };
        let skipped = to_skip[stream].min(text.len());
        let fresh = Bytes::from(text).slice(skipped..);
        to_skip[stream] -= skipped;
        delivered[stream] += fresh.len();
        if !fresh.is_empty() {
            let _ = to_user.send([ExecOutput::Stdout, ExecOutput::Stderr][stream](fresh)).await;
        }
    }
    Ok(None)
}
