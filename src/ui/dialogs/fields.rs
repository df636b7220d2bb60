//! What forms have in common: labelled rows, one of them focused, above a note.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::{Canvas, Frame, text};
use crate::app::App;

const WIDTH: u16 = 72;
const SHORTEST_LABEL: usize = 10;
/// The pointer before a label, and the gap after it.
const AROUND_LABEL: u16 = 4;

pub enum Value<'a> {
    Text(Input),
    Choice { all: Vec<&'a str>, chosen: &'a str },
}

pub struct Fields<'a> {
    pub rows: Vec<(&'a str, Value<'a>)>,
    pub focus: usize,
    /// While a request is under way, nothing can be typed.
    pub is_busy: bool,
    pub note: (String, Style),
}

impl Fields<'_> {
    pub(super) fn draw(self, frame: Frame, canvas: &mut Canvas) {
        let app = frame.app;
        let mut note = text::wrap(&self.note.0, Frame::width(app, WIDTH));
        // Two rows at least, so that the form holds still as the focus moves.
        note.resize(note.len().max(2), String::new());
        let inside = frame.draw((WIDTH, self.rows.len() + note.len() + 2), canvas);
        let longest = self.rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        let indent = longest.max(SHORTEST_LABEL) as u16 + AROUND_LABEL;
        // On a low screen the note stays, and the fields scroll.
        let note_rows = (note.len() as u16).min(inside.height.saturating_sub(1));
        let padding = u16::from(usize::from(inside.height - note_rows) > self.rows.len());
        let rows = Rect { y: inside.y + padding, height: inside.height - note_rows - padding, ..inside };
        let hidden = (self.focus + 1).saturating_sub(rows.height.into());
        for ((index, (label, value)), row) in self.rows.iter().enumerate().skip(hidden).zip(rows.rows()) {
            let is_focused = index == self.focus && !self.is_busy;
            let (pointer, style) = if is_focused { ('▸', app.theme.key) } else { (' ', Style::new()) };
            canvas.line(Span::styled(format!("{pointer} {label}"), style), row);
            let place = Rect { x: row.x + indent, width: row.width.saturating_sub(indent), ..row };
            match value {
                Value::Text(input) if is_focused => canvas.input(input, place),
                Value::Text(input) => canvas.line(input.value(), place),
                Value::Choice { all, chosen } => canvas.line(choices(app, all, chosen, place.width), place),
            }
        }
        let place = Rect { y: rows.bottom(), height: note_rows, ..inside };
        canvas.lines(note.into_iter().map(|line| Line::styled(line, self.note.1)), place);
    }
}

/// All of them if they fit, and otherwise the chosen one between arrows.
fn choices(app: &App, all: &[&str], chosen: &str, width: u16) -> Line<'static> {
    let choice = |choice: &&str| {
        if *choice == chosen {
            Span::styled(format!("● {choice}  "), app.theme.heading)
        } else {
            Span::styled(format!("○ {choice}  "), app.theme.muted)
        }
    };
    let line: Line = all.iter().map(choice).collect();
    if line.width() <= usize::from(width) {
        return line;
    }
    let place = all.iter().position(|choice| *choice == chosen).map_or(0, |index| index + 1);
    let count = Span::styled(format!("  {place} of {}", all.len()), app.theme.muted);
    vec![Span::styled(format!("‹ {chosen} ›"), app.theme.heading), count].into()
}
