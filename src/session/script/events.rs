//! `events`: every pane's state at first, and then each change.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Context, PaneInfo, Problem, Reply, Script, Step};
use crate::session::PaneId;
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
            let told = self.told.get(&pane.id).map(|(info, since)| (info.state, *since));
            if told != Some((pane.state(), pane.watch.since)) {
                let info = PaneInfo::of(pane, sessions);
                self.told.insert(pane.id, (info.clone(), pane.watch.since));
                panes.push(info);
            }
        }
        Ok(if panes.is_empty() { Step::Later(None) } else { Step::Tell(Reply { panes, ..Reply::default() }) })
    }
}
