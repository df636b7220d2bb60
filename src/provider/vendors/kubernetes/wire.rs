//! The parts of the API's objects that are read. A list of thousands is kept in this form.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// How long each run lasts, in seconds.
pub const TTL: &str = "sandbar/ttl";

#[derive(Deserialize)]
pub struct List<T> {
    pub metadata: ListMetadata,
    pub items: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListMetadata {
    #[serde(default)]
    pub resource_version: String,
    #[serde(rename = "continue")]
    pub next: Option<String>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Object<Spec, Status> {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

pub type Sandbox = Object<SandboxSpec, SandboxStatus>;
pub type Claim = Object<ClaimSpec, ClaimStatus>;
pub type Pod = Object<IgnoredAny, PodStatus>;

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: Annotations,
    pub owner_references: Vec<Owner>,
}

/// Others can be large, such as the one in which kubectl keeps a copy of the whole object.
#[derive(Clone, Default, Deserialize, PartialEq)]
pub struct Annotations {
    #[serde(rename = "agents.x-k8s.io/pod-name")]
    pod_name: Option<String>,
    #[serde(rename = "sandbar/ttl")]
    pub ttl: Option<String>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Owner {
    kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct SandboxSpec {
    pub pod_template: Object<PodSpec, IgnoredAny>,
    pub volume_claim_templates: Vec<Object<ClaimedVolume, IgnoredAny>>,
    pub operating_mode: Option<String>,
    pub shutdown_time: Option<Timestamp>,
    pub shutdown_policy: Option<String>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct PodSpec {
    /// A `Vec` would keep room for four, in each of thousands of sandboxes.
    pub containers: Box<[Container]>,
    pub volumes: Vec<Volume>,
    pub runtime_class_name: Option<String>,
    pub host_network: bool,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct Container {
    pub name: String,
    pub image: Option<String>,
    pub resources: Resources,
    pub security_context: SecurityContext,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct SecurityContext {
    pub privileged: bool,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct Volume {
    pub persistent_volume_claim: Option<IgnoredAny>,
    pub host_path: Option<IgnoredAny>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct ClaimedVolume {
    pub resources: Resources,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Resources {
    pub limits: Amounts,
    pub requests: Amounts,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
pub struct Amounts {
    pub cpu: Option<Quantity>,
    pub memory: Option<Quantity>,
    pub storage: Option<Quantity>,
}

/// `None` if it cannot be read.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(from = "serde_json::Value")]
pub struct Quantity(pub Option<f64>);

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct SandboxStatus {
    pub conditions: Box<[Condition]>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct ClaimSpec {
    pub warm_pool_ref: Owner,
    pub lifecycle: Lifecycle,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Lifecycle {
    pub shutdown_time: Option<Timestamp>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct ClaimStatus {
    pub conditions: Vec<Condition>,
    pub sandbox: Owner,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct PodStatus {
    pub reason: Option<String>,
    pub message: Option<String>,
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct ContainerStatus {
    pub state: ContainerState,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
pub struct ContainerState {
    pub waiting: Option<Cause>,
    pub terminated: Option<Cause>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct Cause {
    pub reason: String,
    pub message: String,
    pub exit_code: i32,
}

impl Metadata {
    pub fn owner(&self, kind: &str) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.kind == kind)
    }
}

impl Sandbox {
    pub fn pod_name(&self) -> &str {
        self.metadata
            .annotations
            .pod_name
            .as_deref()
            .filter(|name| !name.is_empty())
            .unwrap_or(&self.metadata.name)
    }

    pub fn claim(&self) -> Option<&Owner> {
        self.metadata.owner("SandboxClaim")
    }
}

pub fn condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.kind == kind)
}

impl From<serde_json::Value> for Quantity {
    fn from(value: serde_json::Value) -> Self {
        let Some(text) = value.as_str() else { return Self(value.as_f64()) };
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = &text[number.len()..];
        let power = ["m", "", "k", "M", "G", "T", "P"].iter().position(|it| *it == unit);
        let binary = ["Ki", "Mi", "Gi", "Ti", "Pi"].iter().position(|it| *it == unit);
        let scale =
            power.map(|it| 1000f64.powi(it as i32 - 1)).or(binary.map(|it| 1024f64.powi(it as i32 + 1)));
        Self(number.parse::<f64>().ok().zip(scale).map(|(number, scale)| number * scale))
    }
}

/// The server takes whole seconds.
pub fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}
