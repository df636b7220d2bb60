//! A pane in a box smaller than itself: under the list, and in the overview.

use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::Span;
use ratatui::widgets::Borders;

use super::dialogs::hints;
use super::excerpt::{self, Wanted};
use super::{Canvas, Cursor, text};
use crate::app::App;
use crate::app::action::DialogAction::{Cancel, Submit};
use crate::config::{Context, Theme};
use crate::model::clean;
use crate::session::{Pane, PaneId};

/// It has no sides, so that a pane as wide as the window fits.
pub fn draw_live(app: &App, pane: &Pane, area: Rect, canvas: &mut Canvas) {
    let theme = &app.theme;
    let is_answering = app.view.answering.is_some();
    let findings = &app.inspector.findings;
    let endpoints =
        findings.endpoints.iter().flatten().flatten().filter(|_| app.inspector.is_about(&pane.key));
    let ports = endpoints.map(|endpoint| Span::styled(format!(":{}", endpoint.port), theme.accent));
    let state = match app.shared.banner(pane) {
        Some(banner) => Span::styled(clean(&banner.reason), theme.warning),
        None => text::activity(theme, pane.watch.activity),
    };
    let notes = [state].into_iter().chain(pane.watch.app().map(|app| Span::raw(app.to_owned()))).chain(ports);
    let mut title = text::name(app, &pane.name, theme.heading, pane.caution, area.width / 2);
    title.extend(notes.flat_map(|note| [Span::styled(" · ", theme.muted), note]));
    let border = if is_answering { theme.accent } else { theme.border };
    canvas.render(text::panel(&Theme { border, ..theme.clone() }, title).borders(Borders::TOP), area);
    let inside = Rect { y: area.y + area.height.min(1), height: area.height.saturating_sub(1), ..area };
    let cursor = draw_excerpt(pane, is_answering, inside, canvas);
    if is_answering {
        canvas.cursor = cursor;
    }
}

/// Returns its cursor, if that is in view.
fn draw_excerpt(pane: &Pane, is_typed_into: bool, area: Rect, canvas: &mut Canvas) -> Option<Cursor> {
    let wanted = match (pane.watch.asks(), is_typed_into) {
        (true, _) => Wanted::Question,
        (_, true) => Wanted::End,
        _ => Wanted::Answer,
    };
    let mut emulator = pane.screen.lock();
    let pieces = excerpt::choose(&emulator.rows(), wanted, area.width, area.height);
    for (piece, y) in pieces.iter().zip(0..) {
        emulator.each_glyph_in(piece.row..piece.row + 1, |at, glyph| {
            if piece.columns.contains(&at.x) {
                canvas.glyph(area, Position::new(at.x - piece.columns.start, y), glyph);
            }
        });
    }
    let (at, is_visible) = emulator.cursor();
    let y = pieces.iter().rposition(|piece| piece.row == at.y && piece.columns.start <= at.x)?;
    let position = Position::new(area.x + at.x - pieces[y].columns.start, area.y + y as u16);
    area.contains(position).then_some(Cursor { position, shape: emulator.modes().cursor_shape, is_visible })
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
        let mut title = text::name(app, &name, style, pane.caution, area.width.saturating_sub(16));
        title.extend([" ".into(), text::activity(theme, pane.watch.activity)]);
        canvas.render(text::panel(&Theme { border, ..theme.clone() }, title), area);
        draw_excerpt(pane, false, area.inner(Margin::new(1, 1)).intersection(app.shared.area), canvas);
    }
    let mut hints = hints(app, Context::Picker, &[(Submit, "go there"), (Cancel, "close")]);
    hints.insert(0, ("← ↓ ↑ →".to_owned(), "choose"));
    let hints = text::hints(theme, hints, body.width);
    let status = Rect { x: 1, y: body.bottom(), width: body.width.saturating_sub(1), height: 1 };
    canvas.clear(status);
    canvas.line(hints, status);
}
