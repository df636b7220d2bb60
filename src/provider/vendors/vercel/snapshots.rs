//! Snapshots. A stopped sandbox is nothing but its current one, and every stop takes another.

use reqwest::Method;
use serde_json::json;

use super::{SLOW_CALL, Vercel, wire};
use crate::model::{Error, Result, Snapshot, State};
use crate::provider::support::{every_page, wait_until};

impl Vercel {
    pub(super) async fn list_snapshots(&self, name: &str) -> Result<Vec<Snapshot>> {
        let ask = |cursor: Option<String>| async move {
            let request =
                self.client.page_request(&["v2", "sandboxes", "snapshots"], cursor.as_deref()).await?;
            let page: wire::SnapshotListing = self.client.send(&request.query("name", name)).await?.json()?;
            Ok((page.snapshots, page.pagination.next))
        };
        Ok(every_page(ask).await?.into_iter().filter_map(wire::Snapshot::into_model).collect())
    }

    pub(super) async fn snapshot_and_stop(&self, name: &str) -> Result<Snapshot> {
        let session = self.client.look_up_running(name).await?.session;
        let request = self.client.session_request(Method::POST, &session.id, &["snapshot"]).await?;
        let taken: wire::Taken = self.client.send(&request.timeout(SLOW_CALL)).await?.json()?;
        // The snapshot exists whether or not this wait succeeds.
        let _ = self.await_stop(name).await;
        taken
            .snapshot
            .into_model()
            .ok_or_else(|| Error::Failed("Vercel says that the snapshot failed".into()))
    }

    pub(super) async fn discard_snapshot(&self, name: &str, id: &str) -> Result<()> {
        let found = self.client.look_up(name).await?;
        if found.state() != State::Running && found.sandbox.current_snapshot_id.as_deref() == Some(id) {
            return Err(Error::Invalid(
                "that one holds the stopped sandbox's own files; start it first".into(),
            ));
        }
        let request = self.client.request(Method::DELETE, &["v2", "sandboxes", "snapshots", id]).await?;
        self.client.send(&request).await.map(drop)
    }

    /// The stop comes first, since it makes its own snapshot the current one.
    pub(super) async fn roll_back(&self, name: &str, id: &str) -> Result<()> {
        let found = self.client.look_up(name).await?;
        let was_running = found.state() == State::Running;
        if was_running {
            if let Some(limit) = found.sandbox.snapshot_limit()
                && found.sandbox.snapshots_when_stopped()
            {
                self.check_survives_one_more(name, id, limit).await?;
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

    async fn check_survives_one_more(&self, name: &str, id: &str, limit: usize) -> Result<()> {
        let snapshots = self.list_snapshots(name).await?;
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
        wait_until(SLOW_CALL, has_stopped).await?.ok_or_else(|| Error::Failed("it is still stopping".into()))
    }
}
