//! The connection to the daemon inside one sandbox: through the server's proxy, or direct.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use reqwest::{Method, StatusCode};
use tokio::time::sleep;

use super::client::{Client, Routing};
use super::endpoints::{self, Route};
use crate::model::{Error, Result};
use crate::net::{Chunks, Http, Request, Response, join_path};

pub const PORT: u16 = 44772;
/// From outside a cluster, a pod's address commonly gives no answer at all.
pub const DIRECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the direct route is tried alone.
const HEAD_START: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Execd {
    pub client: Arc<Client>,
    pub route: Route,
    is_proxied: bool,
}

impl Execd {
    /// The route changes when Kubernetes resumes a sandbox, so it is never kept.
    pub async fn locate(client: &Arc<Client>, id: &str) -> Result<Self> {
        match client.routing {
            Routing::Automatic => Self::first_to_answer(client, id).await,
            Routing::Direct => Self::via(client, id, false).await,
            Routing::Proxy => Self::via(client, id, true).await,
        }
    }

    pub async fn via(client: &Arc<Client>, id: &str, is_proxied: bool) -> Result<Self> {
        let route = endpoints::route(client, id, PORT, is_proxied).await?;
        Ok(Self { client: client.clone(), route, is_proxied })
    }

    /// Another port of the same sandbox, by the same kind of route.
    pub async fn neighbour(self, id: &str, port: u16) -> Result<Self> {
        Ok(Self { route: endpoints::route(&self.client, id, port, self.is_proxied).await?, ..self })
    }

    /// Like [`Self::via`], but fails unless it answers there.
    pub async fn reach_via(client: &Arc<Client>, id: &str, is_proxied: bool) -> Result<Self> {
        let execd = Self::via(client, id, is_proxied).await?;
        execd.ping().await?;
        Ok(execd)
    }

    async fn first_to_answer(client: &Arc<Client>, id: &str) -> Result<Self> {
        let direct = pin!(Self::reach_via(client, id, false));
        let proxied = pin!(async {
            sleep(HEAD_START).await;
            Self::reach_via(client, id, true).await
        });
        let outcomes = match select(direct, proxied).await {
            Either::Left((Ok(execd), _)) | Either::Right((Ok(execd), _)) => return Ok(execd),
            Either::Left((direct, proxied)) => (direct, proxied.await),
            Either::Right((proxied, direct)) => (direct.await, proxied),
        };
        match outcomes {
            // The server has closed its proxy to execd, so the direct route's failure is the one to report.
            (direct, Err(Error::Invalid(_))) => direct,
            (direct, proxied) => direct.or(proxied),
        }
    }

    pub fn http(&self) -> &Http {
        &self.client.api.http
    }

    /// The API key goes to the server's proxy, and never to a sandbox.
    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        let request = self.keyless_request(method.clone(), path)?;
        if !self.is_proxied {
            return Ok(request);
        }
        let mut keyed = self.client.api.request(method, &[]).await?;
        keyed.headers.extend(request.headers);
        Ok(Request { url: request.url, ..keyed })
    }

    pub fn keyless_request(&self, method: Method, path: &[&str]) -> Result<Request> {
        // A server may be set to extend a sandbox whenever it is reached.
        let request = Request::new(method, join_path(&self.route.url, path));
        let request = request.header("opensandbox-access-renew", "skip");
        self.route.headers.iter().fold(request, |request, (name, value)| request?.secret_header(name, value))
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        let response = self.http().send(request).await?;
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response)) }
    }

    pub async fn download(&self, request: &Request) -> Result<Chunks> {
        Ok(self.http().download(request, |response| self.parse_error(response)).await?.1)
    }

    pub async fn ping(&self) -> Result<()> {
        let mut request = self.request(Method::GET, &["ping"]).await?;
        if !self.is_proxied {
            request = request.timeout(DIRECT_TIMEOUT);
        }
        self.send(&request).await.map(drop)
    }

    pub fn parse_error(&self, response: Response) -> Error {
        let body = serde_json::from_slice::<serde_json::Value>(&response.body).unwrap_or_default();
        match (response.status, body["code"].is_string()) {
            (StatusCode::UNAUTHORIZED, false) => {
                Error::Failed("its execd asks for an access token, which sandbar does not have".into())
            }
            (StatusCode::NOT_FOUND, false) if response.body.starts_with(b"404 page not found") => {
                let problem =
                    "its execd is too old for that; the server's execd_image needs v1.0.19 or later";
                Error::Failed(problem.into())
            }
            (StatusCode::BAD_GATEWAY, _) => {
                let cause = response.explanation().map(|cause| format!(": {cause}")).unwrap_or_default();
                Error::Unreachable(format!("its execd does not answer (HTTP 502{cause})"))
            }
            _ => self.client.parse_error(response),
        }
    }
}
