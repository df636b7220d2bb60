//! A sandbox's URLs.

use crate::fleet::Account;
use crate::model::{Endpoint, Error, Result, Sandbox, Service, clean};
use crate::provider::{Endpoints, unsupported};

impl Account {
    fn endpoint_api(&self) -> Result<&dyn Endpoints> {
        self.provider.endpoints().ok_or_else(|| unsupported("endpoints"))
    }

    pub async fn endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        if !sandbox.capabilities.endpoints {
            return Ok(Vec::new());
        }
        let mut endpoints = self.endpoint_api()?.list_endpoints(sandbox).await?;
        endpoints.sort_by_key(|endpoint| endpoint.port);
        Ok(endpoints.into_iter().map(cleaned).collect())
    }

    /// Fetched afresh, since a signed URL expires.
    pub async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        match sandbox.check_usable(sandbox.capabilities.endpoints) {
            Ok(()) => Ok(self.endpoint_api()?.find_endpoint(sandbox, service).await?.map(cleaned)),
            Err(_) => Ok(self.endpoints(sandbox).await?.into_iter().find(|it| service.is_served_by(it))),
        }
    }

    /// Like [`Self::find_endpoint`], but without one it says what to do.
    pub async fn endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        let found = self.find_endpoint(sandbox, service).await?;
        let remedy = match sandbox.check_usable(can_expose(sandbox, service)) {
            Ok(()) => "; `sandbar expose` makes one".to_owned(),
            Err(_) if sandbox.check_usable(true).is_err() => format!(", and it is {}", sandbox.state),
            Err(_) if sandbox.capabilities.tunnel => "; `sandbar forward` reaches any port".to_owned(),
            Err(_) => String::new(),
        };
        found.ok_or_else(|| Error::Invalid(format!("there is no endpoint for {service}{remedy}")))
    }

    /// The HTTP status with which it answers. The request may count as use, and lands in the server's log.
    pub async fn probe(&self, sandbox: &Sandbox, endpoint: &Endpoint) -> Result<u16> {
        sandbox.check_usable(true)?;
        Ok(self.http.without_redirects().probe(endpoint).await?.as_u16())
    }

    pub async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        sandbox.check_usable(can_expose(sandbox, service))?;
        self.endpoint_api()?.expose(sandbox, service).await.map(cleaned)
    }

    pub async fn expose_as(&self, sandbox: &Sandbox, service: Service, name: &str) -> Result<Endpoint> {
        sandbox.check_usable(can_expose(sandbox, service))?;
        self.endpoint_api()?.expose_as(sandbox, service, name).await.map(cleaned)
    }

    pub async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        sandbox.check_usable(sandbox.capabilities.expose)?;
        self.endpoint_api()?.unexpose(sandbox, service).await
    }
}

pub fn can_expose(sandbox: &Sandbox, service: Service) -> bool {
    match service {
        Service::Port(_) => sandbox.capabilities.expose,
        Service::CodeServer => sandbox.capabilities.code_server,
    }
}

fn cleaned(endpoint: Endpoint) -> Endpoint {
    Endpoint { label: endpoint.label.as_deref().map(clean), ..endpoint }
}
