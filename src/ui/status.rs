//! The bottom row: the mode, then whatever matters most now, then the way to help.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::{Canvas, text};
use crate::app::action::{Action, TabAction};
use crate::app::{App, Prefix};
use crate::config::Context;
use crate::model::{clean, shorten};
use crate::session::Pane;
use crate::session::attention::Activity;
use crate::session::{Level, Notice};

/// Help is offered only beside at least this much else.
const ROOM_BESIDE_HELP: u16 = 30;

pub fn draw(app: &App, area: Rect, canvas: &mut Canvas) {
    let theme = &app.theme;
    let mut rest = area;
    for (word, style) in modes(app) {
        put(Span::styled(format!(" {word} "), style), &mut rest, canvas);
    }
    put(" ", &mut rest, canvas);
    let is_prefixed = app.prefix == Prefix::Pressed;
    let context = if is_prefixed { Some(Context::Prefixed) } else { app.view.context() };
    match (&app.shared.notice, typed_field(app), app.view.workspace.focused(&app.shared)) {
        (Some(notice), ..) if !is_prefixed => draw_notice(app, notice, rest, canvas),
        _ if !app.view.dialogs.is_empty() && !is_prefixed => {}
        (_, Some((prompt, input)), _) if !is_prefixed => {
            put(Span::styled(prompt, theme.key), &mut rest, canvas);
            canvas.input(input, rest);
        }
        (.., pane) => {
            let help = help_hints(app, context);
            if rest.width >= help.width() as u16 + ROOM_BESIDE_HELP {
                rest.width -= help.width() as u16 + 3;
                let x = rest.right() + 2;
                canvas.line(help, Rect { x, width: area.right() - x, ..rest });
            }
            let line = match context {
                Some(context) => text::hints(theme, app.hints(context), rest.width),
                None if app.view.answering.is_some() => answering_hints(app, rest.width),
                None => pane.map(|pane| describe(app, pane, rest.width)).unwrap_or_default(),
            };
            canvas.line(line, rest);
        }
    }
}

fn put<'a>(span: impl Into<Span<'a>>, rest: &mut Rect, canvas: &mut Canvas) {
    let span = span.into();
    let width = rest.width.min(span.width() as u16);
    canvas.line(span, *rest);
    rest.x += width;
    rest.width -= width;
}

fn modes(app: &App) -> impl Iterator<Item = (String, Style)> {
    let theme = &app.theme;
    let tab = app.view.workspace.current();
    let scroll = app.view.workspace.focused_scroll();
    let has_failed = scroll.and_then(|scroll| scroll.search.as_ref()).is_some_and(|search| search.has_failed);
    let broadcast_panes = tab.filter(|tab| tab.broadcasts).map(|tab| tab.layout.panes().len());
    let progress = scroll.map(|scroll| scroll.progress());
    let answered = app.view.answering.and(app.view.current_pane(&app.shared));
    let modes = [
        broadcast_panes.map(|count| (format!("TYPING INTO ALL {count} PANES"), theme.alarm)),
        answered.map(|pane| (format!("TYPING INTO {}", shorten(&pane.name, 24)), theme.active_tab)),
        tab.filter(|tab| tab.is_zoomed).map(|_| ("ZOOM".into(), theme.selected)),
        progress.map(|(line, count)| (format!("SCROLL {line}/{count}"), theme.search_match)),
        has_failed.then(|| ("no match".into(), theme.alarm)),
        (app.prefix == Prefix::Pressed).then(|| (app.shared.keymap.prefix.to_string(), theme.active_tab)),
    ];
    modes.into_iter().flatten()
}

/// A problem often ends with its remedy, so a long one takes as many rows as it needs.
fn draw_notice(app: &App, notice: &Notice, area: Rect, canvas: &mut Canvas) {
    let theme = &app.theme;
    let message = clean(&notice.text);
    let lines = match notice.level {
        Level::Info => return canvas.line(Span::raw(message), area),
        Level::Warning => {
            return canvas.line(Span::styled(message, theme.warning.patch(theme.heading)), area);
        }
        Level::Error => text::wrap_styled(&format!("✗ {message}"), area.width, theme.danger),
    };
    let extra = (lines.len().saturating_sub(1) as u16).min(app.shared.body().height / 2);
    let place = Rect { y: area.y - extra, height: area.height + extra, ..area };
    canvas.clear(Rect { y: place.y, height: extra, ..app.shared.area });
    canvas.lines(lines, place);
}

fn typed_field(app: &App) -> Option<(&'static str, &Input)> {
    match app.view.workspace.current() {
        None => app.view.table.is_editing_filter.then_some(("/", &app.view.table.filter)),
        Some(_) => {
            let search = app
                .view
                .workspace
                .focused_scroll()
                .filter(|scroll| scroll.is_typing_search())?
                .search
                .as_ref()?;
            Some((if search.is_downward { "/" } else { "?" }, &search.query))
        }
    }
}

fn help_hints(app: &App, context: Option<Context>) -> Line<'static> {
    let help = match context {
        Some(context @ (Context::Dashboard | Context::Prefixed)) => {
            Action::Help.keys(&app.shared.keymap, context).first().map(|key| key.to_string())
        }
        _ => Action::Help.shortcut(&app.shared.keymap, Context::Prefixed),
    };
    let dashboard = context.is_none().then(|| (format!("{} 0", app.shared.keymap.prefix), "list"));
    text::hints(&app.theme, dashboard.into_iter().chain(help.map(|keys| (keys, "help"))), u16::MAX)
}

fn answering_hints(app: &App, width: u16) -> Line<'static> {
    let keys = Action::Tab(TabAction::Answer).keys(&app.shared.keymap, Context::Dashboard);
    let back = keys.iter().find(|key| key.text().is_none());
    text::hints(&app.theme, back.map(|key| (key.to_string(), "back to the list")), width)
}

fn describe(app: &App, pane: &Pane, width: u16) -> Line<'static> {
    let theme = &app.theme;
    let deadline = app.shared.sessions.inventory.get(&pane.key).and_then(|row| row.sandbox.deadline);
    let title = pane.screen.lock().title().to_owned();
    let notes = [
        (pane.watch.activity > Activity::Quiet).then(|| text::activity(theme, pane.watch.activity)),
        deadline.map(|it| text::deadline(app, it)),
        (!title.is_empty()).then(|| Span::styled(title, theme.muted)),
    ];
    let notes = notes.into_iter().flatten().flat_map(|note| [Span::styled(" · ", theme.muted), note]);
    let name = text::name(app, &pane.reference(), theme.heading, pane.caution, width);
    name.into_iter().chain(notes).collect()
}
