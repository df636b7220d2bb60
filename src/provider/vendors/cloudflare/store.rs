//! The sandboxes that sandbar remembers, and what it can tell of their state from its own use of them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

use super::snapshots::SavedSnapshot;
use crate::config::Folders;
use crate::config::state_file::Format;
use crate::model::{
    Capabilities, Consequence, Error, Exec, Fact, Reattach, Result, Sandbox, Shells, SnapshotSupport, State,
    Touch, Unavailable, Volume, brief_duration,
};
use crate::provider::support::shared_state;

/// How often a use is written down, at most, within the time that a container stays awake.
const NOTES_PER_SLEEP: i32 = 10;

#[derive(Default, Serialize, Deserialize)]
struct StoreFile {
    /// By the bridge's URL, so that renaming an account loses nothing.
    bridges: BTreeMap<String, Records>,
}

impl Format for StoreFile {}

/// By id.
type Records = BTreeMap<String, Record>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub name: Option<String>,
    pub created_at: Option<Timestamp>,
    /// When its container was last known to be awake.
    pub used_at: Option<Timestamp>,
    pub stopped: bool,
    /// URLs by port. The bridge cannot list these either.
    #[serde(with = "pairs")]
    pub tunnels: BTreeMap<u16, String>,
    /// Of those tunnels that have one.
    #[serde(with = "pairs")]
    pub tunnel_names: BTreeMap<u16, String>,
    /// A new container has none of them mounted.
    pub buckets: Vec<Volume>,
    pub snapshots: Vec<SavedSnapshot>,
}

/// JSON has no numbers for keys.
mod pairs {
    use super::{BTreeMap, Deserialize};

    pub fn serialize<S: serde::Serializer>(map: &BTreeMap<u16, String>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(map)
    }

    pub fn deserialize<'a, D: serde::Deserializer<'a>>(from: D) -> Result<BTreeMap<u16, String>, D::Error> {
        Vec::<(u16, String)>::deserialize(from).map(|pairs| pairs.into_iter().collect())
    }
}

#[derive(Clone)]
pub struct Store {
    file: PathBuf,
    bridge: String,
    sleep_after: SignedDuration,
}

impl Store {
    pub fn new(folders: &Folders, bridge: &Url, sleep_after: SignedDuration) -> Self {
        let bridge = format!("{}{}", bridge.origin().ascii_serialization(), bridge.path());
        Self { file: folders.state().join("cloudflare.json"), bridge, sleep_after }
    }

    /// For a sandbox's snapshots and its lock. Another bridge may have a sandbox with the same id.
    pub fn folder(&self, id: &str) -> PathBuf {
        let bridge: String = url::form_urlencoded::byte_serialize(self.bridge.as_bytes()).collect();
        self.file.with_extension("").join(bridge).join(id)
    }

    pub fn archive_path(&self, id: &str, snapshot: &str) -> PathBuf {
        self.folder(id).join(format!("{snapshot}.tar"))
    }

    pub fn records(&self) -> Result<Records> {
        Ok(shared_state::read::<StoreFile>(&self.file)?.bridges.remove(&self.bridge).unwrap_or_default())
    }

    pub fn record(&self, id: &str) -> Result<Record> {
        self.records()?.remove(id).ok_or(Error::NotFound)
    }

    pub fn sandbox(&self, id: &str) -> Result<Sandbox> {
        Ok(self.describe(id.to_owned(), self.record(id)?))
    }

    pub fn sandboxes(&self) -> Result<Vec<Sandbox>> {
        Ok(self.records()?.into_iter().map(|(id, record)| self.describe(id, record)).collect())
    }

    async fn update(&self, edit: impl FnOnce(&mut Records) -> Result<()> + Send + 'static) -> Result<()> {
        let bridge = self.bridge.clone();
        let change = move |file: &mut StoreFile| {
            edit(file.bridges.entry(bridge).or_default())?;
            file.bridges.retain(|_, records| !records.is_empty());
            Ok(())
        };
        shared_state::update(self.file.clone(), change).await
    }

