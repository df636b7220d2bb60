//! Public tunnels to a sandbox's ports. The bridge cannot list them, so the ledger does.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::bridge::Bridge;
use crate::model::{Endpoint, Error, Result, Service, web_url};
use crate::net::Request;

/// Where the container's own server listens.
const CONTROL_PORT: u16 = 3000;
const MAX_NAME_LENGTH: usize = 63;

pub fn port_of(service: Service) -> Result<u16> {
    match service {
        Service::Port(port @ 1024..) if port != CONTROL_PORT => Ok(port),
        _ => Err(Error::Invalid(format!("a tunnel takes a port from 1024 up, other than {CONTROL_PORT}"))),
    }
}

pub fn list(bridge: &Bridge, id: &str) -> Result<Vec<Endpoint>> {
    Ok(bridge.ledger.record(id)?.tunnels.into_iter().map(|(port, url)| endpoint(port, &url)).collect())
}

/// Asking again gives the same tunnel.
pub async fn open(bridge: &Bridge, id: &str, port: u16, name: Option<&str>) -> Result<Endpoint> {
    #[derive(Deserialize)]
    struct Tunnel {
        url: String,
    }
    let mut record = bridge.ledger.record(id)?;
    let old_name = record.tunnel_names.remove(&port);
    if let Some(name) = name {
        check_name(name)?;
        if record.tunnels.contains_key(&port) && old_name.as_deref() != Some(name) {
            return Err(Error::Invalid("it has another URL; `sandbar unexpose` closes that".into()));
        }
    }
    let name = name.map(String::from).or(old_name);
    bridge.reach(id).await?;
    let request = bridge.request(Method::POST, id, &["tunnel", &port.to_string()]).await?;
    let request = Request { json: name.as_ref().map(|name| json!({ "name": name })), ..request };
    let Tunnel { url } = bridge.send(&request).await?.json()?;
    let opened = endpoint(port, &url);
    let remember = move |record: &mut super::Record| {
        record.tunnels.insert(port, url);
        record.tunnel_names.extend(name.map(|name| (port, name)));
    };
    bridge.ledger.change(id, remember).await?;
    Ok(opened)
}

/// The container must be running.
pub async fn close(bridge: &Bridge, id: &str, port: u16) -> Result<()> {
    bridge.send(&bridge.request(Method::DELETE, id, &["tunnel", &port.to_string()]).await?).await?;
    let forget = move |record: &mut super::Record| {
        record.tunnels.remove(&port);
        record.tunnel_names.remove(&port);
    };
    bridge.ledger.change(id, forget).await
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
