//! One pane's activity over time: its readings, weighed against what came before and what the user has seen.

use jiff::{SignedDuration, Timestamp};

use super::Activity;
use super::reading::{Evidence, InputBox, Reading};
use crate::terminal::emulator::ShellPhase;

/// Output counts as work for this long.
pub const SILENCE: SignedDuration = SignedDuration::from_secs(3);
/// An agent looks idle for a moment between two steps.
const IDLE_CONFIRMED: SignedDuration = SignedDuration::from_millis(600);
/// Output this soon after a key, a resize or a connection is an answer to that, and not work.
const ECHO: SignedDuration = SignedDuration::from_millis(1000);
/// How long an agent counts as working on a task that it has not confirmed.
const AGENTS_PATIENCE: SignedDuration = SignedDuration::from_secs(10);

/// Something that the pane was given to do. Without this, it would look at rest until it reacts.
struct Pending {
    patience: SignedDuration,
    /// Time counts only while the pane is connected and asks nothing.
    until: Option<Timestamp>,
    /// A program with no task has started once it gives any sign.
    is_start: bool,
    /// When it got the task.
    transcript_hash: Option<u64>,
}

#[derive(Default)]
pub struct Watch {
    pub activity: Activity,
    pub since: Timestamp,
    /// When the user last gave it a reason to print.
    pub prompted_at: Timestamp,
    /// When it was last found to have printed anything.
    pub output_at: Timestamp,
    /// Grows with each change to working, waiting, done or failed that a rule or a report shows.
    pub turns: u64,
    /// How the last turn ended, seen or not.
    pub outcome: Option<Activity>,
    /// Counts the programs that ended in the middle of a turn.
    pub deaths: u64,
    pub(super) evidence: Evidence,
    pub(super) reading: Reading,
    /// The text of a notice, or an empty one for a bell.
    pub(super) call: Option<String>,
    /// The start of what a script last asked of it.
    pub(super) task: Option<String>,
    /// What was last announced, so that a break in the link repeats no alert.
    pub(super) announced: (Activity, u64),
    pending: Option<Pending>,
    has_unseen_death: bool,
    /// Unlike `output_at`, this leaves out echoes.
    printed_at: Timestamp,
    /// When a rule or a progress bar last showed work, unless the end of that work has been seen.
    worked_at: Option<Timestamp>,
}

impl Watch {
    pub fn new(now: Timestamp) -> Self {
        Self { since: now, ..Self::default() }
    }

    /// Mere output does not count.
    pub fn is_surely_working(&self) -> bool {
        let is_shown = !matches!(self.evidence, Evidence::Output | Evidence::Pending);
        (self.activity == Activity::Working && is_shown)
            || (matches!(self.activity, Activity::Done | Activity::Failed) && self.reading.has_working_report)
    }

    pub fn is_pending(&self) -> bool {
        self.evidence == Evidence::Pending
    }

    pub fn is_starting(&self) -> bool {
        self.is_pending() && self.pending.as_ref().is_some_and(|pending| pending.is_start)
    }

    /// Whether typed text could answer a question. A bell is none.
    pub fn asks(&self) -> bool {
        self.reading.activity() == Some(Activity::Waiting)
    }

    /// Whether ending it now would cut a turn short.
    pub fn is_busy(&self) -> bool {
        self.is_surely_working() || self.activity == Activity::Waiting
    }

    /// Whether its program tells when it works and when it rests.
    pub fn shows_turns(&self) -> bool {
        let is_agent = self.reading.sign.is_some() || self.worked_at.is_some() || self.outcome.is_some();
        is_agent && !self.is_at_prompt() && !self.reading.resembles_prompt
    }

    /// Whether a rule or a report says that its program is idle or has finished.
    pub fn is_surely_resting(&self) -> bool {
        let is_agent = matches!(self.evidence, Evidence::Rule(_) | Evidence::Report);
        is_agent && self.activity != Activity::Working && !self.is_surely_working()
    }

    pub fn marks_prompts(&self) -> bool {
        self.reading.phase != ShellPhase::Unknown
    }

    pub fn is_at_prompt(&self) -> bool {
        self.reading.phase == ShellPhase::AtPrompt
    }

    pub fn ended_commands(&self) -> u64 {
        self.reading.counts.ended_commands
    }

    /// Of the command before the prompt that it is at.
    pub fn exit_status(&self) -> Option<i32> {
        self.reading.exit_status.filter(|_| self.is_at_prompt())
    }

    pub fn note_call(&mut self, notice: Option<String>, is_bell: bool) {
        self.call = notice.or(self.call.take()).or(is_bell.then(String::new));
    }

    /// A command has been typed into its new shell.
    pub fn note_start(&mut self, is_agent: bool) {
        let patience = if is_agent { AGENTS_PATIENCE } else { SILENCE };
        self.pending.get_or_insert(Pending { patience, until: None, is_start: true, transcript_hash: None });
    }

    pub fn give_task(&mut self, task: &str, is_for_agent: bool) {
        let patience = if is_for_agent { AGENTS_PATIENCE } else { ECHO };
        let transcript_hash = self.reading.input_box.map(|input| input.transcript_hash);
        self.pending = Some(Pending { patience, until: None, is_start: false, transcript_hash });
        self.task = is_for_agent.then(|| super::summary(task));
        self.outcome = None;
    }

    /// For a new shell.
    pub fn start_afresh(&mut self) {
        self.reading = Reading { counts: self.reading.counts, ..Reading::default() };
        self.pending = None;
        self.outcome = None;
        self.call = None;
        self.has_unseen_death = false;
        self.worked_at = None;
    }

    pub(super) fn note_output(&mut self, now: Timestamp) {
        self.output_at = now;
        if now >= self.prompted_at + ECHO {
            self.printed_at = now;
        }
    }

