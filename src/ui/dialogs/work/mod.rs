//! The dialogs for work inside sandboxes.

mod browser;
mod results;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Canvas, Frame, draw_field, text};
use crate::app::App;
use crate::app::dialog::Dialog;
use crate::app::work::prompt::{Prompt, Question, name_all};
use crate::app::work::transfer::Transfer;
use crate::app::work::{Behind, ImageOffer, Target, Wanted, WorkDialog, check_reach};
use crate::model::{brief_bytes, clean};

const WIDTH: u16 = 60;

pub fn draw(app: &App, dialog: &WorkDialog, canvas: &mut Canvas) {
    match dialog {
        WorkDialog::Browser(browser) => browser::draw(app, browser, canvas),
        WorkDialog::Results => app.work.run.iter().for_each(|run| results::draw(app, run, canvas)),
        WorkDialog::Image(offer) => draw_offer(app, offer, canvas),
        WorkDialog::Prompt(prompt) => {
            draw_behind(app, &prompt.behind, canvas);
            draw_prompt(app, prompt, canvas);
        }
        WorkDialog::Progress { job, behind } => {
            draw_behind(app, behind, canvas);
            let awaited = app.work.transfers.iter().filter(|transfer| transfer.job == *job);
            awaited.for_each(|transfer| draw_progress(app, transfer, canvas));
        }
    }
}

/// Only the browser, which is larger than what lies over it.
fn draw_behind(app: &App, behind: &Behind, canvas: &mut Canvas) {
    if let Some(Dialog::Work(dialog)) = behind.as_deref() {
        draw(app, dialog, canvas);
    }
}

/// A frame that takes all the room there is.
fn fill(app: &App, title: &str, hints: &[(&str, &str)], canvas: &mut Canvas) -> Rect {
    let size = (Frame::width(app, u16::MAX), app.body().height.into());
    Frame { title, style: app.theme.accent, hints }.draw(app, size, canvas)
}

fn draw_lines(
    app: &App,
    title: &str,
    hints: &[(&str, &str)],
    lines: Vec<Line<'_>>,
    canvas: &mut Canvas,
) -> Rect {
    let inside = Frame { title, style: app.theme.accent, hints }.draw(app, (WIDTH, lines.len()), canvas);
    canvas.lines(lines, inside);
    inside
}

fn draw_prompt(app: &App, prompt: &Prompt, canvas: &mut Canvas) {
    const WHERE: &str =
        "Name a folder here, or leave it empty for the current one. Nothing in it is replaced.";
    let (title, verb, note, targets) = match &prompt.question {
        Question::Save(targets, wanted) => (
            format!("Save the files of {}", name_all(targets)),
            "save",
            format!("{} {WHERE}", what_is_saved(targets, wanted)),
            &targets[..],
        ),
        Question::Download(_, entry) => {
            (format!("Download {}", entry.name()), "download", WHERE.into(), &[][..])
        }
        Question::Upload(_, folder) => (
            format!("Upload to {folder}"),
            "upload",
            "Name a file or folder here. Files of the same name are replaced.".into(),
            &[][..],
        ),
        Question::Command(targets) => (
            format!("Run a command in {}", name_all(targets)),
            "run",
            "It is read by sh, in the folder where shells start.".into(),
            &targets[..],
        ),
    };
    let (theme, width) = (&app.theme, Frame::width(app, WIDTH));
    let mut lines = vec![Line::default(); 2];
    lines.extend(text::wrap(&note, width).into_iter().map(|line| Line::styled(line, theme.muted)));
    lines.extend(targets.iter().filter_map(|target| {
        let reason = check_reach(&target.sandbox).err()?;
        Some(Line::styled(format!("Not {}: {reason}", target.reference()), theme.warning))
    }));
    let inside = draw_lines(app, &title, &[("enter", verb), ("esc", "cancel")], lines, canvas);
    draw_field(app, &prompt.input, inside, canvas);
}

fn what_is_saved(targets: &[Target], wanted: &Wanted) -> &'static str {
    if *wanted != Wanted::OwnFolders {
        "Copies the folder where shells start."
    } else if targets.iter().all(|target| target.sandbox.mounts.is_empty()) {
        "Copies its home and the folder where shells start, but not /tmp or the rest of its system."
    } else {
        "Copies its home and the folder where shells start, but not /tmp, the rest of its system, or a \
         mounted folder, which is yours already."
    }
}

fn draw_progress(app: &App, transfer: &Transfer, canvas: &mut Canvas) {
    let (theme, width) = (&app.theme, u64::from(Frame::width(app, WIDTH)));
    let mut lines = vec![Line::default(), amount(transfer).into(), Line::default()];
    if let Some(total) = transfer.total {
        let filled = (u128::from(transfer.done) * u128::from(width) / u128::from(total.max(1))) as usize;
        let rest = Span::styled("─".repeat((width as usize).saturating_sub(filled)), theme.muted);
        lines.insert(1, vec![Span::styled("━".repeat(filled), theme.accent), rest].into());
    }
    let hints = [("esc", "cancel"), ("enter", "go on in the background")];
    draw_lines(app, &transfer.title, &hints, lines, canvas);
}

fn amount(transfer: &Transfer) -> String {
    match transfer.total {
        _ if transfer.is_cancelled => "cancelling…".into(),
        Some(total) => format!("{} of {}", brief_bytes(transfer.done), brief_bytes(total)),
        None => format!("{} so far", brief_bytes(transfer.done)),
    }
}

fn draw_offer(app: &App, ImageOffer { target, file, size, .. }: &ImageOffer, canvas: &mut Canvas) {
    let name = clean(&file.file_name().unwrap_or_default().to_string_lossy());
    let note =
        format!("It is on this machine. A copy goes to {}, and its path is pasted.", target.reference());
    let mut lines =
        vec![Line::default(), Line::styled(format!("{name}, {}", brief_bytes(*size)), app.theme.heading)];
    lines.extend(text::wrap(&note, Frame::width(app, WIDTH)).into_iter().map(Line::from));
    lines.push(Line::default());
    let hints = [("y", "upload"), ("n", "paste as it is"), ("esc", "cancel")];
    draw_lines(app, "Upload this image?", &hints, lines, canvas);
}
