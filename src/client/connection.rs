//! Reaching the server, and starting it when it is needed.

use std::os::fd::OwnedFd;
use std::time::Duration;

use tokio::time::timeout;

use crate::config::{Environment, Folders};
use crate::ipc::{Channel, is_same_user};
use crate::model::{Error, Result};
use crate::server::protocol::{FromServer, Hello, PROTOCOL, Request, SERVER, Status};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that has nothing to keep may end just as it is reached.
const START_ATTEMPTS: usize = 5;
/// A copy can be all of a pane's history.
const MAX_MESSAGE_BYTES: usize = u32::MAX as usize;

pub struct Connection {
    pub(super) channel: Channel,
    pub pid: Option<i32>,
    pub is_compatible: bool,
    pub is_same_build: bool,
}

impl Connection {
    /// `None` if no server is running.
    pub async fn open(folders: &Folders, environment: &Environment) -> Result<Option<Self>> {
        let Some(stream) = SERVER.connect(folders).await? else { return Ok(None) };
        // It is about to be sent every variable, keys included.
        if !is_same_user(&stream) {
            return Err(Error::Failed(format!(
                "the server in {} belongs to another user",
                folders.run().display()
            )));
        }
        let pid = stream.peer_cred().ok().and_then(|peer| peer.pid());
        let channel = Channel::from(stream).with_limit(MAX_MESSAGE_BYTES);
        let own = Hello::new(environment);
        let greeting = async {
            channel.send(&own, &[]).await?;
            channel.receive::<Hello>().await
        };
        let greeted = timeout(ANSWER_TIMEOUT, greeting).await;
        let Ok((hello, _)) = greeted.map_err(|_| Error::Unreachable(SERVER.no_answer(pid)))? else {
            return Ok(None);
        };
        Ok(Some(Self {
            channel,
            pid,
            is_compatible: hello.protocol == PROTOCOL,
            is_same_build: hello.build == own.build,
        }))
    }

    pub async fn open_or_start(folders: &Folders, environment: &Environment) -> Result<Self> {
        for _ in 0..START_ATTEMPTS {
            if let Some(connection) = Self::open(folders, environment).await? {
                return Ok(connection);
            }
            SERVER.start(folders, environment).await?;
        }
        Err(SERVER.start_failure(folders))
    }

    pub fn check_protocol(&self) -> Result<()> {
        let advice =
            "the running server is too different from this sandbar; `sandbar server restart` replaces it";
        if self.is_compatible { Ok(()) } else { Err(Error::Failed(advice.into())) }
    }

    pub async fn send(&self, request: &Request, descriptors: &[OwnedFd]) -> Result<()> {
        self.check_protocol()?;
        let sent = self.channel.send(request, descriptors).await;
        sent.map_err(|error| Error::Unreachable(format!("cannot reach the server: {error}")))
    }

    /// For a request that is answered with the status.
    pub async fn ask(self, request: &Request) -> Result<Status> {
        self.send(request, &[]).await?;
        match timeout(ANSWER_TIMEOUT, self.channel.receive()).await {
            Ok(Ok((FromServer::Status(status), _))) => Ok(status),
            Ok(Ok((FromServer::Error { message }, _))) => Err(Error::Failed(message)),
            Ok(_) => Err(Error::Unreachable("the server hung up".into())),
            Err(_) => Err(Error::Unreachable(SERVER.no_answer(self.pid))),
        }
    }
}
