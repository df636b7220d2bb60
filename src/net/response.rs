//! A whole response of bounded size, and what a failed one means.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde::de::DeserializeOwned;

use super::{Http, Request};
use crate::model::{Error, Result, abridge};

const MAX_RESPONSE_BYTES: usize = 16 << 20;
const MAX_RETRY_AFTER_SECONDS: u64 = 3600;

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// With the request's secrets taken out, unless the status is a success.
    pub body: Vec<u8>,
    /// Whether its request may be sent again.
    repeatable: bool,
}

impl Response {
    pub(super) async fn read(
        mut response: reqwest::Response,
        request: &Request,
        http: &Http,
    ) -> Result<Self> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| request.failure(&error, http))? {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                let mebibytes = MAX_RESPONSE_BYTES >> 20;
                return Err(Error::Failed(format!("the answer is larger than {mebibytes} MiB")));
            }
            body.extend_from_slice(&chunk);
        }
        let headers = response.headers().clone();
        let whole = Self { status: response.status(), headers, body, repeatable: request.repeatable };
        Ok(if whole.status.is_success() { whole } else { whole.redacted(request) })
    }

    pub(super) fn redacted(self, request: &Request) -> Self {
        Self { body: request.redact(String::from_utf8_lossy(&self.body).into_owned()).into_bytes(), ..self }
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

    /// The server's own words: a message in JSON, or plain text, but never a web page.
    pub fn explanation(&self) -> Option<String> {
        let text = match serde_json::from_slice::<serde_json::Value>(&self.body) {
            Ok(json) => {
                let places = ["/message", "/error/message", "/error", "/detail"];
                places.iter().find_map(|place| json.pointer(place)?.as_str())?.to_owned()
            }
            Err(_) => String::from_utf8_lossy(&self.body).into_owned(),
        };
        let text = abridge(&text);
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
            503 => match self.retry_after() {
                Some(retry_after) => Error::Busy { reason: message, retry_after },
                None => Error::Unreachable(message),
            },
            501 => Error::Failed(message),
            500.. if self.repeatable => Error::Unreachable(message),
            // These come from a gateway, which cannot know what the server behind it did.
            502 | 504 | 520..=524 => {
                Error::Failed(format!("{message}; it may have taken effect all the same"))
            }
            _ => Error::Failed(message),
        }
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let seconds = text.parse().ok().or_else(|| {
            let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
            Some(date.duration_since(jiff::Timestamp::now()).as_secs().max(0).unsigned_abs())
        })?;
        Some(Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS)))
    }
}
