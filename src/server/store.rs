//! Keeps the workspace in `sessions.json`, and reads the files in which the first release kept it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use crate::config::{Folders, create_private_folder, state_file};
use crate::net::Backoff;
use crate::session::saved::SavedWorkspace;
use crate::session::{Level, Sessions};

/// Gathers a burst of changes, such as a dragged divider, into one write.
/// The first shells should not have to share the processor with a write.
const PAUSE_BEFORE_FIRST_WRITE: Duration = Duration::from_millis(30);
const PAUSE_BETWEEN_WRITES: Duration = Duration::from_millis(200);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);

pub struct Store {
    file: PathBuf,
    newest: SavedWorkspace,
    is_unsaved: bool,
    writing: Option<JoinHandle<io::Result<()>>>,
    next_write: Instant,
    /// While writes fail.
    retries: Option<Backoff>,
}

impl Store {
    /// A file that cannot be read is left alone, and the next name is used instead.
    pub fn open(folders: &Folders, sessions: &mut Sessions) -> io::Result<Self> {
        create_private_folder(&folders.state())?;
        let mut number = 1;
        let mut file = folders.state().join("sessions.json");
        let newest = loop {
            match state_file::read::<SavedWorkspace>(&file) {
                Ok(saved) => break saved.unwrap_or_default(),
                Err(problem) if !file.exists() => return Err(io::Error::other(problem)),
                Err(problem) => sessions.notify(Level::Error, problem),
            }
            number += 1;
            file.set_file_name(format!("sessions-{number}.json"));
        };
        sessions.restore(newest.clone());
        let newest = sessions.saved();
        let next_write = Instant::now() + PAUSE_BEFORE_FIRST_WRITE;
        Ok(Self { file, newest, is_unsaved: false, writing: None, next_write, retries: None })
    }

    pub fn save_later(&mut self, workspace: SavedWorkspace) {
        self.is_unsaved |= self.newest != workspace;
        self.newest = workspace;
    }

    pub fn is_up_to_date(&self) -> bool {
        !self.is_unsaved && self.writing.is_none()
    }

    /// Returns after each write, with a message if it is the first to fail or to succeed again. Safe to cancel.
    pub async fn next_write(&mut self) -> Option<(Level, String)> {
        if self.is_up_to_date() {
            std::future::pending::<()>().await;
        }
        if self.writing.is_none() {
            sleep_until(self.next_write).await;
        }
        match self.write().await {
            Ok(()) => {
                self.next_write = Instant::now() + PAUSE_BETWEEN_WRITES;
                self.retries.take().map(|_| (Level::Info, "the tabs are saved again".to_owned()))
            }
            Err(error) => {
                let is_first = self.retries.is_none();
                let retries = self.retries.get_or_insert_with(|| Backoff::new(FIRST_RETRY, SLOWEST_RETRY));
                self.next_write = Instant::now() + retries.next_delay();
                is_first
                    .then(|| (Level::Error, format!("cannot save the tabs, and will keep trying: {error}")))
            }
        }
    }

    /// Begins a write unless one is under way, and waits for it.
    async fn write(&mut self) -> io::Result<()> {
        let writing = self.writing.get_or_insert_with(|| {
            self.is_unsaved = false;
            let file = self.file.clone();
            let mut workspace = self.newest.clone();
            workspace.saved_at = Timestamp::now();
            tokio::task::spawn_blocking(move || state_file::write(&file, &workspace))
        });
        let written = writing.await.map_err(io::Error::from).flatten();
        self.writing = None;
        self.is_unsaved |= written.is_err();
        written.inspect_err(|error| tracing::warn!(%error, "cannot save the tabs"))
    }

    /// `has_links` has it written even if nothing has changed, as its time says when those links were last live.
    pub async fn finish(&mut self, has_links: bool) {
        if self.writing.is_some() {
            let _ = self.write().await;
        }
        if self.is_unsaved || has_links {
            let _ = self.write().await;
        }
    }
}

/// Imports each `workspace*.json` that no older dashboard is using, and changes none of them.
pub fn import_workspaces(folders: &Folders, sessions: &mut Sessions) {
    let entries = std::fs::read_dir(folders.state()).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name.starts_with("workspace") && name.ends_with(".json"));
    // In the order of their numbers.
    names.sort_by_key(|name| (name.len(), name.clone()));
    for name in names {
        let file = folders.state().join(&name);
        if is_in_use(&file) {
            continue;
        }
        match state_file::read(&file) {
            Ok(Some(saved)) => sessions.import(name, saved),
            Ok(None) => {}
            Err(problem) => sessions.notify(Level::Error, problem),
        }
    }
}

fn is_in_use(workspace: &Path) -> bool {
    File::open(workspace.with_extension("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
}
