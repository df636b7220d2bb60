//! What the server never tells, and sandbar therefore remembers: deadlines and SSH host keys.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::config::state_file::{self, Format};
use crate::config::{Folders, create_private_folder};
use crate::model::{Deadline, Error, Result, Sandbox, Verb, clean};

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

impl Format for DeadlineFile {
    const VERSION: u32 = 1;
}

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
        let (file, now) = (read::<DeadlineFile>(&self.0)?, Timestamp::now());
        for sandbox in sandboxes {
            let at = file.timer(sandbox).map(|timer| timer.pause_at).filter(|&at| at > now);
            sandbox.deadline = at.map(|at| Deadline { at, then: Verb::Stop });
        }
        Ok(())
    }

    /// The deadline that it still has, or else a new one as long as its first.
    pub fn after_start(&self, sandbox: &Sandbox) -> Result<Option<Timestamp>> {
        let now = Timestamp::now();
        Ok(read::<DeadlineFile>(&self.0)?.timer(sandbox).and_then(|timer| {
            match timer.pause_at.duration_since(now) < SHORTEST_RUN {
                true => now.checked_add(timer.lifetime.max(SHORTEST_RUN)).ok(),
                false => Some(timer.pause_at),
            }
        }))
    }

    pub fn remember(&self, sandbox: &Sandbox, pause_at: Timestamp) -> Result<()> {
        update(&self.0, |file: &mut DeadlineFile| {
            let left = pause_at.duration_since(Timestamp::now());
            let lifetime = file.timer(sandbox).map_or(left, |timer| timer.lifetime);
            file.devboxes
                .insert(sandbox.id.clone(), Timer { created_at: sandbox.created_at, pause_at, lifetime });
        })
    }

    pub fn forget(&self, id: &str) -> Result<()> {
        update(&self.0, |file: &mut DeadlineFile| _ = file.devboxes.remove(id))
    }
}

pub struct HostKeys(PathBuf);

#[derive(Default, Serialize, Deserialize)]
struct HostKeyFile {
    /// Fingerprints by `HOST:PORT`.
    hosts: BTreeMap<String, String>,
}

impl Format for HostKeyFile {
    const VERSION: u32 = 1;
}

impl HostKeys {
    pub fn new(folders: &Folders) -> Self {
        Self(folders.state().join("ssh-host-keys.json"))
    }

    /// Trusts the first key that a host shows, and no other.
    pub fn check(&self, host: &str, port: u16, fingerprint: &str) -> Result<()> {
        let address = format!("{}:{port}", clean(host).to_lowercase());
        let pinned = match read::<HostKeyFile>(&self.0)?.hosts.remove(&address) {
            Some(pinned) => pinned,
            None => update(&self.0, |file: &mut HostKeyFile| {
                file.hosts.entry(address.clone()).or_insert_with(|| fingerprint.to_owned()).clone()
            })?,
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

fn read<T: Format + Default>(path: &Path) -> Result<T> {
    Ok(state_file::read(path).map_err(Error::Failed)?.unwrap_or_default())
}

/// Takes turns with other sandbars, so that neither loses the other's entry.
fn update<T: Format + Default, R>(path: &Path, change: impl FnOnce(&mut T) -> R) -> Result<R> {
    path.parent().map(create_private_folder).transpose()?;
    let turn = File::create(path.with_extension("lock"))?;
    turn.lock()?;
    let mut content = read(path)?;
    let result = change(&mut content);
    state_file::write(path, &content)?;
    Ok(result)
}
