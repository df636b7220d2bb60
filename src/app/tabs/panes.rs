//! Opening and closing panes, and keeping each in step with its sandbox and its tile.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::attention::Activity;
use super::layout::{Axis, Layout};
use super::workspace::{Pane, Tab, Workspace};
use crate::app::action::Direction;
use crate::app::effect::{Effect, PaneId, SessionPlan};
use crate::app::shared::Shared;
use crate::model::{SandboxKey, Size, State};
use crate::provider::SessionRequest;
use crate::terminal::emulator::Emulator;
use crate::terminal::session::{Down, Link};
use crate::terminal::{HistoryLimits, Screen};

const MAX_PANES: usize = 256;
const MAX_PANES_IN_A_TAB: usize = 32;

impl Workspace {
    /// Ends on the first.
    pub fn open_shells(&mut self, keys: &[SandboxKey], shared: &mut Shared) {
        let panes: Vec<_> = keys.iter().filter_map(|key| self.open_shell(key, shared)).collect();
        if let Some(&first) = panes.first() {
            self.reveal(first);
        }
    }

    /// Goes to a pane that the sandbox has already, preferably a live and waiting one, or else opens one.
    fn open_shell(&mut self, key: &SandboxKey, shared: &mut Shared) -> Option<PaneId> {
        let is_down = |pane: &Pane| matches!(pane.link, Link::Down(_));
        let open = self.panes_of(key).min_by_key(|it| (is_down(it), it.watch.activity != Activity::Waiting));
        let Some(pane) = open else { return self.open_tab(std::slice::from_ref(key), shared) };
        let id = pane.id;
        let reconnects = is_down(pane) && !shared.is_read_only;
        self.reveal(id);
        if reconnects {
            self.connect(id, true, shared);
        }
        Some(id)
    }

    pub fn open_tab(&mut self, keys: &[SandboxKey], shared: &mut Shared) -> Option<PaneId> {
        if keys.len() > MAX_PANES_IN_A_TAB {
            shared.show_error(format!("a tab holds at most {MAX_PANES_IN_A_TAB} panes"));
            return None;
        }
        let panes: Vec<_> = keys.iter().map_while(|key| self.new_pane(key, shared)).collect();
        self.add_tab(Tab::new(Layout::grid(panes.clone())?));
        for &pane in &panes {
            self.connect(pane, true, shared);
        }
        panes.first().copied()
    }

    /// Without a direction it takes the longer side, and without a sandbox the focused one.
    pub fn split(&mut self, direction: Option<Direction>, key: Option<SandboxKey>, shared: &mut Shared) {
        let (Some(tab), Some(focused)) = (self.current(), self.focused()) else { return };
        let tiles = tab.layout.tiles(shared.body());
        let area = tiles.iter().find(|(pane, _)| *pane == tab.focus).map_or(Rect::ZERO, |tile| tile.1);
        // A cell is about twice as tall as it is wide.
        let longer = if area.width > area.height * 2 { Axis::SideBySide } else { Axis::Stacked };
        let axis = direction.map_or(longer, Axis::from);
        if tiles.len() >= MAX_PANES_IN_A_TAB || !axis.has_room_to_split(area) {
            return shared.show_error("there is no room for another pane here");
        }
        let key = key.unwrap_or_else(|| focused.key.clone());
        if let Some((pane, tab)) = self.new_pane(&key, shared).zip(self.current_mut()) {
            tab.split(axis, pane);
            self.connect(pane, true, shared);
        }
    }

    fn new_pane(&mut self, key: &SandboxKey, shared: &mut Shared) -> Option<PaneId> {
        if shared.is_read_only {
            return None;
        }
        if self.panes().count() >= MAX_PANES {
            shared.show_error(format!("at most {MAX_PANES} panes can be open"));
            return None;
        }
        let listed = shared.inventory.get(key).map(|row| (row.sandbox.name.clone(), row.sandbox.caution));
        let sibling = || self.panes_of(key).next().map(|pane| (pane.name.clone(), pane.caution));
        let (name, caution) = listed.or_else(sibling)?;
        Some(self.add_pane(key.clone(), name, caution, SessionRequest::new_id(), shared))
    }

