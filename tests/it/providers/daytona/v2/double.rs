//! The newer platform's control API.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::HeaderMap;
use axum::middleware::{Next, from_fn};
use axum::routing::{get, patch, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::super::common::*;
use super::resources;
use super::toolbox::{self, Process};
use crate::behaviour::{Backend, TOKEN};
use crate::support::Server;

pub const PROJECT: &str = "prj_1";
const PROJECT_TOKEN: &str = "project-token-0123456789";
const PLAN_CAP_SECONDS: i64 = 24 * 3600;
const FROM_SNAPSHOT_FIELDS: [&str; 6] =
    ["snapshot", "name", "labels", "lifecycle_policy", "region_id", "wait_seconds"];

pub type Shared = Arc<Mutex<Cloud>>;

pub struct Double {
    pub server: Server,
    pub cloud: Shared,
}

#[derive(Default)]
pub struct Cloud {
    pub url: String,
    sandboxes: Vec<Sandbox>,
    pub snapshots: Vec<(Value, Inside)>,
    lag: Lag,
    pub links: Links,
    pub wakeups: usize,
    /// As a deployment that serves only the plain lists.
    pub lacks_search: bool,
}

pub struct Sandbox {
    pub record: Value,
    pub inside: Inside,
    pub processes: Vec<Arc<Process>>,
    pub tokens: Vec<String>,
    /// Whether each is public.
    pub ports: BTreeMap<u16, bool>,
    pub log: String,
    /// Closes its sockets, as normally as a shell's exit does.
    pub sockets: CancellationToken,
    has_volumes: bool,
    /// A change is seen under way by one read before it is done.
    heading: Option<(&'static str, u8)>,
}

impl Backend for Double {
    fn start() -> Self {
        let cloud = Shared::default();
        let server = Server::knowing_its_url(|url| {
            cloud.lock().url = url.into();
            Router::new()
                .route("/sandboxes", get(list).post(create))
                .route("/sandboxes/from-snapshot", post(create))
                .route("/sandboxes/search", get(list))
                .route("/sandboxes/batch-wait", get(read_many))
                .route("/sandboxes/{id}", get(read).delete(delete))
                .route("/sandboxes/{id}/{verb}", post(change))
                .route("/sandboxes/{id}/lifecycle-policy", patch(set_policy))
                .route("/sandboxes/{id}/access-token", post(mint))
                .route("/sandboxes/{id}/logs", get(logs))
                .merge(resources::routes())
                .layer(from_fn(authenticate))
                .route("/auth/token", post(exchange))
                .merge(toolbox::routes(&cloud))
                .layer(DefaultBodyLimit::disable())
                .with_state(cloud.clone())
        });
        Self { server, cloud }
    }

    fn account(&self) -> String {
        format!("provider = \"daytona-v2\"\nurl = \"{}\"\ntoken = \"{TOKEN}\"\n", self.server.url)
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn seed(&self, names: &[String]) -> bool {
        for name in names {
            self.add(name, json!({}));
        }
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.cloud.lock().wakeups)
    }
}

impl Double {
    pub fn add(&self, name: &str, fields: Value) {
        let mut cloud = self.cloud.lock();
        let sandbox = cloud.add(new_inside());
        merge(&mut sandbox.record, &json!({ "name": name, "status": "running", "persistent": true }));
        merge(&mut sandbox.record, &fields);
    }

    pub fn with<T>(&self, name: &str, action: impl FnOnce(&mut Sandbox) -> T) -> T {
        action(self.cloud.lock().sandboxes.iter_mut().find(|it| it.record["name"] == name).unwrap())
    }

    pub fn record(&self, name: &str) -> Value {
        self.with(name, |sandbox| sandbox.record.clone())
    }

    pub fn freeze_list(&self, requests: usize) {
        let mut cloud = self.cloud.lock();
        cloud.lag = Lag::new(cloud.rows(), requests);
    }
}

impl Cloud {
    fn add(&mut self, inside: Inside) -> &mut Sandbox {
        let number = self.sandboxes.len() + 1;
        let record = json!({
            "id": format!("sbx_{number}"), "name": format!("sandbox-{number}"), "status": "pending", "class": "linux",
            "region_id": "ash-1", "cpu": 0.5, "cores_max": 16.0, "memory_mib": 1024, "disk_mib": 3072, "port_map": [],
            "persistent": false, "image": { "id": "img_1", "name": "default" }, "created_at": in_seconds(0),
            "lifecycle_policy": { "wake_on_request": false }, "toolbox_proxy_url": format!("{}/toolbox", self.url),
        });
        let (processes, tokens, ports, log, sockets) = Default::default();
        self.sandboxes.push(Sandbox {
            record,
            inside,
            processes,
            tokens,
            ports,
            log,
            sockets,
            has_volumes: false,
            heading: None,
        });
        self.sandboxes.last_mut().unwrap()
    }

    pub fn find(&mut self, id: &str) -> Result<&mut Sandbox, Refusal> {
        self.sandboxes.iter_mut().find(|it| it.record["id"] == id).ok_or_else(|| refusal(404, "NOT_FOUND"))
    }

    pub fn find_snapshot(&mut self, id: &str) -> Result<&mut (Value, Inside), Refusal> {
        let found = self.snapshots.iter_mut().find(|(it, _)| it["id"] == id || it["name"] == id);
        found.ok_or_else(|| refusal(404, "SNAPSHOT_NOT_FOUND"))
    }

    fn rows(&mut self) -> Vec<Value> {
        let mut rows: Vec<_> = self.sandboxes.iter_mut().map(Sandbox::read).collect();
        rows.retain(|row| row["status"] != "deleted");
        for row in rows.iter_mut() {
            let _ = row.as_object_mut().unwrap().remove("toolbox_proxy_url");
        }
        rows
    }
}

impl Sandbox {
    fn read(&mut self) -> Value {
        match self.heading.take() {
            Some((status, 0)) => self.arrive_at(status),
            heading => self.heading = heading.map(|(status, reads)| (status, reads - 1)),
        }
        self.record.clone()
    }

    pub fn arrive_at(&mut self, status: &str) {
        self.record["status"] = status.into();
        if status != "running" {
            std::mem::take(&mut self.sockets).cancel();
        }
        match status {
            "running" => self.inside.signal(Signal::CONT),
            "paused" => self.inside.signal(Signal::STOP),
            _ => self.lose_memory(),
        }
    }

    fn lose_memory(&mut self) {
        self.processes.clear();
        self.inside.signal(Signal::KILL);
    }

    fn head_for(&mut self, passing: &str, status: &'static str) -> Answer {
        (self.record["status"], self.heading) = (passing.into(), Some((status, 1)));
        answer(202, json!({ "id": self.record["id"], "status": passing }))
    }

    fn mint(&mut self) -> String {
        self.tokens.push(format!("toolbox-{}", uuid::Uuid::new_v4()));
        self.tokens.last().unwrap().clone()
    }
}

pub fn refusal(status: u16, code: &str) -> Refusal {
    let source = if code.starts_with("PROCESS") { "DAYTONA_DAEMON" } else { "DAYTONA_API" };
    Refusal(
        status,
        json!({ "code": code, "message": code.to_lowercase().replace('_', " "), "source": source }),
    )
}

pub fn page(name: &str, mut rows: Vec<Value>, query: &HashMap<String, String>) -> Answer {
    let total = rows.len();
    for (index, row) in rows.iter_mut().enumerate() {
        row["cursor"] = format!("c+/={}", index + 1).into();
    }
    let (items, next) = paginate(rows, query).ok_or_else(|| refusal(400, "BAD_REQUEST"))?;
    answer(200, json!({ name: items, "next_cursor": next, "total": total, "total_relation": "eq" }))
}

async fn authenticate(request: Request, next: Next) -> Answer {
    match bearer(request.headers()) {
        TOKEN | PROJECT_TOKEN => Ok(next.run(request).await),
        _ => Err(refusal(401, "UNAUTHORIZED")),
    }
}

async fn exchange(headers: HeaderMap, Json(body): Json<Value>) -> Answer {
    let expected = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
        ("subject_token", SIGN_IN_TOKEN),
        ("project_id", PROJECT),
    ];
    if bearer(&headers) != SIGN_IN_TOKEN || expected.iter().any(|(name, value)| body[name] != *value) {
        return Err(refusal(401, "UNAUTHORIZED"));
    }
    answer(200, json!({ "access_token": PROJECT_TOKEN, "expires_in": 300, "token_type": "Bearer" }))
}

async fn list(State(cloud): State<Shared>, Query(query): Parameters, request: Request) -> Answer {
    let mut cloud = cloud.lock();
    match (request.uri().path().ends_with("/search"), cloud.lacks_search) {
        (true, true) => return Err(refusal(501, "SEARCH_NOT_CONFIGURED")),
        (false, false) => return Err(refusal(410, "GONE")),
        _ => {}
    }
    let fresh = cloud.rows();
    let mut rows = cloud.lag.or(fresh);
    rows.retain(|row| {
        query.get("name_prefix").is_none_or(|prefix| row["name"].as_str().unwrap().starts_with(prefix))
    });
    page("sandboxes", rows, &query)
}

/// A deleted one can be read still.
async fn read(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    answer(200, cloud.lock().find(&id)?.read())
}

async fn read_many(State(cloud): State<Shared>, Query(query): Parameters) -> Answer {
    let mut cloud = cloud.lock();
    let sandboxes: Vec<_> =
        query["ids"].split(',').filter_map(|id| Some(cloud.find(id).ok()?.read())).collect();
    answer(200, json!({ "sandboxes": sandboxes }))
}

fn changed_policy(
    mut policy: Value,
    changes: &Value,
    can_pause: bool,
    is_persistent: bool,
) -> Result<Value, Refusal> {
    for (name, value) in changes.as_object().into_iter().flatten() {
        let is_allowed = match (name.as_str(), value.as_str()) {
            ("on_timeout" | "on_idle_timeout", Some("pause")) => can_pause,
            ("on_timeout" | "on_idle_timeout", Some("stop")) => is_persistent,
            ("on_timeout" | "on_idle_timeout", action) => action == Some("delete"),
            ("timeout_seconds" | "idle_expiry_seconds", _) => value.is_i64(),
            (name, _) => name == "wake_on_request",
        };
        policy[name] = is_allowed.then(|| value.clone()).ok_or_else(|| refusal(400, "BAD_REQUEST"))?;
    }
    if let Some(seconds) = changes["timeout_seconds"].as_i64() {
        policy["timeout_at"] = in_seconds(seconds.min(PLAN_CAP_SECONDS));
    }
    Ok(policy)
}

async fn create(State(cloud): State<Shared>, Json(body): Json<Value>) -> Answer {
    let mut cloud = cloud.lock();
    let inside = match body["snapshot"].as_str() {
        Some(_)
            if body.as_object().unwrap().keys().any(|it| !FROM_SNAPSHOT_FIELDS.contains(&it.as_str())) =>
        {
            return Err(refusal(400, "BAD_REQUEST"));
        }
        Some(snapshot) => copy_of(&cloud.find_snapshot(snapshot)?.1),
        None if body["image"].as_str().is_some_and(|it| it != "py312") => {
            return Err(refusal(404, "IMAGE_NOT_FOUND"));
        }
        None => new_inside(),
    };
    let (is_persistent, has_volumes) = (body["persistent"] == true, body["volumes"].is_array());
    let can_pause = is_persistent && !has_volumes;
    let usual = json!({ "wake_on_request": false, "timeout_at": in_seconds(300), "on_timeout": if can_pause { "pause" } else { "delete" } });
    let policy = changed_policy(usual, &body["lifecycle_policy"], can_pause, is_persistent)?;
    cloud.wakeups += 1;
    let sandbox = cloud.add(inside);
    for name in ["name", "persistent", "labels", "cpu", "memory_mib", "disk_mib", "region_id", "user"] {
        body.get(name).inspect(|&value| sandbox.record[name] = value.clone());
    }
    body.get("image").inspect(|name| sandbox.record["image"] = json!({ "id": "img_2", "name": name }));
    for (name, value) in variables(&body["env"]).iter() {
        sandbox.inside.set(name, value);
    }
    (sandbox.record["lifecycle_policy"], sandbox.has_volumes, sandbox.heading) =
        (policy, has_volumes, Some(("running", 1)));
    let mut created = json!({ "wait_cap_seconds": 3, "access_token": sandbox.mint(), "access_token_expires_at": in_seconds(3600) });
    for name in ["id", "name", "status", "toolbox_proxy_url"] {
        created[name] = sandbox.record[name].clone();
    }
    answer(202, created)
}

async fn change(State(cloud): State<Shared>, Path((id, verb)): Path<(String, String)>) -> Answer {
    let mut cloud = cloud.lock();
    cloud.wakeups += usize::from(verb == "start" || verb == "resume");
    let sandbox = cloud.find(&id)?;
    match (&*verb, sandbox.record["status"].as_str().unwrap()) {
        _ if sandbox.record["persistent"] != true => Err(refusal(409, "NOT_SUPPORTED_FOR_CLASS")),
        ("stop", "running" | "paused") => sandbox.head_for("stopping", "stopped"),
        ("pause", "running") if !sandbox.has_volumes => sandbox.head_for("pausing", "paused"),
        ("resume", "paused") => sandbox.head_for("booting", "running"),
        ("start", "stopped" | "paused") => {
            sandbox.lose_memory();
            sandbox.head_for("booting", "running")
        }
        _ => Err(refusal(409, "CONFLICT")),
    }
}

async fn delete(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    cloud.lock().find(&id)?.head_for("deleting", "deleted")
}

async fn set_policy(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    Json(changes): Json<Value>,
) -> Answer {
    let mut cloud = cloud.lock();
    cloud.wakeups += 1;
    let Sandbox { record, has_volumes, .. } = cloud.find(&id)?;
    let is_persistent = record["persistent"] == true;
    record["lifecycle_policy"] = changed_policy(
        record["lifecycle_policy"].clone(),
        &changes,
        is_persistent && !*has_volumes,
        is_persistent,
    )?;
    answer(200, json!({ "id": id, "lifecycle_policy": record["lifecycle_policy"] }))
}

async fn mint(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    let token = cloud.lock().find(&id)?.mint();
    answer(
        201,
        json!({ "access_token": token, "expires_at": in_seconds(3600), "operations": ["toolbox"], "token_type": "Bearer" }),
    )
}

async fn logs(State(cloud): State<Shared>, Path(id): Path<String>) -> Result<String, Refusal> {
    Ok(cloud.lock().find(&id)?.log.clone())
}
