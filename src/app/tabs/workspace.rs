//! Tabs and the panes in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use ratatui::layout::Rect;

use super::attention::Watch;
use super::layout::{Axis, Layout};
use super::mouse::Grab;
use super::scroll::Scroll;
use crate::app::action::Direction;
use crate::app::effect::PaneId;
use crate::model::SandboxKey;
use crate::terminal::Screen;
use crate::terminal::session::{Down, Link};

const MAX_TAB_NAME_CHARACTERS: usize = 64;

pub struct Pane {
    pub id: PaneId,
    pub key: SandboxKey,
    /// The sandbox's name and caution, as last listed.
    pub name: String,
    pub caution: Option<&'static str>,
    pub session: String,
    pub screen: Arc<Screen>,
    pub link: Link,
    /// Whether its shell has existed, so that the user is told when a new one replaces it.
    pub has_been_live: bool,
    /// When its link last stopped being live.
    pub detached_at: Timestamp,
    pub scroll: Option<Scroll>,
    pub watch: Watch,
}

impl Pane {
    pub fn reference(&self) -> String {
        format!("{}/{}", self.key.account, self.name)
    }

    /// Whether there is a shell of ours to come back to, or to end.
    pub(super) fn has_shell(&self) -> bool {
        !matches!(self.link, Link::Down(Down::Exited(_) | Down::Killed(_) | Down::TakenOver | Down::Gone))
    }

    pub fn start_scrolling(&mut self) -> &mut Scroll {
        let mut emulator = self.screen.lock();
        self.scroll.get_or_insert_with(|| Scroll::new(emulator.transcript(), emulator.size()))
    }
}

pub struct Tab {
    /// The user's name for it, if they gave one.
    pub name: Option<String>,
    pub layout: Layout<PaneId>,
    pub focus: PaneId,
    pub is_zoomed: bool,
    /// Typing goes to all of its panes.
    pub broadcasts: bool,
}

/// A pane's place. In a split tab it has a title row, and a border on the right unless it is at the edge.
#[derive(Clone, Copy)]
pub struct Tile {
    pub pane: PaneId,
    pub area: Rect,
    pub content: Rect,
}

impl Tab {
    pub fn new(layout: Layout<PaneId>) -> Self {
        Self { name: None, focus: layout.panes()[0], layout, is_zoomed: false, broadcasts: false }
    }

    pub fn is_split(&self) -> bool {
        matches!(self.layout, Layout::Split { .. })
    }

    /// Every pane's tile, also of those that a zoom hides.
    pub fn tiles(&self, body: Rect) -> Vec<Tile> {
        let tile = |(pane, area): (PaneId, Rect)| {
            if !self.is_split() || (self.is_zoomed && pane == self.focus) {
                return Tile { pane, area: body, content: body };
            }
            let title = area.height.min(1);
            let border = u16::from(area.right() < body.right()).min(area.width);
            let content = Rect::new(area.x, area.y + title, area.width - border, area.height - title);
            Tile { pane, area, content }
        };
        self.layout.tiles(body).into_iter().map(tile).collect()
    }

    pub fn visible_tiles(&self, body: Rect) -> Vec<Tile> {
        let mut tiles = self.tiles(body);
        tiles.retain(|tile| !self.is_zoomed || tile.pane == self.focus);
        tiles
    }

    pub fn focus_on(&mut self, pane: PaneId) {
        self.is_zoomed &= pane == self.focus;
        self.focus = pane;
    }

    pub fn focus_next(&mut self) {
        let panes = self.layout.panes();
        let index = panes.iter().position(|pane| *pane == self.focus).unwrap_or(0);
        self.focus_on(panes[(index + 1) % panes.len()]);
    }

    /// Goes to the neighbour that shares the longest edge.
    pub fn focus_towards(&mut self, direction: Direction, body: Rect) {
        let tiles = self.layout.tiles(body);
        let Some(&(_, from)) = tiles.iter().find(|(pane, _)| *pane == self.focus) else { return };
        let beyond = match direction {
            Direction::Left => Rect { x: from.x.saturating_sub(1), width: from.x.min(1), ..from },
            Direction::Right => Rect { x: from.right(), width: 1, ..from },
            Direction::Up => Rect { y: from.y.saturating_sub(1), height: from.y.min(1), ..from },
            Direction::Down => Rect { y: from.bottom(), height: 1, ..from },
        };
        let shared = tiles.iter().rev().map(|(pane, area)| (area.intersection(beyond).area(), *pane));
        if let Some((1.., pane)) = shared.max_by_key(|(length, _)| *length) {
            self.focus_on(pane);
        }
    }

    pub fn move_divider(&mut self, direction: Direction, body: Rect) {
        let cells = match direction {
            Direction::Left => -2,
            Direction::Right => 2,
            Direction::Up => -1,
            Direction::Down => 1,
        };
        self.is_zoomed = false;
        let moved = |at: u16| at.saturating_add_signed(cells);
        self.layout.move_divider(body, self.focus, direction.into(), None, &moved);
    }

