//! OpenSandbox: a lifecycle server on Docker or Kubernetes, and a daemon, execd, inside each sandbox.

mod client;
mod create;
mod endpoints;
mod exec;
mod execd;
mod files;
mod login;
mod logs;
mod snapshots;
mod terminal;
mod transcript;
mod vault;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use self::client::Client;
use self::execd::Execd;
use crate::config::ConfigError;
use crate::model::{Result, Sandbox, Spec, State, Verb};
use crate::net::Chunks;
use crate::provider::support::follow_log;
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "opensandbox", logins: login::logins, open, fields: create::FIELDS };

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    Ok(Arc::new(OpenSandbox { client: Arc::new(login::read_account(&mut setup)?) }))
}

struct OpenSandbox {
    client: Arc<Client>,
}

#[async_trait]
impl Provider for OpenSandbox {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        let number = cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(1);
        let page: wire::Listing<wire::Sandbox> = self.client.page("sandboxes", &[], number).await?;
        let next = page.has_next().then(|| (number + 1).to_string());
        let sandboxes = page.items.into_iter().map(Sandbox::from).collect();
        Ok(Page { sandboxes, next, problems: Vec::new() })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        self.client.sandbox(id).await
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        create::catalogue(&self.client).await
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        create::create(&self.client, spec, progress).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        match verb {
            Verb::Pause => self.client.change(Method::POST, &["sandboxes", &sandbox.id, "pause"]).await,
            Verb::Resume => self.client.change(Method::POST, &["sandboxes", &sandbox.id, "resume"]).await,
            Verb::Delete => self.client.change(Method::DELETE, &["sandboxes", &sandbox.id]).await,
            other => Err(unsupported(&other.to_string())),
        }
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let request =
            self.client.api.request(Method::POST, &["sandboxes", &sandbox.id, "renew-expiration"]).await?;
        self.client.send(&request.json(json!({ "expiresAt": format!("{to:.3}") }))).await.map(drop)
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        terminal::connect(&Execd::locate(&self.client, &sandbox.id).await?, request).await
    }

    /// A call into a paused sandbox would hang.
    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        let sandbox = self.get(sandbox_id).await?;
        if sandbox.state != State::Running {
            return Ok(());
        }
        terminal::end(&Execd::locate(&self.client, &sandbox.id).await?, session).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::run(&Execd::locate(&self.client, &sandbox.id).await?, sandbox, command).await
    }

    async fn logs(&self, sandbox: &Sandbox, follow: bool) -> Result<Chunks> {
        let client = self.client.clone();
        let id = sandbox.id.clone();
        follow_log(follow, move || logs::fetch(client.clone(), id.clone())).await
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
