//! Names each sandbox that a verb would touch, and what it would lose.

use ratatui::text::{Line, Span};

use super::{Canvas, Frame, hints, text};
use crate::app::App;
use crate::app::action::DialogAction::{No, SaveFirst, Yes};
use crate::app::dialogs::confirm::{Confirmation, SnapshotRequest};
use crate::config::Context;
use crate::model::plural;
use crate::ops::Rescue;
use crate::session::PaneId;
use crate::session::inventory::Row;

const WIDTH: u16 = 64;
const MAX_NAMED: u16 = 8;

pub fn draw(app: &App, confirmation: &Confirmation, canvas: &mut Canvas) {
    let theme = &app.theme;
    let Confirmation { verb, targets, skipped, rescues, .. } = confirmation;
    let rows_each = if rescues.is_empty() { 2 } else { 3 };
    let room = usize::from((app.shared.body().height.saturating_sub(6) / rows_each).clamp(1, MAX_NAMED));
    let interrupted = |row| confirmation.interrupted(row, &app.shared.sessions);
    let has_failed = |row: &Row| matches!(rescues.get(&row.key), Some(Some(Rescue { failure: Some(_), .. })));
    // Those with most to lose come first, so that a long list cannot hide them.
    let mut targets: Vec<_> = targets.iter().collect();
    targets.sort_by_key(|(row, consequence)| {
        (!has_failed(row), !consequence.may_lose_files(), interrupted(row).is_none(), &row.words)
    });
    let width = Frame::width(app, WIDTH);
    let mut lines = vec![Line::default()];
    for (row, consequence) in targets.iter().take(room) {
        let reference = format!("{}/{}", row.key.account, row.sandbox.name);
        let mut name = text::name(app, &reference, theme.heading, row.sandbox.caution, width);
        if let Some(pane) = interrupted(row) {
            name.extend([": its agent is ".into(), text::activity(theme, pane.watch.activity)]);
        }
        lines.push(name.into());
        let style = if consequence.may_lose_files() { theme.danger } else { theme.muted };
        lines.push(Span::styled(format!("  {consequence}"), style).into());
        match rescues.get(&row.key) {
            None => {}
            Some(None) => lines.push(Line::styled("  fetching its work…", theme.warning)),
            Some(Some(Rescue { failure, notes, has_unpulled_work })) => {
                lines.extend(
                    failure
                        .iter()
                        .flat_map(|it| text::wrap_indented(it, width, theme.danger.patch(theme.heading))),
                );
                if targets.len() == 1 {
                    lines.extend(
                        notes.iter().flat_map(|note| text::wrap_indented(note, width, theme.warning)),
                    );
                } else if *has_unpulled_work {
                    lines.push(Line::styled("  its work was never pulled, and is kept", theme.warning));
                }
            }
        }
    }
    let unnamed = &targets[room.min(targets.len())..];
    let losing = unnamed.iter().filter(|(_, consequence)| consequence.may_lose_files()).count();
    let more = format!("and {} more", unnamed.len());
    if losing > 0 {
        lines.push(Line::styled(format!("{more}; files are lost in {losing}"), theme.danger));
    } else if !unnamed.is_empty() {
        lines.push(more.into());
    }
    if *skipped > 0 {
        let others = plural(*skipped, "other is", "others are");
        lines.push(Line::styled(format!("{others} left alone: {verb} does not apply"), theme.muted));
    }
    if targets.iter().any(|(row, _)| app.files.is_copying(&row.key)) {
        lines.push(Line::styled("Files are still being copied.", theme.warning));
    }
    lines.push(Line::default());
    let word = verb.to_string();
    let sandboxes = plural(targets.len(), "sandbox", "sandboxes");
    let title = format!("{}{} {sandboxes}?", word[..1].to_uppercase(), &word[1..]);
    let style = if confirmation.loses_files() { theme.danger } else { theme.accent };
    let wanted = [(SaveFirst, "save files first"), (Yes, &word), (No, "cancel")];
    let hints = hints(app, Context::Confirm, &wanted[usize::from(!confirmation.can_save())..]);
    Frame { app, title: &title, style, hints }.draw_lines(WIDTH, lines, canvas);
}

pub fn draw_close(app: &App, pane: PaneId, canvas: &mut Canvas) {
    let theme = &app.theme;
    let mut lines = vec![Line::default()];
    if let Some(pane) = app.shared.sessions.pane(pane) {
        let name = Span::styled(pane.reference(), theme.heading);
        lines.push(vec![name, ": its agent is ".into(), text::activity(theme, pane.watch.activity)].into());
    }
    lines.extend([Line::styled("  closing the pane ends it", theme.danger), Line::default()]);
    let hints = hints(app, Context::Confirm, &[(Yes, "close"), (No, "cancel")]);
    Frame { app, title: "Close this pane?", style: theme.danger, hints }.draw_lines(WIDTH, lines, canvas);
}

pub fn draw_snapshot(app: &App, request: &SnapshotRequest, canvas: &mut Canvas) {
    let theme = &app.theme;
    let width = Frame::width(app, WIDTH);
    let what = format!("{}: {}", request.target.reference(), request.describe());
    let consequence = request.verb.check(&request.target.sandbox);
    let cost = consequence.map_or_else(|error| error.to_string(), |it| it.description.into());
    let mut lines = vec![Line::default()];
    lines.extend(text::wrap_styled(&what, width, theme.heading));
    lines.extend(text::wrap_styled(&cost, width, theme.danger));
    lines.push(Line::default());
    let hints = hints(app, Context::Confirm, &[(Yes, "yes"), (No, "cancel")]);
    Frame { app, title: "Go ahead?", style: theme.danger, hints }.draw_lines(WIDTH, lines, canvas);
}
