//! Asks which port is meant: one of those that are known, or any that is typed.

use tui_input::Input;

use super::{Choice, Response, cycle};
use crate::app::action::{Action, DialogAction, Direction, Motion, Press};
use crate::app::field;
use crate::model::{SandboxKey, Service};
use crate::ops::{Mapping, PortAction};
use crate::session::inventory::Row;

pub struct Suggestion {
    pub service: Service,
    pub detail: String,
}

/// It holds its own copy of the ports, so that nothing moves under the selection.
pub struct PortPrompt {
    key: SandboxKey,
    pub name: String,
    pub action: PortAction,
    pub suggestions: Vec<Suggestion>,
    pub selected: usize,
    /// If there is any text, it counts instead of the selection.
    pub typed: Input,
    pub problem: Option<String>,
}

impl PortPrompt {
    pub fn new(row: &Row, action: PortAction, suggestions: Vec<Suggestion>) -> Self {
        let key = row.key.clone();
        let name = row.sandbox.name.clone();
        Self { key, name, action, suggestions, selected: 0, typed: Input::default(), problem: None }
    }

    fn mapping(&self) -> Result<Mapping, String> {
        match (self.typed.value().trim(), self.suggestions.get(self.selected)) {
            ("", Some(suggestion)) => Ok(Mapping { local: None, service: suggestion.service }),
            (typed, _) if self.action == PortAction::Forward => typed.parse(),
            (typed, _) => Ok(Mapping { local: None, service: typed.parse()? }),
        }
    }

    pub(super) fn respond(&mut self, press: Press) -> Response {
        self.problem = None;
        match press.action {
            _ if press.cancels() => return Response::Pop,
            Some(Action::Dialog(DialogAction::Submit)) => match self.mapping() {
                Ok(mapping) => return Response::Submit(Choice::Port(self.key.clone(), self.action, mapping)),
                Err(problem) => self.problem = Some(problem),
            },
            Some(action) => {
                let forward = action != Action::Move(Motion::Step(Direction::Up));
                self.selected = cycle(self.selected, self.suggestions.len(), forward);
                self.typed.reset();
            }
            None => field::edit(&mut self.typed, press.key),
        }
        Response::Stay
    }
}
