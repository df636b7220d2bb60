//! A private network's way out: an HTTP and CONNECT proxy that reaches public addresses, and private ones that are named with their port.
//!
//! The init makes the listening socket inside the sandbox, and the daemon serves it from outside.

mod rules;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::select_ok;
use hyper::body::Incoming;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Body;
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use url::Host;

use super::broker::Broker;
use crate::local::Log;
use crate::local::orders::PROXY_ADDRESS;
use crate::local::protocol::UserProxy;
use crate::model::host_pattern;
use crate::net::relay::{Reply, accept_each, drop_hop_by_hop, serve_http};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long each address has before the next is tried as well, since one family is often broken.
const HEAD_START: Duration = Duration::from_millis(300);

/// Any more are only logged.
const MAX_REFUSED_HOSTS: usize = 50;

/// The network beyond the proxy.
#[async_trait]
pub trait Outside: Send + Sync {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream>;
}

pub struct Internet;

#[async_trait]
impl Outside for Internet {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

enum Failure {
    Refused(String),
    Unreachable(String),
}

fn unreachable(error: impl ToString) -> Failure {
    Failure::Unreachable(error.to_string())
}

pub struct Egress {
    allowed_hosts: Mutex<Vec<String>>,
    refused_hosts: Mutex<Vec<String>>,
    on_refusal: Box<dyn Fn() + Send + Sync>,
    broker: Option<Arc<Broker>>,
    parents: Matcher,
    outside: Box<dyn Outside>,
    log: Log,
}

impl Egress {
    pub fn new(allowed_hosts: &[String], proxy: &UserProxy, outside: Box<dyn Outside>, log: Log) -> Self {
        let parents = Matcher::builder().http(&proxy.http).https(&proxy.https).no(&proxy.except).build();
        Self {
            allowed_hosts: allowed_hosts.to_vec().into(),
            refused_hosts: Mutex::default(),
            on_refusal: Box::new(|| {}),
            broker: None,
            parents,
            outside,
            log,
        }
    }

    /// It gets the requests that are for this address itself.
    pub fn with_broker(self, broker: Option<Arc<Broker>>) -> Self {
        Self { broker, ..self }
    }

    /// Called when [`Self::refused_hosts`] has grown.
    pub fn on_refusal(self, on_refusal: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_refusal: Box::new(on_refusal), ..self }
    }

    pub fn allow(&self, patterns: &[String]) {
        *self.allowed_hosts.lock() = patterns.to_vec();
        self.refused_hosts
            .lock()
            .retain(|host| !Host::parse(host).is_ok_and(|it| rules::is_allowed(&it, patterns)));
    }

    /// Only public ones, since a sandbox must not get to suggest a way into this machine's network.
    pub fn refused_hosts(&self) -> Vec<String> {
        self.refused_hosts.lock().clone()
    }

