//! One frame: ratatui's cells, and what ratatui has no place for.

use std::num::NonZeroU16;
use std::ops::Range;

use ratatui::buffer::{Buffer, Cell, CellDiffOption, CellWidth};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use tui_input::Input;

use crate::terminal::{Glyph, Hyperlink, Underline};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor {
    pub position: Position,
    /// The parameter of DECSCUSR.
    pub shape: u8,
    /// A hidden one still tells an input method where to put its window.
    pub is_visible: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Decoration {
    pub link: Option<Hyperlink>,
    pub underline: Underline,
}

#[derive(Default)]
pub struct Canvas {
    pub buffer: Buffer,
    /// One for each cell.
    pub decorations: Vec<Decoration>,
    pub cursor: Option<Cursor>,
}

impl Canvas {
    pub fn reset(&mut self, area: Rect) {
        self.buffer.area = area;
        self.buffer.content.clear();
        self.buffer.content.resize_with(area.area() as usize, || Cell::EMPTY);
        self.decorations.clear();
        self.decorations.resize_with(area.area() as usize, Decoration::default);
        self.cursor = None;
    }

    /// Of an area that is one row high.
    fn indices(&self, area: Rect) -> Range<usize> {
        let start = usize::from(area.y) * usize::from(self.buffer.area.width) + usize::from(area.x);
        start..start + area.area() as usize
    }

    pub fn row(&self, row: Rect) -> (&[Cell], &[Decoration]) {
        (&self.buffer.content[self.indices(row)], &self.decorations[self.indices(row)])
    }

    pub fn swap_row(&mut self, row: Rect, other: &mut Self, others_row: Rect) {
        let cells = self.indices(row);
        let others = other.indices(others_row);
        self.buffer.content[cells.clone()].swap_with_slice(&mut other.buffer.content[others.clone()]);
        self.decorations[cells].swap_with_slice(&mut other.decorations[others]);
    }

    pub(super) fn render(&mut self, widget: impl Widget, area: Rect) {
        let area = area.intersection(self.buffer.area);
        if !area.is_empty() {
            widget.render(area, &mut self.buffer);
        }
    }

    /// Ends in an ellipsis if it is too long.
    pub(super) fn line<'a>(&mut self, line: impl Into<Line<'a>>, area: Rect) {
        let area = Rect { height: area.height.min(1), ..area };
        self.render(super::text::fit(line.into(), area.width), area);
    }

    pub(super) fn lines<'a>(&mut self, lines: impl IntoIterator<Item = Line<'a>>, area: Rect) {
        for (line, row) in lines.into_iter().zip(area.rows()) {
            self.line(line, row);
        }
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
        let position = Position::new(area.x + column.min(area.width - 1), area.y);
        self.cursor = Some(Cursor { position, shape: 0, is_visible: true });
    }

    /// `at` counts from the corner of `area`. What does not fit is left out.
    pub(super) fn glyph(&mut self, area: Rect, at: Position, Glyph { text, width, pen }: Glyph<'_>) {
        if at.x + width > area.width || at.y >= area.height {
            return;
        }
        let index = self.buffer.index_of(area.x + at.x, area.y + at.y);
        let cell = &mut self.buffer.content[index];
        cell.fg = pen.foreground;
        cell.bg = pen.background;
        cell.modifier = pen.attributes;
        // Not every terminal can hide text, and what is hidden may be a password.
        if pen.attributes.contains(Modifier::HIDDEN) {
            let blank = cell.clone();
            return self.buffer.content[index..index + usize::from(width)].fill(blank);
        }
        cell.set_symbol(text);
        if let Some(width) = NonZeroU16::new(width).filter(|_| !text.is_ascii()) {
            cell.set_diff_option(CellDiffOption::ForcedWidth(width));
        }
        self.decorations[index] = Decoration { link: pen.link.clone(), underline: pen.underline };
    }

    /// Makes room for something that lies over what is drawn already.
    pub fn clear(&mut self, area: Rect) {
        for row in area.intersection(self.buffer.area).rows().filter(|row| !row.is_empty()) {
            let start = self.buffer.index_of(row.x, row.y);
            let is_half_covered = row.x > 0 && self.buffer.content[start - 1].cell_width() > 1;
            let cells = start - usize::from(is_half_covered)..start + usize::from(row.width);
            self.buffer.content[cells.clone()].fill_with(|| Cell::EMPTY);
            self.decorations[cells].fill_with(Decoration::default);
        }
    }
}
