//! The older platform's control API.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::ws::CloseFrame;
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::middleware::{Next, from_fn};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::super::common::*;
use super::toolbox::{self, Pty};
use crate::behaviour::{Backend, TOKEN};
use crate::support::Server;

pub const ORGANIZATION: &str = "org-1";
const STOCK_SNAPSHOT: &str = "daytonaio/sandbox:0.5";
const VM_SNAPSHOT: &str = "daytona-vm";

pub type Shared = Arc<Mutex<Cloud>>;

pub struct Double {
    pub server: Server,
    pub cloud: Shared,
}

#[derive(Default)]
pub struct Cloud {
    url: String,
    pub sandboxes: Vec<Sandbox>,
    snapshots: Vec<(Value, Option<Inside>)>,
    lag: Lag,
    pub links: Links,
    secrets: Vec<Value>,
    pub wakeups: usize,
    /// As a self-hosted server from before paging, lifetimes and the second upload route.
    pub is_old: bool,
    /// In place of the close that tells a shell's status.
    pub close_at_exit: Option<CloseFrame>,
}

pub struct Sandbox {
    pub record: Value,
    pub inside: Inside,
    pub ptys: HashMap<String, Pty>,
    /// A change is seen under way by one read before it is done.
    reads_until_settled: Option<u8>,
}

impl Backend for Double {
    fn start() -> Self {
        let cloud = Shared::default();
        let server = Server::knowing_its_url(|url| {
            cloud.lock().url = url.into();
            let api = Router::new()
                .route("/sandbox", get(list).post(create))
                .route("/sandbox/{id}", get(read).delete(delete))
                .route("/sandbox/{id}/{verb}", post(change))
                .route("/sandbox/{id}/snapshot", post(take_snapshot))
                .route("/sandbox/{id}/ttl/{minutes}", post(set_ttl))
                .route("/sandbox/{id}/ports/{port}/{kind}", get(preview))
                .route("/secret", post(store_secret))
                .route("/snapshots", get(snapshots))
                .route("/snapshots/{id}", get(read_snapshot).delete(delete_snapshot))
                .fallback(async |request: Request| {
                    refusal(404, &format!("Cannot GET {}", request.uri().path()))
                });
            let guarded =
                Router::new().nest("/api", api).merge(toolbox::routes(&cloud)).layer(from_fn(authenticate));
            let dashboard = async || axum::response::Html("<html>Daytona</html>");
            guarded.fallback(dashboard).layer(DefaultBodyLimit::disable()).with_state(cloud.clone())
        });
        // Enough that the catalogue has two pages.
        let names = (0..200)
            .map(|number| format!("stock-{number}"))
            .chain([STOCK_SNAPSHOT, VM_SNAPSHOT].map(String::from));
        cloud.lock().snapshots.extend(names.map(|name| (snapshot_record(&name, &Value::Null), None)));
        Self { server, cloud }
    }

    fn account(&self) -> String {
        format!("provider = \"daytona\"\nurl = \"{}/api\"\ntoken = \"{TOKEN}\"\n", self.server.url)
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
        merge(&mut sandbox.record, &json!({ "name": name, "state": "started" }));
        merge(&mut sandbox.record, &fields);
    }

    pub fn with<T>(&self, name: &str, action: impl FnOnce(&mut Sandbox) -> T) -> T {
        action(self.cloud.lock().find(name).ok().unwrap())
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
        let id = uuid::Uuid::new_v4().to_string();
        let record = json!({
            "id": id, "name": id, "organizationId": ORGANIZATION, "target": "us", "user": "daytona", "env": {},
            "labels": {}, "public": false, "networkBlockAll": false, "kvm": false, "cpu": 1, "gpu": 0, "memory": 1,
            "disk": 3, "state": "creating", "desiredState": "started", "snapshot": STOCK_SNAPSHOT,
            "sandboxClass": "container", "autoStopInterval": 15, "autoDeleteInterval": -1,
            "createdAt": in_seconds(0), "toolboxProxyUrl": format!("{}/toolbox", self.url),
        });
        self.sandboxes.push(Sandbox { record, inside, ptys: HashMap::new(), reads_until_settled: None });
        self.sandboxes.last_mut().unwrap()
    }

