//! Backups of one folder, which serve as snapshots.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::Pocketenv;
use super::client::Client;
use crate::model::{Error, Result, Sandbox, Snapshot};
use crate::provider::Snapshots;
use crate::provider::support::wait_until;

const WORKSPACE: &str = "/workspace";
const QUEUE_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    pub id: String,
    pub directory: String,
    description: Option<String>,
    created_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
}

impl From<Backup> for Snapshot {
    fn from(Backup { id, description, created_at, .. }: Backup) -> Self {
        Self { id, name: description, created_at, ..Self::default() }
    }
}

/// Rows outlive their backups, so those that have expired are left out.
pub async fn list(client: &Client, sandbox: &Sandbox) -> Result<Vec<Backup>> {
    #[derive(Deserialize)]
    struct Listing {
        backups: Vec<Backup>,
    }
    let Listing { mut backups } = client.query("sandbox.getBackups", &[("id", &sandbox.id)]).await?;
    backups.retain(|backup| backup.expires_at.is_none_or(|at| at > Timestamp::now()));
    Ok(backups)
}

#[async_trait]
impl Snapshots for Pocketenv {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        Ok(list(&self.client, sandbox).await?.into_iter().map(Snapshot::from).collect())
    }

    /// The call only queues the work, and names no id, so the new row has to be waited for.
    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        // A stopped sandbox would be booted, and its empty folder saved.
        sandbox.check_usable(true)?;
        let older = list(&self.client, sandbox).await?;
        let mut body = json!({ "directory": WORKSPACE });
        if let Some(name) = name {
            body["description"] = name.into();
        }
        self.client.call("sandbox.createBackup", &[("id", &sandbox.id)], Some(body)).await?;
        let is_new = |backup: &Backup| {
            backup.description.as_deref() == name && older.iter().all(|old| old.id != backup.id)
        };
        let appeared = || async { Ok(list(&self.client, sandbox).await?.into_iter().find(is_new)) };
        let backup = wait_until(QUEUE_TIMEOUT, appeared).await?;
        let problem = "the backup is queued, but has not appeared; do not rely on it until it is listed";
        backup.map(Snapshot::from).ok_or_else(|| Error::Failed(problem.into()))
    }

    async fn delete_snapshot(&self, _sandbox: &Sandbox, _id: &str) -> Result<()> {
        Err(Error::Invalid("Pocketenv cannot delete a backup; each expires by itself".into()))
    }

    async fn restore_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        sandbox.check_usable(true)?;
        // The call names no sandbox: another one's backup would overwrite that other one.
        if list(&self.client, sandbox).await?.iter().all(|backup| backup.id != id) {
            return Err(Error::Invalid(format!("it has no backup `{id}`")));
        }
        self.client.call("sandbox.restoreBackup", &[], Some(json!({ "backupId": id }))).await
    }
}
