//! Scroll mode: a still copy of a pane's history and screen, with a cursor and a selection.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use ratatui::layout::Position;

use super::search::Search;
use super::workspace::Workspace;
use crate::app::action::{Action, Direction, Motion};
use crate::app::shared::Shared;
use crate::model::Size;
use crate::terminal::{Line, Place, Transcript};

pub struct Scroll {
    pub(super) transcript: Transcript,
    size: Size,
    /// Where the top row starts.
    top: Place,
    pub(super) cursor: Place,
    /// The other end of the selection, and whether it takes whole lines.
    anchor: Option<(Place, bool)>,
    pub search: Option<Search>,
    /// Not if the mouse began it. A key then goes to the program, as in any terminal.
    pub takes_keys: bool,
}

/// One row of the view.
pub struct Row<'a> {
    pub index: usize,
    pub line: Cow<'a, Line>,
    pub glyphs: Range<usize>,
}

impl Scroll {
    pub fn new(transcript: Transcript, size: Size) -> Self {
        let top = transcript.top;
        let cursor = transcript.cursor;
        let mut scroll =
            Self { top, cursor, transcript, size, anchor: None, search: None, takes_keys: false };
        scroll.resize(size);
        scroll
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.top = self.step(self.top, 0).min(self.lowest_top());
    }

    fn wrap(&self, line: &Line) -> Vec<Range<usize>> {
        line.wrap(self.size.columns(), 0)
    }

    /// The start of the row that lies `rows` below the one that holds `from`, or as near as there is one.
    fn step(&self, from: Place, rows: isize) -> Place {
        let mut index = from.line;
        let mut ranges = self.wrap(&self.transcript.line(from.line));
        let mut row = ranges.iter().rposition(|range| range.start <= from.glyph).unwrap_or(0) as isize + rows;
        while row < 0 && index > 0 {
            index -= 1;
            ranges = self.wrap(&self.transcript.line(index));
            row += ranges.len() as isize;
        }
        while row >= ranges.len() as isize && index + 1 < self.transcript.line_count() {
            row -= ranges.len() as isize;
            index += 1;
            ranges = self.wrap(&self.transcript.line(index));
        }
        Place { line: index, glyph: ranges[row.clamp(0, ranges.len() as isize - 1) as usize].start }
    }

    fn height(&self) -> isize {
        self.size.rows() as isize
    }

    fn lowest_top(&self) -> Place {
        self.step(Place { line: self.transcript.line_count() - 1, glyph: usize::MAX }, 1 - self.height())
    }

    pub fn is_at_bottom(&self) -> bool {
        self.top == self.lowest_top()
    }

    /// The cursor's line, counting from one, and the number of lines.
    pub fn progress(&self) -> (usize, usize) {
        (self.cursor.line + 1, self.transcript.line_count())
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        let height = usize::from(self.size.rows());
        let mut rows = Vec::new();
        for index in self.top.line..self.transcript.line_count() {
            let line = self.transcript.line(index);
            let is_in_view = |range: &Range<usize>| Place { line: index, glyph: range.start } >= self.top;
            let ranges = self.wrap(&line).into_iter().filter(is_in_view).take(height - rows.len());
            rows.extend(ranges.map(|glyphs| Row { index, line: line.clone(), glyphs }));
            if rows.len() == height {
                break;
            }
        }
        rows
    }

    pub fn urls(&self) -> Vec<String> {
        self.transcript
            .urls(self.top.line..self.step(self.top, self.height() - 1).line + 1, self.size.columns())
    }

    /// Where the cursor is in the view.
    pub fn cursor_position(&self) -> Option<Position> {
        let Place { line, glyph } = self.step(self.cursor, 0);
        let y = self.rows().iter().position(|row| row.index == line && row.glyphs.start == glyph)?;
        Some(Position::new(self.cursor_column().min(self.size.columns() - 1), y as u16))
    }

    fn cursor_column(&self) -> u16 {
        let start = self.step(self.cursor, 0).glyph;
        let end = self.cursor.glyph.min(start + usize::from(self.size.columns()));
        self.transcript.line(self.cursor.line).width(start..end)
    }

    fn place_in_row(&self, start: Place, column: u16) -> Place {
        let line = self.transcript.line(start.line);
        let row = self.wrap(&line).into_iter().find(|row| row.start == start.glyph).unwrap_or_default();
        let last = if row.end < line.len() { row.end - 1 } else { row.end };
        Place { glyph: line.glyph_at(row, column).min(last), ..start }
    }

    /// Puts the cursor on a cell of the view. A row outside it scrolls the view.
    pub fn point_at(&mut self, column: u16, row: isize) {
        self.go_to(self.place_in_row(self.step(self.top, row), column));
    }

    pub fn go_to(&mut self, place: Place) {
        self.cursor = place;
        self.top = self.top.clamp(self.step(place, 1 - self.height()), self.step(place, 0));
    }

    /// Moves the view, and the cursor only as far as it must to stay in it.
    pub fn scroll_by(&mut self, rows: isize) {
        self.top = self.step(self.top, rows).min(self.lowest_top());
        let row_start = self.step(self.cursor, 0);
        let visible = row_start.clamp(self.top, self.step(self.top, self.height() - 1));
        if visible != row_start {
            self.cursor = self.place_in_row(visible, self.cursor_column());
        }
    }

