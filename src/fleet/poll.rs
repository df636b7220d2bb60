//! Keeps one account's list fresh, at its own pace, for as long as anybody listens.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::Account;
use crate::model::{Error, Result, Sandbox};

const FIRST_RETRY: Duration = Duration::from_secs(2);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

/// Counts the requests for a fresh list. An answer carries the ticket that it began under.
pub type Ticket = u64;

#[derive(Debug)]
pub enum Listing {
    Began,
    Page(Vec<Sandbox>),
    /// On success, with what could not be read.
    Ended(Result<Vec<String>>),
}

/// A new ticket abandons the listing under way and starts another at once.
pub async fn poll(account: &Account, mut tickets: watch::Receiver<Ticket>, report: impl Fn(Ticket, Listing)) {
    loop {
        let ticket = *tickets.borrow_and_update();
        tokio::select! {
            never = keep_listing(account, |listing| report(ticket, listing)) => never,
            changed = tickets.changed() => if changed.is_err() { return },
        }
    }
}

async fn keep_listing(account: &Account, report: impl Fn(Listing)) -> ! {
    let mut retry = FIRST_RETRY;
    loop {
        report(Listing::Began);
        let outcome = account.each_page(|page| report(Listing::Page(page))).await;
        report(Listing::Ended(outcome.clone()));
        match outcome {
            Ok(_) => {
                retry = FIRST_RETRY;
                account.provider.next_poll().await;
            }
            Err(Error::RateLimited { retry_after: Some(wait) }) => sleep(wait.max(retry)).await,
            Err(Error::Auth(_)) => sleep(SLOWEST_RETRY).await,
            Err(_) => {
                sleep(retry).await;
                retry = SLOWEST_RETRY.min(retry * 2);
            }
        }
    }
}
