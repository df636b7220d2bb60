//! Public tunnels to a sandbox's ports. The bridge cannot list them, so the store does.

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Cloudflare;
use super::client::Client;
use super::store::Record;
use crate::model::{Endpoint, Error, Result, Sandbox, Service, web_url};
use crate::net::Request;
use crate::provider::Endpoints;

/// Where the container's own server listens.
const CONTROL_PORT: u16 = 3000;
const MAX_NAME_LENGTH: usize = 63;

#[async_trait]
impl Endpoints for Cloudflare {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        let tunnels = self.client.store.record(&sandbox.id)?.tunnels;
        Ok(tunnels.into_iter().map(|(port, url)| endpoint(port, &url)).collect())
    }

    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        self.client.open_tunnel(&sandbox.id, port_of(service)?, None).await
    }

    async fn expose_as(&self, sandbox: &Sandbox, service: Service, name: &str) -> Result<Endpoint> {
        self.client.open_tunnel(&sandbox.id, port_of(service)?, Some(name)).await
    }

    async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        let port = port_of(service)?;
        self.client.ensure_running(&sandbox.id).await?;
        self.client.close_tunnel(&sandbox.id, port).await
    }
}

impl Client {
    /// Asking again gives the same tunnel.
    async fn open_tunnel(&self, id: &str, port: u16, name: Option<&str>) -> Result<Endpoint> {
        #[derive(Deserialize)]
        struct Tunnel {
            url: String,
        }
        let mut record = self.store.record(id)?;
        let old_name = record.tunnel_names.remove(&port);
        if let Some(name) = name {
            check_name(name)?;
            if record.tunnels.contains_key(&port) && old_name.as_deref() != Some(name) {
                return Err(Error::Invalid("it has another URL; `sandbar unexpose` closes that".into()));
            }
        }
        let name = name.map(String::from).or(old_name);
        self.ensure_running(id).await?;
        let request = self.request(Method::POST, id, &["tunnel", &port.to_string()]).await?;
        let request = Request { json: name.as_ref().map(|name| json!({ "name": name })), ..request };
        let Tunnel { url } = self.send(&request).await?.json()?;
        let opened = endpoint(port, &url);
        let remember = move |record: &mut Record| {
            record.tunnels.insert(port, url);
            record.tunnel_names.extend(name.map(|name| (port, name)));
        };
        self.store.change(id, remember).await?;
        Ok(opened)
    }

    /// The container must be running.
    pub async fn close_tunnel(&self, id: &str, port: u16) -> Result<()> {
        self.send(&self.request(Method::DELETE, id, &["tunnel", &port.to_string()]).await?).await?;
        let forget = move |record: &mut Record| {
            record.tunnels.remove(&port);
            record.tunnel_names.remove(&port);
        };
        self.store.change(id, forget).await
    }
}

fn port_of(service: Service) -> Result<u16> {
    match service {
        Service::Port(port @ 1024..) if port != CONTROL_PORT => Ok(port),
        _ => Err(Error::Invalid(format!("a tunnel takes a port from 1024 up, other than {CONTROL_PORT}"))),
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_label = (1..=MAX_NAME_LENGTH).contains(&name.len())
        && name.chars().all(|character| matches!(character, 'a'..='z' | '0'..='9' | '-'))
        && name.trim_matches('-') == name;
    if is_label {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "a tunnel's name has up to {MAX_NAME_LENGTH} small letters and digits, with hyphens only inside"
    )))
}

fn endpoint(port: u16, url: &str) -> Endpoint {
    Endpoint { port, url: web_url(url), public: true, ..Endpoint::default() }
}
