//! Copying and editing a sandbox's files, and what follows each copy.

use std::rc::Rc;

use super::expiry::next_to_expire;
use crate::app::action::FileAction;
use crate::app::dialogs::Dialog;
use crate::app::dialogs::browser::Browser;
use crate::app::dialogs::prompt::{Prompt, Question, name_all};
use crate::app::effect::Effect;
use crate::app::shared::{Shared, require};
use crate::app::view::View;
use crate::model::{Result, Sandbox, SandboxKey, clean};
use crate::ops::{Draft, Edited, FileOp, Location, Op, OpId, Outcome, SandboxOp, Target, Update, Wanted};
use crate::session::PaneId;
use crate::session::inventory::Row;

#[derive(Default)]
pub struct Files {
    /// They go on whether or not a dialog shows them.
    pub transfers: Vec<Transfer>,
    last_folder: String,
}

pub struct Transfer {
    pub op: OpId,
    pub title: String,
    pub done: u64,
    pub total: Option<u64>,
    pub is_cancelled: bool,
    keys: Vec<SandboxKey>,
    after: AfterTransfer,
}

pub enum AfterTransfer {
    /// With the words that follow `cannot`.
    Report(&'static str),
    PasteInto(PaneId),
    Edit(Box<Target>, String),
}

/// A terminal quotes the path of a file that is dropped on it.
pub fn unquoted(text: &str) -> String {
    let is_quoted = text.starts_with(['\'', '"']) || text.contains('\\');
    let words = shlex::split(text).filter(|words| is_quoted && words.len() == 1);
    words.and_then(|mut words| words.pop()).unwrap_or_else(|| text.to_owned())
}

/// The operation, and its title.
pub fn upload(from: &str, target: Target, to: String) -> (Op, String) {
    let op = Op::Copy {
        from: Location::Local(from.into()),
        to: Location::Remote(target.into(), to),
        skips_ignored: false,
    };
    (op, format!("Uploading {from}"))
}

impl Files {
    pub fn is_copying(&self, key: &SandboxKey) -> bool {
        self.transfers.iter().any(|transfer| transfer.keys.contains(key))
    }

    pub fn check(&self, action: FileAction, view: &View, shared: &Shared) -> Result<(), String> {
        let check_files = |doing: &str, row: Option<&Rc<Row>>| {
            let sandbox = &row.ok_or("the list is empty")?.sandbox;
            sandbox.check_exec().map_err(|why| format!("cannot {doing} the files of {}: {why}", sandbox.name))
        };
        match action {
            FileAction::Browse => check_files("browse", view.current_row(shared)),
            FileAction::Save => {
                view.table.check_targets(&shared.sessions.inventory, "save the files of", Sandbox::check_exec)
            }
            FileAction::SaveExpiring => check_files("save", next_to_expire(view, shared)),
            FileAction::ShowCopy => require(!self.transfers.is_empty(), "nothing is being copied"),
        }
    }

    pub fn perform(&self, action: FileAction, view: &mut View, shared: &mut Shared) {
        match action {
            FileAction::Browse if let Some(target) = view.current_row(shared).map(|row| row.target()) => {
                view.dialogs.push(Dialog::Browser(Browser::open(target, shared).into()))
            }
            FileAction::Save => {
                let targets =
                    view.table.targets(&shared.sessions.inventory).map(|row| row.target()).collect();
                self.ask(Question::Save(targets, Wanted::StartFolder), view);
            }
            FileAction::SaveExpiring => {
                let expiring = next_to_expire(view, shared).map(|row| row.target());
                self.ask(Question::Save(expiring.into_iter().collect(), Wanted::OwnFolders), view);
            }
            FileAction::ShowCopy if let Some(newest) = self.transfers.last() => {
                view.dialogs.push(Dialog::Progress(newest.op))
            }
            _ => {}
        }
    }

    pub fn ask(&self, question: Question, view: &mut View) {
        let suggestion = if matches!(question, Question::Upload(..)) { "" } else { &self.last_folder };
        view.dialogs.push(Dialog::Prompt(Prompt { question, input: suggestion.into() }.into()));
    }

    pub fn on_answer(&mut self, question: Question, typed: String, view: &mut View, shared: &mut Shared) {
        let (title, items): (_, Vec<_>) = match question {
            Question::Command(_) => return,
            Question::Upload(target, to) => {
                let after = AfterTransfer::Report("upload it");
                let (op, title) = upload(&unquoted(&typed), target, to);
                return self.start(op, &title, after, view, shared);
            }
            Question::Download(target, entry) => {
                let name = entry.name().to_owned();
                (format!("Downloading {name}"), vec![(target, Wanted::Path { path: entry.path, name })])
            }
            Question::Save(mut targets, wanted) => {
                targets.retain(|target| target.sandbox.check_exec().is_ok());
                let title = format!("Saving the files of {}", name_all(&targets));
                (title, targets.into_iter().map(|target| (target, wanted.clone())).collect())
            }
        };
        let folder = if typed.is_empty() { ".".into() } else { unquoted(&typed).into() };
        self.last_folder = typed;
        self.start(Op::Download(items, folder), &title, AfterTransfer::Report("save it"), view, shared);
    }

