//! `--protect-git`: whatever this machine's git takes commands from is read-only in the sandbox.

use std::fmt::Display;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::process::geteuid;

use super::{Guards, git, subfolders};
use crate::config::Environment;
use crate::model::{Error, Result};

const MAX_REPOSITORIES: usize = 200;
/// As many as the kernel follows.
const MAX_LINKS: usize = 40;
const SUBMODULE_MODE: &[u8] = b"160000 ";
/// Keeps git from moving on to a repository further up, and from skipping one that another user owns.
const THIS_REPOSITORY: &str = "--git-dir=.git";

/// What git expects at a path, which decides what is done if nothing is there yet.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Folder,
    File,
}

pub(super) async fn guard_repositories(guards: &mut Guards, environment: &Environment) -> Result<()> {
    let root = guards.root.clone();
    if git::is_repository(&root) && !root.join(".git").exists() {
        return Err(cannot_protect(&root, "it holds nothing but git's own data"));
    }
    let search = tokio::task::spawn_blocking(move || find_working_trees(&root));
    let mut tops = search.await.map_err(std::io::Error::from)??;
    let mut done = 0;
    while let Some(top) = tops.get(done).cloned() {
        if tops.len() > MAX_REPOSITORIES {
            let reason = format!("it holds more than {MAX_REPOSITORIES} repositories");
            return Err(cannot_protect(&guards.root, reason));
        }
        // The search misses a submodule below a folder that a sandbox has made unlistable.
        for submodule in guard_repository(guards, &top, environment).await? {
            if !tops.contains(&submodule) {
                tops.push(submodule);
            }
        }
        done += 1;
    }
    Ok(())
}

/// Every folder with a `.git`, parents first. The nearest one above counts, as its hooks may lie in the mount.
fn find_working_trees(root: &Path) -> Result<Vec<PathBuf>> {
    let has_git = |folder: &Path| folder.join(".git").symlink_metadata().is_ok();
    let mut tops = Vec::new();
    if !has_git(root) {
        tops.extend(root.ancestors().find(|above| has_git(above)).map(Path::to_owned));
    }
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        folders.extend(subfolders(&folder).into_iter().filter(|below| !below.ends_with(".git")));
        if has_git(&folder) {
            tops.push(folder.clone());
        }
        if is_hidden_by_owner(&folder) {
            return Err(cannot_protect(&folder, "it cannot be searched for repositories; make it readable"));
        }
    }
    Ok(tops)
}

/// A sandbox could open such a folder up again. One of another user's, such as a database's, stays closed to it.
fn is_hidden_by_owner(folder: &Path) -> bool {
    access(folder, Access::READ_OK | Access::EXEC_OK).is_err()
        && folder.metadata().is_ok_and(|found| found.uid() == geteuid().as_raw())
}

/// Returns its submodules that are checked out in the mount.
async fn guard_repository(
    guards: &mut Guards,
    top: &Path,
    environment: &Environment,
) -> Result<Vec<PathBuf>> {
    let mut data = top.join(".git");
    guard(guards, &data, Expected::Folder)?;
    if let Some(pointer) = git::read_pointer(&data, "gitdir: ") {
        data = top.join(pointer);
        guard(guards, &data, Expected::Folder)?;
    }
    // Some tools leave a `.git` that is no repository, and git cannot be asked about that.
    if !data.join("HEAD").exists() {
        return Ok(Vec::new());
    }
    if let Some(pointer) = git::read_pointer(&data.join("commondir"), "") {
        data = data.join(pointer);
        guard(guards, &data, Expected::Folder)?;
    }
    guard_hooks(guards, &data.join("hooks"))?;
    guard_config(guards, top, environment).await?;
    let mut checked_out = Vec::new();
    for submodule in submodules(top, environment).await? {
        if submodule.join(".git").exists() {
            checked_out.push(submodule);
        } else {
            // `git status` would enter any repository that appeared here.
            guard(guards, &submodule, Expected::Folder)?;
        }
    }
    checked_out.retain(|submodule| submodule.starts_with(&guards.root));
    Ok(checked_out)
}