    /// When a prompt that is not marked has lasted long enough to show that the program before it has gone.
    pub(super) fn prompt_due(&self) -> Option<Timestamp> {
        let is_from_program = self.reading.report.as_ref().is_some_and(|report| !report.state.is_outcome())
            || self.reading.activity() == Some(Activity::Working);
        let is_new = self.reading.resembles_prompt && !self.reading.has_assumed_prompt;
        (is_new && is_from_program).then(|| self.output_at + SILENCE)
    }

    /// Whether a turn has passed that only its answer shows.
    pub(super) fn has_answered_unreported(&self, now: Timestamp) -> bool {
        let before = self.pending.as_ref().and_then(|pending| pending.transcript_hash);
        let has_answer =
            |(before, input): (u64, InputBox)| input.follows_answer && input.transcript_hash != before;
        self.is_pending()
            && before.zip(self.reading.input_box).is_some_and(has_answer)
            && now >= self.output_at + SILENCE
    }

    pub(super) fn take_reading(&mut self, new: Reading, now: Timestamp) {
        let old = std::mem::replace(&mut self.reading, new);
        let new = &self.reading;
        let activity = new.activity();
        let is_by_report = |reading: &Reading| matches!(reading.sign, Some((_, Evidence::Report)));
        let is_new_turn = new.counts.turns != old.counts.turns
            || (activity > Some(Activity::Quiet) && activity != old.activity() && !is_by_report(new));
        if old.phase == ShellPhase::AtPrompt && new.phase == ShellPhase::Running {
            self.outcome = None;
            self.has_unseen_death = false;
        }
        let was_resting =
            is_by_report(&old) && !matches!(old.activity(), Some(Activity::Working | Activity::Waiting));
        if is_new_turn && self.pending.is_none() && (was_resting || self.outcome.is_some()) {
            // Somebody has typed another.
            self.task = None;
        }
        if is_new_turn {
            self.turns += 1;
            self.outcome = activity.filter(|it| matches!(it, Activity::Done | Activity::Failed));
            self.has_unseen_death = false;
        }
        let has_reacted = is_new_turn && activity != Some(Activity::Waiting);
        self.pending
            .take_if(|pending| has_reacted || (pending.is_start && activity == Some(Activity::Quiet)));
        if is_by_report(new) {
            self.worked_at = None;
        } else if old.activity() == Some(Activity::Working) && !is_by_report(&old) {
            self.worked_at = Some(now);
        }
        if new.counts.ended_commands != old.counts.ended_commands {
            let was_in_turn = old.activity() == Some(Activity::Working)
                || (old.activity() == Some(Activity::Waiting) && is_by_report(&old));
            // As when the agent is not installed.
            let was_given_task = self.pending.as_ref().is_some_and(|it| it.patience == AGENTS_PATIENCE);
            let has_failed = new.exit_status.map_or(is_by_report(&old), |status| status != 0);
            self.pending = None;
            self.task = None;
            self.printed_at = Timestamp::default();
            if (was_in_turn || was_given_task)
                && has_failed
                && self.outcome.is_none()
                && activity <= Some(Activity::Quiet)
            {
                self.deaths += 1;
                self.has_unseen_death = true;
                self.outcome = Some(Activity::Failed);
                self.worked_at = None;
            }
        }
    }

    pub(super) fn mark_seen(&mut self, now: Timestamp) {
        self.call = None;
        self.has_unseen_death = false;
        self.worked_at.take_if(|at| now >= *at + IDLE_CONFIRMED);
    }

    pub(super) fn judge(&mut self, now: Timestamp) -> (Activity, Evidence) {
        let asks = self.asks();
        if let Some(pending) = &mut self.pending {
            pending.until = if asks { None } else { pending.until.or(Some(now + pending.patience)) };
        }
        self.pending.take_if(|pending| pending.until.is_some_and(|until| now >= until));
        let has_work_ended = self.worked_at.is_some_and(|at| now >= at + IDLE_CONFIRMED);
        match self.reading.sign {
            Some(sign @ (Activity::Waiting, _)) => sign,
            Some(sign @ (Activity::Working, evidence)) => {
                self.worked_at = (evidence != Evidence::Report).then_some(now);
                self.call = None;
                sign
            }
            _ if self.pending.is_some() => (Activity::Working, Evidence::Pending),
            Some(sign @ ((_, Evidence::Report) | (Activity::Failed, _))) => {
                self.worked_at = None;
                self.call = None;
                sign
            }
            _ if self.has_unseen_death => (Activity::Failed, Evidence::Death),
            _ if self.call.is_some() => (Activity::Waiting, Evidence::Call),
            _ if has_work_ended => (Activity::Done, Evidence::WorkEnded),
            _ if self.worked_at.is_some() => (Activity::Working, Evidence::WorkEnded),
            Some(sign) => sign,
            None if now < self.printed_at + SILENCE => (Activity::Working, Evidence::Output),
            None => (Activity::Quiet, Evidence::Silence),
        }
    }

    /// An agent that reports nothing has finished once its signs of work have stayed away.
    pub(super) fn note_end_of_work(&mut self, now: Timestamp) {
        let is_resting = self.reading.activity() <= Some(Activity::Quiet) && self.pending.is_none();
        if is_resting && self.worked_at.is_some_and(|at| now >= at + IDLE_CONFIRMED) {
            self.outcome.get_or_insert(Activity::Done);
        }
    }

    /// Whether time alone will change its activity.
    pub(super) fn is_settling(&self) -> bool {
        let is_timed = matches!(self.evidence, Evidence::Output | Evidence::Pending | Evidence::WorkEnded);
        (self.activity == Activity::Working && is_timed)
            || (self.activity != Activity::NotWatched && self.prompt_due().is_some())
    }
}
