//! Checkpoints: copies of a sprite's disk, which only that sprite can go back to.

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::client::Client;
use super::wire::Event;
use crate::model::{Error, Result, Snapshot};
use crate::net::Request;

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

pub async fn list(client: &Client, sprite: &str) -> Result<Vec<Snapshot>> {
    let request = client.request(Method::GET, &[sprite, "checkpoints"]).await?;
    let listed: Option<Vec<Checkpoint>> = client.send(&request).await?.json()?;
    Ok(listed.into_iter().flatten().filter(|it| it.id != LIVE_DISK).map(Snapshot::from).collect())
}

/// The new id is told only in prose, so the list is compared with what it was.
pub async fn take(client: &Client, sprite: &str, name: Option<&str>) -> Result<Snapshot> {
    let before = list(client, sprite).await?;
    let body = name.map_or(json!({}), |name| json!({ "comment": name }));
    run(client, client.request(Method::POST, &[sprite, "checkpoint"]).await?.json(body)).await?;
    let is_new = |it: &Snapshot| !it.id.starts_with("auto-") && before.iter().all(|old| old.id != it.id);
    let new = list(client, sprite).await?.into_iter().filter(is_new);
    new.max_by_key(|it| (it.name.as_deref() == name, it.created_at)).ok_or(Error::OutcomeUnknown)
}

pub async fn restore(client: &Client, sprite: &str, id: &str) -> Result<()> {
    let request = client.request(Method::POST, &[sprite, "checkpoints", id, "restore"]).await?;
    if run(client, request).await? { Ok(()) } else { Err(Error::OutcomeUnknown) }
}

/// Returns whether the service said that it finished.
async fn run(client: &Client, request: Request) -> Result<bool> {
    let events: Vec<_> = Event::all_in(&client.send(&request.timeout(CHANGE_TIMEOUT)).await?.body).collect();
    match events.iter().find_map(Event::error_body) {
        Some(error_body) => Err(Error::Failed(error_body)),
        None => Ok(events.iter().any(|event| event.kind == "complete")),
    }
}
