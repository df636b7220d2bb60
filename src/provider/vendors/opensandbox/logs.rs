//! The entrypoint's output, and execd's. The server has no stream of it, so following it means asking again.

use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;

use super::server::Server;
use crate::model::{Error, Result};
use crate::net::Chunks;
use crate::provider::support::follow_log;

#[derive(Deserialize)]
struct Log {
    content: Option<String>,
}

pub async fn read(server: &Arc<Server>, id: &str, follow: bool) -> Result<Chunks> {
    let server = server.clone();
    let id = id.to_owned();
    follow_log(follow, move || fetch(server.clone(), id.clone())).await
}

async fn fetch(server: Arc<Server>, id: String) -> Result<Bytes> {
    let log: Log = server.read(&["sandboxes", &id, "diagnostics", "logs"], &[("scope", "container")]).await?;
    let mut content = log.content.ok_or(Error::Failed("the server keeps its logs elsewhere".into()))?;
    if !content.is_empty() && !content.ends_with('\n') {
        content.push('\n');
    }
    Ok(content.into())
}