    pub fn find(&mut self, id: &str) -> Result<&mut Sandbox, Refusal> {
        let mut living = self.sandboxes.iter_mut().filter(|it| it.record["state"] != "destroyed");
        let found = living.find(|it| it.record["id"] == id || it.record["name"] == id);
        found.ok_or_else(|| refusal(404, &format!("Sandbox with ID or name {id} not found")))
    }

    fn find_snapshot(&self, id: &str) -> Result<&(Value, Option<Inside>), Refusal> {
        let found = self.snapshots.iter().find(|(it, _)| it["id"] == id || it["name"] == id);
        found.ok_or_else(|| refusal(404, &format!("Snapshot {id} not found")))
    }

    fn rows(&mut self) -> Vec<Value> {
        for sandbox in &mut self.sandboxes {
            sandbox.advance();
        }
        let mut rows: Vec<_> = self.sandboxes.iter().map(|it| it.record.clone()).collect();
        rows.retain(|row| row["state"] != "destroyed");
        for row in rows.iter_mut().filter_map(Value::as_object_mut) {
            row.retain(|name, _| {
                !["env", "kvm", "nodeCount", "volumes", "buildInfo"].contains(&name.as_str())
            });
        }
        rows
    }
}

impl Sandbox {
    fn head_for(&mut self, desired: &str) -> Result<Value, Refusal> {
        if self.reads_until_settled.is_some() {
            return Err(refusal(409, "Sandbox state change in progress"));
        }
        (self.record["desiredState"], self.reads_until_settled) = (desired.into(), Some(1));
        Ok(self.record.clone())
    }

    fn advance(&mut self) {
        let Some(reads) = self.reads_until_settled else { return };
        self.reads_until_settled = reads.checked_sub(1);
        if reads > 0 {
            return;
        }
        self.record["state"] = self.record["desiredState"].clone();
        match self.record["state"].as_str().unwrap() {
            "started" => self.inside.signal(Signal::CONT),
            "paused" => self.inside.signal(Signal::STOP),
            _ => {
                self.ptys.clear();
                self.inside.signal(Signal::KILL);
            }
        }
    }
}

pub fn refusal(status: u16, message: &str) -> Refusal {
    Refusal(
        status,
        json!({ "statusCode": status, "message": message, "path": "/", "timestamp": in_seconds(0) }),
    )
}

async fn authenticate(request: Request, next: Next) -> Answer {
    let organization = request.headers().get("x-daytona-organization-id");
    match bearer(request.headers()) {
        TOKEN => Ok(next.run(request).await),
        SIGN_IN_TOKEN if organization.is_some_and(|it| it == ORGANIZATION) => Ok(next.run(request).await),
        _ => Err(refusal(401, "Invalid credentials")),
    }
}

async fn list(State(cloud): State<Shared>, Query(query): Parameters) -> Answer {
    let mut cloud = cloud.lock();
    let fresh = cloud.rows();
    let mut rows = cloud.lag.or(fresh);
    if cloud.is_old {
        return answer(200, rows.into());
    }
    rows.retain(|row| query.get("id").is_none_or(|prefix| row["id"].as_str().unwrap().starts_with(prefix)));
    let (items, next) = paginate(rows, &query).ok_or_else(|| refusal(400, "Invalid limit or cursor"))?;
    answer(200, json!({ "items": items, "nextCursor": next }))
}

async fn read(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cloud = cloud.lock();
    cloud.find(&id)?.advance();
    answer(200, cloud.find(&id)?.record.clone())
}

async fn store_secret(State(cloud): State<Shared>, Json(secret): Json<Value>) -> Answer {
    let mut cloud = cloud.lock();
    if cloud.is_old {
        return Err(refusal(404, "Cannot POST /api/secret"));
    }
    if cloud.secrets.iter().any(|old| old["name"] == secret["name"]) {
        return Err(refusal(409, "Secret with that name already exists"));
    }
    cloud.secrets.push(secret.clone());
    answer(201, json!({ "id": "1", "name": secret["name"], "hosts": secret["hosts"] }))
}

