//! How a command fared in each sandbox, above what it printed in the selected one.

use ratatui::layout::{Constraint, Layout};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{Canvas, fill, hint, hints};
use crate::app::App;
use crate::app::action::DialogAction::{Background, Cancel, ScrollUp};
use crate::app::action::{Action, Direction, Motion};
use crate::config::Context;
use crate::model::{clean, shorten};
use crate::ops::CommandOutcome;

pub fn draw(app: &App, canvas: &mut Canvas) {
    let Some(run) = &app.commands.run else { return };
    let theme = &app.theme;
    let wanted = match run.unfinished() {
        0 => [(ScrollUp, "scroll"), (Cancel, "close")],
        _ => [(Cancel, "interrupt"), (Background, "go on in the background")],
    };
    let steps = [Direction::Down, Direction::Up].map(|direction| Action::Move(Motion::Step(direction)));
    let choose = hint(app, Context::Dashboard, &steps, "choose");
    let hints = choose.into_iter().chain(hints(app, Context::Progress, &wanted)).collect();
    let inside = fill(app, &format!("$ {}", run.command), hints, canvas);
    let rows = Constraint::Length(run.results.len().min(usize::from(inside.height / 2).max(1)) as u16);
    let [list, rule, output] =
        Layout::vertical([rows, Constraint::Length(1), Constraint::Fill(1)]).areas(inside);

    let widest = run.results.iter().map(|result| result.reference.width()).max().unwrap_or(0);
    let name_width = widest.min(usize::from(list.width / 2));
    let hidden = (run.selected + 1).saturating_sub(list.height.into());
    for ((index, result), row) in run.results.iter().enumerate().skip(hidden).zip(list.rows()) {
        let outcome = match &result.outcome {
            None => Span::styled("◐ running", theme.warning),
            Some(outcome @ CommandOutcome::Exited(0)) => Span::styled(format!("✓ {outcome}"), theme.good),
            Some(outcome) => Span::styled(format!("✗ {}", clean(&outcome.to_string())), theme.danger),
        };
        let pointer = if index == run.selected { '▸' } else { ' ' };
        let name = shorten(&result.reference, name_width);
        let name = format!("{pointer} {name}{}", " ".repeat(name_width + 2 - name.width()));
        let last = result.lines.last().map(|line| Span::styled(format!("  {line}"), theme.muted));
        canvas.line(vec![name.into(), outcome, last.unwrap_or_default()], row);
        if index == run.selected {
            canvas.style(row, Style::reset().patch(theme.selected));
        }
    }

    let summary = format!("── {} ", run.summary());
    let dashes = "─".repeat(usize::from(rule.width).saturating_sub(summary.width()));
    canvas.line(Span::styled(summary + &dashes, theme.muted), rule);
    let Some(result) = run.results.get(run.selected) else { return };
    if result.lines.is_empty() {
        canvas.line(Span::styled("It has printed nothing.", theme.muted), output);
    }
    let first = result.lines.len().saturating_sub(usize::from(output.height) + run.scrolled);
    canvas.lines(result.lines[first..].iter().map(|line| Line::from(line.as_str())), output);
}
