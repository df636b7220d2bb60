//! Taking, restoring and deleting the selected sandbox's snapshots.

use super::dialog::Dialog;
use super::picker::{Choice, Item, Picker};
use super::{App, Effect};
use crate::fleet::SnapshotVerb;
use crate::model::{Result, Sandbox, SandboxKey, Snapshot, brief_duration, clean};

/// Holds the sandbox itself, so that nothing the list does meanwhile can change whom it is about.
#[derive(Clone, PartialEq)]
pub struct SnapshotOrder {
    pub key: SandboxKey,
    pub sandbox: Sandbox,
    pub verb: SnapshotVerb,
    pub snapshot: Snapshot,
}

impl SnapshotOrder {
    pub fn describe(&self) -> String {
        let name = clean(self.snapshot.name.as_ref().unwrap_or(&self.snapshot.id));
        match self.verb {
            SnapshotVerb::Take => "take a snapshot".into(),
            SnapshotVerb::Restore => format!("restore {name}"),
            SnapshotVerb::Delete => format!("delete {name}"),
        }
    }
}

impl App {
    pub(super) fn ask_for_snapshots(&mut self) {
        let Some(row) = self.table.selected().cloned() else { return };
        self.tell(format!("fetching the snapshots of {}", row.sandbox.name));
        self.effects.push(Effect::ListSnapshots { key: row.key.clone(), sandbox: row.sandbox.clone() });
    }

    pub(super) fn on_snapshots(&mut self, key: &SandboxKey, result: Result<Vec<Snapshot>>) {
        let is_awaited = self.is_resting_on_list();
        let Some(row) = self.table.selected().filter(|row| is_awaited && row.key == *key).cloned() else {
            return;
        };
        let snapshots = match result {
            Ok(snapshots) => snapshots,
            Err(error) => {
                return self.complain(format!("cannot list the snapshots of {}: {error}", row.sandbox.name));
            }
        };
        let each = snapshots
            .iter()
            .flat_map(|it| [SnapshotVerb::Restore, SnapshotVerb::Delete].map(|verb| (verb, it.clone())));
        let item = |(verb, snapshot): (SnapshotVerb, Snapshot)| {
            let consequence = verb.check(&row.sandbox).ok()?;
            let age =
                snapshot.created_at.map(|at| format!("{} old", brief_duration(self.now.duration_since(at))));
            let order = SnapshotOrder { key: key.clone(), sandbox: row.sandbox.clone(), verb, snapshot };
            Some(Item::new(
                order.describe(),
                age.unwrap_or(consequence.description.into()),
                Choice::Snapshot(order.into()),
            ))
        };
        let items =
            [(SnapshotVerb::Take, Snapshot::default())].into_iter().chain(each).filter_map(item).collect();
        (self.dialog, self.notice) = (Some(Dialog::Pick(Picker::new("Snapshots", items))), None);
    }

    pub(super) fn propose_snapshot(&mut self, order: Box<SnapshotOrder>) {
        match order.verb.check(&order.sandbox) {
            Ok(consequence) if !consequence.is_lossy => self.carry_out_snapshot(order),
            _ => self.dialog = Some(Dialog::ConfirmSnapshot(order)),
        }
    }

    pub(super) fn carry_out_snapshot(&mut self, order: Box<SnapshotOrder>) {
        self.tell(format!("{}: asked to {}", order.sandbox.name, order.describe()));
        self.snapshot_orders += 1;
        self.effects.push(Effect::Snapshot(order));
    }

    pub(super) fn on_snapshot_done(&mut self, order: &SnapshotOrder, result: Result<()>) {
        self.snapshot_orders -= 1;
        self.refresh(&order.key.account);
        match result {
            Ok(()) => self.tell(format!("{}: {}: done", order.sandbox.name, order.describe())),
            Err(error) => {
                self.complain(format!("{}: cannot {}: {error}", order.sandbox.name, order.describe()))
            }
        }
    }
}
