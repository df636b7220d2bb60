//! A pane's cells: the live screen, or the view of scroll mode.

use std::ops::Range;

use ratatui::layout::{Position, Rect};

use super::{Canvas, Cursor};
use crate::app::tabs::Pane;
use crate::app::tabs::scroll::Scroll;
use crate::config::Theme;
use crate::terminal::Place;

/// Returns its cursor, if it shows one. Of the live screen, only `rows` are drawn.
pub fn draw(pane: &Pane, theme: &Theme, area: Rect, rows: Range<u16>, canvas: &mut Canvas) -> Option<Cursor> {
    let (at, shape) = match &pane.scroll {
        Some(scroll) => {
            draw_scroll(scroll, theme, area, canvas);
            (scroll.cursor_position()?, 0)
        }
        None => {
            let mut emulator = pane.screen.lock();
            emulator.each_glyph_in(rows, |at, glyph| canvas.glyph(area, at, glyph));
            let (at, is_visible) = emulator.cursor();
            is_visible.then_some((at, emulator.modes().cursor_shape))?
        }
    };
    // After the last column is written, the cursor waits beyond it.
    let position = Position::new(area.x + at.x.min(area.width.checked_sub(1)?), area.y + at.y);
    area.contains(position).then_some(Cursor { position, shape })
}

fn draw_scroll(scroll: &Scroll, theme: &Theme, area: Rect, canvas: &mut Canvas) {
    let selection = scroll.selection();
    for (row, y) in scroll.rows().iter().zip(0..) {
        let matches = scroll.search.as_ref().map(|search| search.matches(&row.line)).unwrap_or_default();
        let mut x = 0;
        for (index, glyph) in row.glyphs.clone().zip(row.line.glyphs(row.glyphs.clone())) {
            canvas.glyph(area, Position::new(x, y), glyph);
            let cell = Rect::new(area.x + x, area.y + y, 1, 1).intersection(area);
            let next_match = matches.get(matches.partition_point(|found| found.end <= index));
            if selection.as_ref().is_some_and(|it| it.contains(&Place { line: row.index, glyph: index })) {
                canvas.style(cell, theme.selected);
            } else if next_match.is_some_and(|found| found.contains(&index)) {
                canvas.style(cell, theme.search_match);
            }
            x += glyph.width;
        }
    }
}
