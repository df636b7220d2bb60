//! Applying lifecycle verbs, from the key press to the outcome.

use std::rc::Rc;

use crate::app::action::{Action, WorkAction};
use crate::app::dialogs::Dialog;
use crate::app::dialogs::confirm::Confirmation;
use crate::app::shared::Shared;
use crate::app::view::View;
use crate::config::Context;
use crate::model::{Result, Sandbox, SandboxKey, Verb};
use crate::ops::{Rescue, SandboxOp, WorkOp};
use crate::session::inventory::Row;
use crate::session::{Level, Notice};

pub fn check(verb: Verb, view: &View, shared: &Shared) -> Result<(), String> {
    let check = |sandbox: &Sandbox| verb.fitted_to(sandbox).check(sandbox).map(drop);
    view.table.check_targets(&shared.sessions.inventory, &verb.to_string(), check)
}

/// Asks first if files could be lost, if an agent would be cut short, or if it is for more than one sandbox.
pub fn propose(verb: Verb, rows: &[Rc<Row>], view: &mut View, shared: &mut Shared) {
    let check = |row: &Rc<Row>| {
        let consequence = verb.fitted_to(&row.sandbox).check(&row.sandbox).ok()?;
        shared.sessions.inventory.pending(&row.key).is_none().then(|| (row.clone(), consequence))
    };
    let targets: Vec<_> = rows.iter().filter_map(check).collect();
    // One key starts and resumes, and the question uses the word that fits.
    let only_resumes = targets.iter().all(|(row, _)| verb.fitted_to(&row.sandbox) == Verb::Resume);
    let verb = if only_resumes && !targets.is_empty() { Verb::Resume } else { verb };
    let mut confirmation = Confirmation {
        verb,
        skipped: rows.len() - targets.len(),
        targets,
        ticket: shared.sessions.new_op_id(),
        rescues: Default::default(),
        has_early_yes: false,
    };
    let ticket = confirmation.ticket;
    let copies = confirmation.losing().filter_map(|row| shared.sessions.copies.of(&row.key).cloned());
    for work in copies.collect::<Vec<_>>() {
        confirmation.rescues.insert(work.sandbox.clone(), None);
        view.run(work.op(WorkOp::RescueBeforeLoss), shared, move |result, view, shared| {
            on_rescued(ticket, &work.sandbox, result.unwrap_or_else(Rescue::failed), view, shared)
        });
    }
    let interrupts = rows.iter().any(|row| confirmation.interrupted(row, &shared.sessions).is_some());
    if confirmation.loses_files() || interrupts || rows.len() > 1 {
        view.dialogs.push(Dialog::Confirm(confirmation));
    } else {
        apply(confirmation, view, shared);
    }
}

fn on_rescued(ticket: u64, key: &SandboxKey, rescue: Rescue, view: &mut View, shared: &mut Shared) {
    shared.sessions.reload_work();
    let is_on_top = matches!(view.dialogs.top(), Some(Dialog::Confirm(_)));
    let Some(confirmation) = view.dialogs.confirmation().filter(|it| it.ticket == ticket) else { return };
    confirmation.has_early_yes &= rescue.failure.is_none() && is_on_top;
    confirmation.rescues.insert(key.clone(), Some(rescue));
    if confirmation.has_early_yes && !confirmation.is_rescuing() {
        let confirmation = confirmation.clone();
        view.dialogs.pop_if(|_| true, shared);
        apply(confirmation, view, shared);
    }
}

pub fn apply(confirmation: Confirmation, view: &mut View, shared: &mut Shared) {
    for (row, _) in confirmation.targets {
        let verb = confirmation.verb.fitted_to(&row.sandbox);
        shared.sessions.inventory.set_pending(&row.key, Some(verb));
        let op = row.target().op(SandboxOp::Apply(verb));
        view.run(op, shared, move |result, _, shared| on_applied(verb, &row, result, shared));
    }
    // In a tab, the verb is for its pane and not for the marked rows.
    if view.workspace.current().is_none() {
        view.table.clear_marks();
    }
}

/// `row` is the sandbox as it was before.
fn on_applied(verb: Verb, row: &Row, result: Result<Rescue>, shared: &mut Shared) {
    let Row { key, sandbox: before, .. } = row;
    shared.sessions.inventory.set_pending(key, None);
    shared.sessions.refresh(&key.account);
    shared.sessions.reload_work();
    let rescue = match result {
        Ok(rescue) => rescue,
        Err(error) => return shared.show_error(format!("cannot {verb} {}: {error}", before.name)),
    };
    let sandbox = shared.sessions.inventory.get(key).map(|row| row.sandbox.clone());
    match verb.outcome().zip(sandbox) {
        Some((state, sandbox)) => {
            _ = shared.sessions.inventory.put(&key.account, Sandbox { state, ..sandbox })
        }
        None => shared.sessions.inventory.remove(key),
    }
    if verb == Verb::Delete {
        shared.sessions.close_panes_of(key);
    }
    shared.sessions.follow_sandboxes();
    // One failure among many successes must stay readable.
    let report = verb.report(&before.name, before);
    match rescue {
        Rescue { failure: Some(failure), .. } => shared.show_error(format!("{report}, but {failure}")),
        _ if shared.shows_error() => {}
        Rescue { has_unpulled_work: true, .. } => {
            let key = Action::Work(WorkAction::ListRescued).shortcut(&shared.keymap, Context::Dashboard);
            let way = key.filter(|_| verb == Verb::Delete).unwrap_or("`sandbar work`".into());
            let text = format!("{report}; its work was never pulled, and is kept: {way} lists it");
            shared.show(Notice { level: Level::Warning, text });
        }
        _ => shared.show_info(report),
    }
}
