//! A pane in a box smaller than itself: the bottom left of what it shows.

use ratatui::layout::{Constraint, Layout, Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::dialogs::hints;
use super::pane::last_used_row;
use super::{Canvas, text};
use crate::app::App;
use crate::app::action::DialogAction::{Cancel, Submit};
use crate::app::table::Regions;
use crate::config::{Context, Theme};
use crate::session::Pane;
use crate::session::PaneId;

/// A live screen lower than this is better off in the detail panel's place.
const LOWEST_BELOW_LIST: u16 = 10;
/// What a verb keeps is said at the end of its line, which must not be cut off.
const NARROWEST_FACTS: u16 = 44;
/// The list's border and heading, and one row to spare.
const AROUND_ROWS: usize = 4;

/// Takes its room from below a short list, or else from the detail panel.
pub fn draw_live(app: &App, regions: &mut Regions, canvas: &mut Canvas) {
    let Some(pane) = app.view.current_pane(&app.shared) else { return };
    let needed = u16::try_from(app.shared.sessions.inventory.rows().len() + AROUND_ROWS).unwrap_or(u16::MAX);
    let (region, layout) = match regions.detail.height {
        _ if regions.list.height.saturating_sub(needed) >= LOWEST_BELOW_LIST => {
            (&mut regions.list, Layout::vertical([Constraint::Length(needed), Constraint::Fill(1)]))
        }
        20.. => (&mut regions.detail, Layout::vertical([Constraint::Fill(1); 2])),
        _ => {
            let facts = Constraint::Length(NARROWEST_FACTS.max(regions.detail.width / 2));
            (&mut regions.detail, Layout::horizontal([facts, Constraint::Fill(1)]))
        }
    };
    let [rest, live] = layout.areas(*region);
    *region = rest;
    draw(app, pane, vec![Span::styled("live", app.theme.heading)], app.theme.border, live, canvas);
}

fn draw(app: &App, pane: &Pane, title: Vec<Span>, border: Style, area: Rect, canvas: &mut Canvas) {
    let state = [" ".into(), text::activity(&app.theme, pane.watch.activity)];
    let theme = Theme { border, ..app.theme.clone() };
    canvas.render(text::panel(&theme, title.into_iter().chain(state).collect()), area);
    let inside = area.inner(Margin::new(1, 1)).intersection(app.shared.area);
    let mut emulator = pane.screen.lock();
    let hidden = (last_used_row(&mut emulator) + 1).saturating_sub(inside.height);
    emulator.each_glyph(|at, glyph| {
        if let Some(y) = at.y.checked_sub(hidden) {
            canvas.glyph(inside, Position { y, ..at }, glyph);
        }
    });
}

pub fn draw_overview(app: &App, selected: PaneId, canvas: &mut Canvas) {
    let theme = &app.theme;
    let workspace = &app.view.workspace;
    let body = app.shared.body();
    canvas.clear(body);
    for (id, area) in workspace.overview_tiles(selected, body) {
        let Some((pane, tab)) = app.shared.sessions.pane(id).zip(workspace.tab_index_of(id)) else {
            continue;
        };
        let (border, style) =
            if id == selected { (theme.accent, theme.active_tab) } else { (theme.border, theme.heading) };
        let name = format!("{} {}", tab + 1, pane.name);
        let title = text::name(app, &name, style, pane.caution, area.width.saturating_sub(16));
        draw(app, pane, title, border, area, canvas);
    }
    let mut hints = hints(app, Context::Picker, &[(Submit, "go there"), (Cancel, "close")]);
    hints.insert(0, ("← ↓ ↑ →".to_owned(), "choose"));
    let hints = text::hints(theme, hints, body.width);
    let status = Rect { x: 1, y: body.bottom(), width: body.width.saturating_sub(1), height: 1 };
    canvas.clear(status);
    canvas.line(hints, status);
}
