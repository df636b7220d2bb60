//! `sandbar endpoints`, `expose` and `unexpose`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::output::{say, say_json, say_table, tell};
use crate::fleet::{Access, Found};
use crate::model::{Endpoint, Service};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "REF")]
    reference: String,
    #[arg(value_name = "PORT|code-server")]
    service: Option<Service>,
    /// Print JSON. For one endpoint it includes any headers and password
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Exposure {
    #[arg(value_name = "REF")]
    reference: String,
    #[arg(value_name = "PORT|code-server")]
    service: Service,
}

#[derive(clap::Args)]
pub struct NewExposure {
    #[command(flatten)]
    exposure: Exposure,
    /// The first label of its host name, for a URL that is the same every time
    #[arg(long)]
    name: Option<String>,
}

pub async fn run(Arguments { reference, service, json }: Arguments) -> Result<()> {
    let found = super::find(reference, Access::Looks).await?;
    let (Found { account, sandbox }, reference) = (&found, found.reference());
    let Some(service) = service else {
        let listed = account.endpoints(sandbox).await;
        let endpoints = listed.with_context(|| format!("cannot list the endpoints of {reference}"))?;
        return Ok(match json {
            true => say_json(&Vec::from_iter(endpoints.iter().map(|it| describe(it, !it.signed)))),
            false => say_table(["PORT", "URL", "ACCESS", "LABEL"], endpoints.iter().map(row)),
        }?);
    };
    let endpoint = account.endpoint(sandbox, service).await.context(reference)?;
    if !json {
        return say_url(&endpoint);
    }
    let headers = endpoint.headers.iter().map(|(name, value)| (name, value.expose_secret()));
    let mut described = describe(&endpoint, true);
    described["headers"] = json!(BTreeMap::from_iter(headers));
    described["password"] = json!(endpoint.password.as_ref().map(ExposeSecret::expose_secret));
    Ok(say_json(&described)?)
}

pub async fn expose(NewExposure { exposure, name }: NewExposure) -> Result<()> {
    let Exposure { reference, service } = exposure;
    let found = super::find(reference, Access::Changes).await?;
    let exposed = match name {
        Some(name) => found.account.expose_as(&found.sandbox, service, name.trim()).await,
        None => found.account.expose(&found.sandbox, service).await,
    };
    let endpoint = exposed.with_context(|| format!("cannot expose {service} of {}", found.reference()))?;
    if endpoint.public {
        tell("anybody who has this URL can open it");
    }
    say_url(&endpoint)
}

pub async fn unexpose(Exposure { reference, service }: Exposure) -> Result<()> {
    let found = super::find(reference, Access::Changes).await?;
    let withdrawn = found.account.unexpose(&found.sandbox, service).await;
    withdrawn.with_context(|| format!("cannot unexpose {service} of {}", found.reference()))?;
    tell(format_args!("{service} of {} is no longer exposed", found.reference()));
    Ok(())
}

fn say_url(endpoint: &Endpoint) -> Result<()> {
    let url = endpoint.url.as_ref().with_context(|| format!("port {} has no URL", endpoint.port))?;
    if !endpoint.headers.is_empty() {
        tell("it needs headers, which `sandbar forward` adds and `endpoints --json` prints");
    }
    Ok(say(url)?)
}

fn describe(endpoint: &Endpoint, with_url: bool) -> Value {
    let url = endpoint.url.as_ref().filter(|_| with_url);
    json!({ "port": endpoint.port, "label": endpoint.label, "url": url, "public": endpoint.public })
}

fn row(endpoint: &Endpoint) -> [String; 4] {
    let label = endpoint.label.clone().unwrap_or_default();
    [endpoint.port.to_string(), endpoint.shown_url(), endpoint.access().into(), label]
}
