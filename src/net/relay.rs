//! What our own servers are made of: accepting connections, serving HTTP on one, and passing messages on.

use std::convert::Infallible;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Body;
use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::Duplex;

/// Per listener. One more is closed at once.
const MAX_CONNECTIONS: usize = 512;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const SPLICE_BYTES: usize = 64 * 1024;
const HOP_BY_HOP: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];

pub struct Reply {
    pub response: Response<Body>,
    /// What the client talks to afterwards, if the connection stops being HTTP.
    pub switch_to: Option<Box<dyn Duplex>>,
}

impl Reply {
    pub fn error(status: StatusCode, reason: &str) -> Self {
        let mut response = Response::new(Body::from(format!("sandbar: {reason}\n")));
        *response.status_mut() = status;
        let plain_text = HeaderValue::from_static("text/plain; charset=utf-8");
        response.headers_mut().insert(header::CONTENT_TYPE, plain_text);
        Self { response, switch_to: None }
    }

    /// A server's answer, made fit to pass on.
    pub async fn passing_on(mut response: Response<Body>) -> Self {
        drop_hop_by_hop(response.headers_mut());
        *response.version_mut() = hyper::Version::HTTP_11;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Self { response, switch_to: None };
        }
        match hyper::upgrade::on(&mut response).await {
            Ok(server) => Self { response, switch_to: Some(Box::new(TokioIo::new(server))) },
            Err(_) => Self::error(StatusCode::BAD_GATEWAY, "the server broke off an upgrade"),
        }
    }
}

/// Dropping this ends every connection too.
pub async fn accept_each<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F) -> Infallible
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        if connections.len() < MAX_CONNECTIONS {
            let _ = stream.set_nodelay(true);
            connections.spawn(serve(stream));
        }
    }
}

/// Returns when the connection ends, whatever it has become by then.
pub async fn serve_http<F>(client: TcpStream, answer: impl Fn(Request<Incoming>) -> F)
where
    F: Future<Output = Reply>,
{
    let switch = Mutex::new(None);
    let service = service_fn(|mut request| {
        let upgrade = hyper::upgrade::on(&mut request);
        let switch = &switch;
        let reply = answer(request);
        async move {
            let Reply { response, switch_to } = reply.await;
            *switch.lock() = switch_to.map(|server| (upgrade, server));
            Ok::<_, Infallible>(response)
        }
    });
    let _ = http1::Builder::new().serve_connection(TokioIo::new(client), service).with_upgrades().await;
    if let Some((upgrade, server)) = switch.into_inner()
        && let Ok(client) = upgrade.await
    {
        splice(TokioIo::new(client), server).await;
    }
}

/// Either side may finish sending and go on receiving.
pub async fn splice(mut one: impl Duplex, mut other: impl Duplex) {
    let _ = copy_bidirectional_with_sizes(&mut one, &mut other, SPLICE_BYTES, SPLICE_BYTES).await;
}

/// Takes out what concerns one connection only. An upgrade is kept, since both connections switch.
pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named: Vec<_> = lists.flat_map(|list| list.split(',')).map(|it| it.trim().to_lowercase()).collect();
    let upgrade = headers.get(header::UPGRADE).filter(|_| named.iter().any(|it| it == "upgrade")).cloned();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    if let Some(protocol) = upgrade {
        headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(header::UPGRADE, protocol);
    }
}
