//! Exposed ports and their URLs.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use super::super::{PreviewUrl, SIGNED_URL_SECONDS};
use super::client::every_page;
use super::{V2, wire};
use crate::model::{Endpoint, Result, Sandbox, Service, web_url};
use crate::net::Request;
use crate::provider::{Endpoints, unsupported};

impl V2 {
    /// A private port's own URL needs a header, which a browser cannot add.
    async fn sign_if_private(&self, sandbox: &Sandbox, endpoint: Endpoint) -> Result<Endpoint> {
        if endpoint.public {
            return Ok(endpoint);
        }
        let path = ["sandboxes", &sandbox.id, "ports", &endpoint.port.to_string(), "signed-preview-urls"];
        let request = self.client.request(Method::POST, &path).await?;
        let request = request.json(json!({ "expires_in_seconds": SIGNED_URL_SECONDS }));
        let PreviewUrl { url } = self.client.send(&request).await?.json()?;
        Ok(Endpoint { url: web_url(&url), signed: true, ..endpoint })
    }

    async fn port_request(&self, sandbox: &Sandbox, method: Method, service: Service) -> Result<Request> {
        let Service::Port(port) = service else { return Err(unsupported("code-server")) };
        self.client.request(method, &["sandboxes", &sandbox.id, "ports", &port.to_string()]).await
    }
}

#[async_trait]
impl Endpoints for V2 {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        let ask = |cursor: Option<String>| async {
            let request = self.client.request(Method::GET, &["sandboxes", &sandbox.id, "ports"]).await?;
            let request = request.optional_query("cursor", cursor);
            self.client.send_about_sandbox(&request).await
        };
        Ok(every_page::<wire::Port, _>(ask).await?.into_iter().map(Endpoint::from).collect())
    }

    async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        let exposed = self.list_endpoints(sandbox).await?.into_iter().find(|it| service.is_served_by(it));
        let Some(endpoint) = exposed else { return Ok(None) };
        self.sign_if_private(sandbox, endpoint).await.map(Some)
    }

    /// A port that is exposed already stays as public as it is.
    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        if let Some(endpoint) = self.find_endpoint(sandbox, service).await? {
            return Ok(endpoint);
        }
        let request =
            self.port_request(sandbox, Method::PUT, service).await?.json(json!({ "public": false }));
        let port: wire::Port = self.client.send(&request).await?.json()?;
        self.sign_if_private(sandbox, port.into()).await
    }

    async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        self.client.send(&self.port_request(sandbox, Method::DELETE, service).await?).await.map(drop)
    }
}
