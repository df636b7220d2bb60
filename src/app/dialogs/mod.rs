//! What can be open over the screen. The top dialog gets the keys, and each gets its own operations' updates.

pub mod account_form;
pub mod browser;
pub mod changes;
pub mod confirm;
pub mod form;
pub mod help;
pub mod line_search;
pub mod log_view;
pub mod picker;
pub mod port_prompt;
pub mod prompt;
pub mod task_form;

use std::rc::Rc;

use ratatui::layout::Rect;
use tui_input::Input;

use self::account_form::AccountForm;
use self::browser::Browser;
use self::changes::ChangesView;
use self::confirm::{Confirmation, ImageOffer, SnapshotRequest};
use self::form::Form;
use self::help::Help;
use self::log_view::LogView;
use self::picker::{Pick, Picker};
use self::port_prompt::PortPrompt;
use self::prompt::{Prompt, Question};
use self::task_form::{Plan, TaskForm};
use super::action::{Action, DialogAction, Motion, Press};
use super::field;
use super::shared::Shared;
use super::tabs::Workspace;
use crate::config::Context;
use crate::model::{Key, SandboxKey};
use crate::ops::{Mapping, NewAccount, NewSandbox, OpId, PortAction, Target, Update, Work};
use crate::session::PaneId;

pub enum Dialog {
    Help(Help),
    Explain(PaneId),
    /// With the selected pane.
    Overview(PaneId),
    /// Names the tab that holds the pane.
    Rename(PaneId, Input),
    Pick(Picker),
    Confirm(Confirmation),
    ConfirmClose(PaneId),
    ConfirmSnapshot(Box<SnapshotRequest>),
    Image(Box<ImageOffer>),
    Create(Box<Form>),
    Task(Box<TaskForm>),
    Changes(Box<ChangesView>),
    Account(Box<AccountForm>),
    Port(PortPrompt),
    Log(LogView),
    Browser(Box<Browser>),
    Prompt(Box<Prompt>),
    /// The user is waiting for this copy.
    Progress(OpId),
    /// Shows the command that was run last.
    Results,
}

/// A dialog's answer to a key.
pub enum Response {
    Stay,
    Pop,
    /// Closes the dialog, and then acts.
    Submit(Choice),
    /// Acts with the dialog still open.
    Request(Choice),
}

/// What the user has asked for in a dialog.
pub enum Choice {
    Picked(Pick),
    Rename(PaneId, String),
    ClosePane(PaneId),
    Apply(Confirmation),
    Snapshot(Box<SnapshotRequest>),
    UploadImage(Box<ImageOffer>),
    PasteInto(PaneId, String),
    Create(Box<NewSandbox>),
    AbandonCreate(OpId),
    Plan(Box<Plan>),
    CancelOp(OpId),
    Pull(Rc<Work>),
    AddAccount(NewAccount),
    Port(SandboxKey, PortAction, Mapping),
    Ask(Box<Question>),
    Answer(Box<Question>, String),
    Edit(Box<Target>, String),
    CancelCopy(OpId),
    InResults(Action),
}

#[derive(Default)]
pub struct Dialogs(Vec<Dialog>);

impl Dialogs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lowest first.
    pub fn all(&self) -> &[Dialog] {
        &self.0
    }

    pub fn top(&self) -> Option<&Dialog> {
        self.0.last()
    }

    pub fn top_mut(&mut self) -> Option<&mut Dialog> {
        self.0.last_mut()
    }

    pub fn push(&mut self, dialog: Dialog) {
        self.0.push(dialog);
    }

    /// Closes the top dialog if it is the one meant, and ends what only it was waiting for.
    pub fn pop_if(&mut self, is_meant: impl FnOnce(&Dialog) -> bool, shared: &mut Shared) -> bool {
        let Some(dialog) = self.0.pop_if(|dialog| is_meant(dialog)) else { return false };
        shared.cancel(dialog.own_ops());
        true
    }

    pub fn clear(&mut self, shared: &mut Shared) {
        while self.pop_if(|_| true, shared) {}
    }

    pub fn browser(&mut self) -> Option<&mut Browser> {
        self.0.iter_mut().find_map(|dialog| {
            if let Dialog::Browser(browser) = dialog { Some(&mut **browser) } else { None }
        })
    }

    pub fn confirmation(&mut self) -> Option<&mut Confirmation> {
        self.0.iter_mut().find_map(|dialog| if let Dialog::Confirm(it) = dialog { Some(it) } else { None })
    }

    pub fn task_form(&mut self) -> Option<&mut TaskForm> {
        self.0
            .iter_mut()
            .find_map(|dialog| if let Dialog::Task(form) = dialog { Some(&mut **form) } else { None })
    }

    pub fn on_key(&mut self, key: Key, workspace: &Workspace, shared: &mut Shared) -> Option<Choice> {
        let dialog = self.0.last_mut()?;
        let press = Press::new(key, dialog.contexts(), &shared.keymap);
        let choice = match dialog.respond(press, workspace, shared) {
            Response::Stay => return None,
            Response::Request(choice) => return Some(choice),
            Response::Pop => None,
            Response::Submit(choice) => Some(choice),
        };
        self.pop_if(|_| true, shared);
        choice
    }

    pub fn on_paste(&mut self, text: &str) {
        let paste = |input: &mut Input| field::paste(input, text);
        let input = match self.0.last_mut() {
            Some(Dialog::Pick(picker)) => return picker.change_query(paste),
            Some(Dialog::Log(view)) => return view.change_query(paste),
            Some(Dialog::Changes(view)) => return view.change_query(paste),
            Some(Dialog::Task(form)) => return form.paste(text),
            Some(Dialog::Create(form)) => form.focused_input(),
            Some(Dialog::Account(form)) => form.focused_input(),
            Some(Dialog::Rename(_, name)) => Some(name),
            Some(Dialog::Port(prompt)) => Some(&mut prompt.typed),
            Some(Dialog::Prompt(prompt)) => Some(&mut prompt.input),
            _ => None,
        };
        if let Some(input) = input {
            paste(input);
        }
    }

    pub fn owns(&self, op: OpId) -> bool {
        self.0.iter().any(|dialog| dialog.own_ops().contains(&op))
    }

    pub fn on_update(&mut self, op: OpId, update: Update, shared: &mut Shared) {
        match self.0.iter_mut().find(|dialog| dialog.own_ops().contains(&op)) {
            Some(Dialog::Create(form)) => form.on_catalogue(op, update),
            Some(Dialog::Log(view)) => view.on_update(update),
            Some(Dialog::Changes(view)) => view.on_update(update, shared),
            Some(Dialog::Browser(browser)) => browser.on_update(op, update, shared),
            _ => {}
        }
    }
}

