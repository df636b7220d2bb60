//! Snapshots: the workspace as an archive, which the bridge hands out and takes back but does not keep.
//!
//! An archive comes from the sandbox, so it is never opened here.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::bridge::Bridge;
use crate::config::create_private_folder;
use crate::model::{Error, Result, Snapshot};
use crate::net::Request;

/// The bridge takes no larger one back.
const MAX_ARCHIVE_BYTES: usize = 32 << 20;
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    id: String,
    name: Option<String>,
    created_at: Timestamp,
    size_bytes: u64,
}

impl From<Saved> for Snapshot {
    fn from(Saved { id, name, created_at, size_bytes }: Saved) -> Self {
        Self { id, name, created_at: Some(created_at), size_bytes: Some(size_bytes) }
    }
}

fn archive_path(bridge: &Bridge, sandbox: &str, id: &str) -> PathBuf {
    bridge.ledger.folder(sandbox).join(format!("{id}.tar"))
}

pub async fn take(bridge: &Bridge, sandbox: &str, name: Option<&str>) -> Result<Snapshot> {
    let fetching = tokio::time::timeout(TRANSFER_TIMEOUT, fetch(bridge, sandbox)).await;
    let archive = fetching.map_err(|_| Error::Unreachable("the archive did not arrive in time".into()))??;
    let saved = Saved {
        id: uuid::Uuid::new_v4().to_string(),
        name: name.map(String::from),
        created_at: Timestamp::now(),
        size_bytes: archive.len() as u64,
    };
    let path = archive_path(bridge, sandbox, &saved.id);
    tokio::task::spawn_blocking(move || write_whole(&path, &archive)).await.map_err(io::Error::from)??;
    let snapshot = saved.clone().into();
    bridge.ledger.change(sandbox, move |record| record.snapshots.push(saved)).await?;
    Ok(snapshot)
}

async fn fetch(bridge: &Bridge, sandbox: &str) -> Result<Vec<u8>> {
    // A bucket keeps its own files, and restoring must not overwrite them.
    let buckets = bridge.ledger.record(sandbox)?.buckets;
    let inside: Vec<_> =
        buckets.iter().filter_map(|bucket| bucket.path.strip_prefix("/workspace/")).collect();
    let excludes = (!inside.is_empty()).then(|| inside.join(","));
    bridge.reach(sandbox).await?;
    let request =
        bridge.request(Method::POST, sandbox, &["persist"]).await?.optional_query("excludes", excludes);
    let (_, mut chunks) = bridge.api.http.download(&request, |response| bridge.parse_error(response)).await?;
    let mut archive = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        archive.extend_from_slice(&chunk);
        if archive.len() > MAX_ARCHIVE_BYTES {
            return Err(Error::Invalid(format!(
                "/workspace holds more than the {} MiB that the bridge can restore; `sandbar cp` takes any size",
                MAX_ARCHIVE_BYTES >> 20
            )));
        }
    }
    if archive.is_empty() {
        return Err(Error::Failed("the bridge sent an empty archive".into()));
    }
    Ok(archive)
}

fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    create_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Looks among the snapshots of all of this bridge's sandboxes.
pub async fn read(bridge: &Bridge, id: &str) -> Result<Bytes> {
    let records = bridge.ledger.records()?;
    let owner = records.iter().find(|(_, record)| record.snapshots.iter().any(|saved| saved.id == id));
    let Some((sandbox, _)) = owner else {
        return Err(Error::Invalid(format!(
            "there is no snapshot `{id}`; `sandbar snapshot ls` gives their ids"
        )));
    };
    let path = archive_path(bridge, sandbox, id);
    let archive = tokio::fs::read(&path).await;
    archive.map(Bytes::from).map_err(|error| Error::Failed(format!("{}: {error}", path.display())))
}

/// Unpacks it over the workspace of a container that is running.
pub async fn unpack(bridge: &Bridge, sandbox: &str, archive: Bytes) -> Result<()> {
    let request = bridge.request(Method::POST, sandbox, &["hydrate"]).await?.timeout(TRANSFER_TIMEOUT);
    let request =
        Request { body: Some(archive), ..request.header("content-type", "application/octet-stream")? };
    bridge.send(&request).await.map(drop)
}

pub async fn delete(bridge: &Bridge, sandbox: &str, id: &str) -> Result<()> {
    match tokio::fs::remove_file(archive_path(bridge, sandbox, id)).await {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
        _ => {}
    }
    let id = id.to_owned();
    bridge.ledger.change(sandbox, move |record| record.snapshots.retain(|saved| saved.id != id)).await
}
