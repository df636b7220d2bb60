//! Snapshots, which include every image that a sandbox can boot.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use super::super::{LIST_LAG, PAGE_SIZE, SNAPSHOT_TIMEOUT, snapshot_name};
use super::{V0, wire};
use crate::model::{Error, Result, Sandbox, Snapshot, abridge};
use crate::provider::Snapshots;
use crate::provider::support::{every_page, wait_until};

impl V0 {
    /// All that can be booted, or those taken of one sandbox.
    pub(super) async fn all_snapshots(&self, source: Option<&str>) -> Result<Vec<wire::Snapshot>> {
        let request = self.client.request(Method::GET, &["snapshots"]).await?.query("limit", PAGE_SIZE);
        let request = request.optional_query("sourceSandboxId", source);
        let ask = |number: Option<u32>| {
            let number = number.unwrap_or(1);
            let request = request.clone().query("page", number);
            async move {
                let page: wire::SnapshotPage = self.client.send(&request).await?.json()?;
                Ok((page.items, (f64::from(number) < page.total_pages).then_some(number + 1)))
            }
        };
        let mut snapshots = every_page(ask).await?;
        // An older server ignores the filter.
        snapshots.retain(|it| source.is_none() || it.source_sandbox_id.as_deref() == source);
        Ok(snapshots)
    }

    pub(super) async fn find_snapshot(&self, name: &str) -> Result<Option<wire::Snapshot>> {
        let request = self.client.request(Method::GET, &["snapshots", name]).await?;
        match self.client.api.http.send(&request).await? {
            response if response.status == 404 => Ok(None),
            response => self.client.accept(response)?.json().map(Some),
        }
    }
}

#[async_trait]
impl Snapshots for V0 {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        Ok(self.all_snapshots(Some(&sandbox.id)).await?.into_iter().map(Snapshot::from).collect())
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let name = snapshot_name(sandbox, name);
        // The server would notice only in the background, and the old one would pass for the new.
        if self.find_snapshot(&name).await?.is_some() {
            return Err(Error::Invalid(format!("there is a snapshot `{name}` already")));
        }
        // A running machine can be saved only with its memory, and a container only without.
        let with_memory = sandbox.memo.contains_key(wire::IS_VM);
        let request = self.client.request(Method::POST, &["sandbox", &sandbox.id, "snapshot"]).await?;
        self.client.send(&request.json(json!({ "name": name, "includeMemory": with_memory }))).await?;
        let is_over = || async {
            let state = self.client.get(&sandbox.id).await?.state;
            Ok((state.own_word() != Some("snapshotting")).then_some(()))
        };
        wait_until(SNAPSHOT_TIMEOUT, is_over).await?.ok_or(Error::OutcomeUnknown)?;
        match wait_until(LIST_LAG, || self.find_snapshot(&name)).await? {
            Some(wire::Snapshot { error_reason: Some(reason), .. }) => Err(Error::Failed(abridge(&reason))),
            Some(snapshot) => Ok(snapshot.into()),
            None => Err(Error::Failed("that was accepted, but no snapshot came of it".into())),
        }
    }

    async fn delete_snapshot(&self, _sandbox: &Sandbox, id: &str) -> Result<()> {
        self.client.send(&self.client.request(Method::DELETE, &["snapshots", id]).await?).await.map(drop)
    }
}
