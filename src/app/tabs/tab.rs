//! A tab as one dashboard has it: where its panes are, and which of them gets the keys.

use ratatui::layout::Rect;

use crate::app::action::Direction;
use crate::session::layout::{Axis, Layout};
use crate::session::{self, PaneId, Sessions, TabId};

/// Its name and layout are copies of the shared tab's. The rest is this dashboard's own.
pub struct Tab {
    pub id: TabId,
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
    /// Keeps what is this dashboard's own in `earlier`, its view of the tab before a change.
    pub(super) fn following(shared: &session::Tab, earlier: Option<&Self>) -> Self {
        let session::Tab { id, name, layout, focus, is_zoomed } = shared;
        let mut tab = Self {
            id: *id,
            name: name.clone(),
            layout: layout.clone(),
            focus: *focus,
            is_zoomed: *is_zoomed,
            broadcasts: false,
        };
        if let Some(earlier) = earlier {
            tab.focus = earlier.layout.nearest_in(layout, earlier.focus);
            tab.is_zoomed = earlier.is_zoomed && tab.is_split() && tab.focus == earlier.focus;
            tab.broadcasts = earlier.broadcasts && tab.is_split();
        }
        tab
    }

    /// The user's name for it, or else its sandbox's, and a count of the others in it.
    pub fn title(&self, sessions: &Sessions) -> String {
        let panes: Vec<_> = self.layout.panes().into_iter().filter_map(|pane| sessions.pane(pane)).collect();
        let mut keys: Vec<_> = panes.iter().map(|pane| &pane.key).collect();
        keys.sort();
        keys.dedup();
        match (&self.name, panes.first()) {
            (Some(name), _) => name.clone(),
            (None, Some(first)) if keys.len() > 1 => format!("{}+{}", first.name, keys.len() - 1),
            (None, first) => first.map(|pane| pane.name.clone()).unwrap_or_default(),
        }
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
}

impl From<Direction> for Axis {
    fn from(direction: Direction) -> Self {
        if matches!(direction, Direction::Left | Direction::Right) { Self::SideBySide } else { Self::Stacked }
    }
}
