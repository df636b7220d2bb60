//! A sprite has no log of its own, but each of its services has one.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde::Deserialize;

use super::client::Client;
use super::wire::Event;
use crate::model::{Error, Result, clean};
use crate::net::{self, Chunks, Outage};

const RECENT_LINES: usize = 500;
/// Following has to be given an end.
const LONGEST_FOLLOW: &str = "24h";

#[derive(Deserialize)]
#[serde(untagged)]
enum Services {
    Bare(Vec<Service>),
    Wrapped { services: Option<Vec<Service>> },
}

#[derive(Deserialize)]
struct Service {
    name: String,
}

/// Each line starts with the name of its service.
pub async fn read(client: &Arc<Client>, sprite: &str, follow: bool) -> Result<Chunks> {
    let request = client.request(Method::GET, &[sprite, "services"]).await?;
    let services = match client.send(&request).await?.json()? {
        Services::Bare(services) => services,
        Services::Wrapped { services } => services.unwrap_or_default(),
    };
    let source =
        |it: Service| Source { client: client.clone(), sprite: sprite.into(), service: it.name, follow };
    let logs = try_join_all(services.into_iter().map(source).map(Log::open)).await?;
    Ok(if follow { stream::select_all(logs).boxed() } else { stream::iter(logs).flatten().boxed() })
}

struct Source {
    client: Arc<Client>,
    sprite: String,
    service: String,
    follow: bool,
}

impl Source {
    async fn events(&self) -> Result<BoxStream<'static, Result<String>>> {
        let request =
            self.client.request(Method::GET, &[&self.sprite, "services", &self.service, "logs"]).await?;
        let request = request.query("lines", RECENT_LINES);
        let request = request.optional_query("duration", self.follow.then_some(LONGEST_FOLLOW));
        Ok(net::lines(self.client.download(&request).await?))
    }
}

/// One service's log, which is asked for again when it breaks off.
struct Log {
    source: Source,
    events: BoxStream<'static, Result<String>>,
    outage: Outage,
    shown: VecDeque<String>,
    /// The first lines after a break, while they may still be a repeat of those shown.
    held: Option<Vec<String>>,
}

impl Log {
    async fn open(source: Source) -> Result<Chunks> {
        let events = source.events().await?;
        let log = Self { source, events, outage: Outage::default(), shown: VecDeque::new(), held: None };
        let chunks =
            stream::try_unfold(log, |mut log| async move { Ok(log.next().await?.map(|it| (it, log))) });
        Ok(chunks.boxed())
    }

    async fn next(&mut self) -> Result<Option<Bytes>> {
        loop {
            match self.events.try_next().await {
                Ok(None) => return Ok(None),
                Ok(Some(event)) => {
                    self.outage.end();
                    let lines = self.without_repeats(lines_of(&event));
                    if !lines.is_empty() {
                        return Ok(Some(self.show(lines)));
                    }
                }
                Err(error) if self.source.follow => self.reopen(error).await?,
                Err(error) => return Err(error),
            }
        }
    }

    async fn reopen(&mut self, mut error: Error) -> Result<()> {
        loop {
            self.outage.wait(error).await?;
            match self.source.events().await {
                Ok(events) => {
                    self.events = events;
                    self.held = Some(Vec::new());
                    return Ok(());
                }
                Err(next) => error = next,
            }
        }
    }

    /// A log that is asked for again begins somewhere in what was shown, or after it.
    fn without_repeats(&mut self, lines: Vec<String>) -> Vec<String> {
        let Some(mut held) = self.held.take() else { return lines };
        held.extend(lines);
        let begins_at = |start: &usize| self.shown.range(start..).zip(&held).all(|(old, new)| old == new);
        let repeated = (0..self.shown.len()).find(begins_at).map_or(0, |start| self.shown.len() - start);
        if held.len() < repeated {
            self.held = Some(held);
            return Vec::new();
        }
        held.split_off(repeated)
    }

    fn show(&mut self, lines: Vec<String>) -> Bytes {
        let service = clean(&self.source.service);
        let text: String = lines.iter().map(|line| format!("{service}: {line}\n")).collect();
        self.shown.extend(lines);
        self.shown.drain(..self.shown.len().saturating_sub(RECENT_LINES));
        text.into()
    }
}

fn lines_of(event: &str) -> Vec<String> {
    let text = match serde_json::from_str::<Event>(event) {
        Ok(event) if matches!(&*event.kind, "stdout" | "stderr") => event.data,
        Ok(event) => event.error_message(),
        Err(_) => None,
    };
    text.unwrap_or_default().lines().map(String::from).collect()
}
