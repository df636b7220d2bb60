//! Every sandbox that the accounts have reported, and how fresh that knowledge is.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::fleet::{Account, Listing, Ticket};
use crate::model::{CreateField, Rates, Sandbox, SandboxKey, Totals, Verb, clean};
use crate::ops::Target;

/// What is known of one account.
#[derive(Default)]
pub struct AccountStatus {
    pub account: String,
    pub provider: &'static str,
    pub create_fields: &'static [CreateField],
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

impl AccountStatus {
    pub fn of(account: &Account) -> Self {
        let Account { name, kind, provider, rates, .. } = account;
        let caveat = provider.list_caveat();
        Self { rates: *rates, caveat, ..Self::new(name, kind, account.create_fields) }
    }

    pub fn new(account: &str, provider: &'static str, create_fields: &'static [CreateField]) -> Self {
        Self { account: account.to_owned(), provider, create_fields, ..Self::default() }
    }
}

pub struct Row {
    pub key: SandboxKey,
    pub sandbox: Sandbox,
    /// The place of its account among the accounts.
    pub account_index: usize,
    /// What the filter looks through, in lower case.
    pub words: String,
    /// From the last run, and not confirmed since.
    pub is_cached: bool,
}

impl Row {
    pub fn target(&self) -> Target {
        Target { account: self.key.account.clone(), sandbox: self.sandbox.clone() }
    }
}

#[derive(Default)]
pub struct Inventory {
    /// Each provider that has no account, and where its login was looked for.
    pub missing_logins: Vec<(&'static str, Vec<String>)>,
    accounts: Vec<AccountStatus>,
    rows: HashMap<SandboxKey, Rc<Row>>,
    pending: HashMap<SandboxKey, Verb>,
    has_changed: bool,
    /// Whether any provider has said when a sandbox was last used.
    pub knows_idle_time: bool,
}

impl Inventory {
    pub fn new(accounts: Vec<AccountStatus>) -> Self {
        Self { accounts, ..Self::default() }
    }

    pub fn accounts(&self) -> &[AccountStatus] {
        &self.accounts
    }

    pub(super) fn add_account(&mut self, status: AccountStatus) {
        self.missing_logins.retain(|(provider, _)| *provider != status.provider);
        self.accounts.push(status);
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
        self.accounts.iter().flat_map(|status| {
            let problems = status.failure.iter().chain(status.unreadable.first());
            problems.map(|problem| clean(&format!("{}: {problem}", status.account)))
        })
    }

    pub fn pending(&self, key: &SandboxKey) -> Option<Verb> {
        self.pending.get(key).copied()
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
            for status in &mut self.accounts {
                status.totals = Totals::default();
            }
            for row in self.rows.values() {
                let status = &mut self.accounts[row.account_index];
                status.totals.add(&row.sandbox, status.rates);
                self.knows_idle_time |= row.sandbox.active_at.is_some();
            }
        }
        std::mem::take(&mut self.has_changed)
    }

    /// Makes every listing that has begun so far out of date.
    pub(super) fn renew_ticket(&mut self, account: &str) -> Option<Ticket> {
        let status = self.accounts.iter_mut().find(|status| status.account == account)?;
        status.ticket += 1;
        Some(status.ticket)
    }

    pub(super) fn on_listed(&mut self, account: &str, ticket: Ticket, listing: Listing) {
        // A listing that began before a delete would bring the sandbox back.
        let is_current = |status: &&mut AccountStatus| status.account == account && status.ticket == ticket;
        let Some(status) = self.accounts.iter_mut().find(is_current) else { return };
        match listing {
            Listing::Cached(sandboxes) => {
                for sandbox in sandboxes {
                    self.insert(account, sandbox, true);
                }
            }
            Listing::Began => status.seen.clear(),
            Listing::Page(sandboxes) => {
                status.seen.extend(sandboxes.iter().map(|sandbox| sandbox.id.clone()));
                for sandbox in sandboxes {
                    self.put(account, sandbox);
                }
            }
            Listing::Ended(Ok(unreadable)) => {
                let seen = std::mem::take(&mut status.seen);
                let before = self.rows.len();
                status.has_loaded = true;
                status.failure = None;
                status.unreadable = unreadable;
                self.rows.retain(|key, _| key.account != account || seen.contains(&key.id));
                self.has_changed |= self.rows.len() != before;
            }
            // Old rows are more useful than none.
            Listing::Ended(Err(error)) => {
                status.has_loaded = true;
                status.failure = Some(error.to_string());
            }
        }
    }

    pub(super) fn put(&mut self, account: &str, sandbox: Sandbox) -> SandboxKey {
        self.insert(account, sandbox, false)
    }

    fn insert(&mut self, account: &str, sandbox: Sandbox, is_cached: bool) -> SandboxKey {
        let key = SandboxKey { account: account.to_owned(), id: sandbox.id.clone() };
        if self.rows.get(&key).is_none_or(|row| !is_cached && (row.is_cached || row.sandbox != sandbox)) {
            let account_index = self.accounts.iter().position(|it| it.account == account).unwrap_or_default();
            let known = [&sandbox.name, account, sandbox.state.as_str()].into_iter();
            let optional = [sandbox.image.as_deref(), sandbox.backend.as_deref(), sandbox.caution];
            let words =
                known.chain(optional.into_iter().flatten()).collect::<Vec<_>>().join(" ").to_lowercase();
            let row = Row { key: key.clone(), sandbox, account_index, words, is_cached };
            self.rows.insert(key.clone(), Rc::new(row));
            self.has_changed = true;
        }
        key
    }

    pub(super) fn remove(&mut self, key: &SandboxKey) {
        self.has_changed |= self.rows.remove(key).is_some();
    }
}
