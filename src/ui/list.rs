//! The table of sandboxes. Only the rows in view are built.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::{Canvas, text};
use crate::app::App;
use crate::app::inventory::Row;
use crate::app::table::{Column, Regions};
use crate::model::{State, brief_duration, plural};

const UNKNOWN: &str = "–";
const LONGEST_ACCOUNT: usize = 20;
/// With less room than this for names, columns are dropped from the right.
const SHORTEST_NAME: u16 = 16;
const GAP: u16 = 2;
/// For the selection's pointer and the mark.
const GUTTER: u16 = 3;

pub fn draw(app: &App, regions: &Regions, canvas: &mut Canvas) {
    let (table, theme, rows) = (&app.table, &app.theme, regions.rows());
    let mut block = text::panel(theme, title(app));
    if table.shown().len() > usize::from(rows.height) {
        let place = format!(" {} of {} ", table.selected_index() + 1, table.shown().len());
        block = block.title_bottom(Line::from(place).right_aligned());
    }
    canvas.render(block, regions.list);
    if rows.is_empty() {
        return;
    }
    let columns = columns(app, rows);
    for &(column, area) in &columns {
        canvas.line(heading(app, column), Rect { y: rows.y - 1, ..area });
    }
    if table.shown().is_empty() {
        canvas.line(Line::styled("   Nothing matches the filter.", theme.muted), rows);
    }
    for ((index, row), line) in table.shown().iter().enumerate().skip(table.first_visible()).zip(rows.rows())
    {
        let (is_selected, is_marked) = (index == table.selected_index(), table.marks().contains(&row.key));
        let gutter = [
            if is_selected { "▸" } else { " " }.into(),
            Span::styled(if is_marked { "✓" } else { "" }, theme.marked),
        ];
        canvas.line(gutter.to_vec(), line);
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
    app.inventory.feeds()[row.feed].failure.is_some()
}

fn title(app: &App) -> Vec<Span<'static>> {
    let (table, theme) = (&app.table, &app.theme);
    let running = app.inventory.rows().filter(|row| row.sandbox.state == State::Running).count();
    let loading: Vec<_> =
        app.inventory.feeds().iter().filter(|feed| !feed.has_loaded).map(|feed| &*feed.account).collect();
    let filter = table.filter.value();
    let notes = [
        Some((format!("{running} running"), Style::new())),
        (!filter.is_empty()).then(|| (format!("{} match /{filter}", table.shown().len()), theme.accent)),
        (!table.marks().is_empty()).then(|| (format!("{} marked", table.marks().len()), theme.marked)),
        (!loading.is_empty()).then(|| (format!("loading {}…", loading.join(", ")), theme.muted)),
    ];
    let notes = notes
        .into_iter()
        .flatten()
        .flat_map(|(note, style)| [Span::styled(" · ", theme.muted), Span::styled(note, style)]);
    [Span::styled(plural(app.inventory.rows().len(), "sandbox", "sandboxes"), theme.heading)]
        .into_iter()
        .chain(notes)
        .collect()
}

fn columns(app: &App, rows: Rect) -> Vec<(Column, Rect)> {
    let area =
        Rect { x: rows.x + GUTTER.min(rows.width), width: rows.width.saturating_sub(GUTTER + 1), ..rows };
    let account = app
        .inventory
        .feeds()
        .iter()
        .map(|feed| feed.account.len() + if feed.failure.is_some() { " (stale)".len() } else { 0 });
    let account = account.max().unwrap_or(0).clamp("ACCOUNT ↑".chars().count(), LONGEST_ACCOUNT) as u16;
    let mut widths = vec![account, 10, 18, 5];
    while widths.iter().map(|width| width + GAP).sum::<u16>() + SHORTEST_NAME > area.width
        && widths.pop().is_some()
    {}
    let constraints = [Constraint::Fill(1)].into_iter().chain(widths.into_iter().map(Constraint::Length));
    Column::ALL
        .into_iter()
        .zip(Layout::horizontal(constraints).spacing(GAP).split(area).iter().copied())
        .collect()
}

fn heading(app: &App, column: Column) -> Line<'static> {
    let word = match column {
        Column::Name => "NAME",
        Column::Account => "ACCOUNT",
        Column::State => "STATE",
        Column::Expires => "EXPIRES",
        Column::Age => "AGE",
    };
    let arrow = match app.table.sort {
        sort if sort.column != column => "",
        sort if sort.is_reversed => " ↓",
        _ => " ↑",
    };
    Line::from(vec![Span::styled(word, app.theme.heading), Span::styled(arrow, app.theme.accent)])
}

fn cell(app: &App, row: &Row, column: Column, width: u16) -> Line<'static> {
    let (theme, sandbox) = (&app.theme, &row.sandbox);
    let unknown = || Span::styled(UNKNOWN, theme.muted);
    match column {
        Column::Name => {
            let style = if app.table.marks().contains(&row.key) { theme.marked } else { Style::new() };
            text::name(theme, &sandbox.name, style, sandbox.caution, width).into()
        }
        Column::Account => {
            text::name(theme, &row.key.account, Style::new(), is_stale(app, row).then_some("stale"), width)
                .into()
        }
        Column::State => text::state(app, row).into(),
        Column::Expires => {
            sandbox.deadline.map_or_else(unknown, |deadline| text::deadline(app, deadline)).into()
        }
        Column::Age => sandbox
            .created_at
            .map_or_else(unknown, |at| brief_duration(app.now.duration_since(at)).into())
            .into(),
    }
}
