//! Running a preset's set-up.

use std::collections::VecDeque;
use std::fmt;

use futures_util::{StreamExt, stream};
use jiff::SignedDuration;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Kept;
use super::launch::Commands;
use super::setup_log::{self, SetupLog};
use super::variables::{self, Variables};
use crate::config::Preset;
use crate::fleet::Resolved;
use crate::model::{Error, Field, Result, Sandbox, shorten};
use crate::ops::runner::Context;
use crate::ops::{CommandOutcome, Job, Log, Outcome};
use crate::provider::Command;
use crate::provider::support::files::{Fidelity, unless_cancelled};

pub(super) const SCRIPT_TIMEOUT: SignedDuration = SignedDuration::from_mins(15);
const LAST_LINES: usize = 12;
const LAST_LINES_IN_ONE: usize = 3;
const LAST_LINE_CELLS: usize = 300;
const PROGRESS_CELLS: usize = 76;
/// A shorter value is no key, and hiding it would garble the log.
const SHORTEST_SECRET: usize = 8;
/// Set for a set-up where the sandbox cannot reach the user's files, so that an agent needs no sandbox of its own.
const CONFINED_VARIABLE: &str = "SANDBAR_CONFINED";
/// The folder of the sandbox's copy of a repository, if it has one.
const COPY_VARIABLE: &str = "SANDBAR_COPY";

#[derive(Debug)]
pub struct SetupError {
    /// What happened, and what to do next.
    pub message: String,
    pub last_lines: Vec<String>,
}

/// On one line, with only the very end of the output.
impl fmt::Display for SetupError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = &self.last_lines[self.last_lines.len().saturating_sub(LAST_LINES_IN_ONE)..];
        if end.is_empty() {
            return formatter.write_str(&self.message);
        }
        write!(formatter, "{}. It ended with: {}", self.message, end.join(" | "))
    }
}

impl Resolved {
    /// Runs the preset's set-up and saves its launch, unless that has been done. `given` are the user's own variables.
    pub async fn set_up(&self, preset: &Preset, given: &Variables, context: &Context) -> Outcome {
        let mut last_lines = VecDeque::new();
        let Err(error) = self.try_set_up(preset, given, context, &mut last_lines).await else {
            return Outcome::Nothing;
        };
        let reference = self.reference();
        let ending = ending(&error, &context.cancel);
        let mut message =
            format!("{reference} exists, but its set-up {ending}. `sandbar setup {reference}` runs it again");
        if !last_lines.is_empty() {
            message += &format!(", and `sandbar logs {reference}` has its output");
        }
        SetupError { message, last_lines: last_lines.into() }.into()
    }

    async fn try_set_up(
        &self,
        preset: &Preset,
        given: &Variables,
        context: &Context,
        last_lines: &mut VecDeque<String>,
    ) -> Result<()> {
        let _ = setup_log::remove_old(&self.account.state_folder);
        let path = self.kept_file(Kept::SetupLog);
        let locking = async { Ok(SetupLog::lock(&path, context).await?) };
        let mut log = unless_cancelled(&context.cancel, locking).await?;
        // Whoever held the lock may have finished it.
        if self.account.unfinished_setup(&self.sandbox)?.is_none() {
            return Ok(());
        }
        context.progress(&format!("setting up {}", preset.name));
        let mut variables = variables::passed_on(preset, given, &context.environment);
        let prelude = self.deliver(&variables, context).await?;
        self.copy_files(preset, context).await?;
        let install = preset.install.as_deref().map(|script| self.account.install_step(script));
        let script: String = install.into_iter().chain(preset.setup.clone()).collect();
        if !script.is_empty() {
            variables.extend(given.clone().into_iter().filter(|(name, _)| preset.env.contains(name)));
            log.event(&format!("the set-up of {} began", preset.name));
            let show = |lines: Vec<String>| {
                let lines: Vec<_> = lines.into_iter().map(|line| without_values(line, &variables)).collect();
                log.output(&lines);
                for line in lines.iter().filter(|line| !line.trim().is_empty()) {
                    if last_lines.len() == LAST_LINES {
                        last_lines.pop_front();
                    }
                    last_lines.push_back(shorten(line.trim_end(), LAST_LINE_CELLS));
                }
                if let Some(line) = last_lines.back() {
                    context
                        .progress(&shorten(&format!("setting up {}: {line}", preset.name), PROGRESS_CELLS));
                }
            };
            let outcome = self.run_script(&format!("{prelude}{script}"), &context.cancel, show).await;
            match &outcome {
                Ok(()) => log.event("the set-up finished"),
                Err(error) => log.event(&format!("the set-up {}", ending(error, &context.cancel))),
            }
            outcome?;
        }
        let with_prelude = |command: &Option<String>| command.as_ref().map(|it| format!("{prelude}{it}"));
        self.save_commands(Commands {
            launch: with_prelude(&preset.launch),
            resume: with_prelude(&preset.resume),
        })?;
        Ok(self.mark_finished()?)
    }

