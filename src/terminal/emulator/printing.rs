//! Putting text on the grid: insert mode, wrapping, emoji clusters and repeats.

use ratatui::layout::Position;

use super::grid::Edit;
use super::interpreter::Interpreter;
use crate::terminal::cluster;
use crate::terminal::line::Glyph;

impl Interpreter {
    pub fn print_ascii(&mut self, run: &[u8]) {
        let fits = usize::from(self.grid.write_column()) + run.len() <= self.grid.size().columns().into();
        let wraps_plainly = self.modes.wrap && !self.pen.has_background();
        if self.charsets.is_ascii() && !self.modes.insert && (fits || wraps_plainly) {
            self.work += run.len();
            self.grid.put_ascii(run, &self.pen);
        } else {
            for &byte in run {
                self.print(byte.into(), None);
            }
        }
    }

    pub fn print(&mut self, character: char, previous: Option<char>) {
        let character = self.charsets.translate(character);
        let after_joiner = previous == Some(cluster::ZERO_WIDTH_JOINER);
        if cluster::may_extend_emoji(character, after_joiner) && self.extend_emoji(character) {
            return;
        }
        match cluster::width(character) {
            None => {}
            Some(0) => self.grid.put_mark(character),
            Some(width) => self.put(character.encode_utf8(&mut [0; 4]), width.into()),
        }
    }

    /// An emoji arrives piece by piece, perhaps over several reads, so each piece rewrites its cell.
    fn extend_emoji(&mut self, character: char) -> bool {
        let Some((column, cell)) = self.grid.previous_glyph() else { return false };
        let Some(emoji) = cluster::extended_emoji(&cell, character) else { return false };
        let columns = self.grid.size().columns();
        let old_width = self.grid.write_column() - column;
        if columns == 1 || (column + 2 > columns && !self.modes.wrap) {
            return true;
        }
        self.move_to_column(column);
        if self.modes.insert {
            self.grid.edit(Edit::DeleteCells, old_width, &self.pen);
        }
        self.put(&emoji, 2);
        true
    }

    pub fn put(&mut self, text: &str, width: u16) {
        let columns = self.grid.size().columns();
        let column = self.grid.write_column();
        let overflows = column + width > columns;
        if width > columns || (overflows && width > 1 && !self.modes.wrap) {
            return;
        }
        self.work += 4;
        let mut scrolls = false;
        if overflows && !self.modes.wrap {
            self.move_to_column(columns - 1);
        } else if overflows && self.modes.insert {
            self.next_line();
        } else if overflows {
            scrolls = self.grid.cursor().y == self.margins.bottom;
            if column < columns {
                self.grid.put_filler(&self.pen);
            }
        }
        if self.modes.insert {
            self.insert_cells(width);
        }
        self.grid.put(Glyph { text, width, pen: &self.pen });
        if scrolls && self.pen.has_background() {
            self.erase_in_row(0);
        }
    }

    pub fn repeat(&mut self, character: Option<char>, count: u16) {
        let Some(character) = character else { return };
        // Past a screenful, only the column at which it ends can make a difference.
        let size = self.grid.size();
        let count = usize::from(count);
        let beyond = count.saturating_sub(size.area());
        for _ in 0..count - beyond + beyond % usize::from(size.columns()) {
            self.print(character, None);
        }
    }

    /// DECALN.
    pub fn fill_for_alignment(&mut self) {
        let size = self.grid.size();
        self.set_margins(1, 0);
        for row in 0..size.rows() {
            self.grid.move_to(Position::new(0, row));
            self.erase_in_row(2);
            self.grid.put_ascii(&b"E".repeat(size.columns().into()), &self.pen);
        }
        self.grid.move_to(Position::ORIGIN);
    }
}
