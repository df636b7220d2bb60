//! Pocketenv: a broker whose sandboxes run on ten different backends.

mod backends;
mod wire;
mod xrpc;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::json;
use url::Url;

use self::xrpc::Xrpc;
use super::binary_pty;
use super::registry::{Kind, Setup};
use super::socket_pty::Liveness;
use super::{Connection, Input, Page, Progress, Provider, SessionRequest};
use crate::config::{ConfigError, Credential, json_text};
use crate::model::{Endpoint, Error, Field, Offer, Result, Sandbox, Spec, Verb};
use crate::net::{Http, Request, Response, join_path};

pub const KIND: Kind = Kind { name: "pocketenv", logins, open };

const PAGE_SIZE: usize = 100;
const DEFAULT_TEMPLATE: &str = "openclaw";
/// Connecting boots the container, which the vendor allows two minutes.
const BOOT_TIMEOUT: Duration = Duration::from_secs(120);
/// Lets a shell show its prompt again after Ctrl-C.
const PAUSE_BETWEEN_KEYS: Duration = Duration::from_millis(250);

fn logins() -> Vec<Credential> {
    let file = Credential::in_home(".pocketenv/token.json", |json| json_text(json, "/token"));
    [Credential::Variable("POCKETENV_TOKEN".into())].into_iter().chain(file).collect()
}

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let api = setup.url("url", "POCKETENV_API_URL", "https://api.pocketenv.io")?;
    let worker_pattern = setup.url("worker_url", "POCKETENV_CF_URL", "https://sbx.pocketenv.io")?;
    let xrpc = Xrpc::new(setup.http.clone(), api, setup.token()?.source);
    Ok(Arc::new(Pocketenv { xrpc, worker_pattern, http: setup.http.clone() }))
}

struct Pocketenv {
    xrpc: Xrpc,
    worker_pattern: Url,
    http: Arc<Http>,
}

#[async_trait]
impl Provider for Pocketenv {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        // Listing needs no token, so it would go on working after the login had stopped.
        self.xrpc.terminal_token().await?;
        let offset: usize = cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        let (did, limit) = (self.xrpc.did().await?, PAGE_SIZE.to_string());
        let parameters = [("did", did), ("limit", &limit), ("offset", &offset.to_string())];
        let page: wire::Listing = self.xrpc.query("actor.getActorSandboxes", &parameters).await?;
        let end = offset + page.sandboxes.len();
        let next = (end > offset && end < page.total).then(|| end.to_string());
        Ok(Page {
            sandboxes: page.sandboxes.into_iter().map(Sandbox::from).collect(),
            next,
            problems: Vec::new(),
        })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        let found: wire::Lookup = self.xrpc.query("sandbox.getSandbox", &[("id", id)]).await?;
        found.into_sandbox()
    }

    fn offers(&self) -> &'static [Offer] {
        const OFFERS: &[Offer] = &[
            Offer::new(Field::Name, "Unique across Pocketenv, and public. Left empty, one is made up"),
            Offer::new(Field::Image, "A template: openclaw (the default), claude-code, codex, opencode…"),
            Offer::new(Field::Repo, "A git URL to clone. It is published in your AT Protocol records"),
        ];
        OFFERS
    }

    async fn create(&self, spec: &Spec, _progress: Progress<'_>) -> Result<Sandbox> {
        // This makes the user's row, without which the sandbox would have no owner and never be listed.
        self.xrpc.profile().await?;
        let mut body = json!({ "base": spec.image.as_deref().unwrap_or(DEFAULT_TEMPLATE), "provider": backends::DEFAULT });
        if let Some(repo) = &spec.repo {
            body["repo"] = json!(repo);
        }
        let created: wire::Created =
            self.xrpc.call("sandbox.createSandbox", &[], Some(body)).await?.json()?;
        // Create drops any name, so it is given afterwards.
        if let Some(name) = &spec.name {
            let details = json!({ "$type": "io.pocketenv.sandbox.defs#sandboxDetailsPref", "name": name });
            let body = json!({ "sandboxId": created.id, "preferences": [details] });
            self.xrpc.call("sandbox.putPreferences", &[], Some(body)).await.map_err(|error| {
                Error::Failed(format!(
                    "it was created as {}, but could not be named {name}: {error}",
                    created.name
                ))
            })?;
        }
        self.get(&created.id).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        // Start is refused without a body, and the others with one.
        let (method, body) = match verb {
            Verb::Start => ("sandbox.startSandbox", Some(json!({}))),
            Verb::Stop => ("sandbox.stopSandbox", None),
            Verb::Delete => ("sandbox.deleteSandbox", None),
            Verb::Pause | Verb::Resume => return Err(super::unsupported("pause")),
        };
        self.xrpc.call(method, &[("id", &sandbox.id)], body).await.map(drop)
    }

    async fn endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        let exposed: wire::Ports = self.xrpc.query("sandbox.getExposedPorts", &[("id", &sandbox.id)]).await?;
        Ok(exposed.ports.into_iter().map(Endpoint::from).collect())
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let worker = backends::worker_url(&self.worker_pattern, sandbox.image.as_deref())?;
        let mut url = join_path(&worker, &["v1", "sandboxes", &sandbox.id, "ws", "terminal"]);
        let token = self.xrpc.terminal_token().await?;
        url.query_pairs_mut().append_pair("t", token.expose_secret()).append_pair("session", &request.id);
        let upgrade = Request { timeout: BOOT_TIMEOUT, ..Request::new(Method::GET, url) };
        let (_, socket) = self.http.websocket(&upgrade, Response::into_error).await?;
        binary_pty::attach(socket, request.size, Liveness::PingsAndResizes).await
    }

    /// There is no call for this, so it types what a person would, but nothing that could confirm a prompt:
    /// Ctrl-C, then Ctrl-E and Ctrl-U to empty the line, then Ctrl-D.
    async fn end_session(&self, _sandbox_id: &str, _session: &str, live: Option<Connection>) -> Result<()> {
        let Some(connection) = live else { return Ok(()) };
        for keys in [&b"\x03"[..], b"\x05\x15\x04"] {
            let _ = connection.input.send(Input::Bytes(keys.into())).await;
            tokio::time::sleep(PAUSE_BETWEEN_KEYS).await;
        }
        Ok(())
    }
}
