//! A request that can be sent more than once, and that knows which of its parts are secrets.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::model::{Error, Result, clean};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
/// Shorter values in a query are ids and cursors, which an error may quote.
const SHORTEST_SECRET: usize = 32;

/// Appends segments to a base URL's own path, encoding each.
pub fn join_path(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        // `url` skips these two, and the request would then be about something else.
        let kept =
            segments.iter().map(|&segment| if matches!(segment, "." | "..") { "%2E" } else { segment });
        path.pop_if_empty().extend(kept);
    }
    url
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub bearer: Option<SecretString>,
    pub headers: HeaderMap,
    pub json: Option<serde_json::Value>,
    /// Sent if there is no `json`.
    pub body: Option<Bytes>,
    pub timeout: Duration,
    /// Whether it may be sent again after it could have arrived. By default only a GET may.
    pub repeatable: bool,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        let repeatable = method == Method::GET;
        let headers = HeaderMap::new();
        let timeout = DEFAULT_TIMEOUT;
        Self { method, url, bearer: None, headers, json: None, body: None, timeout, repeatable }
    }

    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.url.query_pairs_mut().append_pair(name, &value.to_string());
        self
    }

    pub fn optional_query(self, name: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.query(name, value),
            None => self,
        }
    }

    pub fn json(self, json: serde_json::Value) -> Self {
        Self { json: Some(json), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn header(self, name: &str, value: &str) -> Result<Self> {
        self.with_header(name, value, false)
    }

    pub fn secret_header(self, name: &str, value: &SecretString) -> Result<Self> {
        self.with_header(name, value.expose_secret(), true)
    }

    fn with_header(mut self, name: &str, value: &str, is_secret: bool) -> Result<Self> {
        let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            let name = clean(name);
            return Err(Error::Invalid(format!("the header `{name}` has characters that none may have")));
        };
        value.set_sensitive(is_secret);
        self.headers.insert(header, value);
        Ok(self)
    }

    pub(super) fn build_without_body(&self, client: &Client) -> RequestBuilder {
        let builder = client.request(self.method.clone(), self.url.clone()).headers(self.headers.clone());
        let Some(token) = &self.bearer else { return builder };
        builder.bearer_auth(token.expose_secret())
    }

    pub(super) fn build(&self, client: &Client) -> RequestBuilder {
        let builder = self.build_without_body(client);
        match (&self.json, &self.body) {
            (Some(json), _) => builder.json(json),
            (None, Some(body)) => builder.body(body.clone()),
            (None, None) if self.method == Method::POST => builder.header(CONTENT_LENGTH, 0),
            (None, None) => builder,
        }
    }

    pub(super) fn host(&self) -> String {
        self.url.host_str().unwrap_or_default().to_owned()
    }

    /// A server may quote the request back in an error.
    pub(super) fn redact(&self, text: String) -> String {
        let bearer = self.bearer.iter().map(|token| token.expose_secret().to_owned());
        let headers = self.headers.values().filter(|value| value.is_sensitive());
        let headers = headers.filter_map(|value| value.to_str().ok()).map(String::from);
        let query = self.url.query_pairs().map(|(_, value)| value.into_owned());
        let secrets = bearer.chain(headers).chain(query.filter(|value| value.len() >= SHORTEST_SECRET));
        secrets.filter(|secret| !secret.is_empty()).fold(text, |text, secret| text.replace(&secret, "…"))
    }
}
