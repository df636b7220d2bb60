//! The changes to one kind of object, from the version at which it was listed.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until, timeout};

use super::client::{Client, Resource};
use super::wire::Object;
use crate::model::{Error, Result};
use crate::net::lines;

/// The server ends each request then. One that is silent for much longer has died.
const REQUEST_LIFE: Duration = Duration::from_secs(300);
const SILENCE_LIMIT: Duration = Duration::from_secs(330);
const SHORTEST_REQUEST: Duration = Duration::from_secs(1);

pub enum Change<T> {
    Put(Box<T>),
    Deleted(Box<T>),
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    object: serde_json::Value,
}

struct Watch {
    client: Arc<Client>,
    resource: Resource,
    version: String,
    lines: Option<BoxStream<'static, Result<String>>>,
    may_ask_at: Instant,
}

/// It asks again whenever the server ends a request. After an error, such as a 410, only a new list can help.
pub fn watch<Spec, Status>(
    client: &Arc<Client>,
    resource: Resource,
    version: String,
) -> BoxStream<'static, Result<Change<Object<Spec, Status>>>>
where
    Object<Spec, Status>: DeserializeOwned + Send + 'static,
{
    let watch = Watch { client: client.clone(), resource, version, lines: None, may_ask_at: Instant::now() };
    stream::try_unfold(watch, async |mut watch| {
        loop {
            let Event { kind, object } = watch.next_event().await?;
            if kind == "ERROR" {
                return Err(Error::Unreachable(format!("the watch ended with status {}", object["code"])));
            }
            let object = Box::new(Object::deserialize(object).map_err(|_| garbled())?);
            watch.version.clone_from(&object.metadata.resource_version);
            match kind.as_str() {
                "ADDED" | "MODIFIED" => return Ok(Some((Change::Put(object), watch))),
                "DELETED" => return Ok(Some((Change::Deleted(object), watch))),
                _ => {}
            }
        }
    })
    .boxed()
}

fn garbled() -> Error {
    Error::Failed("the watch sent something that makes no sense".into())
}

impl Watch {
    async fn next_event(&mut self) -> Result<Event> {
        loop {
            let mut open = match self.lines.take() {
                Some(open) => open,
                None => self.ask().await?,
            };
            let next = timeout(SILENCE_LIMIT, open.next()).await;
            if let Some(line) = next.map_err(|_| Error::Unreachable("the watch went silent".into()))? {
                self.lines = Some(open);
                return serde_json::from_str(&line?).map_err(|_| garbled());
            }
        }
    }

    async fn ask(&mut self) -> Result<BoxStream<'static, Result<String>>> {
        sleep_until(self.may_ask_at).await;
        self.may_ask_at = Instant::now() + SHORTEST_REQUEST;
        let call = self.client.call(Method::GET, self.resource, &[]).await?.query("watch", 1);
        let call = call.query("resourceVersion", &self.version).query("allowWatchBookmarks", true);
        Ok(lines(self.client.download(&call.query("timeoutSeconds", REQUEST_LIFE.as_secs())).await?))
    }
}
