//! Turns the difference between two frames into bytes for the outer terminal.
//!
//! ratatui's backends cannot write links, and trust the terminal to agree on every character's width.

use std::io::Write as _;

use ratatui::buffer::{Cell, CellWidth};
use ratatui::layout::{Position, Rect};

use crate::terminal::Pen;
use crate::ui::{Canvas, Decoration, Patch};

const BEGIN_UPDATE: &[u8] = b"\x1b[?2026h";
const END_UPDATE: &[u8] = b"\x1b[?2026l";
const HIDE_CURSOR: &[u8] = b"\x1b[?25l";
const SHOW_CURSOR: &[u8] = b"\x1b[?25h";
const ERASE_SCREEN: &[u8] = b"\x1b[2J";
const SCROLL_WHOLE_SCREEN: &[u8] = b"\x1b[r";
const ERASE_REST_OF_ROW: &[u8] = b"\x1b[K";

#[derive(Default)]
pub struct Painter {
    shown: Canvas,
    /// Which row of `shown` holds each row of the screen, so that scrolling copies no cells.
    shown_rows: Vec<u16>,
    spare: Canvas,
    cursor_shape: u8,
}

impl Painter {
    /// Empty if nothing changed.
    pub fn paint(&mut self, draw: impl FnOnce(&mut Canvas)) -> Vec<u8> {
        draw(&mut self.spare);
        let area = self.spare.buffer.area;
        let mut brush = Brush::default();
        if self.shown.buffer.area != area {
            self.shown.reset(area);
            self.shown_rows = (0..area.height).collect();
            brush.bytes.extend(ERASE_SCREEN);
        }
        for row in area.rows() {
            brush.paint_row(self.shown.row(self.place_of(row)), &self.spare, row);
        }
        self.shown_rows.sort_unstable();
        let bytes = self.finish(brush);
        std::mem::swap(&mut self.shown, &mut self.spare);
        bytes
    }

    /// Changes the last frame, and leaves the rest of it unread.
    pub fn amend(&mut self, patches: &[Patch<'_>]) -> Vec<u8> {
        let mut brush = Brush::default();
        if self.spare.buffer.area != self.shown.buffer.area {
            self.spare.reset(self.shown.buffer.area);
        }
        self.spare.cursor = self.shown.cursor;
        for patch in patches {
            if patch.scrolled > 0 {
                brush.scroll(patch.content, patch.scrolled);
                self.scroll_shown(patch.content, patch.scrolled);
            }
            patch.draw(&mut self.spare);
            for row in patch.area().rows() {
                let place = self.place_of(row);
                brush.paint_row(self.shown.row(place), &self.spare, row);
                self.shown.swap_row(place, &mut self.spare, row);
            }
        }
        let bytes = self.finish(brush);
        self.shown.cursor = self.spare.cursor;
        bytes
    }

    fn place_of(&self, row: Rect) -> Rect {
        Rect { y: self.shown_rows[usize::from(row.y)], ..row }
    }

    /// Moves whole rows up, and leaves blank ones below them.
    fn scroll_shown(&mut self, area: Rect, count: u16) {
        self.shown_rows[area.y.into()..area.bottom().into()].rotate_left(count.into());
        for row in (Rect { y: area.bottom() - count, height: count, ..area }).rows() {
            self.shown.clear(self.place_of(row));
        }
    }

    fn finish(&mut self, mut brush: Brush) -> Vec<u8> {
        let old = &self.shown;
        let new = &self.spare;
        brush.change_pen(Pen::default());
        let is_changed = !brush.bytes.is_empty() || old.cursor != new.cursor;
        if let Some(cursor) = new.cursor {
            brush.go_to(cursor.position);
            if std::mem::replace(&mut self.cursor_shape, cursor.shape) != cursor.shape {
                let _ = write!(brush.bytes, "\x1b[{} q", cursor.shape);
            }
            if cursor.is_visible {
                brush.bytes.extend(SHOW_CURSOR);
            }
        }
        if is_changed { [BEGIN_UPDATE, HIDE_CURSOR, &brush.bytes, END_UPDATE].concat() } else { Vec::new() }
    }

    /// A resize may have moved or cleared anything, even if the size ends up the same.
    pub fn forget_screen(&mut self) {
        self.shown = Canvas::default();
    }
}

#[derive(Default)]
struct Brush {
    bytes: Vec<u8>,
    pen: Pen,
    /// Where the terminal's cursor is, if we can be sure.
    at: Option<Position>,
}

impl Brush {
    fn paint_row(&mut self, old: (&[Cell], &[Decoration]), new: &Canvas, row: Rect) {
        let (old_cells, old_decorations) = old;
        let (cells, decorations) = new.row(row);
        let is_changed =
            |x: usize| !looks_the_same(&cells[x], &old_cells[x]) || decorations[x] != old_decorations[x];
        if !(0..cells.len()).any(is_changed) {
            return;
        }
        let last = cells.iter().rposition(|cell| !looks_the_same(cell, &Cell::EMPTY));
        let blank_from = last.map_or(0, |last| last + width_of(&cells[last]).max(1));
        let reaches_the_edge = row.right() == new.buffer.area.right();
        // Writing over half of a wide character damages its other half.
        let mut x = 0;
        let mut damaged_until = 0;
        while x < cells.len() {
            let cell = &cells[x];
            let end = cells.len().min(x + width_of(cell).max(1));
            if x < damaged_until || is_changed(x) {
                self.go_to(Position::new(row.x + x as u16, row.y));
                if x >= blank_from && reaches_the_edge {
                    self.change_pen(Pen::default());
                    return self.bytes.extend(ERASE_REST_OF_ROW);
                }
                self.change_pen(Pen {
                    foreground: cell.fg,
                    background: cell.bg,
                    attributes: cell.modifier,
                    underline: decorations[x].underline,
                    link: decorations[x].link.clone(),
                });
                self.write(cell, end - x);
                damaged_until = end - 1 + width_of(&old_cells[end - 1]);
            }
            x = end;
        }
    }

