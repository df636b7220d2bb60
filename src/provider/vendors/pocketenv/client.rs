//! Pocketenv's XRPC conventions: who the user is, and what each status means.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Method;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::wire::{Identity, Token};
use crate::model::{Error, Result};
use crate::net::{Request, Response, join_path};
use crate::provider::support::{Api, claims, every_page};

/// Procedures block on the backend, and the profile on the user's own data server.
pub const SLOW_TIMEOUT: Duration = Duration::from_secs(130);
pub const PAGE_SIZE: usize = 100;
pub const MAX_BODY_BYTES: usize = 100 * 1024;
const TERMINAL_TOKEN: &str = "actor.getTerminalToken";

pub type Query<'a> = &'a [(&'a str, &'a str)];

pub struct Client {
    pub api: Api,
    terminal_token: Mutex<Option<SecretString>>,
}

impl Client {
    pub fn new(api: Api) -> Self {
        Self { api, terminal_token: Mutex::default() }
    }

    pub fn anonymous(&self, verb: Method, method: &str) -> Request {
        Request::new(verb, join_path(&self.api.base, &["xrpc", &format!("io.pocketenv.{method}")]))
    }

    pub async fn request(&self, verb: Method, method: &str, query: Query<'_>) -> Result<Request> {
        let request = self.api.request(verb, &["xrpc", &format!("io.pocketenv.{method}")]).await?;
        Ok(query.iter().fold(request, |request, (name, value)| request.query(name, value)))
    }

    pub async fn query<T: DeserializeOwned>(&self, method: &str, query: Query<'_>) -> Result<T> {
        self.send(&self.request(Method::GET, method, query).await?).await?.json()
    }

    /// The array under `key`, from every page.
    pub async fn query_all<T: DeserializeOwned>(
        &self,
        method: &str,
        query: Query<'_>,
        key: &str,
    ) -> Result<Vec<T>> {
        let ask = |offset: Option<usize>| async move {
            let offset = offset.unwrap_or(0);
            let request = self.request(Method::GET, method, query).await?;
            let request = request.query("limit", PAGE_SIZE).query("offset", offset);
            let mut page: serde_json::Map<String, Value> = self.send(&request).await?.json()?;
            // An internal failure answers 200, with an empty list and no total.
            let total = page.get("total").and_then(Value::as_u64);
            let more = page.remove(key).and_then(|more| serde_json::from_value::<Vec<T>>(more).ok());
            let unreadable = || Error::Unreachable(format!("the service could not list the {key}"));
            let (total, more) = total.zip(more).ok_or_else(unreadable)?;
            let end = offset + more.len();
            Ok((more, (end > offset && (end as u64) < total).then_some(end)))
        };
        every_page(ask).await
    }

    /// A procedure that takes a body is refused without one, and any other with one.
    pub async fn procedure(&self, method: &str, query: Query<'_>, json: Option<Value>) -> Result<Request> {
        if json.as_ref().is_some_and(|json| json.to_string().len() > MAX_BODY_BYTES) {
            let most = MAX_BODY_BYTES / 1024;
            return Err(Error::Invalid(format!("that is too large: Pocketenv takes {most} KiB at a time")));
        }
        Ok(Request { json, timeout: SLOW_TIMEOUT, ..self.request(Method::POST, method, query).await? })
    }

    pub async fn call(&self, method: &str, query: Query<'_>, json: Option<Value>) -> Result<()> {
        self.send(&self.procedure(method, query, json).await?).await.map(drop)
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        let response = self.api.http.send(request).await?;
        if response.status.is_success() {
            return Ok(response);
        }
        Err(self.parse_error(request, response).await)
    }

    pub async fn parse_error(&self, request: &Request, response: Response) -> Error {
        let name = error_name(&response);
        match (response.status.as_u16(), name.as_deref()) {
            (401, _) => self.reject_token(),
            // A wrong URL gives 404 too, but without an error's name.
            (404, Some(name)) if name.ends_with("NotFound") || name == "XRPCNotSupported" => Error::NotFound,
            (500, Some("AgentCreationError")) => {
                Error::Auth("Pocketenv's AT Protocol session has ended; run `sandbar login`".into())
            }
            (500, Some("InternalServerError")) if self.is_token_bad().await => self.reject_token(),
            // A gateway stopped waiting, and the backend may well carry on.
            (504 | 524, _) if !request.repeatable => Error::OutcomeUnknown,
            _ => response.into_error(),
        }
    }

    /// A bad token gives 500, like an outage. Only in an outage does the same call fail without it.
    async fn is_token_bad(&self) -> bool {
        let status = async |request| self.api.http.send(&request).await.ok().map(|it| it.status.as_u16());
        let Ok(with_token) = self.request(Method::GET, TERMINAL_TOKEN, &[]).await else { return false };
        status(with_token).await == Some(500)
            && status(self.anonymous(Method::GET, TERMINAL_TOKEN)).await == Some(401)
    }

    pub fn reject_token(&self) -> Error {
        *self.terminal_token.lock() = None;
        self.api.token.as_ref().map_or(Error::Auth("token rejected".into()), crate::config::Token::reject)
    }

    /// It never expires. Fetching it is also the cheapest proof that the login is good.
    pub async fn terminal_token(&self) -> Result<SecretString> {
        if let Some(token) = self.terminal_token.lock().clone() {
            return Ok(token);
        }
        let Token { token } = self.query(TERMINAL_TOKEN, &[]).await?;
        Ok(self.terminal_token.lock().insert(token.into()).clone())
    }

    /// From the token if it says, because the profile can take minutes and is empty without a Bluesky record.
    pub async fn did(&self) -> Result<String> {
        let token = self.api.request(Method::GET, &[]).await?.bearer;
        if let Some(did) = token.as_ref().and_then(did_in) {
            return Ok(did);
        }
        let profile = self.profile().await?;
        profile.did.ok_or_else(|| Error::Auth("the token names no account; run `sandbar login`".into()))
    }

    pub async fn profile(&self) -> Result<Identity> {
        let request = self.request(Method::GET, "actor.getProfile", &[]).await?;
        self.send(&request.timeout(SLOW_TIMEOUT)).await?.json()
    }
}

pub fn error_name(response: &Response) -> Option<String> {
    Some(response.json::<Value>().ok()?.get("error")?.as_str()?.to_owned())
}

pub fn did_in(token: &SecretString) -> Option<String> {
    claims(token)["did"].as_str().map(String::from)
}