    /// Returns what a shell line must begin with to have the variables.
    async fn deliver(&self, variables: &Variables, context: &Context) -> Result<String> {
        if variables.is_empty() || self.account.takes(Field::Env) {
            return Ok(String::new());
        }
        // Only input keeps a file's content out of a command line.
        if self.sandbox.capabilities.exec.is_some_and(|exec| exec.stdin) {
            return self.send_variables(variables, context).await;
        }
        let names = variables.keys().cloned().collect::<Vec<_>>().join(" and ");
        let remedy = "set that or sign in inside the sandbox";
        context.warn(format!("{} has no safe way to take {names}; {remedy}", self.account.kind));
        Ok(String::new())
    }

    pub(super) async fn run_script(
        &self,
        script: &str,
        cancel: &CancellationToken,
        mut show: impl FnMut(Vec<String>),
    ) -> Result<()> {
        // One stream keeps the order in which the lines were printed.
        let mut command = Command::script(&format!("exec 2>&1; {script}"), &[]);
        let confined = if is_confined(&self.sandbox) { "1" } else { "" };
        command.env.insert(CONFINED_VARIABLE.into(), confined.into());
        let copy = self.account.work_of(&self.sandbox.id).ok().flatten().map(|work| work.folder);
        command.env.insert(COPY_VARIABLE.into(), copy.unwrap_or_default());
        let job =
            Job { command, timeout: Some(SCRIPT_TIMEOUT), is_background: false, fidelity: Fidelity::Prompt };
        let (printer, mut printed) = mpsc::channel(2);
        let chunks = stream::poll_fn(move |context| printed.poll_recv(context)).map(|(_, bytes)| Ok(bytes));
        let showing = async {
            let mut output = Log::new(chunks.boxed());
            while let Ok(Some(lines)) = output.next().await {
                show(lines);
            }
        };
        let (outcome, ()) = tokio::join!(self.run(&job, None, printer, cancel), showing);
        match outcome {
            CommandOutcome::Exited(0) => Ok(()),
            CommandOutcome::Exited(status) => Err(Error::Failed(format!("status {status}"))),
            CommandOutcome::Interrupted { has_ended: false } => Err(Error::OutcomeUnknown),
            CommandOutcome::Failed(error) => Err(error),
            outcome => Err(Error::Failed(outcome.to_string())),
        }
    }
}

/// Sharing this machine's network is the one caution that leaves the user's files out of reach.
fn is_confined(sandbox: &Sandbox) -> bool {
    matches!(sandbox.caution, None | Some("host network"))
}

fn ending(error: &Error, cancel: &CancellationToken) -> String {
    match error {
        Error::OutcomeUnknown if cancel.is_cancelled() => "was interrupted, and may still be running".into(),
        _ if cancel.is_cancelled() => "was interrupted".into(),
        error => format!("failed: {error}"),
    }
}

/// A script that traces itself prints its keys.
fn without_values(mut line: String, variables: &Variables) -> String {
    for (name, value) in variables {
        for part in value.lines().map(str::trim).filter(|part| part.len() >= SHORTEST_SECRET) {
            line = line.replace(part, &format!("${name}"));
        }
    }
    line
}
