//! Processes in a container, each on a connection that the engine has taken over from HTTP.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::{Method, Upgraded};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use tokio_util::codec::FramedRead;

use super::client::Client;
use super::containers;
use super::create::Created;
use super::frames::{Frame, FrameDecoder};
use crate::model::{Error, Result, Size, State};
use crate::net::{Outage, Response};
use crate::provider::{Command, ExecOutput, Execution};

/// The engine would report a missing program or folder on stdout, as if the command had printed it.
const LAUNCH: &str = r#"[ -z "$1" ] || cd -- "$1" || exit; shift; exec "$@""#;
/// The engine cannot end a command, so its processes are found by a variable that they inherit.
const MARK: &str = "SANDBAR_COMMAND";
const END_MARKED: &str = r#"
for signal in TERM KILL; do
    found=
    for process in /proc/[0-9]*; do
        { tr '\0' '\n' <"$process/environ" | grep -qxF "$1" && kill -$signal "${process#/proc/}" && found=1; } 2>/dev/null
    done
    [ -n "$found" ] || break
    sleep 2
done
"#;
/// The engine hangs up on these keys, and holds the first back until it sees the next. They cannot be turned
/// off, and by default start with Ctrl-P. Podman looks for them even in the input of a command.
const DETACH_KEYS: &str = "ctrl-^,ctrl-],ctrl-_,q,ctrl-@,7,ctrl-],Z,ctrl-_,k,ctrl-@,3,ctrl-],X,ctrl-_,j";
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// The status is recorded a little after the output ends.
const STATUS_TIMEOUT: Duration = Duration::from_secs(5);
const STATUS_POLL: Duration = Duration::from_millis(25);
/// The status of every process in a container that stops.
pub const KILLED: i32 = 137;
/// A container shows as stopped a little after its processes have ended.
const STOP_LAG: Duration = Duration::from_secs(1);
const POLL_AFTER_CUT: Duration = Duration::from_secs(1);
const CUT_NOTICE: &str =
    "sandbar: the link broke, and the engine keeps no output; waiting for the command to end\n";
/// sandbar's own status for a failure. Part of an output must not pass for all of it.
const INCOMPLETE: i32 = 125;
const READ_BYTES: usize = 64 * 1024;

/// Which of a process's streams its connection carries.
#[derive(Clone, Copy, PartialEq)]
pub enum Streams {
    Detached,
    Output,
    All,
    Terminal(Size),
}

impl Streams {
    fn size(self) -> Option<Size> {
        if let Self::Terminal(size) = self { Some(size) } else { None }
    }
}

/// What becomes of a command whose link breaks. The engine lets it run on, and cannot attach to it again.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDisconnect {
    Wait,
    /// For one that is of no use without its link.
    End,
}

pub struct Process {
    pub client: Arc<Client>,
    container: String,
    pub id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Inspected {
    running: bool,
    exit_code: Option<i32>,
}

impl Process {
    pub async fn start(
        client: &Arc<Client>,
        container: &str,
        command: &Command,
        streams: Streams,
    ) -> Result<(Self, Upgraded)> {
        let id = define(client, container, command, streams).await?;
        let body = json!({ "Detach": false, "Tty": streams.size().is_some() });
        let request = client.request(Method::POST, &["exec", &id, "start"]).await?;
        let request = request.json(body).timeout(START_TIMEOUT);
        let parse_error = |response: Response| client.parse_error(response);
        let (_, link) = client.api()?.http.upgrade(&request, "tcp", parse_error).await?;
        Ok((Self { client: client.clone(), container: container.to_owned(), id }, link))
    }

    /// For after its output has ended. `None` if it is running still.
    pub async fn status(&self) -> Result<Option<i32>> {
        let deadline = Instant::now() + STATUS_TIMEOUT;
        loop {
            let status = self.status_in(self.inspect().await?).await?;
            if status.is_some() || Instant::now() > deadline {
                return Ok(status);
            }
            sleep(STATUS_POLL).await;
        }
    }

    /// Like [`Self::status`], but waits for as long as it runs, and through an outage.
    async fn await_status(&self, mut is_cut: bool, output: &mpsc::Sender<ExecOutput>) -> Result<i32> {
        let overdue = Instant::now() + STATUS_TIMEOUT;
        let mut outage = Outage::default();
        let mut has_warned = false;
        loop {
            let status = match self.inspect().await {
                Ok(response) => self.status_in(response).await,
                // A proxy or a tunnel that goes down closes a link just as the engine does at its end.
                Err(error) => {
                    is_cut = true;
                    Err(error)
                }
            };
            match status {
                Ok(Some(status)) if is_cut => {
                    let notice =
                        format!("sandbar: the command ended with status {status}, and some output is lost\n");
                    let _ = output.send(ExecOutput::Stderr(notice.into())).await;
                    return Ok(if status == 0 { INCOMPLETE } else { status });
                }
                Ok(Some(status)) => return Ok(status),
                Ok(None) => {
                    outage.end();
                    is_cut |= Instant::now() > overdue;
                    if is_cut && !has_warned {
                        has_warned = true;
                        let _ = output.send(ExecOutput::Stderr(CUT_NOTICE.into())).await;
                    }
                    sleep(if is_cut { POLL_AFTER_CUT } else { STATUS_POLL }).await;
                }
                Err(error) => outage.wait(error).await?,
            }
        }
    }

