//! Following a log that is only handed out whole.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use crate::model::Result;
use crate::net::{Chunks, retry};

const POLL: Duration = Duration::from_secs(2);

pub async fn follow_log<F>(follow: bool, read: impl Fn() -> F + Send + Sync + 'static) -> Result<Chunks>
where
    F: Future<Output = Result<Bytes>> + Send,
{
    let first = read().await?;
    let later = stream::try_unfold((first.clone(), read), |(shown, read)| async move {
        sleep(POLL).await;
        let log = retry(&read).await?;
        Ok(Some((log.slice(overlap(&shown, &log)..), (log, read))))
    });
    let first = stream::iter([Ok(first)]);
    Ok(if follow { first.chain(later).boxed() } else { first.boxed() })
}

/// How much of `log` has been shown. It may have lost lines at its start.
fn overlap(shown: &[u8], log: &[u8]) -> usize {
    let mut line_starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', shown).map(|end| end + 1));
    line_starts.find(|&start| log.starts_with(&shown[start..])).map_or(0, |start| shown.len() - start)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_log_is_continued_where_it_was_left() {
        let logs = ["a\nb\nc", "a\nb\ncd\n", "b\nc\n", "x\n", ""];
        assert_eq!(logs.map(|log| super::overlap(b"a\nb\nc", log.as_bytes())), [5, 5, 3, 0, 0]);
    }
}
