//! A pane in a box smaller than itself: the bottom left of what it shows.

use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Canvas, text};
use crate::app::App;
use crate::app::workspace::{Pane, PaneId};
use crate::config::Theme;

pub fn draw(app: &App, pane: &Pane, title: Vec<Span>, border: Style, area: Rect, canvas: &mut Canvas) {
    let state = [" ".into(), text::activity(&app.theme, pane.watch.activity)];
    let theme = Theme { border, ..app.theme.clone() };
    canvas.render(text::panel(&theme, title.into_iter().chain(state).collect()), area);
    let (inside, mut emulator) = (area.inner(Margin::new(1, 1)).intersection(app.area), pane.screen.lock());
    let mut last_row = 0;
    emulator.each_glyph(|at, glyph| last_row = if glyph.text == " " { last_row } else { at.y });
    let hidden = (last_row + 1).saturating_sub(inside.height);
    emulator.each_glyph(|at, glyph| {
        at.y.checked_sub(hidden).into_iter().for_each(|y| canvas.glyph(inside, Position { y, ..at }, glyph));
    });
}

pub fn draw_overview(app: &App, selected: PaneId, canvas: &mut Canvas) {
    let theme = &app.theme;
    canvas.clear(app.body());
    for (id, area) in app.overview_tiles(selected) {
        let Some((pane, tab)) = app.workspace.pane(id).zip(app.workspace.tab_index_of(id)) else { continue };
        let (border, style) =
            if id == selected { (theme.accent, theme.active_tab) } else { (theme.border, theme.heading) };
        let title = text::name(
            theme,
            &format!("{} {}", tab + 1, pane.name),
            style,
            pane.caution,
            area.width.saturating_sub(16),
        );
        draw(app, pane, title, border, area, canvas);
    }
    let hints =
        text::hints(theme, [("← ↓ ↑ →", "choose"), ("enter", "go there"), ("esc", "close")], app.area.width);
    let status = Rect { x: 1, y: app.body().bottom(), width: app.area.width.saturating_sub(1), height: 1 };
    canvas.clear(status);
    canvas.line(hints, status);
}
