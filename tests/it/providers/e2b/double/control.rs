//! The control API.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{AppendHeaders, IntoResponse};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Answer, Cloud, Refusal, Sandbox, Shared, Snapshot, refuse};
use crate::behaviour::TOKEN;
use crate::support::Machine;

type Parameters = Query<HashMap<String, String>>;

const STOCK_TEMPLATES: [&str; 2] = ["base", "code-interpreter-v1"];
const OWN_TEMPLATES: [(&str, &str); 2] = [("team/agent", "ready"), ("team/broken", "error")];

pub fn routes(cloud: &Shared) -> Router<Shared> {
    Router::new()
        .route("/v2/sandboxes", get(list).post(create))
        .route("/sandboxes", post(create))
        .route("/secrets", post(store_secret))
        .route("/sandboxes/metrics", get(metrics))
        .route("/sandboxes/{id}", get(detail).delete(kill))
        .route("/sandboxes/{id}/connect", post(connect))
        .route("/v2/sandboxes/{id}/connect", post(connect))
        .route("/sandboxes/{id}/pause", post(pause))
        .route("/sandboxes/{id}/timeout", post(set_deadline))
        .route("/sandboxes/{id}/refreshes", post(set_deadline))
        .route("/sandboxes/{id}/snapshots", post(take_snapshot))
        .route("/v2/sandboxes/{id}/logs", get(logs))
        .route("/snapshots", get(snapshots))
        .route("/v2/templates", get(own_templates))
        .route("/default-templates", get(stock_templates))
        .route("/templates/{id}", delete(delete_template))
        .route("/templates/aliases/{alias}", get(alias))
        .route_layer(from_fn_with_state(cloud.clone(), admit))
}

async fn admit(State(cloud): State<Shared>, request: Request, next: Next) -> Answer {
    let path = request.uri().path();
    let is_new = path == "/default-templates" || (path.starts_with("/v2/") && request.method() == "POST");
    if is_new && cloud.lock().is_self_hosted {
        return refuse(404, "validation error: no matching operation was found");
    }
    if request.headers().get("x-api-key").is_none_or(|key| key != TOKEN) {
        return refuse(401, "Invalid API key");
    }
    cloud.lock().enforce_deadlines();
    Ok(next.run(request).await)
}

fn page(rows: Vec<Value>, query: &HashMap<String, String>) -> Answer {
    let limit = query.get("limit").map_or(100, |limit| limit.parse().unwrap());
    let decode = |token| String::from_utf8(BASE64_URL_SAFE.decode(token).ok()?).ok()?[1..].parse().ok();
    let (Some(start), 1..=100) = (query.get("nextToken").map_or(Some(0_usize), decode), limit) else {
        return refuse(400, "Invalid limit or next token");
    };
    let next = BASE64_URL_SAFE.encode(format!("@{}", start + limit));
    let header = AppendHeaders((start + limit < rows.len()).then_some(("x-next-token", next)));
    Ok((header, Json(rows.into_iter().skip(start).take(limit).collect::<Vec<_>>())).into_response())
}

fn extended(mut object: Value, more: Value) -> Value {
    let present = more.as_object().cloned().unwrap().into_iter().filter(|(_, value)| !value.is_null());
    object.as_object_mut().unwrap().extend(present);
    object
}

impl Sandbox {
    fn identity(&self) -> Value {
        json!({
            "sandboxID": self.id, "templateID": "rki5dems9wqfm4r03t7g", "clientID": "6532622b",
            "alias": if self.state == "paused" { json!("") } else { self.spec["templateID"].clone() },
            "envdVersion": self.envd_version,
        })
    }

    fn listed(&self) -> Value {
        let metadata = self.spec["metadata"].as_object().filter(|metadata| !metadata.is_empty());
        let mut listed = extended(
            self.identity(),
            json!({
                "state": self.state, "startedAt": self.started_at, "endAt": self.end_at, "metadata": metadata,
                "cpuCount": self.spec["cpuCount"].as_u64().unwrap_or(2),
                "memoryMB": self.spec["memoryMB"].as_u64().unwrap_or(512), "diskSizeMB": 22_528,
                "envdUnresponsiveAtPause": (self.has_hung && self.state == "paused").then_some(true),
            }),
        );
        (listed["expiresAt"], listed["pausedRetentionSeconds"]) = (json!(self.expires_at), Value::Null);
        listed
    }

