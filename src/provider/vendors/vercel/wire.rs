//! Vercel's JSON. Times and durations are in milliseconds, and memory is in MiB.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::model::{
    self, Capabilities, Consequence, Deadline, Endpoint, Exec, Fact, Reattach, Resources, Shells,
    SnapshotSupport, State, Touch, Verb, brief_bytes, brief_duration, web_url,
};
use crate::net::Response;

/// An error's code that tells only of a stream, and nothing of the machine or the command behind it.
pub const STREAM_CLOSED: &str = "sandbox_stream_closed";

#[derive(Deserialize)]
pub struct Profile {
    pub user: User,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub username: String,
    pub default_team_id: Option<String>,
}

#[derive(Deserialize)]
pub struct TeamListing {
    pub teams: Vec<Team>,
    #[serde(default)]
    pub pagination: TeamPagination,
}

#[derive(Default, Deserialize)]
pub struct TeamPagination {
    pub next: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Team {
    pub id: String,
    pub slug: String,
    pub updated_at: Option<i64>,
    membership: serde_json::Value,
    billing: serde_json::Value,
}

impl Team {
    pub fn is_own_hobby(&self) -> bool {
        self.membership["role"] == "OWNER" && self.billing["plan"] == "hobby"
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ErrorBody {
    pub code: String,
    pub message: String,
    /// A bad token is a 403, like a team that is out of reach.
    pub invalid_token: bool,
}

impl ErrorBody {
    pub fn of(response: &Response) -> Self {
        let body = response.json::<serde_json::Value>().unwrap_or_default();
        Self::deserialize(&body["error"]).unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
pub struct Listing {
    pub sandboxes: Vec<Sandbox>,
    pub pagination: Pagination,
}

#[derive(Default, Deserialize)]
pub struct Pagination {
    pub next: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sandbox {
    name: String,
    status: String,
    persistent: Option<bool>,
    created_at: Option<i64>,
    expires_at: Option<i64>,
    region: Option<String>,
    vcpus: Option<f64>,
    memory: Option<u64>,
    image: Option<String>,
    runtime: Option<String>,
    tags: Option<BTreeMap<String, String>>,
    pub current_snapshot_id: Option<String>,
    snapshot_expiration: Option<i64>,
    keep_last_snapshots: Option<Retention>,
    total_active_cpu_duration_ms: Option<f64>,
    total_egress_bytes: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Retention {
    count: usize,
    expiration: Option<i64>,
    delete_evicted: Option<bool>,
}

impl Sandbox {
    fn state(&self) -> State {
        match self.status.as_str() {
            "pending" => State::Starting,
            "running" => State::Running,
            "stopping" | "snapshotting" => State::Stopping,
            "stopped" => State::Stopped,
            "failed" | "aborted" => State::Failed,
            word => State::Unknown(word.into()),
        }
    }

    pub fn snapshots_when_stopped(&self) -> bool {
        self.persistent != Some(false)
    }

    /// With this many snapshots, one more deletes the oldest.
    pub fn snapshot_limit(&self) -> Option<usize> {
        let retention = self.keep_last_snapshots.as_ref();
        retention.filter(|it| it.delete_evicted != Some(false)).map(|it| it.count)
    }

    fn capabilities(&self) -> Capabilities {
        let taking = match self.snapshot_limit() {
            Some(_) => "saves its files, stops it, and may delete its oldest snapshot",
            None => "saves its files, and stops it",
        };
        Capabilities {
            stop: Some(match self.persistent {
                Some(true) => Consequence::KeepsFiles,
                Some(false) => Consequence::LosesFiles,
                None => Consequence::Unknown,
            }),
            delete: Some(Consequence::LosesFiles),
            extend: true,
            shells: Some(Shells { reattach: Reattach::ThroughTmux, ..Shells::default() }),
            // A command's CPU time is billed, and it stays in the session's history.
            exec: Some(Exec { stdin: true, exact_output: false, touch: Touch::Recorded }),
            transfer: true,
            endpoints: true,
            expose: true,
            snapshots: Some(SnapshotSupport { taking, interrupts: true, restores: true }),
            ..Capabilities::default()
        }
    }

    pub fn into_model(self, project: &str) -> model::Sandbox {
        let state = self.state();
        let capabilities = self.capabilities();
        let brief = |milliseconds| brief_duration(SignedDuration::from_millis(milliseconds));
        let expiration = self.keep_last_snapshots.and_then(|it| it.expiration).or(self.snapshot_expiration);
        let expires_at = self.expires_at.and_then(time).filter(|_| state == State::Running);
        model::Sandbox {
            id: self.name.clone(),
            name: self.name,
            image: self.image.or(self.runtime),
            created_at: self.created_at.and_then(time),
            deadline: expires_at.map(|at| Deadline { at, then: Verb::Stop }),
            resources: Resources {
                cpus: self.vcpus,
                memory_bytes: self.memory.and_then(|mebibytes| mebibytes.checked_mul(1 << 20)),
                disk_bytes: None,
            },
            labels: self.tags.unwrap_or_default(),
            facts: Fact::known([
                ("project", Some(project.to_owned())),
                ("region", self.region),
                ("snapshots last", expiration.map(|it| if it == 0 { "for ever".into() } else { brief(it) })),
                ("CPU time", self.total_active_cpu_duration_ms.map(|it| brief(it as i64))),
                ("sent", self.total_egress_bytes.map(brief_bytes)),
            ]),
            state,
            capabilities,
            ..model::Sandbox::default()
        }
    }
}

/// One boot of a sandbox.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub id: String,
    pub cwd: Option<String>,
    timeout: Option<i64>,
    created_at: Option<i64>,
    started_at: Option<i64>,
    interactive_port: Option<u16>,
}

impl Session {
    pub fn ends_at(&self) -> Option<i64> {
        self.started_at.or(self.created_at)?.checked_add(self.timeout?)
    }
}

#[derive(Deserialize)]
pub struct Lookup {
    pub sandbox: Sandbox,
    pub session: Session,
    #[serde(default)]
    routes: Vec<Route>,
}

#[derive(Deserialize)]
struct Route {
    url: String,
    port: u16,
    system: Option<bool>,
}

impl Lookup {
    pub fn state(&self) -> State {
        self.sandbox.state()
    }

    /// Without the routes that the platform keeps for itself.
    pub fn endpoints(&self) -> Vec<Endpoint> {
        let is_own = |it: &&Route| it.system != Some(true) && Some(it.port) != self.session.interactive_port;
        let endpoint = |it: &Route| Endpoint {
            port: it.port,
            url: web_url(&it.url),
            public: true,
            ..Endpoint::default()
        };
        self.routes.iter().filter(is_own).map(endpoint).collect()
    }

    pub fn into_model(self, project: &str) -> model::Sandbox {
        let expires_at = self.session.ends_at().or(self.sandbox.expires_at);
        Sandbox { expires_at, ..self.sandbox }.into_model(project)
    }
}

#[derive(Deserialize)]
pub struct SnapshotListing {
    pub snapshots: Vec<Snapshot>,
    pub pagination: Pagination,
}

#[derive(Deserialize)]
pub struct SnapshotResponse {
    pub snapshot: Snapshot,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    id: String,
    status: String,
    size_bytes: Option<u64>,
    created_at: Option<i64>,
}

impl Snapshot {
    /// `None` for one that failed or was deleted, which stays listed.
    pub fn into_model(self) -> Option<model::Snapshot> {
        let Self { id, status, size_bytes, created_at } = self;
        let snapshot = model::Snapshot { id, name: None, created_at: created_at.and_then(time), size_bytes };
        (!matches!(status.as_str(), "deleted" | "failed")).then_some(snapshot)
    }
}

fn time(milliseconds: i64) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds).ok()
}
