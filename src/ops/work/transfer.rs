//! What sending and fetching share: commands in the sandbox that leave nothing behind, and progress.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, timeout};

use crate::fleet::Resolved;
use crate::model::{Error, Result, brief_bytes};
use crate::net::Chunks;
use crate::ops::runner::Context;
use crate::provider::support::files::{Remote, unless_cancelled};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(125);

/// The commands start where the provider starts them, and not in the copy.
pub async fn with_remote<T, F: Future<Output = Result<T>>>(
    found: &Resolved,
    context: &Context,
    work: impl FnOnce(Remote) -> F,
) -> Result<T> {
    let cancel = context.cancel.child_token();
    let remote = found.remote(&cancel)?.starting_in(None);
    let result = unless_cancelled(&cancel, work(remote.clone())).await;
    // This ends a stream that was given up.
    cancel.cancel();
    remote.clean_up().await;
    result
}

pub fn with_progress(chunks: Chunks, doing: &'static str, context: &Context) -> Chunks {
    let context = context.clone();
    let mut passed = 0;
    let mut due = Instant::now() + PROGRESS_INTERVAL;
    let count = move |bytes: &bytes::Bytes| {
        passed += bytes.len() as u64;
        if Instant::now() >= due {
            due = Instant::now() + PROGRESS_INTERVAL;
            context.progress(&format!("{doing}: {}", brief_bytes(passed)));
        }
    };
    chunks.inspect_ok(count).boxed()
}

pub fn failing_after_silence(chunks: Chunks, limit: Duration) -> Chunks {
    let next = move |mut chunks: Chunks| async move {
        let silent = |_| Error::Failed(format!("the sandbox sent nothing for {}s", limit.as_secs()));
        Ok(timeout(limit, chunks.try_next()).await.map_err(silent)??.map(|bytes| (bytes, chunks)))
    };
    stream::try_unfold(chunks, next).boxed()
}
