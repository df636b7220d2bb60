//! What the server never tells, and sandbar therefore remembers: deadlines and SSH host keys.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::config::Folders;
use crate::config::state_file::Format;
use crate::model::{Deadline, Error, Result, Sandbox, Verb, clean};
use crate::provider::support::shared_state::{read, update};

/// A devbox that would stop sooner than this after a start gets its whole lifetime again.
const SHORTEST_RUN: SignedDuration = SignedDuration::from_mins(1);

pub struct Deadlines(PathBuf);

#[derive(Default, Serialize, Deserialize)]
struct DeadlineFile {
    devboxes: BTreeMap<String, Timer>,
}

#[derive(Serialize, Deserialize)]
struct Timer {
    /// Tells it from a later devbox of the same name.
    created_at: Option<Timestamp>,
    pause_at: Timestamp,
    /// What it was given at first.
    lifetime: SignedDuration,
}

impl Format for DeadlineFile {}

impl DeadlineFile {
    fn timer(&self, sandbox: &Sandbox) -> Option<&Timer> {
        self.devboxes.get(&sandbox.id).filter(|timer| timer.created_at == sandbox.created_at)
    }
}

impl Deadlines {
    pub fn new(folders: &Folders, account: &str) -> Self {
        Self(folders.state().join(format!("sealos-deadlines-{account}.json")))
    }

    /// The server clears a deadline that has passed.
    pub fn fill_in(&self, sandboxes: &mut [Sandbox]) -> Result<()> {
        let file = read::<DeadlineFile>(&self.0)?;
        let now = Timestamp::now();
        for sandbox in sandboxes {
            let at = file.timer(sandbox).map(|timer| timer.pause_at).filter(|&at| at > now);
            sandbox.deadline = at.map(|at| Deadline { at, then: Verb::Stop });
        }
        Ok(())
    }

    /// The deadline that it still has, or else a new one as long as its first.
    pub fn after_start(&self, sandbox: &Sandbox) -> Result<Option<Timestamp>> {
        let now = Timestamp::now();
        let file = read::<DeadlineFile>(&self.0)?;
        let Some(timer) = file.timer(sandbox) else { return Ok(None) };
        if timer.pause_at.duration_since(now) >= SHORTEST_RUN {
            return Ok(Some(timer.pause_at));
        }
        Ok(now.checked_add(timer.lifetime.max(SHORTEST_RUN)).ok())
    }

    pub async fn remember(&self, sandbox: &Sandbox, pause_at: Timestamp) -> Result<()> {
        let sandbox = sandbox.clone();
        let left = pause_at.duration_since(Timestamp::now());
        let change = move |file: &mut DeadlineFile| {
            let lifetime = file.timer(&sandbox).map_or(left, |timer| timer.lifetime);
            file.devboxes.insert(sandbox.id, Timer { created_at: sandbox.created_at, pause_at, lifetime });
            Ok(())
        };
        update(self.0.clone(), change).await
    }

    pub async fn forget(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        update(self.0.clone(), move |file: &mut DeadlineFile| Ok(_ = file.devboxes.remove(&id))).await
    }
}

pub struct HostKeys(PathBuf);

#[derive(Default, Serialize, Deserialize)]
struct HostKeyFile {
    /// Fingerprints by `HOST:PORT`.
    hosts: BTreeMap<String, String>,
}

impl Format for HostKeyFile {}

impl HostKeys {
    pub fn new(folders: &Folders) -> Self {
        Self(folders.state().join("ssh-host-keys.json"))
    }

    /// Trusts the first key that a host shows, and no other.
    pub async fn check(&self, host: &str, port: u16, fingerprint: &str) -> Result<()> {
        let address = format!("{}:{port}", clean(host).to_lowercase());
        let pinned = match read::<HostKeyFile>(&self.0)?.hosts.remove(&address) {
            Some(pinned) => pinned,
            None => {
                let address = address.clone();
                let shown = fingerprint.to_owned();
                let pin =
                    move |file: &mut HostKeyFile| Ok(file.hosts.entry(address).or_insert(shown).clone());
                update(self.0.clone(), pin).await?
            }
        };
        if pinned == fingerprint {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "the SSH host key of {address} has changed to {fingerprint}; if its operator confirms that, \
             remove the host from {}",
            self.0.display()
        )))
    }
}
