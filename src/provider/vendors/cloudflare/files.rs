//! Files of any size, name and place.
//!
//! The bridge's own routes reach the workspace only, leave some escapes in a name undecoded, take 32 MiB at
//! most, and decode what looks like text. So they carry uploads in parts, and commands do the rest.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;

use super::Cloudflare;
use super::client::Client;
use crate::model::{Error, Result, Sandbox};
use crate::net::Chunks;
use crate::provider::support::files::TEMPORARY_PREFIX;
use crate::provider::{Command, FileTransfer};

/// The Worker holds a part in its memory several times over, and has 128 MB.
const PART_BYTES: usize = 4 << 20;

const READ_PART: &str =
    r#"set -o pipefail; dd bs="$2" skip="$3" count=1 iflag=fullblock status=none <"$1" | base64"#;
/// A command starts in the workspace, where the part is.
const APPEND_PART: &str = r#"
trap 'rm -f "$2"' EXIT
if [ "$3" = 0 ]; then cat "$2" >"$1"; else cat "$2" >>"$1"; fi
"#;

#[async_trait]
impl FileTransfer for Cloudflare {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        let client = self.client.clone();
        let id = sandbox.id.clone();
        let path = path.to_owned();
        let first = read_part(&client, &id, &path, 0).await?;
        let after = |index: u64, part: &Bytes| (part.len() == PART_BYTES).then_some(index + 1);
        let rest = stream::try_unfold(after(0, &first), move |index| {
            let client = client.clone();
            let id = id.clone();
            let path = path.clone();
            async move {
                let Some(index) = index else { return Ok(None) };
                let part = read_part(&client, &id, &path, index).await?;
                let next = after(index, &part);
                Ok(Some((part, next)))
            }
        });
        Ok(stream::iter([Ok(first)]).chain(rest).boxed())
    }

    async fn write_file(
        &self,
        sandbox: &Sandbox,
        path: &str,
        mut content: Chunks,
        length: u64,
    ) -> Result<()> {
        let mut waiting = BytesMut::new();
        let mut written = 0;
        while let Some(chunk) = content.try_next().await? {
            waiting.extend_from_slice(&chunk);
            while waiting.len() > PART_BYTES {
                let part = waiting.split_to(PART_BYTES).freeze();
                write_part(&self.client, &sandbox.id, path, part, written).await?;
                written += PART_BYTES as u64;
            }
        }
        if written + waiting.len() as u64 != length {
            return Err(Error::Failed("its size changed while it was being copied".into()));
        }
        write_part(&self.client, &sandbox.id, path, waiting.freeze(), written).await
    }
}

async fn read_part(client: &Client, id: &str, path: &str, index: u64) -> Result<Bytes> {
    // The container's own server needs bash, so every image has it.
    let argv = ["bash", "-c", READ_PART, "read", path, &PART_BYTES.to_string(), &index.to_string()];
    let command = Command { argv: argv.map(String::from).into(), ..Command::default() };
    let mut text = client.run_script(id, command).await?;
    text.retain(|byte| !byte.is_ascii_whitespace());
    BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|_| Error::Failed("it arrived damaged".into()))
}

async fn write_part(client: &Client, id: &str, path: &str, part: Bytes, offset: u64) -> Result<()> {
    if part.is_empty() {
        return client.run_script(id, Command::script(r#": >"$1""#, &[path])).await.map(drop);
    }
    client.ensure_running(id).await?;
    let name = format!("{TEMPORARY_PREFIX}{}", uuid::Uuid::new_v4());
    let request = client.request(Method::PUT, id, &["file", "workspace", &name]).await?;
    client.upload(request, part).await?;
    client.run_script(id, Command::script(APPEND_PART, &[path, &name, &offset.to_string()])).await.map(drop)
}
