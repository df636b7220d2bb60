//! `send`: a paste, then Enter, and perhaps a wait for the turn that this began.

use crossterm::event::KeyCode;
use jiff::{SignedDuration, Timestamp};

use super::wait::Patience;
use super::{Context, PaneInfo, Problem, Reply, Script, Step, Subject};
use crate::model::{Key, brief_duration};
use crate::session::attention::{SILENCE, Watch};
use crate::session::{PaneId, PaneState, Sessions};
use crate::terminal::input::{encode_key, encode_paste};

/// Agents take an Enter that comes too soon after a paste for a part of it, and more so without brackets.
const PAUSE_AFTER_BRACKETS: SignedDuration = SignedDuration::from_millis(120);
const PAUSE_AFTER_PLAIN_TEXT: SignedDuration = SignedDuration::from_millis(300);
/// The echo shows that the text has arrived, so that a network cannot merge it with the Enter.
const LONGEST_ECHO: SignedDuration = SignedDuration::from_millis(1500);
const TURN_POLL: SignedDuration = SignedDuration::from_millis(30);
/// A prompt may be followed at once by a command that was typed ahead.
const PROMPT_CONFIRMED: SignedDuration = SignedDuration::from_millis(100);
/// An agent that was started with a prompt reports that it is idle before it begins.
const START_CONFIRMED: SignedDuration = SignedDuration::from_secs(1);

pub struct SendText {
    subject: Subject,
    text: String,
    presses_enter: bool,
    wait: Option<SignedDuration>,
    stage: Stage,
    patience: Patience,
}

enum Stage {
    Queued,
    Pasted { at: Timestamp, pause: SignedDuration },
    Submitted(Turn),
}

/// What took the text, which decides how the end of its turn shows.
#[derive(Clone, Copy, PartialEq)]
enum Receiver {
    /// It tells when it works.
    Agent,
    /// It marks its prompts.
    Shell,
    Other,
}

/// The counts are those from just before the Enter, so that nothing earlier can end the wait.
struct Turn {
    receiver: Receiver,
    at: Timestamp,
    turns: u64,
    ended_commands: u64,
    marked_prompts: bool,
    cursor: String,
}

impl Turn {
    /// When it counts as over, unless something happens first.
    fn ends_at(&mut self, watch: &Watch) -> Option<Timestamp> {
        let has_command_ended = watch.ended_commands() != self.ended_commands;
        let has_turned = watch.turns != self.turns;
        if self.receiver == Receiver::Other
            && watch.marks_prompts()
            && (has_command_ended || !self.marked_prompts)
        {
            self.receiver = Receiver::Shell;
        }
        match self.receiver {
            _ if watch.asks() => Some(self.at),
            _ if watch.is_surely_working() => None,
            Receiver::Agent => (has_command_ended || (has_turned && !watch.is_pending())).then_some(self.at),
            Receiver::Shell if has_command_ended && watch.is_at_prompt() => {
                Some(watch.output_at + PROMPT_CONFIRMED)
            }
            Receiver::Shell if watch.is_surely_resting() => Some(watch.since.max(self.at) + START_CONFIRMED),
            Receiver::Shell => None,
            Receiver::Other if has_turned => Some(self.at),
            Receiver::Other => Some(watch.output_at.max(self.at) + SILENCE),
        }
    }
}

impl SendText {
    pub fn new(subject: Subject, text: String, presses_enter: bool, wait: Option<SignedDuration>) -> Self {
        Self { subject, text, presses_enter, wait, stage: Stage::Queued, patience: Patience::default() }
    }

    fn give_up(&self) -> Option<Timestamp> {
        self.wait.and_then(|timeout| self.subject.asked_at.checked_add(timeout).ok())
    }

    fn timed_out(&self, how: &str, sessions: &Sessions) -> Option<Step> {
        let timeout = self.wait.filter(|_| self.give_up().is_some_and(|time| sessions.now >= time))?;
        let problem = format!("timed out after {}: {how}", brief_duration(timeout));
        let cursor = if let Stage::Submitted(turn) = &self.stage { Some(turn.cursor.clone()) } else { None };
        let reply = Reply::about(self.subject.info(sessions));
        Some(Step::Finish(Reply { cursor, problem: Some(Problem::TimedOut(problem)), ..reply }))
    }

