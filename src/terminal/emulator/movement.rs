//! Cursor movement, margins and origin mode. Every move starts from the last column if a wrap is pending.

use ratatui::layout::Position;

use super::grid::Edit;
use super::interpreter::Interpreter;
use crate::model::Size;

/// The first and last row of the scrolling region.
#[derive(Clone, Copy, PartialEq)]
pub struct Margins {
    pub top: u16,
    pub bottom: u16,
}

impl Margins {
    pub fn whole(size: Size) -> Self {
        Self { top: 0, bottom: size.rows() - 1 }
    }

    pub fn contains(self, row: u16) -> bool {
        (self.top..=self.bottom).contains(&row)
    }
}

impl Interpreter {
    /// Moves to a position as the program counts it.
    pub fn address(&mut self, column: u16, row: u16) {
        let Margins { top, bottom } = self.margins;
        let row = if self.modes.origin { row.saturating_add(top).min(bottom) } else { row };
        self.grid.move_to(Position::new(column, row));
    }

    /// The cursor's row as the program counts it.
    pub fn addressed_row(&self) -> u16 {
        self.grid.cursor().y.saturating_sub(if self.modes.origin { self.margins.top } else { 0 })
    }

    pub fn move_to_column(&mut self, column: u16) {
        self.grid.move_to(Position::new(column, self.grid.cursor().y));
    }

    pub fn move_left(&mut self, count: u16) {
        self.move_to_column(self.grid.cursor().x.saturating_sub(count));
    }

    pub fn backspace(&mut self) {
        let Position { x, y } = self.grid.cursor();
        let columns = self.grid.size().columns();
        let reverses = self.modes.reverse_wrap && self.modes.wrap;
        if reverses && self.grid.write_column() == columns {
            self.cancel_pending_wrap();
        } else if reverses && x == 0 && y > 0 && self.grid.is_wrapped(y - 1) {
            self.grid.move_to(Position::new(columns - 1, y - 1));
        } else {
            self.move_left(1);
        }
    }

    pub fn move_up(&mut self, count: u16) {
        let Position { x, y } = self.grid.cursor();
        let limit = if y >= self.margins.top { self.margins.top } else { 0 };
        self.grid.move_to(Position::new(x, y.saturating_sub(count).max(limit)));
    }

    pub fn move_down(&mut self, count: u16) {
        let Position { x, y } = self.grid.cursor();
        let limit = if y <= self.margins.bottom { self.margins.bottom } else { u16::MAX };
        self.grid.move_to(Position::new(x, y.saturating_add(count).min(limit)));
    }

    pub fn cancel_pending_wrap(&mut self) {
        if self.grid.write_column() == self.grid.size().columns() {
            self.grid.move_to(self.grid.cursor());
        }
    }

    /// Returns whether the region scrolled.
    pub fn line_feed(&mut self) -> bool {
        self.cancel_pending_wrap();
        let scrolls = self.grid.cursor().y == self.margins.bottom;
        self.work += usize::from(self.grid.size().columns() / 4);
        self.grid.line_feed();
        if scrolls && self.pen.has_background() {
            self.erase_in_row(2);
        }
        scrolls
    }

    pub fn next_line(&mut self) {
        self.grid.carriage_return();
        self.line_feed();
    }

    pub fn reverse_line_feed(&mut self) {
        self.cancel_pending_wrap();
        let is_at_top = self.grid.cursor().y == self.margins.top;
        if is_at_top { self.scroll(Edit::ScrollDown, 1) } else { self.move_up(1) }
    }

    /// DECSTBM, with one-based rows. A bottom of zero means the last row.
    pub fn set_margins(&mut self, top: u16, bottom: u16) {
        let rows = self.grid.size().rows();
        let bottom = if bottom == 0 { rows } else { bottom.min(rows) };
        if top < bottom {
            self.use_margins(Margins { top: top - 1, bottom: bottom - 1 });
            self.address(0, 0);
        }
    }

    pub fn use_margins(&mut self, margins: Margins) {
        let cursor = self.grid.cursor();
        self.margins = margins;
        self.grid.set_margins(margins.top, margins.bottom);
        self.grid.move_to(cursor);
    }
}
