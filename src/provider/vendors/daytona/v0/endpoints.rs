//! Preview URLs, which every port has.

use async_trait::async_trait;
use reqwest::Method;

use super::super::{PreviewUrl, SIGNED_URL_SECONDS};
use super::{V0, wire};
use crate::model::{Endpoint, Error, Result, Sandbox, Service, web_url};
use crate::provider::Endpoints;

/// The toolbox, the web terminal and the recordings. A link to one would hand over the whole sandbox.
const PLATFORM_PORTS: [u16; 3] = [2280, 22222, 33333];

#[async_trait]
impl Endpoints for V0 {
    /// Every port has a URL, and asking which ones listen would reset the idle clock.
    async fn list_endpoints(&self, _sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Ok(Vec::new())
    }

    /// The token that comes with a plain URL opens the toolbox too, so a private port gets a signed URL.
    async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        let Service::Port(port) = service else { return Ok(None) };
        if PLATFORM_PORTS.contains(&port) {
            return Err(Error::Invalid(format!("port {port} belongs to Daytona")));
        }
        let public = sandbox.memo.contains_key(wire::IS_PUBLIC);
        let kind = if public { "preview-url" } else { "signed-preview-url" };
        let path = ["sandbox", &sandbox.id, "ports", &port.to_string(), kind];
        let request = self.client.request(Method::GET, &path).await?;
        let request = if public { request } else { request.query("expiresInSeconds", SIGNED_URL_SECONDS) };
        let PreviewUrl { url } = self.client.send(&request).await?.json()?;
        Ok(Some(Endpoint { port, url: web_url(&url), public, signed: !public, ..Endpoint::default() }))
    }
}
