//! Opening and closing panes, and keeping each in step with its sandbox and its tile.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::action::Direction;
use super::attention::Activity;
use super::dialog::Dialog;
use super::layout::{Axis, Layout};
use super::workspace::{Pane, PaneId, Tab};
use super::{App, Effect, SessionPlan};
use crate::model::{Sandbox, SandboxKey, Size, State};
use crate::provider::SessionRequest;
use crate::terminal::emulator::Emulator;
use crate::terminal::session::{Down, Link};
use crate::terminal::{HistoryLimits, Screen};

const MAX_PANES: usize = 256;
const MAX_PANES_IN_A_TAB: usize = 32;

impl App {
    pub(super) fn open_all(&mut self, sandboxes: Vec<(String, Sandbox)>) {
        let keys: Vec<_> =
            sandboxes.into_iter().map(|(account, sandbox)| self.inventory.put(&account, sandbox)).collect();
        self.open_each(&keys);
    }

    pub(super) fn open_shells(&mut self) {
        let keys = self.targets_with_shells();
        self.open_each(&keys);
        self.table.clear_marks();
    }

    fn targets_with_shells(&self) -> Vec<SandboxKey> {
        self.targets()
            .filter(|row| row.sandbox.capabilities.shells.is_some())
            .map(|row| row.key.clone())
            .collect()
    }

    /// Ends on the first.
    fn open_each(&mut self, keys: &[SandboxKey]) {
        let panes: Vec<_> = keys.iter().filter_map(|key| self.open_shell(key)).collect();
        panes.first().into_iter().for_each(|&first| self.workspace.reveal(first));
    }

    /// Goes to a pane that the sandbox has already, a live and waiting one for choice, or else opens one.
    pub(super) fn open_shell(&mut self, key: &SandboxKey) -> Option<PaneId> {
        let open = self.workspace.panes().filter(|pane| pane.key == *key).min_by_key(|pane| {
            (matches!(pane.link, Link::Down(_)), pane.watch.activity != Activity::Waiting)
        });
        let Some(pane) = open else { return self.open_tab(std::slice::from_ref(key)) };
        let (id, is_down) = (pane.id, matches!(pane.link, Link::Down(_)));
        self.workspace.reveal(id);
        if is_down && !self.is_read_only {
            self.connect(id, true);
        }
        Some(id)
    }

    pub(super) fn open_another_shell(&mut self) {
        let key =
            self.workspace.focused().map(|pane| &pane.key).or(self.table.selected().map(|row| &row.key));
        key.cloned().and_then(|key| self.open_tab(&[key]));
    }

    pub(super) fn tile_marked(&mut self) {
        let keys = self.targets_with_shells();
        if keys.len() > MAX_PANES_IN_A_TAB {
            return self.complain(format!("a tab holds at most {MAX_PANES_IN_A_TAB} panes"));
        }
        self.open_tab(&keys);
        self.table.clear_marks();
    }

    fn open_tab(&mut self, keys: &[SandboxKey]) -> Option<PaneId> {
        let panes: Vec<_> = keys.iter().map_while(|key| self.new_pane(key)).collect();
        self.workspace.add_tab(Tab::new(Layout::grid(panes.clone())?));
        panes.iter().for_each(|&pane| self.connect(pane, true));
        panes.first().copied()
    }

    /// Without a direction it takes the longer side, and without a sandbox the focused one.
    pub(super) fn split(&mut self, direction: Option<Direction>, key: Option<SandboxKey>) {
        let (Some(tab), Some(focused)) = (self.workspace.current(), self.workspace.focused()) else { return };
        let tiles = tab.layout.tiles(self.body());
        let area = tiles.iter().find(|(pane, _)| *pane == tab.focus).map_or(Rect::ZERO, |tile| tile.1);
        // A cell is about twice as tall as it is wide.
        let axis = direction
            .map_or(if area.width > area.height * 2 { Axis::SideBySide } else { Axis::Stacked }, Axis::from);
        if tiles.len() >= MAX_PANES_IN_A_TAB || !axis.has_room_to_split(area) {
            return self.complain("there is no room for another pane here");
        }
        let key = key.unwrap_or_else(|| focused.key.clone());
        if let Some((pane, tab)) = self.new_pane(&key).zip(self.workspace.current_mut()) {
            tab.split(axis, pane);
            self.connect(pane, true);
        }
    }

    fn new_pane(&mut self, key: &SandboxKey) -> Option<PaneId> {
        if self.is_read_only {
            return None;
        }
        if self.workspace.panes().count() >= MAX_PANES {
            self.complain(format!("at most {MAX_PANES} panes can be open"));
            return None;
        }
        let listed = self.inventory.get(key).map(|row| (row.sandbox.name.clone(), row.sandbox.caution));
        let sibling = || {
            self.workspace.panes().find(|pane| pane.key == *key).map(|pane| (pane.name.clone(), pane.caution))
        };
        let (name, caution) = listed.or_else(sibling)?;
        Some(self.add_pane(key.clone(), name, caution, SessionRequest::new_id()))
    }

