//! The newer platform's ports, snapshots and images.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::super::common::*;
use super::double::{Cloud, Shared, page, refusal};

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/sandboxes/{id}/ports", get(ports))
        .route("/sandboxes/{id}/ports/{port}", put(expose).delete(unexpose))
        .route("/sandboxes/{id}/ports/{port}/signed-preview-urls", post(sign))
        .route("/sandboxes/{id}/snapshots", post(take_snapshot))
        .route("/snapshots/search", get(snapshots))
        .route("/snapshots/{id}", get(read_snapshot).delete(delete_snapshot))
        .route("/images/search", get(images))
}

/// A private port's own URL leads nowhere, as nothing here has the header that it needs.
fn port_record(cloud: &mut Cloud, id: &str, port: u16, public: bool) -> Value {
    let url = if public { cloud.links.url(port, id) } else { format!("{}/{port}-{id}", cloud.url) };
    json!({ "port": port, "public": public, "url": url, "created_at": in_seconds(0) })
}

/// In pages of one.
async fn ports(State(cloud): State<Shared>, Path(id): Path<String>, Query(mut query): Parameters) -> Answer {
    let mut cloud = cloud.lock();
    let ports = cloud.find(&id)?.ports.clone();
    query.insert("limit".into(), "1".into());
    page(
        "ports",
        ports.into_iter().map(|(port, public)| port_record(&mut cloud, &id, port, public)).collect(),
        &query,
    )
}

async fn expose(
    State(cloud): State<Shared>,
    Path((id, port)): Path<(String, u16)>,
    Json(body): Json<Value>,
) -> Answer {
    if [2280, 2281, 22220].contains(&port) {
        return Err(refusal(400, "BAD_REQUEST"));
    }
    let mut cloud = cloud.lock();
    cloud.find(&id)?.ports.insert(port, body["public"] == true);
    answer(200, port_record(&mut cloud, &id, port, body["public"] == true))
}

async fn unexpose(
    State(cloud): State<Shared>,
    Path((id, port)): Path<(String, u16)>,
) -> Result<StatusCode, Refusal> {
    cloud
        .lock()
        .find(&id)?
        .ports
        .remove(&port)
        .map(|_| StatusCode::NO_CONTENT)
        .ok_or_else(|| refusal(404, "NOT_FOUND"))
}

async fn sign(
    State(cloud): State<Shared>,
    Path((id, port)): Path<(String, u16)>,
    Json(body): Json<Value>,
) -> Answer {
    let mut cloud = cloud.lock();
    cloud.find(&id)?.ports.get(&port).ok_or_else(|| refusal(404, "NOT_FOUND"))?;
    let seconds = body["expires_in_seconds"].as_i64().unwrap_or(60);
    let token = format!("signed{seconds}");
    answer(
        201,
        json!({ "url": cloud.links.url(port, &token), "token": token, "expires_at": in_seconds(seconds) }),
    )
}

async fn take_snapshot(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> Answer {
    let mut cloud = cloud.lock();
    if cloud.find_snapshot(body["name"].as_str().unwrap()).is_ok()
        || cloud.find(&id)?.record["status"] != "running"
    {
        return Err(refusal(409, "CONFLICT"));
    }
    let record = json!({
        "id": format!("snap_{}", uuid::Uuid::new_v4().simple()), "name": body["name"], "status": "pending",
        "class": "linux", "kind": "full", "sandbox_id": id, "bytes": 1 << 20, "region_id": "ash-1",
        "region_ids": ["ash-1"], "created_at": in_seconds(0), "updated_at": in_seconds(0),
    });
    let files = copy_of(&cloud.find(&id)?.inside);
    cloud.snapshots.push((record.clone(), files));
    answer(202, json!({ "id": record["id"], "name": record["name"], "status": "pending" }))
}

async fn read_snapshot(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cloud = cloud.lock();
    let (record, _) = cloud.find_snapshot(&id)?;
    let seen = record.clone();
    record["status"] = "ready".into();
    answer(200, seen)
}

async fn delete_snapshot(State(cloud): State<Shared>, Path(id): Path<String>) -> Result<StatusCode, Refusal> {
    let mut cloud = cloud.lock();
    cloud.find_snapshot(&id)?;
    cloud.snapshots.retain(|(record, _)| record["id"] != *id);
    Ok(StatusCode::NO_CONTENT)
}

async fn snapshots(State(cloud): State<Shared>, Query(query): Parameters) -> Answer {
    let mut rows: Vec<_> = cloud.lock().snapshots.iter().map(|(record, _)| record.clone()).collect();
    rows.retain(|row| query.get("sandbox_id").is_none_or(|id| row["sandbox_id"] == **id));
    page("snapshots", rows, &query)
}

async fn images(Query(query): Parameters) -> Answer {
    let image = |(name, status)| {
        json!({
            "id": format!("img_{name}"), "name": name, "status": status, "anonymous": false, "class": "linux",
            "default": false, "deprecated": false, "format_outdated": false, "format_version": 2, "origin": "build",
            "platform": true, "region_id": "ash-1", "region_ids": ["ash-1"], "retention": "permanent",
            "created_at": in_seconds(0), "updated_at": in_seconds(0),
        })
    };
    page("images", [("py312", "ready"), ("py-broken", "failed")].map(image).into(), &query)
}
