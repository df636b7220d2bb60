//! The answers of the control API and of toolboxes, and what they mean.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::Value;

use super::super::{timestamp, toolbox};
use crate::model::{
    self, Capabilities, Consequence, Deadline, Endpoint, Error, Exec, Fact, Resources, Result, Shells,
    SnapshotSupport, State, Touch, Verb, abridge, brief_duration, web_url,
};
use crate::provider::transport::signal_status;

pub const CPUS_PER_CORE: f64 = 2.0;

/// Every list has this shape, under the name of what it lists.
#[derive(Deserialize)]
pub struct Listing<T = Value> {
    #[serde(alias = "sandboxes", alias = "images", alias = "snapshots", alias = "ports")]
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct Reference {
    pub id: String,
    pub name: Option<String>,
}

#[derive(Deserialize)]
pub struct Sandbox {
    id: String,
    name: Option<String>,
    status: Option<String>,
    start_pending: Option<bool>,
    class: Option<String>,
    persistent: Option<bool>,
    region_id: Option<String>,
    cpu: Option<f64>,
    memory_mib: Option<u64>,
    disk_mib: Option<u64>,
    labels: Option<BTreeMap<String, String>>,
    image: Option<Reference>,
    snapshot: Option<Reference>,
    image_ref: Option<String>,
    error: Option<String>,
    user: Option<String>,
    created_at: Option<String>,
    last_activity_at: Option<String>,
    lifecycle_policy: Option<Policy>,
    toolbox_proxy_url: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Policy {
    pub timeout_at: Option<String>,
    on_timeout: Option<String>,
    idle_expiry_seconds: Option<i64>,
    on_idle_timeout: Option<String>,
    wake_on_request: Option<bool>,
}

#[derive(Deserialize)]
pub struct PolicyChange {
    pub lifecycle_policy: Policy,
}

impl Policy {
    fn deadline(&self) -> Option<Deadline> {
        let then = match self.on_timeout.as_deref()? {
            "stop" => Verb::Stop,
            "pause" => Verb::Pause,
            "delete" => Verb::Delete,
            _ => return None,
        };
        Some(Deadline { at: timestamp(&self.timeout_at)?, then })
    }

    fn when_idle(&self) -> Option<String> {
        let wait = SignedDuration::from_secs(self.idle_expiry_seconds.filter(|&seconds| seconds > 0)?);
        Some(format!("{} after {}", self.on_idle_timeout.as_ref()?, brief_duration(wait)))
    }
}

impl Sandbox {
    /// `None` if it has been deleted.
    pub fn convert(self) -> Option<model::Sandbox> {
        let state = self.state()?;
        let capabilities = self.capabilities();
        let policy = self.lifecycle_policy.unwrap_or_default();
        let bytes = |mib: Option<u64>| mib?.checked_mul(1 << 20);
        Some(model::Sandbox {
            state,
            capabilities,
            image: self.image.or(self.snapshot).map(|it| it.name.unwrap_or(it.id)).or(self.image_ref),
            created_at: timestamp(&self.created_at),
            active_at: timestamp(&self.last_activity_at),
            deadline: policy.deadline(),
            resources: Resources {
                cpus: self.cpu.map(|cores| cores * CPUS_PER_CORE),
                memory_bytes: bytes(self.memory_mib),
                disk_bytes: bytes(self.disk_mib),
            },
            labels: self.labels.unwrap_or_default(),
            facts: Fact::known([
                ("error", self.error),
                ("if idle", policy.when_idle()),
                ("wakes", (policy.wake_on_request == Some(true)).then(|| "on any request".into())),
                ("class", self.class),
                ("region", self.region_id),
                ("user", self.user),
            ]),
            memo: self.toolbox_proxy_url.map(|url| (toolbox::PROXY, url)).into_iter().collect(),
            name: self.name.unwrap_or_else(|| self.id.clone()),
            id: self.id,
            ..model::Sandbox::default()
        })
    }

