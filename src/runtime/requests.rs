//! What the dashboard asks of accounts. Each request is a task, and its answer an event.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::Events;
use crate::app::{EndpointUse, Event};
use crate::fleet::{Account, Fleet, Ticket, poll};
use crate::model::{Sandbox, SandboxKey, Spec, Verb};

/// Holding a key down must not send a request for every row that it passes.
const SELECTION_SETTLES: Duration = Duration::from_millis(150);

pub struct Requests {
    fleet: Arc<Fleet>,
    events: Events,
    tickets: HashMap<String, watch::Sender<Ticket>>,
    shown_endpoints: Option<AbortHandle>,
    pub tasks: JoinSet<()>,
}

impl Requests {
    /// Starts polling every account.
    pub fn new(fleet: Arc<Fleet>, events: Events) -> Self {
        let (mut tickets, mut tasks) = (HashMap::new(), JoinSet::new());
        for account in fleet.accounts().iter().cloned() {
            let ((sender, receiver), events) = (watch::channel(0), events.clone());
            tickets.insert(account.name.clone(), sender);
            tasks.spawn(async move {
                let report = |ticket, listing| {
                    _ = events.send(Event::Listed { account: account.name.clone(), ticket, listing })
                };
                poll(&account, receiver, report).await;
            });
        }
        Self { fleet, events, tickets, shown_endpoints: None, tasks }
    }

    fn ask<F>(&mut self, account: &str, request: impl FnOnce(Arc<Account>) -> F) -> Option<AbortHandle>
    where
        F: Future<Output = Event> + Send + 'static,
    {
        let (answer, events) = (request(self.fleet.account(account).ok()?.clone()), self.events.clone());
        Some(self.tasks.spawn(async move { _ = events.send(answer.await) }))
    }

    pub fn refresh(&self, account: &str, ticket: Ticket) {
        if let Some(tickets) = self.tickets.get(account) {
            tickets.send_replace(ticket);
        }
    }

    pub fn apply(&mut self, key: SandboxKey, sandbox: Sandbox, verb: Verb) {
        self.ask(&key.account.clone(), |account| async move {
            Event::Applied { result: account.apply(&sandbox, verb).await, key, sandbox: sandbox.into(), verb }
        });
    }

    pub fn create(&mut self, creation: u64, account: &str, spec: Spec) {
        self.ask(account, |account| async move {
            Event::Created {
                creation,
                result: account.create(&spec, &|_| {}).await.map(Box::new),
                account: account.name.clone(),
            }
        });
    }

    pub fn extend(&mut self, key: SandboxKey, name: String, by: SignedDuration) {
        self.ask(&key.account.clone(), |account| async move {
            Event::Extended { result: account.extend(&key.id, by).await, key, name }
        });
    }

    pub fn endpoints(&mut self, key: SandboxKey, sandbox: Sandbox, purpose: EndpointUse) {
        let task = self.ask(&key.account.clone(), |account| async move {
            if purpose == EndpointUse::Show {
                tokio::time::sleep(SELECTION_SETTLES).await;
            }
            Event::Endpoints { result: account.endpoints(&sandbox).await, key, purpose }
        });
        if purpose == EndpointUse::Show
            && let Some(outdated) = std::mem::replace(&mut self.shown_endpoints, task)
        {
            outdated.abort();
        }
    }
}
