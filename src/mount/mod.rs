//! A folder of the user's in a sandbox on this machine, laid out so that git works on both sides.
//!
//! A sandbox may have written anything in the folder. No path that is read from it is followed unchecked.

mod git;
mod housekeeping;
mod protect;
mod settings;
mod worktree;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

pub use self::housekeeping::worktree_records;
pub use self::settings::{Identity, Settings};
pub use self::worktree::LinkedWorktree;
use crate::config::Environment;
use crate::model::{Error, Result};

pub const WORKSPACE: &str = "/workspace";
/// Each bind makes the next one slower.
const MAX_BINDS: usize = 1000;

pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}

/// What to bind for `folder`, which is a real path. Parents come before their children.
pub async fn binds(
    folder: &Path,
    worktree: Option<&LinkedWorktree>,
    protect_git: bool,
    environment: &Environment,
) -> Result<Vec<Bind>> {
    let mut shared = Guards::new(folder);
    if protect_git {
        protect::guard_repositories(&mut shared, environment).await?;
    } else {
        housekeeping::guard_repositories(&mut shared)?;
    }
    let mut binds = shared.into_binds(Path::new(WORKSPACE));
    if let Some(worktree) = worktree {
        binds.extend(worktree.binds(protect_git)?);
    }
    if binds.len() > MAX_BINDS {
        let folder = folder.display();
        return Err(Error::Invalid(format!(
            "cannot mount {folder}: its repositories need more than {MAX_BINDS} mounts; mount one of them"
        )));
    }
    Ok(binds)
}

/// Whether the path exists, and neither it nor a folder above it is a link.
pub fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

/// What a sandbox may not do to the paths in one writable folder.
struct Guards {
    root: PathBuf,
    read_only: BTreeSet<PathBuf>,
    /// Writable folders that become mount points, so that they cannot be renamed to make room for others.
    pinned: BTreeSet<PathBuf>,
}

impl Guards {
    fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), read_only: BTreeSet::new(), pinned: BTreeSet::new() }
    }

    fn is_writable(&self, path: &Path) -> bool {
        path.starts_with(&self.root) && !path.ancestors().any(|above| self.read_only.contains(above))
    }

    fn pin(&mut self, folder: &Path) {
        for above in folder.ancestors().take_while(|above| above.starts_with(&self.root)) {
            self.pinned.insert(above.to_owned());
        }
    }

    /// A link is left alone, because binding it would bring its target in from the host.
    fn make_read_only(&mut self, path: &Path) {
        if is_real(path) && self.is_writable(path) {
            self.pin(path);
            self.read_only.insert(path.to_owned());
        }
    }

    fn into_binds(self, root_target: &Path) -> Vec<Bind> {
        let mut writable = BTreeMap::from([(&self.root, true)]);
        for path in &self.pinned {
            if *path == self.root || path.parent().is_some_and(|parent| self.is_writable(parent)) {
                writable.insert(path, !self.read_only.contains(path));
            }
        }
        let mut binds = Vec::new();
        for (source, writable) in writable {
            let mut target = root_target.to_owned();
            target.extend(source.components().skip(self.root.components().count()));
            binds.push(Bind { source: source.clone(), target, writable });
        }
        binds
    }
}

/// The folders directly in one, without links. One that cannot be read has none.
pub fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(|entry| entry.path()).collect()
}
