//! The top row.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Canvas;
use crate::app::App;
use crate::app::tabs::tab_bar::{Badge, Indicator};

pub fn draw(app: &App, canvas: &mut Canvas) {
    let theme = &app.theme;
    for label in app.view.workspace.tab_labels(&app.shared) {
        let broadcasts = app.view.workspace.current().is_some_and(|tab| tab.broadcasts);
        let style = match label.number {
            None => theme.muted,
            Some(number) if number != app.view.workspace.current_number() => Style::new(),
            Some(_) if broadcasts => theme.alarm,
            Some(_) => theme.active_tab,
        };
        let badge = match label.badge {
            None => Span::styled(" ", style),
            Some(Badge::Output) => Span::styled("·", theme.accent),
            Some(Badge::Down) => Span::styled("✗", theme.danger),
            Some(Badge::Working) => Span::styled("●", theme.good),
            Some(Badge::Done) => Span::styled("✓", theme.accent.patch(theme.heading)),
            Some(Badge::Failed) => Span::styled("✗", theme.danger.patch(theme.heading)),
            Some(Badge::Waiting) => Span::styled("◆", theme.warning.patch(theme.heading)),
        };
        canvas.line(vec![Span::styled(&label.text, style), badge], Rect::new(label.x, 0, label.width(), 1));
    }
    let span = |(indicator, text)| match indicator {
        Indicator::ReadOnly => Span::styled(text, theme.selected),
        Indicator::Expiring => Span::styled(text, theme.warning),
        Indicator::Done => Span::styled(text, theme.accent),
        Indicator::Failed => Span::styled(text, theme.danger),
        Indicator::Waiting => Span::styled(text, theme.search_match.patch(theme.heading)),
    };
    let line: Line = app.view.workspace.indicators(&app.shared).into_iter().map(span).collect();
    let width = app.shared.area.width.min(line.width() as u16);
    let place = Rect::new(app.shared.area.width - width, 0, width, 1);
    canvas.clear(place);
    canvas.line(line, place);
}
