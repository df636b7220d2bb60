//! One task for each account, which keeps its list fresh.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Events;
use crate::app::Event;
use crate::fleet::{Fleet, Poller, Ticket};

pub struct Pollers {
    fleet: Arc<Fleet>,
    events: Events,
    tickets: HashMap<String, watch::Sender<Ticket>>,
    is_watched: watch::Sender<bool>,
    pub tasks: JoinSet<()>,
}

impl Pollers {
    /// Starts polling every account.
    pub fn new(fleet: Arc<Fleet>, events: Events) -> Self {
        let is_watched = watch::Sender::new(true);
        let mut pollers = Self { fleet, events, tickets: HashMap::new(), is_watched, tasks: JoinSet::new() };
        for account in pollers.fleet.accounts() {
            pollers.poll(&account.name);
        }
        pollers
    }

    pub fn poll(&mut self, account: &str) {
        let Ok(account) = self.fleet.account(account) else { return };
        let (sender, tickets) = watch::channel(0);
        let events = self.events.clone();
        let is_watched = self.is_watched.subscribe();
        self.tickets.insert(account.name.clone(), sender);
        self.tasks.spawn(async move {
            let name = &account.name;
            let report = |ticket, listing| _ = events.send(Event::Listed(name.clone(), ticket, listing));
            let poller = Poller { account: &account, cache_file: account.cache_file(), is_watched, report };
            poller.run(tickets).await;
        });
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