    /// The error says why nothing may be typed now.
    fn check<'a>(&self, sessions: &'a mut Sessions) -> Result<&'a Watch, String> {
        sessions.examine_pane(self.subject.id);
        let watch = &self.subject.running(sessions)?.watch;
        if watch.asks() {
            let question = watch.message().map(|text| format!(" ({text})")).unwrap_or_default();
            return Err(format!("it is asking a question{question}; answer it with `sandbar press`"));
        }
        Ok(watch)
    }

    fn paste(&mut self, Context { sessions, cursors, taken }: &mut Context<'_>) -> Result<Step, Problem> {
        let id = self.subject.id;
        let now = sessions.now;
        if let Some(until) = self.subject.connecting_until(sessions) {
            return Ok(Step::Later(Some(until)));
        }
        if taken.contains(&id) {
            return Ok(Step::Later(Some(now + TURN_POLL)));
        }
        // The end of a turn that is under way would be taken for the end of ours.
        let must_hold = |watch: &Watch| {
            watch.is_starting() || (self.wait.is_some() && (watch.is_surely_working() || watch.is_pending()))
        };
        let refusal = |reason| format!("nothing was sent to {}: {reason}", self.subject.name());
        let is_held = self.subject.running(sessions).is_ok_and(|pane| must_hold(&pane.watch));
        if is_held || must_hold(self.check(sessions).map_err(refusal)?) {
            let timed_out = self.timed_out("not sent, as an earlier turn has not ended", sessions);
            return Ok(timed_out.unwrap_or(Step::Later(self.give_up())));
        }
        let screen = self.subject.running(sessions).map_err(refusal)?.screen.clone();
        let is_bracketed = screen.lock().modes().bracketed_paste;
        if !self.presses_enter && !is_bracketed && self.text.contains(['\r', '\n']) {
            return Err(refusal("its program would take each line break for Enter".into()).into());
        }
        if !self.text.is_empty() && !sessions.send(id, |modes| encode_paste(&self.text, modes)) {
            return Err(refusal("it takes no keys now".into()).into());
        }
        if !self.presses_enter {
            let cursor = Some(cursors.add(id, &screen.lock().transcript()));
            return Ok(Step::Finish(Reply { cursor, ..Reply::about(self.subject.info(sessions)) }));
        }
        let pause = if is_bracketed { PAUSE_AFTER_BRACKETS } else { PAUSE_AFTER_PLAIN_TEXT };
        self.stage = Stage::Pasted { at: now, pause };
        Ok(Step::Later(Some(now + pause)))
    }

    fn submit(
        &mut self,
        at: Timestamp,
        pause: SignedDuration,
        context: &mut Context<'_>,
    ) -> Result<Step, Problem> {
        let Context { sessions, cursors, .. } = context;
        let id = self.subject.id;
        let now = sessions.now;
        let refusal =
            |reason| format!("the text was typed into {}, but not Enter: {reason}", self.subject.name());
        let pane = self.subject.running(sessions).map_err(refusal)?;
        let has_echoed = pane.watch.output_at > at || self.text.is_empty();
        let due = at + if has_echoed { pause } else { LONGEST_ECHO };
        if now < due {
            return Ok(Step::Later(Some(due)));
        }
        let cursor = cursors.add(id, &pane.screen.lock().transcript());
        // A dialog may have opened since the paste, and Enter would approve it.
        let watch = self.check(sessions).map_err(refusal)?;
        let receiver = match (watch.shows_turns(), watch.is_at_prompt()) {
            (true, _) => Receiver::Agent,
            (_, true) => Receiver::Shell,
            _ => Receiver::Other,
        };
        let turn = Turn {
            receiver,
            at: now,
            turns: watch.turns,
            ended_commands: watch.ended_commands(),
            marked_prompts: watch.marks_prompts(),
            cursor: cursor.clone(),
        };
        if !sessions.send(id, |modes| encode_key(Key::plain(KeyCode::Enter), modes)) {
            return Err(refusal("it takes no keys now".into()).into());
        }
        sessions.give_task(id, &std::mem::take(&mut self.text));
        self.stage = Stage::Submitted(turn);
        if self.wait.is_some() {
            return Ok(Step::Later(Some(now)));
        }
        Ok(Step::Finish(Reply { cursor: Some(cursor), ..Reply::about(self.subject.info(sessions)) }))
    }

    fn await_turn(&mut self, sessions: &Sessions) -> Step {
        let give_up = self.give_up();
        let Stage::Submitted(turn) = &mut self.stage else { return Step::Later(None) };
        let cursor = Some(turn.cursor.clone());
        let mut is_confirmed = true;
        let due = match self.subject.running(sessions) {
            Ok(pane) => {
                self.patience = Patience::default();
                let watch = &pane.watch;
                is_confirmed = turn.receiver != Receiver::Agent || watch.turns != turn.turns;
                let ends_at = turn.ends_at(watch);
                if ends_at.is_some_and(|time| sessions.now >= time) {
                    // The user may have looked at it already, and a bell is no question.
                    let rest = watch.outcome.map_or(PaneState::Quiet, PaneState::from);
                    let state = if watch.asks() { PaneState::Waiting } else { rest };
                    let info = PaneInfo { state, ..self.subject.info(sessions) };
                    return Step::Finish(Reply { cursor, ..Reply::about(info) });
                }
                ends_at
            }
            Err(_) if let Some(until) = self.patience.for_link(&self.subject, sessions) => Some(until),
            Err(reason) => {
                let problem =
                    Some(format!("the text was sent to {}, and then: {reason}", self.subject.name()).into());
                return Step::Finish(Reply { cursor, problem, ..Reply::about(self.subject.info(sessions)) });
            }
        };
        let how =
            if is_confirmed { "sent, and still working" } else { "sent, unconfirmed: no turn has begun" };
        self.timed_out(how, sessions).unwrap_or(Step::Later(due.into_iter().chain(give_up).min()))
    }
}

impl Script for SendText {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Step, Problem> {
        match self.stage {
            Stage::Queued => self.paste(context),
            Stage::Pasted { at, pause } => self.submit(at, pause, context),
            Stage::Submitted(_) => Ok(self.await_turn(context.sessions)),
        }
    }

    fn awaited(&self) -> Vec<PaneId> {
        vec![self.subject.id]
    }

    fn typing_into(&self) -> Option<PaneId> {
        matches!(self.stage, Stage::Pasted { .. }).then_some(self.subject.id)
    }
}
