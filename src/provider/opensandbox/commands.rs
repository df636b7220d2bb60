//! Commands. execd takes no input for them, and reports their output as lines of text.

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::execd::Execd;
use crate::model::Result;
use crate::net::{SILENCE_LIMIT, lines};
use crate::provider::{Command, ExecOutput, Execution};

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
    /// The exit status, or why the command did not start.
    evalue: String,
}

pub async fn run(execd: &Execd, mut command: Command) -> Result<Execution> {
    // execd logs the line, so variables travel apart. It would expand `$` in a folder, so that does not.
    let variables = std::mem::take(&mut command.env);
    // The outer shell turns death by a signal into a status, which execd would not report.
    let line = format!("({}); exit $?", command.whole_line());
    let request =
        execd.request(Method::POST, &["command"]).await?.json(json!({ "command": line, "envs": variables }));
    let (_, body) = execd.http().download(&request, |response| execd.refusal(response)).await?;
    let ((execution, _, output), execd) = (Execution::pair(), execd.clone());
    tokio::spawn(async move {
        let (mut events, mut id) = (lines(body), None);
        let status = relay(&mut events, &mut id, &output).await;
        match (status, id) {
            (Some(status), _) => drop(output.send(ExecOutput::Exit(status)).await),
            // Hanging up would leave it running.
            (None, Some(id)) if output.is_closed() => drop(interrupt(&execd, &id).await),
            (None, _) => {}
        }
    });
    Ok(execution)
}

/// It looks like server-sent events, but each line is bare JSON.
async fn relay(
    events: &mut BoxStream<'static, Result<String>>,
    id: &mut Option<String>,
    output: &mpsc::Sender<ExecOutput>,
) -> Option<i32> {
    loop {
        // execd pings every few seconds, so silence is a dead link.
        let line = tokio::select! {
            next = timeout(SILENCE_LIMIT, events.next()) => next.ok()??.ok()?,
            () = output.closed(), if id.is_some() => return None,
        };
        let piece = match serde_json::from_str(line.strip_prefix("data:").unwrap_or(&line)) {
            Ok(Event::Stdout { text }) => ExecOutput::Stdout(ended(text)),
            Ok(Event::Stderr { text }) => ExecOutput::Stderr(ended(text)),
            Ok(Event::ExecutionComplete) => return Some(0),
            Ok(Event::Error { error }) => match error.evalue.parse::<i32>() {
                Ok(status) => return (status >= 0).then_some(status),
                Err(_) => {
                    let _ = output.send(ExecOutput::Stderr(ended(error.evalue))).await;
                    return None;
                }
            },
            Ok(Event::Init { text }) => {
                *id = Some(text);
                continue;
            }
            Err(_) => continue,
        };
        let _ = output.send(piece).await;
    }
}

/// A line comes without its ending, unless it is empty.
fn ended(mut line: String) -> Bytes {
    if !line.ends_with('\n') {
        line.push('\n');
    }
    line.into()
}

async fn interrupt(execd: &Execd, id: &str) -> Result<()> {
    execd.send(&execd.request(Method::DELETE, &["command"]).await?.query("id", id)).await.map(drop)
}
