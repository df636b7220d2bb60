//! The records of work, one file each. A file's name holds its sandbox's key, so finding one reads no other.

use std::fs::{File, TryLockError};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::Work;
use crate::config::{create_private_folder, state_file};
use crate::fleet::Account;
use crate::model::{Error, Result, SandboxKey};

const LOCK_RETRY: Duration = Duration::from_millis(20);

pub struct WorkStore {
    folder: PathBuf,
}

/// No other process changes the record, or its refs, while this lives.
pub(super) struct Locked {
    work: Work,
    file: PathBuf,
    _lock: File,
}

impl WorkStore {
    pub fn new(state_folder: &Path) -> Self {
        Self { folder: state_folder.join("work") }
    }

    /// The newest first, and why any could not be read.
    pub fn all(&self) -> (Vec<Work>, Vec<String>) {
        self.read("")
    }

    /// That of a sandbox which is not known to be gone.
    pub fn of(&self, sandbox: &SandboxKey) -> Result<Option<Work>> {
        let (records, mut problems) = self.read(&name_start(sandbox));
        match (records.into_iter().find(|work| work.gone_at.is_none()), problems.pop()) {
            (None, Some(problem)) => Err(Error::Failed(problem)),
            (found, _) => Ok(found),
        }
    }

    fn read(&self, name_start: &str) -> (Vec<Work>, Vec<String>) {
        let mut records: Vec<Work> = Vec::new();
        let mut problems = Vec::new();
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if entry
                .file_name()
                .to_str()
                .is_some_and(|it| it.starts_with(name_start) && it.ends_with(".json"))
            {
                match state_file::read(&entry.path()) {
                    Ok(record) => records.extend(record),
                    Err(problem) => problems.push(problem),
                }
            }
        }
        records.sort_by_key(|work| std::cmp::Reverse(work.created_at));
        (records, problems)
    }

    fn file(&self, work: &Work) -> PathBuf {
        self.folder.join(format!("{}{}.json", name_start(&work.sandbox), work.id))
    }

    pub(super) fn add(&self, work: &Work) -> Result<()> {
        create_private_folder(&self.folder)?;
        File::create(self.file(work).with_extension("lock"))?;
        save(&self.file(work), work)
    }

    pub(super) async fn lock(&self, work: &Work) -> Result<Locked> {
        let file = self.file(work);
        let lock = File::options().create(true).append(true).open(file.with_extension("lock"))?;
        // Waiting in a thread could not be cancelled.
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY).await,
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        let work = state_file::read(&file).map_err(Error::Failed)?;
        let work = work.ok_or_else(|| Error::Invalid("its work is no longer kept".into()))?;
        Ok(Locked { work, file, _lock: lock })
    }
}

fn name_start(sandbox: &SandboxKey) -> String {
    let id: String = url::form_urlencoded::byte_serialize(sandbox.id.as_bytes()).collect();
    format!("{}@{id}@", sandbox.account)
}

fn save(file: &Path, work: &Work) -> Result<()> {
    state_file::write(file, work)
        .map_err(|error| Error::Failed(format!("cannot write {}: {error}", file.display())))
}

impl Locked {
    pub fn save(&self) -> Result<()> {
        save(&self.file, &self.work)
    }

    pub fn mark_gone(&mut self) -> Result<()> {
        self.gone_at.get_or_insert_with(Timestamp::now);
        self.save()
    }

    pub fn release(self) -> Work {
        self.work
    }

    pub fn remove(self) {
        let _ = std::fs::remove_file(&self.file);
        let _ = std::fs::remove_file(self.file.with_extension("lock"));
    }
}

impl Deref for Locked {
    type Target = Work;

    fn deref(&self) -> &Work {
        &self.work
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut Work {
        &mut self.work
    }
}

impl Account {
    pub fn work_of(&self, sandbox_id: &str) -> Result<Option<Work>> {
        WorkStore::new(&self.state_folder)
            .of(&SandboxKey { account: self.name.clone(), id: sandbox_id.into() })
    }

    /// Where its shells and commands start, if that is not where the provider starts them.
    pub fn start_folder(&self, sandbox_id: &str) -> Option<String> {
        self.work_of(sandbox_id).ok()??.start_folder
    }

    /// What a new shell is given to get there. The space keeps it out of the shell's history.
    pub fn entering_line(&self, sandbox_id: &str) -> Option<String> {
        crate::model::cd_line(&self.start_folder(sandbox_id)?)
    }
}
