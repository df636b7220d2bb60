//! A pane's cells: the live screen, or the view of scroll mode.

use std::ops::Range;

use ratatui::layout::{Position, Rect};

use super::{Canvas, Cursor};
use crate::app::App;
use crate::app::tabs::scroll::Scroll;
use crate::config::Theme;
use crate::session::Pane;
use crate::terminal::emulator::{ChangedColors, Emulator, Slot};
use crate::terminal::{Glyph, Place, Screen};

/// Returns its cursor, if that is in view. Of the live screen, only `rows` are drawn.
pub fn draw(app: &App, pane: &Pane, area: Rect, rows: Range<u16>, canvas: &mut Canvas) -> Option<Cursor> {
    let cursor = match app.view.workspace.scroll(pane.id) {
        Some(scroll) => {
            draw_scroll(scroll, &app.theme, area, canvas);
            scroll.cursor_position().map(|position| Cursor {
                position,
                shape: 0,
                is_visible: scroll.takes_keys,
            })
        }
        None => draw_live(&pane.screen, area, rows.clone(), canvas),
    };
    let drawn = Rect { y: area.y + rows.start, height: rows.len() as u16, ..area };
    recolor(pane.screen.lock().changed_colors(), drawn, canvas);
    let cursor = cursor?;
    // After the last column is written, the cursor waits beyond it.
    let x = cursor.position.x.min(area.width.checked_sub(1)?);
    let position = Position::new(area.x + x, area.y + cursor.position.y);
    area.contains(position).then_some(Cursor { position, ..cursor })
}

/// The cursor's position counts from the corner of `area`.
fn draw_live(screen: &Screen, area: Rect, rows: Range<u16>, canvas: &mut Canvas) -> Option<Cursor> {
    let mut emulator = screen.lock();
    let hidden = rows_above(&mut emulator, area.height);
    let shown = rows.start + hidden..emulator.size().rows().min(rows.end + hidden);
    let mut put =
        |at: Position, glyph: Glyph<'_>| canvas.glyph(area, Position { y: at.y - hidden, ..at }, glyph);
    emulator.each_glyph_in(shown.clone(), &mut put);
    let (mut at, is_visible) = emulator.cursor();
    if let Some(overlay) = screen.overlay() {
        at = overlay.cursor;
        for (x, character, pen) in overlay.cells.iter().filter(|_| shown.contains(&at.y)) {
            put(Position { x: *x, ..at }, Glyph { text: character.encode_utf8(&mut [0; 4]), width: 1, pen });
        }
    }
    let position = Position { y: at.y.checked_sub(hidden)?, ..at };
    Some(Cursor { position, shape: emulator.modes().cursor_shape, is_visible })
}

fn recolor(colors: &ChangedColors, area: Rect, canvas: &mut Canvas) {
    if colors.is_empty() {
        return;
    }
    for position in area.intersection(canvas.buffer.area).positions() {
        let cell = &mut canvas.buffer[position];
        cell.fg = colors.apply(cell.fg, Slot::Foreground);
        cell.bg = colors.apply(cell.bg, Slot::Background);
    }
}

/// How many rows to leave out of a screen that has a taller dashboard's size, so that its end shows.
fn rows_above(emulator: &mut Emulator, height: u16) -> u16 {
    if emulator.size().rows() <= height {
        return 0;
    }
    let (cursor, is_visible) = emulator.cursor();
    let hidden = (last_used_row(emulator).max(cursor.y) + 1).saturating_sub(height);
    if is_visible { hidden.min(cursor.y) } else { hidden }
}

fn last_used_row(emulator: &mut Emulator) -> u16 {
    let mut last_row = 0;
    emulator.each_glyph(|at, glyph| last_row = if glyph.text == " " { last_row } else { at.y });
    last_row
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
