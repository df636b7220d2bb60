//! A folder of the user's in which a repository is checked out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::process::entries;
use super::{Git, path};
use crate::config::Environment;
use crate::model::{Error, Result};

const INCLUDE_FILE: &str = ".worktreeinclude";
const SUBMODULE_MODE: &[u8] = b"160000 ";

pub struct Worktree {
    pub top: PathBuf,
    /// The one that all of the repository's worktrees share.
    pub git_dir: PathBuf,
    pub git: Git,
}

impl Worktree {
    /// The one that `folder` is in. The path must be absolute, and have no links in it.
    pub async fn find(folder: &Path, environment: &Arc<Environment>) -> Result<Self> {
        let git = Git::inside(folder, environment);
        let locate = async |option| {
            let printed = git.output(&["rev-parse", option]).await?;
            Ok::<_, Error>(folder.join(path(printed.strip_suffix(b"\n").unwrap_or(&printed))).canonicalize()?)
        };
        match tokio::try_join!(locate("--show-toplevel"), locate("--git-common-dir")) {
            Ok((top, git_dir)) => Ok(Self { git: Git::inside(&top, environment), top, git_dir }),
            Err(Error::Failed(said)) if said.contains("not a git repository (or") => {
                Err(Error::Invalid(format!("{} is not in a git repository", folder.display())))
            }
            Err(Error::Failed(said)) => Err(Error::Failed(format!("{}: {said}", folder.display()))),
            Err(error) => Err(error),
        }
    }

    /// Whether it looks as if `folder` is in one, without asking git.
    pub fn top_above(folder: &Path) -> Option<&Path> {
        folder.ancestors().find(|folder| folder.join(".git").exists())
    }

    /// `None` if HEAD is detached.
    pub async fn branch(&self) -> Option<String> {
        let name = self.git.text(&["symbolic-ref", "--quiet", "HEAD"]).await.ok()?;
        name.strip_prefix("refs/heads/").map(String::from)
    }

    /// The paths of those that are checked out.
    pub async fn submodules(&self) -> Result<Vec<PathBuf>> {
        if !self.top.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let listed = self.git.output(&["ls-files", "-z", "--stage"]).await?;
        let links = entries(&listed).filter(|entry| entry.starts_with(SUBMODULE_MODE));
        let mut paths: Vec<_> =
            links.filter_map(|it| it.splitn(2, |&byte| byte == b'\t').nth(1)).map(path).collect();
        paths.dedup();
        let is_checked_out =
            |it: &&Path| !self.top.join(it).is_symlink() && self.top.join(it).join(".git").exists();
        Ok(paths.into_iter().filter(is_checked_out).map(PathBuf::from).collect())
    }

    /// The ignored files that `.worktreeinclude` names.
    pub async fn included_files(&self) -> Result<Vec<PathBuf>> {
        if !self.top.join(INCLUDE_FILE).is_file() {
            return Ok(Vec::new());
        }
        let patterns = format!("--exclude-from={INCLUDE_FILE}");
        let named = self.git.output(&["ls-files", "-z", "--others", "--ignored", &patterns]).await?;
        Ok(self.ignored_among(entries(&named)).await)
    }

    pub async fn ignored_among(&self, names: impl Iterator<Item = &[u8]>) -> Vec<PathBuf> {
        // A name that begins with a colon would be read as a pattern.
        let named: Vec<_> = names.flat_map(|name| [b"./", name, b"\0"]).flatten().copied().collect();
        // It fails when none is ignored.
        let ignored = self.git.feed(&["check-ignore", "-z", "--stdin"], named).await.unwrap_or_default();
        entries(&ignored).filter_map(|name| name.strip_prefix(b"./")).map(|it| path(it).into()).collect()
    }

    /// What git ignores in one of its folders, relative to that. A folder stands for all that it holds.
    pub async fn ignored_below(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let options = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let listed = Git::inside(folder, &self.git.environment).output(&options).await?;
        Ok(entries(&listed).map(|name| path(name).into()).collect())
    }
}
