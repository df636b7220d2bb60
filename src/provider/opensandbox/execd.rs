//! The way to the daemon inside one sandbox: through the server's proxy, or direct.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, StatusCode};

use super::endpoints::{self, Route};
use super::server::Server;
use crate::model::{Error, Result};
use crate::net::{Http, Request, Response, join_path};

pub const PORT: u16 = 44772;
const PING_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Execd {
    server: Arc<Server>,
    pub route: Route,
    is_proxied: bool,
}

impl Execd {
    /// The route changes when Kubernetes resumes a sandbox, so it is never kept.
    pub async fn locate(server: &Arc<Server>, id: &str, is_proxied: bool) -> Result<Self> {
        Ok(Self {
            server: server.clone(),
            route: endpoints::route(server, id, PORT, is_proxied).await?,
            is_proxied,
        })
    }

    pub fn http(&self) -> &Http {
        &self.server.api.http
    }

    /// The API key goes to the server's proxy, and never to a sandbox.
    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        let request = self.keyless_request(method.clone(), path)?;
        if !self.is_proxied {
            return Ok(request);
        }
        let mut keyed = self.server.api.request(method, &[]).await?;
        keyed.headers.extend(request.headers);
        Ok(Request { url: request.url, ..keyed })
    }

    pub fn keyless_request(&self, method: Method, path: &[&str]) -> Result<Request> {
        // A server may be set to extend a sandbox whenever it is reached.
        let request =
            Request::new(method, join_path(&self.route.url, path)).header("opensandbox-access-renew", "skip");
        self.route.headers.iter().fold(request, |request, (name, value)| request?.secret_header(name, value))
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        let response = self.http().send(request).await?;
        if response.status.is_success() { Ok(response) } else { Err(self.refusal(response)) }
    }

    pub async fn ping(&self) -> Result<()> {
        self.send(&self.request(Method::GET, &["ping"]).await?.timeout(PING_TIMEOUT)).await.map(drop)
    }

    pub fn refusal(&self, response: Response) -> Error {
        let body = serde_json::from_slice::<serde_json::Value>(&response.body).unwrap_or_default();
        match (response.status, body["code"].is_string()) {
            (StatusCode::UNAUTHORIZED, false) => {
                Error::Failed("its execd asks for an access token, which sandbar does not have".into())
            }
            (StatusCode::NOT_FOUND, false) if response.body.starts_with(b"404 page not found") => {
                Error::Failed(
                    "its execd is too old for that; the server's execd_image needs v1.0.19 or later".into(),
                )
            }
            (StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE, _) => {
                Error::Unreachable(format!("its execd does not answer (HTTP {})", response.status.as_u16()))
            }
            _ => self.server.refusal(response),
        }
    }
}
