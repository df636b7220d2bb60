//! Why a pane counts as waiting, working or anything else.

use ratatui::text::{Line, Span};

use super::{Canvas, Frame, text};
use crate::app::App;
use crate::model::brief_duration;
use crate::session::PaneId;

const WIDTH: u16 = 68;

pub fn draw(app: &App, pane: PaneId, canvas: &mut Canvas) {
    let Some(pane) = app.shared.sessions.pane(pane) else { return };
    let theme = &app.theme;
    let width = Frame::width(app, WIDTH);
    let lasted = brief_duration(app.shared.now.duration_since(pane.watch.since));
    let state = vec![text::activity(theme, pane.watch.activity), format!(" for {lasted}").into()];
    let mut lines = vec![Line::default(), state.into(), Line::default()];
    for (index, reason) in pane.watch.explain(&app.shared.sessions.agents.rules).iter().enumerate() {
        let indent = if index == 0 { "" } else { "  " };
        let pieces = text::wrap(reason, width.saturating_sub(2));
        lines.extend(pieces.iter().map(|piece| Line::from(format!("{indent}{piece}"))));
    }
    let title = pane.screen.lock().title().to_owned();
    let title = Span::raw(if title.is_empty() { "none".to_owned() } else { title });
    let title = vec![Span::styled("Its title: ", theme.muted), title];
    let advice = Line::styled("Add or replace rules under [agents.rules] in config.toml.", theme.muted);
    lines.extend([Line::default(), title.into(), advice]);
    Frame::new(app, &pane.reference(), vec![("esc".into(), "close")]).draw_lines(WIDTH, lines, canvas);
}