    pub fn fetch_to_edit(&mut self, target: Box<Target>, path: String, view: &mut View, shared: &mut Shared) {
        let op = target.op(SandboxOp::Files(path.clone(), FileOp::Load));
        let title = format!("Fetching {}", path.rsplit('/').next().unwrap_or_default());
        self.start(op, &title, AfterTransfer::Edit(target, path), view, shared);
    }

    pub fn save_edit(&mut self, draft: Draft, edited: Edited, view: &mut View, shared: &mut Shared) {
        let Draft { target, path, original } = draft;
        let title = format!("Saving {path}");
        let op = target.op(SandboxOp::Files(path, FileOp::SaveEdit { original, edited }));
        self.start(op, &title, AfterTransfer::Report("save it"), view, shared);
    }

    pub fn start(&mut self, op: Op, title: &str, after: AfterTransfer, view: &mut View, shared: &mut Shared) {
        let keys = op.targets().into_iter().map(Target::key).collect();
        let op = shared.start(op);
        let title = clean(title);
        self.transfers.push(Transfer { op, title, done: 0, total: None, is_cancelled: false, keys, after });
        view.dialogs.push(Dialog::Progress(op));
    }

    pub fn cancel(&mut self, op: OpId, shared: &mut Shared) {
        if let Some(transfer) = self.transfers.iter_mut().find(|transfer| transfer.op == op) {
            transfer.is_cancelled = true;
        }
        shared.cancel([op]);
    }

    pub fn owns(&self, op: OpId) -> bool {
        self.transfers.iter().any(|transfer| transfer.op == op)
    }

    pub fn on_update(&mut self, op: OpId, update: Update, view: &mut View, shared: &mut Shared) {
        let Some(index) = self.transfers.iter().position(|transfer| transfer.op == op) else { return };
        match update {
            Update::Transferred(done, total) => {
                self.transfers[index].done = done;
                self.transfers[index].total = total;
            }
            Update::Done(result) => self.transfers.remove(index).finish(result, view, shared),
            _ => {}
        }
    }
}

impl Transfer {
    fn finish(self, result: Result<Outcome>, view: &mut View, shared: &mut Shared) {
        let was_awaited =
            view.dialogs.pop_if(|top| matches!(top, Dialog::Progress(op) if *op == self.op), shared);
        match (result, self.after) {
            (Err(_), _) if self.is_cancelled => shared.show_info("cancelled"),
            (Err(error), after) => {
                let doing = match after {
                    AfterTransfer::Report(doing) => doing,
                    AfterTransfer::PasteInto(_) => "upload it",
                    AfterTransfer::Edit(..) => "edit it",
                };
                // A dialog that asks whether to delete must not come back as if the files were safe.
                view.dialogs.pop_if(|top| was_awaited && matches!(top, Dialog::Confirm(_)), shared);
                shared.show_error(format!("cannot {doing}: {error}"));
            }
            // An editor that opens after the user has moved on would take keys meant for something else.
            (Ok(Outcome::Content(original)), AfterTransfer::Edit(target, path))
                if was_awaited && !self.is_cancelled =>
            {
                shared.effects.push(Effect::Edit(Draft { target: *target, path, original }.into()))
            }
            (Ok(Outcome::Copied { paths, .. }), AfterTransfer::PasteInto(pane)) if was_awaited => {
                view.workspace.paste_into(pane, &paths.concat(), shared)
            }
            (Ok(Outcome::Copied { paths, remarks }), _) => {
                report(&paths, &remarks, shared);
                let browser = view.dialogs.browser().filter(|it| self.keys.contains(&it.target.key()));
                if let Some((browser, copy)) = browser.zip(paths.into_iter().next()) {
                    let folder = copy.rsplit_once('/').map(|(folder, _)| folder);
                    let is_here = folder == browser.folder.as_deref();
                    browser.list_again((was_awaited && is_here).then_some(copy), shared);
                }
            }
            (Ok(_), _) => {}
        }
    }
}

fn report(paths: &[String], remarks: &[String], shared: &mut Shared) {
    if paths.is_empty() {
        shared.show_info("nothing changed");
    } else if remarks.is_empty() {
        shared.show_info(format!("saved {}", paths.join(", ")));
    } else {
        shared.show_error(format!("saved {}, but: {}", paths.join(", "), remarks.join("; ")));
    }
}
