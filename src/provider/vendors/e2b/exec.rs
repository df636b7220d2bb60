//! One command, as an envd process without a terminal. It outlives its stream, but nothing is replayed.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::client::Client;
use super::envd::Envd;
use super::events::{Event, Events};
use super::pauses::Warning;
use crate::model::{Error, Result, abridge};
use crate::net::{Outage, PING_INTERVAL, retry};
use crate::provider::{Command, ExecOutput, Execution};

const MAX_INPUT_BYTES: usize = 1 << 20;
/// A stream that is merely held up loses nothing, so it is given longer than a terminal's.
const SILENCE_LIMIT: Duration = Duration::from_secs(45);
/// envd would look for a relative directory in the home folder, which need not be where a shell starts.
const ENTER: &str = r#"cd -- "$1" && shift && exec "$@""#;
/// E2B's own tools run commands in a login shell, so templates add to `PATH` in a profile. That is all we take
/// from one, since it may also print, or change the directory.
const ADD_LOGIN_PATH: &str = r#"
sandbar_path=$(/bin/bash -lc 'echo "$PATH" >&3' 3>&1 >/dev/null 2>&1 </dev/null | head -n 1)
PATH=$PATH${sandbar_path:+:$sandbar_path}
exec "$@"
"#;

pub async fn start(client: Arc<Client>, sandbox_id: &str, command: Command) -> Result<Execution> {
    let (envd, warning) = Envd::open_until_pause(&client, sandbox_id).await?;
    let takes_input = envd.version.can_close_stdin();
    let (pid, events) = envd.start(&start_message(command, takes_input)?).await?;
    let (execution, input, output) = Execution::pair();
    let input = takes_input.then_some(input);
    let is_attached = watch::Sender::new(true);
    let running = Running { client, sandbox_id: sandbox_id.to_owned(), envd, pid, is_attached };
    tokio::spawn(async move {
        let outcome = tokio::select! {
            outcome = running.follow(events, warning, &output) => outcome,
            Err(error) = running.feed(input) => {
                // It must neither wait for ever, nor take a part of its input for the whole.
                running.signal("SIGNAL_SIGKILL").await;
                Err(Error::Failed(format!("it was killed, as a part of its input may be missing ({error})")))
            }
            () = output.closed() => return running.signal("SIGNAL_SIGTERM").await,
        };
        let _ = output.send(outcome.map_or_else(ExecOutput::Failed, ExecOutput::Exit)).await;
    });
    Ok(execution)
}

fn start_message(Command { mut argv, env, mut directory }: Command, stdin: bool) -> Result<Value> {
    if let Some(relative) = directory.take_if(|directory| !directory.starts_with('/')) {
        argv.splice(..0, Command::script(ENTER, &[&relative]).argv);
    }
    if !env.contains_key("PATH") {
        argv.splice(..0, Command::script(ADD_LOGIN_PATH, &[]).argv);
    }
    let (program, arguments) = argv.split_first().ok_or_else(|| Error::Invalid("no command".into()))?;
    let mut process = json!({ "cmd": program, "args": arguments, "envs": env });
    if let Some(directory) = directory {
        process["cwd"] = json!(directory);
    }
    Ok(json!({ "process": process, "stdin": stdin }))
}

struct Running {
    client: Arc<Client>,
    sandbox_id: String,
    envd: Envd,
    pid: u32,
    is_attached: watch::Sender<bool>,
}

impl Running {
    /// Passes its output on until it ends, and returns its status.
    async fn follow(
        &self,
        mut events: Events,
        mut warning: Warning,
        output: &mpsc::Sender<ExecOutput>,
    ) -> Result<i32> {
        let mut outage = Outage::default();
        loop {
            let attached_at = Instant::now();
            let error = tokio::select! {
                outcome = relay(events, output) => match outcome {
                    Ok(status) => return Ok(status),
                    Err(error) => error,
                },
                error = warning => error,
            };
            self.is_attached.send_replace(false);
            if attached_at.elapsed() > PING_INTERVAL {
                outage.end();
            }
            outage.wait(error).await?;
            (events, warning) = loop {
                match self.attach().await {
                    Ok(attached) => break attached,
                    Err(error) => outage.wait(error).await?,
                }
            };
            let _ = output.send(ExecOutput::Gap).await;
            self.is_attached.send_replace(true);
        }
    }

    async fn attach(&self) -> Result<(Events, Warning)> {
        let (envd, warning) = Envd::open_until_pause(&self.client, &self.sandbox_id).await?;
        let forgotten = || Error::Failed("it ended while the link was down".into());
        Ok((envd.attach(self.pid).await?.ok_or_else(forgotten)?, warning))
    }

    async fn feed(&self, input: Option<mpsc::Receiver<Bytes>>) -> Result<()> {
        let Some(mut input) = input else { return Ok(()) };
        while let Some(first) = input.recv().await {
            let mut bytes = Vec::from(first);
            while bytes.len() < MAX_INPUT_BYTES
                && let Ok(more) = input.try_recv()
            {
                bytes.extend_from_slice(&more);
            }
            match retry(|| self.write(&bytes)).await {
                // The program has closed its input, and may have more to say.
                Err(Error::Failed(message)) if message.contains("stdin") => return Ok(()),
                written => written?,
            }
        }
        let close = || async {
            self.until_attached().await;
            self.envd.close_stdin(self.pid).await
        };
        retry(close).await
    }

    /// Input has no offset, so it may be sent again only if it certainly did not arrive.
    async fn write(&self, bytes: &[u8]) -> Result<()> {
        self.until_attached().await;
        match self.envd.send_input(self.pid, "stdin", bytes).await {
            Err(Error::OutcomeUnknown) => Err(Error::Failed("no answer arrived".into())),
            sent => sent,
        }
    }

    /// Input waits for the stream, or the answer to it would be lost.
    async fn until_attached(&self) {
        let _ = self.is_attached.subscribe().wait_for(|is_attached| *is_attached).await;
    }

    async fn signal(&self, signal: &str) {
        if let Ok(envd) = Envd::open(&self.client, &self.sandbox_id).await {
            let _ = envd.signal(self.pid, signal).await;
        }
    }
}

async fn relay(mut events: Events, output: &mpsc::Sender<ExecOutput>) -> Result<i32> {
    loop {
        let piece = match events.next(SILENCE_LIMIT).await? {
            Event::Stdout(bytes) => ExecOutput::Stdout(bytes),
            Event::Stderr(bytes) => ExecOutput::Stderr(bytes),
            Event::Ended(end) => {
                let unknown = || Error::Failed(format!("it ended with `{}`", abridge(&end.status)));
                return end.number().ok_or_else(unknown);
            }
        };
        let _ = output.send(piece).await;
    }
}