    pub(super) fn split(&mut self, axis: Axis, pane: PaneId) {
        if let Some(layout) = self.layout.with_split(self.focus, axis, pane) {
            self.layout = layout;
            self.focus_on(pane);
        }
    }
}

/// Tabs count from one. Zero is the dashboard.
#[derive(Default)]
pub struct Workspace {
    tabs: Vec<Tab>,
    panes: BTreeMap<PaneId, Pane>,
    current: usize,
    previous: usize,
    last_pane: PaneId,
    /// The pane that was last told that it has the focus.
    pub(super) reported_focus: Option<PaneId>,
    pub(super) grab: Option<Grab>,
}

impl Workspace {
    pub fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    pub fn current_number(&self) -> usize {
        self.current
    }

    pub fn current(&self) -> Option<&Tab> {
        self.tabs.get(self.current.checked_sub(1)?)
    }

    pub fn current_mut(&mut self) -> Option<&mut Tab> {
        self.tabs.get_mut(self.current.checked_sub(1)?)
    }

    pub fn pane(&self, id: PaneId) -> Option<&Pane> {
        self.panes.get(&id)
    }

    pub fn pane_mut(&mut self, id: PaneId) -> Option<&mut Pane> {
        self.panes.get_mut(&id)
    }

    /// The oldest first.
    pub fn panes(&self) -> impl Iterator<Item = &Pane> {
        self.panes.values()
    }

    pub fn panes_of(&self, key: &SandboxKey) -> impl Iterator<Item = &Pane> {
        self.panes().filter(move |pane| pane.key == *key)
    }

    pub fn panes_mut(&mut self) -> impl Iterator<Item = &mut Pane> {
        self.panes.values_mut()
    }

    pub fn focused(&self) -> Option<&Pane> {
        self.pane(self.current()?.focus)
    }

    pub fn focused_mut(&mut self) -> Option<&mut Pane> {
        self.pane_mut(self.current()?.focus)
    }

    pub fn focused_scroll(&mut self) -> Option<&mut Scroll> {
        self.focused_mut()?.scroll.as_mut()
    }

    /// The focused pane's scroll mode, while a search is being typed in it.
    pub fn typing_search(&mut self) -> Option<&mut Scroll> {
        self.focused_scroll().filter(|scroll| scroll.is_typing_search())
    }

    /// The pane must be put in a tab next.
    pub(super) fn insert_pane(&mut self, build: impl FnOnce(PaneId) -> Pane) -> PaneId {
        self.last_pane += 1;
        self.panes.insert(self.last_pane, build(self.last_pane));
        self.last_pane
    }

    pub fn add_tab(&mut self, tab: Tab) {
        self.tabs.push(tab);
        self.select(self.tabs.len());
    }

    pub fn select(&mut self, number: usize) {
        if number != self.current && number <= self.tabs.len() {
            self.previous = std::mem::replace(&mut self.current, number);
        }
    }

    pub fn cycle(&mut self, by: isize) {
        self.select((self.current as isize + by).rem_euclid(self.tabs.len() as isize + 1) as usize);
    }

    pub fn go_back(&mut self) {
        self.select(self.previous);
    }

    pub fn tab_index_of(&self, pane: PaneId) -> Option<usize> {
        self.tabs.iter().position(|tab| tab.layout.panes().contains(&pane))
    }

    pub fn reveal(&mut self, pane: PaneId) {
        if let Some(index) = self.tab_index_of(pane) {
            self.tabs[index].focus_on(pane);
            self.select(index + 1);
        }
    }

    /// An empty name lets the tab name itself again.
    pub fn rename(&mut self, pane: PaneId, name: &str) {
        if let Some(index) = self.tab_index_of(pane) {
            let name: String = name.trim().chars().take(MAX_TAB_NAME_CHARACTERS).collect();
            self.tabs[index].name = Some(name).filter(|name| !name.is_empty());
        }
    }

    pub fn remove(&mut self, pane: PaneId) -> Option<Pane> {
        let index = self.tab_index_of(pane)?;
        let tab = &mut self.tabs[index];
        let place = tab.layout.panes().iter().position(|other| *other == pane)?;
        match tab.layout.without(pane) {
            Some(layout) => {
                tab.layout = layout;
                if tab.focus == pane {
                    tab.focus_on(tab.layout.panes()[place.saturating_sub(1)]);
                }
                tab.is_zoomed &= tab.is_split();
                tab.broadcasts &= tab.is_split();
            }
            None => {
                self.tabs.remove(index);
                for number in [&mut self.current, &mut self.previous] {
                    *number -= usize::from(*number > index);
                }
            }
        }
        self.panes.remove(&pane)
    }
}
