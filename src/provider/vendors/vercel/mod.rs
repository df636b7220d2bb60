//! Vercel Sandbox. A sandbox is a lasting record, known by its name, and each boot of it is a session.

mod client;
mod create;
mod exec;
mod files;
mod login;
mod snapshots;
mod team;
mod terminal;
mod wire;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use self::client::Client;
use self::login::{Choice, logins};
use crate::config::ConfigError;
use crate::model::{
    CreateField, Endpoint, Error, Result, Sandbox, Service, Snapshot, Spec, Unavailable, Verb, web_url,
};
use crate::net::{Chunks, Request};
use crate::provider::support::Api;
use crate::provider::transport::lasting_shell;
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "vercel", logins, open };

/// For the calls that boot a machine or save its disk.
const SLOW_CALL: Duration = Duration::from_secs(300);
const SHORTEST_EXTENSION_MS: i64 = 1000;

fn open(setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let base = setup.settings.url("url")?.or_else(|| web_url("https://api.vercel.com"));
    let base = base.ok_or_else(|| setup.settings.error("url", "this key is required"))?;
    let api = Api { http: setup.http.clone(), base, token: Some(setup.token()?), key_header: None };
    let client = Arc::new(Client::new(api, Choice::configured(setup.settings)?));
    let deletes_snapshots = setup.settings.boolean("delete_snapshots")?.unwrap_or(false);
    Ok(Arc::new(Vercel { client, deletes_snapshots }))
}

struct Vercel {
    client: Arc<Client>,
    /// Whether a sandbox's snapshots go with it. Otherwise they are billed until they expire.
    deletes_snapshots: bool,
}

impl Vercel {
    /// This GET boots a machine and starts its bill, so it is sent once.
    async fn resume(&self, name: &str) -> Result<()> {
        let request = self.client.sandbox_request(Method::GET, name).await?.query("resume", true);
        self.client.send(&Request { repeatable: false, timeout: SLOW_CALL, ..request }).await.map(drop)
    }

    async fn stop(&self, name: &str) -> Result<()> {
        let session = self.client.look_up(name).await?.session;
        let request = self.client.session_request(Method::POST, &session.id, &["stop"]).await?;
        self.client.send(&request.timeout(SLOW_CALL)).await.map(drop)
    }

    async fn delete(&self, name: &str) -> Result<()> {
        let mut request = self.client.sandbox_request(Method::DELETE, name).await?.timeout(SLOW_CALL);
        if self.deletes_snapshots {
            request = request.query("deleteOrphanSnapshots", true);
        }
        self.client.send_unless_missing(&request).await?.map(drop).ok_or(Error::NotFound)
    }

    /// Vercel takes the whole list, and withdraws any port that is left out.
    async fn set_exposed(&self, name: &str, port: u16, is_exposed: bool) -> Result<()> {
        let endpoints = self.client.look_up(name).await?.endpoints();
        let mut ports: BTreeSet<_> = endpoints.iter().map(|endpoint| endpoint.port).collect();
        if if is_exposed { ports.insert(port) } else { ports.remove(&port) } {
            let request = self.client.sandbox_request(Method::PATCH, name).await?;
            self.client.send(&request.json(json!({ "ports": ports }))).await?;
        }
        Ok(())
    }

    async fn session_of(&self, sandbox: &Sandbox) -> Result<wire::Session> {
        Ok(self.client.look_up_running(&sandbox.id).await?.session)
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

    fn create_fields(&self) -> &'static [CreateField] {
        create::CREATE_FIELDS
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        Ok(create::IMAGES.map(String::from).into())
    }

    async fn create(&self, spec: &Spec, _progress: Progress<'_>) -> Result<Sandbox> {
        let project = self.client.project().await?;
        let body = create::body(spec, &project).map_err(Error::Invalid)?;
        self.client.ensure_project().await?;
        let request = self.client.request(Method::POST, &["v3", "sandboxes"]).await?;
        let created: wire::Lookup = self.client.send(&request.json(body).timeout(SLOW_CALL)).await?.json()?;
        Ok(created.into_model(&project))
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
        let session = self.session_of(sandbox).await?;
        let missing = to.as_millisecond().saturating_sub(session.ends_at().ok_or(Unavailable::NoDeadline)?);
        if missing > 0 {
            let request = self.client.session_request(Method::POST, &session.id, &["extend-timeout"]).await?;
            self.client
                .send(&request.json(json!({ "duration": missing.max(SHORTEST_EXTENSION_MS) })))
                .await?;
        }
        Ok(())
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let (launch, attached) = lasting_shell::prepare(self, sandbox, request).await?;
        terminal::open(&self.client, &self.session_of(sandbox).await?, launch, attached, request.size).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        lasting_shell::end(self, sandbox_id, session).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(self.client.clone(), self.session_of(sandbox).await?.id, command).await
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

#[async_trait]
impl FileTransfer for Vercel {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        files::read(&self.client, &self.session_of(sandbox).await?.id, path).await
    }
}

#[async_trait]
impl Endpoints for Vercel {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Ok(self.client.look_up(&sandbox.id).await?.endpoints())
    }

    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        let Service::Port(port) = service else { return Err(unsupported("code-server")) };
        self.set_exposed(&sandbox.id, port, true).await?;
        let endpoint = self.find_endpoint(sandbox, service).await?;
        endpoint.ok_or_else(|| Error::Failed("Vercel accepted the port, but gave it no URL".into()))
    }

    async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        let Service::Port(port) = service else { return Err(unsupported("code-server")) };
        self.set_exposed(&sandbox.id, port, false).await
    }
}

#[async_trait]
impl Snapshots for Vercel {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        self.list_snapshots(&sandbox.id).await
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        match name {
            Some(_) => Err(unsupported("names for snapshots")),
            None => self.snapshot_and_stop(&sandbox.id).await,
        }
    }

    async fn delete_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        self.discard_snapshot(&sandbox.id, id).await
    }

    async fn restore_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        self.roll_back(&sandbox.id, id).await
    }
}
