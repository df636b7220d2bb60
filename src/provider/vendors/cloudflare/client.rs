//! The bridge's HTTP API, and what its errors mean.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::Method;
use serde::Deserialize;
use tokio::time::Instant;

use super::store::Store;
use crate::model::{Error, Result};
use crate::net::{Request, Response};
use crate::provider::support::Api;

/// The vendor allows a cold container two minutes.
pub const BOOT_TIMEOUT: Duration = Duration::from_secs(130);

pub struct Client {
    pub api: Api,
    pub store: Store,
    /// When each container last proved that it runs.
    pub answered_at: Mutex<HashMap<String, Instant>>,
}

impl Client {
    /// Sending this boots a container if the id has none, so it is never repeated.
    pub async fn request(&self, method: Method, id: &str, path: &[&str]) -> Result<Request> {
        let request = self.api.request(method, &[&["sandbox", id], path].concat()).await?;
        Ok(Request { repeatable: false, timeout: BOOT_TIMEOUT, ..request })
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        let response = self.api.http.send(request).await?;
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response)) }
    }

    pub async fn upload(&self, request: Request, body: Bytes) -> Result<()> {
        let request = request.header("content-type", "application/octet-stream")?;
        self.send(&Request { body: Some(body), ..request }).await.map(drop)
    }

    /// Proves the URL and the key, and concerns no sandbox.
    pub async fn check(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Pool {
            #[serde(rename = "assigned")]
            _assigned: u64,
        }
        // The stock Worker answers any other path with success.
        let request = self.api.request(Method::GET, &["pool", "stats"]).await?;
        self.send(&request).await?.json::<Pool>().map(drop)
    }

    pub async fn destroy(&self, id: &str) -> Result<()> {
        let _lock = self.lock_boot(id).await?;
        self.answered_at.lock().remove(id);
        let response = self.api.http.send(&self.request(Method::DELETE, id, &[]).await?).await?;
        // The bridge boots a container in order to destroy it. With no room for that, there was none.
        if response.status == 204 || is_full(&response) { Ok(()) } else { Err(self.parse_error(response)) }
    }

    pub fn parse_error(&self, response: Response) -> Error {
        match response.status.as_u16() {
            _ if is_full(&response) => Error::Failed(
                "all of the Worker's containers are in use; stop one, or raise its max_instances".into(),
            ),
            200 => Error::Failed("that is not how a bridge answers; is the URL right?".into()),
            // An error code comes from the bridge itself, so the request has surely failed.
            502 if error_code(&response).is_some() => {
                Error::Unreachable(format!("HTTP 502: {}", response.explanation().unwrap_or_default()))
            }
            502 | 504 => Error::Unreachable(response.into_error().to_string()),
            _ => self.api.parse_error(response),
        }
    }
}

fn is_full(response: &Response) -> bool {
    error_code(response).is_some_and(|code| code == "capacity_exceeded")
}

fn error_code(response: &Response) -> Option<String> {
    Some(response.json::<serde_json::Value>().ok()?["code"].as_str()?.to_owned())
}
