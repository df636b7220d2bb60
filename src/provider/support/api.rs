//! A vendor's HTTP API: where it is, how a request proves who sent it, and what a refused key means.

use std::sync::Arc;

use reqwest::Method;
use url::Url;

use crate::config::Token;
use crate::model::{Error, Result};
use crate::net::{Http, Request, Response, join_path};

pub struct Api {
    pub http: Arc<Http>,
    pub base: Url,
    /// `None` for a server that asks for no key.
    pub token: Option<Token>,
    /// The header that carries the bare key. Without one, it is sent as a bearer token.
    pub key_header: Option<&'static str>,
}

impl Api {
    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        let request = Request::new(method, join_path(&self.base, path));
        let Some(token) = &self.token else { return Ok(request) };
        match (token.get().await?, self.key_header) {
            (key, Some(header)) => request.secret_header(header, &key),
            (key, None) => Ok(Request { bearer: Some(key), ..request }),
        }
    }

    /// Anything but success is an error.
    pub async fn send(&self, request: &Request) -> Result<Response> {
        let response = self.http.send(request).await?;
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response)) }
    }

    /// Never [`Error::NotFound`]: a wrong URL gives 404 too, so only a provider can tell a real one.
    pub fn parse_error(&self, response: Response) -> Error {
        match (response.status.as_u16(), &self.token) {
            (401, Some(token)) => token.reject(),
            (401, None) => Error::Auth("the server asks for a key, and this account has none".into()),
            _ => response.into_error(),
        }
    }
}
