//! Reading the screen as logical lines, and laying them out again at another size.

use std::ops::Range;

use ratatui::layout::Position;

use super::grid::Edit;
use super::interpreter::Interpreter;
use super::movement::Margins;
use crate::model::Size;
use crate::terminal::line::Line;
use crate::terminal::pen::Pen;
use crate::terminal::transcript::{Place, Transcript};

struct Row<'a> {
    line: &'a Line,
    glyphs: Range<usize>,
    wrapped: bool,
}

impl Interpreter {
    /// The number of rows down to the last one with anything in it.
    pub fn written_rows(&self) -> u16 {
        let is_written = |&row: &u16| {
            let mut line = Line::default();
            self.grid.append_row(row, &mut line);
            line.content_len() > 0
        };
        (0..self.grid.size().rows()).rfind(is_written).map_or(0, |row| row + 1)
    }

    /// The first `rows` rows joined into lines, the first of which begins with `start`.
    /// They must include the cursor, whose line is padded to reach it.
    fn read_lines(&self, start: Line, rows: u16) -> (Vec<Line>, Place) {
        let mut lines = Vec::new();
        let mut line = start;
        let mut cursor = Place::default();
        for row in 0..rows {
            let row_start = line.len();
            self.grid.append_row(row, &mut line);
            if row == self.grid.cursor().y {
                let column = self.grid.write_column();
                for _ in line.width(row_start..line.len())..column {
                    line.push_blank();
                }
                cursor = Place { line: lines.len(), glyph: line.glyph_at(row_start..line.len(), column) };
            }
            if !self.grid.is_wrapped(row) || row + 1 == rows {
                lines.push(std::mem::take(&mut line));
            }
        }
        (lines, cursor)
    }

    pub fn transcript(&mut self) -> Transcript {
        let mut history = self.grid.history().clone();
        if self.modes.alternate_screen {
            history.finish_line();
        }
        let start = history.pop_unfinished();
        let top = Place { line: history.len(), glyph: start.len() };
        let (screen, cursor) = self.read_lines(start, self.grid.size().rows());
        Transcript { history, screen, top, cursor: Place { line: top.line + cursor.line, ..cursor } }
    }

    /// Reflows the main screen. The alternate one is only cut, since its program will redraw it.
    pub fn resize(&mut self, size: Size) {
        let old_size = self.grid.size();
        if size == old_size {
            return;
        }
        self.flush_backlog();
        self.grid.show_alternate(false);
        let used_rows = self.written_rows().max(self.grid.cursor().y + 1);
        let saved_cursor_is_here = self.saved_cursors[0].position == self.grid.cursor();
        let start = self.grid.history().pop_unfinished();
        let (mut lines, mut cursor) = self.read_lines(start, used_rows);
        if used_rows == old_size.rows() {
            cursor.line += self.pull_history(&mut lines, size);
        }
        self.grid.edit(Edit::EraseInScreen, 2, &Pen::default());
        self.grid.move_to(Position::ORIGIN);
        self.grid.set_size(size);
        self.margins = Margins::whole(size);
        self.lay_out(&lines, cursor);
        if saved_cursor_is_here {
            self.saved_cursors[0].position = self.grid.cursor();
        }
        self.grid.show_alternate(self.modes.alternate_screen);
    }

    /// Keeps a full screen full. Returns how many lines were put in front.
    fn pull_history(&mut self, lines: &mut Vec<Line>, size: Size) -> usize {
        let height = |line: &Line| line.wrap(size.columns(), 0).len();
        let mut rows = lines.iter().map(height).sum::<usize>();
        let mut pulled = 0;
        while rows < size.rows().into() {
            let Some(line) = self.grid.history().pop() else { break };
            rows += height(&line);
            pulled += 1;
            lines.insert(0, line);
        }
        pulled
    }

    /// Draws `lines` on the blank grid. What does not fit goes to history, unless that would take the cursor along.
    fn lay_out(&mut self, lines: &[Line], cursor: Place) {
        let size = self.grid.size();
        let mut rows = Vec::new();
        let mut cursor_row = 0;
        for (index, line) in lines.iter().enumerate() {
            let ranges = line.wrap(size.columns(), if index == cursor.line { cursor.glyph } else { 0 });
            let last = ranges.len() - 1;
            if index == cursor.line {
                let in_line = ranges.iter().position(|row| cursor.glyph < row.end).unwrap_or(last);
                cursor_row = rows.len() + in_line;
            }
            for (row, glyphs) in ranges.into_iter().enumerate() {
                rows.push(Row { line, glyphs, wrapped: row < last });
            }
        }
        rows.truncate(cursor_row + usize::from(size.rows()));
        let (above, shown) = rows.split_at(rows.len().saturating_sub(size.rows().into()));
        for row in above {
            let mut encoded = Vec::new();
            row.line.encode(row.glyphs.clone(), &mut encoded);
            self.grid.history().push(&encoded, row.wrapped);
        }
        for (index, row) in shown.iter().enumerate() {
            self.draw_row(row);
            if index + 1 < shown.len() {
                self.end_row(row);
            }
        }
        self.place_cursor(&rows[cursor_row], cursor.glyph, (cursor_row - above.len()) as u16);
    }

    fn draw_row(&mut self, row: &Row<'_>) {
        for glyph in row.line.glyphs(row.glyphs.clone()) {
            self.grid.put(glyph);
        }
    }

    /// vt100 marks a row as wrapped only when text runs over its edge.
    fn end_row(&mut self, row: &Row<'_>) {
        if !row.wrapped {
            self.grid.carriage_return();
            self.grid.line_feed();
        } else if self.grid.write_column() < self.grid.size().columns() {
            self.grid.put_filler(&Pen::default());
        }
    }

    fn place_cursor(&mut self, row: &Row<'_>, glyph: usize, y: u16) {
        let column = row.line.width(row.glyphs.start..glyph.min(row.glyphs.end));
        if column < self.grid.size().columns() {
            return self.grid.move_to(Position::new(column, y));
        }
        // Only writing can leave a wrap pending.
        self.grid.move_to(Position::new(0, y));
        self.draw_row(row);
    }
}
