//! What the dashboard asks of accounts. Each request is a task, and its answer an event.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::SignedDuration;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Events;
use crate::app::Event;
use crate::app::accounts::NewAccount;
use crate::app::inventory::Feed;
use crate::app::snapshots::SnapshotOrder;
use crate::config::{Folders, Preset};
use crate::fleet::{Account, Fleet, Login, Poller, SnapshotVerb, Ticket};
use crate::model::{Error, Sandbox, SandboxKey, Spec, Verb, clean};

pub struct Requests {
    fleet: Arc<Fleet>,
    events: Events,
    tickets: HashMap<String, watch::Sender<Ticket>>,
    folders: Folders,
    is_watched: watch::Sender<bool>,
    creations: HashMap<u64, CancellationToken>,
    pub tasks: JoinSet<()>,
}

impl Requests {
    /// Starts polling every account.
    pub fn new(fleet: Arc<Fleet>, folders: Folders, events: Events) -> Self {
        let (accounts, is_watched) = (fleet.accounts(), watch::Sender::new(true));
        let (tickets, creations, tasks) = Default::default();
        let mut requests = Self { fleet, folders, events, tickets, is_watched, creations, tasks };
        accounts.iter().for_each(|account| requests.poll(&account.name));
        requests
    }

    pub fn poll(&mut self, account: &str) {
        let Ok(account) = self.fleet.account(account) else { return };
        let ((sender, tickets), events, is_watched) =
            (watch::channel(0), self.events.clone(), self.is_watched.subscribe());
        self.tickets.insert(account.name.clone(), sender);
        self.tasks.spawn(async move {
            let report = |ticket, listing| {
                _ = events.send(Event::Listed { account: account.name.clone(), ticket, listing })
            };
            Poller { account: &account, cache_file: account.cache_file(), is_watched, report }
                .run(tickets)
                .await;
        });
    }

    pub fn set_watched(&self, is_watched: bool) {
        self.is_watched.send_if_modified(|was| std::mem::replace(was, is_watched) != is_watched);
    }

    fn ask<F>(&mut self, account: &str, request: impl FnOnce(Arc<Account>) -> F)
    where
        F: Future<Output = Event> + Send + 'static,
    {
        let Ok(account) = self.fleet.account(account) else { return };
        let (answer, events) = (request(account), self.events.clone());
        self.tasks.spawn(async move { _ = events.send(answer.await) });
    }

    pub fn refresh(&self, account: &str, ticket: Ticket) {
        if let Some(tickets) = self.tickets.get(account) {
            tickets.send_replace(ticket);
        }
    }

    pub fn apply(&mut self, key: SandboxKey, sandbox: Sandbox, verb: Verb) {
        self.ask(&key.account.clone(), |account| async move {
            Event::Applied {
                result: account.change(&sandbox, verb).await,
                key,
                sandbox: sandbox.into(),
                verb,
            }
        });
    }

    pub fn create(&mut self, creation: u64, account: &str, spec: Spec, preset: Option<Preset>) {
        let Ok(account) = self.fleet.account(account) else { return };
        let events = self.events.clone();
        let cancel = CancellationToken::new();
        self.creations.retain(|_, cancel| !cancel.is_cancelled());
        self.creations.insert(creation, cancel.clone());
        self.tasks.spawn(async move {
            let _done = cancel.drop_guard_ref();
            let progress = |line: &str| _ = events.send(Event::Creating { creation, line: line.to_owned() });
            let warn = |message: &str| _ = events.send(Event::Problem(message.to_owned()));
            let creating = account.create_from(&spec, preset.as_ref(), &progress, &warn);
            let Some(mut result) = cancel.run_until_cancelled(creating).await else { return };
            if let (Ok(found), Some(preset)) = (&result, &preset)
                && let Err(error) = found.set_up(preset, &spec.env, &progress, &warn, &cancel).await
            {
                // The form has closed, and the sandbox did get created.
                if cancel.is_cancelled() {
                    return warn(&error.message);
                }
                result = Err(Error::Failed(error.to_string()));
            }
            let result = result.map(|found| Box::new(found.sandbox));
            let _ = events.send(Event::Created { creation, result, account: account.name.clone() });
        });
    }

    pub fn abandon_create(&mut self, creation: u64) {
        if let Some(cancel) = self.creations.remove(&creation) {
            cancel.cancel();
        }
    }

    /// Suggestions are an extra, so a failure to get them is not reported.
    pub fn catalogue(&mut self, account: &str) {
        self.ask(account, |account| async move {
            let images = account.provider.catalogue().await.unwrap_or_default();
            Event::Catalogue {
                account: account.name.clone(),
                images: images.iter().map(|it| clean(it)).collect(),
            }
        });
    }

    pub fn add_account(&mut self, NewAccount { name, provider, url, token }: NewAccount) {
        let (fleet, folders, events) = (self.fleet.clone(), self.folders.clone(), self.events.clone());
        self.tasks.spawn(async move {
            let adding =
                async { Login::begin(&folders, &name, Some(provider), url.as_deref())?.finish(token).await };
            let added = adding.await.inspect(|account| fleet.add(account.clone()));
            let _ = events.send(Event::AccountAdded(added.map(|account| Feed::of(&account))));
        });
    }

    pub fn snapshots(&mut self, key: SandboxKey, sandbox: Sandbox) {
        self.ask(&key.account.clone(), |account| async move {
            Event::Snapshots { result: account.snapshots(&sandbox).await, key }
        });
    }

    pub fn snapshot(&mut self, order: Box<SnapshotOrder>) {
        self.ask(&order.key.account.clone(), |account| async move {
            let SnapshotOrder { sandbox, snapshot, .. } = &*order;
            let result = match order.verb {
                SnapshotVerb::Take => account.take_snapshot(sandbox, None).await.map(drop),
                SnapshotVerb::Restore => account.restore_snapshot(sandbox, snapshot).await,
                SnapshotVerb::Delete => account.delete_snapshot(sandbox, snapshot).await,
            };
            Event::SnapshotDone { order, result }
        });
    }

    pub fn extend(&mut self, key: SandboxKey, name: String, by: SignedDuration) {
        self.ask(&key.account.clone(), |account| async move {
            Event::Extended { result: account.extend(&key.id, by).await, key, name }
        });
    }
}
