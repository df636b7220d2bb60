//! Commands: a process, whose log is followed as server-sent events and whose input is posted in pieces.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::StreamExt;
use reqwest::Method;
use serde_json::json;
use sse_stream::SseStream;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};

use super::client::{Toolbox, error_code};
use super::wire::{Frame, Process};
use crate::config::json_text;
use crate::model::{Error, Result, abridge};
use crate::net::{Outage, PING_INTERVAL, Request, SILENCE_LIMIT, retry};
use crate::provider::support::without_nulls;
use crate::provider::transport::spool::gather;
use crate::provider::{Command, ExecOutput, Execution};

const INPUT_PIECE_BYTES: usize = 128 * 1024;
/// A write waits for the command to read, for as long as that takes.
const INPUT_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

struct Running {
    toolbox: Toolbox,
    id: String,
    /// False during an outage, when a piece of input might be lost without our knowing.
    is_connected: watch::Sender<bool>,
}

pub async fn start(toolbox: Toolbox, command: Command) -> Result<Execution> {
    // Through a shell, a missing program is status 127 as it is everywhere else.
    let words: Vec<_> = command.argv.iter().map(String::as_str).collect();
    let body = without_nulls(json!({
        "kind": "exec",
        "argv": Command::script(r#"exec "$@""#, &words).argv,
        "env": command.env,
        "cwd": command.directory,
        "stdin": "open",
        "keepLogs": "on_exit_ttl",
    }));
    let request = toolbox.request(Method::POST, &["processes"]).await?.json(body);
    let Process { id, .. } = toolbox.send(&request).await?.json()?;
    let running = Running { toolbox, id, is_connected: watch::Sender::new(true) };
    let (execution, stdin, output) = Execution::pair();
    tokio::spawn(async move {
        let ending = tokio::select! {
            status = running.pass_output(&output) => status,
            Err(error) = running.pass_input(stdin) => Err(error),
            () = output.closed() => return drop(running.stop().await),
        };
        let last = match ending {
            Ok(status) => ExecOutput::Exit(status),
            Err(error) if error.is_temporary() => ExecOutput::Failed(error),
            Err(error) => match running.toolbox.check_running().await {
                Err(cause) if !cause.is_temporary() => ExecOutput::Failed(cause),
                _ => {
                    let _ = running.stop().await;
                    ExecOutput::Failed(error)
                }
            },
        };
        let _ = output.send(last).await;
    });
    Ok(execution)
}

impl Running {
    async fn pass_output(&self, output: &mpsc::Sender<ExecOutput>) -> Result<i32> {
        let mut cursor = String::new();
        let mut outage = Outage::default();
        let mut followed = self.follow(&mut cursor, &mut outage, output).await;
        while followed != Ok(true) {
            if let Err(error) = followed {
                self.is_connected.send_replace(false);
                outage.wait(error).await?;
            }
            followed = match self.toolbox.check_running().await {
                Ok(()) => self.follow(&mut cursor, &mut outage, output).await,
                Err(error) => Err(error),
            };
        }
        let read = || async {
            self.toolbox.send(&self.toolbox.request(Method::GET, &["processes", &self.id]).await?).await
        };
        retry(read).await?.json::<Process>()?.outcome()
    }

    /// Returns whether the log has ended. The stream has no heartbeat, so a silent one is reopened.
    async fn follow(
        &self,
        cursor: &mut String,
        outage: &mut Outage,
        output: &mpsc::Sender<ExecOutput>,
    ) -> Result<bool> {
        let request = self.toolbox.request(Method::GET, &["processes", &self.id, "logs"]).await?;
        let request = request.query("follow", true).query("encoding", "base64").query("cursor", &cursor);
        let request = request.header("accept", "text/event-stream")?;
        let http = &self.toolbox.client.api.http;
        let (_, chunks) = http.download(&request, |response| self.toolbox.parse_error(response)).await?;
        self.is_connected.send_replace(true);
        let opened = Instant::now();
        let mut events = SseStream::from_bytes_stream(chunks);
        loop {
            let next = timeout(SILENCE_LIMIT, events.next()).await;
            if opened.elapsed() > PING_INTERVAL {
                outage.end();
            }
            let event = match next {
                Ok(Some(Ok(event))) => event,
                Ok(_) => return Err(Error::OutcomeUnknown),
                Err(_) => return Ok(false),
            };
            let data = event.data.unwrap_or_default();
            match event.event.as_deref() {
                Some("log") => {
                    let frame: Frame = serde_json::from_str(&data)
                        .map_err(|_| Error::Failed("its output has an unexpected shape".into()))?;
                    let wrap =
                        if frame.channel == "stdout" { ExecOutput::Stdout } else { ExecOutput::Stderr };
                    let _ = output.send(wrap(frame.bytes()?.into())).await;
                    *cursor = frame.cursor;
                    outage.end();
                }
                Some("eof") => return Ok(true),
                // Output with a hole in it must not pass for the whole.
                Some("warning") => return Err(Error::Failed("part of its output was lost".into())),
                Some("error") => {
                    let words = json_text(&data, "/message").unwrap_or(data);
                    return Err(Error::Failed(format!("its toolbox said: {}", abridge(&words))));
                }
                _ => {}
            }
        }
    }

    async fn pass_input(&self, mut stdin: mpsc::Receiver<Bytes>) -> Result<()> {
        loop {
            let piece = gather(&mut stdin, INPUT_PIECE_BYTES).await;
            let takes_more = retry(|| self.write(&piece)).await?;
            if piece.is_empty() || !takes_more {
                return Ok(());
            }
        }
    }

    /// An empty piece ends the input. Returns false if the command has closed it, which it may.
    async fn write(&self, piece: &[u8]) -> Result<bool> {
        let _ = self.is_connected.subscribe().wait_for(|&is_connected| is_connected).await;
        let request = self.toolbox.request(Method::POST, &["processes", &self.id, "stdin"]).await?;
        let request = if piece.is_empty() {
            Request { repeatable: true, ..request }.json(json!({ "eof": true }))
        } else {
            let body = json!({ "data": BASE64_STANDARD.encode(piece), "encoding": "base64" });
            request.json(body).timeout(INPUT_TIMEOUT)
        };
        // Pieces have no numbers, so one that may have arrived cannot be sent again.
        let response = self.toolbox.send_unchecked(&request).await.map_err(|error| match error {
            Error::OutcomeUnknown => Error::Failed("the link broke while input was on its way".into()),
            other => other,
        })?;
        if matches!(&*error_code(&response), "STDIN_CLOSED" | "STDIN_UNAVAILABLE" | "PROCESS_TERMINAL") {
            return Ok(false);
        }
        self.toolbox.accept(response).map(|_| true)
    }

    async fn stop(&self) -> Result<()> {
        self.toolbox.check_running().await?;
        let request = self.toolbox.request(Method::DELETE, &["processes", &self.id]).await?;
        self.toolbox.send(&request).await.map(drop)
    }
}
