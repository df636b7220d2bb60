//! Reaching the daemon, and starting it when something has to change.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::DAEMON;
use super::protocol::{CONTROL_TARGET, Control, Socket, Status};
use crate::config::{Environment, Folders};
use crate::model::{Error, Result};
use crate::net::websocket::{self, Message, send_json};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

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
        let Some(stream) = DAEMON.connect(&self.folders).await? else { return Ok(None) };
        // The kernel knows who listens, even if that process is frozen.
        let pid = stream.peer_cred().ok().and_then(|peer| peer.pid());
        let url = format!("ws://daemon{target}");
        let handshake = tokio_tungstenite::client_async_with_config(url, stream, Some(websocket::config()));
        match timeout(ANSWER_TIMEOUT, handshake).await {
            Ok(Ok((socket, _))) => Ok(Some(socket)),
            Ok(Err(_)) => Err(Error::Unreachable("the daemon hung up".into())),
            Err(_) => Err(Error::Unreachable(DAEMON.no_answer(pid))),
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
        DAEMON.start(&self.folders, &self.environment).await?;
        self.ask_if_running(request).await?.ok_or_else(|| DAEMON.start_failure(&self.folders))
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
}
