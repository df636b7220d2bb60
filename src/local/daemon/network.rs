//! What serves one running sandbox from outside: its proxy, its broker, and the ports of this machine that it may use.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use super::broker::Broker;
use super::egress::{Egress, Internet};
use super::machine::Machine;
use crate::local::orders::PROXY_ADDRESS;
use crate::local::protocol::UserProxy;
use crate::local::{Log, Record};
use crate::model::{Network, split_port};
use crate::net::relay::{accept_each, splice};

/// Programs in a sandbox take these for its own loopback, and would never ask the proxy.
const LOOPBACK_NAMES: [&str; 2] = ["localhost", "127.0.0.1"];
/// Nothing in a sandbox may listen on a lower one.
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// Dropping it ends every connection.
pub struct Services {
    pub broker: Option<Arc<Broker>>,
    pub egress: Option<Arc<Egress>>,
    _serving: Option<AbortOnDropHandle<()>>,
    forwards: tokio::sync::Mutex<BTreeMap<u16, AbortOnDropHandle<()>>>,
    log: Log,
}

fn serve<T>(serving: impl Future<Output = T> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move { drop(serving.await) }))
}

/// For a sandbox on this machine's network. If its port has been taken meanwhile, the record gets another.
pub async fn listen_on_host(record: &mut Record) -> io::Result<Option<TcpListener>> {
    let Some(broker) = &mut record.host_broker else { return Ok(None) };
    let listener = match TcpListener::bind((*PROXY_ADDRESS.ip(), broker.port)).await {
        Ok(listener) => listener,
        Err(_) => TcpListener::bind((*PROXY_ADDRESS.ip(), 0)).await?,
    };
    broker.port = listener.local_addr()?.port();
    Ok(Some(listener))
}

impl Services {
    pub fn start(
        record: &Record,
        listener: Option<TcpListener>,
        proxy: &UserProxy,
        log: Log,
        on_refusal: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let broker = (!record.secrets.is_empty()).then(|| Arc::new(Broker::new(record, log.clone())));
        let egress = (record.network == Network::Private).then(|| {
            let egress = Egress::new(&record.allowed_hosts, proxy, Box::new(Internet), log.clone());
            Arc::new(egress.with_broker(broker.clone()).on_refusal(on_refusal))
        });
        let serving = listener.and_then(|listener| match (&egress, &broker) {
            (Some(egress), _) => Some(serve(egress.clone().serve(listener))),
            (None, broker) => Some(serve(broker.clone()?.serve(listener))),
        });
        Self { broker, egress, _serving: serving, forwards: Default::default(), log }
    }

    pub async fn allow(&self, patterns: &[String], machine: &Machine) {
        let Some(egress) = &self.egress else { return };
        egress.allow(patterns);
        let named = patterns.iter().filter_map(|pattern| split_port(pattern));
        let ports: Vec<_> =
            named.filter(|(host, _)| LOOPBACK_NAMES.contains(host)).map(|(_, port)| port).collect();
        let mut forwards = self.forwards.lock().await;
        forwards.retain(|port, _| ports.contains(port));
        for port in ports {
            if forwards.contains_key(&port) {
                continue;
            }
            match machine.listen(port).await {
                Ok(listener) => {
                    _ = forwards.insert(port, serve(accept_each(listener, move |it| forward(it, port))))
                }
                Err(error) => self.log.write(format_args!("cannot serve localhost:{port} inside: {error}")),
            }
        }
    }
}

pub fn check_loopback_port(pattern: &str) -> Result<(), String> {
    match split_port(pattern) {
        Some((host, ..FIRST_UNPRIVILEGED_PORT)) if LOOPBACK_NAMES.contains(&host) => Err(format!(
            "{pattern} cannot be served inside a sandbox; use a port from {FIRST_UNPRIVILEGED_PORT} up"
        )),
        _ => Ok(()),
    }
}

async fn forward(client: TcpStream, port: u16) {
    let loopbacks: [SocketAddr; 2] = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    if let Ok(server) = TcpStream::connect(&loopbacks[..]).await {
        let _ = server.set_nodelay(true);
        splice(client, server).await;
    }
}
