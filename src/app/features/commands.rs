//! One command on several sandboxes, with a result for each.

use crate::app::action::{Action, DialogAction};
use crate::app::dialogs::Dialog;
use crate::app::dialogs::prompt::{Prompt, Question};
use crate::app::shared::Shared;
use crate::app::view::View;
use crate::model::{Sandbox, plain_lines};
use crate::ops::{
    CommandOutcome, Job, KEPT_OUTPUT_BYTES, OpId, Outcome, SandboxOp, Target, Update, without_escapes,
};
use crate::provider::Command;
use crate::provider::support::files::Fidelity;

#[derive(Default)]
pub struct Commands {
    /// Results stay until they are closed, so a run that was left can be come back to.
    pub run: Option<Run>,
    last: String,
}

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
    pub outcome: Option<CommandOutcome>,
    output: Vec<u8>,
    op: OpId,
}

impl Run {
    pub fn unfinished(&self) -> usize {
        self.results.iter().filter(|result| result.outcome.is_none()).count()
    }

    pub fn summary(&self) -> String {
        let succeeded =
            self.results.iter().filter(|it| it.outcome == Some(CommandOutcome::Exited(0))).count();
        let others = self.results.len() - succeeded - self.unfinished();
        let counts = [(succeeded, "succeeded"), (others, "did not succeed"), (self.unfinished(), "running")];
        let nonzero = counts.iter().filter(|(count, _)| *count > 0);
        nonzero.map(|(count, word)| format!("{count} {word}")).collect::<Vec<_>>().join(", ")
    }
}

impl Commands {
    pub fn check(&self, view: &View, shared: &Shared) -> Result<(), String> {
        if self.run.is_some() {
            return Ok(());
        }
        view.table.check_targets(&shared.sessions.inventory, "run a command in", Sandbox::check_exec)
    }

    /// Shows the last results, or else asks for a command.
    pub fn open(&self, view: &mut View, shared: &Shared) {
        if self.run.is_some() {
            return view.dialogs.push(Dialog::Results);
        }
        let targets = view.table.targets(&shared.sessions.inventory).map(|row| row.target());
        let question = Question::Command(targets.collect());
        view.dialogs.push(Dialog::Prompt(Prompt { question, input: self.last.as_str().into() }.into()));
    }

    pub fn start(&mut self, mut targets: Vec<Target>, line: String, view: &mut View, shared: &mut Shared) {
        targets.sort_by_key(Target::reference);
        let command = Command::script(&line, &[]);
        let job = Job { command, timeout: None, is_background: false, fidelity: Fidelity::Prompt };
        let start = |target: Target| RunResult {
            reference: target.reference(),
            lines: Vec::new(),
            outcome: None,
            output: Vec::new(),
            op: shared.start(target.op(SandboxOp::Exec(job.clone(), None))),
        };
        let results = targets.into_iter().map(start).collect();
        self.last.clone_from(&line);
        self.run = Some(Run { command: line, results, selected: 0, scrolled: 0 });
        view.dialogs.push(Dialog::Results);
    }

    pub fn perform_in_results(&mut self, action: Action, view: &mut View, shared: &mut Shared) {
        let Some(run) = &mut self.run else { return };
        let height = usize::from(shared.body().height);
        let page = (height / 3).max(1);
        let max_scroll = run.results.get(run.selected).map_or(0, |it| it.lines.len()).saturating_sub(page);
        let has_ended = run.unfinished() == 0;
        match action {
            Action::Dialog(DialogAction::Cancel | DialogAction::Close) if has_ended => {
                self.run = None;
                view.dialogs.clear(shared);
            }
            Action::Dialog(DialogAction::Cancel) => shared.cancel(run.results.iter().map(|result| result.op)),
            Action::Dialog(DialogAction::Background) if !has_ended => view.dialogs.clear(shared),
            Action::Dialog(DialogAction::ScrollUp) => run.scrolled = (run.scrolled + page).min(max_scroll),
            Action::Dialog(DialogAction::ScrollDown) => run.scrolled = run.scrolled.saturating_sub(page),
            Action::Move(motion) => {
                run.selected = motion.applied_to(run.selected, run.results.len(), (height / 2).max(1));
                run.scrolled = 0;
            }
            _ => {}
        }
    }

    pub fn owns(&self, op: OpId) -> bool {
        self.run.iter().flat_map(|run| &run.results).any(|result| result.op == op)
    }

    pub fn on_update(&mut self, op: OpId, update: Update, view: &View, shared: &mut Shared) {
        let Some(run) = &mut self.run else { return };
        let Some(result) = run.results.iter_mut().find(|result| result.op == op) else { return };
        match update {
            Update::Output(_, bytes) => {
                result.output.extend_from_slice(&bytes);
                result.output.drain(..result.output.len().saturating_sub(KEPT_OUTPUT_BYTES));
                result.lines = plain_lines(&without_escapes(&String::from_utf8_lossy(&result.output)));
            }
            Update::Done(Ok(Outcome::Ran(outcome))) => result.outcome = Some(outcome),
            Update::Done(Err(error)) => result.outcome = Some(CommandOutcome::Failed(error)),
            _ => {}
        }
        if run.unfinished() == 0 && !matches!(view.dialogs.top(), Some(Dialog::Results)) {
            shared.show_info(format!("the command has ended: {}", run.summary()));
        }
    }
}
