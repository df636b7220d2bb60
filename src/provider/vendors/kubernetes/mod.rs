//! Sandboxes on a Kubernetes cluster that has agent-sandbox, in its version v1beta1.

mod client;
mod create;
mod describe;
mod exec;
mod kubeconfig;
mod lifecycle;
mod login;
mod mirror;
mod tunnel;
mod watch;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;

use self::client::{CLAIMS, Client, SANDBOXES};
use self::describe::CONTAINER;
use self::login::Source;
pub use self::login::unused_contexts;
use self::mirror::Mirror;
use crate::config::ConfigError;
use crate::model::{Error, Result, Sandbox, Spec, Verb};
use crate::net::{Chunks, Duplex};
use crate::provider::transport::persistent_shell::PersistentShells;
use crate::provider::{
    Command, Connection, Execution, Kind, Page, Progress, Provider, SessionRequest, Setup, unsupported,
};

/// No context is used unasked, since its login plugin may open a browser.
pub const KIND: Kind = Kind { name: "kubernetes", logins: |_| Vec::new(), open, fields: create::FIELDS };

const LOG_LINES: u32 = 10_000;
const PAUSE_AFTER_BROKEN_WATCH: Duration = Duration::from_secs(1);
const POLL_WITHOUT_WATCH: Duration = Duration::from_secs(10);

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    Ok(Arc::new(Kubernetes {
        client: Client::new(Source::read(&mut setup)?).into(),
        shells: PersistentShells::in_tmux(setup.settings.boolean("tmux")?.unwrap_or(true)),
        listed: Mutex::default(),
        watched: Mutex::default(),
    }))
}

struct Kubernetes {
    client: Arc<Client>,
    shells: PersistentShells,
    /// From the last list, until a poll takes it.
    listed: Mutex<Option<Mirror>>,
    /// From a poll that has just ended, until the next list takes it. Any other list asks the server.
    watched: Mutex<Option<Mirror>>,
}

/// A row from the cache of an earlier run has none.
fn memo<'a>(sandbox: &'a Sandbox, key: &str) -> Result<&'a str> {
    let missing = || Error::Unreachable("it has not been listed yet".into());
    sandbox.memo.get(key).map(String::as_str).ok_or_else(missing)
}

async fn get(client: &Client, id: &str) -> Result<Sandbox> {
    let sandbox: wire::Sandbox = client.read(SANDBOXES, id).await?;
    let mut claim = None;
    if let Some(owner) = sandbox.claim() {
        claim = match client.read(CLAIMS, &owner.name).await {
            Err(Error::NotFound | Error::Auth(_)) => None,
            read => Some(read?),
        };
    }
    let trouble = if sandbox.needs_its_pod() { mirror::trouble_of(client, &sandbox).await } else { None };
    Ok(sandbox.describe(claim.as_ref(), trouble.as_ref()))
}

#[async_trait]
impl Provider for Kubernetes {
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        let watched = self.watched.lock().take();
        let mirror = match watched {
            Some(mirror) => mirror,
            None => Mirror::list(&self.client).await?,
        };
        let page = Page {
            sandboxes: mirror.sandboxes(),
            next: None,
            problems: mirror.problem.iter().cloned().collect(),
        };
        *self.listed.lock() = Some(mirror);
        Ok(page)
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        get(&self.client, id).await
    }

    async fn next_poll(&self) {
        let Some(mut mirror) = self.listed.lock().take() else { return };
        match mirror.follow(&self.client).await {
            Ok(()) => *self.watched.lock() = Some(mirror),
            Err(error) => {
                tracing::info!(%error, "a watch has ended");
                drop(mirror);
                tokio::time::sleep(if error.is_temporary() {
                    PAUSE_AFTER_BROKEN_WATCH
                } else {
                    POLL_WITHOUT_WATCH
                })
                .await;
            }
        }
    }

    fn announces_changes(&self) -> bool {
        true
    }

    async fn check(&self) -> Result<()> {
        self.client.first_page::<wire::Sandbox>(SANDBOXES).await.map(drop)
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        create::create(&self.client, spec, progress).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        match verb {
            Verb::Start => lifecycle::start(&self.client, sandbox).await,
            Verb::Stop => lifecycle::stop(&self.client, sandbox).await,
            Verb::Delete => lifecycle::delete(&self.client, sandbox).await,
            other => Err(unsupported(&other.to_string())),
        }
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        lifecycle::move_deadline(&self.client, sandbox, to).await
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let terminal =
            exec::open_terminal(&self.client, sandbox, self.shells.launch(request), request.size).await?;
        self.shells.attach(terminal, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        self.shells.end(self, sandbox_id, session).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::run(&self.client, sandbox, command).await
    }

    async fn tunnel(&self, sandbox: &Sandbox, port: u16) -> Result<Box<dyn Duplex>> {
        tunnel::open(&self.client, sandbox, port).await
    }

    async fn logs(&self, sandbox: &Sandbox, follow: bool) -> Result<Chunks> {
        let call =
            exec::pod_call(&self.client, sandbox, "log").await?.query("container", memo(sandbox, CONTAINER)?);
        let call = call.query("tailLines", LOG_LINES).query("follow", follow);
        self.client.download(&call).await.map_err(exec::without_pod)
    }
}
