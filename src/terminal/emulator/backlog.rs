//! The fast path for floods: plain lines wait here, and those that would scroll off unseen skip the grid.
//!
//! The backlog opens when a line feed leaves the cursor at the start of a blank bottom row. It is
//! settled, by printing what it holds, before any other token and before anybody reads the screen.

use std::collections::VecDeque;

use ratatui::layout::Position;

use super::grid::Edit;
use super::movement::Margins;
use super::stage::Stage;
use super::stand_ins;
use crate::terminal::cluster;
use crate::terminal::pen::Pen;
use crate::terminal::scanner::{Scanner, Token};

/// Longer lines take the slow path, which bounds what waits here.
const MAX_LINE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Backlog {
    is_open: bool,
    /// Finished lines, encoded as history keeps them.
    lines: VecDeque<Vec<u8>>,
    line: Vec<u8>,
    /// The pen at the end of `line`.
    line_pen: Pen,
    line_columns: usize,
    line_has_background: bool,
    returned: bool,
    /// The old screen is in history already, and the cursor is at the top of a blank one.
    screen_is_flushed: bool,
}

impl Stage {
    pub fn open_backlog(&mut self) {
        let (size, modes) = (self.grid.size(), self.modes);
        let is_plain = modes.wrap && !modes.insert && !modes.alternate_screen && self.charsets.is_ascii();
        let scrolls_whole = self.margins == Margins::whole(size) && size.rows() > 1;
        self.backlog.is_open =
            is_plain && scrolls_whole && self.grid.write_column() == 0 && !self.pen.has_background();
    }

    /// Returns whether the backlog took the token.
    #[inline]
    pub fn defer(&mut self, token: Token<'_>) -> bool {
        if !self.backlog.is_open {
            return false;
        }
        match token {
            Token::Ascii(run) => return self.defer_text(run, run.len()),
            Token::Char(character) if is_simple(character) => {
                return self.defer_text(character.encode_utf8(&mut [0; 4]).as_bytes(), 1);
            }
            Token::Csi(csi) if csi.is_sgr() => self.pen.apply_sgr(csi),
            Token::Control(b'\r') => self.backlog.returned = true,
            Token::Control(b'\n') if self.backlog.returned && !self.pen.has_background() => {
                self.finish_deferred_line()
            }
            _ => return false,
        }
        true
    }

    fn defer_text(&mut self, text: &[u8], columns: usize) -> bool {
        let backlog = &mut self.backlog;
        backlog.line_has_background |= self.pen.has_background();
        // Wrapping with a background colours the rest of the new row, which only the grid can work out.
        let fills =
            backlog.line_has_background && backlog.line_columns + columns > self.grid.size().columns().into();
        if backlog.returned || fills || backlog.line.len() + text.len() > MAX_LINE_BYTES {
            return false;
        }
        if self.pen != backlog.line_pen {
            self.pen.write_change(&backlog.line_pen, &mut backlog.line);
            backlog.line_pen.clone_from(&self.pen);
        }
        backlog.line.extend_from_slice(text);
        backlog.line_columns += columns;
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
            self.grid.history().push(&next_line, false);
        }
        let finished = self.backlog.restart_line(next_line);
        self.backlog.lines.push_back(finished);
    }

    #[inline]
    pub fn settle(&mut self) {
        if self.backlog.is_open {
            self.print_backlog();
        }
    }

    fn print_backlog(&mut self) {
        let (pen, returned) = (self.pen.clone(), self.backlog.returned);
        while let Some(line) = self.backlog.lines.pop_front() {
            self.print_encoded(&line);
            self.next_line();
        }
        let unfinished = self.backlog.restart_line(Vec::new());
        self.print_encoded(&unfinished);
        if returned {
            self.grid.carriage_return();
        }
        self.pen = pen;
        (self.backlog.is_open, self.backlog.screen_is_flushed) = (false, false);
    }

    fn print_encoded(&mut self, mut line: &[u8]) {
        let mut scanner = Scanner::default();
        self.pen = Pen::default();
        while let Some(token) = scanner.next(&mut line) {
            self.interpret(token, None);
        }
        self.pen = Pen::default();
    }
}

impl Backlog {
    /// Starts the next line in `buffer`, and returns the last.
    fn restart_line(&mut self, mut buffer: Vec<u8>) -> Vec<u8> {
        buffer.clear();
        self.line_pen = Pen::default();
        (self.line_columns, self.line_has_background, self.returned) = (0, false, false);
        std::mem::replace(&mut self.line, buffer)
    }
}

/// One cell wide, whatever came before it. A joiner is not simple, so none can precede it here.
fn is_simple(character: char) -> bool {
    cluster::width(character) == Some(1)
        && !cluster::may_extend_emoji(character, false)
        && !stand_ins::is_stand_in(character)
}
