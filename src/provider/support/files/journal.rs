//! This machine's record of each copy under way, by which the next copy cleans up after one that was killed.
//!
//! A copy holds a lock on its record. One that nobody holds belongs to a copy that is no longer running.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Part, Shell};
use crate::config::create_private_folder;
use crate::model::{Result, SandboxKey};

/// The record of a sandbox that has been deleted is never needed again.
const KEPT_FOR: Duration = Duration::from_hours(90 * 24);

/// For one side of one copy.
pub struct Journal {
    /// Without one, nothing is written.
    folder: Option<PathBuf>,
    mark: String,
    record: Mutex<Record>,
    locked: Mutex<Option<File>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// `None` is this machine.
    sandbox: Option<SandboxKey>,
    parts: Vec<Part>,
}

impl Default for Journal {
    fn default() -> Self {
        let mark = uuid::Uuid::new_v4().simple().to_string();
        Self { folder: None, mark, record: Mutex::default(), locked: Mutex::default() }
    }
}

impl Journal {
    pub fn new(state_folder: &Path, sandbox: Option<SandboxKey>) -> Self {
        let record = Record { sandbox, parts: Vec::new() };
        Self { folder: Some(state_folder.join("copies")), record: record.into(), ..Self::default() }
    }

    /// Is in the name of everything temporary that the copy makes.
    pub(super) fn mark(&self) -> &str {
        &self.mark
    }

    pub(super) fn is_for_sandbox(&self) -> bool {
        self.record.lock().sandbox.is_some()
    }

    pub(super) fn has_parts(&self) -> bool {
        !self.record.lock().parts.is_empty()
    }

    /// Of every copy that has a record, running or not.
    pub(super) fn all_marks(&self) -> Vec<String> {
        let entries = self.folder.iter().flat_map(fs::read_dir).flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    /// The copies on the same side that did not clean up. Each is locked until it is dropped.
    pub fn abandoned(&self) -> Vec<Self> {
        self.all_marks().into_iter().filter_map(|mark| self.take_over(mark)).collect()
    }

    fn take_over(&self, mark: String) -> Option<Self> {
        let path = self.folder.as_ref()?.join(&mark);
        let file = File::open(&path).ok()?;
        let read = || serde_json::from_slice::<Record>(&fs::read(&path).ok()?).ok();
        if read().is_some_and(|record| record.sandbox == self.record.lock().sandbox) {
            file.try_lock().ok()?;
            // Its copy may have added to it, or ended and removed it, just now.
            let record = read()?.into();
            return Some(Self { folder: self.folder.clone(), mark, record, locked: Some(file).into() });
        }
        if file.metadata().ok()?.modified().ok()?.elapsed().ok()? > KEPT_FOR && file.try_lock().is_ok() {
            let _ = fs::remove_file(&path);
        }
        None
    }

    /// A full disk here must not keep files from being saved elsewhere, so a failure is only logged.
    pub(super) fn save(&self) {
        if let Err(error) = self.write() {
            tracing::warn!("cannot keep a record of a copy: {error}");
        }
    }

    fn write(&self) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let mut locked = self.locked.lock();
        let file = match &mut *locked {
            Some(file) => file,
            None => {
                create_private_folder(folder)?;
                let file = File::create_new(folder.join(&self.mark))?;
                file.lock()?;
                locked.insert(file)
            }
        };
        let json = serde_json::to_vec(&*self.record.lock())?;
        file.write_all_at(&json, 0)?;
        file.set_len(json.len() as u64)
    }

    pub(super) fn add(&self, part: &Part) {
        self.record.lock().parts.push(part.clone());
        self.save();
    }

    /// For a part that is known to be gone.
    pub fn forget(&self, part: &Part) {
        self.record.lock().parts.retain(|known| known != part);
    }

    /// Settles the parts that are left. After an error the record stays, for the next copy to try again.
    pub async fn close(&self, shell: &dyn Shell) -> Result<()> {
        let parts = self.record.lock().parts.clone();
        for part in parts {
            part.settle(shell).await?;
            self.forget(&part);
        }
        if let (Some(folder), Some(_held)) = (&self.folder, self.locked.lock().take()) {
            fs::remove_file(folder.join(&self.mark))?;
        }
        Ok(())
    }
}
