//! The control API's shapes, and what they mean.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::{
    Capabilities, Consequence, Deadline, Exec, Fact, Metrics, Reattach, Resources, Sandbox, Shells,
    Snapshots, State, Touch, Verb,
};

/// Sandboxes have no names, so one is kept in their metadata.
pub const NAME_KEY: &str = "name";

#[derive(Default, Deserialize)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
    pub error_code: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    #[serde(rename = "sandboxID")]
    pub id: String,
    #[serde(rename = "templateID")]
    template_id: Option<String>,
    alias: Option<String>,
    state: Option<String>,
    pub started_at: Option<Timestamp>,
    /// While it is paused, this is when that happened.
    pub end_at: Option<Timestamp>,
    /// When a paused sandbox is deleted.
    expires_at: Option<Timestamp>,
    cpu_count: Option<f64>,
    #[serde(rename = "memoryMB")]
    memory_mib: Option<u64>,
    #[serde(rename = "diskSizeMB")]
    disk_mib: Option<u64>,
    envd_version: Option<String>,
    metadata: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    #[serde(flatten)]
    pub listed: Listed,
    #[serde(flatten)]
    pub policy: Policy,
    pub envd_access_token: Option<String>,
    pub domain: Option<String>,
}

/// What the list leaves out.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    lifecycle: Option<Lifecycle>,
    network: Option<Network>,
    allow_internet_access: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lifecycle {
    on_timeout: String,
    auto_resume: bool,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Network {
    allow_public_traffic: Option<bool>,
    allow_out: Option<Vec<String>>,
}

impl Policy {
    pub fn resumes_on_traffic(&self) -> bool {
        self.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.auto_resume)
    }

    pub fn has_public_ports(&self) -> bool {
        self.network.as_ref().and_then(|network| network.allow_public_traffic).unwrap_or(true)
    }

    fn at_deadline(&self) -> Verb {
        let pauses = self.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.on_timeout == "pause");
        if pauses { Verb::Pause } else { Verb::Delete }
    }

    fn facts(&self) -> [(&'static str, Option<String>); 4] {
        let allowed = self.network.as_ref().and_then(|network| network.allow_out.as_ref());
        [
            ("ports", Some(if self.has_public_ports() { "public" } else { "private" }.into())),
            ("resumes", self.resumes_on_traffic().then(|| "on any traffic".into())),
            ("internet", (self.allow_internet_access == Some(false)).then(|| "none".into())),
            ("may reach", allowed.map(|hosts| hosts.join(", "))),
        ]
    }
}

/// A template keeps the envd that it was built with, so old ones live on.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct EnvdVersion([u32; 3]);

impl EnvdVersion {
    pub fn has_default_user(self) -> bool {
        self >= Self([0, 4, 0])
    }

    pub fn can_close_stdin(self) -> bool {
        self >= Self([0, 5, 2])
    }
}

impl Listed {
    pub fn state(&self) -> State {
        match self.state.as_deref().unwrap_or_default() {
            "running" => State::Running,
            "paused" => State::Paused,
            other => State::Unknown(other.into()),
        }
    }

    pub fn envd_version(&self) -> EnvdVersion {
        let text = self.envd_version.as_deref().unwrap_or_default().trim_start_matches('v');
        let mut numbers = text.split(['.', '-', '+']).map(|number| number.parse().unwrap_or(0));
        EnvdVersion(std::array::from_fn(|_| numbers.next().unwrap_or(0)))
    }

    /// Without the policy, a running sandbox's deadline is unknown.
    pub fn into_sandbox(self, policy: Option<&Policy>) -> Sandbox {
        let state = self.state();
        let deadline = match state {
            State::Running => self.end_at.zip(policy.map(Policy::at_deadline)),
            _ => self.expires_at.zip(Some(Verb::Delete)),
        };
        let capabilities = self.capabilities();
        let mut labels = self.metadata.unwrap_or_default();
        let name = labels.remove(NAME_KEY).filter(|name| !name.trim().is_empty());
        let bytes = |mib: Option<u64>| mib.filter(|&mib| mib > 0)?.checked_mul(1 << 20);
        let facts = policy.into_iter().flat_map(Policy::facts).chain([("envd", self.envd_version)]);
        Sandbox {
            name: name.unwrap_or_else(|| self.id.clone()),
            id: self.id,
            state,
            image: self.alias.filter(|alias| !alias.is_empty()).or(self.template_id),
            created_at: self.started_at,
            deadline: deadline.map(|(at, then)| Deadline { at, then }),
            resources: Resources {
                cpus: self.cpu_count,
                memory_bytes: bytes(self.memory_mib),
                disk_bytes: bytes(self.disk_mib),
            },
            labels,
            facts: Fact::known(facts),
            capabilities,
            ..Sandbox::default()
        }
    }

    fn capabilities(&self) -> Capabilities {
        let stdin = self.envd_version().can_close_stdin();
        Capabilities {
            pause: Some(Consequence::KeepsEverything),
            delete: Some(Consequence::LosesFiles),
            extend: self.state() == State::Running,
            shells: Some(Shells { sleeps_after: None, reattach: Reattach::Continues }),
            exec: Some(Exec { stdin, exact_output: true, touch: Touch::Free }),
            transfer: true,
            endpoints: true,
            metrics: Some(Touch::Free),
            logs: Some(Touch::Free),
            snapshots: Some(Snapshots {
                taking: "saves its files and memory, and pauses it for a moment",
                interrupts: false,
                restores: false,
            }),
            ..Capabilities::default()
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handle {
    #[serde(rename = "sandboxID")]
    pub id: String,
    pub traffic_access_token: Option<String>,
}

#[derive(Deserialize)]
pub struct LatestMetrics {
    #[serde(default)]
    pub sandboxes: HashMap<String, Metric>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metric {
    cpu_count: Option<f64>,
    /// Of all cores together.
    cpu_used_pct: Option<f64>,
    mem_used: Option<u64>,
    mem_total: Option<u64>,
}

impl From<Metric> for Metrics {
    fn from(metric: Metric) -> Self {
        Self {
            cpu_percent: metric.cpu_used_pct.zip(metric.cpu_count).map(|(percent, cores)| percent * cores),
            memory_bytes: metric.mem_used,
            memory_limit_bytes: metric.mem_total,
            of_host: false,
        }
    }
}
