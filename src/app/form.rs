//! The form for a new sandbox. It shows only what the chosen account's provider takes.

use crossterm::event::{KeyCode, KeyModifiers};
use tui_input::Input;

use super::dialog::edit;
use super::inventory::Feed;
use crate::model::{Field, Key, Offer, Spec};

pub struct Form {
    accounts: Vec<(String, &'static [Offer])>,
    account: usize,
    /// What was typed is kept when the account changes.
    typed: Vec<(Field, Input)>,
    /// Zero is the account, and the provider's fields follow.
    pub focus: usize,
    pub error: Option<String>,
    /// Set while the sandbox is being made.
    pub creation: Option<u64>,
}

impl Form {
    pub fn new(feeds: &[Feed], account: Option<&str>) -> Self {
        let accounts: Vec<_> = feeds.iter().map(|feed| (feed.account.clone(), feed.offers)).collect();
        let account = accounts.iter().position(|(name, _)| Some(name.as_str()) == account).unwrap_or(0);
        Self { accounts, account, typed: Vec::new(), focus: 1, error: None, creation: None }
    }

    pub fn account(&self) -> &str {
        &self.accounts[self.account].0
    }

    pub fn account_names(&self) -> impl Iterator<Item = &str> {
        self.accounts.iter().map(|(name, _)| name.as_str())
    }

    pub fn offers(&self) -> &'static [Offer] {
        self.accounts[self.account].1
    }

    pub fn focused_offer(&self) -> Option<&'static Offer> {
        self.offers().get(self.focus.checked_sub(1)?)
    }

    pub fn input(&self, field: Field) -> Option<&Input> {
        self.typed.iter().find(|(known, _)| *known == field).map(|(_, input)| input)
    }

    /// The text of a field, or its choice.
    pub fn value(&self, offer: &Offer) -> &str {
        let typed = self.input(offer.field).map_or("", Input::value);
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
        let offer = self.focused_offer()?;
        (offer.choices.is_empty() && self.creation.is_none()).then(|| self.input_mut(offer.field))
    }

    pub(super) fn on_key(&mut self, key: Key) {
        let turn =
            |index: usize, count: usize, forward: bool| (index + if forward { 1 } else { count - 1 }) % count;
        self.error = None;
        match (key.code, self.focused_offer()) {
            (KeyCode::Tab | KeyCode::Down | KeyCode::Up, _) => {
                let forward = key.code != KeyCode::Up && !key.modifiers.contains(KeyModifiers::SHIFT);
                self.focus = turn(self.focus, self.offers().len() + 1, forward);
            }
            (_, Some(offer)) if offer.choices.is_empty() => edit(self.input_mut(offer.field), key),
            (KeyCode::Left | KeyCode::Right | KeyCode::Char(' '), None) => {
                self.account = turn(self.account, self.accounts.len(), key.code != KeyCode::Left);
            }
            (KeyCode::Left | KeyCode::Right | KeyCode::Char(' '), Some(offer)) => {
                let Offer { field, choices, .. } = *offer;
                let chosen = choices.iter().position(|choice| *choice == self.value(offer)).unwrap_or(0);
                *self.input_mut(field) =
                    choices[turn(chosen, choices.len(), key.code != KeyCode::Left)].into();
            }
            _ => {}
        }
    }

    /// On a mistake, shows it and moves to its field.
    pub(super) fn submit(&mut self) -> Option<Spec> {
        let mut spec = Spec::default();
        for (index, offer) in self.offers().iter().enumerate() {
            let field = offer.field;
            let text = self.value(offer).trim();
            let result = match field {
                _ if text.is_empty() || offer.choices.first() == Some(&text) => Ok(()),
                _ if field.is_list() => match shlex::split(text) {
                    Some(assignments) => {
                        assignments.iter().try_for_each(|assignment| spec.set(field, assignment))
                    }
                    None => Err("a quote is not closed".into()),
                },
                _ => spec.set(field, text),
            };
            if let Err(mistake) = result {
                (self.focus, self.error) = (index + 1, Some(mistake));
                return None;
            }
        }
        self.error = None;
        Some(spec)
    }
}
