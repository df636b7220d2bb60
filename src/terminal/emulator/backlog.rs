//! The fast path for floods: plain rows wait here, and those that would scroll off unseen skip the grid.
//!
//! The backlog opens when a line feed or a wrap leaves the cursor at the start of a blank bottom row. It is
//! flushed, by printing what it holds, before any other token and before anybody reads the screen.

use std::collections::VecDeque;

use ratatui::layout::Position;

use super::grid::Edit;
use super::interpreter::Interpreter;
use super::movement::Margins;
use super::placeholders;
use crate::terminal::cluster;
use crate::terminal::pen::Pen;
use crate::terminal::scanner::{Scanner, Token};

/// Longer rows take the slow path, which bounds what waits here.
const MAX_ROW_BYTES: usize = 4096;
/// One cell that a tab passed over. The grid leaves it unwritten, and history takes it as a space.
const SKIPPED: u8 = b'\t';

#[derive(Default)]
pub struct Backlog {
    is_open: bool,
    columns: u16,
    /// Finished rows, encoded as history keeps them, and whether each has wrapped.
    rows: VecDeque<(Vec<u8>, bool)>,
    row: Vec<u8>,
    /// The pen at the end of `row`.
    row_pen: Pen,
    row_columns: u16,
    /// Cells that tabs have passed over since the last text. They count only if more text follows.
    skipped: u16,
    returned: bool,
    /// The old screen is in history already, and the cursor is at the top of a blank one.
    screen_is_flushed: bool,
}

impl Interpreter {
    fn can_use_backlog(&self) -> bool {
        let size = self.grid.size();
        let modes = self.modes;
        let is_plain = modes.wrap && !modes.insert && !modes.alternate_screen && self.charsets.is_ascii();
        let scrolls_whole = self.margins == Margins::whole(size) && size.rows() > 1;
        is_plain && scrolls_whole && !self.pen.has_background()
    }

    pub fn open_backlog(&mut self) {
        self.backlog.columns = self.grid.size().columns();
        self.backlog.is_open = self.can_use_backlog() && self.grid.write_column() == 0;
    }

    /// Opens the backlog in the middle of a long line, where that wraps at the bottom of the screen.
    pub fn print_or_open_backlog(&mut self, run: &[u8]) {
        let size = self.grid.size();
        let columns = usize::from(size.columns());
        if run.len() <= 2 * columns || !self.can_use_backlog() {
            return self.print_ascii(run);
        }
        let rows_left = usize::from(size.rows() - self.grid.cursor().y);
        let room = rows_left * columns - usize::from(self.grid.write_column());
        if run.len() <= room {
            return self.print_ascii(run);
        }
        // Only a character past the edge makes the grid wrap. It is taken back, and waits with the rest.
        self.print_ascii(&run[..=room]);
        self.grid.carriage_return();
        self.erase_in_row(0);
        self.open_backlog();
        self.defer_ascii(&run[room..]);
    }

    /// Returns whether the backlog took the token.
    #[inline(always)]
    pub fn defer(&mut self, token: Token<'_>) -> bool {
        if !self.backlog.is_open {
            return false;
        }
        let columns = self.backlog.columns;
        match token {
            Token::Ascii(run) if self.can_defer(run.len()) => self.defer_ascii(run),
            Token::Char(character) => {
                // A wide character that misses the end of its row leaves a gap there.
                let has_room =
                    |&width: &u16| width == 1 || self.deferred_column() % columns + width <= columns;
                match simple_width(character).filter(has_room) {
                    Some(width) if self.can_defer(width.into()) => {
                        self.defer_in_row(character.encode_utf8(&mut [0; 4]).as_bytes(), width)
                    }
                    _ => return false,
                }
            }
            Token::Csi(csi) if csi.is_sgr() => self.pen.apply_sgr(csi),
            // Compilers and grep send it after every colour, and here there is nothing to erase.
            Token::Csi(csi) if csi.erases_rest_of_row() => {
                return !self.backlog.returned
                    && !self.pen.has_background()
                    && self.deferred_column() < columns;
            }
            Token::Control(b'\t') if !self.backlog.returned && self.deferred_column() < columns => {
                let column = self.deferred_column();
                self.backlog.skipped += self.tab_stops.after(column, 1, columns) - column;
            }
            Token::Control(b'\r') => self.backlog.returned = true,
            Token::Control(b'\n') if self.backlog.returned && !self.pen.has_background() => {
                self.finish_deferred_row(false)
            }
            _ => return false,
        }
        true
    }

    /// As the grid's write column would be.
    fn deferred_column(&self) -> u16 {
        self.backlog.skipped + self.backlog.row_columns
    }

