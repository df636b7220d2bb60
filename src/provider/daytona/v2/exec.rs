//! Commands: a process, whose log is followed as server-sent events and whose input is posted in pieces.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::StreamExt;
use reqwest::Method;
use serde_json::json;
use sse_stream::SseStream;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::super::{POLL, toolbox};
use super::client::{Toolbox, code};
use super::wire::{Frame, Process};
use crate::model::{Error, Result};
use crate::provider::json::without_nulls;
use crate::provider::{Command, ExecOutput, Execution};

const INPUT_PIECE_BYTES: usize = 128 * 1024;
/// A write may wait for the command to read.
const INPUT_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_FAILURES_IN_A_ROW: usize = 5;

struct Running {
    toolbox: Toolbox,
    id: String,
}

pub async fn start(toolbox: Toolbox, command: Command) -> Result<Execution> {
    // Through a shell, a missing program is status 127 as it is everywhere else.
    let words = Vec::from_iter(command.argv.iter().map(String::as_str));
    let body = without_nulls(json!({
        "kind": "exec",
        "argv": Command::script(r#"exec "$@""#, &words).argv,
        "env": command.env,
        "cwd": command.directory,
        "stdin": "open",
        "keepLogs": "on_exit_ttl",
    }));
    let Process { id, .. } =
        toolbox.send(&toolbox.request(Method::POST, &["processes"]).await?.json(body)).await?.json()?;
    let (running, (execution, stdin, output)) = (Running { toolbox, id }, Execution::pair());
    tokio::spawn(async move {
        let finished = tokio::select! {
            finished = running.pass_output(&output) => finished,
            Err(error) = running.pass_input(stdin) => Err(error),
            () = output.closed() => Err(Error::OutcomeUnknown),
        };
        match finished {
            Ok(Some(status)) => _ = output.send(ExecOutput::Exit(status)).await,
            Ok(None) => {}
            Err(_) => _ = running.stop().await,
        }
    });
    Ok(execution)
}

impl Running {
    async fn pass_output(&self, output: &mpsc::Sender<ExecOutput>) -> Result<Option<i32>> {
        let (mut cursor, mut failures) = (String::new(), 0);
        loop {
            match self.follow(&mut cursor, &mut failures, output).await {
                Ok(()) => break,
                Err(error) if error.is_temporary() && failures < MAX_FAILURES_IN_A_ROW => failures += 1,
                Err(error) => return Err(error),
            }
            sleep(POLL).await;
            self.toolbox.check_running().await?;
        }
        let request = self.toolbox.request(Method::GET, &["processes", &self.id]).await?;
        Ok(self.toolbox.send(&request).await?.json::<Process>()?.status())
    }

    /// Returns `Ok` at the log's end.
    async fn follow(
        &self,
        cursor: &mut String,
        failures: &mut usize,
        output: &mpsc::Sender<ExecOutput>,
    ) -> Result<()> {
        let request = self.toolbox.request(Method::GET, &["processes", &self.id, "logs"]).await?;
        let request = request.query("follow", true).query("encoding", "base64").query("cursor", &cursor);
        let request = request.header("accept", "text/event-stream")?;
        let http = &self.toolbox.client.api.http;
        let (_, chunks) = http.download(&request, |response| self.toolbox.refusal(response)).await?;
        *failures = 0;
        let mut events = SseStream::from_bytes_stream(chunks);
        while let Some(Ok(event)) = events.next().await {
            match event.event.as_deref() {
                Some("log") => {
                    let frame: Frame = serde_json::from_str(&event.data.unwrap_or_default())
                        .map_err(|_| Error::Failed("its output has an unexpected shape".into()))?;
                    let wrap =
                        if frame.channel == "stdout" { ExecOutput::Stdout } else { ExecOutput::Stderr };
                    let _ = output.send(wrap(frame.bytes()?.into())).await;
                    *cursor = frame.cursor;
                }
                Some("eof") => return Ok(()),
                // Output with a hole in it must not pass for the whole.
                Some("warning" | "error") => return Err(Error::Failed("part of its output was lost".into())),
                _ => {}
            }
        }
        Err(Error::Unreachable("its output broke off".into()))
    }

    async fn pass_input(&self, mut stdin: mpsc::Receiver<Bytes>) -> Result<()> {
        loop {
            let piece = toolbox::gather(&mut stdin, INPUT_PIECE_BYTES).await;
            let body = match &piece[..] {
                [] => json!({ "eof": true }),
                bytes => json!({ "data": BASE64_STANDARD.encode(bytes), "encoding": "base64" }),
            };
            let request = self.toolbox.request(Method::POST, &["processes", &self.id, "stdin"]).await?;
            let response = self.toolbox.ask(&request.json(body).timeout(INPUT_TIMEOUT)).await?;
            // A command need not read all of its input.
            if matches!(&*code(&response), "STDIN_CLOSED" | "STDIN_UNAVAILABLE" | "PROCESS_TERMINAL") {
                return Ok(());
            }
            self.toolbox.accept(response)?;
            if piece.is_empty() {
                return Ok(());
            }
        }
    }

    async fn stop(&self) -> Result<()> {
        self.toolbox.check_running().await?;
        self.toolbox
            .send(&self.toolbox.request(Method::DELETE, &["processes", &self.id]).await?)
            .await
            .map(drop)
    }
}
