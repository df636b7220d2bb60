//! The growing delay between the attempts of anything that is repeated.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Doubles from `first` up to `longest`, for ever, in whole milliseconds and without jitter.
#[derive(Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    delays: ExponentialBackoff,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        let builder = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest);
        Self { first, longest, delays: builder.without_max_times().build() }
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.delays.next().unwrap_or(self.longest);
        // backon multiplies in `f32`, which would make twice 100 ms a few nanoseconds too long.
        Duration::from_millis((delay.as_secs_f64() * 1000.0).round() as u64)
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.first, self.longest);
    }
}
