//! Preview URLs and code-server. All of them are public.

use serde_json::json;

use super::wire::{CODE_SERVER_PORT, Ports};
use super::xrpc::Xrpc;
use crate::model::{Endpoint, Error, Result, Service};

/// The container's own control port. Exposing it fails, and leaves a row that cannot be removed.
const CONTROL_PORT: u16 = 3000;

pub fn check(port: u16) -> Result<()> {
    match port {
        ..=CODE_SERVER_PORT => Err(Error::Invalid("Pocketenv exposes only ports from 1025 up".into())),
        CONTROL_PORT => Err(Error::Invalid("Pocketenv keeps port 3000 for itself; use another".into())),
        _ => Ok(()),
    }
}

pub async fn list(xrpc: &Xrpc, id: &str) -> Result<Vec<Endpoint>> {
    let exposed: Ports = xrpc.query("sandbox.getExposedPorts", &[("id", id)]).await?;
    Ok(exposed.ports.into_iter().map(Endpoint::from).collect())
}

async fn find(xrpc: &Xrpc, id: &str, service: Service) -> Result<Option<Endpoint>> {
    Ok(list(xrpc, id).await?.into_iter().find(|endpoint| service.is_served_by(endpoint)))
}

pub async fn expose(xrpc: &Xrpc, id: &str, service: Service) -> Result<Endpoint> {
    let (method, body) = match service {
        Service::Port(port) => check(port).map(|()| ("sandbox.exposePort", Some(json!({ "port": port }))))?,
        Service::CodeServer => ("sandbox.exposeVscode", None),
    };
    // A second attempt fails for as long as the first one's row is there.
    match find(xrpc, id, service).await? {
        Some(endpoint) if endpoint.url.is_some() => return Ok(endpoint),
        Some(endpoint) => withdraw(xrpc, id, endpoint.port).await?,
        None => {}
    }
    xrpc.call(method, &[("id", id)], body).await?;
    let exposed = find(xrpc, id, service).await?.filter(|endpoint| endpoint.url.is_some());
    exposed.ok_or_else(|| Error::Failed("Pocketenv gave it no URL, and does not say why".into()))
}

pub async fn unexpose(xrpc: &Xrpc, id: &str, service: Service) -> Result<()> {
    let exposed = find(xrpc, id, service).await?;
    withdraw(xrpc, id, exposed.ok_or_else(|| Error::Invalid("it is not exposed".into()))?.port).await
}

async fn withdraw(xrpc: &Xrpc, id: &str, port: u16) -> Result<()> {
    xrpc.call("sandbox.unexposePort", &[("id", id)], Some(json!({ "port": port }))).await.map(drop)
}
