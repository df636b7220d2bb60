//! What presets have installed. Each folder is named `KEY-MILLISECONDS`, and never changes once it is there.

use std::io;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::Store;
use super::store::remove_tree;
use crate::config::{Folders, create_private_folder};
use crate::model::Result;
use crate::mount::subfolders;

/// Where a sandbox has it.
pub const INSTALL_FOLDER: &str = "/opt/sandbar";
const KEPT_UNUSED: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct InstallCache {
    root: PathBuf,
    store: Store,
}

fn parse(folder: &Path) -> Option<(&str, &str, Timestamp)> {
    let name = folder.file_name()?.to_str()?;
    let (key, time) = name.split_once('-')?;
    Some((name, key, Timestamp::from_millisecond(time.parse().ok()?).ok()?))
}

impl InstallCache {
    pub fn new(folders: &Folders) -> Self {
        Self { root: folders.installs(), store: Store::new(folders) }
    }

    pub fn newest(&self, key: &str) -> Option<(String, Timestamp)> {
        let folders = subfolders(&self.root);
        let same = folders.iter().filter_map(|folder| parse(folder)).filter(|(_, own, _)| *own == key);
        same.max_by_key(|(.., made_at)| *made_at).map(|(name, _, made_at)| (name.to_owned(), made_at))
    }

    /// Nothing may be running in the builder.
    pub fn keep(&self, builder: &str, key: &str) -> io::Result<(String, Timestamp)> {
        let made_at = Timestamp::now();
        let name = format!("{key}-{}", made_at.as_millisecond());
        create_private_folder(&self.root)?;
        std::fs::rename(self.store.workdir(builder), self.root.join(&name))?;
        Ok((name, made_at))
    }

    /// Those that no sandbox has, and that are old or have been replaced.
    pub fn remove_unused(&self) -> Result<()> {
        let (records, unreadable) = self.store.all()?;
        for folder in subfolders(&self.root) {
            let Some((name, key, made_at)) = parse(&folder) else { continue };
            let is_used =
                !unreadable.is_empty() || records.iter().any(|it| it.install.as_deref() == Some(name));
            let is_replaced = self.newest(key).is_some_and(|(newest, _)| newest != name);
            if !is_used && (is_replaced || made_at + KEPT_UNUSED < Timestamp::now()) {
                // Half of one must never be taken for the whole.
                let renamed = self.root.join(format!("{key}-deleted"));
                let _ = remove_tree(&renamed);
                std::fs::rename(&folder, &renamed)?;
                remove_tree(&renamed)?;
            }
        }
        Ok(())
    }
}