    async fn inspect(&self) -> Result<Response> {
        self.client.send_raw(&self.client.request(Method::GET, &["exec", &self.id, "json"]).await?).await
    }

    async fn status_in(&self, response: Response) -> Result<Option<i32>> {
        match self.client.check_status(response) {
            Ok(response) => {
                let Inspected { running, exit_code } = response.json()?;
                if exit_code == Some(KILLED) {
                    sleep(STOP_LAG).await;
                }
                Ok(exit_code.filter(|_| !running))
            }
            Err(error) if error.is_temporary() => Err(error),
            // The engine forgets a process along with its container.
            Err(error) => Err(self.end_of_sandbox().await.map_or(error, |end| Error::Failed(end.into()))),
        }
    }

    /// What has become of its container, if that is known to run no longer.
    pub async fn end_of_sandbox(&self) -> Option<&'static str> {
        match containers::get(&self.client, &self.container).await.map(|sandbox| sandbox.state) {
            Ok(State::Deleting) | Err(Error::NotFound) => Some("the sandbox was deleted"),
            Ok(State::Running | State::Paused) | Err(_) => None,
            Ok(_) => Some("the sandbox stopped"),
        }
    }
}

/// Returns the id of a process that is yet to be started.
async fn define(client: &Client, container: &str, command: &Command, streams: Streams) -> Result<String> {
    let body = json!({
        "Cmd": command.argv,
        "Env": command.env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
        "Tty": streams.size().is_some(),
        "ConsoleSize": streams.size().map(|size| [size.rows(), size.columns()]),
        "DetachKeys": DETACH_KEYS,
        "AttachStdin": matches!(streams, Streams::All | Streams::Terminal(_)),
        "AttachStdout": streams != Streams::Detached,
        "AttachStderr": streams != Streams::Detached,
    });
    let request = client.request(Method::POST, &["containers", container, "exec"]).await?.json(body);
    Ok(client.send(&request).await?.json::<Created>()?.id)
}

pub async fn run(
    client: &Arc<Client>,
    container: &str,
    command: Command,
    streams: Streams,
    on_disconnect: OnDisconnect,
) -> Result<Execution> {
    let directory = command.directory.as_deref().unwrap_or_default();
    let words: Vec<_> = [directory].into_iter().chain(command.argv.iter().map(String::as_str)).collect();
    let mut launch = Command { env: command.env.clone(), ..Command::script(LAUNCH, &words) };
    let mark = uuid::Uuid::new_v4().to_string();
    launch.env.insert(MARK.to_owned(), mark.clone());
    let takes_input = streams == Streams::All;
    let (process, link) = Process::start(client, container, &launch, streams).await?;
    let (execution, mut stdin, output) = Execution::pair();
    if !takes_input {
        stdin.close();
    }
    tokio::spawn(async move {
        let (reader, mut writer) = tokio::io::split(link);
        let feeding = async {
            while let Some(bytes) = stdin.recv().await
                && writer.write_all(&bytes).await.is_ok()
            {}
            stdin.close();
            if takes_input {
                let _ = writer.shutdown().await;
            }
            std::future::pending().await
        };
        let running = async {
            let is_whole = relay_output(reader, &output).await;
            match on_disconnect {
                OnDisconnect::Wait => process.await_status(!is_whole, &output).await,
                OnDisconnect::End if is_whole => process.status().await?.ok_or(Error::OutcomeUnknown),
                OnDisconnect::End => Err(Error::OutcomeUnknown),
            }
        };
        let outcome = tokio::select! {
            biased;
            () = output.closed() => {
                let _ = end_marked(&process.client, &process.container, &mark).await;
                return;
            }
            outcome = running => outcome,
            never = feeding => never,
        };
        match outcome {
            Ok(status) => drop(output.send(ExecOutput::Exit(status)).await),
            Err(error) if error.is_temporary() => {}
            Err(error) => drop(output.send(ExecOutput::Failed(error)).await),
        }
    });
    Ok(execution)
}

/// Returns whether the stream ended as it does when the process has.
async fn relay_output(reader: impl AsyncRead + Unpin, output: &mpsc::Sender<ExecOutput>) -> bool {
    let mut frames = FramedRead::with_capacity(reader, FrameDecoder, READ_BYTES);
    while let Some(frame) = frames.next().await {
        let piece = match frame {
            Ok(Frame::Stdout(bytes)) => ExecOutput::Stdout(bytes),
            Ok(Frame::Stderr(bytes)) => ExecOutput::Stderr(bytes),
            // A socket that is closed with input unread is reset, after all of its output.
            Err(error) => {
                return error.kind() == ErrorKind::ConnectionReset && frames.read_buffer().is_empty();
            }
        };
        let _ = output.send(piece).await;
    }
    true
}

async fn end_marked(client: &Client, container: &str, mark: &str) -> Result<()> {
    let command = Command::script(END_MARKED, &[&format!("{MARK}={mark}")]);
    let id = define(client, container, &command, Streams::Detached).await?;
    let request = client.request(Method::POST, &["exec", &id, "start"]).await?;
    client.send(&request.json(json!({ "Detach": true, "Tty": false }))).await.map(drop)
}
