//! OpenSandbox: a lifecycle server on Docker or Kubernetes, and a daemon, execd, inside each sandbox.

mod commands;
mod create;
mod endpoints;
mod execd;
mod files;
mod logs;
mod server;
mod settings;
mod snapshots;
mod terminal;
mod transcript;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use self::execd::Execd;
use self::server::Server;
use self::settings::Settings;
use crate::config::ConfigError;
use crate::model::{CreateField, Endpoint, Result, Sandbox, Service, Snapshot, Spec, State, Verb};
use crate::net::Chunks;
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "opensandbox", logins: settings::logins, open };

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let Settings { api, routing, default_image } = Settings::read(&mut setup)?;
    Ok(Arc::new(OpenSandbox { server: Arc::new(Server { api, routing }), default_image }))
}

struct OpenSandbox {
    server: Arc<Server>,
    default_image: Option<String>,
}

impl OpenSandbox {
    async fn execd(&self, sandbox: &Sandbox) -> Result<Execd> {
        Execd::locate(&self.server, &sandbox.id).await
    }
}

#[async_trait]
impl Provider for OpenSandbox {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        let number = cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(1);
        let page: wire::Listing<wire::Sandbox> = self.server.page("sandboxes", &[], number).await?;
        let next = page.has_next().then(|| (number + 1).to_string());
        Ok(Page {
            sandboxes: page.items.into_iter().map(Sandbox::from).collect(),
            next,
            problems: Vec::new(),
        })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        self.server.sandbox(id).await
    }

    fn create_fields(&self) -> &'static [CreateField] {
        create::CREATE_FIELDS
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        create::catalogue(&self.server, self.default_image.as_deref()).await
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        create::create(&self.server, spec, self.default_image.as_deref(), progress).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let (method, path) = match verb {
            Verb::Pause => (Method::POST, &["sandboxes", &sandbox.id, "pause"][..]),
            Verb::Resume => (Method::POST, &["sandboxes", &sandbox.id, "resume"][..]),
            Verb::Delete => (Method::DELETE, &["sandboxes", &sandbox.id][..]),
            other => return Err(unsupported(&other.to_string())),
        };
        let request = self.server.api.request(method, path).await?;
        self.server.send(&request.timeout(server::CHANGE_TIMEOUT)).await.map(drop)
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let request =
            self.server.api.request(Method::POST, &["sandboxes", &sandbox.id, "renew-expiration"]).await?;
        self.server.send(&request.json(json!({ "expiresAt": format!("{to:.3}") }))).await.map(drop)
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        terminal::connect(&self.execd(sandbox).await?, request).await
    }

    /// A call into a paused sandbox would hang.
    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        match self.get(sandbox_id).await? {
            sandbox if sandbox.state == State::Running => {
                terminal::end(&self.execd(&sandbox).await?, session).await
            }
            _ => Ok(()),
        }
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        commands::run(&self.execd(sandbox).await?, sandbox, command).await
    }

    async fn logs(&self, sandbox: &Sandbox, follow: bool) -> Result<Chunks> {
        logs::read(&self.server, &sandbox.id, follow).await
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
impl FileTransfer for OpenSandbox {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        files::read(&self.execd(sandbox).await?, sandbox, path).await
    }

    async fn write_file(&self, sandbox: &Sandbox, path: &str, content: Chunks, length: u64) -> Result<()> {
        files::write(&self.execd(sandbox).await?, sandbox, path, content, length).await
    }
}

#[async_trait]
impl Endpoints for OpenSandbox {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        endpoints::known(&self.server, sandbox).await
    }

    async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        endpoints::resolve(&self.server, &sandbox.id, service).await.map(Some)
    }
}

#[async_trait]
impl Snapshots for OpenSandbox {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        snapshots::list(&self.server, &sandbox.id).await
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        snapshots::take(&self.server, &sandbox.id, name).await
    }

    async fn delete_snapshot(&self, _sandbox: &Sandbox, id: &str) -> Result<()> {
        let request = self.server.api.request(Method::DELETE, &["snapshots", id]).await?;
        self.server.send(&request.timeout(server::CHANGE_TIMEOUT)).await.map(drop)
    }
}
