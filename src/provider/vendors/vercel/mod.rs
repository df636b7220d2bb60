//! Vercel Sandbox. A sandbox is a lasting record, known by its name, and each boot of it is a session.

mod client;
mod create;
mod endpoints;
mod exec;
mod files;
mod login;
mod snapshots;
mod team;
mod terminal;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use self::client::Client;
use self::login::{Scope, logins};
use crate::config::ConfigError;
use crate::model::{Error, Result, Sandbox, Spec, Unavailable, Verb, web_url};
use crate::net::Request;
use crate::provider::support::Api;
use crate::provider::transport::persistent_shell::PersistentShells;
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "vercel", logins, open, fields: create::FIELDS };

/// For the calls that boot a machine or save its disk.
const SLOW_TIMEOUT: Duration = Duration::from_secs(300);
const SHORTEST_EXTENSION_MS: i64 = 1000;

fn open(setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let base = setup.settings.url("url")?.or_else(|| web_url("https://api.vercel.com"));
    let base = base.ok_or_else(|| setup.settings.error("url", "this key is required"))?;
    let api = Api { http: setup.http.clone(), base, token: Some(setup.token()?), key_header: None };
    let ambient = Scope::from_environment(setup.environment);
    let client = Arc::new(Client::new(api, Scope::configured(setup.settings)?, ambient));
    let deletes_snapshots = setup.settings.boolean("delete_snapshots")?.unwrap_or(false);
    Ok(Arc::new(Vercel { client, deletes_snapshots, shells: PersistentShells::in_tmux(true) }))
}

struct Vercel {
    client: Arc<Client>,
    /// Whether a sandbox's snapshots go with it. Otherwise they are billed until they expire.
    deletes_snapshots: bool,
    shells: PersistentShells,
}

impl Vercel {
    /// This GET boots a machine and starts its bill, so it is sent once.
    async fn resume(&self, name: &str) -> Result<()> {
        let request = self.client.sandbox_request(Method::GET, name).await?.query("resume", true);
        self.client.send(&Request { repeatable: false, timeout: SLOW_TIMEOUT, ..request }).await.map(drop)
    }

    async fn stop(&self, name: &str) -> Result<()> {
        let session = self.client.look_up(name).await?.session;
        let request = self.client.session_request(Method::POST, &session.id, &["stop"]).await?;
        self.client.send(&request.timeout(SLOW_TIMEOUT)).await.map(drop)
    }

    async fn delete(&self, name: &str) -> Result<()> {
        let request = self.client.sandbox_request(Method::DELETE, name).await?.timeout(SLOW_TIMEOUT);
        let request = request.optional_query("deleteOrphanSnapshots", self.deletes_snapshots.then_some(true));
        self.client.send_unless_missing(&request).await?.map(drop).ok_or(Error::NotFound)
    }
}

#[async_trait]
impl Provider for Vercel {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        let page = self.client.sandboxes(cursor).await?;
        let project = self.client.project().await?;
        let sandboxes = page.sandboxes.into_iter().map(|sandbox| sandbox.into_model(&project)).collect();
        Ok(Page { sandboxes, next: page.pagination.next, problems: Vec::new() })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        Ok(self.client.look_up(id).await?.into_model(&self.client.project().await?))
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        Ok(create::IMAGES.map(String::from).into())
    }

    async fn create(&self, spec: &Spec, _progress: Progress<'_>) -> Result<Sandbox> {
        let project = self.client.project().await?;
        let body = create::body(spec, &project).map_err(Error::Invalid)?;
        self.client.ensure_project().await?;
        let request = self.client.request(Method::POST, &["v3", "sandboxes"]).await?;
        let response = self.client.send(&request.json(body).timeout(SLOW_TIMEOUT)).await?;
        Ok(response.json::<wire::Lookup>()?.into_model(&project))
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        match verb {
            Verb::Start => self.resume(&sandbox.id).await,
            Verb::Stop => self.stop(&sandbox.id).await,
            Verb::Delete => self.delete(&sandbox.id).await,
            other => Err(unsupported(&other.to_string())),
        }
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let session = self.client.running_session(&sandbox.id).await?;
        let missing = to.as_millisecond().saturating_sub(session.ends_at().ok_or(Unavailable::NoDeadline)?);
        if missing > 0 {
            let request = self.client.session_request(Method::POST, &session.id, &["extend-timeout"]).await?;
            let body = json!({ "duration": missing.max(SHORTEST_EXTENSION_MS) });
            self.client.send(&request.json(body)).await?;
        }
        Ok(())
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let launch = self.shells.launch(request);
        let session = self.client.running_session(&sandbox.id).await?;
        let terminal = terminal::open(&self.client, &session, launch, request.size).await?;
        self.shells.attach(terminal, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        self.shells.end(self, sandbox_id, session).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(self.client.clone(), self.client.running_session(&sandbox.id).await?.id, command).await
    }

    fn file_transfer(&self) -> Option<&dyn FileTransfer> {
        Some(self)
    }

    fn endpoints(&self) -> Option<&dyn Endpoints> {
        Some(self)
    }

    fn snapshots(&self) -> Option<&dyn Snapshots> {
        Some(self)
    }
}
