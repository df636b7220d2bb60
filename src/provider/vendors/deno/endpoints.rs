//! Public URLs. Deno does not list them, so they are saved locally.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use super::rpc::Rpc;
use super::{Deno, wire};
use crate::model::{Endpoint, Error, Result, Sandbox, Service, web_url};
use crate::provider::{Endpoints, unsupported};

impl Deno {
    /// One call reserves a domain, and another binds it to the port.
    pub(super) async fn publish(&self, id: &str, rpc: &mut Rpc, port: u16) -> Result<Url> {
        let reserved = self.send(Method::POST, id, &["expose", "http"], Some(json!({}))).await?;
        let wire::Exposure { domain } = reserved.json()?;
        let url = web_url(&format!("https://{domain}"));
        let url = url.ok_or_else(|| Error::Failed("Deno gave the port no valid domain".into()))?;
        rpc.call::<Value>("exposeHttp", json!({ "domain": domain, "port": port })).await?;
        let entry = (port, url.clone());
        let unsaved = |error| Error::Failed(format!("it is public at {url}, but that is not saved: {error}"));
        self.records.change(id, move |record| record.urls.push(entry)).await.map_err(unsaved)?;
        Ok(url)
    }
}

#[async_trait]
impl Endpoints for Deno {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Ok(self.records.read(&sandbox.id)?.urls.into_iter().map(|(port, url)| endpoint(port, url)).collect())
    }

    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        let Service::Port(port) = service else { return Err(unsupported("code-server")) };
        if let Some(known) = self.find_endpoint(sandbox, service).await? {
            return Ok(known);
        }
        let mut rpc = self.open_rpc(&sandbox.id).await?;
        let url = self.publish(&sandbox.id, &mut rpc, port).await?;
        rpc.close().await;
        Ok(endpoint(port, url))
    }

    async fn unexpose(&self, _sandbox: &Sandbox, _service: Service) -> Result<()> {
        Err(Error::Invalid("Deno cannot withdraw a URL, which lasts as long as the sandbox".into()))
    }
}

fn endpoint(port: u16, url: Url) -> Endpoint {
    Endpoint { port, url: Some(url), public: true, ..Endpoint::default() }
}
