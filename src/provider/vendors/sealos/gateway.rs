//! Logging in to a devbox through the cluster's SSH gateway.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::client::Client;
use super::store::HostKeys;
use crate::config::Folders;
use crate::model::{Error, Result, Sandbox};
use crate::net::ssh::{self, Channel};

/// For sshd to listen, and for the gateway to learn the key, once the pod runs.
const READY_TIMEOUT: Duration = Duration::from_secs(15);
const READY_POLL: Duration = Duration::from_secs(1);
/// A firewall that drops packets makes every attempt wait for its timeout.
const BLOCK_MEMORY: Duration = Duration::from_secs(300);

pub struct Gateway {
    host_keys: HostKeys,
    unreachable_at: Mutex<Option<Instant>>,
}

pub enum Access {
    Open(ssh::Client, Channel),
    /// The API answers and the devbox runs, but SSH does not get there.
    Blocked(Error),
}

impl Access {
    pub fn open(self) -> Result<(ssh::Client, Channel)> {
        match self {
            Self::Open(link, channel) => Ok((link, channel)),
            Self::Blocked(error) => Err(error),
        }
    }
}

impl Gateway {
    pub fn new(folders: &Folders) -> Self {
        Self { host_keys: HostKeys::new(folders), unreachable_at: Mutex::default() }
    }

    pub fn was_unreachable_lately(&self) -> bool {
        self.unreachable_at.lock().is_some_and(|at| at.elapsed() < BLOCK_MEMORY)
    }

    /// The gateway picks the devbox by the key, so no link is shared. It also accepts a login before it has
    /// reached the devbox, so only an open channel proves anything.
    pub async fn log_in(&self, client: &Client, id: &str, silence_limit: Duration) -> Result<Access> {
        let give_up = Instant::now() + READY_TIMEOUT;
        loop {
            let devbox = client.info(id).await?;
            let login = devbox.login();
            let usable = Sandbox::from(devbox).cleaned().check_usable(true);
            usable.map_err(|why| Error::Unreachable(why.to_string()))?;
            let failure = match login {
                None => Ok(Error::Unreachable("the server gives no SSH key for it yet".into())),
                Some(login) => {
                    let connected = ssh::connect(&login.host, login.port, silence_limit).await;
                    *self.unreachable_at.lock() = connected.is_err().then(Instant::now);
                    let unauthenticated = match connected {
                        Ok(unauthenticated) => unauthenticated,
                        Err(error) => return Ok(Access::Blocked(error)),
                    };
                    self.host_keys.check(&login.host, login.port, &unauthenticated.fingerprint).await?;
                    match unauthenticated.log_in(&login.user, &login.key).await? {
                        None => Err(Error::Failed("the SSH gateway refused the devbox's own key".into())),
                        Some(link) => match link.channel().await {
                            Ok(channel) => return Ok(Access::Open(link, channel)),
                            Err(_) => Ok(Error::Unreachable("its sshd does not answer".into())),
                        },
                    }
                }
            };
            if Instant::now() > give_up {
                return failure.map(Access::Blocked);
            }
            sleep(READY_POLL).await;
        }
    }
}
