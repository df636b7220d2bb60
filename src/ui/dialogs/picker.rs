//! A query, and the items that match it.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{Canvas, Frame, draw_field, hints};
use crate::app::App;
use crate::app::action::DialogAction::{Cancel, CopyOrNext, Submit};
use crate::app::dialogs::picker::{Pick, Picker};
use crate::app::dialogs::port_prompt::PortPrompt;
use crate::config::Context;
use crate::model::{clean, shorten};
use crate::ops::PortAction;

const WIDTH: u16 = 70;
const PORTS_WIDTH: u16 = 64;
const MAX_SUGGESTIONS: usize = 12;
const MAX_ROWS: usize = 16;
/// A space on either side.
const AROUND_DETAIL: usize = 2;

pub fn draw(app: &App, picker: &Picker, canvas: &mut Canvas) {
    let theme = &app.theme;
    let wanted: &[_] = match picker.pick() {
        Some(Pick::Browse(_)) => &[(Submit, "open"), (CopyOrNext, "copy"), (Cancel, "cancel")],
        _ => &[(Submit, "choose"), (Cancel, "cancel")],
    };
    let hints = hints(app, Context::Picker, wanted);
    // Its height follows all the items, so that it holds still while the query is typed.
    let size = (WIDTH, picker.item_count().clamp(1, MAX_ROWS) + 1);
    let inside = Frame::new(app, picker.title, hints).draw(size, canvas);
    draw_field(app, &picker.query, inside, canvas);
    let rows = Rect { y: inside.y + 1, height: inside.height.saturating_sub(1), ..inside };
    if picker.pick().is_none() {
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

pub fn draw_ports(app: &App, prompt: &PortPrompt, canvas: &mut Canvas) {
    let theme = &app.theme;
    let verb = prompt.action.verb();
    let advice = match (&prompt.problem, prompt.action) {
        (Some(problem), _) => Span::styled(problem, theme.danger),
        (_, PortAction::Expose) => Span::styled("Its URL may be open to anybody who has it.", theme.warning),
        (_, PortAction::Forward) => Span::styled("Type PORT, or LOCAL:PORT.", theme.muted),
        _ => Span::styled("Type a port.", theme.muted),
    };
    let title = format!("{}{} which port of {}?", verb[..1].to_uppercase(), &verb[1..], prompt.name);
    let first_word = verb.split(' ').next().unwrap_or(verb);
    let hints = hints(app, Context::Picker, &[(Submit, first_word), (Cancel, "cancel")]);
    let size = (PORTS_WIDTH, prompt.suggestions.len().min(MAX_SUGGESTIONS) + 2);
    let inside = Frame::new(app, &title, hints).draw(size, canvas);
    let [field, rows, footer] =
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(inside);
    draw_field(app, &prompt.typed, field, canvas);
    let hidden = (prompt.selected + 1).saturating_sub(rows.height.into());
    for ((index, suggestion), row) in prompt.suggestions.iter().enumerate().skip(hidden).zip(rows.rows()) {
        let is_selected = index == prompt.selected && prompt.typed.value().trim().is_empty();
        let label = format!("{} {:13}", if is_selected { '▸' } else { ' ' }, suggestion.service.to_string());
        canvas.line(vec![label.into(), Span::styled(&suggestion.detail, theme.muted)], row);
        if is_selected {
            canvas.style(row, Style::reset().patch(theme.selected));
        }
    }
    canvas.line(advice, footer);
}
