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
use tokio::time::timeout;

use super::client::Client;
use super::wire::Complaint;
use crate::model::{Error, Result};
use crate::net::{self, Chunks, Request};
use crate::provider::{Command, ExecOutput, Execution};

const INPUT_BATCH_BYTES: usize = 256 * 1024;
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// Input is answered only once the command has read it.
const INPUT_TIMEOUT: Duration = Duration::from_secs(300);
const STATUS_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const MAX_RECOVERIES: usize = 3;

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
    let Ok(Some(Ok(Line { command: Some(Record { id, .. }), .. }))) =
        timeout(START_TIMEOUT, lines.next()).await
    else {
        return Err(Error::OutcomeUnknown);
    };
    let (execution, from_user, to_user) = Execution::pair();
    let running = Running { client, session, id };
    tokio::spawn(async move {
        let status = tokio::select! {
            status = running.follow(lines, &to_user) => status.ok(),
            // Ending its input instead would pass a part off as the whole.
            Err(_) = running.feed(from_user) => None,
            () = to_user.closed() => None,
        };
        match status {
            Some(status) => drop(to_user.send(ExecOutput::Exit(status)).await),
            None => drop(running.kill().await),
        }
    });
    Ok(execution)
}

fn lines_of(chunks: Chunks) -> Lines {
    net::lines(chunks)
        .try_filter(|line| std::future::ready(!line.trim().is_empty()))
        .map(|line| line.ok().and_then(|line| serde_json::from_str(&line).ok()).ok_or(Error::OutcomeUnknown))
        .boxed()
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

    /// A stream that breaks off is read again from the log, which always begins at the beginning.
    async fn follow(&self, lines: Lines, to_user: &mpsc::Sender<ExecOutput>) -> Result<i32> {
        let mut delivered = [0; 2];
        if let Ok(Some(status)) = deliver(lines, &mut delivered, to_user).await {
            return Ok(status);
        }
        for _ in 0..MAX_RECOVERIES {
            let request = self.request(Method::GET, &["logs"]).await?.timeout(STATUS_TIMEOUT);
            if deliver(lines_of(self.client.download(&request).await?), &mut delivered, to_user).await.is_ok()
            {
                let request = self.request(Method::GET, &[]).await?.query("wait", true);
                let last: Line = self.client.send(&request.timeout(STATUS_TIMEOUT)).await?.json()?;
                return last.command.and_then(|record| record.exit_code).ok_or(Error::OutcomeUnknown);
            }
        }
        Err(Error::OutcomeUnknown)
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
        loop {
            let response = self.client.api.http.send(&request).await?;
            match response.status {
                status if status.is_success() => return Ok(true),
                // The command is slow to read.
                StatusCode::GATEWAY_TIMEOUT => {}
                StatusCode::NOT_FOUND => return Ok(false),
                _ if Complaint::of(&response).code == "command_stdin_unavailable" => return Ok(false),
                _ => return Err(self.client.refusal(response)),
            }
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
            (Some("error"), _) => return Err(Error::OutcomeUnknown),
            _ => continue,
        };
        let skipped = to_skip[stream].min(text.len());
        let fresh = Bytes::from(text).slice(skipped..);
        to_skip[stream] -= skipped;
        delivered[stream] += fresh.len();
        let _ = to_user.send([ExecOutput::Stdout, ExecOutput::Stderr][stream](fresh)).await;
    }
    Ok(None)
}
