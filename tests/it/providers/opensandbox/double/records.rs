//! Endpoints, logs, snapshots and templates.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::lifecycle::page;
use super::{ACCESS_HEADER, ACCESS_TOKEN, Answer, EXECD_HEADER, Parameters, Refusal, Shared};
use crate::providers::docker::layer::Layer;

/// The log is a window that moves on.
const KEPT_LINES: usize = 100;

pub(super) async fn endpoint(
    State(cluster): State<Shared>,
    Path((id, port)): Path<(String, u16)>,
    query: Parameters,
) -> Answer {
    let mut cluster = cluster.lock();
    let (authority, onward) = (cluster.authority.clone(), (port != 44772).then(|| format!("/proxy/{port}")));
    let endpoint = if query.get("use_server_proxy").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        cluster.check_proxy()?;
        format!("{authority}/v1/sandboxes/{id}/proxy/{port}")
    } else {
        // As the vendor's Compose file sets it up.

        let authority = authority.replace("127.0.0.1", "host.docker.internal");
        format!("{authority}/gateway/{id}/44772{}", onward.unwrap_or_default())
    };
    let mut answer = json!({ "endpoint": endpoint });
    if cluster.sandbox(&id)?.spec["secureAccess"] == true {
        answer["headers"] = json!({ ACCESS_HEADER: ACCESS_TOKEN });
    }
    if cluster.signs_tokens {
        answer["headers"][EXECD_HEADER] = ACCESS_TOKEN.into();
    }
    Ok(Json(answer).into_response())
}

/// The sidecar runs only beside a sandbox with a policy, and has a vault only on request.
pub(super) async fn fill_vault(State(cluster): State<Shared>, Path(id): Path<String>) -> Answer {
    let spec = cluster.lock().sandbox(&id)?.spec.clone();
    if spec["networkPolicy"].is_null() || spec["credentialProxy"]["enabled"] != true {
        return Err(Refusal::new(502, "GENERAL::UNKNOWN_ERROR", "Could not connect to the backend sandbox"));
    }
    Ok(StatusCode::CREATED.into_response())
}

pub(super) async fn version(State(cluster): State<Shared>) -> Json<Value> {
    Json(json!({ "version": cluster.lock().version }))
}

pub(super) async fn logs(State(cluster): State<Shared>, Path(id): Path<String>, query: Parameters) -> Answer {
    let log = cluster.lock().sandbox(&id)?.log.clone();
    let content = log[log.len().saturating_sub(KEPT_LINES)..].join("\n") + "\n";
    let Some(scope) = query.get("scope") else { return Ok(content.into_response()) };
    Ok(Json(json!({
        "sandboxId": id, "kind": "logs", "scope": scope, "delivery": "inline", "contentType": "text/plain",
        "contentLength": content.len(), "content": content, "truncated": false,
    }))
    .into_response())
}

/// One that is named `doomed` fails.
pub(super) async fn take_snapshot(
    State(cluster): State<Shared>,
    Path(id): Path<String>,
    body: Option<Json<Value>>,
) -> Answer {
    let (mut cluster, name) = (cluster.lock(), body.map(|body| body["name"].clone()).unwrap_or_default());
    let layer = Layer::of(&cluster.sandbox(&id)?.daemon().machine);
    let status = if name == "doomed" {
        json!({ "state": "Failed", "message": "no space left" })
    } else {
        json!({ "state": "Ready" })
    };
    let (own, now) = (uuid::Uuid::new_v4().to_string(), Timestamp::now());
    let mut snapshot =
        json!({ "id": own, "sandboxId": id, "name": name, "status": status, "createdAt": now });
    cluster.layers.insert(own, layer);
    cluster.snapshots.push(snapshot.clone());
    snapshot["status"] = json!({ "state": "Creating" });
    Ok((StatusCode::ACCEPTED, Json(snapshot)).into_response())
}

pub(super) async fn snapshots(State(cluster): State<Shared>, query: Parameters) -> Answer {
    let is_wanted = |it: &&Value| query.get("sandboxId").is_none_or(|id| it["sandboxId"] == **id);
    page(cluster.lock().snapshots.iter().filter(is_wanted).cloned().collect(), &query)
}

pub(super) async fn snapshot(State(cluster): State<Shared>, Path(id): Path<String>) -> Answer {
    let found = cluster.lock().snapshots.iter().find(|it| it["id"] == id).cloned();
    Ok(Json(found.ok_or(Refusal::new(404, "SNAPSHOT::NOT_FOUND", "Snapshot not found"))?).into_response())
}

pub(super) async fn delete_snapshot(State(cluster): State<Shared>, Path(id): Path<String>) -> Answer {
    snapshot(State(cluster.clone()), Path(id.clone())).await?;
    cluster.lock().snapshots.retain(|it| it["id"] != id);
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn templates(State(cluster): State<Shared>, query: Parameters) -> Answer {
    if !cluster.lock().is_kubernetes {
        return Err(Refusal::new(501, "SANDBOX::API_NOT_SUPPORTED", "Templates need Kubernetes."));
    }
    let template = |(id, phase)| {
        json!({
            "templateId": id, "image": "python:3", "publish": "s3://templates", "format": "native",
            "status": { "phase": phase }, "createdAt": Timestamp::now(), "updatedAt": Timestamp::now(),
        })
    };
    page([("tpl-built", "Succeeded"), ("tpl-broken", "Failed")].map(template).into(), &query)
}