    fn note_refusal(&self, host: &Host) {
        let Ok(name) = host_pattern(&host.to_string()) else { return };
        let mut refused = self.refused_hosts.lock();
        if rules::looks_public(host)
            && !name.contains('*')
            && refused.len() < MAX_REFUSED_HOSTS
            && !refused.contains(&name)
        {
            refused.push(name);
            (self.on_refusal)();
        }
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> Infallible {
        let serve = move |client| {
            let egress = self.clone();
            async move { serve_http(client, |request| egress.answer(request)).await }
        };
        accept_each(listener, serve).await
    }

    /// The log gets the host and port alone, since a URL may hold a secret.
    async fn answer(&self, request: Request<Incoming>) -> Reply {
        let is_for_us = request.uri().authority().is_none_or(|it| *it == PROXY_ADDRESS.to_string());
        if let Some(broker) = self.broker.as_ref().filter(|_| is_for_us) {
            return broker.answer(request).await;
        }
        let Some((host, port)) = destination(&request) else {
            return Reply::error(StatusCode::BAD_REQUEST, "this proxy takes CONNECT, or a whole http:// URL");
        };
        let (status, message) = match self.forward(request, &host, port).await {
            Ok(reply) => return reply,
            Err(Failure::Refused(why)) => (StatusCode::FORBIDDEN, format!("refused {host}:{port}: {why}")),
            Err(Failure::Unreachable(why)) => {
                (StatusCode::BAD_GATEWAY, format!("cannot reach {host}:{port}: {why}"))
            }
        };
        self.log.write(&message);
        Reply::error(status, &message)
    }

    async fn forward(&self, request: Request<Incoming>, host: &Host, port: u16) -> Result<Reply, Failure> {
        let is_tunnel = request.method() == Method::CONNECT;
        // Whoever comes next gets the host as it was checked, not as it was spelt.
        let authority = if is_tunnel || port != 80 { format!("{host}:{port}") } else { host.to_string() };
        let origin = format!("{}://{authority}", if is_tunnel { "https" } else { "http" });
        let is_named = rules::is_named_exactly(host, port, &self.allowed_hosts.lock());
        // The user's proxy would take a private address for one in its own network.
        let parent = self.parents.intercept(&origin.parse().map_err(unreachable)?);
        let parent = parent.filter(|_| rules::looks_public(host) || !is_named);
        let connected = timeout(CONNECT_TIMEOUT, self.connect(host, port, is_named, parent.as_ref())).await;
        let server = connected.map_err(|_| unreachable("it does not answer"))??;

        let (mut parts, body) = request.into_parts();
        let path = parts.uri.path_and_query().map_or("/", |path| path.as_str());
        let target = match (is_tunnel, &parent) {
            (true, None) => return Ok(tunnel_to(server)),
            (true, Some(_)) => authority.clone(),
            (false, Some(_)) => format!("{origin}{path}"),
            (false, None) => path.to_owned(),
        };
        parts.uri = target.parse().map_err(unreachable)?;
        drop_hop_by_hop(&mut parts.headers);
        parts.headers.insert(HOST, HeaderValue::try_from(authority).map_err(unreachable)?);
        if let Some(credentials) = parent.as_ref().and_then(Intercept::basic_auth) {
            parts.headers.insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        let response = exchange(server, Request::from_parts(parts, body)).await.map_err(unreachable)?;
        let status = response.status();
        if is_tunnel && status.is_success() {
            return Ok(tunnel_to(TokioIo::new(hyper::upgrade::on(response).await.map_err(unreachable)?)));
        }
        if is_tunnel || (parent.is_some() && status == StatusCode::PROXY_AUTHENTICATION_REQUIRED) {
            return Err(unreachable(format_args!("your proxy answered {status}")));
        }
        Ok(Reply::passing_on(response).await)
    }

    /// To an address that was checked, or else to the user's own proxy.
    async fn connect(
        &self,
        host: &Host,
        port: u16,
        is_named: bool,
        parent: Option<&Intercept>,
    ) -> Result<TcpStream, Failure> {
        // This comes first, because even a question to a resolver carries data out.
        if !is_named && !rules::is_allowed(host, &self.allowed_hosts.lock()) {
            self.note_refusal(host);
            return Err(Failure::Refused("it is not among the allowed hosts".into()));
        }
        if !is_named && matches!(host, Host::Domain(name) if !rules::is_public_name(name)) {
            return Err(Failure::Refused("it is not a public name".into()));
        }
        let addresses = self.resolve(host).await;
        let is_refused =
            |it: IpAddr| if is_named { rules::is_metadata_service(it) } else { !rules::is_public(it) };
        if let Some(address) = addresses.iter().flatten().find(|&&address| is_refused(address)) {
            return Err(Failure::Refused(format!("{address} is not a public address")));
        }
        // Behind a proxy, names often resolve nowhere else.
        if let Some(parent) = parent {
            let connected = self.connect_to_parent(parent.uri()).await;
            return connected.map_err(|error| unreachable(format_args!("your proxy: {error}")));
        }
        let server = self.connect_to_any(addresses.map_err(unreachable)?, port).await.map_err(unreachable)?;
        match (server.local_addr(), server.peer_addr()) {
            (Ok(ours), Ok(theirs))
                if !is_named && rules::is_public(theirs.ip()) && ours.ip() == theirs.ip() =>
            {
                Err(Failure::Refused("it is this machine".into()))
            }
            _ => Ok(server),
        }
    }

    async fn connect_to_parent(&self, parent: &Uri) -> io::Result<TcpStream> {
        if parent.scheme_str() != Some("http") {
            return Err(io::Error::other("only an http:// proxy can be chained to"));
        }
        let host = Host::parse(parent.host().unwrap_or_default()).map_err(io::Error::other)?;
        self.connect_to_any(self.resolve(&host).await?, parent.port_u16().unwrap_or(80)).await
    }

    async fn resolve(&self, host: &Host) -> io::Result<Vec<IpAddr>> {
        match *host {
            Host::Domain(ref name) => self.outside.resolve(name).await,
            Host::Ipv4(address) => Ok(vec![address.into()]),
            Host::Ipv6(address) => Ok(vec![address.into()]),
        }
    }

    async fn connect_to_any(&self, addresses: Vec<IpAddr>, port: u16) -> io::Result<TcpStream> {
        if addresses.is_empty() {
            return Err(io::Error::other("it has no address"));
        }
        let attempts = addresses.into_iter().zip(0..).map(|(address, place)| {
            Box::pin(async move {
                sleep(HEAD_START * place).await;
                self.outside.connect((address, port).into()).await
            })
        });
        Ok(select_ok(attempts).await?.0)
    }
}

fn destination(request: &Request<Incoming>) -> Option<(Host, u16)> {
    let uri = request.uri();
    let port = match uri.scheme_str() {
        None if request.method() == Method::CONNECT => uri.port_u16()?,
        Some("http") => uri.port_u16().unwrap_or(80),
        _ => return None,
    };
    Some((Host::parse(uri.host()?).ok()?, port))
}

fn tunnel_to(server: impl crate::net::Duplex) -> Reply {
    Reply { response: Response::new(Body::default()), switch_to: Some(Box::new(server)) }
}

/// The connection ends with the response's body, or when the caller gives up.
async fn exchange(server: TcpStream, request: Request<Incoming>) -> hyper::Result<Response<Body>> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(server)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender.send_request(request).await?.map(Body::wrap))
}
