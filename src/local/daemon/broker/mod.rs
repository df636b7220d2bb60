//! Adds a key to a sandbox's requests for that key's one address, so that the sandbox never holds it.
//!
//! A request for `/NAME/REST` goes to `REST` below the URL of the secret `NAME`.

mod mask;

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Response, StatusCode, Uri};
use parking_lot::Mutex;
use reqwest::Body;
use tokio::net::TcpListener;

pub use self::mask::Mask;
use crate::local::protocol::Keys;
use crate::local::{Log, Record};
use crate::model::{ApiKey, Error};
use crate::net::relay::{Reply, accept_each, drop_hop_by_hop, serve_http};
use crate::net::{Http, Request, upstream_url};

/// Each could send the key elsewhere, or bring back an answer in which it cannot be found.
const DROPPED_HEADERS: [&str; 14] = [
    "authorization",
    "x-api-key",
    "host",
    "connection",
    "upgrade",
    "range",
    "if-range",
    "accept-charset",
    "forwarded",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-original-url",
    "x-rewrite-url",
    "x-http-method-override",
];

type Refusal = (StatusCode, String);

pub struct Broker {
    granted: Vec<String>,
    /// Comes before a secret's name in a path.
    prefix: String,
    sandbox: String,
    state: Mutex<State>,
    log: Log,
}

#[derive(Default)]
struct State {
    keys: Vec<ApiKey>,
    http: Arc<Http>,
    /// As JSON. While they stay the same, so do the open connections.
    http_settings: String,
}

impl Broker {
    pub fn new(record: &Record, log: Log) -> Self {
        Self {
            granted: record.secrets.iter().map(|secret| secret.name.clone()).collect(),
            prefix: record.host_broker.as_ref().map_or("/".into(), |it| format!("/{}/", it.token)),
            sandbox: record.name.clone(),
            state: Mutex::default(),
            log,
        }
    }

    pub fn set_keys(&self, Keys { keys, http }: Keys) {
        let mut state = self.state.lock();
        let settings = serde_json::to_string(&http).unwrap_or_default();
        if state.http_settings != settings {
            state.http = Arc::new(Http::from(http).without_redirects());
            state.http_settings = settings;
        }
        for key in keys.into_iter().filter(|key| self.granted.contains(&key.usage.name)) {
            let http = state.http.clone();
            let url = key.usage.url.clone();
            tokio::spawn(async move { http.prepare_relay(&url).await });
            state.keys.retain(|old| old.usage.name != key.usage.name);
            state.keys.push(key);
        }
    }

    pub fn missing_keys(&self) -> Vec<String> {
        let state = self.state.lock();
        let is_missing = |name: &&String| !state.keys.iter().any(|key| key.usage.name == **name);
        self.granted.iter().filter(is_missing).cloned().collect()
    }

    /// For a sandbox that has no proxy.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> Infallible {
        let serve = move |client| {
            let broker = self.clone();
            async move { serve_http(client, |request| broker.answer(request)).await }
        };
        accept_each(listener, serve).await
    }

    /// The log gets no query, header or body.
    pub async fn answer(&self, request: hyper::Request<Incoming>) -> Reply {
        let rest = request.uri().path().strip_prefix(&self.prefix).unwrap_or_default();
        let (name, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if !self.granted.iter().any(|granted| granted == name) {
            return Reply::error(StatusCode::NOT_FOUND, "this sandbox has no secret at that address");
        }
        let name = name.to_owned();
        let path = if path.is_empty() { "/" } else { path }.to_owned();
        let about = format!("{name}: {} {path}", request.method());
        match self.forward(request, &name, &path).await {
            Ok(response) => {
                self.log.write(format_args!("{about} {}", response.status().as_u16()));
                Reply::passing_on(response).await
            }
            Err((status, reason)) => {
                self.log.write(format_args!("{about} {}: {reason}", status.as_u16()));
                Reply::error(status, &reason)
            }
        }
    }

    async fn forward(
        &self,
        request: hyper::Request<Incoming>,
        name: &str,
        path: &str,
    ) -> Result<Response<Body>, Refusal> {
        let remedy = format!("`sandbar settings local/{} apply` reads it again", self.sandbox);
        let (key, http) = {
            let state = self.state.lock();
            (state.keys.iter().find(|key| key.usage.name == name).cloned(), state.http.clone())
        };
        let key =
            key.ok_or((StatusCode::UNAUTHORIZED, format!("the {name} key could not be read; {remedy}")))?;
        let (parts, body) = request.into_parts();
        let outgoing =
            with_key(parts, path, &key).map_err(|error| (StatusCode::FORBIDDEN, error.to_string()))?;
        let failure = |reason: String| (StatusCode::BAD_GATEWAY, reason.replace(&key.value, "…"));
        let response = http.relay(&outgoing, body).await.map_err(|error| failure(error.to_string()))?;
        let is_encoded =
            response.headers().get_all(header::CONTENT_ENCODING).iter().any(|it| it != "identity");
        match response.status() {
            // Such an answer often quotes the two ends of the key.
            StatusCode::UNAUTHORIZED => Err((
                StatusCode::UNAUTHORIZED,
                format!("{} rejected the {name} key; {remedy}", key.usage.host()),
            )),
            status if is_encoded || status.is_informational() => {
                Err(failure("the answer is in a form that cannot be searched for the key".into()))
            }
            _ => Ok(masked(response, Mask::new(&key.value))),
        }
    }
}

fn with_key(mut parts: hyper::http::request::Parts, path: &str, key: &ApiKey) -> Result<Request, Error> {
    if !key.usage.allows_path(path) || matches!(parts.method, Method::TRACE | Method::CONNECT) {
        return Err(Error::Invalid(format!("the {} key is not for that request", key.usage.name)));
    }
    let query = parts.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let target = Uri::try_from(format!("{path}{query}")).map_err(|it| Error::Invalid(it.to_string()))?;
    let mut request = Request::new(parts.method, upstream_url(&key.usage.url, &target)?);
    drop_hop_by_hop(&mut parts.headers);
    for name in DROPPED_HEADERS {
        parts.headers.remove(name);
    }
    parts.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    request.headers = parts.headers;
    request.secret_header(&key.usage.header, &key.usage.header_value(&key.value).into())
}

fn masked(response: Response<Body>, mask: Mask) -> Response<Body> {
    let (parts, body) = response.into_parts();
    let headers = masked_headers(&parts.headers, &mask);
    let pieces = stream::unfold(Some((body.into_data_stream(), mask)), async |state| {
        let (mut body, mut mask) = state?;
        Some(match body.next().await {
            Some(Ok(piece)) => (Ok(mask.pass(&piece)), Some((body, mask))),
            Some(Err(error)) => (Err(error), None),
            None => (Ok(mask.finish()), None),
        })
    });
    // A new one, as the old one carries the server's own words for its status.
    let mut response = Response::new(Body::wrap_stream(pieces));
    *response.status_mut() = parts.status;
    *response.headers_mut() = headers;
    response
}

fn masked_headers(headers: &HeaderMap, mask: &Mask) -> HeaderMap {
    let cover = |(name, value): (&header::HeaderName, &HeaderValue)| {
        let mut bytes = value.as_bytes().to_vec();
        mask.cover(&mut bytes);
        Some((name.clone(), HeaderValue::from_bytes(&bytes).ok()?))
    };
    headers.iter().filter_map(cover).collect()
}
