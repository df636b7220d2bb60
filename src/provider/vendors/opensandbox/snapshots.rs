//! Snapshots, which the server takes in the background.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::OpenSandbox;
use super::client::{CHANGE_TIMEOUT, Client};
use super::wire::{FAST_SANDBOX_PREFIX, Status};
use crate::model::{Error, Result, Sandbox, Snapshot, abridge};
use crate::provider::Snapshots;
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

async fn get(client: &Client, id: &str) -> Result<Record> {
    client.read(&["snapshots", id], &[]).await
}

/// Whether a sandbox that starts from it must have the limits of its source.
pub async fn fixes_limits(client: &Client, id: &str) -> bool {
    let source = get(client, id).await.ok().and_then(|record| record.sandbox_id);
    source.is_some_and(|source| source.starts_with(FAST_SANDBOX_PREFIX))
}

#[async_trait]
impl Snapshots for OpenSandbox {
    /// One that failed or is unfinished holds nothing, and is left out.
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        let records: Vec<Record> =
            self.client.all("snapshots", &[("sandboxId", sandbox.id.as_str())]).await?;
        Ok(records.into_iter().filter(|record| record.status.state == "Ready").map(Snapshot::from).collect())
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let request = self.client.api.request(Method::POST, &["sandboxes", &sandbox.id, "snapshots"]).await?;
        let request = request.json(json!({ "name": name })).timeout(CHANGE_TIMEOUT);
        let mut record: Record = self.client.send(&request).await?.json()?;
        let is_settled = |record: &Record| record.status.state != "Creating";
        if !is_settled(&record) {
            let settling = || async { Ok(Some(get(&self.client, &record.id).await?).filter(is_settled)) };
            record = wait_until(READY_TIMEOUT, settling).await?.unwrap_or(record);
        }
        if record.status.state == "Ready" {
            return Ok(record.into());
        }
        let state = record.status.state.to_lowercase();
        let reason = record.status.message.map(|message| format!(": {message}")).unwrap_or_default();
        Err(Error::Failed(abridge(&format!("snapshot {} is {state}{reason}", record.id))))
    }

    async fn delete_snapshot(&self, _sandbox: &Sandbox, id: &str) -> Result<()> {
        self.client.change(Method::DELETE, &["snapshots", id]).await
    }
}
