//! The selected sandbox's endpoints, and what is done with a URL.

use jiff::{SignedDuration, Timestamp};
use url::Url;

use super::dialog::Dialog;
use super::picker::{Choice, Item, Picker};
use super::{App, Effect, EndpointUse};
use crate::model::{Endpoint, Result, SandboxKey, State, plural};

const SHOWN_FOR: SignedDuration = SignedDuration::from_secs(30);

pub struct Endpoints {
    key: SandboxKey,
    /// The sandbox's state when they were asked for.
    state: State,
    asked_at: Timestamp,
    /// `None` until the first answer.
    pub result: Option<Result<Vec<Endpoint>>>,
}

impl App {
    /// Keeps the detail panel's endpoints those of the selected sandbox.
    pub(super) fn watch_endpoints(&mut self) {
        let Some(row) = self.table.selected().filter(|row| row.sandbox.capabilities.endpoints) else {
            return self.endpoints = None;
        };
        let known = self.endpoints.take().filter(|known| known.key == row.key);
        let is_fresh =
            |known: &Endpoints| known.state == row.sandbox.state && self.now < known.asked_at + SHOWN_FOR;
        if self.workspace.current().is_some() || known.as_ref().is_some_and(is_fresh) {
            return self.endpoints = known;
        }
        let (key, state) = (row.key.clone(), row.sandbox.state.clone());
        self.endpoints =
            Some(Endpoints { key, state, asked_at: self.now, result: known.and_then(|known| known.result) });
        self.fetch_endpoints(EndpointUse::Show);
    }

    /// Always afresh, since a URL may be signed and short-lived.
    pub(super) fn fetch_endpoints(&mut self, purpose: EndpointUse) {
        let Some(row) = self.table.selected() else { return };
        self.effects.push(Effect::FetchEndpoints {
            key: row.key.clone(),
            sandbox: row.sandbox.clone(),
            purpose,
        });
    }

    pub(super) fn on_endpoints(
        &mut self,
        key: &SandboxKey,
        purpose: EndpointUse,
        result: Result<Vec<Endpoint>>,
    ) {
        if let Some(known) = self.endpoints.as_mut().filter(|known| known.key == *key) {
            known.result = Some(result.clone());
        }
        let endpoints = match result {
            _ if purpose == EndpointUse::Show => return,
            Ok(endpoints) => endpoints,
            Err(error) => return self.complain(format!("cannot list its endpoints: {error}")),
        };
        let item = |endpoint: Endpoint| {
            let url = endpoint.url?;
            let (label, detail) = (format!("{}  {url}", endpoint.port), endpoint.label.unwrap_or_default());
            Some(Item::new(
                label,
                detail,
                if purpose == EndpointUse::Open { Choice::Browse(url) } else { Choice::Copy(url) },
            ))
        };
        let mut items: Vec<_> = endpoints.into_iter().filter_map(item).collect();
        match items.len() {
            0 => self.tell("it has no endpoint with a URL"),
            1 => self.choose(items.remove(0).choice),
            // The user has moved on, and a dialog would take keys that are meant for something else.
            _ if self.dialog.is_some() || self.workspace.current().is_some() => {}
            _ => self.dialog = Some(Dialog::Pick(Picker::new("Endpoints", items))),
        }
    }

    pub(super) fn browse(&mut self, url: Url) {
        self.tell(format!("opening {url}"));
        self.effects.push(Effect::Browse(url));
    }

    /// A terminal never confirms a copy, so a short text is shown too.
    pub(super) fn copy(&mut self, text: String) {
        match text.lines().count() {
            0 => return self.tell("there is nothing to copy"),
            1 => self.tell(format!("copied {}", text.chars().take(200).collect::<String>())),
            lines => self.tell(format!("copied {}", plural(lines, "line", "lines"))),
        }
        self.effects.push(Effect::Copy(text));
    }
}
