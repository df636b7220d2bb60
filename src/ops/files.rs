//! Reading and changing single files and folders, leaving nothing temporary behind.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::copy::CHUNK_BYTES;
use super::runner::Context;
use super::{Access, Outcome, Target, Update};
use crate::fleet::Resolved;
use crate::model::{Error, Result};
use crate::net::Chunks;
use crate::provider::support::files::{Attributes, Channel, Journal, Range, Remote, unless_cancelled};

/// Holding a key down must not run a command for every file that it passes.
const SELECTION_SETTLES: Duration = Duration::from_millis(120);
const PREVIEW_BYTES: u64 = 64 << 10;

/// What is done at a path.
#[derive(strum::IntoStaticStr)]
pub enum FileOp {
    List,
    Stat,
    Find { pattern: String },
    Read(Range),
    Load,
    Preview,
    Write(Chunks, Attributes),
    MakeFolder(Attributes),
    Move { to: String, replaces: bool },
    Delete { is_recursive: bool },
    ChangeMode { mode: String, is_recursive: bool },
    ChangeOwner { owners: String, is_recursive: bool },
    Replace { old: String, new: String },
    SaveEdit { original: Vec<u8>, edited: Edited },
}

/// A file as it was before the user edited it.
pub struct Draft {
    pub target: Target,
    pub path: String,
    pub original: Vec<u8>,
}

/// A changed copy, alone in its folder. It stays on disk until it is saved.
pub struct Edited {
    pub file: PathBuf,
    pub content: Vec<u8>,
}

impl Edited {
    pub fn kept_after(&self, error: &Error) -> Error {
        Error::Failed(format!("{error}; your version is in {}", self.file.display()))
    }
}

impl FileOp {
    pub fn write(content: &[u8], attributes: Attributes) -> Self {
        Self::Write(in_chunks(content), attributes)
    }

    pub(super) fn access(&self) -> Access {
        match self {
            Self::List | Self::Stat | Self::Find { .. } => Access::Looks,
            Self::Read(_) | Self::Load | Self::Preview => Access::Looks,
            _ => Access::Changes,
        }
    }

    pub(super) async fn run(self, path: &str, remote: Remote, context: &Context) -> Result<Outcome> {
        let cancel = &context.cancel;
        Ok(match self {
            Self::List => remote.list(path).await?.into(),
            Self::Stat => remote.stat(path).await?.into(),
            Self::Find { pattern } => remote.find(path, &pattern).await?.into(),
            Self::Read(range) => unless_cancelled(cancel, read(&remote, path, range, context)).await?.into(),
            Self::Load => remote.read_to_end(path, Range::default()).await?.into(),
            Self::Preview => {
                cancel.run_until_cancelled(tokio::time::sleep(SELECTION_SETTLES)).await;
                remote.read_to_end(path, Range { offset: 0, length: Some(PREVIEW_BYTES) }).await?.into()
            }
            Self::Write(content, attributes) => remote.write_file(path, content, &attributes).await?.into(),
            Self::MakeFolder(attributes) => remote.make_folder(path, &attributes).await?.into(),
            Self::Move { to, replaces } => remote.rename(path, &to, replaces).await?.into(),
            Self::Delete { is_recursive } => remote.delete(path, is_recursive).await?.into(),
            Self::ChangeMode { mode, is_recursive } => {
                remote.change_mode(path, &mode, is_recursive).await?.into()
            }
            Self::ChangeOwner { owners, is_recursive } => {
                remote.change_owner(path, &owners, is_recursive).await?.into()
            }
            Self::Replace { old, new } => Outcome::Replaced(replace_text(&remote, path, &old, &new).await?),
            Self::SaveEdit { original, edited } => {
                save(&remote, path, &original, &edited).await.map_err(|error| edited.kept_after(&error))?;
                Outcome::Copied { paths: vec![path.to_owned()], remarks: Vec::new() }
            }
        })
    }
}

impl Resolved {
    pub(super) fn remote(&self, cancel: &CancellationToken) -> Result<Remote> {
        let journal = Journal::new(&self.account.state_folder, Some(self.key()));
        let remote = Remote::new(self.account.provider.clone(), &self.sandbox, cancel)?;
        Ok(remote.with_journal(journal).starting_in(self.account.start_folder(&self.sandbox.id)))
    }

    pub async fn with_files<T, F: Future<Output = Result<T>>>(
        &self,
        cancel: &CancellationToken,
        work: impl FnOnce(Remote) -> F,
    ) -> Result<T> {
        let remote = self.remote(cancel)?;
        let result = work(remote.clone()).await;
        remote.finish().await;
        result
    }
}

/// Its bytes come as output, and not with the outcome.
async fn read(remote: &Remote, path: &str, range: Range, context: &Context) -> Result<()> {
    let mut chunks = remote.read(path, range)?;
    while let Some(bytes) = chunks.try_next().await? {
        context.send(Update::Output(Channel::Stdout, bytes)).await;
    }
    Ok(())
}

async fn save(remote: &Remote, path: &str, original: &[u8], edited: &Edited) -> Result<()> {
    if remote.read_to_end(path, Range::default()).await? != original {
        return Err(Error::Failed("it has changed in the sandbox meanwhile".into()));
    }
    rewrite(remote, path, edited.content.clone()).await?;
    if let Some(folder) = edited.file.parent() {
        let _ = tokio::fs::remove_dir_all(folder).await;
    }
    Ok(())
}

/// Transports cap the size of one message.
fn in_chunks(content: &[u8]) -> Chunks {
    let chunks: Vec<_> = content.chunks(CHUNK_BYTES).map(|it| Ok(Bytes::copy_from_slice(it))).collect();
    stream::iter(chunks).boxed()
}

/// Replaces a file's content, keeping its mode.
async fn rewrite(remote: &Remote, path: &str, content: Vec<u8>) -> Result<()> {
    remote.write_file(path, in_chunks(&content), &Attributes::default()).await
}

/// Returns how often the text occurred, which is at least once.
async fn replace_text(remote: &Remote, path: &str, old: &str, new: &str) -> Result<usize> {
    if old.is_empty() {
        return Err(Error::Invalid("the text to replace is empty".into()));
    }
    let content = remote.read_to_end(path, Range::default()).await?;
    let mut replaced = Vec::new();
    let mut copied = 0;
    let mut count = 0;
    for start in memchr::memmem::find_iter(&content, old) {
        replaced.extend(content[copied..start].iter().chain(new.as_bytes()));
        copied = start + old.len();
        count += 1;
    }
    if count == 0 {
        return Err(Error::Invalid("that text does not occur in it".into()));
    }
    replaced.extend(&content[copied..]);
    rewrite(remote, path, replaced).await.map(|()| count)
}
