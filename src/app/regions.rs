//! Where the parts of the list's screen are. Drawing and the mouse must agree on it.

use ratatui::layout::{Constraint, Direction, Layout, Margin, Rect};

use super::shared::Shared;

const MAX_PROBLEM_ROWS: usize = 4;
/// The list's border and heading.
const AROUND_ROWS: u16 = 3;
/// A lower window shows only the list.
const LOWEST_WITH_PANEL: u16 = 12;

pub struct Regions {
    /// With its border and heading.
    pub list: Rect,
    /// For the selected sandbox: its live screen, or its details.
    pub panel: Rect,
    pub problems: Rect,
}

impl Regions {
    pub fn of(shared: &Shared) -> Self {
        let body = shared.body();
        let inventory = &shared.sessions.inventory;
        let problem_rows = Constraint::Length(inventory.problems().count().min(MAX_PROBLEM_ROWS) as u16);
        let [panels, problems] = Layout::vertical([Constraint::Fill(1), problem_rows]).areas(body);
        let (direction, panel_size) = match (body.width, body.height) {
            // A pane needs the whole width, and gets all that a short list leaves.
            (_, LOWEST_WITH_PANEL..) if shared.sessions.has_panes() => {
                let rows = u16::try_from(inventory.rows().len()).unwrap_or(u16::MAX);
                let list = rows.saturating_add(AROUND_ROWS).min(panels.height.div_ceil(2));
                (Direction::Vertical, panels.height - list)
            }
            (120.., _) if !shared.sessions.has_panes() => {
                (Direction::Horizontal, (body.width * 2 / 5).min(72))
            }
            (_, 18..) => (Direction::Vertical, (body.height * 2 / 5).clamp(9, 16)),
            _ => (Direction::Vertical, 0),
        };
        let layout = Layout::new(direction, [Constraint::Fill(1), Constraint::Length(panel_size)]);
        let [list, panel] = layout.areas(panels);
        Self { list, panel, problems }
    }

    /// Where the table's rows are.
    pub fn rows(&self) -> Rect {
        let inside = self.list.inner(Margin::new(1, 1));
        Rect { y: inside.y + 1, height: inside.height.saturating_sub(1), ..inside }
    }
}
