//! The Sprites API. Anything below a sprite wakes it, and only a test puts it to sleep.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::stream;
use jiff::Timestamp;
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::commands::Command;
use super::sockets::{self, Session};
use crate::behaviour::{Backend, TOKEN};
use crate::support::{Machine, Server};

pub struct Double {
    pub org: Shared,
    pub server: Server,
}

pub type Shared = Arc<Mutex<Org>>;

#[derive(Default)]
pub struct Org {
    pub sprites: BTreeMap<String, Sprite>,
    /// Whether a listed row has little more than a name.
    pub has_bare_rows: bool,
    /// Whether a new shell's first output overtakes its `session_info`.
    pub announces_late: bool,
    /// Whether a command is replayed from its start, whatever offset is asked for.
    pub ignores_offsets: bool,
    wakeups: usize,
}

pub struct Sprite {
    pub order: Value,
    pub status: &'static str,
    pub sessions: Vec<Session>,
    pub commands: Vec<Arc<Command>>,
    /// The lines that each service has printed.
    pub services: BTreeMap<String, Vec<String>>,
    machine: Option<Arc<Machine>>,
    checkpoints: Vec<(Value, tempfile::TempDir)>,
    created_at: Timestamp,
}

impl Sprite {
    fn new(order: Value, status: &'static str) -> Self {
        let (sessions, commands, services, checkpoints) = Default::default();
        Self {
            order,
            status,
            sessions,
            commands,
            services,
            machine: None,
            checkpoints,
            created_at: Timestamp::now(),
        }
    }

    pub fn machine(&mut self) -> Arc<Machine> {
        self.machine.get_or_insert_with(|| Arc::new(Machine::new())).clone()
    }

    pub fn go_cold(&mut self) {
        if let Some(machine) = &self.machine {
            machine.signal(Signal::KILL);
        }
        (self.status, self.sessions) = ("cold", Vec::new());
        self.commands.clear();
    }

    fn describe(&self, name: &str) -> Value {
        let mut sprite = json!({
            "id": format!("sprite-{name}"), "name": name, "organization": "acme", "status": self.status,
            "url": format!("http://{name}-b7x2.sprites.localhost"), "url_settings": self.order["url_settings"],
            "created_at": self.created_at, "updated_at": self.created_at, "last_running_at": null,
        });
        self.order.get("labels").inspect(|&labels| sprite["labels"] = labels.clone());
        sprite
    }
}

impl Double {
    pub fn sprite<T>(&self, name: &str, look: impl FnOnce(&mut Sprite) -> T) -> T {
        look(self.org.lock().sprites.get_mut(name).unwrap())
    }
}

impl Backend for Double {
    fn start() -> Self {
        let org = Shared::default();
        let router = Router::new()
            .route("/v1/sprites/{name}/exec", get(sockets::exec))
            .route("/v1/sprites/{name}/exec/{id}", get(sockets::attach))
            .route("/v1/sprites/{name}/exec/{id}/kill", post(sockets::kill))
            .route("/v1/sprites/{name}/proxy", get(sockets::proxy))
            .route("/v1/sprites/{name}/checkpoint", post(take_checkpoint))
            .route("/v1/sprites/{name}/checkpoints", get(checkpoints))
            .route("/v1/sprites/{name}/checkpoints/{id}/restore", post(restore))
            .route("/v1/sprites/{name}/services", get(services))
            .route("/v1/sprites/{name}/services/{service}/logs", get(logs))
            .route_layer(from_fn_with_state(org.clone(), wake))
            .route("/v1/sprites", get(list).post(create))
            .route("/v1/sprites/{name}", get(read).delete(delete))
            .route_layer(from_fn(authenticate));
        Self { server: Server::start(router.with_state(org.clone())), org }
    }

    fn account(&self) -> String {
        format!("provider = \"sprites\"\nurl = \"{}\"\ntoken = \"{TOKEN}\"\n", self.server.url)
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn seed(&self, names: &[String]) -> bool {
        self.org
            .lock()
            .sprites
            .extend(names.iter().map(|name| (name.clone(), Sprite::new(json!({}), "running"))));
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.org.lock().wakeups)
    }
}

impl Drop for Double {
    fn drop(&mut self) {
        for sprite in self.org.lock().sprites.values_mut() {
            sprite.go_cold();
        }
    }
}

pub struct Refusal(pub u16, pub &'static str);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.0).unwrap(), Json(json!({ "error": self.1 }))).into_response()
    }
}

pub type Answer = Result<Response, Refusal>;

pub fn find<'a>(org: &'a mut Org, name: &str) -> Result<&'a mut Sprite, Refusal> {
    org.sprites.get_mut(name).ok_or(Refusal(404, "sprite not found"))
}

pub fn json(value: Value) -> Answer {
    Ok(Json(value).into_response())
}

pub fn ndjson(lines: impl IntoIterator<Item = Value>) -> Answer {
    let body: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    Ok(([("content-type", "application/x-ndjson")], body).into_response())
}

async fn authenticate(request: Request, next: Next) -> Answer {
    match request.headers().get("authorization") {
        Some(value) if *value == format!("Bearer {TOKEN}") => Ok(next.run(request).await),
        _ => Err(Refusal(401, "authentication failed")),
    }
}

type Words = HashMap<String, String>;

async fn wake(State(org): State<Shared>, Path(path): Path<Words>, request: Request, next: Next) -> Answer {
    find(&mut org.lock(), &path["name"])?.status = "running";
    org.lock().wakeups += 1;
    Ok(next.run(request).await)
}

