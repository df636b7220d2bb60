//! A sandbox's URLs.

use super::Account;
use crate::model::{Endpoint, Error, Result, Sandbox, Service, clean};

impl Account {
    pub async fn endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        if !sandbox.capabilities.endpoints {
            return Ok(Vec::new());
        }
        let mut endpoints = self.provider.endpoints(sandbox).await?;
        endpoints.sort_by_key(|endpoint| endpoint.port);
        Ok(endpoints.into_iter().map(cleaned).collect())
    }

    /// Fetched afresh, since a signed URL expires.
    pub async fn endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        let found = match sandbox.capabilities.endpoints {
            true if sandbox.check_usable(true).is_ok() => self.provider.endpoint(sandbox, service).await?,
            _ => self.endpoints(sandbox).await?.into_iter().find(|endpoint| service.is_served_by(endpoint)),
        };
        let remedy = match sandbox.check_usable(can_expose(sandbox, service)) {
            Ok(()) => "; `sandbar expose` makes one".to_owned(),
            Err(_) if sandbox.check_usable(true).is_err() => format!(", and it is {}", sandbox.state),
            Err(_) if sandbox.capabilities.tunnel => "; `sandbar forward` reaches any port".to_owned(),
            Err(_) => String::new(),
        };
        found
            .map(cleaned)
            .ok_or_else(|| Error::Invalid(format!("there is no endpoint for {service}{remedy}")))
    }

    pub async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        sandbox.check_usable(can_expose(sandbox, service))?;
        self.provider.expose(sandbox, service).await.map(cleaned)
    }

    pub async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        sandbox.check_usable(sandbox.capabilities.expose)?;
        self.provider.unexpose(sandbox, service).await
    }
}

fn can_expose(sandbox: &Sandbox, service: Service) -> bool {
    match service {
        Service::Port(_) => sandbox.capabilities.expose,
        Service::CodeServer => sandbox.capabilities.code_server,
    }
}

fn cleaned(endpoint: Endpoint) -> Endpoint {
    Endpoint { label: endpoint.label.as_deref().map(clean), ..endpoint }
}
