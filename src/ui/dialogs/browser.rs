//! A folder's entries, beside the start of the selected file.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::transfer::amount;
use super::{Canvas, fill, hint};
use crate::app::App;
use crate::app::action::DialogAction::{Cancel, Download, Edit, Open, Parent, Upload};
use crate::app::action::{Action, ListAction};
use crate::app::dialogs::browser::{Browser, Preview};
use crate::config::Context;
use crate::model::{brief_bytes, brief_duration, clean};
use crate::provider::support::files::{Entry, FileKind};

const SIZE_WIDTH: u16 = 9;
const MAX_LIST_WIDTH: u16 = 44;
const MIN_WIDTH_FOR_PREVIEW: u16 = 56;

pub fn draw(app: &App, browser: &Browser, canvas: &mut Canvas) {
    let theme = &app.theme;
    let is_reading = browser.reading.is_some();
    let entry = browser.entry();
    let is_writable = !app.shared.is_read_only;
    let can_edit = is_writable && entry.is_some_and(|entry| entry.kind != FileKind::Folder);
    let wanted = [
        (entry.is_some() && !is_reading, Action::Dialog(Open), "open"),
        (!is_reading, Action::Dialog(Parent), "up"),
        (entry.is_some(), Action::Dialog(Download), "download"),
        (is_writable && !is_reading, Action::Dialog(Upload), "upload"),
        (can_edit, Action::Dialog(Edit), "edit"),
        (true, Action::List(ListAction::Refresh), "refresh"),
        (true, Action::Dialog(Cancel), if is_reading { "back" } else { "close" }),
    ];
    let possible = wanted.iter().filter(|(is_possible, ..)| *is_possible);
    let hints = possible.filter_map(|&(_, action, word)| hint(app, Context::Files, &[action], word));
    let path = entry.filter(|_| is_reading).map(|entry| &entry.path).or(browser.folder.as_ref());
    let title = format!("{}:{}", browser.target.reference(), path.map_or("", String::as_str));
    let inside = fill(app, &title, hints.collect(), canvas);

    let note = match (&browser.problem, app.files.transfers.last()) {
        (Some(problem), _) => Some(Line::styled(format!("✗ {problem}"), theme.danger)),
        _ if browser.is_loading() => Some(Line::styled("Loading…", theme.muted)),
        (_, Some(it)) => Some(Line::styled(format!("{}: {}", it.title, amount(it)), theme.warning)),
        _ => None,
    };
    let note_height = Constraint::Length(note.is_some().into());
    let [main, bottom] = Layout::vertical([Constraint::Fill(1), note_height]).areas(inside);
    canvas.lines(note, bottom);
    if is_reading {
        draw_preview(app, browser, main, canvas);
    } else if main.width < MIN_WIDTH_FOR_PREVIEW {
        draw_entries(app, browser, main, canvas);
    } else {
        let list_width = Constraint::Length(MAX_LIST_WIDTH.min(main.width * 9 / 20));
        let [list, rule, preview] =
            Layout::horizontal([list_width, Constraint::Length(3), Constraint::Fill(1)]).areas(main);
        draw_entries(app, browser, list, canvas);
        canvas.lines(std::iter::repeat(Line::styled(" │", theme.border)), rule);
        draw_preview(app, browser, preview, canvas);
    }
}

fn draw_entries(app: &App, browser: &Browser, area: Rect, canvas: &mut Canvas) {
    let theme = &app.theme;
    if browser.entries.is_empty() && browser.folder.is_some() {
        canvas.line(Span::styled("This folder is empty.", theme.muted), area);
    }
    let height = usize::from(area.height);
    let hidden =
        browser.selected.saturating_sub(height / 2).min(browser.entries.len().saturating_sub(height));
    for ((index, entry), row) in browser.entries.iter().enumerate().skip(hidden).zip(area.rows()) {
        let (suffix, style) = match entry.kind {
            FileKind::Folder => ("/", theme.accent),
            FileKind::Link => ("@", Style::new()),
            FileKind::File => ("", Style::new()),
            FileKind::Special => ("", theme.muted),
        };
        let pointer = if index == browser.selected { '▸' } else { ' ' };
        let name = Span::styled(format!("{pointer} {}{suffix}", clean(entry.name())), style);
        canvas.line(name, Rect { width: row.width.saturating_sub(SIZE_WIDTH), ..row });
        if entry.kind == FileKind::File {
            canvas.line(Line::from(Span::styled(brief_bytes(entry.size), theme.muted)).right_aligned(), row);
        }
        if index == browser.selected {
            canvas.style(row, Style::reset().patch(theme.selected));
        }
    }
}

fn draw_preview(app: &App, browser: &Browser, area: Rect, canvas: &mut Canvas) {
    let Some(entry) = browser.entry() else { return };
    let muted = |text: String| Line::styled(text, app.theme.muted);
    let mut shown = vec![muted(facts(app, entry)), Line::default()];
    match &browser.preview {
        Preview::None => {}
        Preview::Loading(_) => shown.push(muted("Loading…".into())),
        Preview::Note(note) => shown.push(muted(format!("({note})"))),
        Preview::Text { lines, is_cut } => {
            let visible = lines.iter().skip(browser.reading.unwrap_or(0)).take(area.height.into());
            shown.extend(visible.map(|line| Line::from(line.as_str())));
            shown.extend(is_cut.then(|| muted("(it goes on; download it for the rest)".into())));
        }
    }
    canvas.lines(shown, area);
}

fn facts(app: &App, entry: &Entry) -> String {
    let age = entry.modified.map(|at| brief_duration(app.shared.now.duration_since(at)));
    let changed = age.map(|age| format!(" · changed {age} ago")).unwrap_or_default();
    format!("{} · mode {:03o}{changed}", entry.kind.as_str(), entry.mode)
}
