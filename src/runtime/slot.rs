//! Where a dashboard keeps its workspace. Each that runs holds a slot of its own, so none overwrites another.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::app::tabs::saved::SavedWorkspace;
use crate::config::{Folders, create_private_folder, state_file};

/// Gathers a burst of changes, such as a dragged divider, into one write.
const PAUSE_BETWEEN_WRITES: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Slot {
    file: PathBuf,
    /// Held against other dashboards, and against our own last write overtaking one before it.
    lock: Arc<Mutex<File>>,
    newest: watch::Sender<SavedWorkspace>,
}

impl Slot {
    /// Takes the first that is free and readable. `report` hears of those that are not readable.
    pub fn claim(folders: &Folders, mut report: impl FnMut(String)) -> io::Result<(Self, SavedWorkspace)> {
        create_private_folder(&folders.state())?;
        let mut number = 0;
        loop {
            number += 1;
            let name = if number == 1 { "workspace.json".into() } else { format!("workspace-{number}.json") };
            let file = folders.state().join(name);
            let lock = File::create(file.with_extension("lock"))?;
            match lock.try_lock() {
                Err(std::fs::TryLockError::WouldBlock) => continue,
                locked => locked?,
            }
            match state_file::read::<SavedWorkspace>(&file).map(Option::unwrap_or_default) {
                Ok(saved) => {
                    let newest = watch::Sender::new(saved.clone());
                    return Ok((Self { file, lock: Arc::new(lock.into()), newest }, saved));
                }
                Err(problem) => report(problem),
            }
        }
    }

    pub fn save_later(&self, workspace: SavedWorkspace) {
        self.newest.send_if_modified(|newest| std::mem::replace(newest, workspace) != *newest);
    }

    /// Writes whatever is to be saved from now on. Returns only if that fails.
    pub fn keep_writing(&self) -> impl Future<Output = io::Error> + use<> {
        let slot = self.clone();
        let mut changes = self.newest.subscribe();
        async move {
            loop {
                let _ = changes.changed().await;
                let slot = slot.clone();
                match tokio::task::spawn_blocking(move || slot.write()).await {
                    Ok(Ok(())) => tokio::time::sleep(PAUSE_BETWEEN_WRITES).await,
                    Ok(Err(error)) => return error,
                    Err(error) => return error.into(),
                }
            }
        }
    }

    pub fn write(&self) -> io::Result<()> {
        let _turn = self.lock.lock();
        let mut workspace = self.newest.borrow().clone();
        workspace.saved_at = Timestamp::now();
        state_file::write(&self.file, &workspace)
    }
}
