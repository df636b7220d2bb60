//! Sandboxes and their verbs.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::execd::Daemon;
use super::{Answer, Parameters, Refusal, Shared};

pub struct Sandbox {
    pub id: String,
    pub state: &'static str,
    /// Why it is in that state, if not for its runtime's usual reason.
    pub reason: Option<&'static str>,
    /// The body that it was created with.
    pub spec: Value,
    /// Each line starts with its time.
    pub log: Vec<String>,
    /// The first request finds no daemon yet.
    pub(super) is_booting: bool,
    created: Timestamp,
    expires: Option<Timestamp>,
    daemon: Option<Arc<Daemon>>,
}

/// A running command holds on to the machine, which would then never end it.
impl Drop for Sandbox {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

impl Sandbox {
    pub fn new(spec: Value) -> Self {
        let (id, created) = (uuid::Uuid::new_v4().to_string(), Timestamp::now());
        let expires = spec["timeout"].as_i64().map(|seconds| created + SignedDuration::from_secs(seconds));
        let log = vec![format!("{created} execd listening on :44772")];
        Self {
            id,
            state: "Running",
            reason: None,
            spec,
            log,
            is_booting: false,
            created,
            expires,
            daemon: None,
        }
    }

    pub fn daemon(&mut self) -> Arc<Daemon> {
        let daemon = self.daemon.get_or_insert_default();
        for (name, value) in self.spec["env"].as_object().into_iter().flatten() {
            daemon.machine.set(name, value.as_str().unwrap());
        }
        daemon.clone()
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(daemon) = &self.daemon {
            daemon.machine.signal(signal);
        }
    }

