//! One task for each account whose list is needed, which keeps that list fresh.

use std::collections::HashMap;

use tokio::sync::watch;

use super::{Event, Events};
use crate::fleet::{Fleet, Listing, Poller, Ticket};
use crate::ops::catch_panic;
use crate::session::{self, Sessions};

pub struct Pollers {
    events: Events,
    /// Dropping one ends its task.
    tickets: HashMap<String, watch::Sender<Ticket>>,
    is_watched: watch::Sender<bool>,
}

impl Pollers {
    pub fn new(events: Events) -> Self {
        Self { events, tickets: HashMap::new(), is_watched: watch::Sender::new(true) }
    }

    /// Polls every account while a dashboard is open, and otherwise only those with a link, or with work to rescue.
    pub fn follow(&mut self, sessions: &mut Sessions, fleet: &Fleet) {
        let mut unneeded = Vec::new();
        for status in sessions.inventory.accounts() {
            let name = &status.account;
            if sessions.viewer_count() == 0 && !sessions.needs_account(name) {
                unneeded.extend(self.tickets.remove(name).map(|_| name.clone()));
            } else if !self.tickets.contains_key(name) {
                self.start(name, status.ticket, fleet);
            }
        }
        for account in unneeded {
            sessions.inventory.forget(&account);
        }
    }

    fn start(&mut self, account: &str, ticket: Ticket, fleet: &Fleet) {
        let Ok(account) = fleet.account(account) else { return };
        let (sender, mut tickets) = watch::channel(ticket);
        let events = self.events.clone();
        let is_watched = self.is_watched.subscribe();
        self.tickets.insert(account.name.clone(), sender);
        tokio::spawn(async move {
            let report = |ticket, listing| {
                let _ = events.send(Event::Sessions(session::Event::Listed(
                    account.name.clone(),
                    ticket,
                    listing,
                )));
            };
            // After a panic it waits for the user to refresh.
            loop {
                let is_watched = is_watched.clone();
                let poller =
                    Poller { account: &account, cache_file: account.cache_file(), is_watched, report };
                let Err(error) = catch_panic(poller.run(tickets.clone())).await else { break };
                report(*tickets.borrow_and_update(), Listing::Ended(Err(error)));
                if tickets.changed().await.is_err() {
                    break;
                }
            }
        });
    }

    pub fn stop_all(&mut self) {
        self.tickets.clear();
    }

    pub fn set_watched(&self, is_watched: bool) {
        self.is_watched.send_if_modified(|was| std::mem::replace(was, is_watched) != is_watched);
    }

    pub fn refresh(&self, account: &str, ticket: Ticket) {
        if let Some(tickets) = self.tickets.get(account) {
            tickets.send_replace(ticket);
        }
    }
}
