//! The snapshots of a local sandbox.

use async_trait::async_trait;

use super::Local;
use crate::local::protocol::Control;
use crate::local::snapshots::SnapshotRecord;
use crate::model::{Result, Sandbox, Snapshot, State, Verb};
use crate::provider::{Provider, Snapshots};

fn convert(SnapshotRecord { id, name, created_at }: SnapshotRecord) -> Snapshot {
    Snapshot { id, name, created_at: Some(created_at), size_bytes: None }
}

#[async_trait]
impl Snapshots for Local {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        Ok(self.store.snapshots(&sandbox.id)?.into_iter().map(convert).collect())
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let request = Control::TakeSnapshot { id: sandbox.id.clone(), name: name.map(String::from) };
        self.client.ask(&request).await.map(convert)
    }

    async fn delete_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        self.client.ask(&Control::DeleteSnapshot { id: sandbox.id.clone(), snapshot: id.into() }).await
    }

    async fn restore_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        self.client
            .ask::<()>(&Control::RestoreSnapshot { id: sandbox.id.clone(), snapshot: id.into() })
            .await?;
        if sandbox.state == State::Stopped { Ok(()) } else { self.apply(sandbox, Verb::Start).await }
    }
}
