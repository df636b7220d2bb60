//! The top row.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::Canvas;
use crate::app::App;
use crate::app::tab_bar::Badge;

pub fn draw(app: &App, canvas: &mut Canvas) {
    let theme = &app.theme;
    for label in app.tab_labels() {
        let broadcasts = app.workspace.current().is_some_and(|tab| tab.broadcasts);
        let style = match label.number {
            None => theme.muted,
            Some(number) if number != app.workspace.current_number() => Style::new(),
            Some(_) if broadcasts => theme.alarm,
            Some(_) => theme.active_tab,
        };
        let badge = match label.badge {
            None => Span::styled(" ", style),
            Some(Badge::Output) => Span::styled("•", theme.accent),
            Some(Badge::Down) => Span::styled("✗", theme.danger),
            Some(Badge::Bell) => Span::styled("!", theme.warning.patch(theme.heading)),
        };
        canvas.line(vec![Span::styled(&label.text, style), badge], Rect::new(label.x, 0, label.width(), 1));
    }
}
