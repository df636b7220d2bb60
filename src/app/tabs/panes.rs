//! Opening panes, and giving each the size of its tile.

use std::collections::HashSet;

use ratatui::layout::Rect;

use super::{Tile, Workspace};
use crate::app::action::Direction;
use crate::app::shared::Shared;
use crate::model::{NamedSandbox, Size};
use crate::session::PaneId;
use crate::session::layout::{Axis, Layout};

const MAX_PANES_IN_A_TAB: usize = 32;
/// Each resize changes the sessions and so brings another update. Frames are drawn in between.
const HIDDEN_RESIZES_PER_UPDATE: usize = 4;

impl Workspace {
    /// Ends on the first.
    pub fn open_shells(&mut self, sandboxes: Vec<NamedSandbox>, shared: &mut Shared) {
        let panes: Vec<_> = sandboxes.into_iter().filter_map(|it| self.open_shell(it, shared)).collect();
        if let Some(&first) = panes.first() {
            self.reveal(first);
        }
    }

    /// Goes to a pane that the sandbox has already, the one that the list shows, or else opens one.
    fn open_shell(&mut self, sandbox: NamedSandbox, shared: &mut Shared) -> Option<PaneId> {
        let Some(pane) = shared.sessions.most_urgent_pane(&sandbox.key) else {
            return self.open_tab(sandbox, shared);
        };
        let id = pane.id;
        self.reveal(id);
        if !pane.has_link() && !shared.is_read_only {
            shared.sessions.connect(id, true);
        }
        Some(id)
    }

    /// A new tab with a new shell.
    pub fn open_tab(&mut self, sandbox: NamedSandbox, shared: &mut Shared) -> Option<PaneId> {
        let pane = new_pane(sandbox, None, shared)?;
        self.add_tab(vec![pane], shared)
    }

    /// A new tab with each sandbox's agent, which leaves its old tab. One that has no pane gets a shell.
    pub fn tile(&mut self, sandboxes: Vec<NamedSandbox>, shared: &mut Shared) -> Option<PaneId> {
        if sandboxes.len() > MAX_PANES_IN_A_TAB {
            shared.show_error(format!("a tab holds at most {MAX_PANES_IN_A_TAB} panes"));
            return None;
        }
        let take_pane = |sandbox: NamedSandbox| {
            let Some(id) = shared.sessions.most_urgent_pane(&sandbox.key).map(|pane| pane.id) else {
                return new_pane(sandbox, None, shared);
            };
            shared.sessions.take_out_of_tab(id);
            Some(id)
        };
        let panes = sandboxes.into_iter().filter_map(take_pane).collect();
        self.add_tab(panes, shared)
    }

    fn add_tab(&mut self, panes: Vec<PaneId>, shared: &mut Shared) -> Option<PaneId> {
        let first = shared.sessions.add_tab(Layout::grid(panes)?).focus;
        self.follow_tabs(&shared.sessions);
        self.reveal(first);
        Some(first)
    }

    /// Without a direction it takes the longer side.
    pub fn split(&mut self, direction: Option<Direction>, sandbox: NamedSandbox, shared: &mut Shared) {
        let Some(tab) = self.current() else { return };
        let tiles = tab.layout.tiles(shared.body());
        let area = tiles.iter().find(|(pane, _)| *pane == tab.focus).map_or(Rect::ZERO, |tile| tile.1);
        // A cell is about twice as tall as it is wide.
        let longer = if area.width > area.height * 2 { Axis::SideBySide } else { Axis::Stacked };
        let axis = direction.map_or(longer, Axis::from);
        if tiles.len() >= MAX_PANES_IN_A_TAB || !axis.has_room_to_split(area) {
            return shared.show_error("there is no room for another pane here");
        }
        let beside = shared.sessions.pane(tab.focus).filter(|pane| pane.key == sandbox.key);
        let folder = beside.and_then(|pane| pane.screen.lock().folder().map(String::from));
        let Some(pane) = new_pane(sandbox, folder.as_deref(), shared) else { return };
        if let Some(layout) = tab.layout.with_split(tab.focus, axis, pane) {
            shared.sessions.set_layout(tab.id, layout);
            self.follow_tabs(&shared.sessions);
            self.reveal(pane);
        }
    }

    /// Resizes the panes whose size is this dashboard's to decide, and claims those that have nobody.
    /// Hidden panes are resized too, so that their programs are never wrong about their size.
    pub fn fit_panes(&mut self, shared: &mut Shared) {
        let body = shared.body();
        let in_view: HashSet<_> = self.current().iter().flat_map(|tab| tab.layout.panes()).collect();
        let tiles: Vec<_> = self.tabs().iter().flat_map(|tab| tab.tiles(body)).collect();
        let mut hidden_resizes = 0;
        for Tile { pane: id, content, .. } in tiles {
            let size = size_of(content);
            if let Some(scroll) = self.scrolls.get_mut(&id).filter(|scroll| scroll.size() != size) {
                scroll.resize(size);
            }
            let Some(pane) = shared.sessions.pane_mut(id).filter(|_| !shared.is_read_only) else { continue };
            if *pane.sized_by.get_or_insert(shared.client) != shared.client {
                continue;
            }
            if in_view.contains(&id) {
                shared.sessions.resize(id, size);
            } else if hidden_resizes < HIDDEN_RESIZES_PER_UPDATE && shared.sessions.resize(id, size) {
                hidden_resizes += 1;
            }
        }
    }
}

fn new_pane(sandbox: NamedSandbox, folder: Option<&str>, shared: &mut Shared) -> Option<PaneId> {
    if shared.is_read_only {
        return None;
    }
    let opened = shared.sessions.new_pane(sandbox, size_of(shared.body()));
    let pane = opened.map_err(|problem| shared.show_error(problem)).ok()?;
    shared.sessions.connect_new(pane, folder);
    Some(pane)
}

fn size_of(area: Rect) -> Size {
    Size::new(area.width, area.height)
}