    fn handle(&self, domain: Option<String>) -> Value {
        let (envd, traffic) = (self.envd_token(), self.traffic_token());
        extended(
            self.identity(),
            json!({ "envdAccessToken": envd, "trafficAccessToken": traffic, "domain": domain }),
        )
    }
}

async fn list(State(cloud): State<Shared>, Query(query): Parameters) -> Answer {
    let has_metadata = |sandbox: &&Sandbox| {
        let mut wanted = query.get("metadata").into_iter().flat_map(|pairs| pairs.split('&'));
        wanted.all(|pair| {
            pair.split_once('=').is_some_and(|(key, value)| sandbox.spec["metadata"][key] == value)
        })
    };
    let is_hidden = |sandbox: &&Sandbox| {
        ["running", "paused"].contains(&&*sandbox.state)
            && query.get("state").is_some_and(|states| !states.split(',').any(|state| state == sandbox.state))
    };
    let cloud = cloud.lock();
    let mut rows: Vec<_> = cloud.sandboxes.iter().filter(has_metadata).filter(|it| !is_hidden(it)).collect();
    rows.sort_by_key(|sandbox| std::cmp::Reverse(sandbox.started_at));
    page(rows.into_iter().map(Sandbox::listed).collect(), &query)
}

async fn detail(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cloud = cloud.lock();
    let (domain, sandbox) = (cloud.domain.clone(), cloud.find(&id)?);
    let spec = &sandbox.spec;
    let on_timeout = if spec["autoPause"] == true { "pause" } else { "kill" };
    let more = json!({
        "envdAccessToken": sandbox.envd_token(), "domain": domain, "network": spec["network"],
        "allowInternetAccess": spec["allow_internet_access"],
        "lifecycle": { "onTimeout": on_timeout, "autoResume": spec["autoResume"]["enabled"] == true },
    });
    Ok(Json(extended(sandbox.listed(), more)).into_response())
}

fn check_run(cloud: &Cloud, seconds: i64) -> Result<(), Refusal> {
    let running = cloud.sandboxes.iter().filter(|sandbox| sandbox.state == "running").count();
    match cloud.quota {
        _ if seconds > cloud.longest_run().as_secs() => {
            refuse(400, format!("Timeout cannot be greater than {} hours", cloud.longest_run().as_hours()))
        }
        Some(quota) if running >= quota => {
            refuse(429, format!("you have reached the maximum number of concurrent E2B sandboxes ({quota})"))
        }
        _ => Ok(()),
    }
}

fn copy_files(from: &Machine, to: &Machine) {
    let copied =
        std::process::Command::new("cp").arg("-a").arg(from.home().join(".")).arg(to.home()).status();
    assert!(copied.unwrap().success());
}

async fn store_secret(State(cloud): State<Shared>, Json(mut secret): Json<Value>) -> Answer {
    let mut cloud = cloud.lock();
    secret["name"] = secret["name"].as_str().unwrap().to_lowercase().into();
    if cloud.secrets.iter().any(|old| old["name"] == secret["name"]) {
        return refuse(409, "a secret of that name exists");
    }
    let now = jiff::Timestamp::now();
    let stored = json!({
        "secretID": "sec_1", "name": secret["name"], "currentVersion": 1, "metadata": {}, "createdAt": now, "updatedAt": now,
    });
    cloud.secrets.push(secret);
    Ok((StatusCode::CREATED, Json(stored)).into_response())
}

