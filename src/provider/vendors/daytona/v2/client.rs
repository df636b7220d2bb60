//! Requests to the control API, which takes the key, and to toolboxes, each of which takes a token of its own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::super::login::{explain_rejection, is_sign_in_token};
use super::super::toolbox;
use super::wire;
use crate::model::{Error, Result, Sandbox, State};
use crate::net::{Request, Response};
use crate::provider::support::Api;
use crate::provider::transport::check_still_usable;

/// A token is replaced this long before it expires.
const MARGIN: SignedDuration = SignedDuration::from_secs(60);

pub struct Client {
    pub api: Api,
    /// What a sign-in token is exchanged for. A key belongs to one already.
    project: Option<String>,
    project_token: Mutex<Option<Lease>>,
    /// By the sandbox's id.
    toolbox_tokens: Mutex<HashMap<String, Lease>>,
    /// The collections that were last served by the plain list.
    unsearchable: Mutex<HashSet<String>>,
}

#[derive(Clone)]
struct Lease {
    token: SecretString,
    until: Timestamp,
}

impl Lease {
    fn valid_token(&self) -> Option<SecretString> {
        (self.until.duration_since(Timestamp::now()) > MARGIN).then(|| self.token.clone())
    }
}

#[derive(Deserialize)]
struct ProjectToken {
    access_token: String,
    expires_in: u32,
}

#[derive(Deserialize)]
struct ToolboxToken {
    access_token: String,
    expires_at: Timestamp,
}

pub fn code(response: &Response) -> String {
    response.json::<Value>().unwrap_or_default()["code"].as_str().unwrap_or_default().to_owned()
}

impl Client {
    pub fn new(api: Api, project: Option<String>) -> Self {
        let (project_token, toolbox_tokens, unsearchable) = Default::default();
        Self { api, project, project_token, toolbox_tokens, unsearchable }
    }

    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        let request = self.api.request(method, path).await?;
        match (&request.bearer, &self.project) {
            (Some(token), Some(project)) if is_sign_in_token(token) => {
                Ok(Request { bearer: Some(self.exchange(token, project).await?), ..request })
            }
            _ => Ok(request),
        }
    }

    async fn exchange(&self, sign_in_token: &SecretString, project: &str) -> Result<SecretString> {
        if let Some(token) = self.project_token.lock().as_ref().and_then(Lease::valid_token) {
            return Ok(token);
        }
        let request = self.api.request(Method::POST, &["auth", "token"]).await?.json(json!({
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token": sign_in_token.expose_secret(),
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "project_id": project,
        }));
        let granted: ProjectToken = self.send(&Request { repeatable: true, ..request }).await?.json()?;
        let until = Timestamp::now() + SignedDuration::from_secs(granted.expires_in.into());
        Ok(self
            .project_token
            .lock()
            .insert(Lease { token: granted.access_token.into(), until })
            .token
            .clone())
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.accept(self.api.http.send(request).await?)
    }

    /// For a request in which only the sandbox can be what is not found.
    pub async fn send_about_sandbox(&self, request: &Request) -> Result<Response> {
        match self.api.http.send(request).await? {
            response if response.status == 404 && code(&response) == "NOT_FOUND" => Err(Error::NotFound),
            response => self.accept(response),
        }
    }

    fn accept(&self, response: Response) -> Result<Response> {
        match response.status.as_u16() {
            200..300 => return Ok(response),
            401 => *self.project_token.lock() = None,
            // A quota, which waiting does not lift.
            429 if code(&response) == "LIMIT_EXCEEDED" => {
                return Err(Error::Failed(response.explanation().unwrap_or("a quota is used up".into())));
            }
            _ => {}
        }
        Err(explain_rejection(self.api.parse_error(response), &self.api))
    }

    /// A deployment serves either the search or the plain list, and a passing failure of one is no reason
    /// to ask the other.
    pub async fn search(&self, collection: &str, query: &[(&str, &str)]) -> Result<Response> {
        let ask = async |path: &[&str]| {
            let request = self.request(Method::GET, path).await?;
            self.api
                .http
                .send(&query.iter().fold(request, |request, (name, value)| request.query(name, value)))
                .await
        };
        if self.can_search(collection) {
            let response = ask(&[collection, "search"]).await?;
            if !matches!(response.status.as_u16(), 404 | 501) {
                return self.accept(response);
            }
        }
        let response = ask(&[collection]).await?;
        if response.status.is_success() {
            self.unsearchable.lock().insert(collection.into())
        } else {
            self.unsearchable.lock().remove(collection)
        };
        self.accept(response)
    }

    pub fn can_search(&self, collection: &str) -> bool {
        !self.unsearchable.lock().contains(collection)
    }

    pub async fn get(&self, id: &str) -> Result<Sandbox> {
        let request = self.request(Method::GET, &["sandboxes", id]).await?;
        self.send_about_sandbox(&request).await?.json::<wire::Sandbox>()?.convert().ok_or(Error::NotFound)
    }

    async fn get_running(&self, id: &str) -> Result<Sandbox> {
        let sandbox = self.get(id).await?;
        match sandbox.state {
            State::Running => Ok(sandbox),
            state => Err(Error::Failed(format!("it is {state}"))),
        }
    }
}

