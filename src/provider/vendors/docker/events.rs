//! The engine's event stream, as the sign that the list has changed.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use reqwest::Method;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::client::Client;
use crate::model::Result;
use crate::net::Chunks;

/// Podman says `remove` for Docker's `destroy`, and filters on `died`. Commands change no row.
const CHANGES: [&str; 11] =
    ["create", "start", "restart", "pause", "unpause", "die", "died", "stop", "destroy", "remove", "rename"];
/// One verb causes several events, and some come just before the change shows.
const DEBOUNCE: Duration = Duration::from_millis(150);
/// In case the stream has died unnoticed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_WITHOUT_EVENTS: Duration = Duration::from_secs(3);

/// The stream stays open while the list is read, so that no change falls in between.
#[derive(Default)]
pub struct Events(Mutex<Option<Chunks>>);

impl Events {
    pub async fn changed(&self, client: &Client) {
        let mut stream = self.0.lock().await;
        let Some(events) = &mut *stream else {
            // Something may have happened before it opened, so the list is read once more.
            *stream = subscribe(client).await.ok();
            return sleep(if stream.is_some() { DEBOUNCE } else { POLL_WITHOUT_EVENTS }).await;
        };
        let mut next = timeout(IDLE_TIMEOUT, events.next()).await.ok();
        sleep(DEBOUNCE).await;
        while let Some(Some(Ok(_))) = next {
            next = events.next().now_or_never();
        }
        if next.is_some() {
            *stream = None;
            sleep(POLL_WITHOUT_EVENTS).await;
        }
    }
}

async fn subscribe(client: &Client) -> Result<Chunks> {
    let filters = json!({ "type": ["container"], "event": CHANGES });
    let request = client.request(Method::GET, &["events"]).await?.query("filters", filters);
    Ok(client.download(&request).await?.1)
}