async fn create(State(cloud): State<Shared>, uri: Uri, Json(mut spec): Json<Value>) -> Answer {
    let mut cloud = cloud.lock();
    if uri.path().starts_with("/v2") {
        spec = extended(json!({ "timeout": 300, "secure": true }), spec);
    } else {
        spec.as_object_mut().unwrap().retain(|key, _| key != "cpuCount" && key != "memoryMB");
    }
    let template = spec["templateID"].as_str().unwrap_or_default();
    let files = cloud.snapshots.iter().find(|it| it.id == template).map(|it| it.files.clone());
    if files.is_none() && !STOCK_TEMPLATES.contains(&template) && template != OWN_TEMPLATES[0].0 {
        return refuse(404, format!("template '{template}' not found"));
    }
    if spec["network"]["allowOut"].is_array() && spec["network"]["denyOut"] != json!(["0.0.0.0/0"]) {
        return refuse(400, "When specifying allowed domains in allow out, you must deny all other traffic");
    }
    check_run(&cloud, spec["timeout"].as_i64().unwrap_or(0))?;
    cloud.wakeups += 1;
    let (domain, sandbox) = (cloud.domain.clone(), cloud.add(spec));
    if let Some(files) = files {
        copy_files(&files, &sandbox.machine());
    }
    Ok((StatusCode::CREATED, Json(sandbox.handle(domain))).into_response())
}

async fn connect(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    uri: Uri,
    Json(body): Json<Value>,
) -> Answer {
    let Some(seconds) = body["timeout"].as_i64().or(uri.path().starts_with("/v2").then_some(300)) else {
        return refuse(400, "property \"timeout\" is missing");
    };
    let mut cloud = cloud.lock();
    let was_paused = cloud.find(&id)?.state == "paused";
    if was_paused {
        check_run(&cloud, seconds)?;
    }
    let (domain, sandbox) = (cloud.domain.clone(), cloud.find(&id)?);
    if was_paused && body["memory"] == false {
        sandbox.reboot();
    } else if was_paused && sandbox.has_hung {
        let code = "sandbox_snapshot_guest_agent_unresponsive";
        let refusal =
            json!({ "code": 409, "error_code": code, "message": "the guest agent did not respond" });
        return Ok((StatusCode::CONFLICT, Json(refusal)).into_response());
    }
    let before = sandbox.end_at;
    if was_paused {
        sandbox.resume(seconds)
    } else {
        sandbox.end_at = before.max(Timestamp::now() + SignedDuration::from_secs(seconds))
    }
    let (handle, has_changed) = (sandbox.handle(domain), sandbox.end_at != before);
    cloud.wakeups += usize::from(has_changed);
    Ok((if was_paused { StatusCode::CREATED } else { StatusCode::OK }, Json(handle)).into_response())
}

