//! What on this machine would keep local sandboxes, or the agents in them, from working.

use std::path::Path;
use std::sync::Arc;

use rustix::fs::{Access, access, statvfs};

use super::daemon::{is_in_system, is_installed_inside};
use super::{Client, Toolchains};
use crate::config::{Environment, Folders};
use crate::model::{Error, Result};
use crate::mount::Identity;

/// Room for the daemon's copy of the program, and a little more.
const LEAST_FREE_BYTES: u64 = 64 << 20;
/// `ST_NOEXEC`, which only Linux reports.
const NO_EXEC: u64 = 8;

/// Sandboxes' homes and their init are written to sandbar's data folder, and run from there.
pub fn check_storage(folders: &Folders) -> Result<()> {
    for folder in [folders.run(), folders.sandboxes()] {
        let nearest = folder.ancestors().find(|above| above.exists()).unwrap_or(Path::new("/"));
        let disk = statvfs(nearest).map_err(std::io::Error::from)?;
        let problem = if access(nearest, Access::WRITE_OK).is_err() {
            "is read-only"
        } else if disk.f_flag.bits() & NO_EXEC != 0 {
            "is mounted noexec, so no program can run from it"
        } else if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_FREE_BYTES {
            "is on a full disk"
        } else {
            continue;
        };
        let message =
            format!("{} {problem}; mend that, or set SANDBAR_HOME to another folder", nearest.display());
        return Err(Error::Invalid(message));
    }
    Ok(())
}

/// What does not keep a sandbox from starting. Each names its remedy.
pub async fn warnings(folders: &Folders, environment: &Arc<Environment>) -> Vec<&'static str> {
    let mut warnings = Vec::new();
    if rustix::process::geteuid().is_root() {
        warnings.push(
            "sandbar is run by root, so what a local sandbox writes in a mount belongs to root, and may be \
             set-user-id; run it as an ordinary user",
        );
    }
    if !is_installed_inside("git") {
        warnings.push("local sandboxes have no git; install it for the whole system, below /usr");
    } else if Identity::of(Path::new("."), environment).await.is_none() {
        warnings.push(
            "git has no identity, so an agent cannot commit; set user.name and user.email with \
             `git config --global`",
        );
    }
    let path = std::env::join_paths(Toolchains::find(environment, folders).path).unwrap_or_default();
    let has_own_npm =
        which::which_in_global("npm", Some(path)).is_ok_and(|mut all| all.any(|it| !is_in_system(&it)));
    if !has_own_npm && !is_installed_inside("npm") {
        warnings.push(
            "local sandboxes have no npm, with which presets install agents; install it below /usr, or \
             with a version manager such as nvm",
        );
    }
    if let Ok(Some(status)) = Client::new(folders, environment).status(None).await
        && status.features.is_empty()
    {
        warnings.push(
            "the running daemon is from an older sandbar, so its mounts lack your git identity and \
             --protect-git; `sandbar daemon stop` replaces it, ending its shells",
        );
    }
    warnings
}
