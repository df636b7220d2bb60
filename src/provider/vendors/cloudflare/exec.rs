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

use super::bridge::Bridge;
use crate::model::{Error, Result, abridge};
use crate::net::Chunks;
use crate::provider::{Command, ExecOutput, Execution};

/// The route takes no variables, and no directory outside the workspace, so a shell sets both.
pub async fn start(bridge: &Bridge, id: &str, command: Command) -> Result<Execution> {
    bridge.reach(id).await?;
    let request = bridge.request(Method::POST, id, &["exec"]).await?;
    let request = request.json(json!({ "argv": ["sh", "-c", command.whole_line()] }));
    let (_, events) = bridge.api.http.download(&request, |response| bridge.parse_error(response)).await?;
    let (execution, _, output) = Execution::pair();
    let ledger = bridge.ledger.clone();
    let id = id.to_owned();
    tokio::spawn(async move {
        tokio::select! {
            () = output.closed() => {}
            end = relay(events, &output) => {
                if let Some(end) = end {
                    let _ = output.send(end.map_or_else(ExecOutput::Failed, ExecOutput::Exit)).await;
                }
            }
            () = ledger.note_use_while(&id, || true) => {}
        }
    });
    Ok(execution)
}

/// Returns what a script of our own printed. If it fails, its complaint is the error.
pub async fn run(bridge: &Bridge, id: &str, command: Command) -> Result<Vec<u8>> {
    let finished = start(bridge, id, command).await?.finish().await?;
    let error_body = abridge(&String::from_utf8_lossy(&finished.stderr));
    match finished.status {
        0 => Ok(finished.stdout),
        status if error_body.is_empty() => {
            Err(Error::Failed(format!("a command ended with status {status}")))
        }
        _ => Err(Error::Failed(error_body)),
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
