//! Snapshots, which are images with tags of our own. A snapshot's id is its tag, which starts with its
//! container's short id.

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use super::images::{self, Image, SLOW_TIMEOUT};
use super::{Docker, VERB_TIMEOUT};
use crate::model::{Error, Result, Sandbox, Snapshot, check_name, clean};
use crate::provider::Snapshots;

/// Under `localhost`, no engine looks for a missing one in a public registry.
const SNAPSHOTS: &str = "localhost/sandbar-snapshot";
const SHORT_ID_LENGTH: usize = 12;
/// Starts the tag of a snapshot that has no name, and can start no name.
const UNNAMED: char = '_';

#[async_trait]
impl Snapshots for Docker {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        let images: Vec<Image> = self.client.read(&["images", "json"]).await?;
        let prefix = tag_prefix(&sandbox.id);
        let mut snapshots = Vec::new();
        for image in &images {
            for reference in image.repo_tags.iter().flatten() {
                if let Some((SNAPSHOTS, id)) = reference.split_once(':')
                    && let Some(name) = id.strip_prefix(&prefix)
                {
                    snapshots.push(Snapshot {
                        id: id.to_owned(),
                        name: (!name.starts_with(UNNAMED)).then(|| name.to_owned()),
                        created_at: image.created.and_then(|seconds| Timestamp::from_second(seconds).ok()),
                        size_bytes: image.size,
                    });
                }
            }
        }
        Ok(snapshots)
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let name = match name {
            Some(name) => check_name(name).map_err(Error::Invalid)?.to_owned(),
            None => format!("{UNNAMED}{:08x}", fastrand::u32(..)),
        };
        let id = format!("{}{name}", tag_prefix(&sandbox.id));
        // A commit would move the tag, and the older snapshot would be lost.
        if images::inspect(&self.client, &reference(&id)?).await?.is_some() {
            return Err(Error::Invalid(format!("it has a snapshot named `{name}` already")));
        }
        let request = self.client.request(Method::POST, &["commit"]).await?.query("container", &sandbox.id);
        let request = request.query("repo", SNAPSHOTS).query("tag", &id).query("pause", true);
        self.client.send(&request.timeout(SLOW_TIMEOUT).json(json!({}))).await?;
        let snapshots = self.list_snapshots(sandbox).await?;
        snapshots.into_iter().find(|snapshot| snapshot.id == id).ok_or(Error::OutcomeUnknown)
    }

    async fn delete_snapshot(&self, _sandbox: &Sandbox, id: &str) -> Result<()> {
        let request = self.client.request(Method::DELETE, &images::path(&reference(id)?)).await?;
        self.client.send(&request.timeout(VERB_TIMEOUT)).await.map(drop)
    }
}

pub fn reference(id: &str) -> Result<String> {
    if id.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character)) {
        Ok(format!("{SNAPSHOTS}:{id}"))
    } else {
        Err(Error::Invalid(format!("there is no snapshot `{}`", clean(id))))
    }
}

fn tag_prefix(container: &str) -> String {
    container.chars().take(SHORT_ID_LENGTH).chain(['-']).collect()
}
