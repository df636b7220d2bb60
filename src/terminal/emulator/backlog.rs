//! The fast path for floods: plain lines wait here, and those that would scroll off unseen skip the grid.
//!
//! The backlog opens when a line feed leaves the cursor at the start of a blank bottom row. It is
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

/// Longer lines take the slow path, which bounds what waits here.
const MAX_LINE_BYTES: usize = 4096;
/// One cell that a tab passed over. The grid leaves it unwritten, and history takes it as a space.
const SKIPPED: u8 = b'\t';

#[derive(Default)]
pub struct Backlog {
    is_open: bool,
    columns: u16,
    /// Finished lines, encoded as history keeps them.
    lines: VecDeque<Vec<u8>>,
    line: Vec<u8>,
    /// The pen at the end of `line`.
    line_pen: Pen,
    line_columns: usize,
    /// Cells that tabs have passed over since the last text. They count only if more text follows.
    skipped: u16,
    line_has_background: bool,
    returned: bool,
    /// The old screen is in history already, and the cursor is at the top of a blank one.
    screen_is_flushed: bool,
}

impl Interpreter {
    pub fn open_backlog(&mut self) {
        let size = self.grid.size();
        let modes = self.modes;
        let is_plain = modes.wrap && !modes.insert && !modes.alternate_screen && self.charsets.is_ascii();
        let scrolls_whole = self.margins == Margins::whole(size) && size.rows() > 1;
        self.backlog.columns = size.columns();
        self.backlog.is_open =
            is_plain && scrolls_whole && self.grid.write_column() == 0 && !self.pen.has_background();
    }

    /// Returns whether the backlog took the token.
    #[inline]
    pub fn defer(&mut self, token: Token<'_>) -> bool {
        if !self.backlog.is_open {
            return false;
        }
        let columns = self.backlog.columns;
        match token {
            Token::Ascii(run) => return self.defer_text(run, run.len()),
            Token::Char(character) => {
                // A wide character that misses the end of its row leaves a gap there.
                let has_room =
                    |&width: &u16| width == 1 || self.deferred_column() % columns + width <= columns;
                let width = simple_width(character).filter(has_room);
                let mut bytes = [0; 4];
                let text = character.encode_utf8(&mut bytes).as_bytes();
                return width.is_some_and(|width| self.defer_text(text, width.into()));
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
                self.finish_deferred_line()
            }
            _ => return false,
        }
        true
    }

    /// As the grid's write column would be.
    fn deferred_column(&self) -> u16 {
        let Backlog { columns, line_columns, skipped, .. } = self.backlog;
        skipped + line_columns.checked_sub(1).map_or(0, |last| last % usize::from(columns) + 1) as u16
    }

    fn defer_text(&mut self, text: &[u8], columns: usize) -> bool {
        let backlog = &mut self.backlog;
        backlog.line_has_background |= self.pen.has_background();
        // Wrapping with a background colours the rest of the new row, which only the grid can work out.
        let end = backlog.line_columns + usize::from(backlog.skipped) + columns;
        let fills = backlog.line_has_background && end > backlog.columns.into();
        if backlog.returned || fills || backlog.line.len() + text.len() > MAX_LINE_BYTES {
            return false;
        }
        if backlog.skipped > 0 {
            backlog.use_pen(&Pen::default());
            backlog.line.extend(std::iter::repeat_n(SKIPPED, std::mem::take(&mut backlog.skipped).into()));
        }
        backlog.use_pen(&self.pen);
        backlog.line.extend_from_slice(text);
        backlog.line_columns = end;
        true
    }

    fn finish_deferred_line(&mut self) {
        let rows = self.grid.size().rows();
        let mut next_line = Vec::new();
        if self.backlog.lines.len() >= rows.into() {
            if !std::mem::replace(&mut self.backlog.screen_is_flushed, true) {
                self.grid.edit(Edit::ScrollUp, rows - 1, &Pen::default());
                self.grid.move_to(Position::ORIGIN);
            }
            next_line = self.backlog.lines.pop_front().unwrap_or_default();
            for byte in next_line.iter_mut() {
                *byte = if *byte == SKIPPED { b' ' } else { *byte };
            }
            self.grid.history().push(&next_line, false);
        }
        let finished = self.backlog.restart_line(next_line);
        self.backlog.lines.push_back(finished);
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
        while let Some(line) = self.backlog.lines.pop_front() {
            self.print_encoded(&line);
            self.next_line();
        }
        let unfinished = self.backlog.restart_line(Vec::new());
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

    fn print_encoded(&mut self, mut line: &[u8]) {
        let mut scanner = Scanner::default();
        self.pen = Pen::default();
        while let Some(token) = scanner.next(&mut line) {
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
        if *pen != self.line_pen {
            pen.write_change(&self.line_pen, &mut self.line);
            self.line_pen.clone_from(pen);
        }
    }

    /// Starts the next line in `buffer`, and returns the last.
    fn restart_line(&mut self, mut buffer: Vec<u8>) -> Vec<u8> {
        buffer.clear();
        self.line_pen = Pen::default();
        self.line_columns = 0;
        self.skipped = 0;
        self.line_has_background = false;
        self.returned = false;
        std::mem::replace(&mut self.line, buffer)
    }
}

/// For a character that takes cells of its own, whatever came before it. A joiner is none, so none precedes it here.
fn simple_width(character: char) -> Option<u16> {
    let is_simple = !cluster::may_extend_emoji(character, false) && !placeholders::is_placeholder(character);
    cluster::width(character).filter(|&width| width > 0 && is_simple).map(u16::from)
}