    fn state(&self) -> Option<State> {
        Some(match self.status.as_deref().unwrap_or_default() {
            "stopping" | "stopped" | "paused" if self.start_pending == Some(true) => State::Starting,
            "queued" | "pending" | "assigned" | "booting" => State::Starting,
            "running" => State::Running,
            "pausing" => State::Pausing,
            "paused" => State::Paused,
            "stopping" => State::Stopping,
            "stopped" => State::Stopped,
            "deleting" => State::Deleting,
            "deleted" => return None,
            "failed" | "lost" => State::Failed,
            word => State::Unknown(word.into()),
        })
    }

    fn capabilities(&self) -> Capabilities {
        let class = self.class.as_deref().unwrap_or_default();
        let can_stop = self.persistent == Some(true) && class != "gpu";
        let snapshots =
            SnapshotSupport { taking: "saves its files and memory", interrupts: false, restores: false };
        Capabilities {
            stop: can_stop.then_some(Consequence::KeepsFiles),
            pause: can_stop.then_some(Consequence::KeepsEverything),
            delete: Some(Consequence::LosesFiles),
            extend: true,
            shells: Some(Shells { touch: Touch::KeepsAwake, ..Shells::default() }),
            exec: Some(Exec { stdin: true, exact_output: true, touch: Touch::KeepsAwake }),
            transfer: true,
            endpoints: true,
            expose: true,
            metrics: Some(Touch::KeepsAwake),
            logs: Some(Touch::Free),
            snapshots: (class == "linux").then_some(snapshots),
            ..Capabilities::default()
        }
    }
}

#[derive(Deserialize)]
pub struct Image {
    pub name: Option<String>,
    pub status: String,
}

#[derive(Deserialize)]
pub struct Snapshot {
    id: String,
    name: Option<String>,
    pub status: String,
    pub error: Option<String>,
    pub sandbox_id: Option<String>,
    bytes: Option<u64>,
    created_at: Option<String>,
}

impl From<Snapshot> for model::Snapshot {
    fn from(Snapshot { id, name, bytes, created_at, .. }: Snapshot) -> Self {
        Self { id, name, created_at: timestamp(&created_at), size_bytes: bytes }
    }
}

#[derive(Deserialize)]
pub struct Port {
    port: u16,
    public: bool,
    url: String,
}

impl From<Port> for Endpoint {
    fn from(Port { port, public, url }: Port) -> Self {
        Self { port, public, url: web_url(&url), ..Self::default() }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    /// From 0 to 1, of all its CPUs.
    cpu_utilization: Option<f64>,
    cpu_count: Option<f64>,
    memory_usage_bytes: Option<u64>,
    memory_total_bytes: Option<u64>,
}

impl From<Metrics> for model::Metrics {
    fn from(metrics: Metrics) -> Self {
        let cpu = metrics.cpu_utilization.zip(metrics.cpu_count);
        Self {
            cpu_percent: cpu.map(|(share, cpus)| share * cpus * 100.0),
            memory_bytes: metrics.memory_usage_bytes,
            memory_limit_bytes: metrics.memory_total_bytes,
            of_host: false,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub id: String,
    pub name: Option<String>,
    state: String,
    exit_code: Option<i32>,
    signal: Option<String>,
    reason: Option<String>,
    pub last_cursor: Option<String>,
}

impl Process {
    pub fn has_ended(&self) -> bool {
        self.state == "terminal"
    }

    /// As a shell would report it.
    pub fn status(&self) -> Option<i32> {
        self.signal.as_deref().and_then(signal_status).or(self.exit_code)
    }

    /// Its status, or else why it has none.
    pub fn outcome(&self) -> Result<i32> {
        let reason = self.signal.as_ref().or(self.reason.as_ref()).unwrap_or(&self.state);
        self.status().ok_or_else(|| Error::Failed(format!("Daytona reports it as {}", abridge(reason))))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogPage {
    pub frames: Vec<Frame>,
    pub next_cursor: String,
}

#[derive(Deserialize)]
pub struct Frame {
    pub channel: String,
    pub cursor: String,
    data: String,
}

impl Frame {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        BASE64_STANDARD.decode(&self.data).map_err(|_| Error::Failed("its output is not in base64".into()))
    }
}
