//! The dashboards that are open, and what each looks at.

use serde::{Deserialize, Serialize};

use super::{PaneId, Sessions};
use crate::terminal::input::encode_focus;

/// Never zero.
pub type ClientId = u64;

#[derive(Clone, Default, PartialEq)]
pub struct Viewer {
    pub is_read_only: bool,
    /// The panes whose output it draws.
    pub shown: Vec<PaneId>,
    /// The pane that its user is looking at, which needs no alert.
    pub looked_at: Option<PaneId>,
    /// Whether a dialog takes the keys that would go to that pane.
    pub is_covered: bool,
}

/// Where a dashboard's keys go. Its client keeps this, so that a new server does not send them elsewhere.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Focus {
    /// `None` is the list.
    pub pane: Option<PaneId>,
    pub is_zoomed: bool,
    /// Whether the pane is typed into from the list.
    pub is_under_list: bool,
}

impl Sessions {
    pub fn add_viewer(&mut self, client: ClientId, is_read_only: bool) {
        self.viewers.insert(client, Viewer { is_read_only, ..Viewer::default() });
        self.has_changed = true;
        if !is_read_only {
            self.expiry.renew_caps();
            self.tell_what_was_missed();
        }
    }

    pub fn update_viewer(&mut self, client: ClientId, viewer: Viewer) {
        if let Some(known) = self.viewers.get_mut(&client).filter(|known| **known != viewer) {
            *known = viewer;
            self.has_changed = true;
            // At once, so that it keeps its place among the keys.
            self.report_focus();
        }
    }

    pub fn remove_viewer(&mut self, client: ClientId) {
        self.has_changed |= self.viewers.remove(&client).is_some();
        for pane in self.panes.values_mut() {
            pane.sized_by.take_if(|owner| *owner == client);
        }
    }

    pub fn viewer_count(&self) -> usize {
        self.viewers.len()
    }

    pub fn has_viewer_who_types(&self) -> bool {
        self.viewers.values().any(|viewer| !viewer.is_read_only)
    }

    pub fn is_shown(&self, pane: PaneId) -> bool {
        self.viewers.values().any(|viewer| viewer.shown.contains(&pane))
    }

    pub fn shown_to(&self, client: ClientId) -> &[PaneId] {
        self.viewers.get(&client).map_or(&[], |viewer| &viewer.shown)
    }

    /// A read-only dashboard cannot answer an agent, so it takes no alert away from one that can.
    pub(super) fn looked_at(&self) -> Vec<PaneId> {
        self.viewers.values().filter(|it| !it.is_read_only).filter_map(|it| it.looked_at).collect()
    }

    /// A program has the focus while any dashboard's keys would reach it.
    pub(super) fn report_focus(&mut self) {
        let typists = self.viewers.values().filter(|viewer| !viewer.is_read_only && !viewer.is_covered);
        let focused: Vec<_> = typists.filter_map(|viewer| viewer.looked_at).collect();
        let mut changes = Vec::new();
        for pane in self.panes.values_mut().filter(|pane| pane.has_focus != focused.contains(&pane.id)) {
            pane.has_focus = !pane.has_focus;
            changes.push((pane.id, pane.has_focus));
        }
        for (pane, has_focus) in changes {
            self.send(pane, |modes| encode_focus(has_focus, modes));
        }
    }
}
