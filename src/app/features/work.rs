//! Reviewing, pulling and pushing a sandbox's work.

use std::rc::Rc;

use crate::app::action::WorkAction;
use crate::app::dialogs::Dialog;
use crate::app::dialogs::changes::ChangesView;
use crate::app::dialogs::picker::{Item, Pick, Picker};
use crate::app::shared::{Shared, require};
use crate::app::view::View;
use crate::model::{Result, brief_duration};
use crate::ops::{Pulled, Work, WorkOp};

/// That of the focused pane's sandbox, or else of the selected one.
pub fn current<'a>(view: &View, shared: &'a Shared) -> Result<&'a Rc<Work>, String> {
    let focused = view.workspace.focused(shared).map(|pane| pane.sandbox());
    let sandbox = focused.or(view.table.selected().map(|row| row.named())).ok_or("the list is empty")?;
    shared
        .sessions
        .copies
        .of(&sandbox.key)
        .ok_or_else(|| format!("{} has no copy of a repository", sandbox.name))
}

/// The work of sandboxes that are not in the list.
fn rescued(shared: &Shared) -> impl Iterator<Item = &Rc<Work>> {
    let is_unlisted =
        |work: &Work| work.gone_at.is_some() || shared.sessions.inventory.get(&work.sandbox).is_none();
    shared.sessions.copies.all().iter().filter(move |work| work.has_work() && is_unlisted(work))
}

pub fn check(action: WorkAction, view: &View, shared: &Shared) -> Result<(), String> {
    if action == WorkAction::ListRescued {
        return require(rescued(shared).next().is_some(), "no sandbox that is gone has left any work");
    }
    let work = current(view, shared)?;
    match (action, view.current_row(shared)) {
        (WorkAction::Push | WorkAction::Relocate, Some(row)) => {
            row.sandbox.check_exec().map_err(|reason| format!("cannot do that with {}: {reason}", work.name))
        }
        _ => Ok(()),
    }
}

pub fn review(work: Rc<Work>, view: &mut View, shared: &mut Shared) {
    view.dialogs.push(Dialog::Changes(ChangesView::open(work, shared).into()));
}

pub fn list_rescued(view: &mut View, shared: &Shared) {
    let item = |work: &Rc<Work>| {
        let age = brief_duration(shared.now.duration_since(work.fetched_at));
        let pulled = if work.has_unpulled_work() { "never pulled" } else { "pulled" };
        Item::new(
            work.reference(),
            format!("{} · {pulled} · {age} ago", work.summary()),
            Pick::Work(work.id.clone()),
        )
    };
    view.dialogs.push(Dialog::Pick(Picker::new("Rescued work", rescued(shared).map(item).collect())));
}

/// For the marked sandboxes, or else the current one.
pub fn pull_all(view: &mut View, shared: &mut Shared) {
    let mut all: Vec<_> = current(view, shared).into_iter().cloned().collect();
    if view.workspace.current().is_none() && !view.table.marks().is_empty() {
        all = view.table.marks().iter().filter_map(|key| shared.sessions.copies.of(key)).cloned().collect();
    }
    for work in all {
        pull(work, view, shared);
    }
}

pub fn pull(work: Rc<Work>, view: &mut View, shared: &mut Shared) {
    shared.show_info(format!("pulling {}…", work.name));
    let op = work.op(WorkOp::Pull { branch: None, applies: false });
    view.run(op, shared, move |result: Result<Pulled>, _, shared| {
        shared.sessions.reload_work();
        match result {
            Err(error) => shared.show_error(format!("cannot pull {}: {error}", work.name)),
            // One failure among many successes must stay readable.
            Ok(_) if shared.shows_error() => {}
            Ok(pulled) => shared.show_info(pulled.describe()),
        }
    });
}

pub fn push(work: Rc<Work>, view: &mut View, shared: &mut Shared) {
    shared.show_info(format!("pushing to {}…", work.name));
    view.run(
        work.op(WorkOp::Push { branch: None }),
        shared,
        move |result: Result<Vec<String>>, _, shared| match result {
            Ok(reports) => shared.show_info(format!("{}: {}", work.name, reports.join("; "))),
            Err(error) => shared.show_error(format!("cannot push to {}: {error}", work.name)),
        },
    );
}
