//! One command, as an envd process without a terminal.

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::envd::Envd;
use super::events::{Event, Events};
use crate::model::{Error, Result};
use crate::provider::{Command, ExecOutput, Execution};

const MAX_INPUT_BYTES: usize = 1 << 20;
/// envd would look for a relative directory in the home folder, which need not be where a shell starts.
const ENTER: &str = r#"cd -- "$1" && shift && exec "$@""#;

pub async fn start(envd: Envd, command: Command) -> Result<Execution> {
    let takes_input = envd.version.can_close_stdin();
    let (pid, events) = envd.stream("Start", &start_message(command, takes_input)?).await?;
    let (execution, input, output) = Execution::pair();
    let input = takes_input.then_some(input);
    tokio::spawn(async move {
        let feeding = async {
            if let Some(input) = input {
                feed(&envd, pid, input).await;
            }
            std::future::pending().await
        };
        let has_ended = tokio::select! {
            has_ended = relay(events, &output) => has_ended,
            () = output.closed() => false,
            never = feeding => never,
        };
        if !has_ended && output.is_closed() {
            let _ = envd.tell(pid, "SendSignal", json!({ "signal": "SIGNAL_SIGTERM" })).await;
        }
    });
    Ok(execution)
}

/// No login shell runs first, so that nothing but the command writes to its output.
fn start_message(Command { mut argv, env, mut directory }: Command, stdin: bool) -> Result<Value> {
    if let Some(relative) = directory.take_if(|directory| !directory.starts_with('/')) {
        argv.splice(..0, Command::script(ENTER, &[&relative]).argv);
    }
    let (program, arguments) = argv.split_first().ok_or_else(|| Error::Invalid("no command".into()))?;
    let mut process = json!({ "cmd": program, "args": arguments, "envs": env });
    if let Some(directory) = directory {
        process["cwd"] = json!(directory);
    }
    Ok(json!({ "process": process, "stdin": stdin }))
}

/// Returns whether the process was seen to end.
async fn relay(mut events: Events, output: &mpsc::Sender<ExecOutput>) -> bool {
    loop {
        let piece = match events.next().await {
            Ok(Event::Stdout(bytes)) => ExecOutput::Stdout(bytes),
            Ok(Event::Stderr(bytes)) => ExecOutput::Stderr(bytes),
            Ok(Event::Ended(status)) => {
                if let Some(status) = status {
                    let _ = output.send(ExecOutput::Exit(status)).await;
                }
                return true;
            }
            Err(_) => return false,
        };
        if output.send(piece).await.is_err() {
            return false;
        }
    }
}

async fn feed(envd: &Envd, pid: u32, mut input: mpsc::Receiver<Bytes>) {
    let feeding = async {
        while let Some(first) = input.recv().await {
            let mut bytes = Vec::from(first);
            while bytes.len() < MAX_INPUT_BYTES
                && let Ok(more) = input.try_recv()
            {
                bytes.extend_from_slice(&more);
            }
            envd.send_input(pid, "stdin", &bytes).await?;
        }
        envd.tell(pid, "CloseStdin", json!({})).await
    };
    match feeding.await {
        // The program has closed its input, and may have more to say.
        Err(Error::Failed(message)) if message.contains("stdin") => {}
        // It must neither wait for ever, nor take a part of its input for the whole.
        Err(_) => _ = envd.tell(pid, "SendSignal", json!({ "signal": "SIGNAL_SIGKILL" })).await,
        Ok(()) => {}
    }
}
