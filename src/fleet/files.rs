//! Work on a sandbox's files that leaves nothing temporary behind.

use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::Found;
use crate::model::{Error, Result};
use crate::provider::files::{Attributes, Journal, Range, Remote};

impl Found {
    pub(super) fn remote(&self, cancel: &CancellationToken) -> Result<Remote> {
        let journal = Journal::new(&self.account.state_folder, Some(self.account.key(&self.sandbox)));
        Ok(Remote::new(self.account.provider.clone(), &self.sandbox, cancel)?.with_journal(journal))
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

/// Replaces a file's content, keeping its mode.
pub async fn rewrite(remote: &Remote, path: &str, content: Vec<u8>) -> Result<()> {
    let content = stream::iter(chunked(content.into()).map(Ok)).boxed();
    remote.write_file(path, content, &Attributes::default()).await
}

/// Transports cap the size of one message.
fn chunked(content: bytes::Bytes) -> impl Iterator<Item = bytes::Bytes> {
    let (length, step) = (content.len(), super::copy::CHUNK_BYTES);
    (0..length).step_by(step).map(move |start| content.slice(start..length.min(start + step)))
}

/// Returns how often the text occurred, which is at least once.
pub async fn replace_text(remote: &Remote, path: &str, old: &str, new: &str) -> Result<usize> {
    if old.is_empty() {
        return Err(Error::Invalid("the text to replace is empty".into()));
    }
    let content = remote.read_to_end(path, Range::default()).await?;
    let (mut replaced, mut copied, mut count) = (Vec::new(), 0, 0);
    for start in memchr::memmem::find_iter(&content, old) {
        replaced.extend(content[copied..start].iter().chain(new.as_bytes()));
        (copied, count) = (start + old.len(), count + 1);
    }
    if count == 0 {
        return Err(Error::Invalid("that text does not occur in it".into()));
    }
    replaced.extend(&content[copied..]);
    rewrite(remote, path, replaced).await.map(|()| count)
}