/// The way into one sandbox. Any request to it may wake a sandbox that has come to rest.
#[derive(Clone)]
pub struct Toolbox {
    pub client: Arc<Client>,
    id: String,
    base: Url,
}

impl Toolbox {
    /// Reads the state afresh, since a row of the list may be old.
    pub async fn open(client: &Arc<Client>, id: &str) -> Result<Self> {
        Self::of_running(client, &client.get_running(id).await?)
    }

    pub fn of_running(client: &Arc<Client>, sandbox: &Sandbox) -> Result<Self> {
        Ok(Self {
            client: client.clone(),
            id: sandbox.id.clone(),
            base: toolbox::locate(&client.api.base, sandbox)?,
        })
    }

    /// To be asked before any request that the user did not just cause.
    pub async fn check_running(&self) -> Result<()> {
        check_still_usable(self.client.get(&self.id).await)
    }

    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        Ok(Request { bearer: Some(self.token().await?), ..toolbox::request(&self.base, method, path) })
    }

    async fn token(&self) -> Result<SecretString> {
        let tokens = &self.client.toolbox_tokens;
        if let Some(token) = tokens.lock().get(&self.id).and_then(Lease::valid_token) {
            return Ok(token);
        }
        let request = self.client.request(Method::POST, &["sandboxes", &self.id, "access-token"]).await?;
        let request = Request { repeatable: true, ..request }.json(json!({}));
        let granted: ToolboxToken = self.client.send_about_sandbox(&request).await?.json()?;
        let token = SecretString::from(granted.access_token);
        tokens.lock().insert(self.id.clone(), Lease { token: token.clone(), until: granted.expires_at });
        Ok(token)
    }

    /// Any status is a response. A token that is refused is replaced once.
    pub async fn ask(&self, request: &Request) -> Result<Response> {
        let response = self.client.api.http.send(request).await?;
        if response.status != 401 {
            return Ok(response);
        }
        self.client.toolbox_tokens.lock().remove(&self.id);
        self.client.api.http.send(&Request { bearer: Some(self.token().await?), ..request.clone() }).await
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.accept(self.ask(request).await?)
    }

    pub fn accept(&self, response: Response) -> Result<Response> {
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response)) }
    }

    pub fn parse_error(&self, response: Response) -> Error {
        match response.status.as_u16() {
            401 => {
                self.client.toolbox_tokens.lock().remove(&self.id);
                Error::Unreachable("its toolbox refused the token that Daytona made for it".into())
            }
            _ => response.into_error(),
        }
    }
}
