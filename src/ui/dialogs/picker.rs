//! A query, and the items that match it.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{Canvas, Frame, draw_field};
use crate::app::App;
use crate::app::picker::{Choice, Picker};
use crate::model::{clean, shorten};

const WIDTH: u16 = 70;
const MOST_ROWS: usize = 16;
/// A space on either side.
const AROUND_DETAIL: usize = 2;

pub fn draw(app: &App, picker: &Picker, canvas: &mut Canvas) {
    let theme = &app.theme;
    let hints: &[_] = match picker.choice() {
        Some(Choice::Browse(_)) => &[("enter", "open"), ("tab", "copy"), ("esc", "cancel")],
        Some(Choice::Copy(_)) => &[("enter", "copy"), ("esc", "cancel")],
        _ => &[("enter", "choose"), ("esc", "cancel")],
    };
    // Its height follows all the items, so that it holds still while the query is typed.
    let size = (WIDTH, picker.item_count().clamp(1, MOST_ROWS) + 1);
    let inside = Frame { title: picker.title, style: theme.accent, hints }.draw(app, size, canvas);
    draw_field(app, &picker.query, inside, canvas);
    let rows = Rect { y: inside.y + 1, height: inside.height.saturating_sub(1), ..inside };
    if picker.choice().is_none() {
        canvas.line(Span::styled("  Nothing matches.", theme.muted), rows);
    }
    let hidden = (picker.selected + 1).saturating_sub(rows.height.into());
    for ((index, item), row) in picker.matches().enumerate().skip(hidden).zip(rows.rows()) {
        let is_selected = index == picker.selected;
        let label = format!("{} {}", if is_selected { '▸' } else { ' ' }, item.label);
        let width = usize::from(row.width);
        let room = width.saturating_sub(label.width() + AROUND_DETAIL).max(width / 2);
        let detail = Span::styled(format!(" {} ", shorten(&clean(&item.detail), room)), theme.muted);
        canvas.line(label, Rect { width: row.width.saturating_sub(detail.width() as u16), ..row });
        canvas.line(Line::from(detail).right_aligned(), row);
        if is_selected {
            canvas.style(row, Style::reset().patch(theme.selected));
        }
    }
}
