//! Telling the user, once, of each host that a sandbox was refused.

use std::collections::BTreeSet;

use super::{Level, Sessions};
use crate::config::{Context, Keymap};
use crate::model::SandboxKey;

#[derive(Default)]
pub struct Refusals {
    told: BTreeSet<(SandboxKey, String)>,
    remedy: String,
}

impl Refusals {
    pub(super) fn configure(&mut self, keymap: &Keymap) {
        let key = keymap.keys(Context::Dashboard, "allow-host").first();
        self.remedy = key.map(|key| format!("; {key} in the list allows it")).unwrap_or_default();
    }

    pub fn exist(&self) -> bool {
        !self.told.is_empty()
    }
}

impl Sessions {
    pub(super) fn tell_refusals(&mut self) {
        let mut current = BTreeSet::new();
        let mut newest = None;
        for row in self.inventory.rows() {
            for host in &row.sandbox.refused_hosts {
                let refusal = (row.key.clone(), host.clone());
                if !self.refusals.told.contains(&refusal) {
                    newest = Some(format!("{} was refused {host}{}", row.sandbox.name, self.refusals.remedy));
                }
                current.insert(refusal);
            }
        }
        self.refusals.told = current;
        if let Some(text) = newest {
            self.notify(Level::Warning, text);
        }
    }
}
