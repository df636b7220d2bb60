//! Work inside sandboxes: browsing files, copying and editing them, and running a command.

pub mod browser;
mod image;
mod message;
pub mod prompt;
pub mod run;
pub mod transfer;

use std::rc::Rc;

use self::browser::Browser;
pub use self::image::ImageOffer;
pub use self::message::{Answer, Draft, JobId, Request, Target, Task, Wanted};
use self::prompt::{Prompt, Question};
use self::run::Run;
use self::transfer::Transfer;
use super::action::{Action, Direction, Motion};
use super::dialog::{self, Dialog};
use super::inventory::Row;
use super::{App, Effect};
use crate::config::Context;
use crate::model::{Key, Sandbox, SandboxKey, Unavailable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chore {
    Browse,
    SaveFiles,
    /// Of the sandbox that a warning of expiry names, or else of the one in view.
    SaveEndangered,
    RunCommand,
    ShowCopy,
}

pub enum WorkDialog {
    Browser(Browser),
    Prompt(Prompt),
    /// The user is waiting for a transfer.
    Progress {
        job: JobId,
        behind: Behind,
    },
    /// Shows [`Work::run`].
    Results,
    Image(ImageOffer),
}

/// The dialog to go back to.
pub type Behind = Option<Box<Dialog>>;

/// What goes on whether or not a dialog shows it.
#[derive(Default)]
pub struct Work {
    pub transfers: Vec<Transfer>,
    pub run: Option<Run>,
    last_job: JobId,
    last_folder: Option<String>,
    last_command: String,
}

impl Work {
    /// What quitting would cut short.
    pub fn under_way(&self) -> usize {
        self.transfers.len() + self.run.as_ref().map_or(0, Run::unfinished)
    }

    pub fn is_copying(&self, key: &SandboxKey) -> bool {
        self.transfers.iter().any(|transfer| transfer.keys.contains(key))
    }
}

pub fn check_reach(sandbox: &Sandbox) -> Result<(), Unavailable> {
    sandbox.check_usable(sandbox.capabilities.exec.is_some())
}

impl From<&Row> for Target {
    fn from(row: &Row) -> Self {
        Self { account: row.key.account.clone(), sandbox: row.sandbox.clone() }
    }
}

impl App {
    pub(super) fn check_chore(&self, chore: Chore) -> Result<(), String> {
        let check_files = |doing: &str, row: Option<&Rc<Row>>| {
            let sandbox = &row.ok_or("the list is empty")?.sandbox;
            check_reach(sandbox).map_err(|why| format!("cannot {doing} the files of {}: {why}", sandbox.name))
        };
        match chore {
            Chore::Browse => check_files("browse", self.row_in_view()),
            Chore::SaveFiles => self.check_targets("save the files of", check_reach),
            Chore::SaveEndangered => check_files("save", self.endangered()),
            Chore::RunCommand if self.work.run.is_some() => Ok(()),
            Chore::RunCommand => self.check_targets("run a command in", check_reach),
            Chore::ShowCopy => self.work.transfers.first().map(drop).ok_or("nothing is being copied".into()),
        }
    }

    pub fn check_writable(&self) -> Result<(), String> {
        if self.is_read_only { Err(super::commands::READ_ONLY.into()) } else { Ok(()) }
    }

    /// That of the focused pane, or else the selected one.
    fn row_in_view(&self) -> Option<&Rc<Row>> {
        self.workspace.focused().map_or(self.table.selected(), |pane| self.inventory.get(&pane.key))
    }

    pub(super) fn do_chore(&mut self, chore: Chore) {
        let in_view = self.row_in_view().map(|row| Target::from(&**row));
        let rows = match chore {
            Chore::SaveEndangered => Vec::from_iter(self.endangered()),
            _ => self.targets().collect(),
        };
        let chosen = Vec::from_iter(rows.into_iter().map(|row| Target::from(&**row)));
        match chore {
            Chore::Browse => in_view.into_iter().for_each(|target| self.open_browser(target)),
            Chore::SaveFiles => self.ask(Question::Save(chosen, Wanted::StartFolder), None),
            Chore::SaveEndangered => self.ask(Question::Save(chosen, Wanted::OwnFolders), None),
            Chore::RunCommand if self.work.run.is_some() => self.show(WorkDialog::Results),
            Chore::RunCommand => self.ask(Question::Command(chosen), None),
            Chore::ShowCopy => {
                let newest = self.work.transfers.last().map(|transfer| transfer.job);
                self.dialog =
                    newest.map(|job| Dialog::Work(WorkDialog::Progress { job, behind: None }.into()));
            }
        }
    }

    /// Asks where to save the files that a confirmation is about to lose, and comes back to it.
    fn save_before(&mut self, dialog: Dialog) {
        match &dialog {
            Dialog::Confirm(confirmation) if confirmation.savable().next().is_some() => {
                let losing = confirmation.targets.iter().filter(|(_, outcome)| outcome.may_lose_files());
                let targets = losing.map(|(row, _)| Target::from(&**row)).collect();
                self.ask(Question::Save(targets, Wanted::OwnFolders), Some(dialog.into()));
            }
            _ => self.dialog = Some(dialog),
        }
    }

    /// The dialog has been taken out, and whatever should be open afterwards is put in.
    pub(super) fn on_work_key(&mut self, dialog: Dialog, key: Key) {
        let Dialog::Work(dialog) = dialog else { return self.save_before(dialog) };
        match *dialog {
            WorkDialog::Browser(browser) => self.on_browser_key(browser, key),
            WorkDialog::Prompt(prompt) => self.on_question_key(prompt, key),
            WorkDialog::Progress { job, behind } => self.on_progress_key(job, behind, key),
            WorkDialog::Results => self.on_results_key(key),
            WorkDialog::Image(offer) => self.on_offer_key(offer, key),
        }
    }

    pub(super) fn on_worked(&mut self, job: JobId, answer: Answer) {
        match answer {
            Answer::Listed(result) => self.with_browser(|app, browser| app.on_folder(browser, job, result)),
            Answer::Previewed(result) => self.with_browser(|_, browser| browser.on_preview(job, result)),
            Answer::Progress(progress) => self.on_progress(job, progress),
            Answer::Copied(result) => self.on_copied(job, result),
            Answer::Fetched(draft) => self.on_fetched(job, draft),
            Answer::Printed(output) => self.work.run.iter_mut().for_each(|run| run.on_printed(job, &output)),
            Answer::Ran(outcome) => self.on_ran(job, outcome),
            Answer::Image { pane, pasted, file } => self.on_image(pane, pasted, file),
        }
    }

    fn show(&mut self, dialog: WorkDialog) {
        self.dialog = Some(Dialog::Work(dialog.into()));
    }

    fn next_job(&mut self) -> JobId {
        self.work.last_job += 1;
        self.work.last_job
    }

    fn start_job(&mut self, task: Task) -> JobId {
        let job = self.next_job();
        self.effects.push(Effect::Work(Request::Start(job, task.into())));
        job
    }

    fn cancel_job(&mut self, job: Option<JobId>) {
        self.effects.extend(job.map(|job| Effect::Work(Request::Cancel(job))));
    }

    /// Where the dashboard's own keys for moving lead from `index`, among `count` rows.
    fn moved(&self, key: Key, index: usize, count: usize) -> Option<usize> {
        let page = usize::from(self.body().height / 2).max(1);
        let index = match Action::of_key(&self.keymap, Context::Dashboard, key)? {
            Action::Move(Motion::Step(Direction::Down)) => index + 1,
            Action::Move(Motion::Step(Direction::Up)) => index.saturating_sub(1),
            Action::Move(Motion::PageDown) => index + page,
            Action::Move(Motion::PageUp) => index.saturating_sub(page),
            Action::Move(Motion::Top) => 0,
            Action::Move(Motion::Bottom) => count,
            _ => return None,
        };
        Some(index.min(count.saturating_sub(1)))
    }
}

impl WorkDialog {
    pub(super) fn paste(&mut self, text: &str) {
        if let Self::Prompt(prompt) = self {
            dialog::paste(&mut prompt.input, text);
        }
    }
}

impl dialog::Confirmation {
    /// The sandboxes whose files would be lost, and can still be had.
    pub fn savable(&self) -> impl Iterator<Item = &Rc<Row>> {
        let losing = self.targets.iter().filter(|(_, consequence)| consequence.may_lose_files());
        losing.map(|(row, _)| row).filter(|row| check_reach(&row.sandbox).is_ok())
    }
}

/// Untrusted text as lines that are safe to draw.
fn plain_lines(text: &str) -> Vec<String> {
    // What follows a carriage return is what a terminal would have been left showing.
    let line =
        |line: &str| crate::model::clean(&line.rsplit('\r').next().unwrap_or(line).replace('\t', "    "));
    text.lines().map(line).collect()
}