async fn create(State(cloud): State<Shared>, Json(mut body): Json<Value>) -> Answer {
    let mut cloud = cloud.lock();
    let is_built = body["buildInfo"].is_object();
    if !is_built && ["cpu", "memory", "disk"].iter().any(|name| !body[name].is_null()) {
        return Err(refusal(400, "Cannot specify Sandbox resources when using a snapshot"));
    }
    if body["name"].as_str().is_some_and(|name| cloud.find(name).is_ok()) {
        return Err(refusal(409, "Sandbox with that name already exists"));
    }
    let secrets = body.as_object_mut().unwrap().remove("secrets").unwrap_or_default();
    for name in secrets.as_array().into_iter().flatten().flat_map(|it| it.as_object().unwrap().values()) {
        cloud
            .secrets
            .iter()
            .find(|it| it["name"] == *name)
            .ok_or_else(|| refusal(400, "Secret not found"))?;
    }
    let wanted = body["snapshot"].as_str().unwrap_or(STOCK_SNAPSHOT);
    let (snapshot, files) =
        cloud.find_snapshot(wanted).map_err(|Refusal(_, body)| Refusal(400, body))?.clone();
    let fields = body.as_object_mut().unwrap();
    let (ttl, _) = (fields.remove("ttlMinutes").and_then(|it| it.as_i64()), fields.remove("buildInfo"));
    match (cloud.is_old, ttl) {
        (true, _) => fields.retain(|name, _| name != "domainAllowList" && name != "networkBlockAll"),
        (false, Some(minutes @ 1..)) => body["autoDestroyAt"] = in_seconds(minutes * 60),
        _ => {}
    }
    cloud.wakeups += 1;
    let sandbox = cloud.add(files.as_ref().map_or_else(new_inside, copy_of));
    merge(&mut sandbox.record, &body);
    merge(
        &mut sandbox.record,
        &json!({ "snapshot": snapshot["name"], "sandboxClass": snapshot["sandboxClass"] }),
    );
    if is_built {
        sandbox.record.as_object_mut().unwrap().remove("snapshot");
        sandbox.record["state"] = "pending_build".into();
    }
    for (name, value) in variables(&body["env"]).iter() {
        sandbox.inside.set(name, value);
    }
    answer(200, sandbox.head_for("started")?)
}

async fn change(State(cloud): State<Shared>, Path((id, verb)): Path<(String, String)>) -> Answer {
    let mut cloud = cloud.lock();
    cloud.wakeups += usize::from(verb == "start");
    let sandbox = cloud.find(&id)?;
    let record = &sandbox.record;
    let is_ephemeral = record["autoDeleteInterval"] == 0 || record["nodeCount"].as_i64() > Some(1);
    let desired = match (&*verb, record["state"].as_str().unwrap()) {
        ("start", "started") => return answer(200, record.clone()),
        ("start", "stopped" | "archived" | "paused") => "started",
        ("stop", "started" | "paused") if is_ephemeral => "destroyed",
        ("stop", "started" | "paused") => "stopped",
        ("pause", _) if record["sandboxClass"] == "container" => {
            return Err(refusal(422, "Pause is not supported"));
        }
        ("pause", "started") => "paused",
        ("archive", "stopped") => "archived",
        ("recover", "error") if record["recoverable"] == true => "started",
        _ => return Err(refusal(400, "Sandbox is not in a valid state")),
    };
    sandbox.head_for(desired)?;
    // The other verbs leave the state as it was for now.
    if desired == "paused" {
        sandbox.record["state"] = "pausing".into();
    }
    answer(200, sandbox.record.clone())
}

async fn delete(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cloud = cloud.lock();
    let sandbox = cloud.find(&id)?;
    let record = sandbox.head_for("destroyed")?;
    sandbox.record["name"] = format!("DESTROYED_{}", record["name"].as_str().unwrap()).into();
    answer(200, record)
}

