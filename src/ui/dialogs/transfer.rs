//! The small dialogs around a copy or a command: asking for a line, progress, and an offer to upload.

use ratatui::text::{Line, Span};

use super::{Canvas, Frame, draw_field, hints, text};
use crate::app::App;
use crate::app::action::DialogAction::{Background, Cancel, No, Submit, Yes};
use crate::app::dialogs::confirm::ImageOffer;
use crate::app::dialogs::prompt::{Prompt, Question, name_all};
use crate::app::features::files::Transfer;
use crate::config::Context;
use crate::model::{brief_bytes, clean};
use crate::ops::{OpId, Target, Wanted};

const WIDTH: u16 = 60;

pub fn draw_prompt(app: &App, prompt: &Prompt, canvas: &mut Canvas) {
    const WHERE: &str =
        "Name a folder here, or leave it empty for the current one. Nothing in it is replaced.";
    let (title, verb, note) = match &prompt.question {
        Question::Save(targets, wanted) => {
            let note = format!("{} {WHERE}", what_is_saved(targets, wanted));
            (format!("Save the files of {}", name_all(targets)), "save", note)
        }
        Question::Download(_, entry) => (format!("Download {}", entry.name()), "download", WHERE.into()),
        Question::Upload(_, folder) => {
            let note = "Name a file or folder here. Files of the same name are replaced.";
            (format!("Upload to {folder}"), "upload", note.into())
        }
        Question::Command(targets) => {
            let note = "It is read by sh, in the folder where shells start.";
            (format!("Run a command in {}", name_all(targets)), "run", note.into())
        }
    };
    let mut lines = vec![Line::default(); 2];
    lines.extend(text::wrap_styled(&note, Frame::width(app, WIDTH), app.theme.muted));
    if let Question::Save(targets, _) | Question::Command(targets) = &prompt.question {
        lines.extend(targets.iter().filter_map(|target| {
            let reason = target.sandbox.check_exec().err()?;
            Some(Line::styled(format!("Not {}: {reason}", target.reference()), app.theme.warning))
        }));
    }
    let hints = hints(app, Context::Form, &[(Submit, verb), (Cancel, "cancel")]);
    let inside = Frame::new(app, &title, hints).draw_lines(WIDTH, lines, canvas);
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

pub fn draw_progress(app: &App, op: OpId, canvas: &mut Canvas) {
    let Some(transfer) = app.files.transfers.iter().find(|transfer| transfer.op == op) else { return };
    let theme = &app.theme;
    let width = u64::from(Frame::width(app, WIDTH));
    let mut lines = vec![Line::default(), amount(transfer).into(), Line::default()];
    if let Some(total) = transfer.total {
        let filled = (u128::from(transfer.done) * u128::from(width) / u128::from(total.max(1))) as usize;
        let rest = Span::styled("─".repeat((width as usize).saturating_sub(filled)), theme.muted);
        lines.insert(1, vec![Span::styled("━".repeat(filled), theme.accent), rest].into());
    }
    let hints = hints(app, Context::Progress, &[(Cancel, "cancel"), (Background, "go on in the background")]);
    Frame::new(app, &transfer.title, hints).draw_lines(WIDTH, lines, canvas);
}

pub fn amount(transfer: &Transfer) -> String {
    match transfer.total {
        _ if transfer.is_cancelled => "cancelling…".into(),
        Some(total) => format!("{} of {}", brief_bytes(transfer.done), brief_bytes(total)),
        None => format!("{} so far", brief_bytes(transfer.done)),
    }
}

pub fn draw_offer(app: &App, ImageOffer { target, pasted, size }: &ImageOffer, canvas: &mut Canvas) {
    let name = clean(&pasted.file.file_name().unwrap_or_default().to_string_lossy());
    let reference = target.reference();
    let note = format!("It is on this machine. A copy goes to {reference}, and its path is pasted.");
    let heading = Line::styled(format!("{name}, {}", brief_bytes(*size)), app.theme.heading);
    let mut lines = vec![Line::default(), heading];
    lines.extend(text::wrap(&note, Frame::width(app, WIDTH)).into_iter().map(Line::from));
    lines.push(Line::default());
    let hints = hints(app, Context::Confirm, &[(Yes, "upload"), (No, "paste as it is"), (Cancel, "cancel")]);
    Frame::new(app, "Upload this image?", hints).draw_lines(WIDTH, lines, canvas);
}