async fn pause(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    match cloud.lock().find(&id)? {
        sandbox if sandbox.state == "paused" => return refuse(409, "Sandbox is already paused"),
        sandbox => sandbox.pause(),
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn kill(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cloud = cloud.lock();
    cloud.find(&id)?;
    cloud.sandboxes.retain(|sandbox| sandbox.id != id);
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// A timeout may shorten the life, and a refresh may not. Both stop at the plan's limit without a word.
async fn set_deadline(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    uri: Uri,
    Json(body): Json<Value>,
) -> Answer {
    let mut cloud = cloud.lock();
    let longest_run = cloud.longest_run();
    let sandbox = cloud.find(&id)?;
    let from_now = |seconds| Timestamp::now() + SignedDuration::from_secs(seconds);
    let wanted = match (uri.path().ends_with("timeout"), body["timeout"].as_i64(), body["duration"].as_i64())
    {
        _ if sandbox.state != "running" => return refuse(404, format!("Sandbox \"{id}\" doesn't exist")),
        (true, Some(seconds), _) => from_now(seconds),
        (false, _, Some(seconds @ 0..=3600)) => sandbox.end_at.max(from_now(seconds)),
        _ => return refuse(400, "validation error"),
    };
    sandbox.end_at = wanted.min(sandbox.started_at + longest_run);
    cloud.wakeups += 1;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn metrics(State(cloud): State<Shared>, Query(query): Parameters) -> Answer {
    let (cloud, now) = (cloud.lock(), Timestamp::now());
    let metric = json!({
        "timestamp": now, "timestampUnix": now.as_second(), "cpuCount": 2, "cpuUsedPct": 17.0,
        "memUsed": 128 << 20, "memTotal": 512 << 20, "memCache": 0, "diskUsed": 1 << 20, "diskTotal": 1 << 30,
    });
    let is_running = |id: &&str| cloud.sandboxes.iter().any(|it| it.id == *id && it.state == "running");
    let latest: HashMap<_, _> =
        query["sandbox_ids"].split(',').filter(is_running).map(|id| (id, &metric)).collect();
    Ok(Json(json!({ "sandboxes": latest })).into_response())
}

async fn logs(State(cloud): State<Shared>, Path(id): Path<String>, Query(query): Parameters) -> Answer {
    let mut entries = cloud.lock().find(&id)?.logs.clone();
    let cursor = query.get("cursor").map(|cursor| cursor.parse::<i64>().unwrap());
    if query.get("direction").is_some_and(|direction| direction == "forward") {
        entries.retain(|(time, _)| cursor.is_none_or(|cursor| time.as_millisecond() >= cursor));
    } else {
        entries.retain(|(time, _)| cursor.is_none_or(|cursor| time.as_millisecond() <= cursor));
        entries.reverse();
    }
    entries.truncate(query.get("limit").map_or(1000, |limit| limit.parse().unwrap()));
    let entry =
        |(time, message)| json!({ "timestamp": time, "level": "info", "message": message, "fields": {} });
    Ok(Json(json!({ "logs": entries.into_iter().map(entry).collect::<Vec<_>>() })).into_response())
}

impl Snapshot {
    fn listed(&self) -> Value {
        json!({ "snapshotID": self.id, "names": self.names })
    }
}

/// A name that is in use passes to the new snapshot.
async fn take_snapshot(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> Answer {
    let (mut cloud, files) = (cloud.lock(), Arc::new(Machine::new()));
    let sandbox = cloud.find(&id)?;
    copy_files(&sandbox.machine(), &files);
    for process in sandbox.processes.values() {
        process.break_streams();
    }
    let names: Vec<_> =
        body["name"].as_str().map(|name| format!("team/{name}:default")).into_iter().collect();
    let unnamed = format!("t{}:default", fastrand::u64(..));
    let snapshot = Snapshot { source: id, id: names.first().cloned().unwrap_or(unnamed), names, files };
    let listed = snapshot.listed();
    cloud.snapshots.retain(|older| older.id != snapshot.id);
    cloud.snapshots.insert(0, snapshot);
    Ok((StatusCode::CREATED, Json(listed)).into_response())
}

async fn snapshots(State(cloud): State<Shared>, Query(query): Parameters) -> Answer {
    let is_wanted = |snapshot: &&Snapshot| query.get("sandboxID").is_none_or(|id| *id == snapshot.source);
    page(cloud.lock().snapshots.iter().filter(is_wanted).map(Snapshot::listed).collect(), &query)
}

async fn delete_template(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    match cloud.lock().snapshots.extract_if(.., |snapshot| snapshot.id == id).count() {
        0 => refuse(404, format!("Template '{id}' not found")),
        _ => Ok(StatusCode::NO_CONTENT.into_response()),
    }
}

async fn alias(State(cloud): State<Shared>, Path(alias): Path<String>) -> Answer {
    let is_snapshot = cloud.lock().snapshots.iter().any(|it| it.id == format!("team/{alias}:default"));
    if is_snapshot || OWN_TEMPLATES.iter().any(|(name, _)| *name == format!("team/{alias}")) {
        Ok(Json(json!({ "templateID": "rki5dems9wqfm4r03t7g", "public": false })).into_response())
    } else {
        refuse(404, "template not found")
    }
}

fn template((name, status): (&str, &str)) -> Value {
    let now = Timestamp::now();
    json!({
        "templateID": "rki5dems9wqfm4r03t7g", "buildID": uuid::Uuid::new_v4().to_string(), "names": [name],
        "aliases": [], "cpuCount": 2, "memoryMB": 512, "diskSizeMB": 22_528, "public": false, "createdAt": now,
        "updatedAt": now, "createdBy": null, "lastSpawnedAt": null, "spawnCount": 0, "buildCount": 1,
        "envdVersion": "0.6.13", "buildStatus": status,
    })
}

async fn own_templates(Query(query): Parameters) -> Answer {
    page(OWN_TEMPLATES.map(template).into(), &query)
}

async fn stock_templates() -> Json<[Value; 2]> {
    Json(STOCK_TEMPLATES.map(|name| template((name, "ready"))))
}
