//! The selected sandbox: its facts, its endpoints, and what each verb would cost.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Canvas, findings, text};
use crate::app::App;
use crate::model::{Fact, Verb, brief_duration, clean};
use crate::session::inventory::Row;

const LABEL_WIDTH: u16 = 11;

pub struct Entry {
    label: String,
    value: String,
    style: Style,
}

impl Entry {
    pub fn new(label: impl ToString, value: impl ToString, style: Style) -> Self {
        Self { label: label.to_string(), value: value.to_string(), style }
    }
}

pub fn draw(app: &App, area: Rect, canvas: &mut Canvas) {
    let theme = &app.theme;
    let Some(row) = app.view.table.selected() else {
        return canvas.render(text::panel(theme, vec![Span::styled("no selection", theme.muted)]), area);
    };
    let sandbox = &row.sandbox;
    let title = text::name(app, &sandbox.name, theme.heading, sandbox.caution, area.width.saturating_sub(6));
    canvas.render(text::panel(theme, title), area);
    let inside = area.inner(Margin::new(2, 1));
    // The most urgent first, since a low panel cuts off the rest.
    let sections = [
        findings::endpoints(app, row),
        work(app, row),
        consequences(app, row),
        findings::usage(app, row),
        facts(app, row),
        findings::settings(app),
    ];
    let spacious = lines(app, row, &sections, Some(inside.width.saturating_sub(LABEL_WIDTH)));
    let fits = spacious.len() <= usize::from(inside.height);
    canvas.lines(if fits { spacious } else { lines(app, row, &sections, None) }, inside);
}

/// With a width, values are wrapped and sections set apart.
fn lines<'a>(app: &App, row: &'a Row, sections: &'a [Vec<Entry>], width: Option<u16>) -> Vec<Line<'a>> {
    let mut lines = vec![summary(app, row)];
    for section in sections.iter().filter(|section| !section.is_empty()) {
        lines.extend(width.map(|_| Line::default()));
        for Entry { label, value, style } in section {
            let pieces = width.map_or_else(|| vec![value.clone()], |width| text::wrap(value, width));
            for (index, piece) in pieces.into_iter().enumerate() {
                let label = format!("{:1$}", if index == 0 { label } else { "" }, LABEL_WIDTH.into());
                lines.push(vec![Span::styled(label, app.theme.muted), Span::styled(piece, *style)].into());
            }
        }
    }
    lines
}

fn summary<'a>(app: &App, row: &'a Row) -> Line<'a> {
    let sandbox = &row.sandbox;
    let provider = app.shared.sessions.inventory.accounts()[row.account_index].provider;
    let host = sandbox.backend.as_ref().map_or(provider.to_owned(), |it| format!("{provider} on {it}"));
    let image = sandbox.image.as_deref().map(Span::from);
    let deadline = sandbox.deadline.map(|it| text::deadline(app, it));
    let parts = [Some(host.into()), image, deadline].into_iter().flatten();
    let parts = parts.flat_map(|part| [Span::styled(" · ", app.theme.muted), part]);
    [text::state(app, row)].into_iter().chain(parts).collect()
}

fn work(app: &App, row: &Row) -> Vec<Entry> {
    let copies = &app.shared.sessions.copies;
    let Some(work) = copies.of(&row.key) else { return Vec::new() };
    let age = brief_duration(app.shared.now.duration_since(work.fetched_at));
    let pulled = if work.has_unpulled_work() { ", not pulled" } else { "" };
    let mut entries = vec![
        Entry::new("copy of", clean(&work.worktree().to_string_lossy()), Style::new()),
        Entry::new("work", format!("{}{pulled}, as of {age} ago", work.summary()), Style::new()),
    ];
    entries.extend(copies.problem(&row.key).map(|it| Entry::new("rescue", clean(it), app.theme.danger)));
    entries
}

fn consequences(app: &App, row: &Row) -> Vec<Entry> {
    let entry = |verb: Verb| {
        let consequence = verb.check(&row.sandbox).ok()?;
        if verb == Verb::Resume && !consequence.may_lose_files() {
            return None;
        }
        // That a delete loses files surprises nobody.
        let is_surprising = consequence.may_lose_files() && verb != Verb::Delete;
        let style = if is_surprising { app.theme.warning } else { Style::new() };
        Some(Entry::new(format!("on {verb}"), consequence, style))
    };
    let verbs = [Verb::Resume, Verb::Pause, Verb::Stop, Verb::Archive, Verb::Recover, Verb::Delete];
    verbs.into_iter().filter_map(entry).collect()
}

fn facts(app: &App, row: &Row) -> Vec<Entry> {
    let sandbox = &row.sandbox;
    let mut entries = Vec::new();
    entries.extend(sandbox.state.own_word().map(|word| Entry::new("state", word, Style::new())));
    let status = &app.shared.sessions.inventory.accounts()[row.account_index];
    let labels: Vec<_> = sandbox.labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let general = Fact::known([
        ("size", Some(sandbox.resources.describe())),
        ("cost", status.rates.per_hour(sandbox).map(|cost| format!("estimate {cost:.2}/h, from your rates"))),
        ("labels", Some(labels.join(", "))),
        ("list", status.caveat.map(String::from)),
    ]);
    let facts = general.iter().chain(&sandbox.facts);
    entries.extend(facts.map(|fact| Entry::new(fact.label, &fact.value, Style::new())));
    if sandbox.capabilities.shells.is_none() {
        entries.push(Entry::new("shell", "sandbar cannot open one here", app.theme.muted));
    }
    entries.push(Entry::new("id", clean(&sandbox.id), Style::new()));
    entries
}
