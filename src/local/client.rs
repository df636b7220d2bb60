//! Reaching the daemon, and starting it when something has to change.

use std::io::ErrorKind;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::DAEMON_COMMAND;
use super::protocol::{CONTROL_TARGET, Control, LISTENING, Socket, SocketPath, Status};
use crate::config::{Environment, Folders};
use crate::model::{Error, Result};
use crate::net::websocket::{self, Message, send_json};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Client {
    folders: Folders,
    environment: Arc<Environment>,
}

impl Client {
    pub fn new(folders: &Folders, environment: &Arc<Environment>) -> Self {
        Self { folders: folders.clone(), environment: environment.clone() }
    }

    /// `None` if no daemon is running.
    pub async fn open(&self, target: &str) -> Result<Option<Socket>> {
        let connect = async {
            let socket_path = SocketPath::new(&self.folders)?;
            UnixStream::connect(&socket_path.path).await
        };
        let stream = match connect.await {
            Ok(stream) => stream,
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::ConnectionRefused => return Ok(None),
                // So many callers wait for it that the kernel takes no more.
                ErrorKind::WouldBlock => return Err(Error::Unreachable(no_answer(None))),
                _ => return Err(Error::Failed(format!("cannot reach the daemon: {error}"))),
            },
        };
        // The kernel knows who listens, even if that process is frozen.
        let pid = stream.peer_cred().ok().and_then(|peer| peer.pid());
        let url = format!("ws://daemon{target}");
        let handshake = tokio_tungstenite::client_async_with_config(url, stream, Some(websocket::config()));
        match timeout(ANSWER_TIMEOUT, handshake).await {
            Ok(Ok((socket, _))) => Ok(Some(socket)),
            Ok(Err(_)) => Err(Error::Unreachable("the daemon hung up".into())),
            Err(_) => Err(Error::Unreachable(no_answer(pid))),
        }
    }

    pub async fn exchange<T: DeserializeOwned>(socket: &mut Socket, request: &impl Serialize) -> Result<T> {
        send_json(socket, request).await.map_err(|_| Error::Unreachable("the daemon hung up".into()))?;
        let Some(Ok(Message::Text(answer))) = socket.next().await else { return Err(Error::OutcomeUnknown) };
        serde_json::from_str(&answer).unwrap_or_else(|_| {
            Err(Error::Failed("the daemon is of another version; run `sandbar daemon stop`".into()))
        })
    }

    pub async fn ask_if_running<T: DeserializeOwned>(&self, request: &Control) -> Result<Option<T>> {
        let Some(mut socket) = self.open(CONTROL_TARGET).await? else { return Ok(None) };
        Self::exchange(&mut socket, request).await.map(Some)
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: &Control) -> Result<T> {
        if let Some(answer) = self.ask_if_running(request).await? {
            return Ok(answer);
        }
        self.start_daemon().await?;
        self.ask_if_running(request).await?.ok_or_else(|| self.start_failure())
    }

    pub async fn status(&self, after: Option<u64>) -> Result<Option<Status>> {
        self.ask_if_running(&Control::Status { after }).await
    }

    /// Stops every sandbox, and returns whether a daemon was running.
    pub async fn stop_daemon(&self) -> Result<bool> {
        let Some(mut socket) = self.open(CONTROL_TARGET).await? else { return Ok(false) };
        Self::exchange::<()>(&mut socket, &Control::Shutdown).await?;
        // The socket closes when the process ends.
        while let Some(Ok(_)) = socket.next().await {}
        Ok(true)
    }

    /// The daemon gets none of the user's environment but what it needs to find its files and bubblewrap.
    async fn start_daemon(&self) -> Result<()> {
        let passed = Folders::VARIABLES.into_iter().chain(["PATH"]);
        let mut daemon = self
            .environment
            .command(self.environment.program()?)
            .arg(DAEMON_COMMAND)
            .env_clear()
            .envs(passed.filter_map(|name| Some((name, self.environment.os_variable(name)?))))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(self.folders.open_log("daemon")?)
            .spawn()?;
        // It closes its output without a line if it finds another daemon.
        let stdout = daemon.stdout.take().ok_or_else(|| self.start_failure())?;
        let mut lines = BufReader::new(stdout).lines();
        match timeout(START_TIMEOUT, lines.next_line()).await {
            Ok(Ok(Some(line))) if line != LISTENING => {
                Err(Error::Failed(format!("cannot start a daemon: {line}")))
            }
            Ok(_) => Ok(()),
            Err(_) => Err(self.start_failure()),
        }
    }

    fn start_failure(&self) -> Error {
        Error::Failed(format!("the daemon did not start; see {}", self.folders.log_file("daemon").display()))
    }
}

pub(super) fn no_answer(pid: Option<i32>) -> String {
    let Some(pid) = pid else {
        return format!(
            "the daemon does not answer; end the process `sandbar {DAEMON_COMMAND}`, which keeps all files"
        );
    };
    format!(
        "the daemon (pid {pid}) does not answer; `kill -CONT {pid}` wakes it if it is suspended, and \
         `kill -KILL {pid}` ends it and its shells, keeping their files"
    )
}
