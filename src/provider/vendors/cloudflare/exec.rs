//! One command, whose output comes as text in server-sent events. It takes no input.
//!
//! No route interrupts one, so a command that is dropped runs on until another command ends it. Nor does
//! any route lead back to its output.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use reqwest::Method;
use serde_json::{Value, json};
use sse_stream::{Sse, SseByteStream};
use tokio::sync::mpsc;

use super::client::Client;
use crate::model::{Error, Result, abridge};
use crate::net::Chunks;
use crate::provider::{Command, ExecOutput, Execution};

impl Client {
    /// The route takes no variables, and no directory outside the workspace, so a shell sets both.
    pub async fn exec(&self, id: &str, command: Command) -> Result<Execution> {
        self.ensure_running(id).await?;
        let request = self.request(Method::POST, id, &["exec"]).await?;
        let request = request.json(json!({ "argv": ["sh", "-c", command.whole_line()] }));
        let (_, events) = self.api.http.download(&request, |response| self.parse_error(response)).await?;
        let (execution, _, output) = Execution::pair();
        let store = self.store.clone();
        let id = id.to_owned();
        tokio::spawn(async move {
            tokio::select! {
                () = output.closed() => {}
                end = relay(events, &output) => {
                    if let Some(end) = end {
                        let _ = output.send(end.map_or_else(ExecOutput::Failed, ExecOutput::Exit)).await;
                    }
                }
                () = store.note_use_while(&id, || true) => {}
            }
        });
        Ok(execution)
    }

    /// Returns what a script of our own printed. If it fails, its stderr is the error.
    pub async fn run_script(&self, id: &str, command: Command) -> Result<Vec<u8>> {
        let finished = self.exec(id, command).await?.finish().await?;
        let stderr = abridge(&String::from_utf8_lossy(&finished.stderr));
        match (finished.status, stderr.as_str()) {
            (0, _) => Ok(finished.stdout),
            (status, "") => Err(Error::Failed(format!("a command ended with status {status}"))),
            _ => Err(Error::Failed(stderr)),
        }
    }
}

/// Returns the status, or the server's reason for having none. `None` if the link was lost.
async fn relay(chunks: Chunks, output: &mpsc::Sender<ExecOutput>) -> Option<Result<i32>> {
    let mut events = SseByteStream::new(chunks);
    let garbled = || Error::Failed("the command's output arrived damaged".into());
    loop {
        let Sse { event, data, .. } = events.next().await?.ok()?;
        let data = data.unwrap_or_default();
        let json = || serde_json::from_str::<Value>(&data).unwrap_or_default();
        let channel = match event.as_deref() {
            Some("stdout") => ExecOutput::Stdout,
            Some("stderr") => ExecOutput::Stderr,
            Some("exit") => {
                let status = json()["exit_code"].as_i64().and_then(|status| status.try_into().ok());
                return Some(status.ok_or_else(|| Error::Failed("the server gave no status".into())));
            }
            Some("error") => {
                let error = json()["error"].as_str().map(|error| Error::Failed(abridge(error)));
                return Some(Err(error.unwrap_or_else(garbled)));
            }
            _ => continue,
        };
        let Ok(bytes) = BASE64_STANDARD.decode(&data) else { return Some(Err(garbled())) };
        let _ = output.send(channel(bytes.into())).await;
    }
}
