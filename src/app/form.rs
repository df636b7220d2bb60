//! The form for a new sandbox. It shows only what the chosen account's provider takes.

use std::collections::HashMap;

use crossterm::event::{KeyCode, KeyModifiers};
use tui_input::Input;

use super::dialog::edit;
use super::inventory::Feed;
use crate::config::Preset;
use crate::model::{Field, Key, Offer, Spec};

pub const NO_PRESET: &str = "none";
const YES: &str = "yes";

#[derive(Clone, Copy)]
pub enum Part {
    Account,
    Preset,
    Offer(&'static Offer),
}

pub struct Form {
    accounts: Vec<(String, &'static [Offer])>,
    account: usize,
    presets: Vec<Preset>,
    /// Counts from one. Zero is none.
    preset: usize,
    /// What was typed is kept when the account changes.
    typed: Vec<(Field, Input)>,
    /// By account. An entry is there from when it is asked for.
    pub catalogues: HashMap<String, Vec<String>>,
    /// A place among [`Self::parts`].
    pub focus: usize,
    pub error: Option<String>,
    /// Set while the sandbox is being made.
    pub creation: Option<u64>,
    pub progress: Option<String>,
}

/// The next or the previous of `count` places, round and round.
pub fn turn(index: usize, count: usize, forward: bool) -> usize {
    (index + if forward { 1 } else { count - 1 }) % count
}

impl Form {
    const FIRST_OFFER: usize = 2;

    pub fn new(feeds: &[Feed], account: Option<&str>, presets: &[Preset]) -> Self {
        let accounts: Vec<_> = feeds.iter().map(|feed| (feed.account.clone(), feed.offers)).collect();
        let account = accounts.iter().position(|(name, _)| Some(name.as_str()) == account).unwrap_or(0);
        Self {
            focus: Self::FIRST_OFFER.min(accounts[account].1.len() + 1),
            accounts,
            account,
            presets: presets.to_vec(),
            preset: 0,
            typed: Vec::new(),
            catalogues: HashMap::new(),
            error: None,
            creation: None,
            progress: None,
        }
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
        let offers = self.accounts[self.account].1.iter();
        let shown = offers.filter(move |offer| has_mount || offer.field != Field::ProtectGit);
        [Part::Account, Part::Preset].into_iter().chain(shown.map(Part::Offer))
    }

    fn offer(&self, field: Field) -> Option<&'static Offer> {
        self.parts().find_map(|part| match part {
            Part::Offer(offer) if offer.field == field => Some(offer),
            _ => None,
        })
    }

    /// `None` while no folder is mounted.
    pub fn protects_git(&self) -> Option<bool> {
        self.offer(Field::ProtectGit).map(|offer| self.value(offer) == YES)
    }

    pub fn focused(&self) -> Part {
        self.parts().nth(self.focus).unwrap_or(Part::Account)
    }

    pub fn catalogue(&self) -> &[String] {
        self.catalogues.get(self.account()).map_or(&[], Vec::as_slice)
    }

    /// Returns the account, once, when its images are first of use.
    pub(super) fn take_catalogue_request(&mut self) -> Option<String> {
        let account = self.account().to_owned();
        let takes_images = self.accounts[self.account].1.iter().any(|offer| offer.field == Field::Image);
        (takes_images && !self.catalogues.contains_key(&account)).then(|| {
            self.catalogues.insert(account.clone(), Vec::new());
            account
        })
    }

    pub fn input(&self, field: Field) -> Option<&Input> {
        self.typed.iter().find(|(known, _)| *known == field).map(|(_, input)| input)
    }

    fn typed(&self, field: Field) -> &str {
        self.input(field).map_or("", Input::value)
    }

    /// The text of a field, or its choice.
    pub fn value(&self, offer: &Offer) -> &str {
        let typed = self.typed(offer.field);
        // Unlike the flag, this is on unless it is turned off or could not be honoured.
        if offer.field == Field::ProtectGit && typed.is_empty() {
            let is_unconfined = self.offer(Field::Unconfined).is_some_and(|offer| self.value(offer) == YES);
            if !is_unconfined {
                return YES;
            }
        }
        offer.choices.first().filter(|_| !offer.choices.contains(&typed)).unwrap_or(&typed)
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
        let Part::Offer(offer) = self.focused() else { return None };
        (offer.choices.is_empty() && self.creation.is_none()).then(|| self.input_mut(offer.field))
    }

    /// The form opens on its first field. While that is empty, arrows there choose the preset.
    pub fn arrows_choose_preset(&self) -> bool {
        match self.focused() {
            Part::Offer(offer) => {
                self.focus == Self::FIRST_OFFER && offer.field != Field::Image && self.value(offer).is_empty()
            }
            part => matches!(part, Part::Preset),
        }
    }

    /// What left and right go through in a field.
    fn alternatives(&self, offer: &Offer) -> Vec<String> {
        let images = [String::new()].into_iter().chain(self.catalogue().iter().cloned());
        match offer.field {
            Field::Image => images.collect(),
            _ => offer.choices.iter().map(|choice| choice.to_string()).collect(),
        }
    }

    pub(super) fn on_key(&mut self, key: Key) {
        self.error = None;
        let is_arrow = matches!(key.code, KeyCode::Left | KeyCode::Right);
        let chooses = is_arrow || (key.code == KeyCode::Char(' ') && self.focused_input().is_none());
        let forward =
            !matches!(key.code, KeyCode::Left | KeyCode::Up) && !key.modifiers.contains(KeyModifiers::SHIFT);
        match self.focused() {
            _ if matches!(key.code, KeyCode::Tab | KeyCode::Down | KeyCode::Up) => {
                self.focus = turn(self.focus, self.parts().count(), forward);
            }
            _ if chooses && self.arrows_choose_preset() => {
                self.preset = turn(self.preset, self.presets.len() + 1, forward)
            }
            Part::Account if chooses => self.account = turn(self.account, self.accounts.len(), forward),
            Part::Account | Part::Preset => {}
            Part::Offer(offer) => {
                let all = self.alternatives(offer);
                match all.iter().position(|it| it == self.value(offer)).filter(|_| chooses) {
                    Some(chosen) => {
                        *self.input_mut(offer.field) = all[turn(chosen, all.len(), forward)].as_str().into()
                    }
                    None => self.focused_input().into_iter().for_each(|input| edit(input, key)),
                }
            }
        }
    }

    /// On a mistake, shows it and moves to its field.
    pub(super) fn submit(&mut self) -> Option<Spec> {
        let mut spec = Spec::default();
        for (index, part) in self.parts().enumerate() {
            let Part::Offer(offer @ &Offer { field, .. }) = part else { continue };
            let text = self.value(offer).trim();
            let result = match shlex::split(text) {
                _ if text.is_empty() || offer.choices.first() == Some(&text) => Ok(()),
                _ if !field.is_list() => spec.set(field, text),
                Some(values) => values.iter().try_for_each(|value| spec.set(field, value)),
                None => Err("a quote is not closed".into()),
            };
            if let Err(mistake) = result {
                (self.focus, self.error) = (index, Some(mistake));
                return None;
            }
        }
        (self.error, self.progress) = (None, None);
        Some(spec)
    }
}
