//! The dashboard with nothing to list: what to press, and which logins were looked for.

use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::text::{Line, Span};

use super::{Canvas, text};
use crate::app::App;
use crate::app::action::Action;
use crate::config::Context;

pub fn draw(app: &App, area: Rect, canvas: &mut Canvas) {
    let theme = &app.theme;
    canvas.render(text::panel(theme, vec![Span::styled("sandbar", theme.heading)]), area);
    let feeds = app.inventory.feeds();
    let is_loading = feeds.iter().any(|feed| !feed.has_loaded);
    let headline = if is_loading { "Looking for sandboxes…" } else { "No sandboxes yet" };
    let mut lines = vec![Line::styled(headline, theme.heading), Line::default()];
    let steps = [
        (Action::New, "create one and open its shell"),
        (Action::Help, "see every key"),
        (Action::Quit, "quit"),
    ];
    for (action, words) in steps {
        let key = action.shortcut(&app.keymap, Context::Dashboard);
        lines.extend(
            key.map(|key| Line::from(vec![Span::styled(format!("{key}  "), theme.key), words.into()])),
        );
    }
    lines.push(Line::default());
    let accounts: Vec<_> = feeds.iter().map(|feed| feed.account.as_str()).collect();
    lines.push(Line::from(vec![Span::styled("Accounts: ", theme.muted), accounts.join(", ").into()]));
    for (provider, places) in &app.missing_logins {
        lines.push(Line::styled(format!("No {provider} login in {}", places.join(" or ")), theme.muted));
    }
    let width = lines.iter().map(Line::width).max().unwrap_or(0) as u16;
    let place = area
        .inner(Margin::new(2, 1))
        .centered(Constraint::Length(width), Constraint::Length(lines.len() as u16));
    canvas.lines(lines, place);
}
