//! `sandbar endpoints`, `expose` and `unexpose`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::Cli;
use super::output::{print_json, print_line, print_table, show_info};
use crate::model::{Endpoint, Service};
use crate::ops::{InspectOp, Mapping, Outcome, PortAction, SandboxOp};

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

pub async fn run(cli: &Cli, Arguments { reference, service, json }: Arguments) -> Result<()> {
    let op = SandboxOp::Inspect(service.map_or(InspectOp::Endpoints, InspectOp::Endpoint));
    let doing = if service.is_some() { "reach" } else { "list the endpoints of" };
    match cli.perform_on(&reference, op, doing).await?.1 {
        Outcome::Endpoints(all) if json => {
            print_json(&all.iter().map(|it| describe(it, !it.signed)).collect::<Vec<_>>())?
        }
        Outcome::Endpoints(all) => print_table(["PORT", "URL", "ACCESS", "LABEL"], all.iter().map(row))?,
        Outcome::Endpoint(endpoint) if json => {
            let headers = endpoint.headers.iter().map(|(name, value)| (name, value.expose_secret()));
            let mut described = describe(&endpoint, true);
            described["headers"] = json!(headers.collect::<BTreeMap<_, _>>());
            described["password"] = json!(endpoint.password.as_ref().map(ExposeSecret::expose_secret));
            print_json(&described)?;
        }
        Outcome::Endpoint(endpoint) => print_url(&endpoint)?,
        _ => {}
    }
    Ok(())
}

pub async fn expose(cli: &Cli, NewExposure { exposure, name }: NewExposure) -> Result<()> {
    let Exposure { reference, service } = exposure;
    let op = match name {
        Some(name) => SandboxOp::ExposeAs(service, name.trim().to_owned()),
        None => SandboxOp::Port(PortAction::Expose, Mapping { local: None, service }),
    };
    let (_, endpoint) = cli.perform_on::<Endpoint>(&reference, op, &format!("expose {service} of")).await?;
    if endpoint.public {
        show_info("anybody who has this URL can open it");
    }
    print_url(&endpoint)
}

pub async fn unexpose(cli: &Cli, Exposure { reference, service }: Exposure) -> Result<()> {
    let op = SandboxOp::Port(PortAction::Unexpose, Mapping { local: None, service });
    let (target, ()) = cli.perform_on(&reference, op, &format!("unexpose {service} of")).await?;
    show_info(format_args!("{service} of {} is no longer exposed", target.reference()));
    Ok(())
}

fn print_url(endpoint: &Endpoint) -> Result<()> {
    let url = endpoint.url.as_ref().with_context(|| format!("port {} has no URL", endpoint.port))?;
    if !endpoint.headers.is_empty() {
        show_info("it needs headers, which `sandbar forward` adds and `endpoints --json` prints");
    }
    Ok(print_line(url)?)
}

pub fn describe(endpoint: &Endpoint, with_url: bool) -> Value {
    let url = endpoint.url.as_ref().filter(|_| with_url);
    json!({ "port": endpoint.port, "label": endpoint.label, "url": url, "public": endpoint.public })
}

fn row(endpoint: &Endpoint) -> [String; 4] {
    let label = endpoint.label.clone().unwrap_or_default();
    [endpoint.port.to_string(), endpoint.shown_url(), endpoint.access().into(), label]
}
