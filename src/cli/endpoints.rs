//! `sandbar endpoints`.

use anyhow::{Context, Result};
use serde_json::json;

use super::output::{say, say_json, say_table};
use crate::fleet::Found;
use crate::model::Endpoint;

pub async fn run(found: Found, selector: Option<String>, json: bool) -> Result<()> {
    let reference = found.reference();
    let endpoints = found
        .account
        .endpoints(&found.sandbox)
        .await
        .with_context(|| format!("cannot list the endpoints of {reference}"))?;
    let as_json =
        |it: &Endpoint| json!({ "port": it.port, "label": it.label, "url": it.url, "public": it.public });
    let Some(selector) = selector else {
        return Ok(match json {
            true => say_json(&Vec::from_iter(endpoints.iter().map(as_json))),
            false => say_table(["PORT", "URL", "ACCESS", "LABEL"], endpoints.iter().map(row)),
        }?);
    };
    let selected =
        endpoints.iter().find(|it| it.port.to_string() == selector || it.label.as_ref() == Some(&selector));
    let selected = selected.with_context(|| {
        let ports = Vec::from_iter(endpoints.iter().map(|endpoint| endpoint.port.to_string()));
        format!(
            "{reference} has no endpoint `{selector}`; it has {}",
            if ports.is_empty() { "none".into() } else { ports.join(", ") }
        )
    })?;
    let url =
        selected.url.as_ref().with_context(|| format!("port {} of {reference} has no URL", selected.port))?;
    Ok(if json { say_json(&as_json(selected)) } else { say(url) }?)
}

fn row(endpoint: &Endpoint) -> [String; 4] {
    [
        endpoint.port.to_string(),
        endpoint.url.as_ref().map_or("-".into(), ToString::to_string),
        if endpoint.public { "public" } else { "private" }.into(),
        endpoint.label.clone().unwrap_or_default(),
    ]
}
