//! envd's plain HTTP routes for files.

use std::collections::HashMap;
use std::path::PathBuf;

use axum::extract::{FromRequest, Multipart, Query, Request};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde_json::json;

use super::proxy::Target;
use super::{Answer, Refusal, refuse};

fn path(target: &Target, query: &HashMap<String, String>) -> Result<PathBuf, Refusal> {
    if !target.has_default_user && !query.contains_key("username") {
        return refuse(400, "Query argument username is required");
    }
    Ok(target.machine.home().join(&query["path"]))
}

pub async fn download(
    Extension(target): Extension<Target>,
    Query(query): Query<HashMap<String, String>>,
) -> Answer {
    let path = path(&target, &query)?;
    match std::fs::read(&path) {
        Ok(bytes) => Ok(bytes.into_response()),
        Err(_) if path.is_dir() => refuse(400, format!("path '{}' is a directory", path.display())),
        Err(_) => refuse(404, format!("path '{}' does not exist", path.display())),
    }
}

pub async fn upload(
    Extension(target): Extension<Target>,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
) -> Answer {
    let (path, cut) = (path(&target, &query)?, || Refusal(500, "error reading the body".into()));
    let bytes = if request.headers()["content-type"] == "application/octet-stream" {
        axum::body::to_bytes(request.into_body(), usize::MAX).await.map_err(|_| cut())?
    } else {
        let mut form = Multipart::from_request(request, &()).await.map_err(|_| cut())?;
        let field = form.next_field().await.ok().flatten().filter(|field| field.name() == Some("file"));
        field.ok_or_else(cut)?.bytes().await.map_err(|_| cut())?
    };
    let written = std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(&path, bytes));
    written.map_err(|error| Refusal(400, format!("error writing file: {error}")))?;
    let name = path.file_name().unwrap().to_string_lossy();
    Ok(Json(json!([{ "name": name, "path": path, "type": "file" }])).into_response())
}
