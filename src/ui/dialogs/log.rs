//! A sandbox's log.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Canvas, text};
use crate::app::action::{Action, Direction, Motion};
use crate::app::dialogs::log_view::{LogView, wrap};
use crate::app::{App, Prefix};
use crate::config::Context;
use crate::model::clean;

const LOG_HINTS: [(Action, &str); 4] = [
    (Action::Leave, "close"),
    (Action::Search(Direction::Down), "search"),
    (Action::NextMatch, "next"),
    (Action::Move(Motion::Bottom), "follow"),
];

pub fn draw(app: &App, view: &LogView, canvas: &mut Canvas) {
    let theme = &app.theme;
    let body = app.shared.body();
    let rows = LogView::rows(body);
    let visible = view.visible(rows);
    let has_no_match = view.search.has_failed();
    let state = match &view.end {
        Some(Err(error)) => Span::styled(clean(&error.to_string()), theme.danger),
        _ if has_no_match => Span::styled("no match", theme.warning),
        _ if !view.is_following() => format!("line {} of {}", visible.end, view.lines.len()).into(),
        Some(Ok(())) => Span::styled("ended", theme.muted),
        None => Span::styled("following", theme.good),
    };
    let title = Span::styled(format!("Log of {}", view.reference), theme.heading);
    canvas.clear(body);
    canvas.render(text::panel(theme, vec![title, Span::styled(" · ", theme.muted), state]), body);
    if view.lines.is_empty() {
        canvas.line(Span::styled("No lines so far.", theme.muted), rows);
    }
    let lines = (visible.start..view.lines.len()).flat_map(|index| log_rows(app, view, index, rows.width));
    canvas.lines(lines, rows);

    let status = Rect { x: 1, y: body.bottom(), height: 1, ..body }.intersection(app.shared.area);
    if view.search.is_typing {
        super::draw_search(theme, &view.search, status, canvas);
    } else if app.shared.notice.is_none() && app.prefix != Prefix::Pressed {
        let hint =
            |(action, word): (Action, _)| Some((action.shortcut(&app.shared.keymap, Context::Scroll)?, word));
        canvas.line(text::hints(theme, LOG_HINTS.into_iter().filter_map(hint), status.width), status);
    }
}

fn log_rows<'a>(app: &App, view: &'a LogView, index: usize, width: u16) -> Vec<Line<'a>> {
    let text = &view.lines[index];
    let matches = view.search.matches(text);
    let row = |row: Range<usize>| {
        let mut spans = Vec::new();
        let mut done = row.start;
        let clipped = matches.iter().map(|it| it.start.max(row.start)..it.end.min(row.end));
        for found in clipped.filter(|it| !it.is_empty()) {
            spans.push(Span::raw(&text[done..found.start]));
            done = found.end;
            spans.push(Span::styled(&text[found], app.theme.search_match));
        }
        spans.push(Span::raw(&text[done..row.end]));
        Line::from(spans).style(if view.search.found == Some(index) {
            app.theme.heading
        } else {
            Style::new()
        })
    };
    wrap(text, width).into_iter().map(row).collect()
}
