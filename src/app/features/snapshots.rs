//! Taking, restoring and deleting the selected sandbox's snapshots.

use crate::app::dialogs::Dialog;
use crate::app::dialogs::confirm::SnapshotRequest;
use crate::app::dialogs::picker::{Item, Pick, Picker};
use crate::app::shared::{Shared, require};
use crate::app::view::View;
use crate::model::{Snapshot, brief_duration};
use crate::ops::{Outcome, SandboxOp, SnapshotOp, SnapshotVerb, Target};

pub fn check(view: &View) -> Result<(), String> {
    let has_snapshots = view.table.selected().is_some_and(|row| row.sandbox.capabilities.snapshots.is_some());
    require(has_snapshots, "it has no snapshots")
}

pub fn list(view: &mut View, shared: &mut Shared) {
    let Some(target) = view.table.selected().map(|row| row.target()) else { return };
    let name = target.sandbox.name.clone();
    shared.show_info(format!("fetching the snapshots of {name}"));
    view.run(target.op(SandboxOp::Snapshot(SnapshotOp::List)), shared, move |result, view, shared| {
        let selected = view.table.selected().filter(|row| row.key == target.key());
        let Some(row) = selected.filter(|_| view.is_idle_on_list()) else { return };
        match result {
            Ok(snapshots) => show_list(row.target(), snapshots, view, shared),
            Err(error) => shared.show_error(format!("cannot list the snapshots of {name}: {error}")),
        }
    });
}

/// Asks first if files or processes could be lost.
pub fn propose(request: Box<SnapshotRequest>, view: &mut View, shared: &mut Shared) {
    match request.verb.check(&request.target.sandbox) {
        Ok(consequence) if !consequence.is_lossy => start(*request, view, shared),
        _ => view.dialogs.push(Dialog::ConfirmSnapshot(request)),
    }
}

pub fn start(request: SnapshotRequest, view: &mut View, shared: &mut Shared) {
    let what = request.describe();
    let SnapshotRequest { target, verb, snapshot } = request;
    let name = target.sandbox.name.clone();
    shared.show_info(format!("{name}: asked to {what}"));
    let op = match verb {
        SnapshotVerb::Take => SnapshotOp::Take { name: None },
        SnapshotVerb::Restore => SnapshotOp::Restore { id: snapshot.id },
        SnapshotVerb::Delete => SnapshotOp::Delete { id: snapshot.id },
    };
    view.run::<Outcome>(target.op(SandboxOp::Snapshot(op)), shared, move |result, _, shared| {
        shared.sessions.refresh(&target.account);
        match result {
            Ok(_) => shared.show_info(format!("{name}: {what}: done")),
            Err(error) => shared.show_error(format!("{name}: cannot {what}: {error}")),
        }
    });
}

fn show_list(target: Target, snapshots: Vec<Snapshot>, view: &mut View, shared: &mut Shared) {
    let verbs = [SnapshotVerb::Restore, SnapshotVerb::Delete];
    let each = snapshots.iter().flat_map(|it| verbs.map(|verb| (verb, it.clone())));
    let item = |(verb, snapshot): (SnapshotVerb, Snapshot)| {
        let consequence = verb.check(&target.sandbox).ok()?;
        let age = snapshot.created_at.map(|at| brief_duration(shared.now.duration_since(at)));
        let request = SnapshotRequest { target: target.clone(), verb, snapshot };
        let detail = age.map_or(consequence.description.into(), |age| format!("{age} old"));
        Some(Item::new(request.describe(), detail, Pick::Snapshot(request.into())))
    };
    let take = (SnapshotVerb::Take, Snapshot::default());
    let items = [take].into_iter().chain(each).filter_map(item).collect();
    view.dialogs.push(Dialog::Pick(Picker::new("Snapshots", items)));
    shared.notice = None;
}
