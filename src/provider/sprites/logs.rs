//! A sprite has no log of its own, but each of its services has one.

use std::future::ready;
use std::io;

use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde::Deserialize;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::client::Client;
use super::wire::Event;
use crate::model::{Error, Result, clean};
use crate::net::Chunks;

const RECENT_LINES: usize = 500;
const MAX_LINE_BYTES: usize = 1 << 20;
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
pub async fn of_services(client: &Client, sprite: &str, follow: bool) -> Result<Chunks> {
    let request = client.request(Method::GET, &[sprite, "services"]).await?;
    let services = match client.send(&request).await?.json()? {
        Services::Bare(services) => services,
        Services::Wrapped { services } => services.unwrap_or_default(),
    };
    let logs =
        try_join_all(services.into_iter().map(|it| of_service(client, sprite, it.name, follow))).await?;
    Ok(if follow { stream::select_all(logs).boxed() } else { stream::iter(logs).flatten().boxed() })
}

async fn of_service(client: &Client, sprite: &str, service: String, follow: bool) -> Result<Chunks> {
    let request = client.request(Method::GET, &[sprite, "services", &service, "logs"]).await?;
    let request = request.query("lines", RECENT_LINES);
    let request = if follow { request.query("duration", LONGEST_FOLLOW) } else { request };
    let body = StreamReader::new(client.download(&request).await?.map_err(io::Error::other));
    let lines = FramedRead::new(body, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    let lines = lines.map_err(|error| Error::Unreachable(error.to_string()));
    Ok(lines.try_filter_map(move |line| ready(Ok(shown(&service, &line)))).boxed())
}

fn shown(service: &str, line: &str) -> Option<Bytes> {
    let event: Event = serde_json::from_str(line).ok()?;
    let text = match &*event.kind {
        "stdout" | "stderr" => event.data?,
        _ => event.complaint()?,
    };
    Some(text.lines().map(|line| format!("{}: {line}\n", clean(service))).collect::<String>().into())
}
