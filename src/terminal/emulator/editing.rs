//! Erasing, inserting, deleting and scrolling. Every cell that these free gets the pen's background.

use ratatui::layout::Position;

use super::grid::Edit;
use super::interpreter::Interpreter;

impl Interpreter {
    pub fn erase_in_screen(&mut self, part: u16) {
        self.work += self.grid.size().area() / 4;
        let erases_top = part == 2 || (part == 0 && self.grid.cursor() == Position::ORIGIN);
        if erases_top && !self.modes.alternate_screen {
            self.before_erasing_screen();
            self.grid.history().finish_line();
        }
        match part {
            0..=2 => self.grid.edit(Edit::EraseInScreen, part, &self.pen),
            3 if !self.modes.alternate_screen => self.erase_history(),
            _ => {}
        }
    }

    pub fn erase_in_row(&mut self, part: u16) {
        self.edit_row(Edit::EraseInRow, part);
    }

    pub fn erase_cells(&mut self, count: u16) {
        self.cancel_pending_wrap();
        self.edit_row(Edit::EraseCells, count);
    }

    pub fn insert_cells(&mut self, count: u16) {
        self.cancel_pending_wrap();
        // vt100 would leave the two halves of a wide character on either side of the gap.
        if self.grid.is_inside_wide_glyph() {
            self.edit_row(Edit::EraseCells, 1);
        }
        self.edit_row(Edit::InsertCells, count);
        self.edit_row(Edit::EraseCells, count);
    }

    pub fn delete_cells(&mut self, count: u16) {
        self.cancel_pending_wrap();
        self.edit_row(Edit::DeleteCells, count);
        if self.pen.has_background() {
            let cursor = self.grid.cursor();
            self.move_to_column(self.grid.size().columns().saturating_sub(count).max(cursor.x));
            self.erase_in_row(0);
            self.grid.move_to(cursor);
        }
    }

    pub fn scroll(&mut self, edit: Edit, count: u16) {
        self.shift_rows(edit, self.margins.top, count);
    }

    fn edit_row(&mut self, edit: Edit, parameter: u16) {
        self.work += usize::from(self.grid.size().columns() / 4);
        self.grid.edit(edit, parameter, &self.pen);
    }

    pub fn shift_rows_at_cursor(&mut self, edit: Edit, count: u16) {
        let row = self.grid.cursor().y;
        if self.margins.contains(row) {
            self.grid.carriage_return();
            self.shift_rows(edit, row, count);
        }
    }

    /// Moves the rows from `top` to the bottom margin.
    fn shift_rows(&mut self, edit: Edit, top: u16, count: u16) {
        let end = self.margins.bottom + 1;
        let count = count.min(end - top);
        self.work += usize::from(count) * usize::from(self.grid.size().columns());
        self.grid.edit(edit, count, &self.pen);
        if self.pen.has_background() {
            let cursor = self.grid.cursor();
            let moves_down = matches!(edit, Edit::InsertRows | Edit::ScrollDown);
            for row in if moves_down { top..top + count } else { end - count..end } {
                self.grid.move_to(Position::new(0, row));
                self.erase_in_row(2);
            }
            self.grid.move_to(cursor);
        }
    }
}
