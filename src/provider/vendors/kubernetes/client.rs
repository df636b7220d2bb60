//! Requests to the API server, within the account's namespace.

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::login::{Login, Source};
use super::wire::List;
use crate::model::{Error, Result, abridge};
use crate::net::websocket::Socket;
use crate::net::{Chunks, Request, Response, join_path};

const PAGE_SIZE: usize = 500;
const MAX_PAGES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub struct Resource {
    group: &'static str,
    plural: &'static str,
}

const EXTENSIONS: &str = "apis/extensions.agents.x-k8s.io/v1beta1";
pub const SANDBOXES: Resource = Resource { group: "apis/agents.x-k8s.io/v1beta1", plural: "sandboxes" };
pub const CLAIMS: Resource = Resource { group: EXTENSIONS, plural: "sandboxclaims" };
pub const POOLS: Resource = Resource { group: EXTENSIONS, plural: "sandboxwarmpools" };
pub const PODS: Resource = Resource { group: "api/v1", plural: "pods" };

pub struct Client {
    source: Source,
    /// The last one, and whether the server has rejected it.
    login: Mutex<Option<(Arc<Login>, bool)>>,
    /// A plugin must not be asked twice at once.
    logging_in: tokio::sync::Mutex<()>,
}

/// A request, and the login that it was made with.
pub struct Call {
    pub request: Request,
    login: Arc<Login>,
    resource: Resource,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    reason: String,
    message: String,
    details: Value,
}

impl Call {
    pub fn query(self, name: &str, value: impl ToString) -> Self {
        Self { request: self.request.query(name, value), ..self }
    }
}

impl Client {
    pub fn new(source: Source) -> Self {
        Self { source, login: Mutex::default(), logging_in: Default::default() }
    }

    async fn login(&self) -> Result<Arc<Login>> {
        let _turn = self.logging_in.lock().await;
        let last = self.login.lock().clone();
        if let Some((login, false)) = last.as_ref().filter(|(login, _)| login.is_current()) {
            return Ok(login.clone());
        }
        let context = last.as_ref().and_then(|(login, _)| login.context.as_deref());
        let login = Arc::new(self.source.log_in(context).await?);
        *self.login.lock() = Some((login.clone(), false));
        Ok(login)
    }

    /// `rest` is a name, and perhaps one of its subresources.
    pub async fn call(&self, method: Method, resource: Resource, rest: &[&str]) -> Result<Call> {
        let login = self.login().await?;
        let mut path: Vec<_> = resource.group.split('/').collect();
        path.extend(["namespaces", &login.namespace, resource.plural].iter().chain(rest));
        let request =
            Request { bearer: login.token.clone(), ..Request::new(method, join_path(&login.base, &path)) };
        Ok(Call { request, login, resource })
    }

