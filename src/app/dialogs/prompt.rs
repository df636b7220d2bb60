//! Asking for one line: a local path, or a command.

use tui_input::Input;

use super::{Choice, Response};
use crate::app::action::{DialogAction, Press};
use crate::app::field;
use crate::model::plural;
use crate::ops::{Target, Wanted};
use crate::provider::support::files::Entry;

pub struct Prompt {
    pub question: Question,
    pub input: Input,
}

#[derive(Clone)]
pub enum Question {
    Save(Vec<Target>, Wanted),
    Download(Target, Entry),
    /// Into this folder of the sandbox.
    Upload(Target, String),
    Command(Vec<Target>),
}

/// The one by name, or how many there are.
pub fn name_all(targets: &[Target]) -> String {
    match targets {
        [only] => only.reference(),
        _ => plural(targets.len(), "sandbox", "sandboxes"),
    }
}

/// For a dialog that is one field. `accept` gives `None` for a text that will not do.
pub fn respond(input: &mut Input, press: Press, accept: impl FnOnce(String) -> Option<Choice>) -> Response {
    if press.cancels() {
        return Response::Pop;
    }
    if press.in_dialog() == Some(DialogAction::Submit) {
        return accept(input.value().trim().to_owned()).map_or(Response::Stay, Response::Submit);
    }
    field::edit(input, press.key);
    Response::Stay
}

impl Prompt {
    pub(super) fn respond(&mut self, press: Press) -> Response {
        let may_be_empty = matches!(self.question, Question::Save(..) | Question::Download(..));
        respond(&mut self.input, press, |text| {
            (may_be_empty || !text.is_empty()).then(|| Choice::Answer(self.question.clone().into(), text))
        })
    }
}
