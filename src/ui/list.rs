//! The table of sandboxes. Only the rows in view are built.

use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::{Canvas, columns, text};
use crate::app::App;
use crate::app::regions::Regions;
use crate::app::table::Column;
use crate::model::{State, brief_duration, clean, plural};
use crate::session::Pane;
use crate::session::attention::Activity;
use crate::session::inventory::{AccountStatus, Row};

const UNKNOWN: &str = "–";
/// Such as ` 9999 of 10000 `, and the corners.
const ROOM_FOR_PLACE: u16 = 18;
/// For the selection's pointer and the mark.
const GUTTER: u16 = 3;
/// Such as `◆ waiting 1h30m`.
const STATE_AND_TIME: usize = 15;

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
    let sessions = &app.shared.sessions;
    let digits = sessions.tabs().len().checked_ilog10().map_or(0, |log| log as u16 + 1);
    let columns = columns::arrange(
        app,
        Rect {
            x: rows.x + (GUTTER + digits).min(rows.width),
            width: rows.width.saturating_sub(GUTTER + digits + 1),
            ..rows
        },
    );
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
        let mark = Span::styled(if is_marked { "✓" } else { " " }, theme.marked);
        let tab = sessions.most_urgent_pane(&row.key).and_then(|pane| sessions.tab_index_of(pane.id));
        let number = tab.map(|index| format!("{:>1$}", index + 1, digits.into())).unwrap_or_default();
        canvas.line(vec![pointer, mark, Span::styled(number, theme.muted)], line);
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
        Column::Work => text::work(app, row),
        Column::Expires => sandbox.deadline.map_or_else(unknown, |it| text::deadline(app, it)).into(),
        Column::Agent => match app.shared.sessions.most_urgent_pane(&row.key) {
            None if sandbox.state != State::Running => Line::default(),
            None => text::activity(theme, Activity::NotWatched).into(),
            Some(pane) => text::fit(agent(app, pane), width),
        },
        Column::Age | Column::Idle => {
            let since = if column == Column::Age { sandbox.created_at } else { sandbox.active_at };
            since.map_or_else(unknown, |at| brief_duration(app.shared.now.duration_since(at)).into()).into()
        }
    }
}

/// Its state, for how long, and the question or the task. Only what needs the user is in full colour.
fn agent(app: &App, pane: &Pane) -> Line<'static> {
    let theme = &app.theme;
    let watch = &pane.watch;
    let state = text::activity(theme, watch.activity);
    if watch.activity == Activity::NotWatched {
        return state.into();
    }
    let lasted = brief_duration(app.shared.now.duration_since(watch.since));
    let lasted = format!(" {lasted:0$}", STATE_AND_TIME.saturating_sub(state.width() + 1));
    let style = match watch.activity {
        Activity::Waiting => theme.warning,
        Activity::Failed | Activity::Done => Style::new(),
        _ => theme.muted,
    };
    let message = watch.message().map(|message| Span::styled(format!(" {}", clean(&message)), style));
    [state, Span::styled(lasted, theme.muted)].into_iter().chain(message).collect()
}