    /// A state that passes is seen once.
    fn look(&mut self, is_kubernetes: bool) -> Value {
        let reason = match self.reason {
            Some(reason) => reason.to_owned(),
            None if is_kubernetes => "POD_READY_WITH_IP".to_owned(),
            None => format!("CONTAINER_{}", self.state.to_uppercase()),
        };
        let mut view = json!({
            "id": self.id, "status": { "state": self.state, "reason": reason }, "createdAt": self.created,
            "expiresAt": self.expires, "image": self.spec["image"], "snapshotId": self.spec["snapshotId"],
            "entrypoint": self.spec["entrypoint"], "metadata": self.spec["metadata"],
        });
        view.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        self.state = match self.state {
            "Pending" => "Allocated",
            "Allocated" | "Resuming" => "Running",
            "Pausing" => "Paused",
            "Stopping" => "Gone",
            settled => settled,
        };
        view
    }
}

pub(super) fn page(items: Vec<Value>, parameters: &Parameters) -> Answer {
    let number =
        |name, default| parameters.get(name).map_or(default, |it: &String| it.parse::<usize>().unwrap());
    let (page, size, total) = (number("page", 1), number("pageSize", 20), items.len());
    if page == 0 || size > 200 {
        return Err(invalid("pageSize", "Input should be from 1 to 200", &Value::Null));
    }
    let pages = total.div_ceil(size);
    let pagination = json!({ "page": page, "pageSize": size, "totalItems": total, "totalPages": pages, "hasNextPage": page < pages });
    let items: Vec<_> = items.into_iter().skip((page - 1) * size).take(size).collect();
    Ok(Json(json!({ "items": items, "pagination": pagination })).into_response())
}

fn invalid(field: &str, message: &str, input: &Value) -> Refusal {
    Refusal(
        422,
        json!({ "detail": [{ "type": "value_error", "loc": ["body", field], "msg": message, "input": input }] }),
    )
}

pub(super) async fn list(State(cluster): State<Shared>, parameters: Parameters) -> Answer {
    let mut cluster = cluster.lock();
    let filter = parameters.get("metadata").cloned().unwrap_or_default();
    let fits = |it: &&mut Sandbox| {
        url::form_urlencoded::parse(filter.as_bytes())
            .all(|(name, value)| it.spec["metadata"][&*name] == *value)
    };
    let is_kubernetes = cluster.is_kubernetes;
    let items = cluster.sandboxes.iter_mut().rev().filter(fits).map(|it| it.look(is_kubernetes)).collect();
    cluster.sandboxes.retain(|it| it.state != "Gone");
    page(items, &parameters)
}

pub(super) async fn describe(State(cluster): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cluster = cluster.lock();
    let is_kubernetes = cluster.is_kubernetes;
    let view = cluster.sandbox(&id)?.look(is_kubernetes);
    cluster.sandboxes.retain(|it| it.state != "Gone");
    Ok(Json(view).into_response())
}

fn validate(spec: &Value, is_kubernetes: bool) -> Result<(), Refusal> {
    let has = |field: &str| !spec[field].is_null();
    let is_label = |value: &Value| {
        let (text, is_edge) = (value.as_str().unwrap(), |it: char| it.is_ascii_alphanumeric());
        let is_inner = text.chars().all(|it| is_edge(it) || "._-".contains(it));
        text.is_empty()
            || (text.len() <= 63 && is_inner && text.starts_with(is_edge) && text.ends_with(is_edge))
    };
    let problem = match () {
        _ if spec["timeout"].as_i64().is_some_and(|it| it < 60) => {
            ("timeout", "Input should be greater than or equal to 60")
        }
        _ if !spec["metadata"].as_object().into_iter().flatten().all(|(_, value)| is_label(value)) => {
            return Err(Refusal::new(
                400,
                "SANDBOX::INVALID_METADATA_LABEL",
                "A metadata value is not a valid label.",
            ));
        }
        _ if spec["secureAccess"] == true && !is_kubernetes => {
            return Err(Refusal::new(
                400,
                "SANDBOX::INVALID_PARAMETER",
                "secureAccess is not supported on Docker.",
            ));
        }
        _ if has("templateId")
            && ["image", "entrypoint", "env", "resourceLimits", "volumes"].into_iter().any(has) =>
        {
            ("body", "templateId cannot be combined with the workload's shape")
        }
        _ if has("templateId") && !has("timeout") => {
            ("body", "timeout is required when templateId is provided.")
        }
        _ if has("templateId") || spec["extensions"]["poolRef"].is_string() => return Ok(()),
        _ if has("image") == has("snapshotId") => {
            ("body", "Exactly one of image or snapshotId must be provided.")
        }
        _ if has("image") && !has("entrypoint") => ("body", "Entrypoint is required when image is provided."),
        _ if !has("resourceLimits") && !has("snapshotId") => {
            ("body", "resourceLimits is required when poolRef is not provided.")
        }
        _ => return Ok(()),
    };
    Err(invalid(problem.0, problem.1, spec))
}

pub(super) async fn create(State(cluster): State<Shared>, Json(spec): Json<Value>) -> Answer {
    let mut cluster = cluster.lock();
    validate(&spec, cluster.is_kubernetes)?;
    if !spec["snapshotId"].is_null() && cluster.snapshots.iter().all(|it| it["id"] != spec["snapshotId"]) {
        return Err(Refusal::new(404, "SNAPSHOT::NOT_FOUND", "Snapshot not found"));
    }
    let state = if cluster.is_kubernetes { "Pending" } else { "Running" };
    let mut sandbox = Sandbox::new(spec);
    sandbox.state = state;
    sandbox.is_booting = true;
    if let Some(layer) = sandbox.spec["snapshotId"].as_str().and_then(|id| cluster.layers.get(id)) {
        layer.lay_on(&sandbox.daemon().machine);
    }
    let mut view = sandbox.look(cluster.is_kubernetes);
    view.as_object_mut().unwrap().retain(|field, _| field != "image" && field != "snapshotId");
    cluster.sandboxes.push(sandbox);
    cluster.wakeups += 1;
    Ok((StatusCode::ACCEPTED, Json(view)).into_response())
}

pub(super) async fn pause(State(cluster): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cluster = cluster.lock();
    let (state, signal) =
        if cluster.is_kubernetes { ("Pausing", Signal::KILL) } else { ("Paused", Signal::STOP) };
    let sandbox = cluster.sandbox(&id)?;
    if sandbox.state != "Running" {
        return Err(Refusal::new(409, "DOCKER::SANDBOX_NOT_RUNNING", "Sandbox is not in a running state."));
    }
    sandbox.state = state;
    if signal == Signal::KILL {
        sandbox.daemon().forget_sessions();
    }
    sandbox.signal(signal);
    Ok(StatusCode::ACCEPTED.into_response())
}

pub(super) async fn resume(State(cluster): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cluster = cluster.lock();
    let state = if cluster.is_kubernetes { "Resuming" } else { "Running" };
    let sandbox = cluster.sandbox(&id)?;
    if sandbox.state != "Paused" {
        return Err(Refusal::new(409, "DOCKER::SANDBOX_NOT_PAUSED", "Sandbox is not in a paused state."));
    }
    sandbox.state = state;
    sandbox.signal(Signal::CONT);
    cluster.wakeups += 1;
    Ok(StatusCode::ACCEPTED.into_response())
}

pub(super) async fn delete(State(cluster): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cluster = cluster.lock();
    let state = if cluster.is_kubernetes { "Stopping" } else { "Gone" };
    let sandbox = cluster.sandbox(&id)?;
    sandbox.state = state;
    sandbox.signal(Signal::KILL);
    cluster.sandboxes.retain(|it| it.state != "Gone");
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// It would shorten a life just as well.
pub(super) async fn renew(
    State(cluster): State<Shared>,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> Answer {
    let (mut cluster, at) =
        (cluster.lock(), body["expiresAt"].as_str().unwrap().parse::<Timestamp>().unwrap());
    match &mut cluster.sandbox(&id)?.expires {
        None => return Err(Refusal::new(409, "DOCKER::INVALID_EXPIRATION", "It has no expiration.")),
        Some(_) if at < Timestamp::now() => {
            return Err(Refusal::new(400, "DOCKER::INVALID_EXPIRATION", "That is past."));
        }
        Some(expires) => *expires = at,
    }
    cluster.wakeups += 1;
    Ok(Json(json!({ "expiresAt": at })).into_response())
}
