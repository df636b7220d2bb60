//! What is read from a container without a command: archives, its log and its figures.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use jiff::Timestamp;
use serde_json::json;

use super::{Answer, Parameters, Refusal, Shared, frame, is_set};

pub(super) async fn pack(
    State(engine): State<Shared>,
    Path(id): Path<String>,
    parameters: Parameters,
) -> Answer {
    let path = engine.lock().machine(&id)?.home().join(&parameters["path"]);
    let missing = |_| Refusal(404, format!("Could not find the file {} in container {id}", path.display()));
    let target = path.is_symlink().then(|| path.canonicalize()).transpose().map_err(missing)?;
    let mut archive = tar::Builder::new(Vec::new());
    archive.follow_symlinks(false);
    archive.append_path_with_name(&path, path.file_name().unwrap()).map_err(missing)?;
    let stat = BASE64_STANDARD.encode(json!({ "linkTarget": target.unwrap_or_default() }).to_string());
    Ok(([("x-docker-container-path-stat", stat)], archive.into_inner().unwrap()).into_response())
}

pub(super) async fn unpack(
    State(engine): State<Shared>,
    Path(id): Path<String>,
    parameters: Parameters,
    archive: Bytes,
) -> Answer {
    let folder = engine.lock().machine(&id)?.home().join(&parameters["path"]);
    if !folder.is_dir() {
        return Err(Refusal(404, format!("Could not find the file {} in container {id}", folder.display())));
    }
    tar::Archive::new(&archive[..]).unpack(folder).map_err(|error| Refusal(500, error.to_string()))?;
    Ok(().into_response())
}

pub(super) async fn logs(
    State(engine): State<Shared>,
    Path(id): Path<String>,
    parameters: Parameters,
) -> Answer {
    let log = engine.lock().container(&id)?.log.subscribe();
    let has_times = is_set(&parameters, "timestamps");
    let encode = move |(time, stream, bytes): &(Timestamp, u8, Bytes)| {
        let time = if has_times { format!("{time:.9} ") } else { String::new() };
        frame(*stream, &[time.as_bytes(), bytes].concat())
    };
    let since = parameters.get("since").map_or(0, |seconds| seconds.parse().unwrap());
    let skipped = log.borrow().iter().take_while(|(time, ..)| time.as_second() < since).count();
    if !is_set(&parameters, "follow") {
        return Ok(log.borrow().iter().skip(skipped).flat_map(encode).collect::<Vec<u8>>().into_response());
    }
    let frames = futures_util::stream::unfold((log, skipped), move |(mut log, sent)| async move {
        let frame = encode(&log.wait_for(|entries| entries.len() > sent).await.ok()?[sent]);
        Some((std::io::Result::Ok(frame), (log, sent + 1)))
    });
    Ok(Body::from_stream(frames).into_response())
}

/// Every container keeps a quarter of a core busy. As in Podman, there is no earlier sample.
pub(super) async fn stats(
    State(engine): State<Shared>,
    Path(id): Path<String>,
    parameters: Parameters,
) -> Answer {
    if !parameters.contains_key("stream") || is_set(&parameters, "stream") {
        return Err(Refusal(400, "the double does not stream its figures".into()));
    }
    let (mut engine, now) = (engine.lock(), Timestamp::now());
    let container = engine.container(&id)?;
    let used = now.duration_since(container.created).as_nanos() as u64 / 4;
    let limit = container.config["HostConfig"]["Memory"].as_u64().unwrap_or(8 << 30);
    let memory = json!({ "usage": 30 << 20, "limit": limit, "stats": { "inactive_file": 10 << 20 } });
    let cpu = json!({ "cpu_usage": { "total_usage": used } });
    Ok(Json(json!({ "read": now, "cpu_stats": cpu, "precpu_stats": {}, "memory_stats": memory }))
        .into_response())
}
