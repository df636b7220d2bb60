//! Sharing one of the user's folders without sharing their secrets.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::bubblewrap::HOME;
use super::layout::collides;
use crate::config::{Environment, Folders};
use crate::local::Record;
use crate::local::orders::Mounted;
use crate::model::{Error, Result};
use crate::mount::{Bind, LinkedWorktree, WORKSPACE, is_real, worktree_records};

/// They hold sockets and devices, which a read-only bind would not make safe either.
const SYSTEM_STATE: [&str; 4] = ["/proc", "/sys", "/dev", "/run"];
/// Removable drives, which are ordinary folders.
const MEDIA: &str = "/run/media";

/// Returns the folder's real path if it may be shared. `verb` is what the user asked for.
pub fn check(verb: &str, folder: &Path, folders: &Folders) -> Result<PathBuf> {
    let refuse = |reason: &str| Error::Invalid(format!("cannot {verb} {}: {reason}", folder.display()));
    let real = folder.canonicalize().map_err(|error| refuse(&error.to_string()))?;
    if !real.is_dir() {
        return Err(refuse("it is not a folder"));
    }
    objection(&real, folders).map_or(Ok(real), |reason| Err(refuse(reason)))
}

pub fn may_be_shared(real: &Path, folders: &Folders) -> bool {
    objection(real, folders).is_none()
}

fn objection(real: &Path, folders: &Folders) -> Option<&'static str> {
    let overlaps = |private: &PathBuf| private.starts_with(real) || real.starts_with(private);
    if std::env::home_dir().is_some_and(|home| resolve(&home).starts_with(real)) {
        Some("that would share your whole home folder; choose a project inside it")
    } else if folders.private().map(|private| resolve(&private)).iter().any(overlaps) {
        Some("that would share sandbar's own files")
    } else if SYSTEM_STATE.iter().any(|system| real.starts_with(system)) && !real.starts_with(MEDIA) {
        Some("it belongs to the running system")
    } else {
        None
    }
}

/// The real path, also of something that does not exist yet.
fn resolve(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) => real,
        (Err(_), Some((parent, name))) => resolve(parent).join(name),
        (Err(_), None) => path.to_owned(),
    }
}

/// The worktree that a folder is, if its repository may be shared too.
pub fn linked_worktree(folder: &Path, folders: &Folders) -> Option<LinkedWorktree> {
    LinkedWorktree::find(folder).filter(|worktree| check("mount", &worktree.repository, folders).is_ok())
}

/// Worked out anew at each start, so that what the user has added since is guarded too.
pub async fn binds(record: &Record, folders: &Folders, environment: &Environment) -> Result<Vec<Bind>> {
    let Some(folder) = &record.mount else { return Ok(Vec::new()) };
    // Another sandbox that shares a parent folder could have put a link in its place.
    if check("mount", folder, folders)? != *folder {
        return Err(became_a_link(folder));
    }
    let worktree = linked_worktree(folder, folders)
        .filter(|worktree| record.repository.as_ref() == Some(&worktree.repository));
    let mut binds = crate::mount::binds(folder, worktree.as_ref(), record.protect_git, environment).await?;
    if !record.protect_git {
        let repository = worktree.map_or(folder.join(".git"), |worktree| worktree.repository);
        if let Some(shared) = binds.iter().find(|bind| bind.source == repository && bind.writable) {
            binds.extend(binds_in_repository(shared));
        }
    }
    if record.mounts_in_place && !folder.starts_with(HOME) && !collides(folder, record) {
        binds = with_own_paths(binds, folder);
    }
    Ok(binds)
}

/// Repeats every bind below the workspace at the folder's own path, so that both are guarded alike.
fn with_own_paths(binds: Vec<Bind>, folder: &Path) -> Vec<Bind> {
    let (mut all, others): (Vec<_>, Vec<_>) =
        binds.into_iter().partition(|it| it.target.starts_with(WORKSPACE));
    let repeat = |bind: &Bind| {
        let mut target = folder.to_owned();
        target.extend(bind.target.components().skip(Path::new(WORKSPACE).components().count()));
        Bind { source: bind.source.clone(), target, writable: bind.writable }
    };
    all.extend(all.iter().map(repeat).collect::<Vec<_>>());
    all.extend(others);
    all
}

/// The binds that suit only a sandbox whose mounts are worked out at each start, as their sources come and go.
fn binds_in_repository(repository: &Bind) -> Vec<Bind> {
    let mut paths = vec![(repository.source.join("config"), false)];
    // A worktree that was made in a sandbox of an earlier version stays usable there.
    for (record, git_file) in worktree_records(&repository.source) {
        if (git_file.starts_with(WORKSPACE) || git_file.starts_with(HOME)) && !git_file.exists() {
            paths.push((record, true));
        }
    }
    let mut binds = Vec::new();
    for (source, writable) in paths {
        if let Ok(inside) = source.strip_prefix(&repository.source)
            && is_real(&source)
        {
            binds.push(Bind { target: repository.target.join(inside), source, writable });
        }
    }
    binds
}

/// Notes which file a bind's source is, reached through no link. While it is open, no other gets its number.
pub fn identify(bind: &Bind) -> Result<(Mounted, File)> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = File::options().read(true).custom_flags(flags).open(&bind.source);
    let file =
        file.map_err(|error| Error::Failed(format!("cannot mount {}: {error}", bind.source.display())))?;
    if fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))? != bind.source {
        return Err(became_a_link(&bind.source));
    }
    let found = file.metadata()?;
    Ok((Mounted { target: bind.target.clone().into(), device: found.dev(), inode: found.ino() }, file))
}

/// bubblewrap would follow a link that the sandbox left in `own`, and make the mount point wherever that leads.
pub fn check_mount_point(bind: &Bind, own: &Bind) -> Result<()> {
    let Ok(inside) = bind.target.strip_prefix(&own.target) else { return Ok(()) };
    match inside.ancestors().map(|above| own.source.join(above)).find(|path| path.is_symlink()) {
        Some(link) => Err(became_a_link(&link)),
        None => Ok(()),
    }
}

fn became_a_link(path: &Path) -> Error {
    Error::Invalid(format!("cannot mount {}: it has become a link", path.display()))
}
