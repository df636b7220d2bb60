//! Backups of one folder, which serve as snapshots.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::xrpc::Xrpc;
use crate::model::{Error, Result, Sandbox, Snapshot};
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
pub async fn list(xrpc: &Xrpc, sandbox: &Sandbox) -> Result<Vec<Backup>> {
    #[derive(Deserialize)]
    struct Listing {
        backups: Vec<Backup>,
    }
    let Listing { mut backups } = xrpc.query("sandbox.getBackups", &[("id", &sandbox.id)]).await?;
    backups.retain(|backup| backup.expires_at.is_none_or(|at| at > Timestamp::now()));
    Ok(backups)
}

/// The call only queues the work, and names no id, so the new row has to be waited for.
pub async fn take(xrpc: &Xrpc, sandbox: &Sandbox, name: Option<&str>) -> Result<Backup> {
    // A stopped sandbox would be booted, and its empty folder saved.
    sandbox.check_usable(true)?;
    let older = list(xrpc, sandbox).await?;
    let mut body = json!({ "directory": WORKSPACE });
    if let Some(name) = name {
        body["description"] = name.into();
    }
    xrpc.call("sandbox.createBackup", &[("id", &sandbox.id)], Some(body)).await?;
    let is_new = |backup: &Backup| {
        backup.description.as_deref() == name && older.iter().all(|old| old.id != backup.id)
    };
    let queued =
        wait_until(QUEUE_TIMEOUT, || async { Ok(list(xrpc, sandbox).await?.into_iter().find(is_new)) });
    queued.await?.ok_or_else(|| {
        Error::Failed(
            "the backup is queued, but has not appeared; do not rely on it until it is listed".into(),
        )
    })
}

pub async fn restore(xrpc: &Xrpc, sandbox: &Sandbox, id: &str) -> Result<()> {
    sandbox.check_usable(true)?;
    // The call names no sandbox: another one's backup would overwrite that other one.
    if list(xrpc, sandbox).await?.iter().all(|backup| backup.id != id) {
        return Err(Error::Invalid(format!("it has no backup `{id}`")));
    }
    xrpc.call("sandbox.restoreBackup", &[], Some(json!({ "backupId": id }))).await.map(drop)
}
