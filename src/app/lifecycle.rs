//! Creating sandboxes and applying verbs, from the key press to the answer.

use std::rc::Rc;

use super::dialog::{Confirmation, Dialog};
use super::inventory::Row;
use super::{App, Effect};
use crate::config::Preset;
use crate::fleet::{Listing, Ticket};
use crate::model::{Result, Sandbox, SandboxKey, Spec, Unavailable, Verb};

impl App {
    /// The marked sandboxes, or else the selected one.
    pub(super) fn targets(&self) -> impl Iterator<Item = &Rc<Row>> {
        let selected = self.table.selected().filter(|_| self.table.marks().is_empty());
        self.table.marks().iter().filter_map(|key| self.inventory.get(key)).chain(selected)
    }

    /// Passes if at least one target does.
    pub(super) fn check_targets(
        &self,
        doing: &str,
        check: impl Fn(&Sandbox) -> Result<(), Unavailable>,
    ) -> Result<(), String> {
        let mut refusal = "the list is empty".to_owned();
        for row in self.targets() {
            let reason = match (self.inventory.pending(&row.key), check(&row.sandbox)) {
                (None, Ok(())) => return Ok(()),
                (Some(verb), _) => format!("it is {}", verb.ongoing()),
                (None, Err(_)) if row.is_cached => format!("{} has not confirmed it yet", row.key.account),
                (None, Err(reason)) => reason.to_string(),
            };
            refusal = format!("cannot {doing} {}: {reason}", row.sandbox.name);
        }
        Err(refusal)
    }

    /// Asks first if files could be lost, or if it is for more than one sandbox.
    pub(super) fn propose(&mut self, verb: Verb) {
        let check = |row: &Rc<Row>| {
            let consequence = verb.fitted_to(&row.sandbox).check(&row.sandbox).ok()?;
            self.inventory.pending(&row.key).is_none().then(|| (row.clone(), consequence))
        };
        let targets: Vec<_> = self.targets().filter_map(check).collect();
        // One key starts and resumes, and the question uses the word that fits.
        let only_resumes = targets.iter().all(|(row, _)| verb.fitted_to(&row.sandbox) == Verb::Resume);
        let verb = if only_resumes && !targets.is_empty() { Verb::Resume } else { verb };
        let confirmation = Confirmation { verb, skipped: self.targets().count() - targets.len(), targets };
        if confirmation.loses_files() || self.table.marks().len() > 1 {
            self.dialog = Some(Dialog::Confirm(confirmation));
        } else {
            self.carry_out(confirmation);
        }
    }

    /// Asks first if files could be lost.
    pub(super) fn propose_for(&mut self, row: Rc<Row>, verb: Verb) {
        match verb.check(&row.sandbox) {
            Ok(consequence) if consequence.may_lose_files() => {
                let confirmation = Confirmation { verb, targets: vec![(row, consequence)], skipped: 0 };
                self.dialog = Some(Dialog::Confirm(confirmation));
            }
            _ => self.apply(&row, verb),
        }
    }

    pub(super) fn carry_out(&mut self, confirmation: Confirmation) {
        for (row, _) in &confirmation.targets {
            self.apply(row, confirmation.verb.fitted_to(&row.sandbox));
        }
        self.table.clear_marks();
    }

    pub(super) fn apply(&mut self, row: &Row, verb: Verb) {
        self.inventory.set_pending(&row.key, Some(verb));
        self.effects.push(Effect::Apply { key: row.key.clone(), sandbox: row.sandbox.clone(), verb });
    }

    pub(super) fn on_applied(&mut self, key: &SandboxKey, before: &Sandbox, verb: Verb, result: Result<()>) {
        let name = &before.name;
        self.inventory.set_pending(key, None);
        self.refresh(&key.account);
        if let Err(error) = result {
            return self.complain(format!("cannot {verb} {name}: {error}"));
        }
        let sandbox = self.inventory.get(key).map(|row| row.sandbox.clone());
        match verb.outcome().zip(sandbox) {
            Some((state, sandbox)) => _ = self.inventory.put(&key.account, Sandbox { state, ..sandbox }),
            None => self.inventory.remove(key),
        }
        if verb == Verb::Delete {
            self.close_panes_of(key);
        }
        self.follow_sandboxes();
        // One failure among many successes must stay readable.
        if !self.shows_problem() {
            self.tell(verb.report(name, before));
        }
    }

    /// Returns the number by which the answer is recognised.
    pub(super) fn create(&mut self, account: String, spec: Spec, preset: Option<Preset>) -> u64 {
        self.last_creation += 1;
        self.creations.push(self.last_creation);
        self.effects.push(Effect::Create { creation: self.last_creation, account, spec, preset });
        self.last_creation
    }

    pub(super) fn abandon_creation(&mut self, creation: u64) {
        self.creations.retain(|other| *other != creation);
        self.effects.push(Effect::AbandonCreate { creation });
        self.refresh_all();
        self.tell("stopped waiting; the list shows whether it was created");
    }

    pub(super) fn on_creating(&mut self, creation: u64, line: String) {
        if let Some(Dialog::Create(form)) = &mut self.dialog
            && form.creation == Some(creation)
        {
            form.progress = Some(line);
        }
    }

    pub(super) fn ask_for_catalogue(&mut self) {
        if let Some(Dialog::Create(form)) = &mut self.dialog {
            self.effects
                .extend(form.take_catalogue_request().map(|account| Effect::FetchCatalogue { account }));
        }
    }

    pub(super) fn on_catalogue(&mut self, account: String, images: Vec<String>) {
        if let Some(Dialog::Create(form)) = &mut self.dialog {
            form.catalogues.insert(account, images);
        }
    }

    /// Opens a shell only if the user is still waiting, lest keys meant for something else go to it.
    pub(super) fn on_created(&mut self, creation: u64, account: &str, result: Result<Box<Sandbox>>) {
        self.creations.retain(|other| *other != creation);
        self.refresh(account);
        let waiting_form = match &mut self.dialog {
            Some(Dialog::Create(form)) if form.creation == Some(creation) => Some(form),
            _ => None,
        };
        match (result, waiting_form) {
            (Err(error), Some(form)) => (form.creation, form.error) = (None, Some(error.to_string())),
            (Err(error), None) => self.complain(format!("cannot create a sandbox in {account}: {error}")),
            (Ok(sandbox), Some(_)) => {
                self.dialog = None;
                let key = self.inventory.put(account, *sandbox);
                self.table.select_new(key.clone());
                self.open_shell(&key);
            }
            (Ok(sandbox), None) => {
                self.tell(format!("created {account}/{}", sandbox.name));
                self.inventory.put(account, *sandbox);
            }
        }
    }

    pub(super) fn on_listed(&mut self, account: &str, ticket: Ticket, listing: Listing) {
        let has_ended = matches!(listing, Listing::Ended(Ok(_)));
        self.inventory.on_listed(account, ticket, listing);
        if has_ended {
            self.follow_sandboxes();
        }
    }

    pub(super) fn refresh(&mut self, account: &str) {
        let ticket = self.inventory.renew_ticket(account);
        self.effects.extend(ticket.map(|ticket| Effect::Refresh { account: account.to_owned(), ticket }));
    }

    pub(super) fn refresh_all(&mut self) {
        let accounts: Vec<_> = self.inventory.feeds().iter().map(|feed| feed.account.clone()).collect();
        accounts.iter().for_each(|account| self.refresh(account));
        self.end_watch();
        self.tell("refreshing");
    }
}
