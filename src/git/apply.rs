//! Applying a patch to the user's files, all or nothing.
//!
//! `git apply` checks the hunks first. It then removes every file that it will write, and stops at the first
//! write that fails, as on a full disk or where a file is in the way of a folder. So the files are backed up.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::process::{entries, failure};
use super::{Git, Worktree, path};
use crate::model::{Error, Result};
use crate::net::Chunks;

pub enum ApplyError {
    Unchanged(Error),
    /// The text says where the user's files are.
    PartlyChanged(String),
}

impl<E: Into<Error>> From<E> for ApplyError {
    fn from(error: E) -> Self {
        Self::Unchanged(error.into())
    }
}

impl Worktree {
    pub async fn fits(&self, patch: Chunks, options: &[&str]) -> bool {
        let Ok(patch) = self.save(patch).await else { return false };
        git_apply(&self.git, &patch, &[&["--check"], options].concat()).await.is_ok()
    }

    /// The index stays as it is.
    pub async fn apply(&self, patch: Chunks) -> std::result::Result<(), ApplyError> {
        let patch = self.save(patch).await?;
        git_apply(&self.git, &patch, &["--check"]).await?;
        // A renamed file is listed by its new name, and in reverse by its old one.
        let forward = git_apply(&self.git, &patch, &["--numstat", "-z"]).await?;
        let reverse = git_apply(&self.git, &patch, &["--numstat", "-z", "--reverse"]).await?;
        let listed = entries(&forward).chain(entries(&reverse));
        let paths = listed.filter_map(|it| it.splitn(3, |&byte| byte == b'\t').nth(2));
        let backup = Backup::new(&self.top, paths.map(|it| path(it).to_owned()).collect())?;
        let git = self.git.clone();
        // Cancelling must not leave half of the files written.
        let writing = tokio::spawn(async move {
            let Err(error) = git_apply(&git, &patch, &[]).await else { return Ok(()) };
            match backup.restore() {
                Ok(()) => Err(ApplyError::Unchanged(error)),
                Err(cause) => Err(ApplyError::PartlyChanged(format!(
                    "{error}, and not all of your files could be put back ({cause}); the rest are in {}",
                    backup.folder.keep().display()
                ))),
            }
        });
        writing.await.map_err(io::Error::from)?
    }

    /// git would apply the first part of a patch that broke off.
    async fn save(&self, patch: Chunks) -> Result<File> {
        let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(self.git.environment.temp_dir())?);
        tokio::io::copy(&mut super::patch::reader(patch), &mut file).await?;
        Ok(file.into_std().await)
    }
}

async fn git_apply(git: &Git, mut patch: &File, options: &[&str]) -> Result<Vec<u8>> {
    patch.rewind()?;
    let mut command = git.command(&["-c", "apply.ignoreWhitespace=no", "apply", "--whitespace=nowarn"]);
    command.args(options).kill_on_drop(false).process_group(0);
    let output = command.stdin(patch.try_clone()?).output().await?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(failure(&String::from_utf8_lossy(&output.stderr), output.status))
}

struct Backup {
    top: PathBuf,
    /// In the worktree, so that restoring only renames, and needs no space.
    folder: TempDir,
    paths: BTreeSet<PathBuf>,
    saved: Vec<PathBuf>,
    missing_folders: BTreeSet<PathBuf>,
}

/// Its type, unless it is missing or lies behind a link.
fn file_type(top: &Path, path: &Path) -> Option<fs::FileType> {
    let own_type = |path: &Path| Some(top.join(path).symlink_metadata().ok()?.file_type());
    let mut parents = path.ancestors().skip(1);
    own_type(path).filter(|_| parents.all(|parent| own_type(parent).is_some_and(|it| it.is_dir())))
}

impl Backup {
    fn new(top: &Path, paths: BTreeSet<PathBuf>) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(".sandbar-backup-").tempdir_in(top)?;
        let mut saved = Vec::new();
        for path in &paths {
            let Some(kind) = file_type(top, path).filter(|it| it.is_file() || it.is_symlink()) else {
                continue;
            };
            let copy = folder.path().join(path);
            fs::create_dir_all(copy.parent().unwrap_or(folder.path()))?;
            if kind.is_symlink() {
                std::os::unix::fs::symlink(top.join(path).read_link()?, copy)?;
            } else {
                fs::copy(top.join(path), copy)?;
            }
            saved.push(path.clone());
        }
        let parents = paths.iter().flat_map(|path| path.ancestors().skip(1));
        let missing = parents.filter(|parent| !file_type(top, parent).is_some_and(|it| it.is_dir()));
        let missing_folders = missing.map(PathBuf::from).collect();
        Ok(Self { top: top.to_owned(), folder, paths, saved, missing_folders })
    }

    fn restore(&self) -> io::Result<()> {
        let top = &self.top;
        for path in self.paths.iter().filter(|path| file_type(top, path).is_some_and(|it| !it.is_dir())) {
            fs::remove_file(top.join(path))?;
        }
        for folder in self.missing_folders.iter().rev() {
            if file_type(top, folder).is_some_and(|it| it.is_dir()) {
                fs::remove_dir(top.join(folder))?;
            }
        }
        for path in &self.saved {
            let place = top.join(path);
            fs::create_dir_all(place.parent().unwrap_or(top))?;
            fs::rename(self.folder.path().join(path), place)?;
        }
        Ok(())
    }
}
