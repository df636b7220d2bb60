//! Which of a folder's files a copy takes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Paths are relative to the folder.
#[derive(Clone)]
pub enum Selection {
    All,
    /// Whichever side has the folder asks its git.
    NotIgnored,
    Except(HashSet<PathBuf>),
    Only(HashSet<PathBuf>),
}

impl Selection {
    /// These files, and the folders that lead to them.
    pub fn only(files: Vec<PathBuf>) -> Self {
        Self::Only(files.iter().flat_map(|file| file.ancestors()).map(PathBuf::from).collect())
    }

    pub(super) fn has(&self, path: &Path) -> bool {
        match self {
            Self::All | Self::NotIgnored => true,
            Self::Except(paths) => !paths.contains(path),
            Self::Only(paths) => paths.contains(path),
        }
    }
}
