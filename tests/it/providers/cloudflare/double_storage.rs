//! The bridge's archives of a workspace, and its buckets. A mount is only recorded.

use std::sync::Arc;

use axum::extract::Query;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::double::{Container, refuse};

const MAX_HYDRATE_BYTES: usize = 32 << 20;
pub const BINDING: &str = "WORK_BUCKET";
pub const BUCKET_SECRET: &str = "the-secret-of-the-bucket";

pub async fn persist(
    Extension(container): Extension<Arc<Container>>,
    Query(query): Query<Value>,
) -> Response {
    let mut argv = vec!["tar".to_owned(), "cf".into(), "-".into()];
    for path in query["excludes"].as_str().unwrap_or_default().split(',').filter(|path| !path.is_empty()) {
        argv.push(format!("--exclude=./{path}"));
    }
    argv.push(".".into());
    container.machine.command(&argv).output().await.unwrap().stdout.into_response()
}

/// It removes nothing that the archive lacks.
pub async fn hydrate(Extension(container): Extension<Arc<Container>>, archive: Bytes) -> Response {
    if archive.is_empty() || archive.len() > MAX_HYDRATE_BYTES {
        return refuse(400, "invalid_request", "tar payload is empty or too large");
    }
    let mut tar = container.machine.command(&["tar", "xf", "-"]).spawn().unwrap();
    let _ = tar.stdin.take().unwrap().write_all(&archive).await;
    if !tar.wait_with_output().await.unwrap().status.success() {
        return refuse(502, "workspace_archive_write_error", "tar extract failed");
    }
    Json(json!({ "ok": true })).into_response()
}

pub async fn mount(Extension(container): Extension<Arc<Container>>, Json(body): Json<Value>) -> Response {
    let options = &body["options"];
    let is_remote = options["endpoint"].is_string();
    let path = body["mountPath"].as_str().unwrap_or_default();
    if !path.starts_with('/')
        || is_remote != body["bucket"].is_string()
        || is_remote == body["binding"].is_string()
    {
        return refuse(
            400,
            "invalid_request",
            "Provide either binding or options.endpoint, and an absolute path",
        );
    }
    let secret = &options["credentials"]["secretAccessKey"];
    let mut mounts = container.mounts.lock();
    let failure = if mounts.contains_key(path) {
        format!("Mount path \"{path}\" is already in use")
    } else if options["prefix"].as_str().is_some_and(|prefix| !prefix.starts_with('/')) {
        "Prefix must start with '/'".into()
    } else if is_remote && secret != BUCKET_SECRET {
        format!("s3fs: the key {secret} was refused")
    } else if !is_remote && body["binding"] != BINDING {
        "R2 binding not found in the Worker".into()
    } else {
        mounts.insert(path.into(), body.clone());
        return Json(json!({ "ok": true })).into_response();
    };
    refuse(502, "mount_error", &format!("mount failed: {failure}"))
}
