//! A sprite has no log of its own, but each of its services has one.

use std::future::ready;

use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde::Deserialize;

use super::client::Client;
use super::wire::Event;
use crate::model::{Result, clean};
use crate::net::{self, Chunks};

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
    let lines = net::lines(client.download(&request).await?);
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
