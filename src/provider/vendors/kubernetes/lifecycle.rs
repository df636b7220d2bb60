//! Stopping, starting, extending and deleting. A sandbox that has a claim is extended and deleted through that.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::client::{CLAIMS, Client, SANDBOXES};
use super::describe::{CLAIM, CLAIM_UID, UID};
use super::{memo, wire};
use crate::model::{Error, Result, Sandbox, State};
use crate::provider::support::wait_until;

/// A pod that ignores its signal has half a minute to end.
const STOP_TIMEOUT: Duration = Duration::from_secs(120);
const NOTICE_TIMEOUT: Duration = Duration::from_secs(5);

async fn change(client: &Client, sandbox: &Sandbox, spec: Value) -> Result<()> {
    client.patch(SANDBOXES, &sandbox.id, memo(sandbox, UID)?, spec).await
}

async fn read(client: &Client, sandbox: &Sandbox) -> Result<wire::Sandbox> {
    client.read(SANDBOXES, &sandbox.id).await
}

pub async fn stop(client: &Client, sandbox: &Sandbox) -> Result<()> {
    change(client, sandbox, json!({ "operatingMode": "Suspended" })).await
}

pub async fn start(client: &Client, sandbox: &Sandbox) -> Result<()> {
    let current = read(client, sandbox).await?;
    let has_expired = current.spec.shutdown_time.is_some_and(|at| at <= Timestamp::now());
    // The controller never replaces a pod that has ended or is stuck, but a stop deletes it.
    if !current.is_suspended() && !has_expired {
        stop(client, sandbox).await?;
        let has_stopped =
            || async { Ok((read(client, sandbox).await?.state() == State::Stopped).then_some(())) };
        let stopped = wait_until(STOP_TIMEOUT, has_stopped).await?;
        stopped.ok_or_else(|| Error::Failed("its old pod has not gone, so it was left stopping".into()))?;
    }
    let ttl = current.metadata.annotations.ttl.and_then(|seconds| seconds.parse().ok());
    let renewed =
        ttl.and_then(|seconds| Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok());
    let deadline = renewed.max(current.spec.shutdown_time.filter(|_| !has_expired));
    change(client, sandbox, json!({ "operatingMode": "Running", "shutdownTime": deadline.map(wire::time) }))
        .await
}

pub async fn move_deadline(client: &Client, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
    let current = read(client, sandbox).await?;
    let deadline = sandbox.deadline.map(|deadline| deadline.at);
    if let Some(claim) = current.claim().filter(|_| current.spec.shutdown_time != deadline) {
        let spec = json!({ "lifecycle": { "shutdownTime": wire::time(to) } });
        return client.patch(CLAIMS, &claim.name, &claim.uid, spec).await;
    }
    change(client, sandbox, json!({ "shutdownTime": wire::time(to) })).await?;
    // Until the controller has noticed, it would look as if it were starting.
    let has_noticed = || async { Ok(read(client, sandbox).await?.ready_condition().map(drop)) };
    let _ = wait_until(NOTICE_TIMEOUT, has_noticed).await;
    Ok(())
}

pub async fn delete(client: &Client, sandbox: &Sandbox) -> Result<()> {
    if let Some(claim) = sandbox.memo.get(CLAIM) {
        match client.delete(CLAIMS, claim, memo(sandbox, CLAIM_UID)?).await {
            Err(Error::NotFound) => {}
            deleted => return deleted,
        }
    }
    client.delete(SANDBOXES, &sandbox.id, memo(sandbox, UID)?).await
}
