//! Deno's console and one region, on one server.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use axum::extract::ws::WebSocketUpgrade;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::rpc;
use crate::behaviour::{Backend, TOKEN};
use crate::support::{Machine, Server};

pub const ORGANIZATION_TOKEN: &str = "ddo_0123456789abcdef0123456789abcdef";
const PAGE_SIZE: usize = 100;
const MOST_GRANTED_MS: i64 = 30 * 60 * 1000;

#[derive(Default)]
pub struct Cloud {
    pub sandboxes: Vec<Arc<Sandbox>>,
    pub wakeups: usize,
    /// How many more times a region will fail to find a sandbox that exists.
    pub routing_misses: usize,
}

pub struct Sandbox {
    pub id: String,
    pub config: Mutex<Value>,
    pub machine: LazyLock<Machine>,
    /// Each reserved domain, and the port that it has been bound to.
    pub domains: Mutex<HashMap<String, Option<u64>>>,
    pub stopped: CancellationToken,
    /// Closes its sockets as a failing server does, and leaves it running.
    pub failed: CancellationToken,
    created_at: Timestamp,
}

type Shared = Arc<Mutex<Cloud>>;
type Answer<T = Json<Value>> = Result<T, Refusal>;

struct Refusal(u16, &'static str);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({ "code": self.1, "message": self.1.to_lowercase().replace('_', " ") });
        (StatusCode::from_u16(self.0).unwrap(), [("x-deno-trace-id", "4bf92f35")], Json(body)).into_response()
    }
}

pub struct Deno {
    pub server: Server,
    pub cloud: Shared,
}

/// A socket's task can hold on to a machine, which would then never end its processes.
impl Drop for Deno {
    fn drop(&mut self) {
        for machine in self.cloud.lock().sandboxes.iter().filter_map(|it| LazyLock::get(&it.machine)) {
            machine.signal(Signal::KILL);
        }
    }
}

impl Backend for Deno {
    fn start() -> Self {
        let cloud = Shared::default();
        let disks =
            |slug| get(Json(json!([{ "id": slug, "slug": slug, "region": "ord", "is_bootable": true }])));
        let router = Router::new()
            .route("/api/v2/sandboxes", get(list))
            .route("/api/v2/volumes", disks("dev-disk"))
            .route("/api/v2/snapshots", disks("dev-snapshot"))
            .route("/api/v3/sandboxes/create", get(create))
            .route("/api/v3/sandbox/{id}", delete(kill).patch(set_deadline))
            .route("/api/v3/sandbox/{id}/connect", get(connect))
            .route("/api/v3/sandbox/{id}/expose/http", post(reserve_domain))
            .layer(from_fn(authorize));
        Self { server: Server::start(router.with_state(cloud.clone())), cloud }
    }

    fn account(&self) -> String {
        format!("provider = \"deno\"\nurl = \"{}\"\ntoken = \"{TOKEN}\"\norg = \"acme\"\n", self.server.url)
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn seed(&self, names: &[String]) -> bool {
        for name in names {
            self.cloud.lock().add(json!({ "labels": { "name": name } }));
        }
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.cloud.lock().wakeups)
    }
}

impl Deno {
    pub fn newest(&self) -> Arc<Sandbox> {
        self.cloud.lock().sandboxes.last().unwrap().clone()
    }
}

impl Cloud {
    pub fn add(&mut self, config: Value) -> Arc<Sandbox> {
        let sandbox = Arc::new(Sandbox {
            id: format!("sbx_ord_{:020}", fastrand::u64(..)),
            config: Mutex::new(config),
            machine: LazyLock::new(Machine::new),
            domains: Mutex::default(),
            stopped: CancellationToken::new(),
            failed: CancellationToken::new(),
            created_at: Timestamp::now(),
        });
        self.sandboxes.push(sandbox.clone());
        sandbox
    }

    fn route(&mut self, id: &str) -> Answer<Arc<Sandbox>> {
        let is_routed = self.routing_misses == 0;
        self.routing_misses = self.routing_misses.saturating_sub(1);
        let found = self.sandboxes.iter().find(|it| is_routed && it.id == id && !it.stopped.is_cancelled());
        found.cloned().ok_or(Refusal(404, "DEPLOYMENT_NOT_FOUND"))
    }
}

