//! Every open pane at a glance. The panes keep their sizes, and each tile shows the bottom of one.

use crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout, Rect};

use super::App;
use super::action::{Action, Direction, Motion};
use super::dialog::Dialog;
use super::workspace::PaneId;
use crate::config::Context;
use crate::model::Key;

const SMALLEST_TILE: (u16, u16) = (24, 5);

impl App {
    fn panes_in_tab_order(&self) -> Vec<PaneId> {
        self.workspace.tabs().iter().flat_map(|tab| tab.layout.panes()).collect()
    }

    /// Columns and rows.
    fn overview_grid(&self, count: usize) -> (usize, usize) {
        let most = |cells: u16, smallest: u16| usize::from(cells / smallest).max(1);
        let (most_columns, most_rows) =
            (most(self.body().width, SMALLEST_TILE.0), most(self.body().height, SMALLEST_TILE.1));
        let columns = count.isqrt().max(count.div_ceil(most_rows)).max(count.min(2)).clamp(1, most_columns);
        (columns, count.div_ceil(columns).clamp(1, most_rows))
    }

    /// The page that `selected` is on.
    pub fn overview_tiles(&self, selected: PaneId) -> Vec<(PaneId, Rect)> {
        let panes = self.panes_in_tab_order();
        let (columns, rows) = self.overview_grid(panes.len());
        let page = panes.chunks(columns * rows).find(|page| page.contains(&selected)).unwrap_or_default();
        let even = |count| vec![Constraint::Fill(1); count];
        let bands = Layout::vertical(even(rows)).split(self.body());
        let areas = bands.iter().flat_map(|band| Layout::horizontal(even(columns)).split(*band).to_vec());
        page.iter().copied().zip(areas).collect()
    }

    pub(super) fn open_overview(&mut self) {
        let first =
            self.pane_in_question().map(|pane| pane.id).or(self.panes_in_tab_order().first().copied());
        self.dialog = first.map(|selected| Dialog::Overview { selected });
    }

    /// Returns the selection, unless the key closes the overview.
    pub(super) fn on_overview_key(&mut self, selected: PaneId, key: Key) -> Option<PaneId> {
        let panes = self.panes_in_tab_order();
        let (index, columns) =
            (panes.iter().position(|pane| *pane == selected)?, self.overview_grid(panes.len()).0);
        let target = match (key.code, Action::of_key(&self.keymap, Context::Scroll, key)) {
            (KeyCode::Enter, _) => {
                self.workspace.reveal(selected);
                return None;
            }
            (_, Some(Action::Leave)) => return None,
            (_, Some(Action::Move(Motion::Step(Direction::Left)))) => index.checked_sub(1),
            (_, Some(Action::Move(Motion::Step(Direction::Right)))) => Some(index + 1),
            (_, Some(Action::Move(Motion::Step(Direction::Up)))) => index.checked_sub(columns),
            (_, Some(Action::Move(Motion::Step(Direction::Down)))) => {
                Some((index + columns).min(panes.len() - 1))
            }
            _ => None,
        };
        Some(target.and_then(|index| panes.get(index).copied()).unwrap_or(selected))
    }

    /// The panes whose output would change the screen.
    pub fn shown_panes(&self) -> Vec<PaneId> {
        match (&self.dialog, self.workspace.current()) {
            (Some(Dialog::Overview { selected }), _) => {
                self.overview_tiles(*selected).iter().map(|it| it.0).collect()
            }
            (_, Some(tab)) => tab.visible_tiles(self.body()).iter().map(|tile| tile.pane).collect(),
            (_, None) => self.pane_in_question().map(|pane| pane.id).into_iter().collect(),
        }
    }
}
