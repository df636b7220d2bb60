//! Making sure that a sandbox has its container before other requests are sent.
//!
//! The bridge gives an id its container only when that has booted, so every request until then boots one more,
//! which nothing can reach again. One request therefore goes first, and all sandbars on this machine wait for it.

use std::fs::{File, TryLockError};
use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::client::{BOOT_TIMEOUT, Client};
use crate::config::create_private_folder;
use crate::model::{Error, Result};

/// A container that has just answered is taken to be there still.
const FRESH_FOR: Duration = Duration::from_secs(5);
const LOCK_POLL: Duration = Duration::from_millis(20);

impl Client {
    /// Comes before a request. Fails if the sandbox is stopped or may be asleep.
    pub async fn ensure_running(&self, id: &str) -> Result<()> {
        let is_fresh = self.answered_at.lock().get(id).is_some_and(|at| at.elapsed() < FRESH_FOR);
        if is_fresh { self.store.note_use(id).await } else { self.recheck_running(id).await }
    }

    /// Like [`Self::ensure_running`], where the container may have died this moment.
    pub async fn recheck_running(&self, id: &str) -> Result<()> {
        let began = Instant::now();
        self.store.note_use(id).await?;
        let _lock = self.lock_boot(id).await?;
        // It may have been stopped during the wait.
        self.store.note_use(id).await?;
        let has_answered = self.answered_at.lock().get(id).is_some_and(|&at| at > began);
        if has_answered { Ok(()) } else { self.probe(id).await }
    }

    /// Does no harm to a container that is running after all.
    pub async fn boot(&self, id: &str) -> Result<()> {
        let _lock = self.lock_boot(id).await?;
        self.probe(id).await
    }

    async fn probe(&self, id: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Probe {
            running: bool,
        }
        let request = self.request(Method::GET, id, &["running"]).await?;
        if !self.send(&request).await?.json::<Probe>()?.running {
            return Err(Error::Failed("its container did not start; the Worker's log says why".into()));
        }
        self.answered_at.lock().insert(id.to_owned(), Instant::now());
        Ok(())
    }

    /// Lasts until the file is dropped.
    pub async fn lock_boot(&self, id: &str) -> Result<File> {
        let folder = self.store.folder(id);
        create_private_folder(&folder)?;
        let lock = File::create(folder.join("boot.lock"))?;
        let give_up = Instant::now() + BOOT_TIMEOUT;
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) if Instant::now() < give_up => sleep(LOCK_POLL).await,
                // A sandbar that holds it for longer than any boot takes has been suspended.
                Ok(()) | Err(TryLockError::WouldBlock) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }
}
