//! Commands that run from every start, and their ports.
//!
//! The server forgets a service's port without closing it, and a start launches even those that run already.

use serde::Deserialize;
use serde_json::json;

use super::client::Client;
use super::{Pocketenv, endpoints};
use crate::model::{Endpoint, Error, Result, Sandbox, Setting, SettingKind, State, did_you_mean};
use crate::provider::Endpoints;

#[derive(Deserialize)]
pub struct Service {
    id: String,
    name: String,
    command: Option<String>,
    pub status: Option<String>,
}

impl Service {
    fn is_running(&self) -> bool {
        self.status.as_deref() == Some("RUNNING")
    }

    /// The server lists no ports with a service, and this description is the only link.
    fn owns(&self, endpoint: &Endpoint) -> bool {
        endpoint.label == Some(format!("Port {} for service {}", endpoint.port, self.name))
    }

    pub fn into_setting(self) -> Setting {
        let status = self.status.as_deref().unwrap_or("unknown").to_lowercase();
        let value = self.command.map(|command| format!("{command} ({status})"));
        Setting { kind: SettingKind::Service.as_str(), name: self.name, value }
    }
}

pub async fn list(client: &Client, sandbox: &Sandbox) -> Result<Vec<Service>> {
    #[derive(Deserialize)]
    struct Listing {
        services: Vec<Service>,
    }
    Ok(client.query::<Listing>("service.getServices", &[("sandboxId", &sandbox.id)]).await?.services)
}

pub async fn require(client: &Client, sandbox: &Sandbox, name: &str) -> Result<Service> {
    let mut services = list(client, sandbox).await?;
    if let Some(index) = services.iter().position(|service| service.name == name) {
        return Ok(services.swap_remove(index));
    }
    if services.is_empty() {
        return Err(Error::Invalid("it has no services".into()));
    }
    let advice = did_you_mean(name, services.iter().map(|service| service.name.as_str()));
    Err(Error::Invalid(format!("it has no service `{name}`; {advice}")))
}

pub async fn call(client: &Client, verb: &str, service: &Service) -> Result<()> {
    client.call(&format!("service.{verb}Service"), &[("serviceId", &service.id)], None).await
}

/// A stopped sandbox has no open port, and a request about one would boot it.
async fn close_ports(pocketenv: &Pocketenv, sandbox: &Sandbox, endpoints: &[Endpoint]) -> Result<()> {
    if sandbox.state != State::Stopped {
        for endpoint in endpoints {
            pocketenv.close_port(&sandbox.id, endpoint.port).await?;
        }
    }
    Ok(())
}

/// Without a port, a service that is changed keeps the one that it has. Says when it takes effect.
pub async fn store(
    pocketenv: &Pocketenv,
    sandbox: &Sandbox,
    name: &str,
    command: &str,
    port: Option<u16>,
) -> Result<String> {
    let client = &pocketenv.client;
    let old = list(client, sandbox).await?.into_iter().find(|service| service.name == name);
    let mut service = json!({ "name": name, "command": command });
    let mut effect = "the change takes effect on `settings REF restart`";
    if let Some(port) = port {
        let is_own = |endpoint: &Endpoint| old.as_ref().is_some_and(|old| old.owns(endpoint));
        let (own, others): (Vec<_>, Vec<_>) =
            pocketenv.list_endpoints(sandbox).await?.into_iter().partition(is_own);
        // Sending the same port again would only lose its URL.
        if !matches!(&own[..], [only] if only.port == port) {
            endpoints::check_room(&others)?;
            close_ports(pocketenv, sandbox, &own).await?;
            service["ports"] = json!([port]);
            effect = "the change, and its new port, take effect at the next start or on `settings REF apply`";
        }
    }
    let body = Some(json!({ "service": service }));
    if let Some(old) = old {
        client.call("service.updateService", &[("serviceId", &old.id)], body).await?;
        return Ok(effect.into());
    }
    client.call("service.addService", &[("sandboxId", &sandbox.id)], body).await?;
    Ok("it runs from every start, and at once in a running sandbox".into())
}

pub async fn remove(pocketenv: &Pocketenv, sandbox: &Sandbox, name: &str) -> Result<()> {
    let service = require(&pocketenv.client, sandbox, name).await?;
    let mut endpoints = pocketenv.list_endpoints(sandbox).await?;
    endpoints.retain(|endpoint| service.owns(endpoint));
    close_ports(pocketenv, sandbox, &endpoints).await?;
    call(&pocketenv.client, "delete", &service).await
}

/// Starts a running sandbox again, with one copy of each service. Says what that does to them.
pub async fn start_again(pocketenv: &Pocketenv, sandbox: &Sandbox, keep_alive: bool) -> Result<Vec<String>> {
    let client = &pocketenv.client;
    let services = list(client, sandbox).await?;
    let mut stopped = Vec::new();
    let starting = async {
        for service in services.iter().filter(|service| service.is_running()) {
            call(client, "stop", service).await?;
            stopped.push(service.name.as_str());
        }
        pocketenv.start(&sandbox.id, keep_alive).await
    };
    if let Err(error) = starting.await {
        if stopped.is_empty() {
            return Err(error);
        }
        // The start may have launched them after all, so starting them here could double them.
        let names = stopped.join(", ");
        let problem = format!("{error}; these services were stopped for it, and may still be: {names}");
        return Err(Error::Failed(problem));
    }
    let describe = |service: &Service| {
        let done = if service.is_running() { "was stopped, and starts again" } else { "starts too" };
        format!("service {} {done}", service.name)
    };
    Ok(services.iter().map(describe).collect())
}
