//! Local sandboxes on disk: a folder for each, with its record, log and home. Only the daemon writes here.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Log, Toolchains};
use crate::config::state_file::{self, Format};
use crate::config::{Folders, create_private_folder};
use crate::model::{Error, Network, Resources, Result, Volume, check_name};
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
    /// Whether the mount is also at its own path.
    #[serde(default)]
    pub mounts_in_place: bool,
    #[serde(default)]
    pub toolchains: Toolchains,
    #[serde(default)]
    pub shares: Vec<PathBuf>,
    #[serde(default)]
    pub volumes: Vec<Volume>,
    /// The name of a folder in the cache of installs.
    #[serde(default)]
    pub install: Option<String>,
    #[serde(default)]
    pub secrets: Vec<GrantedSecret>,
    #[serde(default)]
    pub host_broker: Option<HostBroker>,
    /// The variables whose values `settings` shows. Any other may be a key.
    #[serde(default)]
    pub readable: BTreeSet<String>,
    #[serde(default)]
    pub limits: Resources,
}

/// The config has its key's source and address.
#[derive(Clone, Serialize, Deserialize)]
pub struct GrantedSecret {
    pub name: String,
    pub env: String,
    pub url_env: String,
}

/// Where the broker listens for a sandbox on this machine's network. Programs may have saved the address.
#[derive(Clone, Serialize, Deserialize)]
pub struct HostBroker {
    pub port: u16,
    /// Begins every path, to keep the machine's other users out.
    pub token: String,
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

    /// Of a sandbox whose workdir lies outside its other folders.
    pub fn workdir(&self, id: &str) -> PathBuf {
        self.folder(id).join("workdir")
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
            .and_then(|()| self.save(record));
        // Without its record, nothing would list the folder or ever remove it.
        added.inspect_err(|_| _ = remove_tree(&self.folder(&record.id)))
    }

    pub fn save(&self, record: &Record) -> io::Result<()> {
        state_file::write(&self.folder(&record.id).join(RECORD_FILE), record)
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
pub(super) fn remove_tree(root: &Path) -> io::Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        folders.extend(subfolders(&folder));
    }
    fs::remove_dir_all(root)
}
