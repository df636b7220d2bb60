//! What lies over the screen.

mod confirm;
mod explain;
mod fields;
mod form;
mod help;
mod inspect;
mod picker;
mod work;

use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::{Canvas, text};
use crate::app::App;
use crate::app::dialog::Dialog;
use crate::model::{clean, shorten};

/// The border, and a margin inside it.
const MARGIN: Margin = Margin::new(2, 1);
/// A corner, a dash and a space on either side.
const AROUND_TITLE: u16 = 6;

pub fn draw(app: &App, dialog: &Dialog, canvas: &mut Canvas) {
    match dialog {
        Dialog::Help { scrolled } => help::draw(app, *scrolled, canvas),
        Dialog::Confirm(confirmation) => confirm::draw(app, confirmation, canvas),
        Dialog::ConfirmSnapshot(order) => confirm::draw_snapshot(app, order, canvas),
        Dialog::Create(form) => form::draw_sandbox(app, form, canvas),
        Dialog::Account(form) => form::draw_account(app, form, canvas),
        Dialog::Overview { selected } => super::preview::draw_overview(app, *selected, canvas),
        Dialog::Explain(pane) => explain::draw(app, *pane, canvas),
        Dialog::Pick(picker) => picker::draw(app, picker, canvas),
        Dialog::Inspect(dialog) => inspect::draw(app, dialog, canvas),
        Dialog::Work(dialog) => work::draw(app, dialog, canvas),
        Dialog::Rename { name, .. } => {
            let hints = [("enter", "rename"), ("esc", "cancel")];
            let inside = Frame { title: "Name this tab", style: app.theme.accent, hints: &hints }.draw(
                app,
                (40, 1),
                canvas,
            );
            canvas.input(name, inside);
        }
    }
}

/// A field with a prompt before it, on the first row of `area`.
fn draw_field(app: &App, input: &Input, area: Rect, canvas: &mut Canvas) {
    canvas.line(Span::styled(">", app.theme.key), area);
    canvas.input(input, Rect { x: area.x + 2, width: area.width.saturating_sub(2), ..area });
}

struct Frame<'a> {
    title: &'a str,
    style: Style,
    hints: &'a [(&'a str, &'a str)],
}

impl Frame<'_> {
    /// How wide the inside will be, so that text can be wrapped before its height is asked for.
    fn width(app: &App, wanted: u16) -> u16 {
        wanted.min(app.body().width.saturating_sub(2 * MARGIN.horizontal))
    }

    /// Returns the inside, which is smaller than asked for if the screen is.
    fn draw(&self, app: &App, (width, height): (u16, usize), canvas: &mut Canvas) -> Rect {
        let height = u16::try_from(height).unwrap_or(u16::MAX).saturating_add(2 * MARGIN.vertical);
        let area = app
            .body()
            .centered(Constraint::Length(width + 2 * MARGIN.horizontal), Constraint::Length(height));
        let hints = text::hints(&app.theme, self.hints.iter().copied(), area.width.saturating_sub(5));
        let footer = Line::from_iter(
            [" ".into()].into_iter().chain(hints).chain([" ".into(), Span::styled("─", self.style)]),
        );
        let theme = crate::config::Theme { border: self.style, ..app.theme.clone() };
        let title = shorten(&clean(self.title), area.width.saturating_sub(AROUND_TITLE).into());
        let block = text::panel(&theme, vec![Span::styled(title, theme.heading)]);
        canvas.style(app.body(), theme.muted);
        canvas.clear(area);
        canvas.render(block.title_bottom(footer.style(Style::reset()).right_aligned()), area);
        area.inner(MARGIN)
    }
}
