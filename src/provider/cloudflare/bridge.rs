//! The bridge's HTTP API, and what its refusals mean.

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;

use super::ledger::Ledger;
use crate::model::{Error, Result};
use crate::net::{Request, Response};
use crate::provider::api::Api;

/// The vendor allows a cold container two minutes.
const BOOT_TIMEOUT: Duration = Duration::from_secs(130);

pub struct Bridge {
    pub api: Api,
    pub ledger: Ledger,
}

impl Bridge {
    /// Sending this boots a container if the id has none, so it is never repeated.
    pub async fn request(&self, method: Method, id: &str, path: &[&str]) -> Result<Request> {
        let request = self.api.request(method, &[&["sandbox", id], path].concat()).await?;
        Ok(Request { repeatable: false, timeout: BOOT_TIMEOUT, ..request })
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        let response = self.api.http.send(request).await?;
        if response.status.is_success() { Ok(response) } else { Err(self.refusal(response)) }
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
        let response = self.api.http.send(&self.request(Method::DELETE, id, &[]).await?).await?;
        // The bridge boots a container in order to destroy it. With no room for that, there was none.
        if response.status == 204 || is_full(&response) { Ok(()) } else { Err(self.refusal(response)) }
    }

    pub fn refusal(&self, response: Response) -> Error {
        match response.status.as_u16() {
            _ if is_full(&response) => Error::Failed(
                "all of the Worker's containers are in use; stop one, or raise its max_instances".into(),
            ),
            200 => Error::Failed("that is not how a bridge answers; is the URL right?".into()),
            502..=504 => Error::Unreachable(response.into_error().to_string()),
            _ => self.api.refusal(response),
        }
    }
}

fn is_full(response: &Response) -> bool {
    response.json::<serde_json::Value>().is_ok_and(|refusal| refusal["code"] == "capacity_exceeded")
}
