//! Objects from a sandbox wait in a folder of their own until they have been checked, as those of a push do.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use super::process::{chunks_of, collect, run};
use super::{Git, Oid, patch};
use crate::model::{Error, Result, brief_bytes};
use crate::net::Chunks;

/// `git gc` removes folders with this prefix that a killed process has left.
const FOLDER_PREFIX: &str = "tmp_objdir-sandbar-";
const PACK_HEADER_BYTES: u64 = 12;
/// Fewer are stored one by one, as `git fetch` does, so that frequent rescues leave no heap of small packs.
const OBJECTS_WORTH_A_PACK: u32 = 100;
/// A few trees that each name the next many times can describe billions of files.
const MAX_PATHS: usize = 1_000_000;

/// Dropping it discards what it holds.
pub struct Quarantine {
    /// It sees the repository's objects, and those in here.
    pub git: Git,
    folder: TempDir,
    objects: PathBuf,
}

impl Quarantine {
    pub fn new(repository: &Git) -> Result<Self> {
        let objects = repository.folder.join("objects");
        let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir_in(&objects)?;
        fs::create_dir(folder.path().join("pack"))?;
        fs::create_dir(folder.path().join("info"))?;
        fs::write(folder.path().join("info/alternates"), "..\n")?;
        Ok(Self { git: repository.clone().with("GIT_OBJECT_DIRECTORY", folder.path()), folder, objects })
    }

    /// `pack` may be thin, or empty. Any object that is malformed or names a missing one fails it all.
    pub async fn receive(&self, pack: Chunks, max_bytes: u64) -> Result<()> {
        let mut reader = patch::reader(pack);
        let mut header = Vec::new();
        (&mut reader).take(PACK_HEADER_BYTES).read_to_end(&mut header).await?;
        let Some(count) = header.last_chunk().copied().map(u32::from_be_bytes) else { return Ok(()) };
        let (rest, buffered) = reader.into_inner_with_chunk();
        header.extend(buffered.unwrap_or_default());
        let pack = chunks_of(header).chain(rest.map_err(Error::from)).boxed();
        let program: &[_] = if count < OBJECTS_WORTH_A_PACK {
            &["unpack-objects", "-q"]
        } else {
            &["index-pack", "--stdin", "--fix-thin"]
        };
        let mut command = self.git.command(program);
        command.arg("--strict").arg(format!("--max-input-size={max_bytes}"));
        collect(run(command, Some(pack))?).await.map(drop).map_err(|error| match error {
            Error::Failed(said) if said.contains("exceeds maximum allowed size") => too_large(max_bytes),
            other => other,
        })
    }

    /// Makes sure that each of `tips` is a commit, whose history and files are all there.
    pub async fn check(&self, tips: &[&Oid], known: &[&Oid]) -> Result<()> {
        let asked: String = tips.iter().map(|id| format!("{id}\n")).collect();
        let kinds = self.git.feed(&["cat-file", "--batch-check=%(objecttype)"], asked.clone()).await?;
        if String::from_utf8_lossy(&kinds).lines().any(|kind| kind != "commit") {
            return Err(Error::Failed("the sandbox named a commit that it did not send".into()));
        }
        let new: HashSet<_> = tips.iter().filter(|tip| !known.contains(tip)).collect();
        for tip in new {
            self.count_paths(tip).await?;
        }
        let range = asked + &known.iter().map(|id| format!("^{id}\n")).collect::<String>();
        self.git.feed(&["rev-list", "--objects", "--quiet", "--stdin"], range).await.map(drop)
    }

    async fn count_paths(&self, commit: &Oid) -> Result<()> {
        let listing = self.git.command(&["ls-tree", "-r", "-t", "-z", "--name-only", commit.as_str()]);
        let mut names = run(listing, None)?;
        let mut count = 0;
        while let Some(bytes) = names.try_next().await? {
            count += memchr::memchr_iter(0, &bytes).count();
            if count > MAX_PATHS {
                return Err(Error::Failed("its tree has more than a million files".into()));
            }
        }
        Ok(())
    }

    /// Moves its objects into the repository.
    pub fn accept(self) -> io::Result<()> {
        for folder in fs::read_dir(self.folder.path())? {
            let folder = folder?;
            if folder.file_name() != "info" {
                move_files(&folder.path(), &self.objects.join(folder.file_name()))?;
            }
        }
        Ok(())
    }
}

pub fn too_large(max_bytes: u64) -> Error {
    Error::Failed(format!("its new work is larger than {}, which is `work.max_mib`", brief_bytes(max_bytes)))
}

fn move_files(from: &Path, to: &Path) -> io::Result<()> {
    let mut files = fs::read_dir(from)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // A pack counts from when its index is there.
    files.sort_by_key(|file| file.extension().is_some_and(|extension| extension == "idx"));
    fs::create_dir_all(to)?;
    for file in files {
        let target = to.join(file.file_name().unwrap_or_default());
        if !target.exists() {
            fs::rename(file, target)?;
        }
    }
    Ok(())
}