    pub async fn add(&self, id: &str, record: Record) -> Result<()> {
        let id = id.to_owned();
        self.update(move |records| match &record.name {
            _ if records.contains_key(&id) => Err(Error::Invalid(format!("the id {id} is listed already"))),
            Some(name) if records.values().any(|other| other.name == record.name) => {
                Err(Error::Invalid(format!("a sandbox named {name} exists already")))
            }
            _ => Ok(_ = records.insert(id, record)),
        })
        .await
    }

    pub async fn change(&self, id: &str, edit: impl FnOnce(&mut Record) + Send + 'static) -> Result<()> {
        let id = id.to_owned();
        self.update(move |records| records.get_mut(&id).map(edit).ok_or(Error::NotFound)).await
    }

    pub async fn forget(&self, id: &str) -> Result<()> {
        let folder = self.folder(id);
        let id = id.to_owned();
        self.update(move |records| Ok(_ = records.remove(&id))).await?;
        match tokio::fs::remove_dir_all(folder).await {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Comes before every request but a start. Fails if the request could boot an empty container instead.
    pub async fn note_use(&self, id: &str) -> Result<()> {
        let record = self.record(id)?;
        let now = Timestamp::now();
        match self.state(&record) {
            State::Running if record.used_at > now.checked_sub(self.note_interval()).ok() => Ok(()),
            State::Running => self.change(id, move |record| record.used_at = Some(now)).await,
            state => Err(Unavailable::WrongState(state).into()),
        }
    }

    /// Notes a use for as long as an open link keeps the container awake.
    pub async fn note_use_while(&self, id: &str, is_open: impl Fn() -> bool) {
        loop {
            tokio::time::sleep(self.note_interval()).await;
            if !is_open() {
                return;
            }
            let _ = self.note_use(id).await;
        }
    }

    fn note_interval(&self) -> Duration {
        (self.sleep_after / NOTES_PER_SLEEP).unsigned_abs()
    }

    fn state(&self, record: &Record) -> State {
        match record.used_at {
            _ if record.stopped => State::Stopped,
            Some(used_at) if Timestamp::now().duration_since(used_at) < self.sleep_after => State::Running,
            // Another client may have kept it awake.
            _ => State::Unknown("may be asleep".into()),
        }
    }

    fn describe(&self, id: String, record: Record) -> Sandbox {
        let sleeps = format!("after {} idle, and loses its files", brief_duration(self.sleep_after));
        let buckets: Vec<_> = record.buckets.iter().map(|it| format!("{} at {}", it.name, it.path)).collect();
        let loss = if buckets.is_empty() { Consequence::LosesFiles } else { Consequence::LosesFilesButMount };
        let taking = "saves /workspace, up to 32 MiB, on this machine until the sandbox is deleted";
        Sandbox {
            state: self.state(&record),
            name: record.name.unwrap_or_else(|| id.clone()),
            id,
            created_at: record.created_at,
            active_at: record.used_at,
            facts: Fact::known([("sleeps", Some(sleeps)), ("buckets", Some(buckets.join(", ")))]),
            mounts: record.buckets.into_iter().map(|bucket| bucket.path).collect(),
            capabilities: Capabilities {
                stop: Some(loss),
                delete: Some(loss),
                shells: Some(Shells {
                    sleeps_after: Some(self.sleep_after),
                    reattach: Reattach::Replays,
                    touch: Touch::KeepsAwake,
                }),
                exec: Some(Exec { stdin: false, exact_output: false, touch: Touch::KeepsAwake }),
                transfer: true,
                endpoints: true,
                expose: true,
                snapshots: Some(SnapshotSupport { taking, interrupts: false, restores: true }),
                restoring: Some(
                    "its files are replaced by those that the snapshot has too; other files and its processes stay",
                ),
                ..Capabilities::default()
            },
            ..Sandbox::default()
        }
    }
}
