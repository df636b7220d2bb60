//! Checkpoints: copies of a sprite's disk, which only that sprite can go back to.

use std::time::Duration;

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Sprites;
use super::client::Client;
use super::wire::Event;
use crate::model::{Error, Result, Sandbox, Snapshot};
use crate::net::Request;
use crate::provider::Snapshots;

const CHANGE_TIMEOUT: Duration = Duration::from_secs(600);
/// Listed among the checkpoints, though it is the live disk.
const LIVE_DISK: &str = "Current";

#[derive(Deserialize)]
struct Checkpoint {
    id: String,
    create_time: Option<String>,
    comment: Option<String>,
    /// Empty when all is well.
    health: Option<String>,
}

impl From<Checkpoint> for Snapshot {
    fn from(Checkpoint { id, create_time, comment, health }: Checkpoint) -> Self {
        let damage = health.filter(|health| !health.is_empty()).map(|health| format!("(damaged: {health})"));
        let words: Vec<_> = comment.into_iter().chain(damage).filter(|text| !text.is_empty()).collect();
        let name = (!words.is_empty()).then(|| words.join(" "));
        Self { id, name, created_at: create_time.and_then(|text| text.parse().ok()), size_bytes: None }
    }
}

#[async_trait]
impl Snapshots for Sprites {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        let request = self.0.request(Method::GET, &[&sandbox.id, "checkpoints"]).await?;
        let listed: Option<Vec<Checkpoint>> = self.0.send(&request).await?.json()?;
        Ok(listed.into_iter().flatten().filter(|it| it.id != LIVE_DISK).map(Snapshot::from).collect())
    }

    /// The new id is told only in prose, so the list is compared with what it was.
    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let before = self.list_snapshots(sandbox).await?;
        let body = name.map_or(json!({}), |name| json!({ "comment": name }));
        run(&self.0, self.0.request(Method::POST, &[&sandbox.id, "checkpoint"]).await?.json(body)).await?;
        let is_new = |it: &Snapshot| !it.id.starts_with("auto-") && before.iter().all(|old| old.id != it.id);
        let new = self.list_snapshots(sandbox).await?.into_iter().filter(is_new);
        new.max_by_key(|it| (it.name.as_deref() == name, it.created_at)).ok_or(Error::OutcomeUnknown)
    }

    async fn restore_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        let request = self.0.request(Method::POST, &[&sandbox.id, "checkpoints", id, "restore"]).await?;
        if run(&self.0, request).await? { Ok(()) } else { Err(Error::OutcomeUnknown) }
    }
}

/// Returns whether the service said that it finished.
async fn run(client: &Client, request: Request) -> Result<bool> {
    let response = client.send(&request.timeout(CHANGE_TIMEOUT)).await?;
    let events: Vec<_> = Event::parse_lines(&response.body).collect();
    match events.iter().find_map(Event::error_message) {
        Some(message) => Err(Error::Failed(message)),
        None => Ok(events.iter().any(|event| event.kind == "complete")),
    }
}
