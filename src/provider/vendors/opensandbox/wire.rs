//! The server's JSON, and its conversion to the model.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::{
    self, Capabilities, Consequence, Deadline, Exec, Fact, Shells, SnapshotSupport, State, Touch, Verb,
};

/// A sandbox has no name, so one is kept in its metadata under this key.
pub const NAME: &str = "name";
/// Starts the id of a sandbox on the fast-sandbox runtime.
pub const FAST_SANDBOX_PREFIX: &str = "fsb-";
/// In a sandbox's memo if its image or entrypoint says that it runs code-server.
pub const RUNS_CODE_SERVER: &str = "code-server";

#[derive(Deserialize)]
pub struct Listing<T> {
    pub items: Vec<T>,
    pagination: Pagination,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pagination {
    has_next_page: bool,
}

impl<T> Listing<T> {
    pub fn has_next(&self) -> bool {
        self.pagination.has_next_page && !self.items.is_empty()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sandbox {
    id: String,
    status: Status,
    created_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
    pub image: Option<Image>,
    snapshot_id: Option<String>,
    entrypoint: Option<Vec<String>>,
    metadata: Option<BTreeMap<String, String>>,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
pub struct Status {
    pub state: String,
    reason: Option<String>,
    pub message: Option<String>,
}

#[derive(Deserialize)]
pub struct Image {
    pub uri: String,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    arch: String,
}

impl From<Sandbox> for model::Sandbox {
    fn from(sandbox: Sandbox) -> Self {
        let Sandbox { id, status, .. } = sandbox;
        let mut labels = sandbox.metadata.unwrap_or_default();
        let pause = pause_consequence(&id, status.reason.as_deref().unwrap_or_default());
        let image = sandbox.image.map(|it| it.uri);
        let entrypoint = sandbox.entrypoint.map(|words| words.join(" "));
        let names_code_server = |text: &String| text.contains("code-server") || text.contains("vscode");
        let runs_code_server = image.iter().chain(&entrypoint).any(names_code_server);
        let state = state(status.state);
        Self {
            name: labels.remove(NAME).filter(|name| !name.is_empty()).unwrap_or_else(|| id.clone()),
            id,
            image,
            created_at: sandbox.created_at,
            deadline: sandbox.expires_at.map(|at| Deadline { at, then: Verb::Delete }),
            labels,
            facts: Fact::known([
                ("status", status.message.filter(|_| state != State::Running)),
                ("entrypoint", entrypoint),
                ("snapshot", sandbox.snapshot_id),
                ("platform", sandbox.platform.map(|it| format!("{}/{}", it.os, it.arch))),
            ]),
            state,
            capabilities: capabilities(pause),
            memo: runs_code_server.then(|| (RUNS_CODE_SERVER, String::new())).into_iter().collect(),
            ..Self::default()
        }
    }
}

fn state(word: String) -> State {
    match word.as_str() {
        "Pending" | "Allocated" => State::Creating,
        "Running" => State::Running,
        "Pausing" => State::Pausing,
        "Paused" => State::Paused,
        "Resuming" => State::Starting,
        "Stopping" => State::Deleting,
        "Terminated" => State::Stopped,
        "Failed" => State::Failed,
        _ => State::Unknown(word),
    }
}

/// No field names the runtime, but each has its own reasons for being in a state.
fn pause_consequence(id: &str, reason: &str) -> Consequence {
    match reason {
        _ if id.starts_with(FAST_SANDBOX_PREFIX) => Consequence::Unknown,
        _ if reason.starts_with("CONTAINER_") => Consequence::KeepsEverything,
        // BatchSandbox saves the disk as an image, and removes the pod.
        "RUNNING" | "POD_READY_WITH_IP" => Consequence::KeepsFiles,
        // agent-sandbox only removes the pod.
        "DependenciesReady" => Consequence::LosesFiles,
        _ => Consequence::Unknown,
    }
}

fn capabilities(pause: Consequence) -> Capabilities {
    Capabilities {
        pause: Some(pause),
        delete: Some(Consequence::LosesFiles),
        extend: true,
        shells: Some(Shells::default()),
        // execd writes every request and every line of output to the sandbox's short log.
        exec: Some(Exec { stdin: false, exact_output: false, touch: Touch::Recorded }),
        transfer: true,
        endpoints: true,
        // execd's own figures are those of the host, so a command reads the cgroup.
        metrics: None,
        logs: Some(Touch::Free),
        snapshots: Some(SnapshotSupport {
            taking: "saves its files as an image, without its volumes, and may freeze it meanwhile",
            interrupts: false,
            restores: false,
        }),
        ..Capabilities::default()
    }
}
