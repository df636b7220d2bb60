//! A mounted folder that `git worktree add` made, whose repository lies elsewhere.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::{Bind, Guards, WORKSPACE, git, housekeeping, is_real};

pub struct LinkedWorktree {
    /// The `.git` folder that all its worktrees share.
    pub repository: PathBuf,
    /// Where git looks for that in the sandbox.
    repository_target: PathBuf,
    /// This worktree's own folder in the repository, with its `HEAD` and index.
    record: PathBuf,
    record_target: PathBuf,
    git_file: PathBuf,
    /// Where the record expects the worktree. Git prunes the record if nothing is there.
    git_file_target: PathBuf,
}

impl LinkedWorktree {
    /// A sandbox can write a `.git` file that names any folder, so the repository must name the worktree in turn.
    pub fn find(folder: &Path) -> Option<Self> {
        let git_file = folder.join(".git");
        let to_record = git::read_pointer(&git_file, "gitdir: ")?;
        let record = join(folder, &to_record);
        // Its `commondir` is not asked, since a sandbox can write that too.
        let repository = record.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
        if record.starts_with(folder) || !is_real(&record) || !git::is_repository(repository) {
            return None;
        }
        let to_git_file = git::read_pointer(&record.join("gitdir"), "")?;
        if join(&record, &to_git_file) != git_file {
            return None;
        }
        let record_target = join(Path::new(WORKSPACE), &to_record);
        let repository_target = record_target.parent()?.parent()?.to_owned();
        let git_file_target = join(&record_target, &to_git_file);
        // A mount point below the workspace would be made among the user's own files.
        let is_apart = |target: &Path| !target.starts_with(WORKSPACE) && target.parent().is_some();
        let is_in_place = git_file_target.parent() == Some(Path::new(WORKSPACE));
        if !is_apart(&repository_target) || !(is_apart(&git_file_target) || is_in_place) {
            return None;
        }
        let repository = repository.to_owned();
        Some(Self { repository, repository_target, record, record_target, git_file, git_file_target })
    }

    pub(super) fn binds(&self, protect_git: bool) -> io::Result<Vec<Bind>> {
        let mut guards = Guards::new(&self.repository);
        if protect_git {
            guards.make_read_only(&self.repository);
        } else {
            housekeeping::guard_repository(&mut guards, &self.repository)?;
        }
        let mut binds = guards.into_binds(&self.repository_target);
        if !protect_git {
            let target = self.record_target.clone();
            binds.push(Bind { source: self.record.clone(), target, writable: true });
        }
        if !self.git_file_target.starts_with(WORKSPACE) {
            let target = self.git_file_target.clone();
            binds.push(Bind { source: self.git_file.clone(), target, writable: false });
        }
        Ok(binds)
    }
}

/// Resolves `..` by the text alone, so that no link is followed.
fn join(base: &Path, path: &Path) -> PathBuf {
    let mut joined = base.to_owned();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = joined.pop(),
            Component::CurDir => {}
            _ => joined.push(component),
        }
    }
    joined
}
