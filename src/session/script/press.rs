//! `press`: the way to answer a dialog.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use super::{Context, Problem, Reply, Script, Step, Subject};
use crate::model::Key;
use crate::session::PaneId;
use crate::terminal::input::encode_key;

const MAX_KEYS: usize = 256;
/// Agents ignore an answer that comes as their dialog opens, since it may have been typed ahead.
const DIALOG_OPENING: SignedDuration = SignedDuration::from_millis(1000);
/// Keys that arrive together are read as a paste, or after Esc as one key with Alt.
const BETWEEN_KEYS: SignedDuration = SignedDuration::from_millis(60);
/// The reaction to the last key is awaited, so that a `wait` that follows does not see the old question.
const REACTION_PAUSE: SignedDuration = SignedDuration::from_millis(250);
const LONGEST_REACTION: SignedDuration = SignedDuration::from_millis(1500);

pub struct Press {
    subject: Subject,
    keys: VecDeque<Key>,
    last: Option<Pressed>,
}

#[derive(Clone, Copy)]
struct Pressed {
    at: Timestamp,
    turns: u64,
}

impl Press {
    pub fn new(subject: Subject, names: &[String]) -> Result<Self, String> {
        if names.is_empty() || names.len() > MAX_KEYS {
            return Err(format!("name between 1 and {MAX_KEYS} keys; `sandbar send` types text"));
        }
        Ok(Self {
            subject,
            keys: names.iter().map(|name| name.parse()).collect::<Result<_, _>>()?,
            last: None,
        })
    }
}

impl Script for Press {
    fn poll(&mut self, Context { sessions, taken, .. }: &mut Context<'_>) -> Result<Step, Problem> {
        let now = sessions.now;
        if let Some(until) = self.subject.connecting_until(sessions) {
            return Ok(Step::Later(Some(until)));
        }
        let finish = || Ok(Step::Finish(Reply::about(self.subject.info(sessions))));
        let watch = match self.subject.running(sessions) {
            Ok(pane) => &pane.watch,
            // The last key may well have ended it.
            Err(_) if self.keys.is_empty() => return finish(),
            Err(reason) => {
                let pressed = if self.last.is_some() { "not every key was" } else { "nothing was" };
                return Err(format!("{pressed} pressed in {}: {reason}", self.subject.name()).into());
            }
        };
        let due = match self.last {
            None if taken.contains(&self.subject.id) => return Ok(Step::Later(Some(now + BETWEEN_KEYS))),
            None if watch.asks() => watch.since + DIALOG_OPENING,
            None => now,
            Some(last) if !self.keys.is_empty() => last.at + BETWEEN_KEYS,
            Some(last) if watch.turns != last.turns => now,
            Some(last) if watch.output_at > last.at => {
                (watch.output_at + REACTION_PAUSE).min(last.at + LONGEST_REACTION)
            }
            Some(last) => last.at + if watch.asks() { LONGEST_REACTION } else { REACTION_PAUSE },
        };
        if now < due {
            return Ok(Step::Later(Some(due)));
        }
        let Some(key) = self.keys.pop_front() else { return finish() };
        self.last = Some(Pressed { at: now, turns: watch.turns });
        if !sessions.send(self.subject.id, |modes| encode_key(key, modes)) {
            return Err(format!("{} takes no keys now", self.subject.name()).into());
        }
        Ok(Step::Later(Some(now + BETWEEN_KEYS)))
    }

    fn awaited(&self) -> Vec<PaneId> {
        vec![self.subject.id]
    }

    fn typing_into(&self) -> Option<PaneId> {
        (self.last.is_some() && !self.keys.is_empty()).then_some(self.subject.id)
    }
}
