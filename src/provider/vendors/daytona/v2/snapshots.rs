//! Snapshots of a sandbox's files and memory.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use super::super::{SNAPSHOT_TIMEOUT, snapshot_name};
use super::client::every_page;
use super::{V2, wire};
use crate::model::{Error, Result, Sandbox, Snapshot, abridge};
use crate::provider::Snapshots;
use crate::provider::support::wait_until;

#[async_trait]
impl Snapshots for V2 {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        let search = |cursor| self.client.search("snapshots", Some(("sandbox_id", &sandbox.id)), cursor);
        let mut snapshots: Vec<wire::Snapshot> = every_page(search).await?;
        snapshots.retain(|it| it.sandbox_id.as_ref() == Some(&sandbox.id));
        Ok(snapshots.into_iter().map(Snapshot::from).collect())
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let request = self.client.request(Method::POST, &["sandboxes", &sandbox.id, "snapshots"]).await?;
        let request = request.json(json!({ "name": snapshot_name(sandbox, name) }));
        let wire::Reference { id, .. } = self.client.send(&request).await?.json()?;
        let settled = || async {
            let request = self.client.request(Method::GET, &["snapshots", &id]).await?;
            let snapshot: wire::Snapshot = self.client.send(&request).await?.json()?;
            match &*snapshot.status {
                "failed" => {
                    Err(Error::Failed(abridge(snapshot.error.as_deref().unwrap_or("the snapshot failed"))))
                }
                "ready" => Ok(Some(snapshot.into())),
                _ => Ok(None),
            }
        };
        wait_until(SNAPSHOT_TIMEOUT, settled).await?.ok_or(Error::OutcomeUnknown)
    }

    async fn delete_snapshot(&self, _sandbox: &Sandbox, id: &str) -> Result<()> {
        self.client.send(&self.client.request(Method::DELETE, &["snapshots", id]).await?).await.map(drop)
    }
}