    pub(super) fn add_pane(
        &mut self,
        key: SandboxKey,
        name: String,
        caution: Option<&'static str>,
        session: String,
        shared: &Shared,
    ) -> PaneId {
        let settings = &shared.settings;
        let limits = HistoryLimits { lines: settings.scrollback_lines, bytes: settings.scrollback_bytes };
        let screen = Arc::new(Screen::new(Emulator::new(size_of(shared.body()), limits)));
        self.insert_pane(|id| Pane {
            id,
            key,
            name,
            caution,
            session,
            screen,
            link: Link::Connecting,
            has_been_live: false,
            detached_at: shared.now,
            scroll: None,
            watch: Default::default(),
        })
    }

    /// Only a connection that the user asked for may wake a sandbox.
    pub fn connect(&mut self, id: PaneId, may_wake: bool, shared: &mut Shared) {
        let Some(pane) = self.pane_mut(id) else { return };
        if matches!(pane.link, Link::Down(Down::Exited(_) | Down::Killed(_))) {
            pane.session = SessionRequest::new_id();
            pane.has_been_live = false;
        }
        pane.link = Link::Connecting;
        let plan = SessionPlan {
            key: pane.key.clone(),
            session: pane.session.clone(),
            resumes: pane.has_been_live,
            awake_at: (!may_wake).then_some(pane.detached_at),
            screen: pane.screen.clone(),
        };
        shared.effects.push(Effect::Connect(id, plan));
    }

    pub fn close_focused_pane(&mut self, shared: &mut Shared) {
        if let Some(pane) = self.current().map(|tab| tab.focus).and_then(|id| self.remove(id)) {
            shared.effects.push(Effect::Close { pane: pane.id, ends_shell: pane.has_shell() });
        }
    }

    pub fn close_panes_of(&mut self, key: &SandboxKey, shared: &mut Shared) {
        for pane in self.panes_of(key).map(|pane| pane.id).collect::<Vec<_>>() {
            self.remove(pane);
            shared.effects.push(Effect::Close { pane, ends_shell: false });
        }
    }

    /// Takes over new names, connects panes whose sandbox has begun to run, and asks after those that left the list.
    pub fn follow_sandboxes(&mut self, shared: &mut Shared) {
        let mut started = Vec::new();
        let is_unlisted = |pane: &&Pane| {
            let mut accounts = shared.inventory.accounts().iter();
            matches!(pane.link, Link::Down(Down::NotRunning(_)))
                && shared.inventory.get(&pane.key).is_none()
                && accounts.any(|it| it.account == pane.key.account && it.has_loaded && it.failure.is_none())
        };
        let unlisted: Vec<_> = self.panes().filter(is_unlisted).map(|pane| pane.id).collect();
        for pane in unlisted {
            self.connect(pane, false, shared);
        }
        for pane in self.panes_mut() {
            let Some(sandbox) = shared.inventory.get(&pane.key).map(|row| &row.sandbox) else { continue };
            pane.name = sandbox.name.clone();
            pane.caution = sandbox.caution;
            if let Link::Down(Down::NotRunning(state)) = &mut pane.link {
                *state = sandbox.state.clone();
                started.extend((sandbox.state == State::Running).then_some(pane.id));
            }
        }
        for pane in started {
            self.connect(pane, true, shared);
        }
    }

    /// Hidden panes are resized too, so that their programs are never wrong about their size.
    pub fn fit_panes(&mut self, shared: &mut Shared) {
        let body = shared.body();
        let tiles: Vec<_> = self.tabs().iter().flat_map(|tab| tab.tiles(body)).collect();
        for tile in tiles {
            let Some(pane) = self.pane_mut(tile.pane) else { continue };
            let size = size_of(tile.content);
            let mut emulator = pane.screen.lock();
            if emulator.size() != size {
                emulator.resize(size);
                pane.watch.prompted_at = shared.now;
                if let Some(scroll) = &mut pane.scroll {
                    scroll.resize(size);
                }
                shared.effects.push(Effect::Resize(tile.pane, size));
            }
        }
    }
}

fn size_of(area: Rect) -> Size {
    Size::new(area.width, area.height)
}
