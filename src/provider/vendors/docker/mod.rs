//! Docker, and whatever else speaks its Engine API, such as Podman.

mod client;
mod containers;
mod create;
mod events;
mod exec;
mod files;
mod frames;
mod images;
mod login;
mod logs;
mod metrics;
mod mount;
mod registry;
mod snapshots;
mod ssh;
mod terminal;
mod tunnel;
mod volumes;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Method;

use self::client::Client;
use self::containers::Containers;
use self::events::Events;
use self::exec::{OnDisconnect, Streams};
use crate::config::ConfigError;
use crate::model::{Consequence, Endpoint, Error, Metrics, Result, Sandbox, Spec, State, Verb};
use crate::net::{Chunks, Duplex};
use crate::provider::transport::persistent_shell::PersistentShells;
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "docker", logins: login::logins, open, fields: create::FIELDS };

/// A stop first gives the main process its own grace period.
const VERB_TIMEOUT: Duration = Duration::from_secs(180);

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let client = Arc::new(Client::open(&mut setup)?);
    // A link within this machine does not break, so tmux would only be in the way.
    let wants_tmux = setup.settings.boolean("tmux")?.unwrap_or(client.remote_host().is_some());
    let shells = PersistentShells::in_tmux(wants_tmux);
    Ok(Arc::new(Docker {
        client,
        shells,
        run_folder: setup.folders.run(),
        containers: Containers::default(),
        events: Events::default(),
    }))
}

struct Docker {
    client: Arc<Client>,
    containers: Containers,
    events: Events,
    shells: PersistentShells,
    run_folder: PathBuf,
}

#[async_trait]
impl Provider for Docker {
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        Ok(Page { sandboxes: self.containers.all(&self.client).await?, ..Page::default() })
    }

    fn is_on_this_machine(&self) -> bool {
        self.client.remote_host().is_none()
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        containers::get(&self.client, id).await
    }

    async fn next_poll(&self) {
        self.events.changed(&self.client).await;
    }

    fn announces_changes(&self) -> bool {
        true
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        images::tags(&self.client).await
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        self.get(&create::create(&self.client, spec, &self.run_folder, progress).await?).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let action = match verb {
            Verb::Delete => return containers::remove(&self.client, &sandbox.id).await,
            Verb::Start => "start",
            Verb::Stop => "stop",
            Verb::Pause => "pause",
            Verb::Resume => "unpause",
            other => return Err(unsupported(&other.to_string())),
        };
        if verb == Verb::Start {
            mount::check_before_start(&self.client, sandbox).await?;
        }
        // Podman cannot stop what is frozen.
        if verb == Verb::Stop && sandbox.state == State::Paused {
            self.apply(sandbox, Verb::Resume).await?;
        }
        let request = self.client.request(Method::POST, &["containers", &sandbox.id, action]).await?;
        let may_be_removed = verb.consequence(sandbox).is_some_and(Consequence::may_lose_files);
        match self.client.send(&request.timeout(VERB_TIMEOUT)).await {
            // It may remove itself before the stop is answered.
            Err(Error::NotFound) if may_be_removed => Ok(()),
            answer => answer.map(drop),
        }
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let command = self.shells.launch(request);
        let terminal = terminal::open(&self.client, &sandbox.id, command, request.size).await?;
        self.shells.attach(terminal, request).await
    }

    /// The engine leaves a shell running when its client hangs up, and has no call that ends one.
    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        self.shells.end(self, sandbox_id, session).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        let streams = if self.client.ends_input { Streams::All } else { Streams::Output };
        exec::run(&self.client, &sandbox.id, command, streams, OnDisconnect::Wait).await
    }

    async fn tunnel(&self, sandbox: &Sandbox, port: u16) -> Result<Box<dyn Duplex>> {
        tunnel::open(&self.client, &sandbox.id, port).await
    }

    async fn metrics(&self, sandbox: &Sandbox) -> Result<Metrics> {
        metrics::read(&self.client, &sandbox.id).await
    }

    async fn logs(&self, sandbox: &Sandbox, follow: bool) -> Result<Chunks> {
        logs::read(&self.client, &sandbox.id, follow).await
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
impl Endpoints for Docker {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        containers::endpoints(&self.client, &sandbox.id).await
    }
}
