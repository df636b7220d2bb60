//! Daytona runs two platforms, with separate sandboxes and unrelated protocols. One key usually opens both.

mod login;
mod terminal;
mod toolbox;
pub mod v0;
pub mod v2;

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{Page, Progress};
use crate::model::{Error, Result, Sandbox, State, clean};
use crate::net::Chunks;

const PAGE_SIZE: usize = 200;
const SIGNED_URL_SECONDS: u32 = 8 * 3600;
const CREATE_TIMEOUT: Duration = Duration::from_secs(90);
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(1800);
const LIST_LAG: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(500);
const LOG_POLL: Duration = Duration::from_secs(2);

/// One sandbox of an unexpected shape must not hide the others. `convert` leaves out those that are gone.
fn page<T: DeserializeOwned>(
    items: Vec<Value>,
    next: Option<String>,
    convert: fn(T) -> Option<Sandbox>,
) -> Page {
    let mut page = Page { next: next.filter(|cursor| !cursor.is_empty()), ..Page::default() };
    for item in items {
        let id = clean(item["id"].as_str().unwrap_or("one sandbox"));
        match serde_json::from_value(item) {
            Ok(sandbox) => page.sandboxes.extend(convert(sandbox)),
            Err(_) => page.problems.push(format!("{id} has an unexpected shape")),
        }
    }
    page
}

fn timestamp(text: &Option<String>) -> Option<Timestamp> {
    text.as_ref()?.parse().ok()
}

fn snapshot_name(sandbox: &Sandbox, name: Option<&str>) -> String {
    name.map_or_else(
        || format!("{}-{}", sandbox.name, Timestamp::now().strftime("%Y%m%d-%H%M%S")),
        String::from,
    )
}

/// Asks until there is an answer. `None` if there was none in time.
async fn poll<T, F: Future<Output = Result<Option<T>>>>(
    limit: Duration,
    ask: impl Fn() -> F,
) -> Result<Option<T>> {
    let asking = async {
        loop {
            match ask().await {
                Ok(Some(answer)) => return Ok(answer),
                Err(error) if !error.is_temporary() => return Err(error),
                _ => sleep(POLL).await,
            }
        }
    };
    timeout(limit, asking).await.ok().transpose()
}

/// Lists lag, and the next command will look for a new sandbox there.
async fn await_listed<F: Future<Output = Result<Page>>>(
    id: &str,
    progress: Progress<'_>,
    list: impl Fn() -> F,
) {
    progress("waiting for it to be listed");
    let find = || async { Ok(list().await?.sandboxes.iter().any(|it| it.id == id).then_some(())) };
    // The sandbox exists whatever the list says.
    let _ = poll(LIST_LAG, find).await;
}

fn check_running(sandbox: Sandbox) -> Result<Sandbox> {
    match sandbox.state {
        State::Running => Ok(sandbox),
        state => Err(Error::Failed(format!("it is {state}"))),
    }
}

/// For a log that is only handed out whole.
async fn log_by_polling<F>(follow: bool, read: impl Fn() -> F + Send + Sync + 'static) -> Result<Chunks>
where
    F: Future<Output = Result<Bytes>> + Send,
{
    let first = read().await?;
    let later = stream::try_unfold((first.clone(), read), |(shown, read)| async move {
        sleep(LOG_POLL).await;
        let log = read().await?;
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
