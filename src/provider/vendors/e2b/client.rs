//! The control API: its paging, and what its errors mean.

use std::path::PathBuf;
use std::time::Duration;

use jiff::SignedDuration;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::Method;
use reqwest::header::DATE;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::hosts::Hosts;
use super::wire::{Detail, ErrorBody, Handle};
use crate::model::{Error, Result};
use crate::net::{Request, Response};
use crate::provider::support::{Api, every_page};

/// A change blocks until it is done, and the server gives up after 70 seconds.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(80);
const PAGE_SIZE: usize = 100;
/// How the server answers a path that it does not have, which is a 404 in JSON like any other.
const UNKNOWN_ROUTE: &str = "no matching operation";
const UNRESPONSIVE_GUEST: &str = "sandbox_snapshot_guest_agent_unresponsive";

pub struct Client {
    pub api: Api,
    pub hosts: Hosts,
    /// Where pauses are announced to other sandbar processes.
    pub notice_folder: PathBuf,
}

impl Client {
    pub async fn get(&self, path: &[&str]) -> Result<Request> {
        self.api.request(Method::GET, path).await
    }

    pub async fn change(&self, method: Method, path: &[&str]) -> Result<Request> {
        Ok(self.api.request(method, path).await?.timeout(CHANGE_TIMEOUT))
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.checked(request, self.api.http.send(request).await?)
    }

    /// For a route whose only possible not-found is the sandbox in its path.
    pub async fn send_about_sandbox(&self, request: &Request) -> Result<Response> {
        let response = self.api.http.send(request).await?;
        let is_gone = |body: ErrorBody| body.code == 404 && !body.message.contains(UNKNOWN_ROUTE);
        if response.status == 404 && response.json().is_ok_and(is_gone) {
            return Err(Error::NotFound);
        }
        self.checked(request, response)
    }

    pub fn checked(&self, request: &Request, response: Response) -> Result<Response> {
        if response.status.is_success() {
            return Ok(response);
        }
        let body: ErrorBody = response.json().unwrap_or_default();
        Err(match response.status.as_u16() {
            // Waiting does not free a place in the quota.
            429 if body.message.contains("concurrent") => {
                Error::Failed(response.explanation().unwrap_or_default())
            }
            409 if body.error_code.as_deref() == Some(UNRESPONSIVE_GUEST) => {
                Error::Failed("it had hung when it was paused; try again to boot it from its disk".into())
            }
            502 | 504 if !request.repeatable => Error::OutcomeUnknown,
            _ => self.api.parse_error(response),
        })
    }

    pub async fn detail(&self, id: &str) -> Result<Detail> {
        let response = self.send_about_sandbox(&self.get(&["sandboxes", id]).await?).await?;
        let date = response.headers.get(DATE);
        let read_at = date.and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        Ok(Detail { read_at, ..response.json()? })
    }

    /// Resumes the sandbox if it is paused, and gives it at least `ttl` from now.
    pub async fn connect(&self, id: &str, ttl: SignedDuration, from_disk: bool) -> Result<Handle> {
        let mut body = json!({ "timeout": ttl.as_secs() });
        if from_disk {
            body["memory"] = json!(false);
        }
        let request = self.change(Method::POST, &["sandboxes", id, "connect"]).await?;
        self.send_about_sandbox(&request.json(body)).await?.json()
    }

    /// Returns the rows and the cursor of the next page.
    pub async fn page<T: DeserializeOwned>(
        &self,
        request: Request,
        cursor: Option<&str>,
    ) -> Result<(Vec<T>, Option<String>)> {
        let request = request.optional_query("nextToken", cursor);
        let response = self.send(&request.query("limit", PAGE_SIZE)).await?;
        let next = response.headers.get("x-next-token").and_then(|next| next.to_str().ok());
        let rows: Option<Vec<T>> = response.json()?;
        Ok((rows.unwrap_or_default(), next.filter(|next| !next.is_empty()).map(String::from)))
    }

    pub async fn every_page<T: DeserializeOwned>(&self, request: Request) -> Result<Vec<T>> {
        let request = &request;
        let page =
            |cursor: Option<String>| async move { self.page(request.clone(), cursor.as_deref()).await };
        every_page(page).await
    }
}
