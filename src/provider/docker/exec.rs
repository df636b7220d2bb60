//! Processes in a container, each on a connection that the engine has taken over from HTTP.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::{Method, Upgraded};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::codec::FramedRead;

use super::create::Created;
use super::engine::Engine;
use super::frames::{Frame, Frames};
use crate::model::{Result, Size};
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

pub struct Process {
    pub engine: Arc<Engine>,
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
        engine: &Arc<Engine>,
        container: &str,
        command: &Command,
        streams: Streams,
    ) -> Result<(Self, Upgraded)> {
        let id = define(engine, container, command, streams).await?;
        let body = json!({ "Detach": false, "Tty": streams.size().is_some() });
        let request =
            engine.request(Method::POST, &["exec", &id, "start"]).await?.json(body).timeout(START_TIMEOUT);
        let (_, link) =
            engine.api()?.http.upgrade(&request, "tcp", |response| engine.refusal(response)).await?;
        Ok((Self { engine: engine.clone(), id }, link))
    }

    /// For after its output has ended. `None` if it is running still, or the engine does not say.
    pub async fn status(&self) -> Option<i32> {
        let waiting = async {
            loop {
                match self.engine.read(&["exec", &self.id, "json"]).await.ok()? {
                    Inspected { running: false, exit_code: Some(status) } => return Some(status),
                    _ => sleep(STATUS_POLL).await,
                }
            }
        };
        timeout(STATUS_TIMEOUT, waiting).await.ok()?
    }
}

/// Returns the id of a process that is yet to be started.
async fn define(engine: &Engine, container: &str, command: &Command, streams: Streams) -> Result<String> {
    let body = json!({
        "Cmd": command.argv,
        "Env": Vec::from_iter(command.env.iter().map(|(name, value)| format!("{name}={value}"))),
        "Tty": streams.size().is_some(),
        "ConsoleSize": streams.size().map(|size| [size.rows(), size.columns()]),
        "DetachKeys": DETACH_KEYS,
        "AttachStdin": matches!(streams, Streams::All | Streams::Terminal(_)),
        "AttachStdout": streams != Streams::Detached,
        "AttachStderr": streams != Streams::Detached,
    });
    let request = engine.request(Method::POST, &["containers", container, "exec"]).await?.json(body);
    Ok(engine.send(&request).await?.json::<Created>()?.id)
}

pub async fn run(
    engine: &Arc<Engine>,
    container: &str,
    command: Command,
    takes_input: bool,
) -> Result<Execution> {
    let directory = command.directory.as_deref().unwrap_or_default();
    let words = Vec::from_iter([directory].into_iter().chain(command.argv.iter().map(String::as_str)));
    let mut launch = Command { env: command.env.clone(), ..Command::script(LAUNCH, &words) };
    let mark = uuid::Uuid::new_v4().to_string();
    launch.env.insert(MARK.to_owned(), mark.clone());
    let streams = if takes_input { Streams::All } else { Streams::Output };
    let (process, link) = Process::start(engine, container, &launch, streams).await?;
    let ((execution, mut stdin, output), container) = (Execution::pair(), container.to_owned());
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
        let status = tokio::select! {
            status = relay_output(reader, &process, &output) => status,
            () = output.closed() => None,
            never = feeding => never,
        };
        match status {
            Some(status) => drop(output.send(ExecOutput::Exit(status)).await),
            None if output.is_closed() => drop(end_marked(&process.engine, &container, &mark).await),
            None => {}
        }
    });
    Ok(execution)
}

async fn relay_output(
    reader: impl AsyncRead + Unpin,
    process: &Process,
    output: &mpsc::Sender<ExecOutput>,
) -> Option<i32> {
    let mut frames = FramedRead::with_capacity(reader, Frames, READ_BYTES);
    while let Some(frame) = frames.next().await {
        let piece = match frame {
            Ok(Frame::Stdout(bytes)) => ExecOutput::Stdout(bytes),
            Ok(Frame::Stderr(bytes)) => ExecOutput::Stderr(bytes),
            // A socket that is closed with input unread is reset, after all of its output.
            Err(error)
                if error.kind() == std::io::ErrorKind::ConnectionReset && frames.read_buffer().is_empty() =>
            {
                break;
            }
            Err(_) => return None,
        };
        output.send(piece).await.ok()?;
    }
    process.status().await
}

async fn end_marked(engine: &Engine, container: &str, mark: &str) -> Result<()> {
    let command = Command::script(END_MARKED, &[&format!("{MARK}={mark}")]);
    let id = define(engine, container, &command, Streams::Detached).await?;
    let request = engine.request(Method::POST, &["exec", &id, "start"]).await?;
    engine.send(&request.json(json!({ "Detach": true, "Tty": false }))).await.map(drop)
}
