//! Git LFS keeps a file's content beside the repository's objects, under its SHA-256. Moving that needs no git-lfs.

use std::path::PathBuf;

use futures_util::TryStreamExt;
use ring::digest::{Context, SHA256};
use tokio::io::AsyncWriteExt;

use super::process::{collect, run};
use super::quarantine::too_large;
use super::{Git, Oid};
use crate::model::{Error, Result};
use crate::net::Chunks;

/// Defines `lfs_ids REV-LIST-ARGUMENT...`, which prints the id of each stored file that those objects point to.
pub const FUNCTIONS: &str = r#"
lfs_file() { rest=${1#??}; echo "$(git rev-parse --git-common-dir)/lfs/objects/${1%"$rest"}/${rest%"${rest#??}"}/$1"; }
lfs_ids() {
  [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || return 0
  git rev-list --objects "$@" | cut -d ' ' -f 1 | git cat-file --batch-check |
    sed -n 's/ blob 1[0-9][0-9]$//p' | git cat-file --batch | sed -n 's/^oid sha256:\([0-9a-f]\{64\}\)$/\1/p' |
    sort -u | while read -r id; do [ ! -f "$(lfs_file "$id")" ] || echo "$id"; done
}
"#;

const LIST: &str = r#"lfs_ids "$@""#;

/// Below [`Git::lfs_folder`].
pub fn relative_path(id: &Oid) -> PathBuf {
    let digits = id.as_str();
    [&digits[..2], &digits[2..4], digits].iter().collect()
}

impl Git {
    pub fn lfs_folder(&self) -> PathBuf {
        self.folder.join("lfs/objects")
    }

    /// The stored files that these commits have, leaving out those of their ancestors.
    pub async fn lfs_ids(&self, commits: &[&Oid]) -> Result<Vec<Oid>> {
        if !self.lfs_folder().is_dir() {
            return Ok(Vec::new());
        }
        let arguments: Vec<_> =
            ["--no-walk"].into_iter().chain(commits.iter().map(|id| id.as_str())).collect();
        let printed = collect(run(self.script(&[FUNCTIONS, LIST].concat(), &arguments), None)?).await?;
        String::from_utf8_lossy(&printed).lines().map(Oid::parse).collect()
    }

    pub fn has_lfs_file(&self, id: &Oid) -> bool {
        self.lfs_folder().join(relative_path(id)).exists()
    }

    /// Keeps it only if it has that id. `received` counts the bytes of all files of one fetch.
    pub async fn store_lfs_file(
        &self,
        id: &Oid,
        mut content: Chunks,
        received: &mut u64,
        max_bytes: u64,
    ) -> Result<()> {
        let temporary = self.folder.join("lfs/tmp");
        std::fs::create_dir_all(&temporary)?;
        let (file, name) = tempfile::NamedTempFile::new_in(temporary)?.into_parts();
        let mut file = tokio::fs::File::from_std(file);
        let mut hash = Context::new(&SHA256);
        while let Some(bytes) = content.try_next().await? {
            *received += bytes.len() as u64;
            if *received > max_bytes {
                return Err(too_large(max_bytes));
            }
            hash.update(&bytes);
            file.write_all(&bytes).await?;
        }
        file.flush().await?;
        let digits: String = hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        if digits != id.as_str() {
            return Err(Error::Failed(format!("the LFS file {id} has other content than its id says")));
        }
        let target = self.lfs_folder().join(relative_path(id));
        std::fs::create_dir_all(target.parent().unwrap_or(&target))?;
        Ok(name.persist(target).map_err(|refused| refused.error)?)
    }
}
