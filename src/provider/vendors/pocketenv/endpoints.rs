//! Preview URLs and code-server. All of them are public.

use async_trait::async_trait;
use serde_json::json;

use super::Pocketenv;
use super::wire::{CODE_SERVER_PORT, Ports};
use crate::model::{Endpoint, Error, Result, Sandbox, Service};
use crate::provider::Endpoints;

/// The container's own control port. Exposing it fails, and leaves a row that cannot be removed.
const CONTROL_PORT: u16 = 3000;

const ONE_PORT: &str = "Pocketenv can make only one port of a sandbox public, besides code-server";

fn check(port: u16) -> Result<()> {
    match port {
        ..=CODE_SERVER_PORT => Err(Error::Invalid("Pocketenv exposes only ports from 1025 up".into())),
        CONTROL_PORT => Err(Error::Invalid("Pocketenv keeps port 3000 for itself; use another".into())),
        _ => Ok(()),
    }
}

/// The port, if there is one. All ports of a sandbox get the same token, which its container takes only once.
pub fn only_one(ports: &[u16]) -> Result<Option<u16>> {
    let Some(&first) = ports.first() else { return Ok(None) };
    for &port in ports {
        check(port)?;
        if port != first {
            return Err(Error::Invalid(format!("{ONE_PORT}; choose {first} or {port}")));
        }
    }
    Ok(Some(first))
}

/// A row without a URL is in the way too, because the next start exposes it.
pub fn check_room(others: &[Endpoint]) -> Result<()> {
    let taken = others.iter().find(|other| ![CODE_SERVER_PORT, CONTROL_PORT].contains(&other.port));
    let Some(Endpoint { port, .. }) = taken else { return Ok(()) };
    Err(Error::Invalid(format!("{ONE_PORT}, and that is {port}; `sandbar unexpose REF {port}` frees it")))
}

#[async_trait]
impl Endpoints for Pocketenv {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        self.list_ports(&sandbox.id).await
    }

    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        self.expose_service(&sandbox.id, service).await
    }

    async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        let port = match (self.find_endpoint(sandbox, service).await?, service) {
            (Some(endpoint), _) => endpoint.port,
            // A service that another client removed leaves its port open, and unlisted.
            (None, Service::Port(port)) if check(port).is_ok() => port,
            (None, _) => return Err(Error::Invalid("it is not exposed".into())),
        };
        self.close_port(&sandbox.id, port).await
    }
}

impl Pocketenv {
    async fn list_ports(&self, id: &str) -> Result<Vec<Endpoint>> {
        let exposed: Ports = self.client.query("sandbox.getExposedPorts", &[("id", id)]).await?;
        Ok(exposed.ports.into_iter().map(Endpoint::from).collect())
    }

    pub async fn expose_service(&self, id: &str, service: Service) -> Result<Endpoint> {
        let (method, mut body) = match service {
            Service::Port(port) => {
                check(port)?;
                ("sandbox.exposePort", Some(json!({ "port": port })))
            }
            Service::CodeServer => ("sandbox.exposeVscode", None),
        };
        let (own, others): (Vec<_>, Vec<_>) =
            self.list_ports(id).await?.into_iter().partition(|endpoint| service.is_served_by(endpoint));
        let own = own.into_iter().next();
        if let Some(endpoint) = own.as_ref().filter(|endpoint| endpoint.url.is_some()) {
            return Ok(endpoint.clone());
        }
        if service != Service::CodeServer {
            check_room(&others)?;
        }
        // A second attempt fails for as long as the first one's row is there.
        if let Some(Endpoint { port, label, .. }) = own {
            self.close_port(id, port).await?;
            // The description is all that ties a port to its service.
            if let (Some(body), Some(label)) = (&mut body, label) {
                body["description"] = label.into();
            }
        }
        self.client.call(method, &[("id", id)], body).await?;
        match self.list_ports(id).await?.into_iter().find(|endpoint| service.is_served_by(endpoint)) {
            Some(endpoint) if endpoint.url.is_some() => return Ok(endpoint),
            Some(endpoint) => self.close_port(id, endpoint.port).await?,
            None => {}
        }
        let advice = match service {
            Service::Port(_) => {
                "; if a removed service left its port open, `sandbar unexpose REF PORT` closes that"
            }
            Service::CodeServer => "",
        };
        Err(Error::Failed(format!("Pocketenv gave it no URL{advice}")))
    }

    pub async fn close_port(&self, id: &str, port: u16) -> Result<()> {
        self.client.call("sandbox.unexposePort", &[("id", id)], Some(json!({ "port": port }))).await
    }
}
