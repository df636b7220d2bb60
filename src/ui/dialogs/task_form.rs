//! The form for a task, a fork or a move, and the questions that may follow it.

use ratatui::text::Line;
use tui_input::Input;

use super::fields::{Fields, Value};
use super::{Canvas, Frame, hints, text};
use crate::app::App;
use crate::app::action::Action;
use crate::app::action::DialogAction::{Abort, Cancel, NextField, No, Submit, Yes};
use crate::app::dialogs::task_form::{Goal, Part, Plan, Question, TaskForm};
use crate::config::Context;
use crate::model::clean;

const QUESTION_WIDTH: u16 = 72;

pub fn draw(app: &App, form: &TaskForm, canvas: &mut Canvas) {
    if let Some((question, plan)) = &form.question {
        return draw_question(app, form, question, plan, canvas);
    }
    let theme = &app.theme;
    let note = match (&form.busy, &form.error) {
        (Some((_, progress)), _) => (format!("{progress}…"), theme.warning),
        (None, Some(error)) => (format!("✗ {}", clean(error)), theme.danger),
        (None, None) => (help(app, form), theme.muted),
    };
    let verb = match form.goal {
        Goal::Task(_) => "start",
        Goal::Fork(_) => "fork",
        Goal::Move(_) => "move",
    };
    let hints = match form.busy {
        Some(_) => hints(app, Context::Form, &[(Cancel, "go on in the background"), (Abort, "cancel")]),
        None => hints(app, Context::Form, &[(Submit, verb), (NextField, "next"), (Cancel, "cancel")]),
    };
    let row = |part: &Part| match part {
        Part::Text => {
            // Each character stays one, so the cursor keeps its place.
            let shown = Input::new(form.text.value().replace('\n', "↵").replace('\t', " "));
            let label = if matches!(form.goal, Goal::Task(_)) { "prompt" } else { "name" };
            (label, Value::Text(shown.with_cursor(form.text.cursor())))
        }
        Part::Account => {
            let all = form.accounts.iter().map(String::as_str).collect();
            ("account", Value::Choice { all, chosen: &form.accounts[form.account] })
        }
        Part::Preset => {
            let all: Vec<_> = form.presets.iter().map(|preset| preset.name.as_str()).collect();
            ("preset", Value::Choice { chosen: all.get(form.preset).unwrap_or(&""), all })
        }
    };
    let fields = Fields {
        rows: form.parts().iter().map(row).collect(),
        focus: form.focus,
        is_busy: form.busy.is_some(),
        note,
    };
    fields.draw(Frame::new(app, &form.title, hints), canvas);
}

fn help(app: &App, form: &TaskForm) -> String {
    match (form.focused(), &form.goal) {
        (Part::Text, Goal::Task(_)) => {
            let key = Action::NewSandbox.shortcut(&app.shared.keymap, Context::Dashboard);
            let other =
                key.map(|key| format!(" For a plain sandbox, press {key} in the list.")).unwrap_or_default();
            format!("The agent gets its own copy of the repository, with your uncommitted changes.{other}")
        }
        (Part::Text, _) => "Left empty, it is named after the old one".into(),
        (Part::Account, _) => "Where it runs. Left and right choose".into(),
        (Part::Preset, _) => {
            form.presets.get(form.preset).map(|preset| clean(&preset.about)).unwrap_or_default()
        }
    }
}

fn draw_question(app: &App, form: &TaskForm, question: &Question, plan: &Plan, canvas: &mut Canvas) {
    let theme = &app.theme;
    let width = Frame::width(app, QUESTION_WIDTH);
    let (title, lead, items, answers) = match question {
        Question::SendIncluded(files) => {
            let lead = ".worktreeinclude names files that git ignores, and they would leave this machine:";
            let answers = [(Yes, "send them"), (No, "go on without"), (Cancel, "back")];
            (format!("Send these to {}?", plan.account), lead, std::slice::from_ref(files), answers.to_vec())
        }
        Question::DeleteOld(left_behind) => {
            let lead =
                "The old sandbox is deleted once the new one has its work. What stays behind, and is lost:";
            (
                format!("{} to {}?", form.title, plan.account),
                lead,
                &left_behind[..],
                vec![(Yes, "move"), (No, "back")],
            )
        }
    };
    let mut lines = vec![Line::default()];
    lines.extend(text::wrap(lead, width).into_iter().map(Line::from));
    lines.extend(items.iter().flat_map(|item| text::wrap_indented(item, width, theme.danger)));
    lines.push(Line::default());
    let hints = hints(app, Context::Confirm, &answers);
    Frame { app, title: &title, style: theme.danger, hints }.draw_lines(QUESTION_WIDTH, lines, canvas);
}
