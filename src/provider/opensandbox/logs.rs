//! The entrypoint's output. The server has no stream of it, so following it means asking again.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::Deserialize;

use super::server::Server;
use crate::model::{Error, Result};
use crate::net::Chunks;

const POLL: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Log {
    content: Option<String>,
}

pub async fn read(server: &Arc<Server>, id: &str, follow: bool) -> Result<Chunks> {
    let first = fetch(server, id).await?;
    let start = stream::iter([Ok(Bytes::from(first.clone()))]);
    if !follow {
        return Ok(start.boxed());
    }
    let rest = stream::try_unfold((server.clone(), id.to_owned(), first), async |(server, id, shown)| {
        loop {
            tokio::time::sleep(POLL).await;
            let fresh = fetch(&server, &id).await?;
            let unseen = Bytes::from(after(&shown, &fresh).to_owned());
            if !unseen.is_empty() {
                return Ok(Some((unseen, (server, id, fresh))));
            }
        }
    });
    Ok(start.chain(rest).boxed())
}

async fn fetch(server: &Server, id: &str) -> Result<String> {
    let log: Log = server.read(&["sandboxes", id, "diagnostics", "logs"], &[("scope", "container")]).await?;
    let mut content = log.content.ok_or(Error::Failed("the server keeps its logs elsewhere".into()))?;
    if !content.is_empty() && !content.ends_with('\n') {
        content.push('\n');
    }
    Ok(content)
}

/// Each line starts with its time, so the last one that was shown marks the place.
fn after<'a>(shown: &str, fresh: &'a str) -> &'a str {
    let last = shown.split_inclusive('\n').next_back();
    last.and_then(|last| fresh.rsplit_once(last)).map_or(fresh, |(_, rest)| rest)
}
