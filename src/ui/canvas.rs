//! One frame: ratatui's cells, and what ratatui has no place for.

use std::num::NonZeroU16;

use ratatui::buffer::{Buffer, Cell, CellDiffOption, CellWidth};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use tui_input::Input;

use crate::terminal::{Glyph, Hyperlink};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor {
    pub position: Position,
    /// The parameter of DECSCUSR.
    pub shape: u8,
}

#[derive(Default)]
pub struct Canvas {
    pub buffer: Buffer,
    /// One for each cell.
    pub links: Vec<Option<Hyperlink>>,
    pub cursor: Option<Cursor>,
}

impl Canvas {
    pub fn reset(&mut self, area: Rect) {
        self.buffer.resize(area);
        self.buffer.reset();
        self.links.clear();
        self.links.resize(self.buffer.content.len(), None);
        self.cursor = None;
    }

    /// Takes one row and the cursor from a canvas, and its size if that differs.
    pub fn copy_row(&mut self, from: &Self, y: u16) {
        if self.buffer.area != from.buffer.area {
            self.reset(from.buffer.area);
        }
        let row = from.buffer.index_of(0, y)..usize::from(y + 1) * usize::from(from.buffer.area.width);
        self.buffer.content[row.clone()].clone_from_slice(&from.buffer.content[row.clone()]);
        self.links[row.clone()].clone_from_slice(&from.links[row]);
        self.cursor = from.cursor;
    }

    pub(super) fn render(&mut self, widget: impl Widget, area: Rect) {
        let area = area.intersection(self.buffer.area);
        if !area.is_empty() {
            widget.render(area, &mut self.buffer);
        }
    }

    /// Ends in an ellipsis if it is too long.
    pub(super) fn line<'a>(&mut self, line: impl Into<Line<'a>>, area: Rect) {
        let (line, area) = (line.into(), Rect { height: area.height.min(1), ..area });
        self.render(super::text::fit(line, area.width), area);
    }

    pub(super) fn lines<'a>(&mut self, lines: impl IntoIterator<Item = Line<'a>>, area: Rect) {
        lines.into_iter().zip(area.rows()).for_each(|(line, row)| self.line(line, row));
    }

    pub(super) fn style(&mut self, area: Rect, style: Style) {
        self.buffer.set_style(area, style);
    }

    /// A text field that has the cursor, scrolled to keep it in view.
    pub(super) fn input(&mut self, input: &Input, area: Rect) {
        if area.is_empty() {
            return;
        }
        let scrolled = input.visual_scroll(usize::from(area.width - 1));
        let text = ratatui::widgets::Paragraph::new(input.value()).scroll((0, scrolled as u16));
        self.render(text, Rect { height: 1, ..area });
        let column = input.visual_cursor().saturating_sub(scrolled) as u16;
        self.cursor =
            Some(Cursor { position: Position::new(area.x + column.min(area.width - 1), area.y), shape: 0 });
    }

    /// `at` counts from the corner of `area`. What does not fit is left out.
    pub(super) fn glyph(&mut self, area: Rect, at: Position, Glyph { text, width, pen }: Glyph<'_>) {
        if at.x + width > area.width || at.y >= area.height {
            return;
        }
        let index = self.buffer.index_of(area.x + at.x, area.y + at.y);
        let cell = &mut self.buffer.content[index];
        (cell.fg, cell.bg, cell.modifier) = (pen.foreground, pen.background, pen.attributes);
        // Not every terminal can hide text, and what is hidden may be a password.
        if pen.attributes.contains(Modifier::HIDDEN) {
            let blank = cell.clone();
            return self.buffer.content[index..index + usize::from(width)].fill(blank);
        }
        cell.set_symbol(text);
        if let Some(width) = NonZeroU16::new(width).filter(|_| !text.is_ascii()) {
            cell.set_diff_option(CellDiffOption::ForcedWidth(width));
        }
        self.links[index].clone_from(&pen.link);
    }

    /// Makes room for something that lies over what is drawn already.
    pub(super) fn clear(&mut self, area: Rect) {
        for row in area.intersection(self.buffer.area).rows().filter(|row| !row.is_empty()) {
            let start = self.buffer.index_of(row.x, row.y);
            let is_half_covered = row.x > 0 && self.buffer.content[start - 1].cell_width() > 1;
            let cells = start - usize::from(is_half_covered)..start + usize::from(row.width);
            self.buffer.content[cells.clone()].fill(Cell::EMPTY);
            self.links[cells].fill(None);
        }
    }
}
