//! Timeouts, size limits, retries and redaction for every request that sandbar makes.

use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, StatusCode, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::Url;

use crate::model::{Error, Result, clean};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_RESPONSE_BYTES: usize = 16 << 20;
const MAX_REDIRECTS: usize = 5;
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
/// A longer wait is the caller's to schedule.
const MAX_INLINE_WAIT: Duration = Duration::from_secs(3);
const MAX_RETRY_AFTER_SECONDS: u64 = 3600;
const MAX_QUOTED_CHARACTERS: usize = 160;

/// Appends segments to a base URL's own path, encoding each.
pub fn join_path(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub bearer: Option<SecretString>,
    pub json: Option<serde_json::Value>,
    pub timeout: Duration,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, bearer: None, json: None, timeout: DEFAULT_TIMEOUT }
    }

    pub(super) fn build(&self, client: &Client) -> RequestBuilder {
        let mut builder = client.request(self.method.clone(), self.url.clone());
        if let Some(token) = &self.bearer {
            builder = builder.bearer_auth(token.expose_secret());
        }
        match &self.json {
            Some(json) => builder.json(json),
            None if self.method == Method::POST => builder.header(reqwest::header::CONTENT_LENGTH, 0),
            None => builder,
        }
    }

    /// Only a read may be repeated after it could have arrived.
    fn is_repeatable(&self) -> bool {
        self.method == Method::GET
    }

    /// Leaves out the URL, whose query may be a secret.
    pub(super) fn failure(&self, error: &reqwest::Error) -> Error {
        let host = self.url.host_str().unwrap_or_default();
        let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
        let cause = causes.last().map_or("the request failed".to_owned(), |cause| clean(&cause.to_string()));
        match () {
            _ if error.is_connect() => Error::Unreachable(format!("cannot reach {host}: {cause}")),
            _ if !self.is_repeatable() => Error::OutcomeUnknown,
            _ if error.is_timeout() => self.timed_out(),
            _ => Error::Unreachable(format!("the answer from {host} broke off: {cause}")),
        }
    }

    pub(super) fn timed_out(&self) -> Error {
        let host = self.url.host_str().unwrap_or_default();
        Error::Unreachable(format!("{host} did not answer in {}s", self.timeout.as_secs()))
    }

    /// A server may quote the request back in an error.
    fn redact(&self, text: String) -> String {
        let bearer = self.bearer.iter().map(|token| token.expose_secret().to_owned());
        let long_values =
            self.url.query_pairs().map(|(_, value)| value.into_owned()).filter(|value| value.len() >= 32);
        bearer.chain(long_values).fold(text, |text, secret| text.replace(&secret, "…"))
    }
}

pub struct Response {
    pub status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Response {
    pub(super) async fn read(mut response: reqwest::Response, request: &Request) -> Result<Self> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| request.failure(&error))? {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(Error::Failed(format!(
                    "the answer is larger than {} MiB",
                    MAX_RESPONSE_BYTES >> 20
                )));
            }
            body.extend_from_slice(&chunk);
        }
        if !response.status().is_success() {
            body = request.redact(String::from_utf8_lossy(&body).into_owned()).into_bytes();
        }
        Ok(Self { status: response.status(), headers: response.headers().clone(), body })
    }

    /// The error gives a position and no content, which could be a secret.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| match error.classify() {
            serde_json::error::Category::Data => {
                Error::Failed(format!("the answer has an unexpected shape at byte {}", error.column()))
            }
            _ => Error::Failed("the answer is not JSON; is the URL right?".into()),
        })
    }

    /// The server's own words: a JSON `message` or `error`, or plain text, but never a web page.
    fn explanation(&self) -> Option<String> {
        let text = match serde_json::from_slice::<serde_json::Value>(&self.body) {
            Ok(json) => json["message"].as_str().or(json["error"].as_str())?.to_owned(),
            Err(_) => String::from_utf8_lossy(&self.body).into_owned(),
        };
        let text: String = clean(text.trim()).chars().take(MAX_QUOTED_CHARACTERS).collect();
        (!text.is_empty() && !text.starts_with('<')).then_some(text)
    }

    /// What a failure means when the provider has nothing particular to add.
    pub fn into_error(self) -> Error {
        let message = match self.explanation() {
            Some(explanation) => format!("HTTP {}: {explanation}", self.status.as_u16()),
            None => format!("HTTP {}", self.status),
        };
        match self.status.as_u16() {
            429 => Error::RateLimited { retry_after: self.retry_after() },
            400 | 413 | 422 => Error::Invalid(message),
            _ => Error::Failed(message),
        }
    }

    fn retry_after(&self) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let seconds = text.parse().ok().or_else(|| {
            let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
            Some(date.duration_since(jiff::Timestamp::now()).as_secs().max(0).unsigned_abs())
        })?;
        Some(Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS)))
    }
}

/// Clients are built on first use, because loading the system's roots would delay the first frame.
#[derive(Default)]
pub struct Http {
    general: OnceCell<Client>,
    /// HTTP/2 has no `Upgrade`.
    upgrading: OnceCell<Client>,
}

impl Http {
    pub(super) async fn client(&self, for_upgrade: bool) -> Result<&Client> {
        let build = move || {
            #[expect(deprecated, reason = "the alternative, aws-lc, needs cmake to build")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let builder = Client::builder()
                .user_agent(concat!("sandbar/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_TIMEOUT)
                .redirect(redirect::Policy::custom(follow_within_origin));
            if for_upgrade { builder.http1_only() } else { builder }.build()
        };
        let cell = if for_upgrade { &self.upgrading } else { &self.general };
        cell.get_or_try_init(async || match tokio::task::spawn_blocking(build).await {
            Ok(Ok(client)) => Ok(client),
            _ => Err(Error::Failed("cannot set up TLS; are the system's CA certificates installed?".into())),
        })
        .await
    }

    /// Any status is a response. What is safe to try again is tried again, briefly.
    pub async fn send(&self, request: &Request) -> Result<Response> {
        for delay in RETRY_DELAYS {
            let started = tokio::time::Instant::now();
            let result = self.send_once(request).await;
            let wait = match &result {
                Ok(response) if response.status == StatusCode::TOO_MANY_REQUESTS => {
                    response.retry_after().unwrap_or(delay)
                }
                Ok(response) if request.is_repeatable() && matches!(response.status.as_u16(), 502..=504) => {
                    delay
                }
                Err(Error::Unreachable(_)) if started.elapsed() < MAX_INLINE_WAIT => delay,
                _ => return result,
            };
            if wait > MAX_INLINE_WAIT {
                return result;
            }
            tokio::time::sleep(wait.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
        }
        self.send_once(request).await
    }

    async fn send_once(&self, request: &Request) -> Result<Response> {
        let sent = request.build(self.client(false).await?).timeout(request.timeout).send().await;
        Response::read(sent.map_err(|error| request.failure(&error))?, request).await
    }
}

/// A token must reach its own host only, whichever header or parameter carries it.
fn follow_within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let stays = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
    if stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
}
