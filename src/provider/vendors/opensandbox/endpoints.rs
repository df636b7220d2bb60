//! Where a sandbox's ports are.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use secrecy::SecretString;
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio::time::timeout;
use url::{Host, Url};

use super::OpenSandbox;
use super::client::{Client, Routing};
use super::execd::{self, Execd};
use super::wire::RUNS_CODE_SERVER;
use crate::model::{Endpoint, Error, Result, Sandbox, Service, State, web_url};
use crate::net::join_path;
use crate::provider::Endpoints;

/// A convention of the vendor's images.
const CODE_SERVER_PORT: u16 = 8080;

#[derive(Clone)]
pub struct Route {
    pub url: Url,
    pub headers: Vec<(String, SecretString)>,
}

#[derive(Deserialize)]
struct EndpointBody {
    /// It has no scheme, and may have a path.
    endpoint: String,
    headers: Option<BTreeMap<String, String>>,
}

#[async_trait]
impl Endpoints for OpenSandbox {
    /// The server lists no ports, but any port has an endpoint on request.
    ///
    /// This runs unasked and execd logs every request, so the direct route is judged by a bare connection.
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        if sandbox.state != State::Running || !sandbox.memo.contains_key(RUNS_CODE_SERVER) {
            return Ok(Vec::new());
        }
        let client = &self.client;
        let id = &sandbox.id;
        let to_execd = match route(client, id, execd::PORT, false).await {
            direct if client.routing == Routing::Direct => direct?,
            Ok(direct) if accepts_connections(&direct.url).await => direct,
            _ => route(client, id, execd::PORT, true).await?,
        };
        Ok(vec![endpoint(Service::CodeServer, via_execd(to_execd, CODE_SERVER_PORT))])
    }

    /// The hop through execd is what reaches a port on the sandbox's loopback.
    async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        let client = &self.client;
        let id = &sandbox.id;
        let port = port_of(service);
        let route = match (client.routing, service) {
            (Routing::Direct, Service::Port(_)) => route(client, id, port, false).await?,
            (Routing::Direct, Service::CodeServer) => {
                via_execd(route(client, id, execd::PORT, false).await?, port)
            }
            (Routing::Proxy, Service::Port(_)) => return through_server(client, id, service).await.map(Some),
            // The server's proxy drops the cookies that a login needs, so it is the last resort.
            (Routing::Automatic, _) | (Routing::Proxy, Service::CodeServer) => {
                match Execd::reach_via(client, id, false).await {
                    Ok(execd) => via_execd(execd.route, port),
                    Err(direct) => {
                        return match through_server(client, id, service).await {
                            Err(Error::Invalid(_)) => Err(direct),
                            proxied => proxied.map(Some),
                        };
                    }
                }
            }
        };
        Ok(Some(endpoint(service, route)))
    }
}

async fn accepts_connections(url: &Url) -> bool {
    let Some(host) = url.host_str() else { return false };
    let Some(port) = url.port_or_known_default() else { return false };
    matches!(timeout(execd::DIRECT_TIMEOUT, TcpStream::connect(format!("{host}:{port}"))).await, Ok(Ok(_)))
}

fn port_of(service: Service) -> u16 {
    match service {
        Service::Port(port) => port,
        Service::CodeServer => CODE_SERVER_PORT,
    }
}

fn endpoint(service: Service, Route { url, headers }: Route) -> Endpoint {
    Endpoint {
        port: port_of(service),
        label: (service == Service::CodeServer).then(|| Service::CODE_SERVER.to_owned()),
        // Without a final slash, a page's relative links would leave the port's path.
        url: Some(join_path(&url, &[""])),
        public: headers.is_empty(),
        headers,
        ..Endpoint::default()
    }
}

pub async fn route(client: &Client, id: &str, port: u16, is_proxied: bool) -> Result<Route> {
    let base = &client.api.base;
    let port = port.to_string();
    let query = [("use_server_proxy", if is_proxied { "true" } else { "false" })];
    let answer: EndpointBody = client.read(&["sandboxes", id, "endpoints", &port], &query).await?;
    let url = if is_proxied {
        // The server's own idea of its address lacks the path of any reverse proxy in front of it.
        join_path(base, &["sandboxes", id, "proxy", &port])
    } else {
        direct_url(base, &answer.endpoint).ok_or(Error::Failed("its endpoint is not a URL".into()))?
    };
    let headers = answer.headers.into_iter().flatten().map(|(name, value)| (name, value.into()));
    Ok(Route { url, headers: headers.collect() })
}

async fn through_server(client: &Arc<Client>, id: &str, service: Service) -> Result<Endpoint> {
    let execd = Execd::via(client, id, true).await?;
    let mut route = via_execd(execd.route.clone(), port_of(service));
    // Only a server with several tenants asks for the key here, and a browser can do without it elsewhere.
    if let Some((token, header)) = client.api.token.as_ref().zip(client.api.key_header)
        && execd.http().send(&execd.keyless_request(Method::GET, &["ping"])?).await?.status
            == StatusCode::UNAUTHORIZED
    {
        route.headers.push((header.to_owned(), token.get().await?));
    }
    let redirect_prefix = Some(format!("/sandboxes/{id}/proxy/{}", execd::PORT));
    Ok(Endpoint { redirect_prefix, ..endpoint(service, route) })
}

/// From execd's route to that of a port behind it.
fn via_execd(Route { mut url, headers }: Route, port: u16) -> Route {
    // On Docker's bridge, execd is given as a port behind itself.
    let own_hop = format!("/proxy/{}", execd::PORT);
    if url.path() == own_hop {
        url.set_path("");
    }
    let url = if port == execd::PORT { url } else { join_path(&url, &["proxy", &port.to_string()]) };
    Route { url, headers }
}

/// A server may name its own machine in a way that works only there.
fn direct_url(base: &Url, endpoint: &str) -> Option<Url> {
    let scheme = if endpoint.contains("://") { String::new() } else { format!("{}://", base.scheme()) };
    let mut url = web_url(&format!("{scheme}{endpoint}"))?;
    if url.host() == Some(Host::Domain("host.docker.internal")) || (is_local(&url) && !is_local(base)) {
        url.set_host(base.host_str()).ok()?;
    }
    Some(url)
}

fn is_local(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(address) => address.is_loopback() || address.is_unspecified(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_direct_endpoint_is_made_reachable_from_here() {
        let cases = [
            ("https://api.example/v1", "127.0.0.1:4000/proxy/80", "https://api.example:4000/proxy/80"),
            ("http://api.example:8080/v1", "host.docker.internal:4000", "http://api.example:4000/"),
            ("https://api.example/v1", "gateway.example/a:b/80", "https://gateway.example/a:b/80"),
            ("http://api.example/v1", "host.docker.internal.example", "http://host.docker.internal.example/"),
            ("http://localhost:8080/v1", "127.0.0.1:4000", "http://127.0.0.1:4000/"),
        ];
        for (base, endpoint, expected) in cases {
            assert_eq!(direct_url(&base.parse().unwrap(), endpoint).unwrap().as_str(), expected);
        }
        assert_eq!(direct_url(&"http://api.example".parse().unwrap(), "file:///etc/passwd"), None);
    }
}
