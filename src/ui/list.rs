//! The table of sandboxes. Only the rows in view are built.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::{Canvas, text};
use crate::app::App;
use crate::app::table::{Column, Regions};
use crate::model::{State, brief_duration, clean, plural};
use crate::session::inventory::{AccountStatus, Row};

const UNKNOWN: &str = "–";
const LONGEST_ACCOUNT: usize = 20;
/// With less room than this for names, columns are dropped from the right.
const SHORTEST_NAME: u16 = 13;
const GAP: u16 = 2;
/// Such as ` 9999 of 10000 `, and the corners.
const ROOM_FOR_PLACE: u16 = 18;
/// For the selection's pointer and the mark.
const GUTTER: u16 = 3;

pub fn draw(app: &App, regions: &Regions, canvas: &mut Canvas) {
    let table = &app.view.table;
    let theme = &app.theme;
    let rows = regions.rows();
    let mut block = text::panel(theme, title(app));
    if table.shown().len() > usize::from(rows.height) {
        let place = format!(" {} of {} ", table.selected_index() + 1, table.shown().len());
        block = block.title_bottom(Line::from(place).right_aligned());
    }
    block = block.title_bottom(text::fit(totals(app), regions.list.width.saturating_sub(ROOM_FOR_PLACE)));
    canvas.render(block, regions.list);
    if rows.is_empty() {
        return;
    }
    let columns = columns(app, rows);
    for &(column, area) in &columns {
        canvas.line(heading(app, column), Rect { y: rows.y - 1, ..area });
    }
    if table.shown().is_empty() {
        let reason = table.filter_problem.as_deref().map_or("Nothing matches the filter.".into(), clean);
        canvas.line(Line::styled(format!("   {reason}"), theme.muted), rows);
    }
    let visible = table.shown().iter().enumerate().skip(table.first_visible());
    for ((index, row), line) in visible.zip(rows.rows()) {
        let is_selected = index == table.selected_index();
        let is_marked = table.marks().contains(&row.key);
        let pointer = Span::raw(if is_selected { "▸" } else { " " });
        let mark = Span::styled(if is_marked { "✓" } else { "" }, theme.marked);
        canvas.line(vec![pointer, mark], line);
        for &(column, area) in &columns {
            canvas.line(cell(app, row, column, area.width), Rect { y: line.y, ..area });
        }
        if is_selected {
            // Reversing coloured cells would give the bar a patch of each colour.
            canvas.style(line, Style::reset().fg(Color::Reset).patch(theme.selected));
        } else if is_stale(app, row) {
            canvas.style(line, theme.muted);
        }
    }
}

fn is_stale(app: &App, row: &Row) -> bool {
    row.is_cached || app.shared.sessions.inventory.accounts()[row.account_index].failure.is_some()
}

/// Left out where it would only repeat the title.
fn totals(app: &App) -> Line<'static> {
    let accounts = app.shared.sessions.inventory.accounts();
    let statuses: Vec<_> = accounts.iter().filter(|it| it.totals.count > 0 || it.caveat.is_some()).collect();
    if statuses.len() < 2 && statuses.iter().all(|it| it.totals.per_hour.is_none() && it.caveat.is_none()) {
        return Line::default();
    }
    let entry = |status: &&AccountStatus| {
        let partial = if status.caveat.is_some() { ", partial list" } else { "" };
        let totals = Span::styled(format!(" {}{partial} ", status.totals), app.theme.muted);
        [format!(" {}", status.account).into(), totals]
    };
    statuses.iter().flat_map(entry).collect::<Line>().style(Style::reset())
}

