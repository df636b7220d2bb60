//! A dashboard's copies, creates and commands go on after it has quit, and the next dashboard takes them over.

use super::App;
use super::shared::Shared;
use crate::model::plural;
use crate::ops::{Access, OpId};

pub fn mention_changes(shared: &mut Shared) {
    let count = count_changes(shared);
    if count > 0 {
        shared.show_info(format!("{} still under way", plural(count, "change is", "changes are")));
    }
}

fn count_changes(shared: &Shared) -> usize {
    shared.ops.values().filter(|access| **access != Access::Looks).count()
}

impl App {
    pub fn owns(&self, op: OpId) -> bool {
        self.shared.ops.contains_key(&op)
    }

    pub fn changes_under_way(&self) -> usize {
        count_changes(&self.shared)
    }

    /// Whether it has operations or results that another dashboard could show.
    pub fn has_anything_to_hand_over(&self) -> bool {
        self.changes_under_way() > 0 || self.commands.run.is_some()
    }

    /// The operations that only feed its screen, forwards included. They end with it.
    pub fn looking_ops(&self) -> Vec<OpId> {
        self.shared.ops.iter().filter(|(_, access)| **access == Access::Looks).map(|(op, _)| *op).collect()
    }

    pub(super) fn detach(&mut self) {
        let looking = self.looking_ops();
        let Self { view, shared, .. } = self;
        self.is_attached = false;
        view.workspace.share_view(shared);
        view.dialogs.clear(shared);
        shared.notice = None;
        shared.ops.retain(|op, _| !looking.contains(op));
        view.callbacks.retain(|op, _| !looking.contains(op));
        self.files.transfers.retain(|transfer| !looking.contains(&transfer.op));
        shared.cancel(looking);
    }

    /// With no screen of its own, what it has to say goes to the other dashboards or to the next one.
    pub(super) fn pass_notice_on(&mut self) {
        if let Some(notice) = self.shared.notice.take() {
            self.shared.sessions.report_outcome(notice);
        }
    }

    pub fn take_over(&mut self, detached: Self) {
        self.shared.ops.extend(detached.shared.ops);
        self.view.callbacks.extend(detached.view.callbacks);
        self.files.transfers.extend(detached.files.transfers);
        self.creations.take_over(detached.creations);
        self.commands.run = self.commands.run.take().or(detached.commands.run);
    }
}
