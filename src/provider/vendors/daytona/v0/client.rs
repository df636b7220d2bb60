//! Requests to the control API and to toolboxes, which take the same key.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::super::login::{explain_rejection, is_sign_in_token};
use super::super::toolbox;
use super::wire;
use crate::model::{Error, Result, Sandbox};
use crate::net::{Request, Response, join_path};
use crate::provider::support::Api;

const MAX_RETRY_AFTER_SECONDS: u64 = 3600;

pub struct Client {
    pub api: Api,
    /// What a sign-in token acts for. A key belongs to one already.
    pub organization: Option<String>,
}

impl Client {
    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        self.authorise(Request::new(method, join_path(&self.api.base, path))).await
    }

    pub async fn toolbox(&self, sandbox: &Sandbox, method: Method, path: &[&str]) -> Result<Request> {
        self.authorise(toolbox::request(&toolbox::locate(&self.api.base, sandbox)?, method, path)).await
    }

    async fn authorise(&self, request: Request) -> Result<Request> {
        let Some(token) = &self.api.token else { return Ok(request) };
        let token = token.get().await?;
        let organization = self.organization.as_ref().filter(|_| is_sign_in_token(&token));
        let request = Request { bearer: Some(token), ..request };
        match organization {
            Some(organization) => request.header("x-daytona-organization-id", organization),
            None => Ok(request),
        }
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.accept(self.api.http.send(request).await?)
    }

    pub fn accept(&self, response: Response) -> Result<Response> {
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response)) }
    }

    pub fn parse_error(&self, response: Response) -> Error {
        if is_gone(&response) {
            return Error::NotFound;
        }
        // The header's name may end in that of the limit that was reached.
        let waits = response.headers.iter().filter(|(name, _)| name.as_str().starts_with("retry-after-"));
        let wait = waits.filter_map(|(_, value)| value.to_str().ok()?.parse::<u64>().ok()).max();
        let wait = wait.map(|seconds| Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS)));
        match self.api.parse_error(response) {
            Error::RateLimited { retry_after } => Error::RateLimited { retry_after: retry_after.or(wait) },
            error => explain_rejection(error, &self.api),
        }
    }

    pub async fn get(&self, id: &str) -> Result<Sandbox> {
        let request = self.request(Method::GET, &["sandbox", id]).await?;
        self.send(&request).await?.json::<wire::Sandbox>()?.convert().ok_or(Error::NotFound)
    }
}

/// An unknown route is a 404 too, and so is a sandbox's missing runner.
fn is_gone(response: &Response) -> bool {
    let body: Value = response.json().unwrap_or_default();
    let message = body["message"].as_str().unwrap_or_default();
    response.status == 404 && message.starts_with("Sandbox ") && message.ends_with("not found")
}
