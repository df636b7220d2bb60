//! What lies over the screen.

mod browser;
mod changes;
mod confirm;
mod explain;
mod fields;
mod form;
mod help;
mod log;
mod picker;
mod results;
mod task_form;
mod transfer;

use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::{Canvas, text};
use crate::app::App;
use crate::app::action::Action;
use crate::app::action::DialogAction::{self, Cancel, Submit};
use crate::app::dialogs::Dialog;
use crate::app::dialogs::line_search::LineSearch;
use crate::config::{Context, Theme};
use crate::model::{clean, shorten};

/// The border, and a margin inside it.
const MARGIN: Margin = Margin::new(2, 1);
/// A corner, a dash and a space on either side.
const AROUND_TITLE: u16 = 6;

/// A key as text, and a word for what it does.
type Hint<'a> = (String, &'a str);

/// Of those below the top, only the browser is drawn, which is larger than what lies over it.
pub fn draw_all(app: &App, canvas: &mut Canvas) {
    let Some((top, below)) = app.view.dialogs.all().split_last() else { return };
    canvas.cursor = None;
    for dialog in below.iter().filter(|dialog| matches!(dialog, Dialog::Browser(_))).chain([top]) {
        draw(app, dialog, canvas);
    }
}

fn draw(app: &App, dialog: &Dialog, canvas: &mut Canvas) {
    match dialog {
        Dialog::Help(help) => help::draw(app, help, canvas),
        Dialog::Confirm(confirmation) => confirm::draw(app, confirmation, canvas),
        Dialog::ConfirmClose(pane) => confirm::draw_close(app, *pane, canvas),
        Dialog::ConfirmSnapshot(request) => confirm::draw_snapshot(app, request, canvas),
        Dialog::Create(form) => form::draw_sandbox(app, form, canvas),
        Dialog::Task(form) => task_form::draw(app, form, canvas),
        Dialog::Changes(view) => changes::draw(app, view, canvas),
        Dialog::Account(form) => form::draw_account(app, form, canvas),
        Dialog::Overview(selected) => super::preview::draw_overview(app, *selected, canvas),
        Dialog::Explain(pane) => explain::draw(app, *pane, canvas),
        Dialog::Pick(picker) => picker::draw(app, picker, canvas),
        Dialog::Port(prompt) => picker::draw_ports(app, prompt, canvas),
        Dialog::Log(view) => log::draw(app, view, canvas),
        Dialog::Browser(browser) => browser::draw(app, browser, canvas),
        Dialog::Prompt(prompt) => transfer::draw_prompt(app, prompt, canvas),
        Dialog::Progress(op) => transfer::draw_progress(app, *op, canvas),
        Dialog::Image(offer) => transfer::draw_offer(app, offer, canvas),
        Dialog::Results => results::draw(app, canvas),
        Dialog::Rename(_, name) => {
            let hints = hints(app, Context::Form, &[(Submit, "rename"), (Cancel, "cancel")]);
            let inside = Frame::new(app, "Name this tab", hints).draw((40, 1), canvas);
            canvas.input(name, inside);
        }
    }
}

/// An action that has no key gets no hint.
pub(super) fn hints<'a>(app: &App, context: Context, wanted: &[(DialogAction, &'a str)]) -> Vec<Hint<'a>> {
    wanted.iter().filter_map(|&(action, word)| hint(app, context, &[Action::Dialog(action)], word)).collect()
}

/// One hint for several actions, such as both ways of moving.
fn hint<'a>(app: &App, context: Context, actions: &[Action], word: &'a str) -> Option<Hint<'a>> {
    let key = |action: &Action| action.shortcut(&app.shared.keymap, context);
    let keys = actions.iter().map(key).collect::<Option<Vec<_>>>()?.join(" ");
    Some((if keys == "left right" { "← →".into() } else { keys }, word))
}

/// A frame that takes all the room there is.
fn fill(app: &App, title: &str, hints: Vec<Hint>, canvas: &mut Canvas) -> Rect {
    let size = (Frame::width(app, u16::MAX), app.shared.body().height.into());
    Frame::new(app, title, hints).draw(size, canvas)
}

/// A field with a prompt before it, on the first row of `area`.
fn draw_field(app: &App, input: &Input, area: Rect, canvas: &mut Canvas) {
    canvas.line(Span::styled(">", app.theme.key), area);
    canvas.input(input, Rect { x: area.x + 2, width: area.width.saturating_sub(2), ..area });
}

struct Frame<'a> {
    app: &'a App,
    title: &'a str,
    style: Style,
    hints: Vec<Hint<'a>>,
}

impl<'a> Frame<'a> {
    fn new(app: &'a App, title: &'a str, hints: Vec<Hint<'a>>) -> Self {
        Self { app, title, style: app.theme.accent, hints }
    }

    /// How wide the inside will be, so that text can be wrapped before its height is asked for.
    fn width(app: &App, wanted: u16) -> u16 {
        wanted.min(app.shared.body().width.saturating_sub(2 * MARGIN.horizontal))
    }

    /// Returns the inside, which is smaller than asked for if the screen is.
    fn draw(&self, (width, height): (u16, usize), canvas: &mut Canvas) -> Rect {
        let app = self.app;
        let body = app.shared.body();
        let height = u16::try_from(height).unwrap_or(u16::MAX).saturating_add(2 * MARGIN.vertical);
        let area =
            body.centered(Constraint::Length(width + 2 * MARGIN.horizontal), Constraint::Length(height));
        let hints = text::hints(&app.theme, self.hints.iter().cloned(), area.width.saturating_sub(5));
        let end = [" ".into(), Span::styled("─", self.style)];
        let footer: Line = [" ".into()].into_iter().chain(hints).chain(end).collect();
        let theme = Theme { border: self.style, ..app.theme.clone() };
        let title = shorten(&clean(self.title), area.width.saturating_sub(AROUND_TITLE).into());
        let block = text::panel(&theme, vec![Span::styled(title, theme.heading)]);
        canvas.style(body, theme.muted);
        canvas.clear(area);
        canvas.render(block.title_bottom(footer.style(Style::reset()).right_aligned()), area);
        area.inner(MARGIN)
    }

    /// Draws a frame as high as `lines`, with them inside it.
    fn draw_lines(&self, width: u16, lines: Vec<Line<'_>>, canvas: &mut Canvas) -> Rect {
        let inside = self.draw((width, lines.len()), canvas);
        canvas.lines(lines, inside);
        inside
    }
}

fn draw_search(theme: &Theme, search: &LineSearch, status: Rect, canvas: &mut Canvas) {
    canvas.clear(status);
    canvas.line(Span::styled(if search.is_downward { "/" } else { "?" }, theme.key), status);
    canvas.input(&search.query, Rect { x: status.x + 1, width: status.width.saturating_sub(1), ..status });
}
