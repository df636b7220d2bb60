//! Every open pane at a glance. The panes keep their sizes, and each tile shows a part of one.

use ratatui::layout::{Constraint, Layout, Rect};

use super::workspace::Workspace;
use crate::app::action::Direction;
use crate::session::PaneId;

const SMALLEST_TILE: (u16, u16) = (24, 5);

impl Workspace {
    pub fn panes_in_tab_order(&self) -> Vec<PaneId> {
        self.tabs().iter().flat_map(|tab| tab.layout.panes()).collect()
    }

    /// Columns and rows.
    fn overview_grid(count: usize, body: Rect) -> (usize, usize) {
        let most = |cells: u16, smallest: u16| usize::from(cells / smallest).max(1);
        let most_columns = most(body.width, SMALLEST_TILE.0);
        let most_rows = most(body.height, SMALLEST_TILE.1);
        let columns = count.isqrt().max(count.div_ceil(most_rows)).max(count.min(2)).clamp(1, most_columns);
        (columns, count.div_ceil(columns).clamp(1, most_rows))
    }

    /// The page that `selected` is on.
    pub fn overview_tiles(&self, selected: PaneId, body: Rect) -> Vec<(PaneId, Rect)> {
        let panes = self.panes_in_tab_order();
        let (columns, rows) = Self::overview_grid(panes.len(), body);
        let page = panes.chunks(columns * rows).find(|page| page.contains(&selected)).unwrap_or_default();
        let even = |count| vec![Constraint::Fill(1); count];
        let bands = Layout::vertical(even(rows)).split(body);
        let areas = bands.iter().flat_map(|band| Layout::horizontal(even(columns)).split(*band).to_vec());
        page.iter().copied().zip(areas).collect()
    }

    /// The pane beside `selected` in the overview, if there is one.
    pub fn overview_neighbour(&self, selected: PaneId, direction: Direction, body: Rect) -> Option<PaneId> {
        let panes = self.panes_in_tab_order();
        let index = panes.iter().position(|pane| *pane == selected)?;
        let (columns, _) = Self::overview_grid(panes.len(), body);
        let target = match direction {
            Direction::Left => index.checked_sub(1)?,
            Direction::Right => index + 1,
            Direction::Up => index.checked_sub(columns)?,
            Direction::Down => (index + columns).min(panes.len() - 1),
        };
        panes.get(target).copied()
    }
}
