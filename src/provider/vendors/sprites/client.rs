//! Requests and sockets below `/v1/sprites`, and what their errors mean.

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;

use super::wire::Sprite;
use crate::model::{Error, Result, Sandbox, State};
use crate::net::websocket::Socket;
use crate::net::{Chunks, Outage, Request, Response};
use crate::provider::support::Api;

/// Waking takes seconds, but a sprite whose storage is stuck never answers.
pub const WAKE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Client(pub Api);

impl Client {
    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        let request = self.0.request(method, &[&["v1", "sprites"], path].concat()).await?;
        Ok(if path.len() > 1 { request.timeout(WAKE_TIMEOUT) } else { request })
    }

    pub async fn sprite(&self, name: &str) -> Result<Sprite> {
        self.send_about_sprite(&self.request(Method::GET, &[name]).await?).await?.json()
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.send_unless(request, |_| None).await
    }

    /// Below a sprite, a 404 may be about a session or a checkpoint. Only here does it mean gone.
    pub async fn send_about_sprite(&self, request: &Request) -> Result<Response> {
        let is_gone = |response: &Response| response.status == 404 && code(response).is_some();
        self.send_unless(request, |response| is_gone(response).then_some(Error::NotFound)).await
    }

    /// `special_case` may map an error response before the usual rules do.
    pub async fn send_unless(
        &self,
        request: &Request,
        special_case: impl FnOnce(&Response) -> Option<Error>,
    ) -> Result<Response> {
        match self.0.http.send(request).await? {
            response if response.status.is_success() => Ok(response),
            response => Err(special_case(&response).unwrap_or_else(|| self.parse_error(response))),
        }
    }

    pub async fn download(&self, request: &Request) -> Result<Chunks> {
        Ok(self.0.http.download(request, |response| self.parse_error(response)).await?.1)
    }

    /// The first socket to a sleeping sprite can drop before it opens. One that opened is never repeated.
    pub async fn socket(&self, sandbox: &Sandbox, request: &Request) -> Result<Socket> {
        let mut outage = Outage::default();
        loop {
            let began = tokio::time::Instant::now();
            match self.0.http.websocket(request, |response| self.parse_error(response)).await {
                Ok((_, socket)) => return Ok(socket),
                Err(error) if sandbox.state != State::Running && began.elapsed() < request.timeout => {
                    outage.wait(error).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Joins a session that exists. `None` if it has ended.
    pub async fn attach(&self, request: &Request) -> Result<Option<Socket>> {
        let parse_error = |response: Response| match response.status.as_u16() {
            404 | 410 => Error::NotFound,
            _ => self.parse_error(response),
        };
        match self.0.http.websocket(request, parse_error).await {
            Ok((_, socket)) => Ok(Some(socket)),
            Err(Error::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn parse_error(&self, response: Response) -> Error {
        match code(&response).as_deref() {
            // It comes as a 429, but waiting is not the remedy.
            Some("concurrent_sprite_limit_exceeded") => {
                Error::Failed("the organization runs as many sprites as its plan allows".into())
            }
            _ => self.0.parse_error(response),
        }
    }
}

/// `None` if the answer is not the API's own.
fn code(response: &Response) -> Option<String> {
    #[derive(Deserialize)]
    struct ErrorBody {
        error: String,
    }
    response.json().ok().map(|body: ErrorBody| body.error)
}