    /// A rejected request has had no effect, so it is sent once more if there is a newer login.
    pub async fn send(&self, call: &Call) -> Result<Response> {
        let mut response = call.login.http.send(&call.request).await?;
        if response.status == 401 && call.login.context.is_some() {
            self.reject(&call.login);
            let login = self.login().await?;
            response =
                login.http.send(&Request { bearer: login.token.clone(), ..call.request.clone() }).await?;
        }
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response, call)) }
    }

    fn reject(&self, login: &Arc<Login>) {
        if let Some((_, is_rejected)) =
            self.login.lock().as_mut().filter(|(last, _)| Arc::ptr_eq(last, login))
        {
            *is_rejected = true;
        }
    }

    pub async fn read<T: DeserializeOwned>(&self, resource: Resource, name: &str) -> Result<T> {
        self.send(&self.call(Method::GET, resource, &[name]).await?).await?.json()
    }

    pub async fn first_page<T: DeserializeOwned>(&self, resource: Resource) -> Result<List<T>> {
        self.send(&self.call(Method::GET, resource, &[]).await?.query("limit", 1)).await?.json()
    }

    /// Hands over each item, and returns the version from which a watch goes on.
    pub async fn list<T: DeserializeOwned>(
        &self,
        resource: Resource,
        mut take: impl FnMut(T),
    ) -> Result<String> {
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let mut call = self.call(Method::GET, resource, &[]).await?.query("limit", PAGE_SIZE);
            call.request = call.request.optional_query("continue", cursor.as_ref());
            let List { metadata, items } = self.send(&call).await?.json()?;
            for item in items {
                take(item);
            }
            match metadata.next.filter(|next| !next.is_empty()) {
                None => return Ok(metadata.resource_version),
                next if next == cursor => break,
                next => cursor = next,
            }
        }
        Err(Error::Failed(format!("the list of {} does not end", resource.plural)))
    }

    /// Without strict validation, the server would drop what an older version of the resource lacks.
    pub async fn create<T: DeserializeOwned>(&self, resource: Resource, object: Value) -> Result<T> {
        let mut call = self.call(Method::POST, resource, &[]).await?.query("fieldValidation", "Strict");
        call.request.json = Some(object);
        self.send(&call).await?.json()
    }

    /// The uid keeps it from reaching a newer object of the same name.
    pub async fn patch(&self, resource: Resource, name: &str, uid: &str, spec: Value) -> Result<()> {
        let mut call = self.call(Method::PATCH, resource, &[name]).await?.query("fieldValidation", "Strict");
        call.request = call.request.header("content-type", "application/merge-patch+json")?;
        call.request.body =
            Some(serde_json::json!({ "metadata": { "uid": uid }, "spec": spec }).to_string().into());
        call.request.repeatable = true;
        self.send(&call).await.map(drop)
    }

    pub async fn delete(&self, resource: Resource, name: &str, uid: &str) -> Result<()> {
        let mut call = self.call(Method::DELETE, resource, &[name]).await?;
        call.request.json = Some(serde_json::json!({ "preconditions": { "uid": uid } }));
        self.send(&call).await.map(drop)
    }

    pub async fn download(&self, call: &Call) -> Result<Chunks> {
        Ok(call.login.http.download(&call.request, |response| self.parse_error(response, call)).await?.1)
    }

    pub async fn websocket(&self, call: &Call, protocol: &str) -> Result<Socket> {
        let request = call.request.clone().header("sec-websocket-protocol", protocol)?;
        let too_old =
            || Error::Failed(format!("the cluster lacks {protocol}, which came with Kubernetes 1.30"));
        let explain = |response: Response| {
            let is_unknown = String::from_utf8_lossy(&response.body).contains("requested protocol");
            if is_unknown { too_old() } else { self.parse_error(response, call) }
        };
        let (headers, socket) = call.login.http.websocket(&request, explain).await?;
        headers
            .get("sec-websocket-protocol")
            .filter(|chosen| *chosen == protocol)
            .map(|_| socket)
            .ok_or_else(too_old)
    }

    fn parse_error(&self, response: Response, call: &Call) -> Error {
        let status: Status = response.json().unwrap_or_default();
        let namespace = &call.login.namespace;
        match response.status.as_u16() {
            401 => {
                self.reject(&call.login);
                self.source.rejection(&call.login)
            }
            403 if let Some(denied) = denied_request(&status.message) => Error::Auth(format!(
                "you may not {denied} in the namespace {namespace}; ask for the Role on the manual's Kubernetes page"
            )),
            404 if status.details["kind"] == "namespaces" => Error::Invalid(format!(
                "the cluster has no namespace {namespace}; create it, or set `namespace`"
            )),
            404 if status.details["kind"] == call.resource.plural && status.details["name"].is_string() => {
                Error::NotFound
            }
            404 if call.resource != PODS => Error::Failed(format!(
                "HTTP 404: the cluster has no {} in {}; install agent-sandbox{}",
                call.resource.plural,
                call.resource.group.trim_start_matches("apis/"),
                if call.resource == SANDBOXES { "" } else { "'s extensions" }
            )),
            409 if status.reason == "AlreadyExists" => {
                Error::Invalid("a sandbox of that name exists already".into())
            }
            // A list's cursor has expired.
            410 => Error::Unreachable(abridge(&status.message)),
            _ => response.into_error(),
        }
    }
}

/// Such as `get pods/exec`, from a message that has `cannot get resource "pods/exec"`.
fn denied_request(message: &str) -> Option<String> {
    let (before, after) = message.split_once(" resource \"")?;
    let verb = before.rsplit_once(" cannot ")?.1;
    Some(abridge(&format!("{verb} {}", after.split_once('"')?.0)))
}