    fn move_cursor(&mut self, motion: Motion) {
        let Place { line, glyph } = self.cursor;
        let last_glyph = self.transcript.line(line).content_len().saturating_sub(1);
        let rows_away = |rows| self.place_in_row(self.step(self.cursor, rows), self.cursor_column());
        let page = self.height();
        let half = (self.height() / 2).max(1);
        let (place, view_rows) = match motion {
            Motion::Step(Direction::Up) => (rows_away(-1), 0),
            Motion::Step(Direction::Down) => (rows_away(1), 0),
            Motion::Step(Direction::Left) => (Place { line, glyph: glyph.saturating_sub(1) }, 0),
            Motion::Step(Direction::Right) => (Place { line, glyph: last_glyph.min(glyph + 1) }, 0),
            Motion::PageUp => (rows_away(-page), -page),
            Motion::PageDown => (rows_away(page), page),
            Motion::HalfPageUp => (rows_away(-half), -half),
            Motion::HalfPageDown => (rows_away(half), half),
            Motion::Top => (Place::default(), 0),
            Motion::Bottom => (Place { line: self.transcript.line_count() - 1, glyph: 0 }, 0),
            Motion::LineStart => (Place { line, glyph: 0 }, 0),
            Motion::LineEnd => (Place { line, glyph: last_glyph }, 0),
            Motion::WordForward => (self.word_edge(true, |word| word.start), 0),
            Motion::WordEnd => (self.word_edge(true, |word| word.end - 1), 0),
            Motion::WordBack => (self.word_edge(false, |word| word.start), 0),
        };
        self.scroll_by(view_rows);
        self.go_to(place);
    }

    /// The nearest start or end of a word past the cursor.
    fn word_edge(&self, forward: bool, edge: impl Fn(&Range<usize>) -> usize) -> Place {
        let edges = |line: usize| {
            let words = words(&self.transcript.line(line));
            words.iter().map(|word| Place { line, glyph: edge(word) }).collect::<Vec<_>>()
        };
        let found = if forward {
            let lines = self.cursor.line..self.transcript.line_count();
            lines.flat_map(edges).find(|place| *place > self.cursor)
        } else {
            (0..=self.cursor.line).flat_map(edges).rfind(|place| *place < self.cursor)
        };
        found.unwrap_or(self.cursor)
    }

    pub fn select(&mut self, whole_lines: bool) {
        self.anchor = match self.anchor {
            Some((_, lines)) if lines == whole_lines => None,
            anchor => Some((anchor.map_or(self.cursor, |(place, _)| place), whole_lines)),
        };
    }

    pub fn start_selection(&mut self) {
        self.anchor = Some((self.cursor, false));
    }

    pub fn select_word(&mut self) {
        let Place { line, glyph } = self.cursor;
        let words = words(&self.transcript.line(line));
        if let Some(word) = words.iter().find(|word| word.contains(&glyph)) {
            self.anchor = Some((Place { line, glyph: word.start }, false));
            self.cursor = Place { line, glyph: word.end - 1 };
        }
    }

    pub fn selection(&self) -> Option<RangeInclusive<Place>> {
        let (anchor, whole_lines) = self.anchor?;
        let first = anchor.min(self.cursor);
        let last = anchor.max(self.cursor);
        let lines = Place { glyph: 0, ..first }..=Place { glyph: usize::MAX, ..last };
        Some(if whole_lines { lines } else { first..=last })
    }

    pub fn take_selected_text(&mut self) -> Option<String> {
        let selection = self.selection()?;
        self.anchor = None;
        Some(self.transcript.text(*selection.start(), *selection.end()))
    }
}

/// Runs between spaces, so that a path or a URL is one word.
fn words(line: &Line) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    for (index, _) in line.glyphs(0..line.len()).enumerate().filter(|(_, glyph)| glyph.text != " ") {
        match words.last_mut() {
            Some(word) if word.end == index => word.end += 1,
            _ => words.push(index..index + 1),
        }
    }
    words
}

impl Workspace {
    pub fn stop_scrolling(&mut self) {
        if let Some(pane) = self.current().map(|tab| tab.focus) {
            self.scrolls.remove(&pane);
        }
    }

    pub fn perform_in_scroll(&mut self, action: Action, shared: &mut Shared) {
        let Some(scroll) = self.focused_scroll_mut() else { return };
        match action {
            Action::Move(motion) => scroll.move_cursor(motion),
            Action::Search(direction) => scroll.start_search(direction == Direction::Down),
            Action::NextMatch | Action::PreviousMatch => scroll.repeat_search(action == Action::NextMatch),
            Action::Select | Action::SelectLines => scroll.select(action == Action::SelectLines),
            Action::Clear if scroll.anchor.is_some() => scroll.anchor = None,
            // With nothing selected, Enter just leaves.
            Action::Copy => {
                if let Some(text) = scroll.take_selected_text() {
                    shared.copy(text);
                }
                self.stop_scrolling();
            }
            _ => self.stop_scrolling(),
        }
    }
}
