//! What a pane's title, screen and reports said when it was last examined.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use ratatui::layout::Position;

use super::Activity;
use crate::config::{Rule, RuleInput, RuleState, is_input_line};
use crate::terminal::emulator::{
    BlockedOn, Counts, Emulator, Progress, ReportedState, ShellPhase, StatusReport,
};

/// How far above the end of the screen a dialog's question is looked for.
const DIALOG_LINES: usize = 20;
/// The program that reports nothing of a turn that is over within one of its frames.
const SKIPS_SHORT_TURNS: &str = "claude-code";
const INPUT_INDENT: u16 = 2;

/// Why a pane has its activity.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Evidence {
    #[default]
    NoLink,
    /// By its place among the rules.
    Rule(usize),
    Report,
    Progress,
    /// A bell or a notice that nobody has looked at yet.
    Call,
    /// It has been given something to do, and has not reacted yet.
    Pending,
    Death,
    Output,
    Silence,
    WorkEnded,
}

#[derive(Default)]
pub struct Reading {
    /// What the strongest rule or report says.
    pub sign: Option<(Activity, Evidence)>,
    pub report: Option<StatusReport>,
    /// A report of a finished part can hide one of work.
    pub has_working_report: bool,
    pub percent: Option<u8>,
    pub phase: ShellPhase,
    /// For a shell that marks no prompts.
    pub resembles_prompt: bool,
    /// Whether that has been acted on.
    pub has_assumed_prompt: bool,
    pub exit_status: Option<i32>,
    pub counts: Counts,
    /// Only for a program whose reports cannot be relied on to show each turn.
    pub input_box: Option<InputBox>,
    pub question: Option<String>,
    /// Without an agent's spinner.
    pub title: String,
}

/// An agent's, and what is above it.
#[derive(Clone, Copy)]
pub struct InputBox {
    pub transcript_hash: u64,
    /// It is empty, and the transcript ends with something other than a prompt.
    pub follows_answer: bool,
}

impl InputBox {
    fn find(rows: &[String], cursor: Position) -> Option<Self> {
        let row = rows.iter().rposition(|row| is_input_line(row))?;
        let is_bare = rows[row].trim_matches(|it: char| it == '│' || it.is_whitespace()).chars().count() == 1;
        // It may hold a suggestion, with the cursor before that.
        let is_empty = is_bare || (usize::from(cursor.y) == row && cursor.x <= INPUT_INDENT);
        let transcript: Vec<_> =
            rows[..row].iter().filter(|row| row.contains(char::is_alphanumeric)).collect();
        Some(Self {
            transcript_hash: BuildHasherDefault::<DefaultHasher>::new().hash_one(&transcript),
            follows_answer: is_empty && transcript.last().is_some_and(|line| !is_input_line(line)),
        })
    }
}

impl Reading {
    pub fn of(emulator: &mut Emulator, rules: &[Rule]) -> Self {
        let rows = emulator.rows();
        let cursor = emulator.cursor().0;
        let cursors_line = rows.get(usize::from(cursor.y)).map_or("", String::as_str);
        let title = emulator.running_programs_title().to_owned();
        let status = emulator.status();
        let report = status.most_urgent();
        let uses_built_in =
            report.is_none() && !(status.phase == ShellPhase::AtPrompt && status.marks_commands);
        let input = RuleInput::new(&title, &rows, cursor.y.into());
        let rule = rules.iter().position(|rule| (uses_built_in || !rule.is_built_in) && rule.fits(&input));
        let sign = match (rule, &report, status.progress) {
            (Some(index), ..) => Some((rules[index].state.into(), Evidence::Rule(index))),
            (_, Some(report), _) => Some((report.state.into(), Evidence::Report)),
            (.., Some(Progress::Running(_))) => Some((Activity::Working, Evidence::Progress)),
            (.., Some(Progress::Failed)) => Some((Activity::Failed, Evidence::Progress)),
            (None, None, None) => None,
        };
        let question = match sign {
            Some((Activity::Waiting, Evidence::Rule(index))) if rules[index].reads_cursors_line() => {
                Some(cursors_line.trim().to_owned())
            }
            Some((Activity::Waiting, _)) => last_question(&rows),
            _ => None,
        };
        let percent = match status.progress {
            Some(Progress::Running(percent)) => percent,
            _ => report.as_ref().and_then(|report| report.percent),
        };
        let skips_reports =
            report.as_ref().is_some_and(|report| report.app.as_deref() == Some(SKIPS_SHORT_TURNS));
        let is_after_a_space = usize::from(cursor.x) == cursors_line.chars().count() + 1;
        Self {
            sign,
            input_box: skips_reports.then(|| InputBox::find(&rows, cursor)).flatten(),
            report,
            has_working_report: status.has_working_report(),
            percent,
            phase: status.phase,
            resembles_prompt: status.phase == ShellPhase::Unknown
                && is_after_a_space
                && cursors_line.ends_with(['$', '#', '%']),
            has_assumed_prompt: false,
            exit_status: status.exit_status,
            counts: status.counts,
            question,
            title: title.trim_start_matches(is_decoration).to_owned(),
        }
    }

    pub fn activity(&self) -> Option<Activity> {
        self.sign.map(|(activity, _)| activity)
    }

    /// What a pane that asks is asking.
    pub fn request(&self) -> Option<&str> {
        let report = self.report.as_ref().filter(|report| report.state == ReportedState::Blocked);
        let kind = report.and_then(|report| report.kind).map(|kind| match kind {
            BlockedOn::Permission => "asks for permission",
            BlockedOn::Question => "has a question",
            BlockedOn::Auth => "needs a sign-in",
        });
        report.and_then(|report| report.message.as_deref()).or(self.question.as_deref()).or(kind)
    }
}

fn is_decoration(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{2800}'..='\u{28ff}' | '◐'..='◓' | '✳')
}

/// With the command that it is about, if the dialog shows one below it.
fn last_question(rows: &[String]) -> Option<String> {
    let lines = rows.iter().map(|row| row.trim_matches([' ', '│'])).filter(|line| !line.is_empty());
    let mut command = None;
    for line in lines.rev().take(DIALOG_LINES) {
        if line.ends_with('?') {
            return Some([line].into_iter().chain(command).collect::<Vec<_>>().join(" "));
        }
        command = Some(line).filter(|line| line.starts_with("$ ")).or(command);
    }
    None
}

impl From<RuleState> for Activity {
    fn from(state: RuleState) -> Self {
        match state {
            RuleState::Waiting => Self::Waiting,
            RuleState::Working => Self::Working,
            RuleState::Idle => Self::Quiet,
        }
    }
}

impl From<ReportedState> for Activity {
    fn from(state: ReportedState) -> Self {
        match state {
            ReportedState::Idle => Self::Quiet,
            ReportedState::Working => Self::Working,
            ReportedState::Done => Self::Done,
            ReportedState::Error => Self::Failed,
            ReportedState::Blocked => Self::Waiting,
        }
    }
}
