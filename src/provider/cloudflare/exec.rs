//! One command, whose output comes as text in server-sent events. It takes no input.
//!
//! No route interrupts one, so a command that is dropped runs on until another command ends it.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use reqwest::Method;
use serde_json::{Value, json};
use sse_stream::{Sse, SseByteStream};
use tokio::sync::mpsc;

use super::bridge::Bridge;
use crate::model::{Error, Result, clean, shorten};
use crate::net::Chunks;
use crate::provider::{Command, ExecOutput, Execution};

const MAX_QUOTED_CELLS: usize = 160;

/// The route takes no variables, and no directory outside the workspace, so a shell sets both.
pub async fn start(bridge: &Bridge, id: &str, command: Command) -> Result<Execution> {
    bridge.ledger.note_use(id).await?;
    let request = bridge.request(Method::POST, id, &["exec"]).await?;
    let request = request.json(json!({ "argv": ["sh", "-c", command.whole_line()] }));
    let (_, events) = bridge.api.http.download(&request, |response| bridge.refusal(response)).await?;
    let (execution, _, output) = Execution::pair();
    let (ledger, id) = (bridge.ledger.clone(), id.to_owned());
    tokio::spawn(async move {
        tokio::select! {
            () = output.closed() => {}
            () = relay(events, &output) => {}
            () = ledger.note_use_while(&id, || true) => {}
        }
    });
    Ok(execution)
}

/// Returns what a script of our own printed. If it fails, its complaint is the error.
pub async fn run(bridge: &Bridge, id: &str, command: Command) -> Result<Vec<u8>> {
    let finished = start(bridge, id, command).await?.finish().await?;
    let complaint = shorten(clean(&String::from_utf8_lossy(&finished.stderr)).trim(), MAX_QUOTED_CELLS);
    match finished.status {
        0 => Ok(finished.stdout),
        status if complaint.is_empty() => Err(Error::Failed(format!("a command ended with status {status}"))),
        _ => Err(Error::Failed(complaint)),
    }
}

async fn relay(chunks: Chunks, output: &mpsc::Sender<ExecOutput>) {
    let mut events = SseByteStream::new(chunks);
    while let Some(Ok(Sse { event, data, .. })) = events.next().await {
        let data = data.unwrap_or_default();
        let bytes = || BASE64_STANDARD.decode(&data).ok().map(Into::into);
        let field = |name: &str| Some(serde_json::from_str::<Value>(&data).ok()?.get_mut(name)?.take());
        let piece = match event.as_deref() {
            Some("stdout") => bytes().map(ExecOutput::Stdout),
            Some("stderr") => bytes().map(ExecOutput::Stderr),
            Some("exit") => {
                field("exit_code").and_then(|it| it.as_i64()?.try_into().ok()).map(ExecOutput::Exit)
            }
            Some("error") => {
                field("error").and_then(|it| Some(ExecOutput::Stderr((clean(it.as_str()?) + "\n").into())))
            }
            _ => continue,
        };
        // With a piece missing, the status must stay unknown.
        let Some(piece) = piece else { return };
        let is_last = matches!(piece, ExecOutput::Exit(_));
        let _ = output.send(piece).await;
        if is_last {
            return;
        }
    }
}
