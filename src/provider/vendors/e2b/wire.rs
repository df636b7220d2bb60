//! The control API's shapes, and what they mean.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::model::{
    Capabilities, Consequence, Deadline, Exec, Fact, Metrics, Reattach, Resources, Sandbox, Shells,
    SnapshotSupport, State, Touch, Verb, brief_duration,
};

/// Sandboxes have no names, so one is kept in their metadata.
pub const NAME_KEY: &str = "name";
/// E2B forgets how long a run was to last, so the seconds are kept there too.
pub const TTL_KEY: &str = "sandbar-ttl";

#[derive(Default, Deserialize)]
pub struct ErrorBody {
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
    paused_retention_seconds: Option<i64>,
    /// Its memory then holds a machine that has hung.
    envd_unresponsive_at_pause: Option<bool>,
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
    /// By the server's clock, which this machine's need not agree with.
    #[serde(skip)]
    pub read_at: Option<Timestamp>,
}

impl Detail {
    /// `None` unless it is running and will pause at its deadline.
    pub fn time_to_pause(&self) -> Option<SignedDuration> {
        if self.listed.state() != State::Running || self.policy.at_deadline() != Verb::Pause {
            return None;
        }
        Some(self.listed.end_at?.duration_since(self.read_at.unwrap_or_else(Timestamp::now)))
    }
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
    deny_out: Option<Vec<String>>,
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

    /// What is allowed wins over what is denied, and by itself forbids nothing.
    fn internet_access(&self) -> Option<String> {
        let network = self.network.as_ref();
        let allowed = network.and_then(|it| it.allow_out.as_deref()).unwrap_or_default();
        let denied = network.and_then(|it| it.deny_out.as_deref()).unwrap_or_default();
        let denies_all =
            self.allow_internet_access == Some(false) || denied.iter().any(|it| it == "0.0.0.0/0");
        if !denies_all {
            return None;
        }
        Some(if allowed.is_empty() { "none".into() } else { format!("only {}", allowed.join(", ")) })
    }

    fn facts(&self) -> [(&'static str, Option<String>); 3] {
        [
            ("ports", Some(if self.has_public_ports() { "public" } else { "private" }.into())),
            ("resumes", self.resumes_on_traffic().then(|| "on any traffic".into())),
            ("internet", self.internet_access()),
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
        let memo = labels.remove(TTL_KEY).map(|seconds| (TTL_KEY, seconds)).into_iter().collect();
        let bytes = |mib: Option<u64>| mib.filter(|&mib| mib > 0)?.checked_mul(1 << 20);
        let retention = self.paused_retention_seconds.map(|it| brief_duration(SignedDuration::from_secs(it)));
        let own_facts = [
            ("hung", capabilities.resumes_from_disk.then(|| "before it was paused".into())),
            ("if paused", retention.map(|retention| format!("deleted after {retention}"))),
            ("envd", self.envd_version),
        ];
        let facts = policy.into_iter().flat_map(Policy::facts).chain(own_facts);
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
            memo,
            ..Sandbox::default()
        }
    }

    fn capabilities(&self) -> Capabilities {
        let stdin = self.envd_version().can_close_stdin();
        let taking = "saves its files and memory, and pauses it for a moment";
        Capabilities {
            pause: Some(Consequence::KeepsEverything),
            resumes_from_disk: self.state() == State::Paused && self.envd_unresponsive_at_pause == Some(true),
            delete: Some(Consequence::LosesFiles),
            extend: self.state() == State::Running,
            shells: Some(Shells { reattach: Reattach::Continues, ..Shells::default() }),
            // The start and the end of every process are written to the sandbox's log.
            exec: Some(Exec { stdin, exact_output: true, touch: Touch::Recorded }),
            transfer: true,
            endpoints: true,
            lists_endpoints_by_command: true,
            metrics: Some(Touch::Free),
            logs: Some(Touch::Free),
            snapshots: Some(SnapshotSupport { taking, interrupts: false, restores: false }),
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
