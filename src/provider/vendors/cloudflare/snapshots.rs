//! Snapshots: the workspace as an archive, which the bridge hands out and takes back but does not keep.
//!
//! An archive comes from the sandbox, so it is never opened here.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::TryStreamExt;
use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::Cloudflare;
use super::client::Client;
use crate::config::create_private_folder;
use crate::model::{Error, Result, Sandbox, Snapshot};
use crate::provider::Snapshots;

/// The bridge takes no larger one back.
const MAX_ARCHIVE_BYTES: usize = 32 << 20;
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedSnapshot {
    id: String,
    name: Option<String>,
    created_at: Timestamp,
    size_bytes: u64,
}

impl From<SavedSnapshot> for Snapshot {
    fn from(SavedSnapshot { id, name, created_at, size_bytes }: SavedSnapshot) -> Self {
        Self { id, name, created_at: Some(created_at), size_bytes: Some(size_bytes) }
    }
}

#[async_trait]
impl Snapshots for Cloudflare {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        Ok(self.client.store.record(&sandbox.id)?.snapshots.into_iter().map(Snapshot::from).collect())
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let too_slow = |_| Error::Unreachable("the archive did not arrive in time".into());
        let fetching = self.client.fetch_archive(&sandbox.id);
        let archive = tokio::time::timeout(TRANSFER_TIMEOUT, fetching).await.map_err(too_slow)??;
        let saved = SavedSnapshot {
            id: uuid::Uuid::new_v4().to_string(),
            name: name.map(String::from),
            created_at: Timestamp::now(),
            size_bytes: archive.len() as u64,
        };
        let path = self.client.store.archive_path(&sandbox.id, &saved.id);
        let writing = tokio::task::spawn_blocking(move || write_atomically(&path, &archive));
        writing.await.map_err(io::Error::from)??;
        let snapshot = saved.clone().into();
        self.client.store.change(&sandbox.id, move |record| record.snapshots.push(saved)).await?;
        Ok(snapshot)
    }

    async fn delete_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        let store = &self.client.store;
        match tokio::fs::remove_file(store.archive_path(&sandbox.id, id)).await {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
        let id = id.to_owned();
        store.change(&sandbox.id, move |record| record.snapshots.retain(|saved| saved.id != id)).await
    }

    async fn restore_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        let archive = self.client.read_archive(id).await?;
        self.client.ensure_running(&sandbox.id).await?;
        self.client.unpack_archive(&sandbox.id, archive).await
    }
}

impl Client {
    async fn fetch_archive(&self, sandbox: &str) -> Result<Vec<u8>> {
        // A bucket keeps its own files, and restoring must not overwrite them.
        let buckets = self.store.record(sandbox)?.buckets;
        let inside: Vec<_> =
            buckets.iter().filter_map(|bucket| bucket.path.strip_prefix("/workspace/")).collect();
        let excludes = (!inside.is_empty()).then(|| inside.join(","));
        self.ensure_running(sandbox).await?;
        let request = self.request(Method::POST, sandbox, &["persist"]).await?;
        let request = request.optional_query("excludes", excludes);
        let (_, mut chunks) = self.api.http.download(&request, |response| self.parse_error(response)).await?;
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

    /// Looks among the snapshots of all of this bridge's sandboxes.
    pub async fn read_archive(&self, id: &str) -> Result<Bytes> {
        let records = self.store.records()?;
        let owner = records.iter().find(|(_, record)| record.snapshots.iter().any(|saved| saved.id == id));
        let unknown =
            || Error::Invalid(format!("there is no snapshot `{id}`; `sandbar snapshot ls` gives their ids"));
        let (sandbox, _) = owner.ok_or_else(unknown)?;
        let path = self.store.archive_path(sandbox, id);
        let archive = tokio::fs::read(&path).await;
        archive.map(Bytes::from).map_err(|error| Error::Failed(format!("{}: {error}", path.display())))
    }

    /// Unpacks it over the workspace of a container that is running.
    pub async fn unpack_archive(&self, sandbox: &str, archive: Bytes) -> Result<()> {
        let request = self.request(Method::POST, sandbox, &["hydrate"]).await?;
        self.upload(request.timeout(TRANSFER_TIMEOUT), archive).await
    }
}

fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    create_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
