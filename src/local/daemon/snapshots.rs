//! Taking, restoring and deleting the snapshots of a sandbox's home and workdir.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::bubblewrap::copy_folder;
use super::new_record::new_id;
use super::sandboxes::Sandboxes;
use crate::config::{create_private_folder, state_file};
use crate::local::orders::Order;
use crate::local::snapshots::{RECORD_FILE, SnapshotRecord};
use crate::local::store::remove_tree;
use crate::model::{Error, Result};

/// The folders that a snapshot has, by their names in it and in the sandbox's own folder.
const PARTS: [&str; 2] = ["home", "workdir"];

async fn remove(folder: PathBuf) {
    let _ = tokio::task::spawn_blocking(move || remove_tree(&folder)).await;
}

impl Sandboxes {
    /// Returns a folder with a copy of each part. It is the same one each time, so that a crash leaves only one.
    async fn copy_parts(&self, id: &str, from: &Path) -> Result<PathBuf> {
        let to = self.store.folder(id).join("unfinished");
        remove(to.clone()).await;
        let copying = async {
            for part in PARTS {
                create_private_folder(&to.join(part))?;
                if from.join(part).is_dir() {
                    copy_folder(&from.join(part), &to.join(part), &self.folders).await?;
                }
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = copying.await {
            remove(to).await;
            return Err(error);
        }
        Ok(to)
    }

    pub async fn take_snapshot(&self, id: &str, name: Option<String>) -> Result<SnapshotRecord> {
        let _changing = self.lock(id).await;
        if name.is_some() && self.store.snapshots(id)?.iter().any(|snapshot| snapshot.name == name) {
            return Err(Error::Invalid("it has a snapshot of that name already".into()));
        }
        let awake = self.awake_machine(id).ok();
        if let Some(machine) = &awake {
            machine.order(Order::Pause).await?;
        }
        let copied = self.copy_parts(id, &self.store.folder(id)).await;
        if let Some(machine) = &awake {
            machine.order(Order::Resume).await?;
        }
        let copy = copied?;
        let snapshot = SnapshotRecord { id: new_id(), name, created_at: Timestamp::now() };
        state_file::write(&copy.join(RECORD_FILE), &snapshot)?;
        create_private_folder(&self.store.snapshot_root(id))?;
        std::fs::rename(copy, self.store.snapshot_root(id).join(&snapshot.id))?;
        self.store.log(id).write(format_args!("took the snapshot {}", snapshot.id));
        Ok(snapshot)
    }

    /// If the snapshot cannot be copied, the sandbox goes on as it is.
    pub(super) async fn fill_from_snapshot(&self, id: &str, snapshot: &Path) -> Result<()> {
        let copy = self.copy_parts(id, snapshot).await?;
        self.stop(id, "stopped for a restore").await;
        for part in PARTS {
            let own = self.store.folder(id).join(part);
            std::fs::create_dir_all(&own)?;
            renameat_with(CWD, copy.join(part), CWD, own, RenameFlags::EXCHANGE)
                .map_err(std::io::Error::from)?;
        }
        remove(copy).await;
        Ok(())
    }

    pub async fn restore_snapshot(&self, id: &str, snapshot: &str) -> Result<()> {
        let _changing = self.lock(id).await;
        let restored = self.fill_from_snapshot(id, &self.store.snapshot_folder(id, snapshot)?).await;
        self.announce_change();
        restored.map(|()| self.store.log(id).write(format_args!("restored the snapshot {snapshot}")))
    }

    pub async fn delete_snapshot(&self, id: &str, snapshot: &str) -> Result<()> {
        let _changing = self.lock(id).await;
        let folder = self.store.snapshot_folder(id, snapshot)?;
        std::fs::remove_file(folder.join(RECORD_FILE))?;
        remove(folder).await;
        Ok(())
    }
}
