//! Files of any size, name and place.
//!
//! The bridge's own routes reach the workspace only, leave some escapes in a name undecoded, take 32 MiB at
//! most, and decode what looks like text. So they carry uploads in parts, and commands do the rest.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;

use super::bridge::Bridge;
use super::exec;
use crate::model::{Error, Result};
use crate::net::{Chunks, Request};
use crate::provider::Command;
use crate::provider::support::files::TEMPORARY_PREFIX;

/// The Worker holds a part in its memory several times over, and has 128 MB.
const PART_BYTES: usize = 4 << 20;

const READ_PART: &str =
    r#"set -o pipefail; dd bs="$2" skip="$3" count=1 iflag=fullblock status=none <"$1" | base64"#;
/// A command starts in the workspace, where the part is.
const APPEND_PART: &str = r#"
trap 'rm -f "$2"' EXIT
if [ "$3" = 0 ]; then cat "$2" >"$1"; else cat "$2" >>"$1"; fi
"#;

pub async fn read(bridge: Arc<Bridge>, id: String, path: String) -> Result<Chunks> {
    let first = read_part(&bridge, &id, &path, 0).await?;
    let after = |index: u64, part: &Bytes| (part.len() == PART_BYTES).then_some(index + 1);
    let rest = stream::try_unfold(after(0, &first), move |index| {
        let bridge = bridge.clone();
        let id = id.clone();
        let path = path.clone();
        async move {
            let Some(index) = index else { return Ok(None) };
            let part = read_part(&bridge, &id, &path, index).await?;
            let next = after(index, &part);
            Ok(Some((part, next)))
        }
    });
    Ok(stream::iter([Ok(first)]).chain(rest).boxed())
}

async fn read_part(bridge: &Bridge, id: &str, path: &str, index: u64) -> Result<Bytes> {
    // The container's own server needs bash, so every image has it.
    let argv = ["bash", "-c", READ_PART, "read", path, &PART_BYTES.to_string(), &index.to_string()];
    let command = Command { argv: argv.map(String::from).into(), ..Command::default() };
    let mut text = exec::run(bridge, id, command).await?;
    text.retain(|byte| !byte.is_ascii_whitespace());
    BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|_| Error::Failed("it arrived damaged".into()))
}

pub async fn write(bridge: &Bridge, id: &str, path: &str, mut content: Chunks, length: u64) -> Result<()> {
    let mut waiting = BytesMut::new();
    let mut written = 0;
    while let Some(chunk) = content.try_next().await? {
        waiting.extend_from_slice(&chunk);
        while waiting.len() > PART_BYTES {
            write_part(bridge, id, path, waiting.split_to(PART_BYTES).freeze(), written).await?;
            written += PART_BYTES as u64;
        }
    }
    if written + waiting.len() as u64 != length {
        return Err(Error::Failed("its size changed while it was being copied".into()));
    }
    write_part(bridge, id, path, waiting.freeze(), written).await
}

async fn write_part(bridge: &Bridge, id: &str, path: &str, part: Bytes, offset: u64) -> Result<()> {
    if part.is_empty() {
        return exec::run(bridge, id, Command::script(r#": >"$1""#, &[path])).await.map(drop);
    }
    bridge.reach(id).await?;
    let name = format!("{TEMPORARY_PREFIX}{}", uuid::Uuid::new_v4());
    let request = bridge.request(Method::PUT, id, &["file", "workspace", &name]).await?;
    let request = Request { body: Some(part), ..request.header("content-type", "application/octet-stream")? };
    bridge.send(&request).await?;
    exec::run(bridge, id, Command::script(APPEND_PART, &[path, &name, &offset.to_string()])).await.map(drop)
}
