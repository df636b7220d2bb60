//! The JSON of Deno's HTTP calls.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::{
    Capabilities, Consequence, Deadline, Exec, Fact, Reattach, Sandbox, Shells, State, Touch, Verb,
};

/// Deno has no names, so this label stands in for one.
pub const NAME_LABEL: &str = "name";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub id: String,
    pub status: String,
    pub region: Option<String>,
    #[serde(alias = "created_at")]
    pub created_at: Option<String>,
    pub labels: Option<BTreeMap<String, String>>,
}

impl Row {
    /// A stopped sandbox has been destroyed, and its row is only history.
    pub fn is_gone(&self) -> bool {
        self.status == "stopped"
    }

    pub fn name(&self) -> &str {
        let label = self.labels.as_ref().and_then(|labels| labels.get(NAME_LABEL));
        label.filter(|name| !name.is_empty()).unwrap_or(&self.id)
    }

    pub fn into_model(self, stop_at: Option<Timestamp>) -> Sandbox {
        // A sandbox that has outlived its deadline was given more time by somebody else.
        let stop_at = stop_at.filter(|&at| at > Timestamp::now());
        Sandbox {
            name: self.name().to_owned(),
            id: self.id,
            state: if self.status == "running" { State::Running } else { State::Unknown(self.status) },
            created_at: self.created_at.and_then(|text| text.parse().ok()),
            deadline: stop_at.map(|at| Deadline { at, then: Verb::Delete }),
            labels: self.labels.into_iter().flatten().filter(|(key, _)| key != NAME_LABEL).collect(),
            facts: Fact::known([("region", self.region)]),
            capabilities: Capabilities {
                delete: Some(Consequence::LosesFiles),
                extend: true,
                shells: Some(Shells { reattach: Reattach::ThroughTmux, ..Shells::default() }),
                // A command uses the sandbox's CPU, which is billed.
                exec: Some(Exec { stdin: true, exact_output: true, touch: Touch::Recorded }),
                endpoints: true,
                expose: true,
                ..Capabilities::default()
            },
            ..Sandbox::default()
        }
    }
}

/// A volume, or a snapshot of one.
#[derive(Deserialize)]
pub struct Disk {
    pub slug: String,
    #[serde(default)]
    pub is_bootable: bool,
}

#[derive(Deserialize)]
pub struct Granted {
    pub stop_at_ms: i64,
}

#[derive(Deserialize)]
pub struct Exposure {
    pub domain: String,
}
