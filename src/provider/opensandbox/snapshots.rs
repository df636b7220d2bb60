//! Snapshots, which the server takes in the background.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::server::{CHANGE_TIMEOUT, Server};
use super::wire::Status;
use crate::model::{Error, Result, Snapshot, clean};

const POLL: Duration = Duration::from_millis(500);
const READY_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    id: String,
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

pub async fn take(server: &Server, sandbox: &str, name: Option<&str>) -> Result<Snapshot> {
    let request = server.api.request(Method::POST, &["sandboxes", sandbox, "snapshots"]).await?;
    let mut record: Record =
        server.send(&request.json(json!({ "name": name })).timeout(CHANGE_TIMEOUT)).await?.json()?;
    let give_up = Instant::now() + READY_TIMEOUT;
    while record.status.state == "Creating" && Instant::now() < give_up {
        sleep(POLL).await;
        match server.read(&["snapshots", &record.id], &[]).await {
            Err(error) if error.is_temporary() => {}
            fresh => record = fresh?,
        }
    }
    if record.status.state == "Ready" {
        return Ok(record.into());
    }
    let reason = record.status.message.map(|message| format!(": {message}")).unwrap_or_default();
    Err(Error::Failed(clean(&format!(
        "snapshot {} is {}{reason}",
        record.id,
        record.status.state.to_lowercase()
    ))))
}