/// A hook is often a link to a script among the project's files.
fn guard_hooks(guards: &mut Guards, hooks: &Path) -> Result<()> {
    guard(guards, hooks, Expected::Folder)?;
    for hook in fs::read_dir(hooks).into_iter().flatten().flatten() {
        guard(guards, &hook.path(), Expected::File)?;
    }
    Ok(())
}

/// Guards each file that the config is read from or could include, and the hooks that it names.
async fn guard_config(guards: &mut Guards, top: &Path, environment: &Environment) -> Result<()> {
    let listing =
        git::read(top, &[THIS_REPOSITORY, "config", "--list", "--show-origin", "--null"], environment).await;
    let listing = listing.map_err(|error| cannot_protect(top, error))?;
    let mut fields = listing.split(|&byte| byte == 0);
    while let (Some(origin), Some(setting)) = (fields.next(), fields.next()) {
        let Some(file) = origin.strip_prefix(b"file:") else { continue };
        let file = top.join(git::path(file));
        guard(guards, &file, Expected::File)?;
        let mut parts = setting.splitn(2, |&byte| byte == b'\n');
        let (Some(key), Some(value @ [_, ..])) = (parts.next(), parts.next()) else { continue };
        let path = environment.expand_home(git::path(value));
        if key == b"core.hookspath" {
            let hooks = top.join(path);
            // Husky's hooks only pass on to the scripts in the folder above them.
            if let Some(scripts) = hooks.parent().filter(|_| hooks.ends_with(".husky/_")) {
                guard_hooks(guards, scripts)?;
            }
            guard_hooks(guards, &hooks)?;
        } else if key == b"include.path" || (key.starts_with(b"includeif.") && key.ends_with(b".path")) {
            guard(guards, &file.parent().unwrap_or(top).join(path), Expected::File)?;
        }
    }
    Ok(())
}

/// By the index, since a nested repository that was added is a submodule without a line in `.gitmodules`.
async fn submodules(top: &Path, environment: &Environment) -> Result<Vec<PathBuf>> {
    let index = git::read(top, &[THIS_REPOSITORY, "ls-files", "--stage", "-z"], environment).await;
    let index = index.map_err(|error| cannot_protect(top, error))?;
    let entries = index.split(|&byte| byte == 0).filter(|entry| entry.starts_with(SUBMODULE_MODE));
    let names = entries.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1));
    Ok(names.map(|name| top.join(git::path(name))).collect())
}

/// Follows a path as the kernel would, so that the sandbox can change neither its end nor the way there.
fn guard(guards: &mut Guards, path: &Path, expected: Expected) -> Result<()> {
    let mut reached = PathBuf::new();
    let mut rest = path.to_owned();
    let mut links = 0;
    loop {
        let mut components = rest.components();
        match components.next() {
            None => break,
            Some(Component::ParentDir) => _ = reached.pop(),
            Some(Component::CurDir) => {}
            Some(component) => reached.push(component),
        }
        rest = components.as_path().to_owned();
        let is_writable = guards.is_writable(&reached);
        match reached.symlink_metadata() {
            Ok(found) if found.is_dir() => {}
            Ok(found) if !found.is_symlink() => break,
            Ok(_) if is_writable => {
                let reason = "it is a link, which the sandbox could point elsewhere";
                return Err(cannot_protect(&reached, reason));
            }
            Ok(_) if links == MAX_LINKS => return Ok(()),
            Ok(_) => {
                links += 1;
                rest = fs::read_link(&reached)?.join(rest);
                reached.pop();
            }
            Err(_) if !is_writable => return Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(cannot_protect(&reached, error)),
            Err(_) if expected == Expected::File => {
                let reason = "git would read it, but it is missing; make it, even empty";
                return Err(cannot_protect(&reached, reason));
            }
            Err(_) => fs::create_dir(&reached).map_err(|error| cannot_protect(&reached, error))?,
        }
        guards.pin(&reached);
    }
    if reached == guards.root {
        return Err(cannot_protect(&reached, "git takes hooks or data from the folder itself"));
    }
    guards.make_read_only(&reached);
    Ok(())
}

fn cannot_protect(path: &Path, reason: impl Display) -> Error {
    Error::Invalid(format!("--protect-git cannot protect {}: {reason}", path.display()))
}
