//! The form for a new sandbox. It shows only what the chosen account's provider takes.

use std::collections::HashMap;

use tui_input::Input;

use super::{Choice, Response, cycle};
use crate::app::action::{DialogAction, Press};
use crate::app::field;
use crate::app::shared::Shared;
use crate::config::Preset;
use crate::model::{CreateField, Field, Spec};
use crate::ops::{NewSandbox, Op, OpId, Outcome, Update};

pub const NO_PRESET: &str = "none";
const YES: &str = "yes";

#[derive(Clone, Copy)]
pub enum Part {
    Account,
    Preset,
    Field(&'static CreateField),
}

pub struct Form {
    accounts: Vec<(String, &'static [CreateField])>,
    account: usize,
    presets: Vec<Preset>,
    /// Counts from one. Zero is none.
    preset: usize,
    /// What was typed is kept when the account changes.
    typed: Vec<(Field, Input)>,
    /// By account. An entry is there from when it is asked for.
    catalogues: HashMap<String, Vec<String>>,
    /// The accounts whose catalogues are being fetched.
    fetching: HashMap<OpId, String>,
    /// A place among [`Self::parts`].
    pub focus: usize,
    pub error: Option<String>,
    /// Set while the sandbox is being made.
    pub creation: Option<OpId>,
    pub progress: Option<String>,
}

impl Form {
    const FIRST_FIELD: usize = 2;

    pub fn new(account: Option<&str>, presets: &[Preset], shared: &mut Shared) -> Self {
        let accounts: Vec<_> = shared
            .sessions
            .inventory
            .accounts()
            .iter()
            .map(|it| (it.account.clone(), it.create_fields))
            .collect();
        let account = accounts.iter().position(|(name, _)| Some(name.as_str()) == account).unwrap_or(0);
        let mut form = Self {
            focus: Self::FIRST_FIELD.min(accounts[account].1.len() + 1),
            accounts,
            account,
            presets: presets.to_vec(),
            preset: 0,
            typed: Vec::new(),
            catalogues: HashMap::new(),
            fetching: HashMap::new(),
            error: None,
            creation: None,
            progress: None,
        };
        form.fetch_catalogue(shared);
        form
    }

    pub fn account(&self) -> &str {
        &self.accounts[self.account].0
    }

    pub fn account_names(&self) -> Vec<&str> {
        self.accounts.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn preset(&self) -> Option<&Preset> {
        self.presets.get(self.preset.checked_sub(1)?)
    }

    pub fn preset_names(&self) -> Vec<&str> {
        [NO_PRESET].into_iter().chain(self.presets.iter().map(|preset| preset.name.as_str())).collect()
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        let has_mount = !self.typed(Field::Mount).trim().is_empty();
        let (_, fields) = self.accounts[self.account];
        let shown = fields.iter().filter(move |it| has_mount || it.field != Field::ProtectGit);
        [Part::Account, Part::Preset].into_iter().chain(shown.map(Part::Field))
    }

    fn create_field(&self, field: Field) -> Option<&'static CreateField> {
        self.parts().find_map(|part| match part {
            Part::Field(create_field) if create_field.field == field => Some(create_field),
            _ => None,
        })
    }

    /// `None` while no folder is mounted.
    pub fn protects_git(&self) -> Option<bool> {
        self.create_field(Field::ProtectGit).map(|create_field| self.value(create_field) == YES)
    }

    pub fn focused(&self) -> Part {
        self.parts().nth(self.focus).unwrap_or(Part::Account)
    }

    pub fn catalogue(&self) -> &[String] {
        self.catalogues.get(self.account()).map_or(&[], Vec::as_slice)
    }

    /// Once for each account, when its images are first of use.
    fn fetch_catalogue(&mut self, shared: &mut Shared) {
        let account = self.account().to_owned();
        let takes_images = self.create_field(Field::Image).is_some();
        if takes_images && !self.catalogues.contains_key(&account) {
            self.catalogues.insert(account.clone(), Vec::new());
            self.fetching.insert(shared.start(Op::Catalogue(account.clone())), account);
        }
    }

    pub(super) fn catalogue_ops(&self) -> Vec<OpId> {
        self.fetching.keys().copied().collect()
    }

    /// Suggestions are an extra, so a failure to get them is not reported.
    pub(super) fn on_catalogue(&mut self, op: OpId, update: Update) {
        let Some(account) = self.fetching.remove(&op) else { return };
        if let Update::Done(Ok(Outcome::Lines(images))) = update {
            self.catalogues.insert(account, images);
        }
    }

    pub fn input(&self, field: Field) -> Option<&Input> {
        self.typed.iter().find(|(known, _)| *known == field).map(|(_, input)| input)
    }

