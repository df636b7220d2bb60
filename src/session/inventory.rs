//! Every sandbox that the accounts have reported, and how fresh that knowledge is.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::fleet::{Account, Listing, Ticket};
use crate::model::{CreateField, NamedSandbox, Rates, Sandbox, SandboxKey, Totals, Verb, clean};
use crate::ops::Target;

/// What is known of one account.
#[derive(Default)]
pub struct AccountStatus {
    pub account: String,
    pub provider: &'static str,
    pub create_fields: &'static [CreateField],
    pub rates: Rates,
    pub is_on_this_machine: bool,
    /// Why its list may lack sandboxes.
    pub caveat: Option<&'static str>,
    pub totals: Totals,
    pub has_loaded: bool,
    /// Why its rows are stale.
    pub failure: Option<String>,
    /// Sandboxes that it could not read.
    unreadable: Vec<String>,
    pub ticket: Ticket,
    /// The ids in the listing under way.
    seen: HashSet<String>,
}

impl AccountStatus {
    pub fn of(account: &Account) -> Self {
        let Account { name, kind, provider, rates, .. } = account;
        let caveat = provider.list_caveat();
        Self {
            rates: *rates,
            caveat,
            is_on_this_machine: provider.is_on_this_machine(),
            ..Self::new(name, kind, account.create_fields)
        }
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
    pub fn named(&self) -> NamedSandbox {
        NamedSandbox { key: self.key.clone(), name: self.sandbox.name.clone() }
    }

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
    /// Counts the changes to the rows, so that each reader can tell whether it is behind.
    revision: u64,
    last_ticket: Ticket,
    /// Whether any provider has said when a sandbox was last used.
    pub knows_idle_time: bool,
}

impl Inventory {
    /// An account that stays keeps its rows until it is listed again.
    pub fn set_accounts(&mut self, mut accounts: Vec<AccountStatus>) {
        // A listing under way may be of another login with the same name.
        self.last_ticket += 1;
        for status in &mut accounts {
            status.ticket = self.last_ticket;
            status.has_loaded = self.status(&status.account).is_some_and(|old| old.has_loaded);
        }
        self.accounts = accounts;
        self.revision += 1;
        for (key, row) in std::mem::take(&mut self.rows) {
            match self.accounts.iter().position(|status| status.account == key.account) {
                Some(index) if index == row.account_index => _ = self.rows.insert(key, row),
                Some(_) => _ = self.insert(&key.account, row.sandbox.clone(), row.is_cached),
                None => {}
            }
        }
    }

    /// For an account that is no longer polled, whose rows would grow old unnoticed.
    pub fn forget(&mut self, account: &str) {
        self.renew_ticket(account);
        self.rows.retain(|key, _| key.account != account);
        self.revision += 1;
        if let Some(status) = self.accounts.iter_mut().find(|status| status.account == account) {
            status.has_loaded = false;
        }
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    fn status(&self, account: &str) -> Option<&AccountStatus> {
        self.accounts.iter().find(|status| status.account == account)
    }

    /// Whether a sandbox of this account that has no row can be taken to be gone.
    pub(super) fn is_complete(&self, account: &str) -> bool {
        self.status(account).is_some_and(|status| status.has_loaded && status.failure.is_none())
    }

    pub fn accounts(&self) -> &[AccountStatus] {
        &self.accounts
    }

    pub fn add_account(&mut self, status: AccountStatus) {
        self.missing_logins.retain(|(provider, _)| *provider != status.provider);
        if self.status(&status.account).is_none() {
            self.accounts.push(status);
            self.revision += 1;
        }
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
        self.revision += 1;
    }

    pub(super) fn update_totals(&mut self) {
        for status in &mut self.accounts {
            status.totals = Totals::default();
        }
        for row in self.rows.values() {
            let status = &mut self.accounts[row.account_index];
            status.totals.add(&row.sandbox, status.rates);
            self.knows_idle_time |= row.sandbox.active_at.is_some();
        }
    }

    /// Makes every listing that has begun so far out of date.
    pub(super) fn renew_ticket(&mut self, account: &str) -> Option<Ticket> {
        let status = self.accounts.iter_mut().find(|status| status.account == account)?;
        self.last_ticket += 1;
        status.ticket = self.last_ticket;
        Some(status.ticket)
    }

    /// Returns whether the listing counts.
    pub(super) fn on_listed(&mut self, account: &str, ticket: Ticket, listing: Listing) -> bool {
        // A listing that began before a delete would bring the sandbox back.
        let is_current = |status: &&mut AccountStatus| status.account == account && status.ticket == ticket;
        let Some(status) = self.accounts.iter_mut().find(is_current) else { return false };
        match listing {
            Listing::Cached(_) if status.has_loaded => {}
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
                self.revision += u64::from(self.rows.len() != before);
            }
            // Old rows are more useful than none.
            Listing::Ended(Err(error)) => {
                status.has_loaded = true;
                status.failure = Some(error.to_string());
            }
        }
        true
    }

    pub fn put(&mut self, account: &str, sandbox: Sandbox) -> SandboxKey {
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
            self.revision += 1;
        }
        key
    }

    pub fn remove(&mut self, key: &SandboxKey) {
        self.revision += u64::from(self.rows.remove(key).is_some());
    }
}