    pub(super) fn add_pane(
        &mut self,
        key: SandboxKey,
        name: String,
        caution: Option<&'static str>,
        session: String,
    ) -> PaneId {
        let limits =
            HistoryLimits { lines: self.settings.scrollback_lines, bytes: self.settings.scrollback_bytes };
        let screen = Arc::new(Screen::new(Emulator::new(size_of(self.body()), limits)));
        let (link, detached_at) = (Link::Connecting, self.now);
        let pane = |id| Pane {
            id,
            key,
            name,
            caution,
            session,
            screen,
            link,
            has_been_live: false,
            detached_at,
            scroll: None,
            watch: Default::default(),
        };
        self.workspace.add_pane(pane)
    }

    /// Only a connection that the user asked for may wake a sandbox.
    pub(super) fn connect(&mut self, id: PaneId, may_wake: bool) {
        let Some(pane) = self.workspace.pane_mut(id) else { return };
        if matches!(pane.link, Link::Down(Down::Exited(_) | Down::Killed(_))) {
            (pane.session, pane.has_been_live) = (SessionRequest::new_id(), false);
        }
        pane.link = Link::Connecting;
        let plan = SessionPlan {
            key: pane.key.clone(),
            session: pane.session.clone(),
            resumes: pane.has_been_live,
            awake_at: (!may_wake).then_some(pane.detached_at),
            screen: pane.screen.clone(),
        };
        self.effects.push(Effect::Connect { pane: id, plan });
    }

    pub(super) fn close_focused_pane(&mut self) {
        let Some(pane) =
            self.workspace.current().map(|tab| tab.focus).and_then(|id| self.workspace.remove(id))
        else {
            return;
        };
        // A shell that was taken over is somebody else's now.
        let is_ours = !matches!(
            pane.link,
            Link::Down(Down::Exited(_) | Down::Killed(_) | Down::TakenOver | Down::Gone)
        );
        self.effects.push(Effect::Close { pane: pane.id, ends_shell: is_ours });
    }

    pub(super) fn close_panes_of(&mut self, key: &SandboxKey) {
        for pane in Vec::from_iter(self.workspace.panes().filter(|pane| pane.key == *key).map(|pane| pane.id))
        {
            self.workspace.remove(pane);
            self.effects.push(Effect::Close { pane, ends_shell: false });
        }
    }

    /// Takes over new names, connects panes whose sandbox has begun to run, and asks after those that left the list.
    pub(super) fn follow_sandboxes(&mut self) {
        let mut started = Vec::new();
        let is_unlisted = |pane: &&Pane| {
            let mut feeds = self.inventory.feeds().iter();
            matches!(pane.link, Link::Down(Down::NotRunning(_)))
                && self.inventory.get(&pane.key).is_none()
                && feeds
                    .any(|feed| feed.account == pane.key.account && feed.has_loaded && feed.failure.is_none())
        };
        let unlisted = Vec::from_iter(self.workspace.panes().filter(is_unlisted).map(|pane| pane.id));
        unlisted.into_iter().for_each(|pane| self.connect(pane, false));
        for pane in self.workspace.panes_mut() {
            let Some(sandbox) = self.inventory.get(&pane.key).map(|row| &row.sandbox) else { continue };
            (pane.name, pane.caution) = (sandbox.name.clone(), sandbox.caution);
            if let Link::Down(Down::NotRunning(state)) = &mut pane.link {
                *state = sandbox.state.clone();
                started.extend((sandbox.state == State::Running).then_some(pane.id));
            }
        }
        started.into_iter().for_each(|pane| self.connect(pane, true));
    }

    /// Hidden panes are resized too, so that their programs are never wrong about their size.
    pub(super) fn fit_panes(&mut self) {
        let body = self.body();
        let tiles: Vec<_> = self.workspace.tabs().iter().flat_map(|tab| tab.tiles(body)).collect();
        for tile in tiles {
            let Some(pane) = self.workspace.pane_mut(tile.pane) else { continue };
            let (size, mut emulator) = (size_of(tile.content), pane.screen.lock());
            if emulator.size() != size {
                emulator.resize(size);
                pane.watch.prompted_at = self.now;
                pane.scroll.iter_mut().for_each(|scroll| scroll.resize(size));
                self.effects.push(Effect::Resize { pane: tile.pane, size });
            }
        }
    }

    pub(super) fn ask_for_tab_name(&mut self) {
        let Some(tab) = self.workspace.current() else { return };
        self.dialog =
            Some(Dialog::Rename { pane: tab.focus, name: tab.name.clone().unwrap_or_default().into() });
    }
}

fn size_of(area: Rect) -> Size {
    Size::new(area.width, area.height)
}