impl Sandbox {
    pub fn stop(&self) {
        self.stopped.cancel();
        self.machine.signal(Signal::KILL);
    }

    fn row(&self) -> Value {
        let is_stopped = self.stopped.is_cancelled();
        json!({
            "id": self.id,
            "region": "ord",
            "status": if is_stopped { "stopped" } else { "running" },
            "createdAt": self.created_at,
            "stoppedAt": is_stopped.then(Timestamp::now),
            "labels": self.config.lock().get("labels").unwrap_or(&json!({})),
        })
    }
}

async fn authorize(headers: HeaderMap, request: Request, next: Next) -> Answer<Response> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    match (header("authorization").and_then(|value| value.strip_prefix("Bearer ")), header("x-deno-org")) {
        (Some(ORGANIZATION_TOKEN), _) | (Some(TOKEN), Some("acme")) => {}
        (Some(TOKEN), _) => return Err(Refusal(403, "ORGANIZATION_ACCESS_DENIED")),
        _ => return Err(Refusal(401, "INVALID_TOKEN")),
    }
    Ok(next.run(request).await)
}

async fn list(State(cloud): State<Shared>, Query(query): Query<HashMap<String, String>>) -> Response {
    let (cloud, start) = (cloud.lock(), query.get("cursor").map_or(0, |cursor| cursor.parse().unwrap()));
    let rows: Vec<_> = cloud.sandboxes.iter().skip(start).take(PAGE_SIZE).map(|it| it.row()).collect();
    let link =
        |relation, at| format!("<https://console.test/api/v2/sandboxes?cursor={at}>; rel=\"{relation}\"");
    let next = (start + PAGE_SIZE < cloud.sandboxes.len())
        .then(|| ("link", format!("{}, {}", link("first", 0), link("next", start + PAGE_SIZE))));
    (AppendHeaders(next), Json(rows)).into_response()
}

async fn create(
    State(cloud): State<Shared>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Answer<Response> {
    let bytes = BASE64_STANDARD.decode(&headers["x-deno-sandbox-config"]).unwrap();
    let config: Value = serde_json::from_str(&bytes.into_iter().map(char::from).collect::<String>()).unwrap();
    let is_valid = config["memory_mb"].as_u64().is_some_and(|memory| (768..=4096).contains(&memory))
        && config["labels"].as_object().is_none_or(|labels| labels.len() <= 5)
        && config["volumes"].is_array();
    is_valid.then_some(()).ok_or(Refusal(400, "INVALID_CONFIG"))?;
    let (mut cloud, has_deadline) = (cloud.lock(), config["stop_at_ms"].is_i64());
    cloud.wakeups += 1;
    let sandbox = cloud.add(config);
    let id = [("x-deno-sandbox-id", sandbox.id.clone())];
    let serve = async move |socket| {
        rpc::serve(socket, sandbox.clone()).await;
        if !has_deadline {
            sandbox.stop();
        }
    };
    Ok((id, upgrade.on_upgrade(serve)).into_response())
}

async fn connect(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Answer<Response> {
    let sandbox = cloud.lock().route(&id)?;
    Ok(([("x-deno-sandbox-id", id)], upgrade.on_upgrade(|socket| rpc::serve(socket, sandbox)))
        .into_response())
}

async fn kill(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer<StatusCode> {
    cloud.lock().route(&id)?.stop();
    Ok(StatusCode::NO_CONTENT)
}

async fn set_deadline(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> Answer {
    let sandbox = cloud.lock().route(&id)?;
    cloud.lock().wakeups += 1;
    let mut config = sandbox.config.lock();
    let current = config["stop_at_ms"].as_i64().unwrap_or(Timestamp::now().as_millisecond());
    config["stop_at_ms"] = json!(body["stop_at_ms"].as_i64().unwrap().min(current + MOST_GRANTED_MS));
    Ok(Json(json!({ "stop_at_ms": config["stop_at_ms"] })))
}

async fn reserve_domain(State(cloud): State<Shared>, Path(id): Path<String>, _body: Json<Value>) -> Answer {
    let domain = format!("{:x}.sandbox.deno.test", fastrand::u128(..));
    cloud.lock().route(&id)?.domains.lock().insert(domain.clone(), None);
    Ok(Json(json!({ "domain": domain })))
}
