//! Exposed ports, each with a public URL.

use std::collections::BTreeSet;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use super::Vercel;
use crate::model::{Endpoint, Error, Result, Sandbox, Service};
use crate::provider::{Endpoints, unsupported};

#[async_trait]
impl Endpoints for Vercel {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Ok(self.client.look_up(&sandbox.id).await?.endpoints())
    }

    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        self.set_exposed(&sandbox.id, service, true).await?;
        let endpoint = self.find_endpoint(sandbox, service).await?;
        endpoint.ok_or_else(|| Error::Failed("Vercel accepted the port, but gave it no URL".into()))
    }

    async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        self.set_exposed(&sandbox.id, service, false).await
    }
}

impl Vercel {
    /// Vercel takes the whole list, and withdraws any port that is left out.
    async fn set_exposed(&self, name: &str, service: Service, is_exposed: bool) -> Result<()> {
        let Service::Port(port) = service else { return Err(unsupported("code-server")) };
        let endpoints = self.client.look_up(name).await?.endpoints();
        let mut ports: BTreeSet<_> = endpoints.iter().map(|endpoint| endpoint.port).collect();
        let has_changed = if is_exposed { ports.insert(port) } else { ports.remove(&port) };
        if has_changed {
            let request = self.client.sandbox_request(Method::PATCH, name).await?;
            self.client.send(&request.json(json!({ "ports": ports }))).await?;
        }
        Ok(())
    }
}
