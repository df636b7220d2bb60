//! The platform's log of a sandbox, such as the start and end of processes. Following it is polling.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::Deserialize;

use super::client::Client;
use crate::model::{Result, clean};
use crate::net::{Chunks, Outage};

/// The most that the server gives at once.
const PAGE_SIZE: usize = 1000;
const POLL_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Listing {
    logs: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    timestamp: Timestamp,
    #[serde(default)]
    level: String,
    #[serde(default)]
    message: String,
    fields: Option<BTreeMap<String, String>>,
}

impl Entry {
    fn line(&self) -> String {
        let fields = self.fields.iter().flatten().map(|(name, value)| format!(" {name}={value}"));
        let fields: String = fields.collect();
        clean(&format!("{:.3} {} {}{fields}", self.timestamp, self.level, self.message)) + "\n"
    }
}

struct Reader {
    client: Arc<Client>,
    id: String,
    newest: Option<Timestamp>,
}

impl Reader {
    /// The latest entries at first, and after that those since.
    async fn unseen(&mut self) -> Result<Bytes> {
        let request =
            self.client.get(&["v2", "sandboxes", &self.id, "logs"]).await?.query("limit", PAGE_SIZE);
        let request = match self.newest {
            Some(newest) => request.query("direction", "forward").query("cursor", newest.as_millisecond()),
            None => request.query("direction", "backward"),
        };
        let listing: Listing = self.client.send_about_sandbox(&request).await?.json()?;
        let mut entries = listing.logs.unwrap_or_default();
        // The cursor is coarser than the entries' times, so the last few come again.
        entries.retain(|entry| Some(entry.timestamp) > self.newest);
        entries.sort_by_key(|entry| entry.timestamp);
        self.newest = entries.last().map(|entry| entry.timestamp).or(self.newest);
        Ok(entries.iter().map(Entry::line).collect::<String>().into())
    }

    async fn await_more(mut self) -> Result<Option<(Bytes, Self)>> {
        let mut outage = Outage::default();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            match self.unseen().await {
                Ok(lines) if lines.is_empty() => outage.end(),
                Ok(lines) => return Ok(Some((lines, self))),
                Err(error) => outage.wait(error).await?,
            }
        }
    }
}

pub async fn read(client: Arc<Client>, id: String, follow: bool) -> Result<Chunks> {
    let mut reader = Reader { client, id, newest: None };
    let recent = stream::iter([Ok(reader.unseen().await?)]);
    let later = stream::try_unfold(reader, Reader::await_more);
    Ok(if follow { recent.chain(later).boxed() } else { recent.boxed() })
}
