//! A sandbox's port, served on this machine's loopback.

use std::convert::Infallible;
use std::fmt;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::Incoming;
use secrecy::SecretString;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::fleet::Account;
use crate::model::{Endpoint, Error, Result, Sandbox, Service, Unavailable};
use crate::net::relay::{Reply, accept_each, serve_http, splice};
use crate::net::{Http, own_origin};

/// A page that reconnects by itself must not wake a sandbox, so its state is looked up again this often.
const STATE_LIFETIME: Duration = Duration::from_secs(2);
/// Signed URLs and tokens expire.
const ENDPOINT_LIFETIME: Duration = Duration::from_secs(60);

/// `[LOCAL:]PORT` or `[LOCAL:]code-server`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    /// 0 is any free port. Without one, the sandbox's own number is tried first.
    pub local: Option<u16>,
    pub service: Service,
}

impl Mapping {
    pub const CODE_SERVER: Self = Self { local: None, service: Service::CodeServer };
}

impl FromStr for Mapping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((local, service)) = text.split_once(':') else {
            return Ok(Self { local: None, service: text.parse()? });
        };
        let local = local.trim().parse().map_err(|_| "expected a local port up to 65535 before the colon")?;
        Ok(Self { local: Some(local), service: service.parse()? })
    }
}

/// Where a forward is served.
#[derive(Clone, Debug)]
pub struct Served {
    pub service: Service,
    pub address: SocketAddr,
    /// Whether it carries any TCP, rather than HTTP and WebSocket only.
    pub is_raw: bool,
    /// For the page's own login form.
    pub password: Option<SecretString>,
}

impl fmt::Display for Served {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "http://{}", self.address)
    }
}

pub struct Forward {
    pub served: Served,
    listener: TcpListener,
    target: Target,
}

struct Target {
    account: Arc<Account>,
    http: Http,
    service: Service,
    port: u16,
    sandbox: Mutex<(Instant, Sandbox)>,
    endpoint: Mutex<Option<(Instant, Endpoint)>>,
}

impl Forward {
    pub fn check(sandbox: &Sandbox) -> Result<(), Unavailable> {
        sandbox.check_usable(sandbox.capabilities.tunnel || sandbox.capabilities.endpoints)
    }

    /// It makes nothing public: without a tunnel, the port must have an endpoint already.
    pub async fn open(account: Arc<Account>, sandbox: Sandbox, mapping: Mapping) -> Result<Self> {
        Self::check(&sandbox)?;
        let Mapping { local, service } = mapping;
        let is_raw = sandbox.capabilities.tunnel;
        let (port, endpoint) = match service {
            Service::Port(port) if is_raw => (port, None),
            _ => account.endpoint(&sandbox, service).await.map(|it| (it.port, Some(it)))?,
        };
        if !is_raw && endpoint.as_ref().is_some_and(|endpoint| endpoint.url.is_none()) {
            return Err(Error::Invalid(format!("{service} has no URL")));
        }
        let listener = match local {
            Some(local) => listen(local).await?,
            // It may share this machine's network, where the forward would take the port and lead to itself.
            None if sandbox.caution.is_some() => listen(0).await?,
            None => match listen(port).await {
                Ok(listener) => listener,
                Err(_) => listen(0).await?,
            },
        };
        let password = endpoint.as_ref().and_then(|endpoint| endpoint.password.clone());
        let target = Target {
            http: account.http.without_redirects(),
            account,
            service,
            port,
            sandbox: Mutex::new((Instant::now(), sandbox)),
            endpoint: Mutex::new(endpoint.map(|endpoint| (Instant::now(), endpoint))),
        };
        let served = Served { service, address: listener.local_addr()?, is_raw, password };
        Ok(Self { served, listener, target })
    }

    /// Serves until it is dropped. `report` is told why a connection or a request failed.
    pub async fn serve(self, report: impl Fn(Error) + Clone + Send + Sync + 'static) -> Infallible {
        let target = Arc::new(self.target);
        let is_raw = self.served.is_raw;
        let serve = move |client| {
            let target = target.clone();
            let report = report.clone();
            async move {
                if is_raw {
                    target.tunnel(client).await.unwrap_or_else(report)
                } else {
                    serve_http(client, |request| target.answer(request, &report)).await
                }
            }
        };
        accept_each(self.listener, serve).await
    }
}

async fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            Error::Invalid(format!("port {port} is taken on this machine; 0 picks a free one"))
        }
        _ => Error::Failed(format!("cannot listen on 127.0.0.1:{port}: {error}")),
    })
}

impl Target {
    async fn running_sandbox(&self) -> Result<Sandbox> {
        let mut known = self.sandbox.lock().await;
        if known.0.elapsed() > STATE_LIFETIME || Forward::check(&known.1).is_err() {
            let fresh = self.account.provider.get(&known.1.id).await?.cleaned();
            *known = (Instant::now(), fresh);
        }
        Forward::check(&known.1)?;
        Ok(known.1.clone())
    }

    async fn fresh_endpoint(&self) -> Result<Endpoint> {
        let sandbox = self.running_sandbox().await?;
        let mut known = self.endpoint.lock().await;
        if let Some((_, endpoint)) = known.as_ref().filter(|known| known.0.elapsed() < ENDPOINT_LIFETIME) {
            return Ok(endpoint.clone());
        }
        let endpoint = self.account.endpoint(&sandbox, self.service).await?;
        *known = Some((Instant::now(), endpoint.clone()));
        Ok(endpoint)
    }

    async fn tunnel(&self, client: TcpStream) -> Result<()> {
        let sandbox = self.running_sandbox().await?;
        splice(client, self.account.provider.tunnel(&sandbox, self.port).await?).await;
        Ok(())
    }

    async fn answer(&self, request: hyper::Request<Incoming>, report: &impl Fn(Error)) -> Reply {
        let origin = match own_origin(request.headers()) {
            Ok(origin) => origin,
            Err(reason) => {
                report(Error::Invalid(format!("refused a request: {reason}")));
                return Reply::error(StatusCode::FORBIDDEN, reason);
            }
        };
        let passed = async { self.http.pass_on(request, &origin, &self.fresh_endpoint().await?).await };
        passed.await.unwrap_or_else(|error| {
            let reply = Reply::error(StatusCode::BAD_GATEWAY, &error.to_string());
            report(error);
            reply
        })
    }
}
