//! The form for a new sandbox.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::{Canvas, Frame, text};
use crate::app::App;
use crate::app::form::Form;
use crate::model::clean;

const WIDTH: u16 = 68;
const LABEL_WIDTH: u16 = 14;

pub fn draw(app: &App, form: &Form, canvas: &mut Canvas) {
    let theme = &app.theme;
    let (note, note_style) = match (&form.error, form.focused_offer()) {
        _ if form.creation.is_some() => ("Creating…".to_owned(), theme.warning),
        (Some(error), _) => (format!("✗ {}", clean(error)), theme.danger),
        (None, Some(offer)) => (offer.help.to_owned(), theme.muted),
        (None, None) => ("Where it runs. Left and right choose".to_owned(), theme.muted),
    };
    let note = text::wrap(&note, Frame::width(app, WIDTH));
    let hints: &[_] = match form.creation {
        Some(_) => &[("esc", "go on in the background")],
        None => &[("enter", "create"), ("tab", "next"), ("esc", "cancel")],
    };
    let width = Frame::width(app, WIDTH).saturating_sub(LABEL_WIDTH);
    let mut fields =
        vec![("account", choices(app, &Vec::from_iter(form.account_names()), form.account(), width))];
    for offer in form.offers() {
        let value = match offer.choices {
            [] => form.value(offer).into(),
            all => choices(app, all, form.value(offer), width),
        };
        fields.push((offer.field.name(), value));
    }
    let frame = Frame { title: "New sandbox", style: theme.accent, hints };
    let inside = frame.draw(app, (WIDTH, fields.len() + note.len() + 2), canvas);
    // On a low screen the note stays, and the fields scroll.
    let note_rows = (note.len() as u16).min(inside.height.saturating_sub(1));
    let padding = u16::from(usize::from(inside.height - note_rows) > fields.len());
    let rows = Rect { y: inside.y + padding, height: inside.height - note_rows - padding, ..inside };
    let hidden = (form.focus + 1).saturating_sub(rows.height.into());
    for ((index, (label, value)), row) in fields.into_iter().enumerate().skip(hidden).zip(rows.rows()) {
        let is_focused = index == form.focus && form.creation.is_none();
        let (pointer, style) = if is_focused { ('▸', theme.key) } else { (' ', Style::new()) };
        canvas.line(Span::styled(format!("{pointer} {label}"), style), row);
        let place = Rect { x: row.x + LABEL_WIDTH, width, ..row };
        match form.focused_offer().filter(|offer| is_focused && offer.choices.is_empty()) {
            Some(offer) => canvas.input(form.input(offer.field).unwrap_or(&Input::default()), place),
            None => canvas.line(value, place),
        }
    }
    let place = Rect { y: rows.bottom(), height: note_rows, ..inside };
    canvas.lines(note.into_iter().map(|line| Line::styled(line, note_style)), place);
}

/// All of them if they fit, and otherwise the chosen one between arrows.
fn choices(app: &App, all: &[&str], chosen: &str, width: u16) -> Line<'static> {
    let choice = |choice: &&str| match *choice == chosen {
        true => Span::styled(format!("● {choice}  "), app.theme.heading),
        false => Span::styled(format!("○ {choice}  "), app.theme.muted),
    };
    let line = Line::from_iter(all.iter().map(choice));
    if line.width() <= usize::from(width) {
        line
    } else {
        Line::styled(format!("‹ {chosen} ›"), app.theme.heading)
    }
}
