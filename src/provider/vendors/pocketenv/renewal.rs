//! Keeping a sandbox on cloudflare awake while a shell is attached.
//!
//! Only a request restarts its idle timer. Traffic on an open socket does not, so it would lose its files mid-work.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::client::Client;
use crate::model::Result;
use crate::net::{PING_INTERVAL, SILENCE_LIMIT};
use crate::provider::{Connection, Output};

/// Leaves room for several that fail.
const RENEWALS_PER_SLEEP: i32 = 5;

/// How long a sandbox surely stays awake after its last shell was detached.
pub fn time_left(sleep_after: SignedDuration) -> SignedDuration {
    sleep_after - sleep_after / RENEWALS_PER_SLEEP
}

pub fn while_attached(
    mut shell: Connection,
    client: Arc<Client>,
    id: String,
    sleep_after: SignedDuration,
) -> Connection {
    let (connection, from_user, to_user) = Connection::pair(std::mem::take(&mut shell.attached));
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = shell.splice(from_user, to_user.clone()) => {}
            () = keep_renewing(&client, &id, sleep_after, &to_user) => {}
        }
    });
    connection
}

async fn keep_renewing(
    client: &Client,
    id: &str,
    sleep_after: SignedDuration,
    to_user: &mpsc::Sender<Output>,
) {
    let interval = sleep_after / RENEWALS_PER_SLEEP;
    let mut has_failed = false;
    loop {
        let began = Timestamp::now();
        sleep(interval.unsigned_abs()).await;
        // This machine was suspended. Unless the link proves alive, a request would boot an empty container.
        if Timestamp::now().duration_since(began) >= sleep_after {
            sleep(SILENCE_LIMIT + PING_INTERVAL).await;
        }
        let renewed = renew(client, id, interval).await;
        if has_failed && let Err(error) = &renewed {
            let warning = format!("cannot keep it awake, so it may sleep and lose its files: {error}");
            let _ = to_user.send(Output::Notice(warning)).await;
        }
        has_failed = renewed.is_err();
    }
}

async fn renew(client: &Client, id: &str, timeout: SignedDuration) -> Result<()> {
    let request = client.procedure("sandbox.exec", &[("id", id)], Some(json!({ "command": "true" }))).await?;
    client.send(&request.timeout(timeout.unsigned_abs())).await.map(drop)
}
