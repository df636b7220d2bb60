//! One command on several sandboxes, with a result for each.

use super::{JobId, Target, Task, WorkDialog, plain_lines};
use crate::app::App;
use crate::app::dialog::{Dialog, is_cancel};
use crate::fleet::{Outcome, without_escapes};
use crate::model::Key;

pub struct Run {
    pub command: String,
    pub results: Vec<RunResult>,
    pub selected: usize,
    /// How many lines above the end of the selected output.
    pub scrolled: usize,
}

pub struct RunResult {
    pub reference: String,
    pub lines: Vec<String>,
    pub outcome: Option<Outcome>,
    job: JobId,
}

impl Run {
    pub fn unfinished(&self) -> usize {
        self.results.iter().filter(|result| result.outcome.is_none()).count()
    }

    pub fn summary(&self) -> String {
        let succeeded = self.results.iter().filter(|it| it.outcome == Some(Outcome::Exited(0))).count();
        let others = self.results.len() - succeeded - self.unfinished();
        let counts = [(succeeded, "succeeded"), (others, "did not succeed"), (self.unfinished(), "running")];
        let told =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
        Vec::from_iter(told).join(", ")
    }

    fn result(&mut self, job: JobId) -> Option<&mut RunResult> {
        self.results.iter_mut().find(|result| result.job == job)
    }

    pub(super) fn on_printed(&mut self, job: JobId, output: &[u8]) {
        if let Some(result) = self.result(job) {
            result.lines = plain_lines(&without_escapes(&String::from_utf8_lossy(output)));
        }
    }
}

impl App {
    pub(super) fn run_command(&mut self, mut targets: Vec<Target>, command: String) {
        targets.sort_by_key(Target::reference);
        let start = |target: Target| RunResult {
            reference: target.reference(),
            lines: Vec::new(),
            outcome: None,
            job: self.start_job(Task::Run(target, command.clone())),
        };
        let results = targets.into_iter().map(start).collect();
        self.work.last_command.clone_from(&command);
        self.work.run = Some(Run { command, results, selected: 0, scrolled: 0 });
        self.show(WorkDialog::Results);
    }

    pub(super) fn on_ran(&mut self, job: JobId, outcome: Outcome) {
        let Some(run) = &mut self.work.run else { return };
        let Some(result) = run.result(job) else { return };
        result.outcome = Some(outcome);
        let is_shown = matches!(&self.dialog, Some(Dialog::Work(it)) if matches!(**it, WorkDialog::Results));
        if run.unfinished() == 0 && !is_shown {
            let summary = run.summary();
            self.tell(format!("the command has ended: {summary}"));
        }
    }

    /// Results stay until they are closed, so a run that was left can be come back to.
    pub(super) fn on_results_key(&mut self, key: Key) {
        use crossterm::event::KeyCode::{Enter, PageDown, PageUp};
        let Some(mut run) = self.work.run.take() else { return };
        let page = usize::from(self.body().height / 3).max(1);
        let lines = run.results.get(run.selected).map_or(0, |result| result.lines.len());
        match key.code {
            _ if run.unfinished() == 0 && (is_cancel(key) || key.text() == Some('q')) => return,
            _ if is_cancel(key) => run.results.iter().for_each(|result| self.cancel_job(Some(result.job))),
            Enter if run.unfinished() > 0 => return self.work.run = Some(run),
            PageUp => run.scrolled = (run.scrolled + page).min(lines.saturating_sub(page)),
            PageDown => run.scrolled = run.scrolled.saturating_sub(page),
            _ if let Some(index) = self.moved(key, run.selected, run.results.len()) => {
                (run.selected, run.scrolled) = (index, 0);
            }
            _ => {}
        }
        self.work.run = Some(run);
        self.show(WorkDialog::Results);
    }
}
