//! Pieces of text that several screens share.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};

use crate::app::App;
use crate::config::Theme;
use crate::model::{Deadline, State, clean, shorten};
use crate::session::attention::Activity;
use crate::session::expiry::{FIRST_WARNING, LAST_WARNING};
use crate::session::inventory::Row;

pub fn panel<'a>(theme: &Theme, title: Vec<Span<'a>>) -> Block<'a> {
    let padded = [Span::styled("─ ", theme.border)].into_iter().chain(title).chain([" ".into()]);
    // A title would inherit the border's style, which is usually dim.
    let title = padded.collect::<Line>().style(Style::reset());
    Block::bordered().border_type(BorderType::Rounded).border_style(theme.border).title(title)
}

pub fn fit(mut line: Line<'_>, width: u16) -> Line<'_> {
    let mut room = usize::from(width);
    if line.width() > room {
        for (index, span) in line.spans.iter_mut().enumerate() {
            if span.width() >= room {
                span.content = shorten(&format!("{} ", span.content), room).into();
                line.spans.truncate(index + 1);
                break;
            }
            room -= span.width();
        }
    }
    line
}

/// Breaks at spaces, and inside a word only if it is longer than a line.
pub fn wrap(text: &str, width: u16) -> Vec<String> {
    textwrap::wrap(text, usize::from(width.max(1))).into_iter().map(String::from).collect()
}

pub fn wrap_styled(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    wrap(text, width).into_iter().map(|line| Line::styled(line, style)).collect()
}

/// Below a line that it belongs to.
pub fn wrap_indented(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let lines = wrap(&clean(text), width.saturating_sub(2));
    lines.into_iter().map(|line| Line::styled(format!("  {line}"), style)).collect()
}

/// Such as `+42 −7`.
pub fn line_counts(theme: &Theme, added: u64, removed: u64) -> [Span<'static>; 2] {
    let count = |sign, count: u64, style| {
        let text = if count < 10_000 { format!("{sign}{count}") } else { format!("{sign}{}k", count / 1000) };
        Span::styled(text, if count == 0 { theme.muted } else { style })
    };
    [count("+", added, theme.good), count(" −", removed, theme.danger)]
}

/// Its lines, and an arrow if it has something that was never pulled. Empty for a sandbox with no copy.
pub fn work(app: &App, row: &Row) -> Line<'static> {
    let theme = &app.theme;
    let copies = &app.shared.sessions.copies;
    let Some(work) = copies.of(&row.key) else { return Line::default() };
    let mut line: Line = line_counts(theme, work.totals.added, work.totals.removed).into_iter().collect();
    line.extend(work.has_unpulled_work().then(|| Span::styled(" ↓", theme.key)));
    line.extend(copies.problem(&row.key).map(|_| Span::styled(" ✗", theme.danger)));
    line
}

/// As many whole hints as fit.
pub fn hints<'a>(
    theme: &Theme,
    hints: impl IntoIterator<Item = (impl Into<String>, &'a str)>,
    width: u16,
) -> Line<'a> {
    let mut line = Line::default();
    for (key, word) in hints {
        let gap = if line.spans.is_empty() { "" } else { "  " };
        let hint = [gap.into(), Span::styled(key.into(), theme.key), " ".into(), word.into()];
        if line.width() + hint.iter().map(Span::width).sum::<usize>() > usize::from(width) {
            break;
        }
        line.spans.extend(hint);
    }
    line
}

/// The shapes differ too, so that no state depends on colour.
pub fn state(app: &App, row: &Row) -> Span<'static> {
    let theme = &app.theme;
    if let Some(verb) = app.shared.sessions.inventory.pending(&row.key) {
        return Span::styled(format!("◐ {}", verb.ongoing()), theme.warning);
    }
    let state = &row.sandbox.state;
    let (symbol, style) = match state {
        State::Running => ('●', theme.good),
        State::Paused => ('‖', theme.warning),
        State::Failed => ('✗', theme.danger),
        State::Unknown(_) => ('?', theme.muted),
        _ if state.is_transitional() => ('◐', theme.warning),
        _ => ('○', theme.muted),
    };
    Span::styled(format!("{symbol} {}", state.as_str()), style)
}

pub fn activity(theme: &Theme, activity: Activity) -> Span<'static> {
    let (symbol, style) = match activity {
        Activity::Waiting => ("◆ ", theme.warning.patch(theme.heading)),
        Activity::Failed => ("✗ ", theme.danger.patch(theme.heading)),
        Activity::Done => ("✓ ", theme.accent.patch(theme.heading)),
        Activity::Working => ("● ", theme.good),
        Activity::Quiet => ("○ ", Style::new()),
        Activity::NotWatched => ("", theme.muted),
    };
    Span::styled(format!("{symbol}{activity}"), style)
}

pub fn deadline(app: &App, deadline: Deadline) -> Span<'static> {
    let style = match deadline.at.duration_since(app.shared.now) {
        left if left <= LAST_WARNING => app.theme.danger,
        left if left <= FIRST_WARNING => app.theme.warning,
        _ => Style::new(),
    };
    Span::styled(deadline.describe(app.shared.now), style)
}

/// The name is shortened first, so that a long one cannot push its caution out of sight.
pub fn name(app: &App, name: &str, style: Style, caution: Option<&str>, width: u16) -> Vec<Span<'static>> {
    let caution = caution.map(|it| Span::styled(format!(" ({it})"), app.theme.warning)).unwrap_or_default();
    let room = usize::from(width).saturating_sub(caution.width()).max(2);
    vec![Span::styled(shorten(name, room), style), caution]
}
