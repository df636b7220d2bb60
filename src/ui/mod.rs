//! Drawing. It reads the app's state and changes none of it.

mod canvas;
mod columns;
mod detail;
mod dialogs;
mod excerpt;
mod findings;
mod list;
mod pane;
mod patch;
mod preview;
mod status;
mod tab;
mod tab_bar;
#[cfg(test)]
mod tests;
mod text;
mod welcome;

pub use canvas::{Canvas, Cursor, Decoration};
pub use patch::Patch;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::app::App;
use crate::app::regions::Regions;

pub fn draw(app: &App, canvas: &mut Canvas) {
    canvas.reset(app.shared.area);
    let body = app.shared.body();
    tab_bar::draw(app, canvas);
    match app.view.workspace.current() {
        Some(current) => tab::draw(app, current, canvas),
        None => draw_dashboard(app, canvas),
    }
    dialogs::draw_all(app, canvas);
    // Last, since a long problem rises over whatever is above it.
    let status_row = Rect { y: body.bottom(), height: app.shared.area.bottom() - body.bottom(), ..body };
    status::draw(app, status_row, canvas);
}

fn draw_dashboard(app: &App, canvas: &mut Canvas) {
    let problems: Vec<_> = app.shared.sessions.inventory.problems().collect();
    let regions = Regions::of(&app.shared);
    if app.shared.sessions.inventory.is_empty() && app.view.answering.is_none() {
        welcome::draw(app, regions.list.union(regions.panel), canvas);
    } else {
        list::draw(app, &regions, canvas);
        match app.view.previewed(&app.shared) {
            Some(pane) => preview::draw_live(app, pane, regions.panel, canvas),
            None => detail::draw(app, regions.panel, canvas),
        }
    }
    for (problem, row) in problems.iter().zip(regions.problems.rows()) {
        canvas.line(Line::styled(format!(" ✗ {problem}"), app.theme.danger), row);
    }
}