async fn set_ttl(State(cloud): State<Shared>, Path((id, minutes)): Path<(String, i64)>) -> Answer {
    let mut cloud = cloud.lock();
    cloud.wakeups += 1;
    let record = &mut cloud.find(&id)?.record;
    record["autoDestroyAt"] = if minutes > 0 { in_seconds(minutes * 60) } else { Value::Null };
    answer(201, record.clone())
}

async fn preview(
    State(cloud): State<Shared>,
    Path((id, port, kind)): Path<(String, u16, String)>,
    Query(query): Parameters,
) -> Answer {
    let mut cloud = cloud.lock();
    let id = cloud.find(&id)?.record["id"].as_str().unwrap().to_owned();
    let seconds = query.get("expiresInSeconds").map_or(60, |it| it.parse().unwrap());
    match &*kind {
        "preview-url" => answer(
            200,
            json!({ "sandboxId": id, "url": cloud.links.url(port, &id), "token": "opens-everything" }),
        ),
        "signed-preview-url" if (1..=86_400).contains(&seconds) => {
            let token = format!("signed{seconds}");
            answer(
                200,
                json!({ "sandboxId": id, "port": port, "url": cloud.links.url(port, &token), "token": token }),
            )
        }
        _ => Err(refusal(400, "Invalid expiry")),
    }
}

fn snapshot_record(name: &str, source: &Value) -> Value {
    json!({
        "id": uuid::Uuid::new_v4().to_string(), "name": name, "general": source.is_null(), "state": "active",
        "size": 0.5, "entrypoint": null, "cpu": 1, "gpu": 0, "mem": 1, "disk": 3, "errorReason": null,
        "createdAt": in_seconds(0), "updatedAt": in_seconds(0), "lastUsedAt": null, "sourceSandboxId": source,
        "sandboxClass": if name == VM_SNAPSHOT { "linux-vm" } else { "container" },
    })
}

async fn snapshots(State(cloud): State<Shared>, Query(query): Parameters) -> Answer {
    let number = |name: &str, default: usize| query.get(name).map_or(default, |it| it.parse().unwrap());
    let (page, limit) = (number("page", 1), number("limit", 100));
    let mut all: Vec<_> = cloud.lock().snapshots.iter().map(|(record, _)| record.clone()).collect();
    all.retain(|it| query.get("sourceSandboxId").is_none_or(|id| it["sourceSandboxId"] == **id));
    let items = all.chunks(limit).nth(page - 1).unwrap_or_default();
    answer(
        200,
        json!({ "items": items, "total": all.len(), "page": page, "totalPages": all.len().div_ceil(limit) }),
    )
}

async fn read_snapshot(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    answer(200, cloud.lock().find_snapshot(&id)?.0.clone())
}

async fn delete_snapshot(State(cloud): State<Shared>, Path(id): Path<String>) -> Result<(), Refusal> {
    let mut cloud = cloud.lock();
    cloud.find_snapshot(&id)?;
    cloud.snapshots.retain(|(record, _)| record["id"] != *id);
    Ok(())
}

async fn take_snapshot(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> Answer {
    let mut cloud = cloud.lock();
    let name = body["name"].as_str().unwrap();
    let is_taken = cloud.find_snapshot(name).is_ok();
    let sandbox = cloud.find(&id)?;
    let is_running_vm = sandbox.record["sandboxClass"] != "container" && sandbox.record["state"] == "started";
    if (body["includeMemory"] == true) != is_running_vm {
        return Err(refusal(400, "Only a running VM has memory to save, and it must be saved"));
    }
    let state = sandbox.record["state"].clone();
    sandbox.head_for(state.as_str().unwrap())?;
    sandbox.record["state"] = "snapshotting".into();
    let (record, files) = (sandbox.record.clone(), copy_of(&sandbox.inside));
    // A name that is taken fails in the background.
    cloud.snapshots.extend((!is_taken).then(|| (snapshot_record(name, &record["id"]), Some(files))));
    answer(200, record)
}
