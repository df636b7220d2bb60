//! What can be open over the screen, and the keys that each takes.

use std::rc::Rc;

use crossterm::event::{KeyCode, KeyModifiers};
use tui_input::{Input, InputRequest};

use super::App;
use super::accounts::AccountForm;
use super::action::{Action, Direction, Motion};
use super::form::Form;
use super::inspect::InspectDialog;
use super::inventory::Row;
use super::picker::{Choice, Picker};
use super::snapshots::SnapshotOrder;
use super::workspace::PaneId;
use crate::config::Context;
use crate::model::{Consequence, Key, Verb, clean};

/// A paste into a one-line field is cut here.
const MAX_FIELD_CHARACTERS: usize = 4096;
const HELP_PAGE: usize = 10;

pub enum Dialog {
    Help {
        scrolled: usize,
    },
    Confirm(Confirmation),
    ConfirmSnapshot(Box<SnapshotOrder>),
    Create(Box<Form>),
    Account(Box<AccountForm>),
    Overview {
        selected: PaneId,
    },
    Explain(PaneId),
    Pick(Picker),
    Inspect(InspectDialog),
    Work(Box<super::work::WorkDialog>),
    /// Names the tab that holds `pane`.
    Rename {
        pane: PaneId,
        name: Input,
    },
}

/// Holds the sandboxes themselves, so that nothing the list does meanwhile can change whom it is about.
pub struct Confirmation {
    pub verb: Verb,
    pub targets: Vec<(Rc<Row>, Consequence)>,
    /// Marked sandboxes that the verb does not apply to.
    pub skipped: usize,
}

impl Confirmation {
    pub fn loses_files(&self) -> bool {
        self.targets.iter().any(|(_, consequence)| consequence.may_lose_files())
    }
}

pub fn is_cancel(key: Key) -> bool {
    key.code == KeyCode::Esc || key == Key::new(KeyCode::Char('c'), KeyModifiers::CONTROL)
}

/// Applies readline's keys to a field.
pub fn edit(input: &mut Input, key: Key) {
    use InputRequest::*;
    let request = match (key.modifiers, key.code) {
        _ if let Some(character) = key.text() => InsertChar(character),
        (KeyModifiers::NONE, KeyCode::Backspace) | (KeyModifiers::CONTROL, KeyCode::Char('h')) => {
            DeletePrevChar
        }
        (KeyModifiers::NONE, KeyCode::Delete) | (KeyModifiers::CONTROL, KeyCode::Char('d')) => DeleteNextChar,
        (KeyModifiers::NONE, KeyCode::Left) | (KeyModifiers::CONTROL, KeyCode::Char('b')) => GoToPrevChar,
        (KeyModifiers::NONE, KeyCode::Right) | (KeyModifiers::CONTROL, KeyCode::Char('f')) => GoToNextChar,
        (_, KeyCode::Left) | (KeyModifiers::ALT, KeyCode::Char('b')) => GoToPrevWord,
        (_, KeyCode::Right) | (KeyModifiers::ALT, KeyCode::Char('f')) => GoToNextWord,
        (_, KeyCode::Home) | (KeyModifiers::CONTROL, KeyCode::Char('a')) => GoToStart,
        (_, KeyCode::End) | (KeyModifiers::CONTROL, KeyCode::Char('e')) => GoToEnd,
        (_, KeyCode::Backspace) | (KeyModifiers::CONTROL, KeyCode::Char('w')) => DeletePrevWord,
        (KeyModifiers::CONTROL, KeyCode::Char('u')) => DeleteFromStart,
        (KeyModifiers::CONTROL, KeyCode::Char('k')) => DeleteTillEnd,
        _ => return,
    };
    input.handle(request);
}

pub fn paste(input: &mut Input, text: &str) {
    for character in clean(text.trim()).chars().take(MAX_FIELD_CHARACTERS) {
        input.handle(InputRequest::InsertChar(character));
    }
}

