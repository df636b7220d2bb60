//! Single files, in and out.

use reqwest::multipart::{Form, Part};
use reqwest::{Body, Method};
use serde_json::json;

use super::commands;
use super::execd::Execd;
use crate::model::{Error, Result, Sandbox, clean};
use crate::net::Chunks;
use crate::provider::Command;

/// execd reads these digits as octal. Without them, a new file is executable.
const MODE: u32 = 644;

pub async fn read(execd: &Execd, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
    let alias = Alias::of(execd, sandbox, path).await?;
    let request = execd.request(Method::GET, &["files", "download"]).await?.query("path", &alias.path);
    let opened = execd.http().download(&request, |response| execd.parse_error(response)).await;
    alias.remove(execd, sandbox).await;
    Ok(opened?.1)
}

pub async fn write(execd: &Execd, sandbox: &Sandbox, path: &str, content: Chunks, length: u64) -> Result<()> {
    let alias = Alias::of(execd, sandbox, path).await?;
    // A part without a file name is not seen.
    let metadata = Part::text(json!({ "path": alias.path, "mode": MODE }).to_string()).file_name("metadata");
    let file = Part::stream_with_length(Body::wrap_stream(content), length).file_name("file");
    let form = Form::new().part("metadata", metadata).part("file", file);
    let request = execd.request(Method::POST, &["files", "upload"]).await?;
    let sent = execd.http().upload(&request, |builder| builder.multipart(form)).await;
    alias.remove(execd, sandbox).await;
    sent.and_then(
        |response| if response.status.is_success() { Ok(()) } else { Err(execd.parse_error(response)) },
    )
}

/// execd expands `$` in a path and has no way to quote it, so such a file is reached through a link.
struct Alias {
    path: String,
    is_link: bool,
}

impl Alias {
    async fn of(execd: &Execd, sandbox: &Sandbox, path: &str) -> Result<Self> {
        if !path.contains('$') {
            return Ok(Self { path: path.to_owned(), is_link: false });
        }
        let link = format!("/tmp/.sandbar-{}", uuid::Uuid::new_v4());
        let made = commands::run(execd, sandbox, Command::script(r#"ln -s -- "$1" "$2""#, &[path, &link]))
            .await?
            .finish()
            .await?;
        match made.status {
            0 => Ok(Self { path: link, is_link: true }),
            _ => Err(Error::Failed(clean(String::from_utf8_lossy(&made.stderr).trim()))),
        }
    }

    async fn remove(self, execd: &Execd, sandbox: &Sandbox) {
        if self.is_link
            && let Ok(removal) =
                commands::run(execd, sandbox, Command::script(r#"rm -f "$1""#, &[&self.path])).await
        {
            let _ = removal.finish().await;
        }
    }
}
