//! Calls to the Devbox Server, whose every answer comes in one envelope.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::create::UPSTREAM_ID;
use super::wire::{Devbox, ExecResult};
use crate::model::{Error, Result};
use crate::net::{Request, Response};
use crate::provider::support::{Api, claims, without_nulls};

/// For the short scripts that the agent is given.
const EXEC_SECONDS: u64 = 20;

pub struct Client {
    pub api: Api,
}

#[derive(Deserialize)]
struct Envelope<T> {
    code: u16,
    data: T,
}

impl Client {
    pub async fn list(&self, upstream_id: Option<&str>) -> Result<Vec<Devbox>> {
        #[derive(Deserialize)]
        struct Listing {
            items: Vec<Devbox>,
        }
        let request = self.request(Method::GET, &[]).await?.optional_query(UPSTREAM_ID, upstream_id);
        Ok(self.send::<Listing>(&request, false).await?.items)
    }

    /// Unlike the list, this holds secrets.
    pub async fn info(&self, name: &str) -> Result<Devbox> {
        self.send(&self.request(Method::GET, &[name]).await?, true).await
    }

    /// Like [`Self::info`]. Until a new devbox has its key, older servers fail there, though they list it.
    pub async fn devbox(&self, name: &str) -> Result<Devbox> {
        match self.info(name).await {
            Err(error @ (Error::Failed(_) | Error::Unreachable(_))) => {
                let listed = self.list(None).await.unwrap_or_default();
                listed.into_iter().find(|devbox| devbox.name == name).ok_or(error)
            }
            info => info,
        }
    }

    pub async fn change(&self, method: Method, path: &[&str], json: Option<Value>) -> Result<()> {
        let request = Request { json, ..self.request(method, path).await? };
        self.send::<Option<Value>>(&request, !path.is_empty()).await.map(drop)
    }

    /// Has the agent in the pod run something that is safe to run twice.
    pub async fn exec(&self, name: &str, argv: &[String], stdin: &str) -> Result<ExecResult> {
        let stdin = Some(stdin).filter(|text| !text.is_empty());
        let body = json!({ "command": argv, "stdin": stdin, "cwd": "/", "timeoutSeconds": EXEC_SECONDS });
        let request = Request { repeatable: true, ..self.request(Method::POST, &[name, "exec"]).await? };
        let request = request.json(without_nulls(body)).timeout(Duration::from_secs(EXEC_SECONDS + 5));
        let response = self.api.http.send(&request).await?;
        // Either means that there is no running pod, which may be on its way.
        if matches!(response.status.as_u16(), 404 | 409) && is_enveloped(&response) {
            return Err(Error::Unreachable(response.into_error().to_string()));
        }
        self.parse_response(&request, response)
    }

    async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        self.api.request(method, &[&["api", "v1", "devbox"], path].concat()).await
    }

    async fn send<T: DeserializeOwned>(&self, request: &Request, may_be_gone: bool) -> Result<T> {
        let response = self.api.http.send(request).await?;
        if may_be_gone && response.status == 404 && is_enveloped(&response) {
            return Err(Error::NotFound);
        }
        self.parse_response(request, response)
    }

    fn parse_response<T: DeserializeOwned>(&self, request: &Request, response: Response) -> Result<T> {
        match response.status.as_u16() {
            200..300 => response.json().map(|envelope: Envelope<T>| envelope.data),
            401 => Err(self.auth_error(request, response)),
            _ => Err(self.api.parse_error(response)),
        }
    }

    /// The server says only "invalid token".
    fn auth_error(&self, request: &Request, response: Response) -> Error {
        let hint = match request.bearer.as_ref().and_then(expiry) {
            Some(at) if at < Timestamp::now() => {
                format!("; it expired at {at}, and the operator issues new ones")
            }
            _ if !is_enveloped(&response) => {
                "; `url` must be a Devbox Server, not the Sealos dashboard".into()
            }
            _ => String::new(),
        };
        Error::Auth(format!("{}{hint}", self.api.parse_error(response)))
    }
}

/// An ingress, or a wrong URL, answers with the same statuses but without it.
fn is_enveloped(response: &Response) -> bool {
    response.json().is_ok_and(|envelope: Envelope<Option<Value>>| envelope.code == response.status.as_u16())
}

fn expiry(token: &SecretString) -> Option<Timestamp> {
    Timestamp::from_second(claims(token)["exp"].as_i64()?).ok()
}
