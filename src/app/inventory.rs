//! Every sandbox that the accounts have reported, and how fresh that knowledge is.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::fleet::{Account, Listing, Ticket};
use crate::model::{Offer, Rates, Sandbox, SandboxKey, Totals, Verb, clean};

/// One account's stream of listings.
pub struct Feed {
    pub account: String,
    pub provider: &'static str,
    pub offers: &'static [Offer],
    pub rates: Rates,
    /// Why its list may lack sandboxes.
    pub caveat: Option<&'static str>,
    pub totals: Totals,
    pub has_loaded: bool,
    /// Why its rows are stale.
    pub failure: Option<String>,
    /// Sandboxes that it could not read.
    unreadable: Vec<String>,
    ticket: Ticket,
    /// The ids in the listing under way.
    seen: HashSet<String>,
}

impl Feed {
    pub fn of(account: &Account) -> Self {
        let Account { name, kind, provider, rates, .. } = account;
        Self { rates: *rates, caveat: provider.list_caveat(), ..Self::new(name, kind, provider.offers()) }
    }

    pub fn new(account: &str, provider: &'static str, offers: &'static [Offer]) -> Self {
        Self {
            account: account.to_owned(),
            provider,
            offers,
            rates: Rates::default(),
            caveat: None,
            totals: Totals::default(),
            has_loaded: false,
            failure: None,
            unreadable: Vec::new(),
            ticket: 0,
            seen: HashSet::new(),
        }
    }
}

pub struct Row {
    pub key: SandboxKey,
    pub sandbox: Sandbox,
    /// The place of its account among the feeds.
    pub feed: usize,
    /// What the filter looks through, in lower case.
    pub words: String,
    /// From the last run, and not confirmed since.
    pub is_cached: bool,
}

pub struct Inventory {
    feeds: Vec<Feed>,
    rows: HashMap<SandboxKey, Rc<Row>>,
    pending: HashMap<SandboxKey, Verb>,
    has_changed: bool,
    /// Whether any provider has said when a sandbox was last used.
    pub knows_idle_time: bool,
}

impl Inventory {
    pub fn new(feeds: Vec<Feed>) -> Self {
        Self {
            feeds,
            rows: HashMap::new(),
            pending: HashMap::new(),
            has_changed: false,
            knows_idle_time: false,
        }
    }

    pub fn feeds(&self) -> &[Feed] {
        &self.feeds
    }

    pub(super) fn add_feed(&mut self, feed: Feed) {
        self.feeds.push(feed);
    }

    pub fn get(&self, key: &SandboxKey) -> Option<&Rc<Row>> {
        self.rows.get(key)
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &Rc<Row>> {
        self.rows.values()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// One line for each thing that is wrong with an account.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.feeds.iter().flat_map(|feed| {
            feed.failure
                .iter()
                .chain(feed.unreadable.first())
                .map(|problem| clean(&format!("{}: {problem}", feed.account)))
        })
    }

    pub fn pending(&self, key: &SandboxKey) -> Option<Verb> {
        self.pending.get(key).copied()
    }

    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    pub fn set_pending(&mut self, key: &SandboxKey, verb: Option<Verb>) {
        match verb {
            Some(verb) => self.pending.insert(key.clone(), verb),
            None => self.pending.remove(key),
        };
    }

    /// Also brings the totals up to date.
    pub(super) fn take_has_changed(&mut self) -> bool {
        if self.has_changed {
            self.feeds.iter_mut().for_each(|feed| feed.totals = Totals::default());
            for row in self.rows.values() {
                let feed = &mut self.feeds[row.feed];
                feed.totals.add(&row.sandbox, feed.rates);
                self.knows_idle_time |= row.sandbox.active_at.is_some();
            }
        }
        std::mem::take(&mut self.has_changed)
    }

    /// Makes every listing that has begun so far out of date.
    pub(super) fn renew_ticket(&mut self, account: &str) -> Option<Ticket> {
        let feed = self.feeds.iter_mut().find(|feed| feed.account == account)?;
        feed.ticket += 1;
        Some(feed.ticket)
    }

    pub(super) fn on_listed(&mut self, account: &str, ticket: Ticket, listing: Listing) {
        // A listing that began before a delete would bring the sandbox back.
        let Some(feed) = self.feeds.iter_mut().find(|feed| feed.account == account && feed.ticket == ticket)
        else {
            return;
        };
        match listing {
            Listing::Cached(sandboxes) => {
                sandboxes.into_iter().for_each(|it| _ = self.insert(account, it, true))
            }
            Listing::Began => feed.seen.clear(),
            Listing::Page(sandboxes) => {
                feed.seen.extend(sandboxes.iter().map(|sandbox| sandbox.id.clone()));
                sandboxes.into_iter().for_each(|sandbox| _ = self.put(account, sandbox));
            }
            Listing::Ended(Ok(unreadable)) => {
                let (seen, before) = (std::mem::take(&mut feed.seen), self.rows.len());
                (feed.has_loaded, feed.failure, feed.unreadable) = (true, None, unreadable);
                self.rows.retain(|key, _| key.account != account || seen.contains(&key.id));
                self.has_changed |= self.rows.len() != before;
            }
            // Old rows are more useful than none.
            Listing::Ended(Err(error)) => (feed.has_loaded, feed.failure) = (true, Some(error.to_string())),
        }
    }

    pub(super) fn put(&mut self, account: &str, sandbox: Sandbox) -> SandboxKey {
        self.insert(account, sandbox, false)
    }

    fn insert(&mut self, account: &str, sandbox: Sandbox, is_cached: bool) -> SandboxKey {
        let key = SandboxKey { account: account.to_owned(), id: sandbox.id.clone() };
        if self.rows.get(&key).is_none_or(|row| !is_cached && (row.is_cached || row.sandbox != sandbox)) {
            let feed = self.feeds.iter().position(|feed| feed.account == account).unwrap_or_default();
            let known = [&sandbox.name, account, sandbox.state.as_str()].into_iter();
            let optional =
                [sandbox.image.as_deref(), sandbox.backend.as_deref(), sandbox.caution].into_iter().flatten();
            let words = Vec::from_iter(known.chain(optional)).join(" ").to_lowercase();
            self.rows.insert(key.clone(), Rc::new(Row { key: key.clone(), sandbox, feed, words, is_cached }));
            self.has_changed = true;
        }
        key
    }

    pub(super) fn remove(&mut self, key: &SandboxKey) {
        self.has_changed |= self.rows.remove(key).is_some();
    }
}
