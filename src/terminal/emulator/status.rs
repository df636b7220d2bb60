//! What programs say about themselves: status reports (OSC 7501), progress (OSC 9;4) and prompts (OSC 133).

use super::interpreter::Interpreter;
use super::report::{Message, Report, ReportedState};

const MAX_REPORTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// With its percentage, if known.
    Running(Option<u8>),
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ShellPhase {
    /// The shell marks no prompts.
    #[default]
    Unknown,
    AtPrompt,
    Running,
}

/// These only grow, so that a reader who looks now and then misses nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// Reports of a new question, or of a new state other than idle.
    pub turns: u64,
    pub ended_commands: u64,
}

#[derive(Default)]
pub struct Status {
    /// One for each id, the least recently updated first.
    reports: Vec<Report>,
    /// How the root's last turn ended, while its report is idle only because that was seen.
    seen_outcome: Option<ReportedState>,
    /// A program that reports its status may use progress for something else.
    has_reported: bool,
    pub progress: Option<Progress>,
    pub phase: ShellPhase,
    /// Without this, a command that was typed ahead runs while its shell seems to be at a prompt.
    pub marks_commands: bool,
    /// Of the last command, if the shell told it.
    pub exit_status: Option<i32>,
    pub counts: Counts,
}

impl Status {
    pub(super) fn after_reset(&self) -> Self {
        // A command that resets the terminal is still running.
        let phase = if self.phase == ShellPhase::Running { self.phase } else { ShellPhase::Unknown };
        Self { counts: self.counts, phase, marks_commands: self.marks_commands, ..Self::default() }
    }

    /// Of those in the most urgent state, the newest. It has its nearest ancestor's `app` if it names none.
    pub fn most_urgent(&self) -> Option<Report> {
        let mut report = self.reports.iter().max_by_key(|report| report.state)?.clone();
        let named = self.reports.iter().filter(|other| other.app.is_some() && report.is_within(&other.id));
        report.app = named.max_by_key(|other| other.id.len()).and_then(|other| other.app.clone());
        Some(report)
    }

    pub fn has_working_report(&self) -> bool {
        self.reports.iter().any(|report| report.state == ReportedState::Working)
    }

    /// The user has seen how the last turn ended.
    pub fn mark_seen(&mut self) {
        for report in self.reports.iter_mut().filter(|report| report.state.is_outcome()) {
            if report.id.is_empty() {
                self.seen_outcome = Some(report.state);
            }
            report.state = ReportedState::Idle;
        }
        self.progress.take_if(|progress| *progress == Progress::Failed);
    }

    /// For a turn that was not reported, because it ended as the last one did before its start could be told.
    pub fn repeat_outcome(&mut self) {
        self.counts.turns += 1;
        let root = self.reports.iter_mut().find(|report| report.id.is_empty());
        if let Some((root, outcome)) = root.zip(self.seen_outcome.take()) {
            root.state = outcome;
        }
    }

    /// For a gap in the output, in which anything may have been reported.
    pub fn forget_reports(&mut self) {
        *self = Self { counts: self.counts, ..Self::default() };
    }

    pub(super) fn begin_command(&mut self) {
        self.reports.clear();
        self.has_reported = false;
        self.progress = None;
        self.exit_status = None;
        self.phase = ShellPhase::Running;
    }

    fn store(&mut self, report: Report) {
        self.seen_outcome.take_if(|_| report.id.is_empty());
        let earlier = self.reports.iter().position(|it| it.id == report.id).map(|it| self.reports.remove(it));
        let is_blocked = report.state == ReportedState::Blocked;
        let is_news = |earlier: Report| {
            earlier.state != report.state || (is_blocked && earlier.message != report.message)
        };
        if report.state != ReportedState::Idle && earlier.is_none_or(is_news) {
            self.counts.turns += 1;
        }
        if self.reports.len() == MAX_REPORTS {
            self.reports.remove(0);
        }
        self.reports.push(report);
        if self.phase == ShellPhase::AtPrompt {
            self.phase = ShellPhase::Running;
        }
    }
}

impl Interpreter {
    /// `length` is that of the whole sequence.
    pub fn program_status(&mut self, body: &[u8], length: usize, ended_by_bell: bool) {
        match Message::parse(body, length) {
            None => return,
            Some(Message::Query) => {
                let end = if ended_by_bell { "\x07" } else { "\x1b\\" };
                return self.reply(format_args!("\x1b]7501;?{end}"));
            }
            Some(Message::Clear(id)) => self.status.reports.retain(|report| !report.is_within(&id)),
            Some(Message::Report(report)) => self.status.store(report),
        }
        self.work += self.status.reports.len();
        self.status.has_reported = true;
        self.status.progress = None;
        self.signals.has_new_status = true;
    }

    pub fn set_progress(&mut self, state: &[u8], percent: &[u8]) {
        let progress = match state {
            _ if self.status.has_reported => return,
            b"1" => Some(Progress::Running(number(percent).filter(|percent| *percent <= 100))),
            b"2" => Some(Progress::Failed),
            b"3" => Some(Progress::Running(None)),
            b"0" | b"4" | b"" => None,
            _ => return,
        };
        let kind = |progress: Option<Progress>| progress.as_ref().map(std::mem::discriminant);
        self.signals.has_new_status |= kind(progress) != kind(self.status.progress);
        self.status.progress = progress;
    }

    pub fn mark_prompt(&mut self, mark: &[u8], argument: &[u8]) {
        match mark {
            b"A" => {
                let status = &self.status;
                self.end_command(status.phase == ShellPhase::Running || status.has_reported);
                self.status.phase = ShellPhase::AtPrompt;
            }
            b"C" => {
                self.status.marks_commands = true;
                self.status.begin_command();
            }
            b"D" => self.status.exit_status = number(argument),
            _ => {}
        }
    }

    /// Whatever was running has gone, perhaps without the chance to say so.
    pub fn end_command(&mut self, was_running: bool) {
        let status = &mut self.status;
        status.counts.ended_commands += u64::from(was_running);
        status.reports.retain(|report| report.state.is_outcome());
        status.has_reported = false;
        status.progress.take_if(|progress| *progress != Progress::Failed);
        self.titles.is_current = false;
    }
}

fn number<T: std::str::FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}
