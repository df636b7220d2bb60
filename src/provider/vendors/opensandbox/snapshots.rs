//! Snapshots, which the server takes in the background.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::server::{CHANGE_TIMEOUT, Server};
use super::wire::{FAST_SANDBOX_PREFIX, Status};
use crate::model::{Error, Result, Snapshot, abridge};
use crate::provider::support::wait_until;

const READY_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    id: String,
    sandbox_id: Option<String>,
    name: Option<String>,
    status: Status,
    created_at: Option<Timestamp>,
}

impl From<Record> for Snapshot {
    fn from(Record { id, name, created_at, .. }: Record) -> Self {
        Self { id, name, created_at, size_bytes: None }
    }
}

/// One that failed or is unfinished holds nothing, and is left out.
pub async fn list(server: &Server, sandbox: &str) -> Result<Vec<Snapshot>> {
    let records: Vec<Record> = server.all("snapshots", &[("sandboxId", sandbox)]).await?;
    Ok(records.into_iter().filter(|record| record.status.state == "Ready").map(Snapshot::from).collect())
}

async fn get(server: &Server, id: &str) -> Result<Record> {
    server.read(&["snapshots", id], &[]).await
}

/// Whether a sandbox that starts from it must have the limits of its source.
pub async fn fixes_limits(server: &Server, id: &str) -> bool {
    let source = get(server, id).await.ok().and_then(|record| record.sandbox_id);
    source.is_some_and(|source| source.starts_with(FAST_SANDBOX_PREFIX))
}

pub async fn take(server: &Server, sandbox: &str, name: Option<&str>) -> Result<Snapshot> {
    let request = server.api.request(Method::POST, &["sandboxes", sandbox, "snapshots"]).await?;
    let mut record: Record =
        server.send(&request.json(json!({ "name": name })).timeout(CHANGE_TIMEOUT)).await?.json()?;
    let is_settled = |record: &Record| record.status.state != "Creating";
    if !is_settled(&record) {
        let settling = || async { Ok(Some(get(server, &record.id).await?).filter(is_settled)) };
        record = wait_until(READY_TIMEOUT, settling).await?.unwrap_or(record);
    }
    if record.status.state == "Ready" {
        return Ok(record.into());
    }
    let reason = record.status.message.map(|message| format!(": {message}")).unwrap_or_default();
    Err(Error::Failed(abridge(&format!(
        "snapshot {} is {}{reason}",
        record.id,
        record.status.state.to_lowercase()
    ))))
}
