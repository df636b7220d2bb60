//! Sharing one of the user's folders without sharing their secrets, or a way to run code outside.

use std::path::{Path, PathBuf};

use crate::config::Folders;
use crate::model::{Error, Result};

pub const WORKSPACE: &str = "/workspace";
/// They hold sockets and devices, which a read-only bind would not make safe either.
const SYSTEM_STATE: [&str; 4] = ["/proc", "/sys", "/dev", "/run"];
/// Removable drives, which are ordinary folders.
const MEDIA: &str = "/run/media";

pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}

/// Returns the folder's real path if it may be shared.
pub fn check(folder: &Path, folders: &Folders) -> Result<PathBuf> {
    let refuse = |reason: &str| Error::Invalid(format!("cannot mount {}: {reason}", folder.display()));
    let real = folder.canonicalize().map_err(|error| refuse(&error.to_string()))?;
    let overlaps = |private: &PathBuf| private.starts_with(&real) || real.starts_with(private);
    if !real.is_dir() {
        Err(refuse("it is not a folder"))
    } else if std::env::home_dir().is_some_and(|home| resolve(&home).starts_with(&real)) {
        Err(refuse("that would share your whole home folder; mount a project inside it"))
    } else if folders.private().map(|private| resolve(&private)).iter().any(overlaps) {
        Err(refuse("that would share sandbar's own files"))
    } else if SYSTEM_STATE.iter().any(|system| real.starts_with(system)) && !real.starts_with(MEDIA) {
        Err(refuse("it belongs to the running system"))
    } else {
        Ok(real)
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

/// The folder, with what git would execute on the host made read-only.
pub fn binds(folder: &Path, folders: &Folders) -> Result<Vec<Bind>> {
    // Another sandbox that shares a parent folder could have put a link in its place.
    if check(folder, folders)? != folder {
        return Err(Error::Invalid(format!("cannot mount {}: it has become a link", folder.display())));
    }
    let bind = |inside: &str, writable| Bind {
        source: folder.join(inside),
        target: Path::new(WORKSPACE).join(inside),
        writable,
    };
    // A link is left alone: binding it would bring its target in from the host.
    let kind =
        |inside: &str| folder.join(inside).symlink_metadata().ok().filter(|metadata| !metadata.is_symlink());
    let mut binds = vec![bind("", true)];
    match kind(".git") {
        Some(git) if git.is_dir() => {
            let _ = std::fs::create_dir(folder.join(".git/hooks"));
            // As a mount point, `.git` cannot be renamed to make room for another.
            binds.push(bind(".git", true));
            binds.extend(
                [".git/hooks", ".git/config"]
                    .into_iter()
                    .filter(|it| kind(it).is_some())
                    .map(|it| bind(it, false)),
            );
        }
        Some(_) => binds.push(bind(".git", false)),
        None => {}
    }
    Ok(binds)
}
