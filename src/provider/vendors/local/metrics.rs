//! Turns the CPU time that a sandbox has used into a rate, which takes two readings.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::local::Client;
use crate::local::protocol::{Control, Usage};
use crate::model::{Metrics, Result};

/// The kernel counts in hundredths of a second.
const SHORTEST_SPAN: Duration = Duration::from_millis(400);
const LONGEST_SPAN: Duration = Duration::from_secs(15);

struct Reading {
    id: String,
    at: Instant,
    usage: Usage,
}

#[derive(Default)]
pub struct Meter {
    last: Mutex<Option<Reading>>,
}

impl Meter {
    pub async fn measure(&self, client: &Client, id: &str) -> Result<Metrics> {
        let last = self.last.lock().take().filter(|last| last.id == id && last.at.elapsed() < LONGEST_SPAN);
        let before = match last {
            Some(last) => last,
            None => read(client, id).await?,
        };
        sleep_until(before.at + SHORTEST_SPAN).await;
        let after = read(client, id).await?;
        let busy_seconds = after.usage.cpu_seconds - before.usage.cpu_seconds;
        let metrics = Metrics {
            // A restart sets the count back.
            cpu_percent: (busy_seconds >= 0.0)
                .then(|| 100.0 * busy_seconds / (after.at - before.at).as_secs_f64()),
            memory_bytes: Some(after.usage.memory_bytes),
            ..Metrics::default()
        };
        *self.last.lock() = Some(after);
        Ok(metrics)
    }
}

async fn read(client: &Client, id: &str) -> Result<Reading> {
    let usage = client.ask_if_running(&Control::Measure { id: id.to_owned() }).await?;
    Ok(Reading { id: id.to_owned(), at: Instant::now(), usage: usage.ok_or_else(super::daemon_gone)? })
}
