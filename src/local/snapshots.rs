//! The snapshots of a local sandbox. Each is a folder inside the sandbox's own, and goes with it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Record, Store};
use crate::config::state_file::{self, Format};
use crate::model::{Error, Result, check_name};
use crate::mount::subfolders;

/// Written last, so that a folder without one is no snapshot.
pub(super) const RECORD_FILE: &str = "snapshot.json";

#[derive(Serialize, Deserialize)]
pub struct SnapshotRecord {
    pub id: String,
    pub name: Option<String>,
    pub created_at: Timestamp,
}

impl Format for SnapshotRecord {}

impl Store {
    pub(super) fn snapshot_root(&self, sandbox: &str) -> PathBuf {
        self.folder(sandbox).join("snapshots")
    }

    pub(super) fn snapshot_folder(&self, sandbox: &str, id: &str) -> Result<PathBuf> {
        let folder = check_name(id).map(|id| self.snapshot_root(sandbox).join(id)).ok();
        let whole = folder.filter(|folder| folder.join(RECORD_FILE).exists());
        whole.ok_or_else(|| Error::Invalid("it has no such snapshot".into()))
    }

    pub fn snapshots(&self, sandbox: &str) -> Result<Vec<SnapshotRecord>> {
        let folders = subfolders(&self.snapshot_root(sandbox));
        let read =
            folders.iter().filter_map(|folder| state_file::read(&folder.join(RECORD_FILE)).transpose());
        read.collect::<Result<_, _>>().map_err(Error::Failed)
    }

    /// Among those of all sandboxes, by its id or its name. Returns the sandbox that it is of, and its folder.
    pub(super) fn find_snapshot(&self, wanted: &str) -> Result<(Record, PathBuf)> {
        let mut found = Vec::new();
        for record in self.all()?.0 {
            for snapshot in self.snapshots(&record.id).unwrap_or_default() {
                if snapshot.id == wanted || snapshot.name.as_deref() == Some(wanted) {
                    found.push((record.clone(), self.snapshot_folder(&record.id, &snapshot.id)?));
                }
            }
        }
        match (found.pop(), found.is_empty()) {
            (Some(only), true) => Ok(only),
            (Some(_), false) => {
                Err(Error::Invalid(format!("several snapshots are named `{wanted}`; give an id")))
            }
            (None, _) => Err(Error::Invalid(format!("no local sandbox has a snapshot `{wanted}`"))),
        }
    }
}