    fn can_defer(&self, width: usize) -> bool {
        let backlog = &self.backlog;
        // Wrapping with a background colours the rest of the new row, which only the grid can work out.
        let wraps = usize::from(self.deferred_column()) + width > backlog.columns.into();
        let fills = wraps && self.pen.has_background();
        !backlog.returned && !fills && backlog.row.len() <= MAX_ROW_BYTES
    }

    fn defer_ascii(&mut self, mut run: &[u8]) {
        let columns = self.backlog.columns;
        while !run.is_empty() {
            let column = self.deferred_column();
            let room = if column == columns { columns } else { columns - column };
            let (text, rest) = run.split_at(run.len().min(room.into()));
            self.defer_in_row(text, text.len() as u16);
            run = rest;
        }
    }

    /// The text fits this row, or else this row is full and it fits the next.
    fn defer_in_row(&mut self, text: &[u8], width: u16) {
        if self.deferred_column() == self.backlog.columns {
            self.backlog.use_pen(&Pen::default());
            self.finish_deferred_row(true);
        }
        let end = self.deferred_column() + width;
        let backlog = &mut self.backlog;
        if backlog.skipped > 0 {
            backlog.use_pen(&Pen::default());
            backlog.row.extend(std::iter::repeat_n(SKIPPED, std::mem::take(&mut backlog.skipped).into()));
        }
        backlog.use_pen(&self.pen);
        backlog.row.extend_from_slice(text);
        backlog.row_columns = end;
    }

    fn finish_deferred_row(&mut self, wraps: bool) {
        let rows = self.grid.size().rows();
        let mut buffer = Vec::new();
        if self.backlog.rows.len() >= rows.into() {
            if !std::mem::replace(&mut self.backlog.screen_is_flushed, true) {
                self.grid.edit(Edit::ScrollUp, rows - 1, &Pen::default());
                self.grid.move_to(Position::ORIGIN);
            }
            let (mut oldest, has_wrapped) = self.backlog.rows.pop_front().unwrap_or_default();
            let first_skipped = memchr::memchr(SKIPPED, &oldest).unwrap_or(oldest.len());
            for byte in oldest[first_skipped..].iter_mut().filter(|byte| **byte == SKIPPED) {
                *byte = b' ';
            }
            self.grid.history().push(&oldest, has_wrapped);
            buffer = oldest;
        }
        let finished = self.backlog.restart_row(buffer);
        self.backlog.rows.push_back((finished, wraps));
    }

    #[inline]
    pub fn flush_backlog(&mut self) {
        if self.backlog.is_open {
            self.print_backlog();
        }
    }

    fn print_backlog(&mut self) {
        let pen = self.pen.clone();
        let returned = self.backlog.returned;
        let skipped = self.backlog.skipped;
        while let Some((row, wraps)) = self.backlog.rows.pop_front() {
            self.print_encoded(&row);
            if !wraps {
                self.next_line();
            }
        }
        let unfinished = self.backlog.restart_row(Vec::new());
        self.print_encoded(&unfinished);
        if returned {
            self.grid.carriage_return();
        } else if skipped > 0 {
            self.move_to_column(self.grid.cursor().x + skipped);
        }
        self.pen = pen;
        self.backlog.is_open = false;
        self.backlog.screen_is_flushed = false;
    }

    fn print_encoded(&mut self, mut row: &[u8]) {
        let mut scanner = Scanner::default();
        self.pen = Pen::default();
        while let Some(token) = scanner.next(&mut row) {
            match token {
                Token::Control(SKIPPED) => self.move_to_column(self.grid.cursor().x + 1),
                token => self.interpret(token, None),
            }
        }
        self.pen = Pen::default();
    }
}

impl Backlog {
    #[inline]
    fn use_pen(&mut self, pen: &Pen) {
        if *pen != self.row_pen {
            pen.write_change(&self.row_pen, &mut self.row);
            self.row_pen.clone_from(pen);
        }
    }

    /// Starts the next row in `buffer`, and returns the last.
    fn restart_row(&mut self, mut buffer: Vec<u8>) -> Vec<u8> {
        buffer.clear();
        self.row_pen = Pen::default();
        self.row_columns = 0;
        self.skipped = 0;
        self.returned = false;
        std::mem::replace(&mut self.row, buffer)
    }
}

/// For a character that takes cells of its own, whatever came before it. A joiner is none, so none precedes it here.
fn simple_width(character: char) -> Option<u16> {
    let is_simple = !cluster::may_extend_emoji(character, false) && !placeholders::is_placeholder(character);
    cluster::width(character).filter(|&width| width > 0 && is_simple).map(u16::from)
}
