//! Copies under way, and what follows each.

use crossterm::event::KeyCode;

use super::{Behind, Draft, JobId, Request, WorkDialog};
use crate::app::dialog::{Dialog, is_cancel};
use crate::app::workspace::PaneId;
use crate::app::{App, Effect};
use crate::model::{Key, Result, SandboxKey, clean};

pub struct Transfer {
    pub job: JobId,
    pub title: String,
    pub done: u64,
    pub total: Option<u64>,
    pub is_cancelled: bool,
    pub(super) keys: Vec<SandboxKey>,
    sequel: Sequel,
}

pub(super) enum Sequel {
    /// With the words that follow `cannot`.
    Report(&'static str),
    PasteInto(PaneId),
}

impl App {
    pub(super) fn await_transfer(
        &mut self,
        job: JobId,
        title: String,
        keys: Vec<SandboxKey>,
        sequel: Sequel,
        behind: Behind,
    ) {
        let title = clean(&title);
        self.work.transfers.push(Transfer {
            job,
            title,
            done: 0,
            total: None,
            is_cancelled: false,
            keys,
            sequel,
        });
        self.show(WorkDialog::Progress { job, behind });
    }

    fn transfer(&mut self, job: JobId) -> Option<&mut Transfer> {
        self.work.transfers.iter_mut().find(|transfer| transfer.job == job)
    }

    pub(super) fn on_progress_key(&mut self, job: JobId, behind: Behind, key: Key) {
        if key.code == KeyCode::Enter {
            return self.dialog = behind.map(|dialog| *dialog);
        }
        if is_cancel(key) {
            self.transfer(job).into_iter().for_each(|transfer| transfer.is_cancelled = true);
            self.cancel_job(Some(job));
        }
        self.show(WorkDialog::Progress { job, behind });
    }

    pub(super) fn on_progress(&mut self, job: JobId, progress: (u64, Option<u64>)) {
        self.transfer(job).into_iter().for_each(|transfer| (transfer.done, transfer.total) = progress);
    }

    /// Also returns whether the user was still waiting for it.
    fn end_transfer(&mut self, job: JobId) -> Option<(Transfer, bool)> {
        let transfer = self.work.transfers.extract_if(.., |transfer| transfer.job == job).next()?;
        if let Some(Dialog::Work(dialog)) = &mut self.dialog
            && let WorkDialog::Progress { job: awaited, behind } = &mut **dialog
            && *awaited == job
        {
            self.dialog = behind.take().map(|dialog| *dialog);
            return Some((transfer, true));
        }
        Some((transfer, false))
    }

    pub(super) fn on_copied(&mut self, job: JobId, result: Result<(Vec<String>, Vec<String>)>) {
        let Some((transfer, was_awaited)) = self.end_transfer(job) else { return };
        let copy = result.as_ref().ok().and_then(|(paths, _)| paths.first().cloned());
        match (result, transfer.sequel) {
            (Err(_), _) if transfer.is_cancelled => self.tell("cancelled"),
            (Err(error), sequel) => {
                let doing = if let Sequel::Report(doing) = sequel { doing } else { "upload it" };
                // A dialog that asks whether to delete must not come back as if the files were safe.
                self.dialog.take_if(|dialog| was_awaited && matches!(dialog, Dialog::Confirm(_)));
                self.complain(format!("cannot {doing}: {error}"));
            }
            (Ok((paths, _)), Sequel::PasteInto(pane)) if was_awaited => {
                self.paste_into(pane, &paths.concat())
            }
            (Ok((paths, _)), _) if paths.is_empty() => self.tell("nothing changed"),
            (Ok((paths, remarks)), _) if remarks.is_empty() => {
                self.tell(format!("saved {}", paths.join(", ")))
            }
            (Ok((paths, remarks)), _) => {
                self.complain(format!("saved {}, but: {}", paths.join(", "), remarks.join("; ")))
            }
        }
        self.with_browser(|app, browser| {
            if let Some(copy) = copy.filter(|_| transfer.keys.contains(&browser.target.key())) {
                let is_here = copy.rsplit_once('/').map(|(folder, _)| folder) == browser.folder.as_deref();
                app.list_again(browser, (was_awaited && is_here).then_some(copy));
            }
        });
    }

    /// An editor that opens after the user has moved on would take keys meant for something else.
    pub(super) fn on_fetched(&mut self, job: JobId, draft: Box<Draft>) {
        let Some((Transfer { keys, is_cancelled: false, .. }, true)) = self.end_transfer(job) else { return };
        let (job, title, behind) = (self.next_job(), format!("Saving {}", draft.path), self.dialog.take());
        self.effects.push(Effect::Work(Request::Edit(job, draft)));
        self.await_transfer(job, title, keys, Sequel::Report("save it"), behind.map(Box::new));
    }
}
