//! Turns the difference between two frames into bytes for the outer terminal.
//!
//! ratatui's backends cannot write links, and trust the terminal to agree on every character's width.

use std::io::Write as _;
use std::ops::Range;

use ratatui::buffer::{Cell, CellWidth};
use ratatui::layout::Position;

use crate::terminal::Pen;
use crate::ui::Canvas;

const BEGIN_UPDATE: &[u8] = b"\x1b[?2026h";
const END_UPDATE: &[u8] = b"\x1b[?2026l";
const HIDE_CURSOR: &[u8] = b"\x1b[?25l";
const SHOW_CURSOR: &[u8] = b"\x1b[?25h";
const ERASE_SCREEN: &[u8] = b"\x1b[2J";
const ERASE_REST_OF_ROW: &[u8] = b"\x1b[K";

#[derive(Default)]
pub struct Painter {
    shown: Canvas,
    spare: Canvas,
    cursor_shape: u8,
}

impl Painter {
    /// Empty if nothing changed.
    pub fn paint(&mut self, draw: impl FnOnce(&mut Canvas)) -> Vec<u8> {
        draw(&mut self.spare);
        let bytes = self.difference(0..self.spare.buffer.area.height);
        std::mem::swap(&mut self.shown, &mut self.spare);
        bytes
    }

    /// For a `draw` that changes row `y` of the last frame and no other.
    pub fn amend(&mut self, y: u16, draw: impl FnOnce(&mut Canvas)) -> Vec<u8> {
        self.spare.copy_row(&self.shown, y);
        draw(&mut self.spare);
        let bytes = self.difference(y..y + 1);
        self.shown.copy_row(&self.spare, y);
        bytes
    }

    fn difference(&mut self, rows: Range<u16>) -> Vec<u8> {
        let (old, new) = (&mut self.shown, &self.spare);
        let mut brush = Brush::default();
        if old.buffer.area != new.buffer.area {
            old.reset(new.buffer.area);
            brush.bytes.extend(ERASE_SCREEN);
        }
        rows.for_each(|y| brush.paint_row(old, new, y));
        brush.change_pen(Pen::default());
        let is_changed = !brush.bytes.is_empty() || old.cursor != new.cursor;
        if let Some(cursor) = new.cursor {
            brush.go_to(cursor.position);
            if std::mem::replace(&mut self.cursor_shape, cursor.shape) != cursor.shape {
                let _ = write!(brush.bytes, "\x1b[{} q", cursor.shape);
            }
            brush.bytes.extend(SHOW_CURSOR);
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
    fn paint_row(&mut self, old: &Canvas, new: &Canvas, y: u16) {
        let width = usize::from(new.buffer.area.width);
        let row = usize::from(y) * width..usize::from(y + 1) * width;
        let (old_cells, cells) = (&old.buffer.content[row.clone()], &new.buffer.content[row.clone()]);
        let (old_links, links) = (&old.links[row.clone()], &new.links[row]);
        if cells == old_cells && links == old_links {
            return;
        }
        let blank_from = cells.iter().rposition(|cell| *cell != Cell::EMPTY);
        let blank_from = blank_from.map_or(0, |last| last + usize::from(cells[last].cell_width().max(1)));
        // Writing over half of a wide character damages its other half.
        let (mut x, mut damaged_until) = (0, 0);
        while x < width {
            let cell = &cells[x];
            let end = width.min(x + usize::from(cell.cell_width().max(1)));
            if x < damaged_until || *cell != old_cells[x] || links[x] != old_links[x] {
                self.go_to(Position::new(x as u16, y));
                if x >= blank_from {
                    self.change_pen(Pen::default());
                    return self.bytes.extend(ERASE_REST_OF_ROW);
                }
                self.change_pen(Pen {
                    foreground: cell.fg,
                    background: cell.bg,
                    attributes: cell.modifier,
                    link: links[x].clone(),
                });
                self.write(cell, end - x);
                damaged_until = end - 1 + usize::from(old_cells[end - 1].cell_width());
            }
            x = end;
        }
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
            width == 1 && symbol.chars().all(|it| it.is_ascii() || ('─'..='▟').contains(&it));
        self.at = self.at.filter(|_| is_surely_narrow).map(|at| Position { x: at.x + 1, ..at });
    }

    fn go_to(&mut self, position: Position) {
        if self.at.replace(position) != Some(position) {
            let _ = write!(self.bytes, "\x1b[{};{}H", position.y + 1, position.x + 1);
        }
    }

    fn change_pen(&mut self, pen: Pen) {
        pen.write_change(&self.pen, &mut self.bytes);
        self.pen = pen;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ratatui::layout::Rect;
    use ratatui::style::{Color, Style};

    use super::*;
    use crate::terminal::emulator::tests::{emulator, seeded};

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn painting_changes_gives_the_same_screen_as_painting_afresh(
            frames in prop::collection::vec(prop::collection::vec(("[ab 日本─é]{0,9}", any::<bool>()), 3), 1..6),
        ) {
            let (mut painter, mut changed) = (Painter::default(), emulator(9, 3));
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
