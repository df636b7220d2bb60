//! Knowing when a sandbox is about to pause.
//!
//! envd never notices that a stream which was open during a pause has gone. It waits for that reader, and the
//! process stays silent after the resume. So every stream is closed first.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{sleep, timeout};
use url::form_urlencoded::byte_serialize;

use super::client::Client;
use super::wire::Detail;
use crate::config::create_private_folder;
use crate::model::{Error, Result};

const NOTICE_POLL: Duration = Duration::from_millis(250);
/// For every sandbar to see a notice, and for the closing of its streams to reach the sandbox.
const CLOSING_TIME: Duration = Duration::from_secs(1);
/// This long before the deadline, the server is asked whether it has moved.
const LAST_CHECK: SignedDuration = SignedDuration::from_secs(3);
/// A second more, because the server tells the time in whole seconds.
const IMMINENT: SignedDuration = SignedDuration::from_secs(4);
/// A sandbox that still runs this long after its deadline is not held to it.
const OVERDUE: SignedDuration = SignedDuration::from_secs(-10);
/// Another client may bring the deadline forward.
const CHECK_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
const CHECK_TIMEOUT: Duration = Duration::from_secs(1);

/// Ready when a sandbox's streams have to close, with the reason.
pub type Warning = BoxFuture<'static, Error>;

/// A locked file, which tells every sandbar on this machine that a sandbox is being paused.
pub struct Notice {
    path: PathBuf,
    _lock: File,
}

/// Has the sandbox's streams closed, and allows no new ones while the result lives.
pub async fn announce(client: &Client, id: &str) -> Result<Notice> {
    create_private_folder(&client.notice_folder)?;
    let path = notice_path(client, id);
    let post = move || {
        let file = File::create(&path)?;
        file.lock()?;
        Ok::<_, Error>(Notice { path, _lock: file })
    };
    let notice = tokio::task::spawn_blocking(post).await.map_err(std::io::Error::from)??;
    sleep(CLOSING_TIME).await;
    Ok(notice)
}

/// Fails if it is too late to open a stream.
pub fn watch(client: &Arc<Client>, detail: &Detail) -> Result<Warning> {
    let id = detail.listed.id.clone();
    let path = notice_path(client, &id);
    let is_announced = move || {
        File::open(&path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    };
    let left = detail.time_to_pause();
    if is_announced() || left.is_some_and(is_imminent) {
        return Err(about_to_pause());
    }
    let client = client.clone();
    let warning = async move {
        let announced = async {
            while !is_announced() {
                sleep(NOTICE_POLL).await;
            }
        };
        match left {
            Some(left) => tokio::select! {
                () = announced => {}
                () = await_deadline(&client, &id, left) => {}
            },
            None => announced.await,
        }
        about_to_pause()
    };
    Ok(warning.boxed())
}

fn notice_path(client: &Client, id: &str) -> PathBuf {
    let name: String = byte_serialize(id.as_bytes()).collect();
    client.notice_folder.join(format!("{name}.pausing"))
}

impl Drop for Notice {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Returns shortly before the deadline, wherever it has moved to by then.
async fn await_deadline(client: &Client, id: &str, mut left: SignedDuration) {
    while !is_imminent(left) {
        let began = Timestamp::now();
        let wait = if left > IMMINENT { CHECK_INTERVAL.min(left - LAST_CHECK) } else { CHECK_INTERVAL };
        sleep(wait.unsigned_abs()).await;
        left = match timeout(CHECK_TIMEOUT, client.detail(id)).await {
            // It has no time left if it has been paused already.
            Ok(Ok(detail)) => detail.time_to_pause().unwrap_or_default(),
            _ => left - Timestamp::now().duration_since(began),
        };
    }
}

fn is_imminent(left: SignedDuration) -> bool {
    (OVERDUE..=IMMINENT).contains(&left)
}

fn about_to_pause() -> Error {
    Error::Unreachable("the sandbox is about to pause".into())
}