fn title(app: &App) -> Vec<Span<'static>> {
    let table = &app.view.table;
    let theme = &app.theme;
    let accounts = app.shared.sessions.inventory.accounts();
    let running: usize = accounts.iter().map(|status| status.totals.running).sum();
    let loading: Vec<_> = accounts.iter().filter(|it| !it.has_loaded).map(|it| it.account.as_str()).collect();
    let filter = table.filter.value();
    let notes = [
        Some((format!("{running} running"), Style::new())),
        (!filter.is_empty()).then(|| (format!("{} match /{filter}", table.shown().len()), theme.accent)),
        (!table.marks().is_empty()).then(|| (format!("{} marked", table.marks().len()), theme.marked)),
        (!loading.is_empty()).then(|| (format!("loading {}…", loading.join(", ")), theme.muted)),
    ];
    let count = plural(app.shared.sessions.inventory.rows().len(), "sandbox", "sandboxes");
    let mut spans = vec![Span::styled(count, theme.heading)];
    for (note, style) in notes.into_iter().flatten() {
        spans.extend([Span::styled(" · ", theme.muted), Span::styled(note, style)]);
    }
    spans
}

fn columns(app: &App, rows: Rect) -> Vec<(Column, Rect)> {
    let area =
        Rect { x: rows.x + GUTTER.min(rows.width), width: rows.width.saturating_sub(GUTTER + 1), ..rows };
    let account = app.shared.sessions.inventory.accounts().iter().map(|status| {
        let has_stale_rows = status.failure.is_some() || (!status.has_loaded && status.totals.count > 0);
        status.account.len() + if has_stale_rows { " (stale)".len() } else { 0 }
    });
    let account = account.max().unwrap_or(0).clamp("ACCOUNT ↑".chars().count(), LONGEST_ACCOUNT) as u16;
    let is_watching = app.shared.sessions.panes().next().is_some();
    let shows_idle =
        app.shared.sessions.inventory.knows_idle_time || app.view.table.sort.column == Column::Idle;
    let all = [
        Some((Column::Account, account)),
        Some((Column::State, 10)),
        is_watching.then_some((Column::Agent, 11)),
        Some((Column::Expires, 16)),
        Some((Column::Age, 5)),
        shows_idle.then_some((Column::Idle, 6)),
    ];
    let mut shown: Vec<_> = all.into_iter().flatten().collect();
    while shown.iter().map(|(_, width)| width + GAP).sum::<u16>() + SHORTEST_NAME > area.width
        && shown.pop().is_some()
    {}
    let constraints =
        [Constraint::Fill(1)].into_iter().chain(shown.iter().map(|(_, width)| Constraint::Length(*width)));
    let areas = Layout::horizontal(constraints).spacing(GAP).split(area);
    let columns = [Column::Name].into_iter().chain(shown.iter().map(|(column, _)| *column));
    columns.zip(areas.iter().copied()).collect()
}

fn heading(app: &App, column: Column) -> Line<'static> {
    let word: &'static str = column.into();
    let arrow = match app.view.table.sort {
        sort if sort.column != column => "",
        sort if sort.is_reversed => " ↓",
        _ => " ↑",
    };
    Line::from(vec![Span::styled(word, app.theme.heading), Span::styled(arrow, app.theme.accent)])
}

fn cell(app: &App, row: &Row, column: Column, width: u16) -> Line<'static> {
    let theme = &app.theme;
    let sandbox = &row.sandbox;
    let unknown = || Span::styled(UNKNOWN, theme.muted);
    match column {
        Column::Name => {
            let style = if app.view.table.marks().contains(&row.key) { theme.marked } else { Style::new() };
            text::name(app, &sandbox.name, style, sandbox.caution, width).into()
        }
        Column::Account => {
            let caution = is_stale(app, row).then_some("stale");
            text::name(app, &row.key.account, Style::new(), caution, width).into()
        }
        Column::State => text::state(app, row).into(),
        Column::Expires => sandbox.deadline.map_or_else(unknown, |it| text::deadline(app, it)).into(),
        Column::Agent => match app.shared.sessions.most_urgent_pane(&row.key) {
            None if sandbox.state != State::Running => Line::default(),
            pane => text::activity(theme, pane.map(|pane| pane.watch.activity).unwrap_or_default()).into(),
        },
        Column::Age | Column::Idle => {
            let since = if column == Column::Age { sandbox.created_at } else { sandbox.active_at };
            since.map_or_else(unknown, |at| brief_duration(app.shared.now.duration_since(at)).into()).into()
        }
    }
}
