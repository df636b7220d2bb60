//! Keeps one account's list fresh, at its own pace, for as long as anybody listens.

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::{Account, cache};
use crate::model::{Error, Result, Sandbox};
use crate::net::Backoff;

const FIRST_RETRY: Duration = Duration::from_secs(2);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);
/// While a sandbox is on its way to another state.
const EAGER_POLL: Duration = Duration::from_secs(3);
/// Added to each pause while the list is out of sight.
const UNWATCHED_PAUSE: Duration = Duration::from_secs(50);

/// Counts the requests for a fresh list. An answer carries the ticket that it began under.
pub type Ticket = u64;

#[derive(Debug)]
pub enum Listing {
    /// From the last run.
    Cached(Vec<Sandbox>),
    Began,
    Page(Vec<Sandbox>),
    /// On success, with what could not be read.
    Ended(Result<Vec<String>>),
}

pub struct Poller<'a, R> {
    pub account: &'a Account,
    pub cache_file: Option<PathBuf>,
    pub is_watched: watch::Receiver<bool>,
    pub report: R,
}

#[derive(Default)]
struct Memory {
    cached: Vec<cache::Row>,
    cache_problem: Option<String>,
    /// Not even the user's refresh comes before the time that the server named.
    limited_until: Option<Instant>,
}

impl<R: Fn(Ticket, Listing)> Poller<'_, R> {
    /// A new ticket abandons the listing under way and starts another at once.
    pub async fn run(mut self, mut tickets: watch::Receiver<Ticket>) {
        let mut memory = Memory::default();
        if let Some(file) = &self.cache_file {
            match cache::read(file).await {
                Ok(rows) => memory.cached = rows,
                Err(problem) => {
                    memory.cache_problem = Some(problem);
                    self.cache_file = None;
                }
            }
            let rows = memory.cached.iter().cloned().map(Sandbox::from).collect();
            (self.report)(*tickets.borrow(), Listing::Cached(rows));
        }
        loop {
            let ticket = *tickets.borrow_and_update();
            tokio::select! {
                never = self.keep_listing(ticket, &mut memory) => never,
                changed = tickets.changed() => if changed.is_err() { return },
            }
        }
    }

    async fn keep_listing(&mut self, ticket: Ticket, memory: &mut Memory) -> ! {
        let mut backoff = Backoff::new(FIRST_RETRY, SLOWEST_RETRY);
        loop {
            if let Some(until) = memory.limited_until {
                tokio::time::sleep_until(until).await;
            }
            let began = Instant::now();
            let mut rows = Vec::new();
            let mut is_changing = false;
            (self.report)(ticket, Listing::Began);
            let report = &self.report;
            let keeps_rows = self.cache_file.is_some();
            let deliver = |page: Vec<Sandbox>| {
                rows.extend(page.iter().filter(|_| keeps_rows).map(cache::Row::from));
                is_changing |= page.iter().any(|sandbox| sandbox.state.is_transitional());
                report(ticket, Listing::Page(page));
            };
            let mut outcome = self.account.each_page(deliver).await;
            for problems in outcome.iter_mut() {
                problems.extend(memory.cache_problem.clone());
            }
            if let Err(error) = &outcome {
                tracing::warn!(account = self.account.name, %error, "cannot list");
            }
            (self.report)(ticket, Listing::Ended(outcome.clone()));
            match outcome {
                Ok(_) => {
                    if let Some(file) = self.cache_file.clone().filter(|_| rows != memory.cached) {
                        memory.cached = rows.clone();
                        cache::write(file, rows);
                    }
                    backoff.reset();
                    self.pause(began.elapsed(), is_changing).await;
                }
                Err(
                    Error::RateLimited { retry_after: Some(wait) } | Error::Busy { retry_after: wait, .. },
                ) => {
                    memory.limited_until = Some(Instant::now() + wait.max(FIRST_RETRY));
                }
                Err(Error::Auth(_)) => sleep(SLOWEST_RETRY).await,
                Err(_) => sleep(backoff.next_delay()).await,
            }
        }
    }

    async fn pause(&mut self, listing_took: Duration, is_changing: bool) {
        let provider = &self.account.provider;
        if provider.announces_changes() {
            return provider.next_poll().await;
        }
        // However long the list, the account is left alone for two thirds of the time.
        let pace = if is_changing { EAGER_POLL } else { Duration::MAX };
        let _ = tokio::join!(timeout(pace, provider.next_poll()), sleep(2 * listing_took));
        let _ = timeout(UNWATCHED_PAUSE, self.is_watched.wait_for(|is_watched| *is_watched)).await;
    }
}
