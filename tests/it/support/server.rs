//! A double's HTTP server on loopback. It records its traffic, and answers wrongly on request.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, Version};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{Relay, runtime, tls};

const MAX_RECORDED_BYTES: u64 = 1 << 20;

pub struct Server {
    /// Such as `http://127.0.0.1:4242`. It leads through `relay`.
    pub url: String,
    pub relay: Relay,
    shared: Arc<Shared>,
    _serving: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    exchanges: Mutex<Vec<Exchange>>,
    rules: Mutex<Vec<Rule>>,
}

/// A body that is streamed or large is recorded as empty.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub method: Method,
    pub uri: Uri,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub status: StatusCode,
    pub response_headers: HeaderMap,
    pub response_body: Bytes,
}

#[derive(Clone)]
pub enum Fault {
    /// Instead of the double's own answer, with headers and a body.
    Answer(u16, Vec<(&'static str, String)>, String),
    /// The request takes effect, and its answer breaks off.
    CutBody,
    Hang,
}

impl Fault {
    pub fn json(status: u16, body: serde_json::Value) -> Self {
        Self::Answer(status, Vec::new(), body.to_string())
    }
}

struct Rule {
    matches: Box<dyn Fn(&Request) -> bool + Send>,
    times: usize,
    fault: Fault,
}

impl Server {
    pub fn start(router: Router) -> Self {
        Self::knowing_its_url(|_| router)
    }

    pub fn knowing_its_url(router: impl FnOnce(&str) -> Router) -> Self {
        let (_inside, listener) = (runtime().enter(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        listener.set_nonblocking(true).unwrap();
        let (relay, shared) = (Relay::to(listener.local_addr().unwrap()), Arc::<Shared>::default());
        let is_secure = tls::is_wanted();
        let url = format!("{}://{}", if is_secure { "https" } else { "http" }, relay.address);
        let router = router(&url).layer(from_fn_with_state(shared.clone(), observe));
        let listener =
            tokio::net::TcpListener::from_std(listener).unwrap().tap_io(|it| _ = it.set_nodelay(true));
        let serving = tokio::spawn(async move {
            if is_secure {
                tls::serve(listener, router).await
            } else {
                axum::serve(listener, router).await.unwrap()
            }
        });
        Self { url, relay, shared, _serving: AbortOnDropHandle::new(serving) }
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        self.shared.exchanges.lock().clone()
    }

    /// How many requests have had `part` in their path or query.
    pub fn count(&self, method: Method, part: &str) -> usize {
        let exchanges = self.shared.exchanges.lock();
        exchanges.iter().filter(|it| it.method == method && it.uri.to_string().contains(part)).count()
    }

    pub fn fail(&self, matches: impl Fn(&Request) -> bool + Send + 'static, times: usize, fault: Fault) {
        self.shared.rules.lock().push(Rule { matches: Box::new(matches), times, fault });
    }

    pub fn fail_all(&self, fault: Fault) {
        self.recover();
        self.fail(|_| true, usize::MAX, fault);
    }

    pub fn recover(&self) {
        self.shared.rules.lock().clear();
    }
}

async fn observe(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let fault =
        shared.rules.lock().iter_mut().find(|rule| rule.times > 0 && (rule.matches)(&request)).map(|rule| {
            rule.times -= 1;
            rule.fault.clone()
        });
    let (parts, body) = request.into_parts();
    let (method, uri, headers) = (parts.method.clone(), parts.uri.clone(), parts.headers.clone());
    let version = parts.version;
    let (body, onward) = record(body).await;
    let request = Request::from_parts(parts, onward);
    let response = match fault {
        None => next.run(request).await,
        Some(Fault::Answer(status, headers, body)) => {
            let status = StatusCode::from_u16(status).unwrap();
            (status, axum::response::AppendHeaders(headers), body).into_response()
        }
        Some(Fault::CutBody) => {
            next.run(request).await;
            let pieces = futures_util::stream::iter([Ok("{\"it"), Err(std::io::Error::other("cut"))]);
            Body::from_stream(pieces.then(|piece| async { (tokio::task::yield_now().await, piece).1 }))
                .into_response()
        }
        Some(Fault::Hang) => std::future::pending().await,
    };
    let (parts, response_body) = response.into_parts();
    let (response_body, onward) = record(response_body).await;
    let (status, response_headers) = (parts.status, parts.headers.clone());
    shared.exchanges.lock().push(Exchange {
        method,
        uri,
        version,
        headers,
        body,
        status,
        response_headers,
        response_body,
    });
    Response::from_parts(parts, onward)
}

async fn record(body: Body) -> (Bytes, Body) {
    if body.size_hint().exact().is_none_or(|length| length == 0 || length > MAX_RECORDED_BYTES) {
        return (Bytes::new(), body);
    }
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    (bytes.clone(), bytes.into())
}
