//! Pocketenv's XRPC conventions: who the user is, and what each status means.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::Url;

use super::wire::{Identity, TerminalToken};
use crate::config::Credential;
use crate::model::{Error, Result};
use crate::net::{Http, Request, Response, join_path};

/// Procedures block on the backend, and the profile on the user's own data server.
const SLOW_TIMEOUT: Duration = Duration::from_secs(130);

pub struct Xrpc {
    http: Arc<Http>,
    base: Url,
    credential: Credential,
    /// Dropped when it is rejected, so that a new login is picked up.
    token: tokio::sync::Mutex<Option<SecretString>>,
    terminal_token: Mutex<Option<SecretString>>,
    did: OnceCell<String>,
    profile: OnceCell<Identity>,
}

impl Xrpc {
    pub fn new(http: Arc<Http>, base: Url, credential: Credential) -> Self {
        let (token, terminal_token, did, profile) = Default::default();
        Self { http, base, credential, token, terminal_token, did, profile }
    }

    async fn token(&self) -> Result<SecretString> {
        let mut cached = self.token.lock().await;
        match &*cached {
            Some(token) => Ok(token.clone()),
            None => Ok(cached.insert(self.credential.token().await?).clone()),
        }
    }

    async fn request(&self, verb: Method, method: &str, parameters: &[(&str, &str)]) -> Result<Request> {
        let mut url = join_path(&self.base, &["xrpc", &format!("io.pocketenv.{method}")]);
        for (name, value) in parameters {
            url.query_pairs_mut().append_pair(name, value);
        }
        Ok(Request { bearer: Some(self.token().await?), ..Request::new(verb, url) })
    }

    pub async fn query<T: DeserializeOwned>(&self, method: &str, parameters: &[(&str, &str)]) -> Result<T> {
        let request = self.request(Method::GET, method, parameters).await?;
        self.checked(self.http.send(&request).await?).await?.json()
    }

    pub async fn call(
        &self,
        method: &str,
        parameters: &[(&str, &str)],
        json: Option<serde_json::Value>,
    ) -> Result<Response> {
        let request =
            Request { json, timeout: SLOW_TIMEOUT, ..self.request(Method::POST, method, parameters).await? };
        match self.http.send(&request).await? {
            // A wrong URL gives 404 too, but not in JSON.
            response if response.status == 404 && response.json::<serde_json::Value>().is_ok() => {
                Err(Error::NotFound)
            }
            response => self.checked(response).await,
        }
    }

    async fn checked(&self, response: Response) -> Result<Response> {
        match response.status.as_u16() {
            200..300 => Ok(response),
            401 => Err(self.reject_token("").await),
            _ => Err(response.into_error()),
        }
    }

    async fn reject_token(&self, doubt: &str) -> Error {
        *self.token.lock().await = None;
        *self.terminal_token.lock() = None;
        Error::Auth(format!("token rejected (from {}){doubt}", self.credential))
    }

    /// It never expires. Fetching it is also the cheapest proof that the login is good.
    pub async fn terminal_token(&self) -> Result<SecretString> {
        if let Some(token) = self.terminal_token.lock().clone() {
            return Ok(token);
        }
        let response =
            self.http.send(&self.request(Method::GET, "actor.getTerminalToken", &[]).await?).await?;
        if response.status == 500 {
            return Err(self.reject_token(", or the service is failing: both are HTTP 500").await);
        }
        let TerminalToken { token } = self.checked(response).await?.json()?;
        Ok(self.terminal_token.lock().insert(token.into()).clone())
    }

    /// From the token if it says, because the profile can take minutes and is empty without a Bluesky record.
    pub async fn did(&self) -> Result<&str> {
        let find = async || {
            let did = match claims(&self.token().await?).and_then(|claims| claims.did) {
                Some(did) => Some(did),
                None => self.profile().await?.did.clone(),
            };
            did.ok_or_else(|| {
                Error::Auth(format!("the token (from {}) names no account; log in again", self.credential))
            })
        };
        self.did.get_or_try_init(find).await.map(String::as_str)
    }

    pub async fn profile(&self) -> Result<&Identity> {
        let fetch = async || {
            let request = Request {
                timeout: SLOW_TIMEOUT,
                ..self.request(Method::GET, "actor.getProfile", &[]).await?
            };
            self.checked(self.http.send(&request).await?).await?.json()
        };
        self.profile.get_or_try_init(fetch).await
    }
}

fn claims(token: &SecretString) -> Option<Identity> {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(token.expose_secret().split('.').nth(1)?).ok()?;
    serde_json::from_slice(&payload).ok()
}
