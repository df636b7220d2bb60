//! The form that adds an account.

use crossterm::event::{KeyCode, KeyModifiers};
use secrecy::SecretString;
use tui_input::Input;

use super::dialog::{Dialog, edit};
use super::form::turn;
use super::inventory::Feed;
use super::{App, Effect};
use crate::fleet::providers;
use crate::model::{Key, Result};

pub const FIELDS: [(&str, &str); 4] = [
    ("provider", "Left and right choose, and so does its first letter"),
    ("name", "Left empty, it is named after the provider"),
    ("url", "Left empty, the vendor's usual address"),
    ("key", "Checked first, then saved in config.toml, which only you can read"),
];

#[derive(Default)]
pub struct AccountForm {
    provider: usize,
    /// For each of [`FIELDS`] but the first.
    pub typed: [Input; 3],
    pub focus: usize,
    pub error: Option<String>,
    pub is_checking: bool,
}

pub struct NewAccount {
    pub name: String,
    pub provider: &'static str,
    pub url: Option<String>,
    pub token: Option<SecretString>,
}

impl AccountForm {
    pub fn provider(&self) -> &'static str {
        providers().nth(self.provider).unwrap_or_default()
    }

    pub fn focused_input(&mut self) -> Option<&mut Input> {
        self.typed.get_mut(self.focus.checked_sub(1)?).filter(|_| !self.is_checking)
    }
}

impl App {
    pub(super) fn on_account_form_key(&mut self, form: &mut AccountForm, key: Key) {
        form.error = None;
        match key.code {
            _ if form.is_checking => {}
            KeyCode::Enter => self.submit_account(form),
            KeyCode::Tab | KeyCode::Down | KeyCode::Up => {
                let forward = key.code != KeyCode::Up && !key.modifiers.contains(KeyModifiers::SHIFT);
                form.focus = turn(form.focus, FIELDS.len(), forward);
            }
            _ if let Some(input) = form.focused_input() => edit(input, key),
            KeyCode::Left | KeyCode::Right | KeyCode::Char(' ') => {
                form.provider = turn(form.provider, providers().count(), key.code != KeyCode::Left);
            }
            KeyCode::Char(letter) => {
                let all = Vec::from_iter(providers().enumerate());
                let (before, after) = all.split_at(form.provider + 1);
                let next = after.iter().chain(before).find(|(_, name)| name.starts_with(letter));
                form.provider = next.map_or(form.provider, |(index, _)| *index);
            }
            _ => {}
        }
    }

    fn submit_account(&mut self, form: &mut AccountForm) {
        let [name, url, token] =
            form.typed.each_ref().map(|it| Some(it.value().trim().to_owned()).filter(|it| !it.is_empty()));
        let (provider, token) = (form.provider(), token.map(SecretString::from));
        let name = name.unwrap_or_else(|| provider.to_owned());
        if self.inventory.feeds().iter().any(|feed| feed.account == name) {
            (form.focus, form.error) =
                (1, Some(format!("`{name}` exists; `sandbar login {name}` changes its key")));
            return;
        }
        form.is_checking = true;
        self.effects.push(Effect::AddAccount(NewAccount { name, provider, url, token }));
    }

    pub(super) fn on_account_added(&mut self, result: Result<Feed>) {
        match (result, &mut self.dialog) {
            (Ok(feed), _) => {
                self.dialog.take_if(|dialog| matches!(dialog, Dialog::Account(_)));
                self.tell(format!("added the account {}", feed.account));
                self.missing_logins.retain(|(provider, _)| *provider != feed.provider);
                self.effects.push(Effect::Poll { account: feed.account.clone() });
                self.inventory.add_feed(feed);
            }
            (Err(error), Some(Dialog::Account(form))) => {
                (form.is_checking, form.error) = (false, Some(error.to_string()))
            }
            (Err(error), _) => self.complain(format!("no account was added: {error}")),
        }
    }
}
