//! Requests to the control API, which takes the key, and to toolboxes, each of which takes a token of its own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::super::login::{explain_rejection, is_sign_in_token};
use super::super::{PAGE_SIZE, toolbox};
use super::wire;
use crate::model::{Error, Result, Sandbox, State};
use crate::net::{Request, Response};
use crate::provider::support::{self, Api};
use crate::provider::transport::check_still_usable;

/// A token is replaced this long before it expires.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(60);

pub struct Client {
    pub api: Api,
    /// What a sign-in token is exchanged for. A key belongs to one already.
    project: Option<String>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    project_token: Option<CachedToken>,
    /// By the sandbox's id.
    toolbox_tokens: HashMap<String, CachedToken>,
    /// The collections that were last served by the plain list.
    unsearchable: HashSet<String>,
}

struct CachedToken {
    token: SecretString,
    until: Timestamp,
}

impl CachedToken {
    fn valid_token(&self) -> Option<SecretString> {
        (self.until.duration_since(Timestamp::now()) > RENEWAL_MARGIN).then(|| self.token.clone())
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

pub fn error_code(response: &Response) -> String {
    response.json::<Value>().unwrap_or_default()["code"].as_str().unwrap_or_default().to_owned()
}

/// `ask` is given the cursor of each page but the first.
pub async fn every_page<T, F>(ask: impl Fn(Option<String>) -> F) -> Result<Vec<T>>
where
    T: DeserializeOwned,
    F: Future<Output = Result<Response>>,
{
    let ask = &ask;
    let page = |cursor| async move {
        let wire::Listing { items, next_cursor } = ask(cursor).await?.json()?;
        Ok((items, next_cursor.filter(|cursor| !cursor.is_empty())))
    };
    support::every_page(page).await
}

impl Client {
    pub fn new(api: Api, project: Option<String>) -> Self {
        Self { api, project, cache: Mutex::default() }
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
        if let Some(token) = self.cache.lock().project_token.as_ref().and_then(CachedToken::valid_token) {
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
        let token = SecretString::from(granted.access_token);
        self.cache.lock().project_token = Some(CachedToken { token: token.clone(), until });
        Ok(token)
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.accept(self.api.http.send(request).await?)
    }

    /// For a request in which only the sandbox can be what is not found.
    pub async fn send_about_sandbox(&self, request: &Request) -> Result<Response> {
        match self.api.http.send(request).await? {
            response if response.status == 404 && error_code(&response) == "NOT_FOUND" => {
                Err(Error::NotFound)
            }
            response => self.accept(response),
        }
    }

    fn accept(&self, response: Response) -> Result<Response> {
        match response.status.as_u16() {
            200..300 => return Ok(response),
            401 => self.cache.lock().project_token = None,
            // A quota, which waiting does not lift.
            429 if error_code(&response) == "LIMIT_EXCEEDED" => {
                return Err(Error::Failed(response.explanation().unwrap_or("a quota is used up".into())));
            }
            _ => {}
        }
        Err(explain_rejection(self.api.parse_error(response), &self.api))
    }

    /// A deployment serves either the search or the plain list, and a temporary failure of one is no reason
    /// to ask the other.
    pub async fn search(
        &self,
        collection: &str,
        filter: Option<(&str, &str)>,
        cursor: Option<String>,
    ) -> Result<Response> {
        let ask = async |path: &[&str]| {
            let request = self.request(Method::GET, path).await?.query("limit", PAGE_SIZE);
            let mut request = request.optional_query("cursor", cursor.as_deref());
            if let Some((name, value)) = filter {
                request = request.query(name, value);
            }
            self.api.http.send(&request).await
        };
        if self.can_search(collection) {
            let response = ask(&[collection, "search"]).await?;
            if !matches!(response.status.as_u16(), 404 | 501) {
                return self.accept(response);
            }
        }
        let response = ask(&[collection]).await?;
        if response.status.is_success() {
            self.cache.lock().unsearchable.insert(collection.into())
        } else {
            self.cache.lock().unsearchable.remove(collection)
        };
        self.accept(response)
    }

    pub fn can_search(&self, collection: &str) -> bool {
        !self.cache.lock().unsearchable.contains(collection)
    }

    pub async fn get(&self, id: &str) -> Result<Sandbox> {
        let request = self.request(Method::GET, &["sandboxes", id]).await?;
        self.send_about_sandbox(&request).await?.json::<wire::Sandbox>()?.convert().ok_or(Error::NotFound)
    }
}

/// The API inside one sandbox. Any request to it may wake a paused or stopped sandbox.
#[derive(Clone)]
pub struct Toolbox {
    pub client: Arc<Client>,
    id: String,
    base: Url,
}

impl Toolbox {
    /// Reads the state afresh, since a row of the list may be old.
    pub async fn open(client: &Arc<Client>, id: &str) -> Result<Self> {
        let sandbox = client.get(id).await?;
        if sandbox.state != State::Running {
            return Err(Error::Failed(format!("it is {}", sandbox.state)));
        }
        Self::of_running(client, &sandbox)
    }

    pub fn of_running(client: &Arc<Client>, sandbox: &Sandbox) -> Result<Self> {
        let base = toolbox::locate(&client.api.base, sandbox)?;
        Ok(Self { client: client.clone(), id: sandbox.id.clone(), base })
    }

    /// To be asked before any request that the user did not just cause.
    pub async fn check_running(&self) -> Result<()> {
        check_still_usable(self.client.get(&self.id).await)
    }

    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        Ok(Request { bearer: Some(self.token().await?), ..toolbox::request(&self.base, method, path) })
    }

    async fn token(&self) -> Result<SecretString> {
        let cache = &self.client.cache;
        if let Some(token) = cache.lock().toolbox_tokens.get(&self.id).and_then(CachedToken::valid_token) {
            return Ok(token);
        }
        let request = self.client.request(Method::POST, &["sandboxes", &self.id, "access-token"]).await?;
        let request = Request { repeatable: true, ..request }.json(json!({}));
        let granted: ToolboxToken = self.client.send_about_sandbox(&request).await?.json()?;
        let token = SecretString::from(granted.access_token);
        let cached = CachedToken { token: token.clone(), until: granted.expires_at };
        cache.lock().toolbox_tokens.insert(self.id.clone(), cached);
        Ok(token)
    }

    /// Any status is a response. A token that is refused is replaced once.
    pub async fn send_unchecked(&self, request: &Request) -> Result<Response> {
        let response = self.client.api.http.send(request).await?;
        if response.status != 401 {
            return Ok(response);
        }
        self.client.cache.lock().toolbox_tokens.remove(&self.id);
        self.client.api.http.send(&Request { bearer: Some(self.token().await?), ..request.clone() }).await
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.accept(self.send_unchecked(request).await?)
    }

    pub fn accept(&self, response: Response) -> Result<Response> {
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response)) }
    }

    pub fn parse_error(&self, response: Response) -> Error {
        if response.status != 401 {
            return response.into_error();
        }
        self.client.cache.lock().toolbox_tokens.remove(&self.id);
        Error::Unreachable("its toolbox refused the token that Daytona made for it".into())
    }
}
