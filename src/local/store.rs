//! Local sandboxes on disk: a folder for each, with its record, log and home. Only the daemon writes here.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Log;
use crate::config::state_file::{self, Format};
use crate::config::{Folders, create_private_folder};
use crate::model::{Error, Network, Result, check_name};
use crate::mount::subfolders;

const RECORD_FILE: &str = "sandbox.json";
/// A folder gets this prefix in one step before it is emptied, so a crash leaves no half-deleted sandbox.
const DELETED_PREFIX: &str = ".deleted-";
const BASHRC: &str = "PS1='\\[\\e[32m\\]\\h\\[\\e[m\\]:\\[\\e[34m\\]\\w\\[\\e[m\\]\\$ '\n";

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// The name of its folder.
    #[serde(skip)]
    pub id: String,
    pub name: String,
    pub created_at: Timestamp,
    pub ttl: Option<SignedDuration>,
    pub env: BTreeMap<String, String>,
    pub mount: Option<PathBuf>,
    pub network: Network,
    pub unconfined: bool,
    #[serde(default)]
    pub allowed_hosts: Vec<String>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    pub workdir: Option<String>,
    #[serde(default)]
    pub protect_git: bool,
    /// That of a mount which was a linked worktree at its creation. No other is shared later.
    #[serde(default)]
    pub repository: Option<PathBuf>,
}

/// A sandbox whose record cannot be read.
pub struct Unreadable {
    pub id: String,
    pub problem: String,
}

impl Format for Record {}

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    pub fn new(folders: &Folders) -> Self {
        Self { root: folders.sandboxes() }
    }

    pub fn folder(&self, id: &str) -> PathBuf {
        self.root.join(id)
    }

    pub fn home(&self, id: &str) -> PathBuf {
        self.folder(id).join("home")
    }

    pub fn log(&self, id: &str) -> Log {
        Log(self.folder(id).join("log"))
    }

    pub fn get(&self, id: &str) -> Result<Record> {
        check_name(id).map_err(|_| Error::NotFound)?;
        let record = state_file::read(&self.folder(id).join(RECORD_FILE)).map_err(Error::Failed)?;
        record.map(|record| Record { id: id.to_owned(), ..record }).ok_or(Error::NotFound)
    }

    /// Whether the sandbox has a folder, whatever has become of its record.
    pub fn has(&self, id: &str) -> bool {
        check_name(id).is_ok() && self.folder(id).is_dir()
    }

    pub fn all(&self) -> Result<(Vec<Record>, Vec<Unreadable>)> {
        let mut records = Vec::new();
        let mut unreadable = Vec::new();
        for name in self.folder_names()? {
            match self.get(&name) {
                Ok(record) => records.push(record),
                Err(Error::NotFound) => {}
                Err(error) => unreadable.push(Unreadable { id: name, problem: error.to_string() }),
            }
        }
        Ok((records, unreadable))
    }

    fn folder_names(&self) -> io::Result<Vec<String>> {
        let entries = match fs::read_dir(&self.root) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let folders = entries.flatten().filter(|entry| entry.path().is_dir());
        Ok(folders.filter_map(|entry| entry.file_name().into_string().ok()).collect())
    }

    pub fn add(&self, record: &Record) -> io::Result<()> {
        create_private_folder(&self.root)?;
        let added = create_private_folder(&self.home(&record.id))
            .and_then(|()| fs::write(self.home(&record.id).join(".bashrc"), BASHRC))
            .and_then(|()| state_file::write(&self.folder(&record.id).join(RECORD_FILE), record));
        // Without its record, nothing would list the folder or ever remove it.
        added.inspect_err(|_| _ = remove_tree(&self.folder(&record.id)))
    }

    /// Nothing may be running in the sandbox.
    pub fn delete(&self, id: &str) -> io::Result<()> {
        let renamed = self.folder(&format!("{DELETED_PREFIX}{id}"));
        fs::rename(self.folder(id), &renamed)?;
        remove_tree(&renamed)
    }

    pub fn finish_deletions(&self) -> io::Result<()> {
        for name in self.folder_names()?.iter().filter(|name| name.starts_with(DELETED_PREFIX)) {
            remove_tree(&self.folder(name))?;
        }
        Ok(())
    }
}

/// Read-only folders, such as Go's module cache, block removal. Links are never followed.
fn remove_tree(root: &Path) -> io::Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        folders.extend(subfolders(&folder));
    }
    fs::remove_dir_all(root)
}
