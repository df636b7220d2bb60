//! Retrying while a server cannot be reached, or answers only with temporary errors.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Backoff;
use crate::model::{Error, Result};

/// Half a minute without a network, and time for it to come back.
const LONGEST_OUTAGE: Duration = Duration::from_secs(45);
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(4);

/// Paces the attempts of something that is safe to repeat.
pub struct Outage {
    began: Option<Instant>,
    backoff: Backoff,
}

impl Default for Outage {
    fn default() -> Self {
        Self { began: None, backoff: Backoff::new(FIRST_DELAY, LONGEST_DELAY) }
    }
}

impl Outage {
    /// Sleeps until the next attempt is due. Gives the error back if another is pointless.
    pub async fn wait(&mut self, error: Error) -> Result<()> {
        let lasted = self.began.get_or_insert_with(Instant::now).elapsed();
        let demanded = error.retry_after().unwrap_or_default();
        if !error.is_temporary() || lasted + demanded > LONGEST_OUTAGE {
            return Err(error);
        }
        tracing::debug!(%error, "trying again");
        sleep(with_jitter(self.backoff.next_delay()).max(demanded)).await;
        Ok(())
    }

    /// After a success, so that the next failure begins a new outage.
    pub fn end(&mut self) {
        self.began = None;
        self.backoff.reset();
    }
}

/// Repeats `attempt` until it succeeds, fails for good, or has failed for too long.
pub async fn retry<T, F: Future<Output = Result<T>>>(mut attempt: impl FnMut() -> F) -> Result<T> {
    let mut outage = Outage::default();
    loop {
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) => outage.wait(error).await?,
        }
    }
}

/// Keeps clients that failed together from returning together.
pub fn with_jitter(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome, and how many seconds it took.
    async fn failing_for(seconds: u64, error: Error) -> (Result<()>, u64) {
        let began = Instant::now();
        let attempt = || async {
            if began.elapsed() < Duration::from_secs(seconds) { Err(error.clone()) } else { Ok(()) }
        };
        (retry(attempt).await, began.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn half_a_minute_is_ridden_out_and_a_whole_one_is_not() {
        let down = Error::Unreachable("down".into());
        assert_eq!(failing_for(30, down.clone()).await.0, Ok(()));
        assert_eq!(failing_for(60, down.clone()).await.0, Err(down));
    }

    #[tokio::test(start_paused = true)]
    async fn a_lasting_error_is_not_tried_again() {
        assert_eq!(failing_for(1, Error::NotFound).await, (Err(Error::NotFound), 0));
    }

    #[tokio::test(start_paused = true)]
    async fn the_time_that_a_server_names_is_waited_for() {
        let busy = |seconds| Error::Busy { reason: "busy".into(), retry_after: Duration::from_secs(seconds) };
        assert_eq!(failing_for(1, busy(20)).await, (Ok(()), 20));
        assert_eq!(failing_for(1, busy(600)).await, (Err(busy(600)), 0));
    }
}