async fn list(State(org): State<Shared>, Query(query): Query<Words>) -> Answer {
    let number =
        |name: &str, default| query.get(name).map_or(Some(default), |text| text.parse::<usize>().ok());
    let size = number("max_results", 50).filter(|size| (1..=500).contains(size)).map(|size| size.min(50));
    let (size, start) = size.zip(number("continuation_token", 0)).ok_or(Refusal(400, "invalid paging"))?;
    let org = org.lock();
    let rows = org.sprites.iter().skip(start).take(size).map(|(name, sprite)| {
        if org.has_bare_rows {
            json!({ "name": name, "org_slug": "acme", "updated_at": sprite.created_at })
        } else {
            sprite.describe(name)
        }
    });
    let next = (start + size < org.sprites.len()).then(|| (start + size).to_string());
    json(
        json!({ "sprites": rows.into_iter().collect::<Vec<_>>(), "has_more": next.is_some(), "next_continuation_token": next }),
    )
}

async fn read(State(org): State<Shared>, Path(name): Path<String>) -> Answer {
    json(find(&mut org.lock(), &name)?.describe(&name))
}

async fn create(State(org): State<Shared>, Json(order): Json<Value>) -> Answer {
    let name = order["name"].as_str().ok_or(Refusal(400, "name is required"))?.to_owned();
    if order.get("labels").is_some_and(|labels| !labels.is_array()) {
        return Err(Refusal(400, "labels must be a list"));
    }
    let mut org = org.lock();
    if org.sprites.contains_key(&name) {
        return Err(Refusal(409, "a sprite with this name already exists"));
    }
    org.wakeups += 1;
    let sprite = org.sprites.entry(name.clone()).or_insert(Sprite::new(order, "cold"));
    Ok((StatusCode::CREATED, Json(sprite.describe(&name))).into_response())
}

async fn delete(State(org): State<Shared>, Path(name): Path<String>) -> Answer {
    org.lock().sprites.remove(&name).ok_or(Refusal(404, "sprite not found"))?.go_cold();
    Ok(StatusCode::NO_CONTENT.into_response())
}

fn copy(from: &std::path::Path, to: &std::path::Path) {
    assert!(
        std::process::Command::new("cp").arg("-a").arg(from.join(".")).arg(to).status().unwrap().success()
    );
}

async fn take_checkpoint(
    State(org): State<Shared>,
    Path(name): Path<String>,
    Json(body): Json<Value>,
) -> Answer {
    let mut org = org.lock();
    let (sprite, disk) = (find(&mut org, &name)?, tempfile::tempdir().unwrap());
    copy(&sprite.machine().home(), disk.path());
    let id = format!("v{}", sprite.checkpoints.len());
    sprite
        .checkpoints
        .push((json!({ "id": id, "create_time": Timestamp::now(), "comment": body["comment"] }), disk));
    ndjson([
        json!({ "type": "info", "data": "Creating checkpoint..." }),
        json!({ "type": "complete", "data": format!("Checkpoint {id} created") }),
    ])
}

async fn checkpoints(State(org): State<Shared>, Path(name): Path<String>) -> Answer {
    let live = json!({ "id": "Current", "create_time": Timestamp::now() });
    let mut org = org.lock();
    json([live].into_iter().chain(find(&mut org, &name)?.checkpoints.iter().map(|it| it.0.clone())).collect())
}

async fn restore(State(org): State<Shared>, Path((name, id)): Path<(String, String)>) -> Answer {
    let mut org = org.lock();
    let sprite = find(&mut org, &name)?;
    let Some(disk) = sprite.checkpoints.iter().find(|it| it.0["id"] == id).map(|it| it.1.path().to_owned())
    else {
        return ndjson([json!({ "type": "error", "error": "checkpoint not found" })]);
    };
    sprite.go_cold();
    sprite.status = "running";
    std::fs::remove_dir_all(sprite.machine().home()).unwrap();
    copy(&disk, &sprite.machine().home());
    ndjson([json!({ "type": "complete", "data": format!("Restored to {id}") })])
}

async fn services(State(org): State<Shared>, Path(name): Path<String>) -> Answer {
    let describe = |name| json!({ "name": name, "cmd": "serve", "args": [], "needs": [] });
    json(find(&mut org.lock(), &name)?.services.keys().map(describe).collect())
}

/// With a duration it goes on for as long as the service exists.
async fn logs(
    State(org): State<Shared>,
    Path((name, service)): Path<(String, String)>,
    Query(query): Query<Words>,
) -> Answer {
    let read = move || find(&mut org.lock(), &name).ok()?.services.get(&service).cloned();
    let event = |line: &String| json!({ "type": "stdout", "data": line, "timestamp": Timestamp::now().as_millisecond() });
    let lines = read().ok_or(Refusal(404, "service not found"))?;
    let start = lines.len().saturating_sub(query.get("lines").map_or(0, |it| it.parse().unwrap()));
    if !query.contains_key("duration") {
        return ndjson(
            lines[start..].iter().map(event).chain([json!({ "type": "complete", "timestamp": 2 })]),
        );
    }
    let events = stream::unfold((start, read), move |(position, read)| async move {
        while read()?.len() <= position {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let line = format!("{}\n", event(&read()?[position]));
        Some((Ok::<_, Infallible>(line), (position + 1, read)))
    });
    Ok(Body::from_stream(events).into_response())
}
