//! Calls to the Devbox Server, whose every answer comes in one envelope.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use reqwest::Method;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::wire::Devbox;
use crate::config::Token;
use crate::model::{Error, Result};
use crate::net::{Http, Request, Response};
use crate::provider::api::Api;
use crate::provider::json::claims;

pub struct Server(Api);

#[derive(Deserialize)]
struct Envelope<T> {
    code: u16,
    data: T,
}

impl Server {
    pub fn new(http: Arc<Http>, base: Url, token: Token) -> Self {
        Self(Api { http, base, token: Some(token), key_header: None })
    }

    pub async fn list(&self) -> Result<Vec<Devbox>> {
        #[derive(Deserialize)]
        struct Listing {
            items: Vec<Devbox>,
        }
        let listing: Listing = self.send(&self.request(Method::GET, &[]).await?, false).await?;
        Ok(listing.items)
    }

    /// Unlike the list, this holds secrets.
    pub async fn info(&self, name: &str) -> Result<Devbox> {
        self.send(&self.request(Method::GET, &[name]).await?, true).await
    }

    pub async fn change(&self, method: Method, path: &[&str], json: Option<Value>) -> Result<()> {
        let request = Request { json, ..self.request(method, path).await? };
        self.send::<Option<Value>>(&request, !path.is_empty()).await.map(drop)
    }

    pub async fn environment(&self, name: &str) -> Result<BTreeMap<String, String>> {
        #[derive(Deserialize)]
        struct Ran {
            #[serde(default)]
            stdout: String,
        }
        let body = json!({ "command": ["env", "-0"], "cwd": "/", "timeoutSeconds": 5 });
        let request = Request { repeatable: true, ..self.request(Method::POST, &[name, "exec"]).await? };
        // Here a 404 may only mean that there is no pod.
        let ran: Ran = self.send(&request.json(body), false).await?;
        let variables = ran.stdout.split('\0').filter_map(|entry| entry.split_once('='));
        Ok(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        self.0.request(method, &[&["api", "v1", "devbox"], path].concat()).await
    }

    async fn send<T: DeserializeOwned>(&self, request: &Request, may_be_gone: bool) -> Result<T> {
        let response = self.0.http.send(request).await?;
        match response.status.as_u16() {
            200..300 => response.json().map(|envelope: Envelope<T>| envelope.data),
            404 if may_be_gone && is_enveloped(&response) => Err(Error::NotFound),
            401 => Err(self.rejection(request, response)),
            _ => Err(self.0.refusal(response)),
        }
    }

    /// The server says only "invalid token".
    fn rejection(&self, request: &Request, response: Response) -> Error {
        let hint = match request.bearer.as_ref().and_then(expiry) {
            Some(at) if at < Timestamp::now() => {
                format!("; it expired at {at}, and the operator issues new ones")
            }
            _ if !is_enveloped(&response) => {
                "; `url` must be a Devbox Server, not the Sealos dashboard".into()
            }
            _ => String::new(),
        };
        Error::Auth(format!("{}{hint}", self.0.refusal(response)))
    }
}

/// An ingress, or a wrong URL, answers with the same statuses but without it.
fn is_enveloped(response: &Response) -> bool {
    response.json().is_ok_and(|envelope: Envelope<Option<Value>>| envelope.code == response.status.as_u16())
}

fn expiry(token: &SecretString) -> Option<Timestamp> {
    Timestamp::from_second(claims(token)["exp"].as_i64()?).ok()
}
