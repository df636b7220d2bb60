//! Files and folders on their way into a sandbox.
//!
//! One command writes them into a temporary folder, and a second moves them to their place. To the first,
//! a cut link looks like the end of its input.

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::content::ByteCounter;
use super::script::garbled;
use super::{Attributes, Leftovers, Part, Remote, Shape, Shell, cancelled};
use crate::model::{Error, Result};
use crate::net::Chunks;

/// The folder of an archive that holds the data of its sparse files.
pub const PIECES: &str = "pieces";
/// The unit of a piece's offset, and the smallest hole that a sandbox gets.
pub const PIECE_BLOCK_BYTES: usize = 64 << 10;
/// After this, the sandbox goes on cleaning up by itself.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(30);

const RECEIVE_FILE: &str = r#"umask 077; mkdir "$p" && exec cat > "$p/tree""#;

/// Reading on to the end makes an error after the archive's last block count.
///
/// BusyBox's tar knows no sparse files. Each comes empty, with a folder in `pieces` that has its size, mode
/// and path in `about`, and its data in files that are named after their offsets.
const RECEIVE_ARCHIVE: &str = r#"
unset TAR_OPTIONS; mkdir -m 700 "$p" && cd "$p" && tar -xmpof - && cat > /dev/null || exit
put() { said=$(dd "$@" of="$file" 2>&1) || fail "$said"; }
for about in pieces/*/about; do
  [ -f "$about" ] || continue
  { read -r size mode; file=$(cat; echo .); } < "$about"; file=${file%.}
  for piece in "${about%/*}"/[0-9]*; do
    [ ! -f "$piece" ] || { put if="$piece" bs="$2" seek="${piece##*/}" conv=notrunc; rm "$piece"; }
  done
  put if=/dev/null bs=1 seek="$size"; chmod "$mode" "$file" || exit
done
"#;

/// Where something is put.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub path: &'a str,
    /// Its name inside `path`, if that is a folder. Without one, it goes to `path` itself.
    pub name: Option<&'a str>,
}

#[async_trait]
impl Shell for Remote {
    async fn run_script(&self, script: &str, arguments: &[&OsStr]) -> Result<Vec<u8>> {
        let arguments: Option<Vec<_>> = arguments.iter().map(|argument| argument.to_str()).collect();
        self.script(script, &arguments.ok_or_else(garbled)?, None).await
    }
}

impl Remote {
    /// Counts as a whole copy, and so cleans up after those that were killed.
    pub async fn write_file(&self, path: &str, content: Chunks, attributes: &Attributes) -> Result<()> {
        for failure in self.begin_copy(true).await {
            tracing::warn!("{failure}");
        }
        self.write(Destination { path, name: None }, content, attributes).await.map(drop)
    }

    /// Returns the file's absolute path.
    pub async fn write(
        &self,
        to: Destination<'_>,
        content: Chunks,
        attributes: &Attributes,
    ) -> Result<String> {
        let (part, length) = self.receive(to, Shape::File, RECEIVE_FILE, content).await?;
        part.commit_file(&self.uncancellable(), Some(length), attributes).await?;
        self.journal.forget(&part);
        Ok(part.target())
    }

    /// Puts the [`super::ROOT`] of a trusted archive in its place, whose absolute path it returns.
    /// That is a file if it has a mode here, and otherwise a folder, which is merged with one that exists.
    pub async fn unpack(&self, to: Destination<'_>, archive: Chunks, mode: Option<u32>) -> Result<String> {
        let shape = if mode.is_some() { Shape::File } else { Shape::Folder };
        let (part, _) = self.receive(to, shape, RECEIVE_ARCHIVE, archive).await?;
        match mode {
            Some(mode) => part.commit_file(&self.uncancellable(), None, &Attributes::of_mode(mode)).await?,
            None => part.commit_folder(&self.uncancellable()).await?,
        }
        self.journal.forget(&part);
        Ok(part.target())
    }

    /// Also returns how many bytes were sent.
    async fn receive(
        &self,
        to: Destination<'_>,
        shape: Shape,
        script: &str,
        content: Chunks,
    ) -> Result<(Part, u64)> {
        let name = to.name.unwrap_or_default();
        let part = Part::place(self, &self.journal, to.path.as_ref(), name.as_ref(), shape).await?;
        let folder = part.folder().to_str().ok_or_else(garbled)?;
        let (content, counter) = ByteCounter::wrap(content);
        self.script(script, &[folder, &PIECE_BLOCK_BYTES.to_string()], Some(content)).await?;
        if !counter.has_ended() {
            return Err(Error::Failed("the sandbox stopped reading before the end".into()));
        }
        if self.cancel.is_cancelled() {
            return Err(cancelled());
        }
        Ok((part, counter.bytes()))
    }

    fn uncancellable(&self) -> Self {
        Self { cancel: CancellationToken::new(), ..self.clone() }
    }

    /// Comes first in a copy. It cleans up after those that were killed, and returns why it could not.
    pub async fn begin_copy(&self, may_change_files: bool) -> Vec<Error> {
        let mut failures = Vec::new();
        for journal in self.journal.abandoned() {
            if journal.has_parts() && !may_change_files {
                continue;
            }
            let leftovers = Leftovers { unfinished_commands: 1, has_staged: true, ..Leftovers::default() };
            let killed = Self { leftovers: Arc::new(leftovers.into()), ..self.clone() }.with_journal(journal);
            if killed.clean_up().await {
                failures.extend(killed.journal.close(&killed).await.err());
            }
        }
        self.journal.save();
        failures
    }

    /// Like [`Self::clean_up`], for work that may have copied something. What it cannot do, the next copy does.
    pub async fn finish(&self) {
        if self.clean_up().await {
            let _ = tokio::time::timeout(SETTLE_TIMEOUT, self.journal.close(&self.uncancellable())).await;
        }
    }
}