    /// `area` is as wide as the screen. Line feeds do it, since not every terminal has a command for it.
    fn scroll(&mut self, area: Rect, count: u16) {
        self.change_pen(Pen::default());
        let _ = write!(self.bytes, "\x1b[{};{1}r\x1b[{1}H", area.y + 1, area.bottom());
        self.bytes.extend(std::iter::repeat_n(b'\n', count.into()));
        self.bytes.extend(SCROLL_WHOLE_SCREEN);
        self.at = None;
    }

    fn write(&mut self, cell: &Cell, width: usize) {
        let symbol = cell.symbol();
        // Terminals disagree on how wide an emoji is. One that draws it narrow must not leave the old cell beside it.
        if let Some(at) = self.at.filter(|_| width > 1) {
            self.bytes.extend(b"  ");
            self.at = None;
            self.go_to(at);
        }
        self.bytes.extend(symbol.as_bytes());
        let is_surely_narrow =
            symbol.len() == 1 || (width == 1 && symbol.chars().all(|it| ('─'..='▟').contains(&it)));
        self.at = self.at.filter(|_| is_surely_narrow).map(|at| Position { x: at.x + 1, ..at });
    }

    fn go_to(&mut self, position: Position) {
        if self.at.replace(position) != Some(position) {
            let _ = write!(self.bytes, "\x1b[{};{}H", position.y + 1, position.x + 1);
        }
    }

    #[inline]
    fn change_pen(&mut self, pen: Pen) {
        if pen != self.pen {
            pen.write_change(&self.pen, &mut self.bytes);
            self.pen = pen;
        }
    }
}

/// Nearly every symbol is one byte, and the general comparison takes most of a frame's time.
#[inline]
fn looks_the_same(cell: &Cell, other: &Cell) -> bool {
    match (cell.symbol().as_bytes(), other.symbol().as_bytes()) {
        ([a], [b]) => a == b && (cell.fg, cell.bg, cell.modifier) == (other.fg, other.bg, other.modifier),
        _ => cell == other,
    }
}

#[inline]
fn width_of(cell: &Cell) -> usize {
    if cell.symbol().len() == 1 { 1 } else { cell.cell_width().into() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ratatui::style::{Color, Style};

    use super::*;
    use crate::terminal::emulator::tests::{emulator, seeded};

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn painting_changes_gives_the_same_screen_as_painting_afresh(
            frames in prop::collection::vec(prop::collection::vec(("[ab 日本─é]{0,9}", any::<bool>()), 3), 1..6),
        ) {
            let mut painter = Painter::default();
            let mut changed = emulator(9, 3);
            for rows in frames {
                let draw = |canvas: &mut Canvas| {
                    canvas.reset(Rect::new(0, 0, 9, 3));
                    for ((text, is_red), y) in rows.iter().zip(0..) {
                        canvas.buffer.set_string(0, y, text, if *is_red { Style::new().bg(Color::Red) } else { Style::new() });
                    }
                };
                let mut afresh = emulator(9, 3);
                changed.feed_all(&painter.paint(draw));
                afresh.feed_all(&Painter::default().paint(draw));
                let [changed, afresh] = [&mut changed, &mut afresh].map(|emulator| {
                    let mut glyphs = Vec::new();
                    emulator.each_glyph(|at, glyph| glyphs.push((at, glyph.text.to_owned(), glyph.pen.clone())));
                    glyphs.retain(|(_, text, pen)| text != " " || pen.has_background());
                    glyphs
                });
                prop_assert_eq!(changed, afresh);
                prop_assert!(painter.paint(draw).is_empty());
            }
        }
    }
}
