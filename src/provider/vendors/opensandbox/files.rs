//! Single files, in and out.

use async_trait::async_trait;
use reqwest::multipart::{Form, Part};
use reqwest::{Body, Method};
use serde_json::json;

use super::execd::Execd;
use super::{OpenSandbox, exec};
use crate::model::{Error, Result, Sandbox, clean};
use crate::net::Chunks;
use crate::provider::{Command, FileTransfer};

/// execd reads these digits as octal. Without them, a new file is executable.
const MODE: u32 = 644;

#[async_trait]
impl FileTransfer for OpenSandbox {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        let execd = Execd::locate(&self.client, &sandbox.id).await?;
        let link = make_link(&execd, sandbox, path).await?;
        let request = execd.request(Method::GET, &["files", "download"]).await?;
        let opened = execd.download(&request.query("path", link.as_deref().unwrap_or(path))).await;
        remove_link(&execd, sandbox, link).await;
        opened
    }

    async fn write_file(&self, sandbox: &Sandbox, path: &str, content: Chunks, length: u64) -> Result<()> {
        let execd = Execd::locate(&self.client, &sandbox.id).await?;
        let link = make_link(&execd, sandbox, path).await?;
        let metadata = json!({ "path": link.as_deref().unwrap_or(path), "mode": MODE });
        // A part without a file name is not seen.
        let metadata = Part::text(metadata.to_string()).file_name("metadata");
        let file = Part::stream_with_length(Body::wrap_stream(content), length).file_name("file");
        let form = Form::new().part("metadata", metadata).part("file", file);
        let request = execd.request(Method::POST, &["files", "upload"]).await?;
        let sent = execd.http().upload(&request, |builder| builder.multipart(form)).await;
        remove_link(&execd, sandbox, link).await;
        let response = sent?;
        if response.status.is_success() { Ok(()) } else { Err(execd.parse_error(response)) }
    }
}

/// execd expands `$` in a path and has no way to quote it, so such a file is reached through a link.
/// `None` for a path that needs no link.
async fn make_link(execd: &Execd, sandbox: &Sandbox, path: &str) -> Result<Option<String>> {
    if !path.contains('$') {
        return Ok(None);
    }
    let link = format!("/tmp/.sandbar-{}", uuid::Uuid::new_v4());
    let command = Command::script(r#"ln -s -- "$1" "$2""#, &[path, &link]);
    let made = exec::run(execd, sandbox, command).await?.finish().await?;
    match made.status {
        0 => Ok(Some(link)),
        _ => Err(Error::Failed(clean(String::from_utf8_lossy(&made.stderr).trim()))),
    }
}

async fn remove_link(execd: &Execd, sandbox: &Sandbox, link: Option<String>) {
    let Some(link) = link else { return };
    if let Ok(removal) = exec::run(execd, sandbox, Command::script(r#"rm -f "$1""#, &[&link])).await {
        let _ = removal.finish().await;
    }
}
