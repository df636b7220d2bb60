//! A tab: its panes, the lines between them, and a banner on each that takes no keys.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::symbols::merge::MergeStrategy;
use ratatui::text::{Line, Span};

use super::{Canvas, pane, text};
use crate::app::App;
use crate::app::action::{Action, TabAction};
use crate::app::tabs::{Tab, Tile};
use crate::config::Context;
use crate::model::clean;
use crate::session::Pane;
use crate::terminal::link::Link;

pub fn draw(app: &App, tab: &Tab, canvas: &mut Canvas) {
    let tiles = tab.visible_tiles(app.shared.body());
    for &tile in &tiles {
        let Some(pane) = app.shared.sessions.pane(tile.pane) else { continue };
        let cursor = pane::draw(app, pane, tile.content, 0..tile.content.height, canvas);
        let has_banner =
            app.view.workspace.scroll(pane.id).is_none() && draw_banner(app, pane, tile.content, canvas);
        if pane.id == tab.focus && !has_banner {
            canvas.cursor = cursor;
        }
        draw_frame(app, tab, pane, tile, canvas);
    }
    join_frames(&tiles, canvas);
}

fn draw_frame(app: &App, tab: &Tab, pane: &Pane, Tile { area, content, .. }: Tile, canvas: &mut Canvas) {
    let theme = &app.theme;
    for row in (Rect { x: content.right(), width: area.right() - content.right(), ..area }).rows() {
        canvas.line(Span::styled("│", theme.border), row);
    }
    let (line_style, name_style) = match (tab.broadcasts, pane.id == tab.focus) {
        (true, _) => (theme.danger, theme.alarm),
        (false, true) => (theme.accent, theme.accent.patch(theme.heading)),
        (false, false) => (theme.border, Style::new()),
    };
    let row = Rect { width: content.width, height: content.y - area.y, ..area };
    canvas.line(Span::styled("─".repeat(row.width.into()), line_style), row);
    let title = pane.screen.lock().title().to_owned();
    let mut spans = vec![Span::styled(if pane.id == tab.focus { "─▸" } else { "─ " }, line_style)];
    spans.extend(text::name(app, &pane.name, name_style, pane.caution, row.width.saturating_sub(4)));
    spans.extend((!title.is_empty()).then(|| Span::styled(format!(" {title}"), theme.muted)));
    spans.push(" ".into());
    let title = text::fit(spans.into(), row.width.saturating_sub(1));
    let place = Rect { width: title.width() as u16, ..row };
    canvas.clear(place);
    canvas.line(title, place);
}

/// Turns the places where a title row meets a border into junctions.
fn join_frames(tiles: &[Tile], canvas: &mut Canvas) {
    let is_content = |x, y| tiles.iter().any(|tile| tile.content.contains((x, y).into()));
    let mut merge = |x, y, symbol| {
        let cell = canvas.buffer.cell_mut((x, y)).filter(|_| !is_content(x, y));
        if let Some(cell) = cell.filter(|cell| cell.symbol().starts_with(|it| ('─'..='╿').contains(&it)))
        {
            cell.merge_symbol(symbol, MergeStrategy::Exact);
        }
    };
    let framed = tiles.iter().filter(|tile| tile.area != tile.content && !tile.area.is_empty());
    for Tile { area, content, .. } in framed {
        merge(content.right(), area.y, "╴");
        if let Some(x) = area.x.checked_sub(1) {
            merge(x, area.y, "╶");
        }
    }
    // A border starts at its pane's title, unless another comes down to meet it.
    for Tile { area, content, .. } in tiles {
        let x = content.right();
        let continues = tiles.iter().any(|above| above.area.bottom() == area.y && above.content.right() == x);
        let cell = canvas.buffer.cell_mut((x, area.y));
        if let Some(cell) = cell.filter(|cell| !continues && cell.symbol() == "┼") {
            cell.set_symbol("┬");
        }
    }
}

/// Returns whether there is one. It lies at the bottom, or at the top if it would hide the last output.
fn draw_banner(app: &App, pane: &Pane, area: Rect, canvas: &mut Canvas) -> bool {
    let theme = &app.theme;
    let (reason, remedy, style) = match app.shared.banner(pane) {
        Some(outage) => (clean(&outage.reason), outage.remedy, theme.warning),
        None if pane.link != Link::Connecting => return false,
        None => (format!("connecting to {}…", pane.reference()), None, theme.muted),
    };
    let enter = remedy.map(|remedy| ("enter".to_owned(), remedy));
    let close = Action::Tab(TabAction::ClosePane).shortcut(&app.shared.keymap, Context::Prefixed);
    let hints = text::hints(theme, enter.into_iter().chain(close.map(|keys| (keys, "close"))), area.width);
    let padded = |piece: String| Line::from(Span::styled(format!(" {piece} "), style.patch(theme.selected)));
    let mut lines: Vec<_> =
        text::wrap(&reason, area.width.saturating_sub(2)).into_iter().map(padded).collect();
    match lines.last_mut() {
        Some(last) if last.width() + hints.width() < usize::from(area.width) => {
            last.extend([" ".into()].into_iter().chain(hints))
        }
        _ => lines.push(hints),
    }
    let height = area.height.min(lines.len() as u16);
    let is_in_the_way = pane.screen.lock().cursor().0.y >= area.height - height;
    let place = Rect { y: if is_in_the_way { area.y } else { area.bottom() - height }, height, ..area };
    canvas.clear(place);
    canvas.lines(lines, place);
    true
}
