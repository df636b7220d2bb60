//! Snapshots. A stopped sandbox is nothing but its current one, and every stop takes another.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use super::{SLOW_TIMEOUT, Vercel, wire};
use crate::model::{Error, Result, Sandbox, Snapshot, State};
use crate::provider::support::{every_page, wait_until};
use crate::provider::{Snapshots, unsupported};

#[async_trait]
impl Snapshots for Vercel {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        let ask = |cursor: Option<String>| async move {
            let request =
                self.client.page_request(&["v2", "sandboxes", "snapshots"], cursor.as_deref()).await?;
            let request = request.query("name", &sandbox.id);
            let page: wire::SnapshotListing = self.client.send(&request).await?.json()?;
            Ok((page.snapshots, page.pagination.next))
        };
        Ok(every_page(ask).await?.into_iter().filter_map(wire::Snapshot::into_model).collect())
    }

    /// This also stops the sandbox.
    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        if name.is_some() {
            return Err(unsupported("names for snapshots"));
        }
        let session = self.client.running_session(&sandbox.id).await?;
        let request = self.client.session_request(Method::POST, &session.id, &["snapshot"]).await?;
        let taken: wire::SnapshotResponse = self.client.send(&request.timeout(SLOW_TIMEOUT)).await?.json()?;
        // The snapshot exists whether or not this wait succeeds.
        let _ = self.await_stop(&sandbox.id).await;
        let snapshot = taken.snapshot.into_model();
        snapshot.ok_or_else(|| Error::Failed("Vercel says that the snapshot failed".into()))
    }

    async fn delete_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        let found = self.client.look_up(&sandbox.id).await?;
        if found.state() != State::Running && found.sandbox.current_snapshot_id.as_deref() == Some(id) {
            let problem = "that one holds the stopped sandbox's own files; start it first";
            return Err(Error::Invalid(problem.into()));
        }
        let request = self.client.request(Method::DELETE, &["v2", "sandboxes", "snapshots", id]).await?;
        self.client.send(&request).await.map(drop)
    }

    /// The stop comes first, since it makes its own snapshot the current one.
    async fn restore_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        let name = &sandbox.id;
        let found = self.client.look_up(name).await?;
        let was_running = found.state() == State::Running;
        if was_running {
            if let Some(limit) = found.sandbox.snapshot_limit()
                && found.sandbox.snapshots_when_stopped()
            {
                self.check_survives_one_more(sandbox, id, limit).await?;
            }
            self.stop(name).await?;
            self.await_stop(name).await?;
        }
        let request = self.client.sandbox_request(Method::PATCH, name).await?;
        match self.client.send(&request.json(json!({ "currentSnapshotId": id }))).await {
            Ok(_) if was_running => self.resume(name).await,
            Err(error) if was_running => Err(Error::Failed(format!("it was stopped, but then: {error}"))),
            outcome => outcome.map(drop),
        }
    }
}

impl Vercel {
    async fn check_survives_one_more(&self, sandbox: &Sandbox, id: &str, limit: usize) -> Result<()> {
        let snapshots = self.list_snapshots(sandbox).await?;
        let taken_at = snapshots.iter().find(|it| it.id == id).and_then(|it| it.created_at);
        if snapshots.iter().filter(|it| it.created_at >= taken_at).count() < limit {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "it keeps only its last {limit}, so stopping it would delete that one; \
             `sandbar create --snapshot ID` makes a new sandbox from it"
        )))
    }

    async fn await_stop(&self, name: &str) -> Result<()> {
        let has_stopped = || async {
            let state = self.client.look_up(name).await?.state();
            Ok((!matches!(state, State::Running | State::Stopping)).then_some(()))
        };
        let stopped = wait_until(SLOW_TIMEOUT, has_stopped).await?;
        stopped.ok_or_else(|| Error::Failed("it is still stopping".into()))
    }
}
