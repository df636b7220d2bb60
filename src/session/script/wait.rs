//! `wait`: until one of some panes is at rest, has a certain state, or shows some text.

use jiff::{SignedDuration, Timestamp};
use regex_lite::{Regex, RegexBuilder};

use super::cursors::{Baseline, Cursors};
use super::{Context, PaneInfo, Problem, Reply, Script, Step, Subject};
use crate::model::brief_duration;
use crate::session::{Pane, PaneId, PaneState, Sessions};
use crate::terminal::link::Link;

const MAX_PATTERN_BYTES: usize = 4096;
/// A break in a link that is mended within this time ends no wait.
const OUTAGE: SignedDuration = SignedDuration::from_secs(30);

pub struct Wait {
    watched: Vec<Watched>,
    states: Vec<PaneState>,
    text: Option<TextCondition>,
    began: Timestamp,
    timeout: SignedDuration,
}

struct Watched {
    subject: Subject,
    patience: Patience,
    deaths: Option<u64>,
    baseline: Option<Baseline>,
    /// The pane's last output when it was last searched.
    searched: Option<Timestamp>,
}

pub struct TextCondition {
    pattern: Regex,
    after: Option<String>,
}

/// Bears with a link that is being mended.
#[derive(Default)]
pub struct Patience {
    until: Option<Timestamp>,
}

impl Patience {
    /// Until when to go on waiting for a pane that is not running, if at all.
    pub fn for_link(&mut self, subject: &Subject, sessions: &Sessions) -> Option<Timestamp> {
        sessions
            .pane(subject.id)
            .filter(|pane| matches!(pane.link, Link::Connecting | Link::Reconnecting(_)))?;
        Some(*self.until.get_or_insert(sessions.now + OUTAGE)).filter(|until| sessions.now < *until)
    }
}

pub fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("a pattern has at most {MAX_PATTERN_BYTES} bytes"));
    }
    let compiled = RegexBuilder::new(pattern).multi_line(true).build();
    compiled.map_err(|error| format!("not a regular expression: {error}"))
}

impl TextCondition {
    pub fn new(pattern: &str, after: Option<String>) -> Result<Self, String> {
        Ok(Self { pattern: compile_pattern(pattern)?, after })
    }

    fn is_met(&self, watched: &mut Watched, pane: &Pane, cursors: &Cursors) -> Result<bool, String> {
        if watched.searched.replace(pane.watch.output_at) == Some(pane.watch.output_at) {
            return Ok(false);
        }
        let transcript = pane.screen.lock().transcript();
        let mut baseline = match (watched.baseline.take(), &self.after) {
            (Some(baseline), _) => baseline,
            (None, Some(cursor)) => cursors.get(cursor, pane.id)?,
            (None, None) => Baseline::above_screen(&transcript),
        };
        let is_met = self.pattern.is_match(baseline.advance(&transcript).join("\n").trim_end());
        watched.baseline = Some(baseline);
        Ok(is_met)
    }
}

impl Wait {
    pub fn new(
        subjects: Vec<Subject>,
        states: Vec<PaneState>,
        text: Option<TextCondition>,
        began: Timestamp,
        timeout: SignedDuration,
    ) -> Self {
        let watch = |subject| Watched {
            subject,
            patience: Patience::default(),
            deaths: None,
            baseline: None,
            searched: None,
        };
        Self { watched: subjects.into_iter().map(watch).collect(), states, text, began, timeout }
    }

    /// The reply, if this pane has what is waited for.
    fn success(&mut self, index: usize, context: &Context<'_>) -> Result<Option<Reply>, String> {
        let Context { sessions, cursors, .. } = context;
        let watched = &mut self.watched[index];
        let pane = sessions.pane(watched.subject.id);
        let state = pane.map_or(PaneState::Exited, Pane::state);
        // A turn has ended as it did, whether or not the user has looked at it.
        let outcome = pane.and_then(|pane| pane.watch.outcome).filter(|_| state == PaneState::Quiet);
        let wanted = [Some(state), outcome.map(PaneState::from)]
            .into_iter()
            .flatten()
            .find(|it| self.states.contains(it));
        let is_met = match (&self.text, pane) {
            _ if wanted.is_some() => true,
            (Some(text), Some(pane)) => text.is_met(watched, pane, cursors)?,
            (Some(_), None) => false,
            (None, _) => self.states.is_empty() && state != PaneState::Working,
        };
        let info = || PaneInfo { state: wanted.unwrap_or(state), ..watched.subject.info(sessions) };
        Ok(is_met.then(|| Reply { reason: watched.subject.running(sessions).err(), ..Reply::about(info()) }))
    }
}

impl Watched {
    /// Why nothing more can be expected of it.
    fn ending(&mut self, sessions: &Sessions) -> Option<String> {
        match self.subject.running(sessions) {
            Ok(pane) if *self.deaths.get_or_insert(pane.watch.deaths) != pane.watch.deaths => {
                Some("its program ended in the middle of a turn".into())
            }
            running => running.err(),
        }
    }
}

impl Script for Wait {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Step, Problem> {
        let mut due = self.began.checked_add(self.timeout).unwrap_or(Timestamp::MAX);
        let has_timed_out = context.sessions.now >= due;
        let mut failure = None;
        for index in 0..self.watched.len() {
            let Watched { subject, patience, .. } = &mut self.watched[index];
            if let Some(until) = patience.for_link(subject, context.sessions) {
                due = due.min(until);
                continue;
            }
            if let Some(reply) = self.success(index, context)? {
                return Ok(Step::Finish(reply));
            }
            let watched = &mut self.watched[index];
            watched.patience = Patience::default();
            if let Some(reason) = watched.ending(context.sessions) {
                let problem =
                    Some(format!("stopped waiting for {}: {reason}", watched.subject.name()).into());
                failure
                    .get_or_insert(Reply { problem, ..Reply::about(watched.subject.info(context.sessions)) });
            }
        }
        if failure.is_none() && has_timed_out {
            let panes: Vec<_> = self.watched.iter().map(|it| it.subject.info(context.sessions)).collect();
            let states: Vec<_> = panes.iter().map(|pane| format!("{} is {}", pane.id, pane.state)).collect();
            let problem = format!("timed out after {}; {}", brief_duration(self.timeout), states.join(", "));
            failure = Some(Reply { panes, ..Problem::TimedOut(problem).into() });
        }
        Ok(failure.map_or(Step::Later(Some(due)), Step::Finish))
    }

    fn awaited(&self) -> Vec<PaneId> {
        self.watched.iter().map(|watched| watched.subject.id).collect()
    }
}
