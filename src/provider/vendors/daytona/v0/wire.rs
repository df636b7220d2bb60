//! The control API's answers, and what they mean.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::Value;

use super::super::{timestamp, toolbox};
use crate::model::{
    self, Capabilities, Consequence, Deadline, Exec, Fact, Reattach, Resources, Shells, SnapshotSupport,
    State, Touch, Verb, brief_duration,
};

pub const GIB: f64 = (1 << 30) as f64;
/// Keys of a sandbox's memo, present or not.
pub const IS_PUBLIC: &str = "public";
pub const IS_VM: &str = "vm";

fn bytes(gib: Option<f64>) -> Option<u64> {
    gib.map(|gib| (gib * GIB) as u64)
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Listing {
    #[serde(rename_all = "camelCase")]
    Page { items: Vec<Value>, next_cursor: Option<String> },
    /// From an older self-hosted server.
    Whole(Vec<Value>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sandbox {
    pub id: String,
    name: Option<String>,
    state: Option<String>,
    desired_state: Option<String>,
    snapshot: Option<String>,
    target: Option<String>,
    user: Option<String>,
    labels: Option<BTreeMap<String, String>>,
    public: Option<bool>,
    cpu: Option<f64>,
    gpu: Option<f64>,
    node_count: Option<f64>,
    memory: Option<f64>,
    disk: Option<f64>,
    sandbox_class: Option<String>,
    error_reason: Option<String>,
    recoverable: Option<bool>,
    auto_stop_interval: Option<f64>,
    auto_pause_interval: Option<f64>,
    auto_delete_interval: Option<f64>,
    pub auto_destroy_at: Option<String>,
    pub network_block_all: Option<bool>,
    pub domain_allow_list: Option<String>,
    created_at: Option<String>,
    last_activity_at: Option<String>,
    toolbox_proxy_url: Option<String>,
}

impl Sandbox {
    /// `None` if it has been destroyed.
    pub fn convert(self) -> Option<model::Sandbox> {
        let flags = [(IS_PUBLIC, self.public == Some(true)), (IS_VM, self.is_vm())];
        let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| (name, String::new()));
        Some(model::Sandbox {
            state: self.state()?,
            created_at: timestamp(&self.created_at),
            active_at: timestamp(&self.last_activity_at),
            deadline: timestamp(&self.auto_destroy_at).map(|at| Deadline { at, then: Verb::Delete }),
            resources: Resources {
                cpus: self.cpu,
                memory_bytes: bytes(self.memory),
                disk_bytes: bytes(self.disk),
            },
            capabilities: self.capabilities(),
            facts: self.facts(),
            memo: flags.chain(self.toolbox_proxy_url.map(|url| (toolbox::PROXY, url))).collect(),
            labels: self.labels.unwrap_or_default(),
            image: self.snapshot,
            name: self.name.unwrap_or_else(|| self.id.clone()),
            id: self.id,
            ..model::Sandbox::default()
        })
    }

    /// A verb changes the desired state at once, and the state itself only later.
    fn state(&self) -> Option<State> {
        let desired = self.desired_state.as_deref().unwrap_or_default();
        Some(match (self.state.as_deref().unwrap_or_default(), desired) {
            ("destroyed", _) | ("error" | "build_failed", "destroyed") => return None,
            ("error" | "build_failed", _) => State::Failed,
            ("destroying", _) | (_, "destroyed") => State::Deleting,
            ("creating" | "pending_build" | "building_snapshot" | "pulling_snapshot", _) => State::Creating,
            ("restoring" | "starting" | "resuming", _)
            | ("stopped" | "paused" | "archived" | "archiving" | "unknown", "started") => State::Starting,
            ("stopping", _) | ("started" | "paused", "stopped") => State::Stopping,
            ("pausing", _) | ("started", "paused") => State::Pausing,
            ("archiving", _) | ("stopped", "archived") => State::Archiving,
            ("started", _) => State::Running,
            ("stopped", _) => State::Stopped,
            ("paused", _) => State::Paused,
            ("archived", _) => State::Archived,
            (word, _) => State::Unknown(word.into()),
        })
    }

    fn is_vm(&self) -> bool {
        matches!(self.sandbox_class.as_deref(), Some("linux-vm" | "windows"))
    }

    fn stop_consequence(&self) -> Consequence {
        // Stopping destroys a sandbox of several GPU nodes, and a list does not say how many there are.
        let has_gpu = self.gpu.is_some_and(|gpus| gpus > 0.0);
        match (self.auto_delete_interval, self.node_count) {
            (Some(0.0), _) | (_, Some(2.0..)) => Consequence::LosesFiles,
            (_, None) if has_gpu => Consequence::Unknown,
            (Some(..0.0), _) => Consequence::KeepsFiles,
            // Stopping starts the countdown to its deletion.
            _ => Consequence::Unknown,
        }
    }

    fn capabilities(&self) -> Capabilities {
        let has_sh = self.sandbox_class.as_deref() != Some("windows");
        let taking = if self.is_vm() { "saves its files and memory" } else { "saves its files" };
        Capabilities {
            stop: Some(self.stop_consequence()),
            pause: self.is_vm().then_some(Consequence::KeepsEverything),
            archive: Some(Consequence::KeepsFiles),
            // One whose machine is lost comes back from its last backup.
            recover: (self.recoverable == Some(true)).then_some(Consequence::MayLoseRecentFiles),
            delete: Some(Consequence::LosesFiles),
            extend: true,
            shells: Some(Shells {
                sleeps_after: None,
                reattach: Reattach::Continues,
                touch: Touch::KeepsAwake,
            }),
            exec: has_sh.then_some(Exec { stdin: true, exact_output: true, touch: Touch::KeepsAwake }),
            transfer: true,
            endpoints: true,
            metrics: Some(Touch::KeepsAwake),
            logs: Some(Touch::KeepsAwake),
            snapshots: Some(SnapshotSupport { taking, interrupts: false, restores: false }),
            ..Capabilities::default()
        }
    }

    fn facts(&self) -> Vec<Fact> {
        let after = |verb: &str, minutes: Option<f64>| {
            let wait = SignedDuration::from_secs((minutes.filter(|&minutes| minutes > 0.0)? * 60.0) as i64);
            Some(format!("{verb} after {}", brief_duration(wait)))
        };
        let is_ephemeral = self.auto_delete_interval == Some(0.0);
        let idle = after(if is_ephemeral { "delete" } else { "stop" }, self.auto_stop_interval);
        let stopped = is_ephemeral.then(|| "delete at once".to_owned());
        Fact::known([
            ("error", self.error_reason.clone()),
            ("if idle", idle.or_else(|| after("pause", self.auto_pause_interval))),
            ("if stopped", stopped.or_else(|| after("delete", self.auto_delete_interval))),
            ("class", self.sandbox_class.clone()),
            ("GPUs", self.gpu.filter(|&gpus| gpus > 0.0).map(|gpus| gpus.to_string())),
            ("region", self.target.clone()),
            ("user", self.user.clone()),
            ("ports", (self.public == Some(true)).then(|| "public".into())),
        ])
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotPage {
    pub items: Vec<Snapshot>,
    pub total_pages: f64,
}

/// Any image that a sandbox can boot is a snapshot here.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    id: String,
    pub name: String,
    pub state: String,
    pub source_sandbox_id: Option<String>,
    pub error_reason: Option<String>,
    /// In GiB.
    size: Option<f64>,
    created_at: Option<String>,
}

impl From<Snapshot> for model::Snapshot {
    fn from(snapshot: Snapshot) -> Self {
        Self {
            created_at: timestamp(&snapshot.created_at),
            size_bytes: bytes(snapshot.size),
            id: snapshot.id,
            name: Some(snapshot.name),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    /// Of the sandbox's limit.
    cpu_used_pct: Option<f64>,
    cpu_count: Option<f64>,
    mem_used: Option<u64>,
    mem_total: Option<u64>,
}

impl From<Metrics> for model::Metrics {
    fn from(metrics: Metrics) -> Self {
        Self {
            cpu_percent: metrics.cpu_used_pct.zip(metrics.cpu_count).map(|(percent, cpus)| percent * cpus),
            memory_bytes: metrics.mem_used,
            memory_limit_bytes: metrics.mem_total,
            of_host: false,
        }
    }
}
