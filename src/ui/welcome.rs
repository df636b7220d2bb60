//! The dashboard with nothing to list: what to press, and which logins were looked for.

use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::text::{Line, Span};

use super::{Canvas, text};
use crate::app::App;
use crate::app::action::{Action, WorkAction};
use crate::config::Context;

pub fn draw(app: &App, area: Rect, canvas: &mut Canvas) {
    let theme = &app.theme;
    canvas.render(text::panel(theme, vec![Span::styled("sandbar", theme.heading)]), area);
    let statuses = app.shared.sessions.inventory.accounts();
    let is_loading = statuses.iter().any(|status| !status.has_loaded);
    let headline = if is_loading { "Looking for sandboxes…" } else { "No sandboxes yet" };
    let mut lines = vec![Line::styled(headline, theme.heading), Line::default()];
    let is_in_repository = app.tasks.repository.is_some();
    let steps = [
        (
            Action::New,
            if is_in_repository {
                "give an agent a task in this repository"
            } else {
                "create one and open its shell"
            },
        ),
        (Action::NewSandbox, "create a plain sandbox"),
        (Action::Work(WorkAction::ListRescued), "review the work of sandboxes that are gone"),
        (Action::AddAccount, "add a provider's account"),
        (Action::Help, "see every key"),
        (Action::Quit, "quit"),
    ];
    let is_offered = |action| app.check(action).is_ok() && (is_in_repository || action != Action::NewSandbox);
    for (action, words) in steps.into_iter().filter(|(action, _)| is_offered(*action)) {
        if let Some(key) = action.shortcut(&app.shared.keymap, Context::Dashboard) {
            lines.push(Line::from(vec![Span::styled(format!("{key}  "), theme.key), words.into()]));
        }
    }
    lines.push(Line::default());
    let accounts: Vec<_> = statuses.iter().map(|status| status.account.as_str()).collect();
    lines.push(Line::from(vec![Span::styled("Accounts: ", theme.muted), accounts.join(", ").into()]));
    let inside = area.inner(Margin::new(2, 1));
    let places = |(provider, places): &(&str, Vec<String>)| format!("  {provider:<12} {}", places.join(", "));
    let logins = &app.shared.sessions.inventory.missing_logins;
    let mut missing: Vec<_> = logins.iter().map(places).collect();
    if lines.len() + missing.len() >= usize::from(inside.height) {
        let providers: Vec<_> = logins.iter().map(|(provider, _)| *provider).collect();
        missing = text::wrap(&format!("{}; `sandbar doctor` says where", providers.join(", ")), inside.width);
    }
    if !logins.is_empty() {
        lines.push(Line::styled("Logins looked for and not found:", theme.muted));
        lines.extend(missing.into_iter().map(|line| Line::styled(line, theme.muted)));
    }
    let width = lines.iter().map(Line::width).max().unwrap_or(0) as u16;
    let place = inside.centered(Constraint::Length(width), Constraint::Length(lines.len() as u16));
    canvas.lines(lines, place);
}
