//! The form that adds an account.

use secrecy::SecretString;
use tui_input::Input;

use super::{Choice, Response, cycle};
use crate::app::action::{DialogAction, Press};
use crate::app::field;
use crate::app::shared::Shared;
use crate::fleet::providers;
use crate::ops::NewAccount;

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

impl AccountForm {
    pub fn provider(&self) -> &'static str {
        providers().nth(self.provider).unwrap_or_default()
    }

    pub(super) fn focused_input(&mut self) -> Option<&mut Input> {
        self.typed.get_mut(self.focus.checked_sub(1)?).filter(|_| !self.is_checking)
    }

    pub(super) fn respond(&mut self, press: Press, shared: &Shared) -> Response {
        self.error = None;
        let count = providers().count();
        match press.in_dialog() {
            _ if press.cancels() => return Response::Pop,
            _ if self.is_checking => {}
            Some(DialogAction::Submit) => return self.submit(shared),
            Some(DialogAction::NextField) => self.focus = cycle(self.focus, FIELDS.len(), true),
            Some(DialogAction::PreviousField) => self.focus = cycle(self.focus, FIELDS.len(), false),
            _ if let Some(input) = self.focused_input() => field::edit(input, press.key),
            Some(DialogAction::NextChoice) => self.provider = cycle(self.provider, count, true),
            Some(DialogAction::PreviousChoice) => self.provider = cycle(self.provider, count, false),
            _ if let Some(letter) = press.key.text() => {
                let all: Vec<_> = providers().enumerate().collect();
                let (before, after) = all.split_at(self.provider + 1);
                let next = after.iter().chain(before).find(|(_, name)| name.starts_with(letter));
                self.provider = next.map_or(self.provider, |(index, _)| *index);
            }
            _ => {}
        }
        Response::Stay
    }

    fn submit(&mut self, shared: &Shared) -> Response {
        let [name, url, token] =
            self.typed.each_ref().map(|it| Some(it.value().trim().to_owned()).filter(|it| !it.is_empty()));
        let provider = self.provider();
        let name = name.unwrap_or_else(|| provider.to_owned());
        if shared.sessions.inventory.accounts().iter().any(|status| status.account == name) {
            self.focus = 1;
            self.error = Some(format!("`{name}` exists; `sandbar login {name}` changes its key"));
            return Response::Stay;
        }
        self.is_checking = true;
        let token = token.map(SecretString::from);
        Response::Request(Choice::AddAccount(NewAccount { name, provider, url, token }))
    }
}
