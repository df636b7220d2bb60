//! The agent in a running sandbox: Connect-RPC in JSON for processes, and plain HTTP for files.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::multipart::{Form, Part};
use reqwest::{Body, Method};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::client::Client;
use super::events::{Events, envelope};
use super::hosts::Route;
use super::pauses::{self, Warning};
use super::wire::{Detail, EnvdVersion};
use crate::model::{Error, Result, Size, State, Unavailable};
use crate::net::{Chunks, Http, PING_INTERVAL, Request, Response, join_path};

pub const ENVD_PORT: u16 = 49983;
/// Whom an envd that knows no default user is asked to act as.
const FALLBACK_USER: &str = "user";
/// A terminal takes this much at once, so a slow answer means a bad link.
const MAX_KEY_BYTES: usize = 1024;
/// More is answered only once the program has read it.
const BULK_INPUT_TIMEOUT: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub struct Envd {
    http: Arc<Http>,
    route: Route,
    token: Option<SecretString>,
    pub version: EnvdVersion,
}

impl Envd {
    /// Reads the state first, since traffic may resume a paused sandbox.
    pub async fn open(client: &Client, id: &str) -> Result<Self> {
        Self::new(client, &client.detail(id).await?)
    }

    /// For a stream, which has to close when the warning comes.
    pub async fn open_until_pause(client: &Arc<Client>, id: &str) -> Result<(Self, Warning)> {
        let detail = client.detail(id).await?;
        Ok((Self::new(client, &detail)?, pauses::watch(client, &detail)?))
    }

    pub fn new(client: &Client, detail: &Detail) -> Result<Self> {
        let state = detail.listed.state();
        if state != State::Running {
            return Err(Unavailable::WrongState(state).into());
        }
        let token = detail.envd_access_token.as_deref().filter(|token| !token.is_empty()).map(Into::into);
        let route = client.hosts.route(detail, ENVD_PORT)?;
        Ok(Self { http: client.api.http.clone(), route, token, version: detail.listed.envd_version() })
    }

    fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        let mut request = Request::new(method, join_path(&self.route.url, path));
        for (name, value) in &self.route.headers {
            request = request.header(name, value)?;
        }
        let Some(token) = &self.token else { return Ok(request) };
        request.secret_header("x-access-token", token)
    }

    /// Never with `Connect-Timeout-Ms`, at the end of which envd kills the process.
    fn procedure(&self, name: &str) -> Result<Request> {
        let request = self.request(Method::POST, &["process.Process", name])?;
        let request = request.header("connect-protocol-version", "1")?;
        if self.version.has_default_user() {
            return Ok(request);
        }
        let user = BASE64_STANDARD.encode(format!("{FALLBACK_USER}:"));
        request.header("authorization", &format!("Basic {user}"))
    }

    pub async fn processes(&self) -> Result<Response> {
        let request = Request { repeatable: true, ..self.procedure("List")?.json(json!({})) };
        let response = self.http.send(&request).await?;
        if response.status.is_success() { Ok(response) } else { Err(parse_error(response)) }
    }

    pub async fn resize(&self, pid: u32, size: Size) -> Result<()> {
        self.call_repeatable(pid, "Update", json!({ "pty": pty(size) })).await
    }

    /// `signal` is `SIGNAL_SIGTERM` or `SIGNAL_SIGKILL`.
    pub async fn signal(&self, pid: u32, signal: &str) -> Result<()> {
        self.call_repeatable(pid, "SendSignal", json!({ "signal": signal })).await
    }

    pub async fn close_stdin(&self, pid: u32) -> Result<()> {
        self.call_repeatable(pid, "CloseStdin", json!({})).await
    }

    /// For what does no harm if it arrives twice.
    async fn call_repeatable(&self, pid: u32, procedure: &str, message: Value) -> Result<()> {
        self.call(Request { repeatable: true, ..self.procedure(procedure)? }, pid, message).await
    }

    /// `channel` is `pty` or `stdin`. Calls carry no sequence number, so only one may be under way.
    pub async fn send_input(&self, pid: u32, channel: &str, bytes: &[u8]) -> Result<()> {
        let request = self.procedure("SendInput")?;
        let are_keys = channel == "pty" && bytes.len() <= MAX_KEY_BYTES;
        let request = if are_keys { request } else { request.timeout(BULK_INPUT_TIMEOUT) };
        self.call(request, pid, json!({ "input": { channel: BASE64_STANDARD.encode(bytes) } })).await
    }

    /// By pid, because envd may miss a process that is selected by tag. One that has ended is no failure.
    async fn call(&self, request: Request, pid: u32, mut message: Value) -> Result<()> {
        message["process"] = json!({ "pid": pid });
        let response = self.http.send(&request.json(message)).await?;
        let has_ended = || response.json::<Value>().is_ok_and(|body| body["code"] == "not_found");
        if response.status.is_success() || has_ended() { Ok(()) } else { Err(parse_error(response)) }
    }

    /// Returns the new process's pid, and what it does.
    pub async fn start(&self, message: &Value) -> Result<(u32, Events)> {
        let started = self.stream(self.procedure("Start")?, message).await?;
        started.ok_or_else(|| Error::Failed("the sandbox's agent did not find what it was to start".into()))
    }

    /// What a process does from now on. `None` if it ended more than half a minute ago.
    pub async fn attach(&self, pid: u32) -> Result<Option<Events>> {
        let request = Request { repeatable: true, ..self.procedure("Connect")? };
        let attached = self.stream(request, &json!({ "process": { "pid": pid } })).await?;
        Ok(attached.map(|(_, events)| events))
    }

    async fn stream(&self, request: Request, message: &Value) -> Result<Option<(u32, Events)>> {
        let request = Request { body: Some(envelope(message)), ..request }
            .header("content-type", "application/connect+json")?
            .header("keepalive-ping-interval", &PING_INTERVAL.as_secs().to_string())?;
        Events::begin(self.http.download(&request, parse_error).await?.1).await
    }

    fn file(&self, method: Method, path: &str) -> Result<Request> {
        let request = self.request(method, &["files"])?.query("path", path);
        Ok(if self.version.has_default_user() { request } else { request.query("username", FALLBACK_USER) })
    }

    pub async fn download(&self, path: &str) -> Result<Chunks> {
        Ok(self.http.download(&self.file(Method::GET, path)?, parse_error).await?.1)
    }

    /// As a form, which every version takes.
    pub async fn upload(&self, path: &str, content: Chunks, length: u64) -> Result<()> {
        let part = Part::stream_with_length(Body::wrap_stream(content), length).file_name("file");
        let request = self.file(Method::POST, path)?;
        let response = self.http.upload(&request, |it| it.multipart(Form::new().part("file", part))).await?;
        if response.status.is_success() { Ok(()) } else { Err(parse_error(response)) }
    }
}

pub fn pty(size: Size) -> Value {
    json!({ "size": { "cols": size.columns(), "rows": size.rows() } })
}

/// Never [`Error::NotFound`]: the proxy says the same of a paused sandbox as of one that is gone.
fn parse_error(response: Response) -> Error {
    let explanation = response.explanation().unwrap_or_default();
    match response.status.as_u16() {
        401 => Error::Failed(format!("the sandbox's agent refused access ({})", response.into_error())),
        409 if explanation.contains("transitioning") => {
            Error::Unreachable("it is pausing or resuming".into())
        }
        // With these words the proxy says that it has passed nothing on.
        502 if explanation.contains("was not found") || explanation.contains("port is not open") => {
            Error::Unreachable(format!("the sandbox does not answer: {explanation}"))
        }
        _ => response.into_error(),
    }
}
