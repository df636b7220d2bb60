//! A shell as an envd process: output is one long response, and input is one request after another.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::client::Client;
use super::envd::{Envd, pty};
use super::events::{Event, Events};
use super::shell;
use crate::model::{Result, Size};
use crate::net::SILENCE_LIMIT;
use crate::provider::support::exit_scanner::ExitScanner;
use crate::provider::{Attached, Connection, End, Input, Output, SessionRequest};

const MAX_INPUT_BYTES: usize = 256 * 1024;
/// Input fails too when the shell has just exited, which the stream is about to say.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn connect(client: &Arc<Client>, id: &str, request: &SessionRequest) -> Result<Connection> {
    let (envd, warning) = Envd::open_until_pause(client, id).await?;
    // Even a first attempt may have started a shell whose answer was lost.
    let (pid, events, attached) = if request.lasting
        && let Some(pid) = find(&envd, &request.id).await?
        && let Some(events) = envd.attach(pid).await?
    {
        (pid, events, Attached::AfterGap)
    } else {
        let (pid, events) = envd.start(&start_message(request)).await?;
        (pid, events, Attached::New)
    };
    let is_reattached = attached == Attached::AfterGap;
    let (connection, input, output) = Connection::pair(attached);
    let size = request.size;
    let scanner = ExitScanner::new(&request.id);
    tokio::spawn(async move {
        let writing = async {
            let error = write(&envd, pid, size, is_reattached, input).await.err()?;
            sleep(EXIT_GRACE).await;
            Some(End::Lost(format!("typed keys may not have arrived: {error}")))
        };
        let end = tokio::select! {
            end = writing => end,
            end = read(events, scanner, &output) => Some(end),
            reason = warning => Some(End::Lost(reason.to_string())),
        };
        if matches!(end, Some(End::Exited(_))) {
            // The shell's script is still there. If this fails, it reports again to whoever attaches next.
            let _ = timeout(KILL_TIMEOUT, envd.signal(pid, "SIGNAL_SIGKILL")).await;
        }
        if let Some(end) = end {
            let _ = output.send(Output::End(end)).await;
        }
    });
    Ok(connection)
}

/// The end of the shell's script hangs up the terminal.
pub async fn end(envd: &Envd, session: &str) -> Result<()> {
    match find(envd, session).await? {
        Some(pid) => envd.signal(pid, "SIGNAL_SIGKILL").await,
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
    let Listing { processes } = envd.processes().await?.json()?;
    let wanted = Some(tag(session));
    Ok(processes.into_iter().find(|process| process.tag == wanted).map(|process| process.pid))
}

fn start_message(request: &SessionRequest) -> Value {
    let envs = json!({ "TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8" });
    let argv = shell::command(&request.id).argv;
    let process = json!({ "cmd": argv[0], "args": argv[1..], "envs": envs });
    json!({ "process": process, "pty": pty(request.size), "tag": tag(&request.id) })
}

async fn read(mut events: Events, mut scanner: ExitScanner, output: &mpsc::Sender<Output>) -> End {
    loop {
        let (bytes, status) = match events.next(SILENCE_LIMIT).await {
            Ok(Event::Stdout(bytes) | Event::Stderr(bytes)) => scanner.scan(bytes),
            Ok(Event::Ended(end)) => return End::Exited(end.number()),
            Err(error) => return End::Lost(error.to_string()),
        };
        if !bytes.is_empty() {
            // If nobody listens any more, the writer still has to send what is queued.
            let _ = output.send(Output::Bytes(bytes)).await;
        }
        if status.is_some() {
            return End::Exited(status);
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
    let resize = |size| envd.resize(pid, size);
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
