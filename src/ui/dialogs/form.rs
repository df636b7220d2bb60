//! The forms for a new sandbox and a new account.

use tui_input::Input;

use super::fields::{Fields, Value};
use super::{Canvas, Frame, hint, hints};
use crate::app::App;
use crate::app::action::Action;
use crate::app::action::DialogAction::{Abort, Cancel, NextChoice, NextField, PreviousChoice, Submit};
use crate::app::dialogs::account_form::{AccountForm, FIELDS};
use crate::app::dialogs::form::{Form, NO_PRESET, Part};
use crate::config::Context;
use crate::fleet::providers;
use crate::model::{CreateField, Field, clean, shorten};

const LONGEST_CATALOGUE: usize = 110;
const UNPROTECTED_GIT: &str =
    "The agent can commit, and git on this machine will trust what it writes, commands included";

pub fn draw_sandbox(app: &App, form: &Form, canvas: &mut Canvas) {
    let theme = &app.theme;
    let note = match (&form.error, &form.progress) {
        (_, Some(line)) if form.creation.is_some() => (format!("Creating: {line}…"), theme.warning),
        _ if form.creation.is_some() => ("Creating…".to_owned(), theme.warning),
        (Some(error), _) => (format!("✗ {}", clean(error)), theme.danger),
        (None, _) => (help(form), theme.muted),
    };
    let mut hints = match form.creation {
        Some(_) => hints(app, Context::Form, &[(Cancel, "go on in the background"), (Abort, "stop waiting")]),
        None => hints(app, Context::Form, &[(Submit, "create"), (NextField, "next"), (Cancel, "cancel")]),
    };
    let choices = [PreviousChoice, NextChoice].map(Action::Dialog);
    if let Some(hint) = hint(app, Context::Form, &choices, "preset")
        && form.creation.is_none()
        && form.arrows_choose_preset()
    {
        hints.insert(hints.len().min(1), hint);
    }
    let row = |part| match part {
        Part::Account => ("account", Value::Choice { all: form.account_names(), chosen: form.account() }),
        Part::Preset => {
            let chosen = form.preset().map_or(NO_PRESET, |preset| &preset.name);
            ("preset", Value::Choice { all: form.preset_names(), chosen })
        }
        Part::Field(&CreateField { field, choices: [], .. }) => {
            (field.name(), Value::Text(form.input(field).cloned().unwrap_or_default()))
        }
        Part::Field(create_field) => {
            let all = create_field.choices.to_vec();
            (create_field.field.name(), Value::Choice { all, chosen: form.value(create_field) })
        }
    };
    let rows = form.parts().map(row).collect();
    let fields = Fields { rows, focus: form.focus, is_busy: form.creation.is_some(), note };
    fields.draw(Frame::new(app, "New sandbox", hints), canvas);
}

fn help(form: &Form) -> String {
    let create_field = match (form.focused(), form.preset()) {
        (_, Some(preset)) if form.arrows_choose_preset() => return clean(&preset.about),
        (Part::Account, _) => return "Where it runs. Left and right choose".into(),
        (Part::Preset, _) => return "What to set up and launch in it. Left and right choose".into(),
        (Part::Field(create_field), _) => create_field,
    };
    match (create_field.field, form.protects_git()) {
        (Field::Image, _) if !form.catalogue().is_empty() => {
            let images = shorten(&form.catalogue().join(", "), LONGEST_CATALOGUE);
            format!("Type one, or choose with left and right: {images}")
        }
        (Field::Mount | Field::ProtectGit, Some(true)) => CreateField::PROTECT_GIT.help.into(),
        (Field::Mount | Field::ProtectGit, Some(false)) => UNPROTECTED_GIT.into(),
        _ => create_field.help.into(),
    }
}

pub fn draw_account(app: &App, form: &AccountForm, canvas: &mut Canvas) {
    let theme = &app.theme;
    let note = match &form.error {
        _ if form.is_checking => ("Checking…".to_owned(), theme.warning),
        Some(error) => (format!("✗ {}", clean(error)), theme.danger),
        None => (FIELDS[form.focus].1.to_owned(), theme.muted),
    };
    let [name, url, key] = form.typed.clone();
    let masked = Input::new("•".repeat(key.value().chars().count())).with_cursor(key.cursor());
    let provider = Value::Choice { all: providers().collect(), chosen: form.provider() };
    let values = [provider, Value::Text(name), Value::Text(url), Value::Text(masked)];
    let rows = FIELDS.iter().map(|(label, _)| *label).zip(values).collect();
    let wanted = [(Submit, "check and save"), (NextField, "next"), (Cancel, "cancel")];
    let fields = Fields { rows, focus: form.focus, is_busy: form.is_checking, note };
    fields.draw(Frame::new(app, "Add an account", hints(app, Context::Form, &wanted)), canvas);
}