impl Dialog {
    /// The tables of the key map that it reads, the strongest first.
    pub fn contexts(&self) -> &'static [Context] {
        match self {
            Self::Help(_) | Self::Explain(_) => &[Context::Dashboard],
            Self::Overview(_) => &[Context::Picker, Context::Scroll],
            Self::Pick(_) | Self::Port(_) => &[Context::Picker],
            Self::Confirm(_) | Self::ConfirmClose(_) | Self::ConfirmSnapshot(_) | Self::Image(_) => {
                &[Context::Confirm]
            }
            Self::Log(view) if !view.search.is_typing => &[Context::Scroll],
            Self::Changes(view) if !view.search.is_typing => &[Context::Changes, Context::Scroll],
            Self::Task(form) if form.question.is_some() => &[Context::Confirm],
            Self::Task(_)
            | Self::Changes(_)
            | Self::Log(_)
            | Self::Rename(..)
            | Self::Create(_)
            | Self::Account(_)
            | Self::Prompt(_) => &[Context::Form],
            Self::Browser(_) => &[Context::Files, Context::Dashboard],
            Self::Progress(_) | Self::Results => &[Context::Progress, Context::Dashboard],
        }
    }

    /// The operations that end with it.
    fn own_ops(&self) -> Vec<OpId> {
        match self {
            Self::Create(form) => form.catalogue_ops(),
            Self::Log(view) => vec![view.op],
            Self::Changes(view) => view.op.into_iter().collect(),
            Self::Browser(browser) => browser.ops(),
            _ => Vec::new(),
        }
    }

    fn respond(&mut self, press: Press, workspace: &Workspace, shared: &mut Shared) -> Response {
        match self {
            Self::Help(help) => help.respond(press, shared),
            Self::Explain(_) => Response::Pop,
            Self::Overview(selected) => overview_response(selected, press, workspace, shared.body()),
            Self::Rename(pane, name) => prompt::respond(name, press, |it| Some(Choice::Rename(*pane, it))),
            Self::Pick(picker) => picker.respond(press),
            Self::Confirm(confirmation) => confirmation.respond(press),
            Self::ConfirmClose(pane) => confirm::respond(press, || Choice::ClosePane(*pane)),
            Self::ConfirmSnapshot(request) => confirm::respond(press, || Choice::Snapshot(request.clone())),
            Self::Image(offer) => offer.respond(press),
            Self::Create(form) => form.respond(press, shared),
            Self::Task(form) => form.respond(press),
            Self::Changes(view) => view.respond(press, shared),
            Self::Account(form) => form.respond(press, shared),
            Self::Port(prompt) => prompt.respond(press),
            Self::Log(view) => view.respond(press, LogView::rows(shared.body())),
            Self::Browser(browser) => browser.respond(press, shared),
            Self::Prompt(prompt) => prompt.respond(press),
            Self::Progress(op) if press.cancels() => Response::Request(Choice::CancelCopy(*op)),
            Self::Progress(_) if press.in_dialog() == Some(DialogAction::Background) => Response::Pop,
            Self::Results if let Some(action) = press.action => Response::Request(Choice::InResults(action)),
            Self::Progress(_) | Self::Results => Response::Stay,
        }
    }
}

fn overview_response(pane: &mut PaneId, press: Press, workspace: &Workspace, body: Rect) -> Response {
    match press.action {
        _ if workspace.tab_index_of(*pane).is_none() => return Response::Pop,
        Some(Action::Dialog(DialogAction::Submit)) => {
            return Response::Submit(Choice::Picked(Pick::Pane(*pane)));
        }
        Some(Action::Dialog(DialogAction::Cancel) | Action::Leave) => return Response::Pop,
        Some(Action::Move(Motion::Step(direction))) => {
            *pane = workspace.overview_neighbour(*pane, direction, body).unwrap_or(*pane);
        }
        _ => {}
    }
    Response::Stay
}

/// The next or the previous of `count` places, wrapping around.
fn cycle(index: usize, count: usize, forward: bool) -> usize {
    let count = count.max(1);
    (index + if forward { 1 } else { count - 1 }) % count
}
