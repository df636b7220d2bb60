//! Names each sandbox that a verb would touch, and what it would lose.

use ratatui::text::{Line, Span};

use super::{Canvas, Frame, hints, text};
use crate::app::App;
use crate::app::action::DialogAction::{No, SaveFirst, Yes};
use crate::app::dialogs::confirm::{Confirmation, SnapshotRequest};
use crate::config::Context;
use crate::model::plural;

const WIDTH: u16 = 64;
/// Two rows each.
const MOST_NAMED: u16 = 8;

pub fn draw(app: &App, confirmation: &Confirmation, canvas: &mut Canvas) {
    let theme = &app.theme;
    let Confirmation { verb, targets, skipped } = confirmation;
    let room = usize::from((app.shared.body().height.saturating_sub(6) / 2).clamp(1, MOST_NAMED));
    // Those with most to lose come first, so that a long list cannot hide them.
    let mut targets: Vec<_> = targets.into_iter().collect();
    targets.sort_by_key(|(row, consequence)| (!consequence.may_lose_files(), &row.words));
    let mut lines = vec![Line::default()];
    for (row, consequence) in targets.iter().take(room) {
        let reference = format!("{}/{}", row.key.account, row.sandbox.name);
        lines.push(
            text::name(theme, &reference, theme.heading, row.sandbox.caution, Frame::width(app, WIDTH))
                .into(),
        );
        let style = if consequence.may_lose_files() { theme.danger } else { theme.muted };
        lines.push(Span::styled(format!("  {consequence}"), style).into());
    }
    let unnamed = &targets[room.min(targets.len())..];
    match unnamed.iter().filter(|(_, consequence)| consequence.may_lose_files()).count() {
        _ if unnamed.is_empty() => {}
        0 => lines.push(format!("and {} more", unnamed.len()).into()),
        losing => lines.push(Line::styled(
            format!("and {} more; files are lost in {losing}", unnamed.len()),
            theme.danger,
        )),
    }
    if *skipped > 0 {
        lines.push(Line::styled(
            format!("{} left alone: {verb} does not apply", plural(*skipped, "other is", "others are")),
            theme.muted,
        ));
    }
    if targets.iter().any(|(row, _)| app.files.is_copying(&row.key)) {
        lines.push(Line::styled("Files are still being copied.", theme.warning));
    }
    lines.push(Line::default());
    let word = verb.to_string();
    let title = format!(
        "{}{} {}?",
        word[..1].to_uppercase(),
        &word[1..],
        plural(targets.len(), "sandbox", "sandboxes")
    );
    let style = if confirmation.loses_files() { theme.danger } else { theme.accent };
    let wanted = [(SaveFirst, "save files first"), (Yes, &word), (No, "cancel")];
    let hints = hints(app, Context::Confirm, &wanted[usize::from(!confirmation.can_save())..]);
    let inside = Frame { title: &title, style, hints }.draw(app, (WIDTH, lines.len()), canvas);
    canvas.lines(lines, inside);
}

pub fn draw_snapshot(app: &App, request: &SnapshotRequest, canvas: &mut Canvas) {
    let theme = &app.theme;
    let width = Frame::width(app, WIDTH);
    let what = format!("{}: {}", request.target.reference(), request.describe());
    let cost = request
        .verb
        .check(&request.target.sandbox)
        .map_or_else(|error| error.to_string(), |it| it.description.into());
    let wrap = |words: &str, style| {
        text::wrap(words, width).into_iter().map(|it| Line::styled(it, style)).collect::<Vec<_>>()
    };
    let lines = [vec![Line::default()], wrap(&what, theme.heading), wrap(&cost, theme.danger)].concat();
    let frame = Frame {
        title: "Go ahead?",
        style: theme.danger,
        hints: hints(app, Context::Confirm, &[(Yes, "yes"), (No, "cancel")]),
    };
    let inside = frame.draw(app, (WIDTH, lines.len() + 1), canvas);
    canvas.lines(lines, inside);
}
