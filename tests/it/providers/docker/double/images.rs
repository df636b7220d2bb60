//! Images, and a registry that has every one but those named `private`, which need a login.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Answer, Parameters, Refusal, Shared, new_id};
use crate::providers::docker::layer::Layer;

pub fn tagged(reference: &str) -> String {
    let has_tag = reference.rsplit('/').next().unwrap().contains(':');
    if has_tag { reference.to_owned() } else { format!("{reference}:latest") }
}

pub(super) async fn list(State(engine): State<Shared>) -> Json<Value> {
    let image = |tag| json!({ "Id": new_id(), "RepoTags": [tag], "Created": Timestamp::now().as_second(), "Size": 1 << 21 });
    let dangling = json!({ "Id": new_id(), "RepoTags": null, "Created": 0, "Size": 0 });
    Json(engine.lock().images.keys().map(image).chain([dangling]).collect())
}

pub(super) async fn inspect(State(engine): State<Shared>, Path(route): Path<String>) -> Answer {
    let reference = tagged(route.strip_suffix("/json").ok_or(Refusal(404, "page not found".into()))?);
    let config = engine.lock().images.get(&reference).cloned();
    Ok(Json(json!({ "Config": config.ok_or(Refusal(404, format!("No such image: {reference}")))? }))
        .into_response())
}

pub(super) async fn remove(State(engine): State<Shared>, Path(reference): Path<String>) -> Answer {
    engine.lock().images.remove(&reference).ok_or(Refusal(404, format!("No such image: {reference}")))?;
    Ok(Json(json!([{ "Untagged": reference }])).into_response())
}

pub(super) async fn pull(
    State(engine): State<Shared>,
    parameters: Parameters,
    headers: axum::http::HeaderMap,
) -> Answer {
    let reference = match (&parameters["fromImage"], parameters.get("tag")) {
        (name, Some(tag)) => format!("{}:{tag}", tagged(name).rsplit_once(':').unwrap().0),
        (reference, None) if tagged(reference) == *reference => reference.clone(),
        _ => return Err(Refusal(500, "that would pull every tag".into())),
    };
    let layer = |current: u64| json!({ "status": "Downloading", "id": "a1", "progressDetail": { "current": current, "total": 4 << 20 } });
    let last = if reference.contains("private") && !headers.contains_key("x-registry-auth") {
        json!({ "errorDetail": { "message": "unauthorized: \u{1b}[31mauthentication required" }, "error": "unauthorized" })
    } else {
        engine.lock().images.insert(reference, json!({ "Cmd": ["bash"] }));
        json!({ "status": "Download complete", "id": "a1", "progressDetail": {} })
    };
    Ok([layer(1 << 20), layer(3 << 20), last].map(|line| format!("{line}\r\n")).concat().into_response())
}

pub(super) async fn commit(State(engine): State<Shared>, parameters: Parameters) -> Answer {
    let mut engine = engine.lock();
    let config = &engine.container(&parameters["container"])?.config;
    let image = json!({ "Entrypoint": config["Entrypoint"], "Cmd": config["Cmd"] });
    let reference = format!("{}:{}", parameters["repo"], parameters["tag"]);
    let machine = engine.machine(&parameters["container"])?;
    engine.layers.insert(reference.clone(), Layer::of(&machine));
    engine.images.insert(reference, image);
    Ok((StatusCode::CREATED, Json(json!({ "Id": new_id() }))).into_response())
}
