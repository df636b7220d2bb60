//! The form for a task, a fork or a move: one line of text, an account and a preset.

use std::path::PathBuf;
use std::rc::Rc;

use tui_input::Input;

use super::{Choice, Response, cycle};
use crate::app::action::{DialogAction, Press};
use crate::app::field;
use crate::config::Preset;
use crate::model::check_name;
use crate::ops::{OpId, Work, check_prompt};

#[derive(Clone)]
pub enum Goal {
    /// In a copy of the repository at this folder.
    Task(PathBuf),
    Fork(Rc<Work>),
    Move(Rc<Work>),
}

/// What the form says, and the answers to the questions that followed.
#[derive(Clone)]
pub struct Plan {
    /// That of its form.
    pub ticket: u64,
    pub goal: Goal,
    /// A task's prompt, or else the new sandbox's name, which may be empty.
    pub text: String,
    pub account: String,
    pub preset: Option<Preset>,
    pub sends_included: Option<bool>,
    pub accepts_loss: bool,
}

pub enum Question {
    /// With the names of the files.
    SendIncluded(String),
    /// With what stays behind.
    DeleteOld(Vec<String>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Text,
    Account,
    Preset,
}

pub struct TaskForm {
    /// Tells the answers that are for this form from those for an earlier one.
    pub ticket: u64,
    pub title: String,
    pub goal: Goal,
    pub text: Input,
    pub accounts: Vec<String>,
    pub account: usize,
    /// A task has a choice. A fork has that of its sandbox, or none.
    pub presets: Vec<Preset>,
    pub preset: usize,
    pub focus: usize,
    pub error: Option<String>,
    /// The step under way, and its progress.
    pub busy: Option<(OpId, String)>,
    pub question: Option<(Question, Box<Plan>)>,
}

impl TaskForm {
    pub fn parts(&self) -> &'static [Part] {
        match self.goal {
            Goal::Task(_) => &[Part::Text, Part::Account, Part::Preset],
            _ => &[Part::Account, Part::Text],
        }
    }

    pub fn focused(&self) -> Part {
        self.parts()[self.focus]
    }

    fn is_typing(&self) -> bool {
        self.focused() == Part::Text && self.busy.is_none() && self.question.is_none()
    }

    /// A prompt keeps its line breaks, and all of its length.
    pub(super) fn paste(&mut self, text: &str) {
        match self.goal {
            _ if !self.is_typing() => {}
            Goal::Task(_) => field::paste_whole(&mut self.text, text),
            _ => field::paste(&mut self.text, text),
        }
    }

    pub(super) fn respond(&mut self, press: Press) -> Response {
        if self.question.is_some() {
            return self.answer(press);
        }
        self.error = None;
        match (press.in_dialog(), &self.busy) {
            (Some(DialogAction::Abort), Some((op, _))) => return Response::Submit(Choice::CancelOp(*op)),
            _ if press.cancels() => return Response::Pop,
            (_, Some(_)) => {}
            (Some(DialogAction::Submit), _) => match self.plan() {
                Ok(plan) => return Response::Request(Choice::Plan(plan.into())),
                Err(mistake) => self.error = Some(mistake),
            },
            (Some(DialogAction::NextField), _) => self.focus = cycle(self.focus, self.parts().len(), true),
            (Some(DialogAction::PreviousField), _) => {
                self.focus = cycle(self.focus, self.parts().len(), false)
            }
            _ if self.is_typing() => field::edit(&mut self.text, press.key),
            (Some(action @ (DialogAction::NextChoice | DialogAction::PreviousChoice)), _) => {
                let forward = action == DialogAction::NextChoice;
                match self.focused() {
                    Part::Account => self.account = cycle(self.account, self.accounts.len(), forward),
                    _ => self.preset = cycle(self.preset, self.presets.len(), forward),
                }
            }
            _ => {}
        }
        Response::Stay
    }

    fn answer(&mut self, press: Press) -> Response {
        let is_yes = match press.in_dialog() {
            Some(DialogAction::Yes) => true,
            Some(DialogAction::No) => false,
            _ => {
                self.question.take_if(|_| press.cancels());
                return Response::Stay;
            }
        };
        let plan = match self.question.take() {
            Some((Question::SendIncluded(_), plan)) => Plan { sends_included: Some(is_yes), ..*plan },
            Some((Question::DeleteOld(_), plan)) if is_yes => Plan { accepts_loss: true, ..*plan },
            _ => return Response::Stay,
        };
        Response::Request(Choice::Plan(plan.into()))
    }

    fn plan(&self) -> Result<Plan, String> {
        let text = self.text.value().trim().to_owned();
        let preset = self.presets.get(self.preset).cloned();
        match self.goal {
            Goal::Task(_) => check_prompt(&text, preset.as_ref())?,
            _ if text.is_empty() => {}
            _ => _ = check_name(&text)?,
        }
        let account = self.accounts[self.account].clone();
        Ok(Plan {
            ticket: self.ticket,
            goal: self.goal.clone(),
            text,
            account,
            preset,
            sends_included: None,
            accepts_loss: false,
        })
    }
}