impl App {
    /// Whether a late answer may open a dialog. If the user has moved on, it would take keys meant for something else.
    pub(super) fn is_resting_on_list(&self) -> bool {
        self.dialog.is_none() && self.workspace.current().is_none() && !self.table.is_editing_filter
    }

    /// The dialog has been taken out, and is put back unless the key closes it.
    pub(super) fn on_dialog_key(&mut self, mut dialog: Dialog, key: Key) {
        match (&mut dialog, key.code) {
            (Dialog::Create(form), KeyCode::Char(_)) if is_cancel(key) => {
                return form.creation.into_iter().for_each(|creation| self.abandon_creation(creation));
            }
            (Dialog::Inspect(dialog), _) => {
                if !self.on_inspect_key(dialog, key) {
                    return;
                }
            }
            (Dialog::Work(_), _) | (Dialog::Confirm(_), KeyCode::Char('s')) => {
                return self.on_work_key(dialog, key);
            }
            _ if is_cancel(key) => return,
            (Dialog::Explain(_), _) => return,
            (Dialog::Account(form), _) => self.on_account_form_key(form, key),
            (Dialog::Overview { selected }, _) => match self.on_overview_key(*selected, key) {
                Some(pane) => *selected = pane,
                None => return,
            },
            (Dialog::Help { scrolled }, _) => {
                *scrolled = match Action::of_key(&self.keymap, Context::Dashboard, key) {
                    Some(Action::Move(Motion::Step(Direction::Down))) => *scrolled + 1,
                    Some(Action::Move(Motion::Step(Direction::Up))) => scrolled.saturating_sub(1),
                    Some(Action::Move(Motion::PageDown) | Action::Mark) => *scrolled + HELP_PAGE,
                    Some(Action::Move(Motion::PageUp)) => scrolled.saturating_sub(HELP_PAGE),
                    Some(Action::Move(Motion::Top)) => 0,
                    Some(Action::Move(Motion::Bottom)) => usize::MAX,
                    _ => return,
                }
                .min(self.help().most_scrolled());
            }
            // Enter does not confirm: it is pressed too easily.
            (Dialog::Confirm(_) | Dialog::ConfirmSnapshot(_), _) => match (key.text(), dialog) {
                (Some('y' | 'Y'), Dialog::Confirm(confirmation)) => return self.carry_out(confirmation),
                (Some('y' | 'Y'), Dialog::ConfirmSnapshot(order)) => return self.carry_out_snapshot(order),
                (Some('n' | 'N' | 'q'), _) => return,
                (_, dialog) => return self.dialog = Some(dialog),
            },
            (Dialog::Create(form), _) if form.creation.is_some() => {}
            (Dialog::Create(form), KeyCode::Enter) => {
                if let Some(spec) = form.submit() {
                    form.creation =
                        Some(self.create(form.account().to_owned(), spec, form.preset().cloned()));
                }
            }
            (Dialog::Create(form), _) => form.on_key(key),
            (Dialog::Pick(picker), code @ (KeyCode::Enter | KeyCode::Tab)) => match (picker.choice(), code) {
                (Some(Choice::Browse(url)), KeyCode::Tab) => return self.choose(Choice::Copy(url)),
                (Some(choice), KeyCode::Enter) => return self.choose(choice),
                _ => picker.step(1),
            },
            (Dialog::Pick(picker), _) => picker.on_key(key),
            (Dialog::Rename { pane, name }, KeyCode::Enter) => {
                return self.workspace.rename(*pane, name.value());
            }
            (Dialog::Rename { name, .. }, _) => edit(name, key),
        }
        self.dialog = Some(dialog);
    }

    pub(super) fn choose(&mut self, choice: Choice) {
        match choice {
            Choice::Action(action) => self.perform(action),
            Choice::Dashboard => self.workspace.select(0),
            Choice::Pane(pane) => self.workspace.reveal(pane),
            Choice::SplitWith(key) => self.split(None, Some(key)),
            Choice::Snapshot(order) => self.propose_snapshot(order),
            Choice::Browse(url) => self.browse(url),
            Choice::Copy(url) => self.copy(url.into()),
        }
    }
}
