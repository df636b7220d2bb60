//! A shell as an envd process: output is one long response, and input is one request after another.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use super::envd::Envd;
use super::events::{Event, Events};
use crate::model::{Error, Result, Size};
use crate::provider::{Attached, Connection, End, Input, Output, SessionRequest};

const MAX_INPUT_BYTES: usize = 256 * 1024;
/// Input fails too when the shell has just exited, which the stream is about to say.
const LAST_WORD: Duration = Duration::from_secs(2);
/// For the closing of a stream to reach the sandbox.
const CLOSING_TIME: Duration = Duration::from_millis(300);
const FROZEN: &str = "it is being paused";

/// The sandboxes that this process is pausing. A stream left open across a pause stalls its shell afterwards.
#[derive(Default)]
pub struct Freezes(watch::Sender<HashSet<String>>);

pub struct Frozen<'a>(&'a Freezes, &'a str);

impl Freezes {
    /// Closes the sandbox's streams, and allows no new ones while the result lives.
    pub async fn begin<'a>(&'a self, id: &'a str) -> Frozen<'a> {
        self.0.send_modify(|ids| _ = ids.insert(id.to_owned()));
        let frozen = Frozen(self, id);
        if self.0.receiver_count() > 0 {
            sleep(CLOSING_TIME).await;
        }
        frozen
    }

    /// The result is ready when the sandbox's streams have to close.
    pub fn watch(&self, id: &str) -> Result<BoxFuture<'static, ()>> {
        let (mut ids, id) = (self.0.subscribe(), id.to_owned());
        if ids.borrow().contains(&id) {
            return Err(Error::Unreachable(FROZEN.into()));
        }
        Ok(async move { _ = ids.wait_for(|ids| ids.contains(&id)).await }.boxed())
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|ids| _ = ids.remove(self.1));
    }
}

pub async fn connect(
    envd: Envd,
    request: &SessionRequest,
    frozen: BoxFuture<'static, ()>,
) -> Result<Connection> {
    // Even a first attempt may have started a shell whose answer was lost.
    let existing = if request.lasting { find(&envd, &request.id).await? } else { None };
    let (pid, events) = match existing {
        Some(pid) => envd.stream("Connect", &json!({ "process": { "pid": pid } })).await?,
        None => envd.stream("Start", &start_message(request)).await?,
    };
    let (connection, input, output) =
        Connection::pair(existing.map_or(Attached::New, |_| Attached::AfterGap));
    let (size, is_reattached) = (request.size, existing.is_some());
    tokio::spawn(async move {
        let writing = async {
            let error = write(&envd, pid, size, is_reattached, input).await.err()?;
            sleep(LAST_WORD).await;
            Some(End::Lost(format!("typed keys may not have arrived: {error}")))
        };
        let end = tokio::select! {
            end = writing => end,
            end = read(events, &output) => Some(end),
            () = frozen => Some(End::Lost(FROZEN.into())),
        };
        if let Some(end) = end {
            let _ = output.send(Output::End(end)).await;
        }
    });
    Ok(connection)
}

/// An interactive shell ignores the only other signal that envd sends.
pub async fn end(envd: &Envd, session: &str) -> Result<()> {
    match find(envd, session).await? {
        Some(pid) => envd.tell(pid, "SendSignal", json!({ "signal": "SIGNAL_SIGKILL" })).await,
        None => Ok(()),
    }
}

fn tag(session: &str) -> String {
    format!("sandbar-{session}")
}

async fn find(envd: &Envd, session: &str) -> Result<Option<u32>> {
    #[derive(Deserialize)]
    struct Listing {
        #[serde(default)]
        processes: Vec<Process>,
    }
    #[derive(Deserialize)]
    struct Process {
        pid: u32,
        tag: Option<String>,
    }
    let (Listing { processes }, wanted) = (envd.processes().await?.json()?, Some(tag(session)));
    Ok(processes.into_iter().find(|process| process.tag == wanted).map(|process| process.pid))
}

fn start_message(request: &SessionRequest) -> Value {
    let envs = json!({ "TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8" });
    let process = json!({ "cmd": "/bin/bash", "args": ["-i", "-l"], "envs": envs });
    json!({ "process": process, "pty": pty(request.size), "tag": tag(&request.id) })
}

fn pty(size: Size) -> Value {
    json!({ "size": { "cols": size.columns(), "rows": size.rows() } })
}

async fn read(mut events: Events, output: &mpsc::Sender<Output>) -> End {
    loop {
        match events.next().await {
            // If nobody listens any more, the writer still has to send what is queued.
            Ok(Event::Stdout(bytes) | Event::Stderr(bytes)) => _ = output.send(Output::Bytes(bytes)).await,
            Ok(Event::Ended(status)) => return End::Exited(status),
            Err(error) => return End::Lost(error.to_string()),
        }
    }
}

/// Returns once the user's side is dropped. Nothing is sent twice, since it could be typed twice.
async fn write(
    envd: &Envd,
    pid: u32,
    mut size: Size,
    is_reattached: bool,
    mut input: mpsc::Receiver<Input>,
) -> Result<()> {
    let resize = |size| envd.tell(pid, "Update", json!({ "pty": pty(size) }));
    if is_reattached {
        // Nothing is replayed, but a change of size makes a full-screen program draw again.
        resize(Size::new(size.columns(), size.rows() + 1)).await?;
        resize(size).await?;
    }
    let mut held = None;
    loop {
        let next = if held.is_some() { held.take() } else { input.recv().await };
        match next {
            None => return Ok(()),
            Some(Input::Resize(changed)) if changed == size => {}
            Some(Input::Resize(changed)) => {
                size = changed;
                resize(size).await?;
            }
            Some(Input::Bytes(first)) => {
                let mut bytes = Vec::from(first);
                while held.is_none() && bytes.len() < MAX_INPUT_BYTES {
                    match input.try_recv() {
                        Ok(Input::Bytes(more)) => bytes.extend_from_slice(&more),
                        Ok(resize) => held = Some(resize),
                        Err(_) => break,
                    }
                    // Lets the pane refill the short channel, so that one request takes all that waits.
                    tokio::task::yield_now().await;
                }
                envd.send_input(pid, "pty", &bytes).await?;
            }
        }
    }
}
