//! `events`: every pane's state at first, and then each change.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Context, PaneInfo, Problem, Reply, Script, Step};
use crate::session::{PaneId, PaneState};
use crate::terminal::link::Link;

#[derive(Default)]
pub struct Events {
    revision: Option<u64>,
    /// With the exact time, which tells one finished turn from the next.
    told: BTreeMap<PaneId, (PaneInfo, Timestamp)>,
}

impl Script for Events {
    fn poll(&mut self, Context { sessions, .. }: &mut Context<'_>) -> Result<Step, Problem> {
        if self.revision.replace(sessions.activity_revision) == Some(sessions.activity_revision) {
            return Ok(Step::Later(None));
        }
        let closed = self.told.extract_if(.., |id, _| sessions.pane(*id).is_none());
        let mut panes: Vec<_> = closed.map(|(_, (info, _))| info.closed(sessions.now)).collect();
        for pane in sessions.panes().filter(|pane| pane.link != Link::Connecting) {
            let info = PaneInfo::of(pane, sessions);
            let is_told = self.told.get(&pane.id).is_some_and(|(told, since)| {
                // Why a link broke is often learnt only later.
                let has_new_reason = info.state == PaneState::Unwatched && told.message != info.message;
                (told.state, *since) == (info.state, pane.watch.since) && !has_new_reason
            });
            if !is_told {
                self.told.insert(pane.id, (info.clone(), pane.watch.since));
                panes.push(info);
            }
        }
        Ok(if panes.is_empty() { Step::Later(None) } else { Step::Tell(Reply { panes, ..Reply::default() }) })
    }
}
