//! The entrypoint's output, and execd's. The server has no stream of it, so following it means asking again.

use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;

use super::client::Client;
use crate::model::{Error, Result};

#[derive(Deserialize)]
struct Log {
    content: Option<String>,
}

pub async fn fetch(client: Arc<Client>, id: String) -> Result<Bytes> {
    let log: Log = client.read(&["sandboxes", &id, "diagnostics", "logs"], &[("scope", "container")]).await?;
    let mut content = log.content.ok_or(Error::Failed("the server keeps its logs elsewhere".into()))?;
    if !content.is_empty() && !content.ends_with('\n') {
        content.push('\n');
    }
    Ok(content.into())
}
