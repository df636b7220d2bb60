//! `panes` and `screen`. They wake nothing, and mark nothing as seen.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Context, PaneInfo, Problem, Reply, ScreenText, Script, Step, Subject};
use crate::session::Sessions;
use crate::terminal::link::Link;

/// For a server that has just started, and knows no state yet. A slow account must not hold up the list.
const CONNECT_PATIENCE: SignedDuration = SignedDuration::from_secs(2);

pub struct List {
    reference: Option<String>,
    give_up: Timestamp,
}

pub struct MostUrgent;

pub struct Describe(pub Subject);

pub struct Screen {
    pub subject: Subject,
    pub history: usize,
    pub after: Option<String>,
}

impl List {
    pub fn new(reference: Option<String>, sessions: &Sessions) -> Self {
        Self { reference, give_up: sessions.now + CONNECT_PATIENCE }
    }
}

impl Script for List {
    fn poll(&mut self, Context { sessions, .. }: &mut Context<'_>) -> Result<Step, Problem> {
        let wanted = || sessions.panes().filter(|pane| self.reference.iter().all(|it| pane.is_in(it)));
        if sessions.now < self.give_up && wanted().any(|pane| pane.link == Link::Connecting) {
            return Ok(Step::Later(Some(self.give_up)));
        }
        let panes = wanted().map(|pane| PaneInfo::of(pane, sessions)).collect();
        Ok(Step::Finish(Reply { panes, ..Reply::default() }))
    }
}

impl Script for MostUrgent {
    fn poll(&mut self, Context { sessions, .. }: &mut Context<'_>) -> Result<Step, Problem> {
        let keys: BTreeSet<_> = sessions.panes().map(|pane| &pane.key).collect();
        let panes = keys.into_iter().filter_map(|key| sessions.most_urgent_pane(key));
        Ok(Step::Finish(Reply {
            panes: panes.map(|pane| PaneInfo::of(pane, sessions)).collect(),
            ..Reply::default()
        }))
    }
}

impl Script for Describe {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Step, Problem> {
        Ok(Step::Finish(Reply::about(self.0.info(context.sessions))))
    }
}

impl Script for Screen {
    fn poll(&mut self, Context { sessions, cursors, .. }: &mut Context<'_>) -> Result<Step, Problem> {
        if let Some(until) = self.subject.connecting_until(sessions) {
            return Ok(Step::Later(Some(until)));
        }
        let info = self.subject.info(sessions);
        let pane = sessions.pane(self.subject.id).ok_or_else(|| format!("{} was closed", info.id))?;
        let mut emulator = pane.screen.lock();
        let transcript = emulator.transcript();
        let lines = match &self.after {
            Some(cursor) => cursors.get(cursor, pane.id)?.advance(&transcript),
            None => {
                let wanted = transcript.top.line.saturating_sub(self.history)..transcript.line_count();
                wanted.map(|index| transcript.line_text(index).trim_end().to_owned()).collect()
            }
        };
        let text = lines.join("\n");
        let text = if self.after.is_some() { text.trim_matches('\n') } else { text.trim_end() };
        let screen = ScreenText {
            text: text.to_owned(),
            columns: emulator.size().columns(),
            rows: emulator.size().rows(),
            alternate_screen: emulator.modes().alternate_screen,
        };
        drop(emulator);
        let cursor = Some(cursors.add(pane.id, &transcript));
        let reason = self.subject.running(sessions).err();
        Ok(Step::Finish(Reply { screen: Some(screen), cursor, reason, ..Reply::about(info) }))
    }
}
