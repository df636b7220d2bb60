//! Allowing a host that a sandbox was refused.

use crate::app::dialogs::Dialog;
use crate::app::dialogs::picker::{Item, Pick, Picker};
use crate::app::shared::{Shared, require};
use crate::app::view::View;
use crate::model::{NewSetting, Result, SandboxKey};
use crate::ops::{Outcome, SandboxOp, SettingsOp};

pub fn check(shared: &Shared) -> Result<(), String> {
    require(shared.sessions.refusals.exist(), "no sandbox has been refused a host")
}

/// The current sandbox's one refused host is allowed at once. Otherwise the user picks.
pub fn propose(view: &mut View, shared: &mut Shared) {
    let current = view.current_row(shared).filter(|row| !row.sandbox.refused_hosts.is_empty()).cloned();
    if let Some(row) = &current
        && let [only] = &row.sandbox.refused_hosts[..]
    {
        return allow(&row.key, only.clone(), view, shared);
    }
    let rows = shared.sessions.inventory.rows().filter(|row| current.iter().all(|it| it.key == row.key));
    let mut items = Vec::new();
    for row in rows {
        for host in &row.sandbox.refused_hosts {
            items.push(Item::new(host, row.sandbox.name.clone(), Pick::Host(row.key.clone(), host.clone())));
        }
    }
    view.dialogs.push(Dialog::Pick(Picker::new("Allow a refused host", items)));
}

pub fn allow(key: &SandboxKey, host: String, view: &mut View, shared: &mut Shared) {
    let Some(target) = shared.sessions.inventory.get(key).map(|row| row.target()) else { return };
    let op = target.op(SandboxOp::Settings(SettingsOp::Store(NewSetting::Host(host.clone()))));
    view.run(op, shared, move |result: Result<Outcome>, _, shared| match result {
        Ok(_) => shared.show_info(format!("{} can now reach {host}", target.sandbox.name)),
        Err(error) => shared.show_error(format!("cannot allow {host}: {error}")),
    });
}
