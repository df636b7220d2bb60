//! A sandbox's changes.

use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders};
use unicode_width::UnicodeWidthStr;

use super::{Canvas, text};
use crate::app::action::{Action, DialogAction, Direction, ListAction, WorkAction};
use crate::app::dialogs::changes::{ChangesView, Row, RowKind};
use crate::app::{App, Prefix};
use crate::config::Context;
use crate::git::patch::{FileChange, LineKind, Status, visible};
use crate::model::clean;

const HINTS: [(Context, Action, &str); 6] = [
    (Context::Scroll, Action::Leave, "close"),
    (Context::Changes, Action::Dialog(DialogAction::NextFile), "next file"),
    (Context::Changes, Action::Work(WorkAction::Pull), "pull"),
    (Context::Scroll, Action::Search(Direction::Down), "search"),
    (Context::Scroll, Action::NextMatch, "next match"),
    (Context::Changes, Action::List(ListAction::Refresh), "refresh"),
];

pub fn draw(app: &App, view: &ChangesView, canvas: &mut Canvas) {
    let theme = &app.theme;
    let body = app.shared.body();
    let [list, diff] = ChangesView::areas(body);
    canvas.clear(body);
    canvas.render(text::panel(theme, title(app, view)), body);
    if let Some(error) = &view.error {
        let inside = list.union(diff);
        canvas.lines(text::wrap_indented(error, inside.width, theme.danger), inside);
    } else {
        draw_files(app, view, list, canvas);
        let rows = view.rows.iter().enumerate().skip(view.top);
        canvas
            .lines(rows.map(|(index, row)| diff_row(app, view, row, view.search.found == Some(index))), diff);
    }

    let status = Rect { x: 1, y: body.bottom(), height: 1, ..body }.intersection(app.shared.area);
    if view.search.is_typing {
        super::draw_search(theme, &view.search, status, canvas);
    } else if app.shared.notice.is_none() && app.prefix != Prefix::Pressed {
        let hint = |(context, action, word): (_, Action, _)| {
            Some((action.shortcut(&app.shared.keymap, context)?, word))
        };
        canvas.line(text::hints(theme, HINTS.into_iter().filter_map(hint), status.width), status);
    }
}

fn title(app: &App, view: &ChangesView) -> Vec<Span<'static>> {
    let theme = &app.theme;
    // A pull changes the record, and not the view.
    let work = app.shared.sessions.copies.all().iter().find(|it| it.id == view.work.id).unwrap_or(&view.work);
    let state = match &view.progress {
        _ if !view.is_loading() => Span::raw(view.work.summary()),
        Some(progress) => Span::styled(format!("{progress}…"), theme.warning),
        None => Span::styled("fetching its work…", theme.warning),
    };
    let has_no_match = view.search.has_failed();
    let notes = [
        Some(state),
        work.has_unpulled_work().then(|| Span::styled("↓ not pulled", theme.key)),
        has_no_match.then(|| Span::styled("no match", theme.warning)),
    ];
    let notes = notes.into_iter().flatten().flat_map(|note| [Span::styled(" · ", theme.muted), note]);
    [Span::styled(clean(&view.work.reference()), theme.heading)].into_iter().chain(notes).collect()
}

fn draw_files(app: &App, view: &ChangesView, area: Rect, canvas: &mut Canvas) {
    if area.is_empty() {
        return;
    }
    canvas.render(Block::new().borders(Borders::RIGHT).border_style(app.theme.border), area);
    let area = Rect { width: area.width - 1, ..area };
    let height = usize::from(area.height);
    let current = view.current_file();
    let first = current.unwrap_or(0).saturating_sub(height / 2).min(view.files.len().saturating_sub(height));
    for ((index, file), row) in view.files.iter().enumerate().skip(first).zip(area.rows()) {
        canvas.line(file_row(app, &file.change, row.width.into()), row);
        if Some(index) == current {
            canvas.style(row, Style::reset().fg(Color::Reset).patch(app.theme.selected));
        }
    }
}

/// A path loses its start, since its end tells most.
fn file_row(app: &App, change: &FileChange, width: usize) -> Line<'static> {
    let theme = &app.theme;
    let letter = match change.status {
        Status::Added => Span::styled(" A ", theme.good),
        Status::Deleted => Span::styled(" D ", theme.danger),
        Status::Renamed => Span::styled(" R ", theme.accent),
        Status::Modified => Span::styled(" M ", theme.warning),
    };
    let counts: Line = match change.added.zip(change.removed) {
        Some((added, removed)) => text::line_counts(theme, added, removed).into_iter().collect(),
        None => Span::styled("bin", theme.muted).into(),
    };
    let room = width.saturating_sub(letter.width() + counts.width() + 2);
    let mut path = visible(&change.path).replace('\t', " ");
    if path.width() > room {
        let mut ends = path.char_indices().map(|(at, _)| &path[at..]);
        path = format!("…{}", ends.find(|end| end.width() < room).unwrap_or_default());
    }
    let padding = " ".repeat((room + 1).saturating_sub(path.width()));
    [letter, path.into(), padding.into()].into_iter().chain(counts).collect()
}

fn diff_row<'a>(app: &App, view: &ChangesView, row: &'a Row, is_found: bool) -> Line<'a> {
    let theme = &app.theme;
    let style = match row.kind {
        RowKind::Title => theme.heading.underlined(),
        RowKind::Note | RowKind::Diff(LineKind::Header) => theme.muted,
        RowKind::Diff(LineKind::Hunk) => theme.accent,
        RowKind::Diff(LineKind::Added) => theme.good,
        RowKind::Diff(LineKind::Removed) => theme.danger,
        RowKind::Diff(LineKind::Context) => Style::new(),
    };
    let text = row.text.char_indices().nth(view.left).map_or("", |(at, _)| &row.text[at..]);
    let style = if is_found { style.patch(theme.heading) } else { style };
    let mut spans = Vec::new();
    let mut done = 0;
    for found in view.search.matches(text) {
        spans.push(Span::styled(&text[done..found.start], style));
        done = found.end;
        spans.push(Span::styled(&text[found], theme.search_match));
    }
    spans.push(Span::styled(&text[done..], style));
    spans.into()
}