    fn typed(&self, field: Field) -> &str {
        self.input(field).map_or("", Input::value)
    }

    /// The text of a field, or its choice.
    pub fn value(&self, create_field: &CreateField) -> &str {
        let typed = self.typed(create_field.field);
        // Unlike the flag, this is on unless it is turned off or could not be honoured.
        let is_unconfined = || self.create_field(Field::Unconfined).is_some_and(|it| self.value(it) == YES);
        if create_field.field == Field::ProtectGit && typed.is_empty() && !is_unconfined() {
            return YES;
        }
        create_field.choices.first().filter(|_| !create_field.choices.contains(&typed)).unwrap_or(&typed)
    }

    fn input_mut(&mut self, field: Field) -> &mut Input {
        let index = self.typed.iter().position(|(known, _)| *known == field).unwrap_or_else(|| {
            self.typed.push((field, Input::default()));
            self.typed.len() - 1
        });
        &mut self.typed[index].1
    }

    /// The focused field, if it takes free text.
    pub fn focused_input(&mut self) -> Option<&mut Input> {
        let Part::Field(create_field) = self.focused() else { return None };
        let is_editable = create_field.choices.is_empty() && self.creation.is_none();
        is_editable.then(|| self.input_mut(create_field.field))
    }

    /// The form opens on its first field. While that is empty, arrows there choose the preset.
    pub fn arrows_choose_preset(&self) -> bool {
        match self.focused() {
            Part::Field(it) if self.focus == Self::FIRST_FIELD => {
                it.field != Field::Image && self.value(it).is_empty()
            }
            part => matches!(part, Part::Preset),
        }
    }

    /// What left and right go through in a field.
    fn alternatives(&self, create_field: &CreateField) -> Vec<String> {
        let images = [String::new()].into_iter().chain(self.catalogue().iter().cloned());
        match create_field.field {
            Field::Image => images.collect(),
            _ => create_field.choices.iter().map(|choice| choice.to_string()).collect(),
        }
    }

    pub(super) fn respond(&mut self, press: Press, shared: &mut Shared) -> Response {
        self.error = None;
        let count = self.parts().count();
        match (press.in_dialog(), self.creation) {
            (Some(DialogAction::Abort), Some(creation)) => {
                return Response::Submit(Choice::AbandonCreate(creation));
            }
            _ if press.cancels() => return Response::Pop,
            (_, Some(_)) => {}
            (Some(DialogAction::Submit), _) => {
                let Some(spec) = self.submit() else { return Response::Stay };
                let account = self.account().to_owned();
                let new = NewSandbox {
                    account,
                    spec,
                    preset: self.preset().cloned(),
                    or_resume: false,
                    copy: None,
                };
                return Response::Request(Choice::Create(new.into()));
            }
            (Some(DialogAction::NextField), _) => self.focus = cycle(self.focus, count, true),
            (Some(DialogAction::PreviousField), _) => self.focus = cycle(self.focus, count, false),
            (Some(action @ (DialogAction::NextChoice | DialogAction::PreviousChoice)), _)
                if (press.key.text().is_none() || self.focused_input().is_none())
                    && self.choose(action == DialogAction::NextChoice) => {}
            _ if let Some(input) = self.focused_input() => field::edit(input, press.key),
            _ => {}
        }
        self.fetch_catalogue(shared);
        Response::Stay
    }

    /// Returns whether there was anything to choose from.
    fn choose(&mut self, forward: bool) -> bool {
        match self.focused() {
            Part::Account => self.account = cycle(self.account, self.accounts.len(), forward),
            Part::Field(create_field) if !self.arrows_choose_preset() => {
                let all = self.alternatives(create_field);
                let value = self.value(create_field);
                let Some(chosen) = all.iter().position(|it| it == value) else { return false };
                *self.input_mut(create_field.field) = all[cycle(chosen, all.len(), forward)].as_str().into();
            }
            _ => self.preset = cycle(self.preset, self.presets.len() + 1, forward),
        }
        true
    }

    /// On a mistake, shows it and moves to its field.
    fn submit(&mut self) -> Option<Spec> {
        let mut spec = Spec::default();
        for (index, part) in self.parts().enumerate() {
            let Part::Field(create_field @ &CreateField { field, .. }) = part else { continue };
            let text = self.value(create_field).trim();
            let result = match shlex::split(text) {
                _ if text.is_empty() || create_field.choices.first() == Some(&text) => Ok(()),
                _ if !field.is_list() => spec.set(field, text),
                Some(values) => values.iter().try_for_each(|value| spec.set(field, value)),
                None => Err("a quote is not closed".into()),
            };
            if let Err(mistake) = result {
                self.focus = index;
                self.error = Some(mistake);
                return None;
            }
        }
        self.progress = None;
        Some(spec)
    }
}
