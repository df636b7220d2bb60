//! Which columns the list has room for, and where.

use ratatui::layout::{Constraint, Layout, Rect};

use super::text;
use crate::app::App;
use crate::app::table::Column;

const LONGEST_ACCOUNT: usize = 20;
/// With less room than this for names, columns are dropped from the right.
const SHORTEST_NAME: u16 = 13;
const LONGEST_NAME_BESIDE_AGENTS: usize = 40;
/// A state and its time.
const SHORTEST_AGENT: u16 = 15;
/// Columns that say little get only the room that a question does not need.
const AGENT_WITH_QUESTION: u16 = 56;
/// Such as `+42 −17 ↓`, so that the columns hold still as the numbers grow.
const SHORTEST_WORK: u16 = 9;
const STATE: u16 = 10;
const GAP: u16 = 2;

pub fn arrange(app: &App, area: Rect) -> Vec<(Column, Rect)> {
    let widths =
        if app.shared.sessions.has_panes() { with_agents(app, area.width) } else { plain(app, area.width) };
    let areas = Layout::horizontal(widths.iter().map(|(_, width)| *width)).spacing(GAP).split(area);
    widths.iter().map(|(column, _)| *column).zip(areas.iter().copied()).collect()
}

fn account_width(app: &App) -> u16 {
    let widths = app.shared.sessions.inventory.accounts().iter().map(|status| {
        let has_stale_rows = status.failure.is_some() || (!status.has_loaded && status.totals.count > 0);
        status.account.len() + if has_stale_rows { " (stale)".len() } else { 0 }
    });
    widths.max().unwrap_or(0).clamp("ACCOUNT ↑".chars().count(), LONGEST_ACCOUNT) as u16
}

/// `None` if no sandbox has a copy of a repository.
fn work_width(app: &App) -> Option<u16> {
    let sessions = &app.shared.sessions;
    let rows = sessions.copies.all().iter().filter_map(|work| sessions.inventory.get(&work.sandbox));
    let widest = rows.map(|row| text::work(app, row).width() as u16).max().filter(|width| *width > 0)?;
    Some(widest.max(SHORTEST_WORK))
}

/// Those on the right, the most useful first.
fn extras(app: &App) -> Vec<(Column, u16)> {
    let shows_idle =
        app.shared.sessions.inventory.knows_idle_time || app.view.table.sort.column == Column::Idle;
    work_width(app)
        .map(|width| (Column::Work, width))
        .into_iter()
        .chain([(Column::Expires, 16), (Column::Age, 5)])
        .chain(shows_idle.then_some((Column::Idle, 6)))
        .collect()
}

fn room_for(columns: &[(Column, u16)]) -> u16 {
    columns.iter().map(|(_, width)| width + GAP).sum()
}

fn fixed(columns: Vec<(Column, u16)>) -> impl Iterator<Item = (Column, Constraint)> {
    columns.into_iter().map(|(column, width)| (column, Constraint::Length(width)))
}

/// Names get what is left over.
fn plain(app: &App, width: u16) -> Vec<(Column, Constraint)> {
    let mut others =
        [vec![(Column::Account, account_width(app)), (Column::State, STATE)], extras(app)].concat();
    while room_for(&others) + SHORTEST_NAME > width && others.pop().is_some() {}
    [(Column::Name, Constraint::Fill(1))].into_iter().chain(fixed(others)).collect()
}

/// What the agents say gets what is left over. A column that would say the same on every row gives way to that.
fn with_agents(app: &App, width: u16) -> Vec<(Column, Constraint)> {
    let table = &app.view.table;
    let name = table.longest_name.clamp("NAME ↑".chars().count(), LONGEST_NAME_BESIDE_AGENTS) as u16;
    let mut before = vec![(Column::Name, name.min(SHORTEST_NAME.max(width / 3))), (Column::State, STATE)];
    let accounts = app.shared.sessions.inventory.accounts().iter().filter(|status| status.totals.count > 0);
    let tells_something =
        accounts.clone().count() > 1 || accounts.clone().any(|status| status.failure.is_some());
    let account = (Column::Account, account_width(app));
    let agent = if tells_something { SHORTEST_AGENT } else { AGENT_WITH_QUESTION };
    if room_for(&before) + room_for(&[account]) + agent <= width {
        before.insert(1, account);
    }
    let mut after = Vec::new();
    for (column, cells) in extras(app) {
        let agent = match column {
            _ if column == table.sort.column => SHORTEST_AGENT,
            Column::Work => SHORTEST_AGENT,
            Column::Expires if table.has_deadlines => SHORTEST_AGENT,
            Column::Expires => continue,
            _ => AGENT_WITH_QUESTION,
        };
        if room_for(&before) + room_for(&after) + agent + GAP + cells <= width {
            after.push((column, cells));
        }
    }
    fixed(before).chain([(Column::Agent, Constraint::Fill(1))]).chain(fixed(after)).collect()
}
