//! Where a sandbox's ports are.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::{Method, StatusCode};
use secrecy::SecretString;
use serde::Deserialize;
use url::{Host, Url};

use super::execd::{self, Execd};
use super::server::Server;
use super::wire::RUNS_CODE_SERVER;
use crate::model::{Endpoint, Error, Result, Sandbox, Service, State, web_url};
use crate::net::join_path;

/// A convention of the vendor's images.
const CODE_SERVER_PORT: u16 = 8080;

#[derive(Clone)]
pub struct Route {
    pub url: Url,
    pub headers: Vec<(String, SecretString)>,
}

#[derive(Deserialize)]
struct Answer {
    /// It has no scheme, and may have a path.
    endpoint: String,
    headers: Option<BTreeMap<String, String>>,
}

/// The server lists no ports, but any port has an endpoint on request.
pub async fn known(server: &Arc<Server>, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
    if sandbox.state != State::Running || !sandbox.memo.contains_key(RUNS_CODE_SERVER) {
        return Ok(Vec::new());
    }
    Ok(vec![resolve(server, &sandbox.id, Service::CodeServer).await?])
}

pub async fn resolve(server: &Arc<Server>, id: &str, service: Service) -> Result<Endpoint> {
    let (port, label) = match service {
        Service::Port(port) => (port, None),
        Service::CodeServer => (CODE_SERVER_PORT, Some(Service::CODE_SERVER.to_owned())),
    };
    let Route { url, headers } = match service {
        Service::Port(_) if server.uses_proxy => through_server(server, id, port).await?,
        Service::Port(_) => route(server, id, port, false).await?,
        // The server's proxy drops cookies, which code-server's login needs, so it is the last resort.
        Service::CodeServer => match Execd::locate(server, id, false).await {
            Ok(execd) if !server.uses_proxy || execd.ping().await.is_ok() => onward(execd.route, port),
            Err(error) if !server.uses_proxy => return Err(error),
            _ => through_server(server, id, port).await?,
        },
    };
    // Without a final slash, a page's relative links would leave the port's path.
    let url = Some(join_path(&url, &[""]));
    Ok(Endpoint { port, label, url, public: headers.is_empty(), headers, ..Endpoint::default() })
}

pub async fn route(server: &Server, id: &str, port: u16, is_proxied: bool) -> Result<Route> {
    let (base, port) = (&server.api.base, port.to_string());
    let query = [("use_server_proxy", if is_proxied { "true" } else { "false" })];
    let answer: Answer = server.read(&["sandboxes", id, "endpoints", &port], &query).await?;
    let url = match is_proxied {
        // The server's own idea of its address lacks the path of any reverse proxy in front of it.
        true => join_path(base, &["sandboxes", id, "proxy", &port]),
        false => {
            direct_url(base, &answer.endpoint).ok_or(Error::Failed("its endpoint is not a URL".into()))?
        }
    };
    let headers = answer.headers.into_iter().flatten().map(|(name, value)| (name, value.into()));
    Ok(Route { url, headers: headers.collect() })
}

/// The server dials the sandbox's address, so the hop through execd is what reaches a port on its loopback.
async fn through_server(server: &Arc<Server>, id: &str, port: u16) -> Result<Route> {
    let execd = Execd::locate(server, id, true).await?;
    let mut route = onward(execd.route.clone(), port);
    // Only a server with several tenants asks for the key here, and a browser can do without it elsewhere.
    if let Some((token, header)) = server.api.token.as_ref().zip(server.api.key_header)
        && execd.http().send(&execd.keyless_request(Method::GET, &["ping"])?).await?.status
            == StatusCode::UNAUTHORIZED
    {
        route.headers.push((header.to_owned(), token.get().await?));
    }
    Ok(route)
}

/// From execd's route to that of a port behind it.
fn onward(Route { mut url, headers }: Route, port: u16) -> Route {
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
