//! Waiting for something that a server only tells when it is asked.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::model::Result;
use crate::net::{Backoff, retry};

const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(2);

/// Asks until there is an answer, through any short outage. `None` if there was none in time.
pub async fn wait_until<T, F: Future<Output = Result<Option<T>>>>(
    limit: Duration,
    mut ask: impl FnMut() -> F,
) -> Result<Option<T>> {
    let asking = async {
        let mut backoff = Backoff::new(FIRST_POLL, SLOWEST_POLL);
        loop {
            if let Some(answer) = retry(&mut ask).await? {
                return Ok(answer);
            }
            sleep(backoff.next_delay()).await;
        }
    };
    timeout(limit, asking).await.ok().transpose()
}
