//! The guards of a plain mount, whose sandbox may commit. They prevent accidents, and are not a security boundary.
//!
//! A sandbox cannot see the user's other worktrees, so its git takes them for deleted and prunes their records.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::{Guards, git, is_real, subfolders};

/// Reaches the `.git` of a project in a folder of projects, one level further down too.
const SEARCH_DEPTH: usize = 3;
const PLACEHOLDER: &str = "sandbar-placeholder";
const PLACEHOLDER_NOTE: &str = "Keeps this folder in place, so that sandboxes cannot prune your worktrees.\n";

pub(super) fn guard_repositories(guards: &mut Guards) -> io::Result<()> {
    let own = guards.root.join(".git");
    if own.is_dir() {
        guard_repository(guards, &own)?;
    } else {
        guards.make_read_only(&own);
    }
    let mut level = vec![guards.root.clone()];
    for depth in 0..=SEARCH_DEPTH {
        let mut below = Vec::new();
        for folder in level {
            if git::is_repository(&folder) {
                if worktree_records(&folder).iter().any(|(_, git_file)| git_file.exists()) {
                    guard_worktrees(guards, &folder)?;
                }
            } else if depth < SEARCH_DEPTH {
                below.extend(subfolders(&folder));
            }
        }
        level = below;
    }
    Ok(())
}

pub(super) fn guard_repository(guards: &mut Guards, repository: &Path) -> io::Result<()> {
    if !is_real(repository) {
        return Ok(());
    }
    let hooks = repository.join("hooks");
    ignore_if_unneeded(fs::create_dir(&hooks))?;
    guards.make_read_only(&hooks);
    guard_worktrees(guards, repository)
}

/// The whole folder is guarded, so that worktrees which the user adds later are too.
fn guard_worktrees(guards: &mut Guards, repository: &Path) -> io::Result<()> {
    let records = repository.join("worktrees");
    // Git removes the folder once it is empty, and the bind would go with it. It neither lists nor prunes this.
    let placeholder = records.join(PLACEHOLDER);
    for folder in [&records, &placeholder] {
        if folder.parent().is_some_and(is_real) {
            ignore_if_unneeded(fs::create_dir(folder))?;
        }
    }
    if is_real(&placeholder) {
        let lock = fs::File::create_new(placeholder.join("locked"));
        ignore_if_unneeded(lock.and_then(|mut lock| lock.write_all(PLACEHOLDER_NOTE.as_bytes())))?;
    }
    guards.make_read_only(&records);
    Ok(())
}

/// What is there already, or lies in a repository that cannot be written, need not be made.
fn ignore_if_unneeded(made: io::Result<()>) -> io::Result<()> {
    match made.as_ref().map_err(io::Error::kind) {
        Err(
            ErrorKind::AlreadyExists
            | ErrorKind::NotADirectory
            | ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem,
        ) => Ok(()),
        _ => made,
    }
}

/// The record of each linked worktree, and where it says that the worktree's `.git` file is.
pub fn worktree_records(repository: &Path) -> Vec<(PathBuf, PathBuf)> {
    let mut records = Vec::new();
    for record in subfolders(&repository.join("worktrees")) {
        if let Some(git_file) = git::read_pointer(&record.join("gitdir"), "") {
            let git_file = record.join(git_file);
            records.push((record, git_file));
        }
    }
    records
}
