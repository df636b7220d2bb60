//! Asks which port is meant: one of those that are known, or any that is typed.

use crossterm::event::KeyCode;
use tui_input::Input;

use super::endpoints::Purpose;
use super::inspect::Findings;
use super::inventory::Row;
use super::{App, dialog};
use crate::fleet::{Mapping, Served};
use crate::model::{Key, SandboxKey, Service};

pub struct Suggestion {
    pub service: Service,
    pub detail: String,
}

/// It holds its own copy of the ports, so that nothing moves under the selection.
pub struct PortPrompt {
    key: SandboxKey,
    pub name: String,
    pub purpose: Purpose,
    pub suggestions: Vec<Suggestion>,
    pub selected: usize,
    /// If there is any text, it counts instead of the selection.
    pub typed: Input,
    pub problem: Option<String>,
}

impl PortPrompt {
    fn empty(row: &Row, purpose: Purpose) -> Self {
        let (key, name) = (row.key.clone(), row.sandbox.name.clone());
        Self {
            key,
            name,
            purpose,
            suggestions: Vec::new(),
            selected: 0,
            typed: Input::default(),
            problem: None,
        }
    }

    pub(super) fn for_exposing(row: &Row, service: Service) -> Self {
        Self {
            suggestions: vec![Suggestion { service, detail: String::new() }],
            ..Self::empty(row, Purpose::Expose)
        }
    }

    pub(super) fn new<'a>(
        row: &Row,
        purpose: Purpose,
        findings: &Findings,
        forwards: impl Iterator<Item = &'a Served>,
    ) -> Self {
        let endpoints = Vec::from_iter(findings.endpoints.iter().flatten().flatten());
        let forwarded =
            forwards.map(|served| Suggestion { service: served.service, detail: served.to_string() });
        let exposed = endpoints.iter().map(|endpoint| Suggestion {
            service: match Service::CodeServer.is_served_by(endpoint) {
                true => Service::CodeServer,
                false => Service::Port(endpoint.port),
            },
            detail: endpoint.shown_url(),
        });
        let listeners = findings.listeners.iter().flatten().flatten();
        let unexposed =
            listeners.filter(|it| endpoints.iter().all(|endpoint| endpoint.port != it.port)).map(|it| {
                Suggestion { service: Service::Port(it.port), detail: it.program.clone().unwrap_or_default() }
            });
        let all = match purpose {
            Purpose::StopForwarding => Vec::from_iter(forwarded),
            Purpose::Expose => unexposed.collect(),
            Purpose::Unexpose => exposed.collect(),
            _ => forwarded.chain(exposed).chain(unexposed).collect(),
        };
        let mut prompt = Self::empty(row, purpose);
        for suggestion in all {
            if prompt.suggestions.iter().all(|earlier| earlier.service != suggestion.service) {
                prompt.suggestions.push(suggestion);
            }
        }
        prompt
    }

    fn choice(&self) -> Result<Mapping, String> {
        match (self.typed.value().trim(), self.suggestions.get(self.selected)) {
            ("", Some(suggestion)) => Ok(Mapping { local: None, service: suggestion.service }),
            (typed, _) if self.purpose == Purpose::Forward => typed.parse(),
            (typed, _) => Ok(Mapping { local: None, service: typed.parse()? }),
        }
    }
}

impl App {
    /// Returns whether the prompt stays open.
    pub(super) fn on_prompt_key(&mut self, prompt: &mut PortPrompt, key: Key) -> bool {
        let count = prompt.suggestions.len().max(1);
        prompt.problem = None;
        match key.code {
            _ if dialog::is_cancel(key) => return false,
            KeyCode::Enter => match prompt.choice() {
                Ok(mapping) => {
                    self.reach(&prompt.key, prompt.purpose, mapping);
                    return false;
                }
                Err(problem) => prompt.problem = Some(problem),
            },
            KeyCode::Down | KeyCode::Tab | KeyCode::Up => {
                prompt.selected =
                    (prompt.selected + if key.code == KeyCode::Up { count - 1 } else { 1 }) % count;
                prompt.typed.reset();
            }
            _ => dialog::edit(&mut prompt.typed, key),
        }
        true
    }
}
