//! The newer platform.

mod client;
mod create;
mod endpoints;
mod exec;
mod snapshots;
mod terminal;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::json;

use self::client::{Client, Toolbox, every_page};
use self::wire::Listing;
use super::login::Platform;
use super::{CREATE_TIMEOUT, await_listed, page, timestamp, toolbox};
use crate::config::ConfigError;
use crate::model::{Error, Metrics, Result, Sandbox, Spec, State, Verb, brief_duration, clean};
use crate::net::{Chunks, retry};
use crate::provider::support::{Api, follow_log};
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots,
};

pub const KIND: Kind = Kind {
    name: "daytona-v2",
    logins: |environment| Platform::V2.logins(environment),
    open,
    fields: create::FIELDS,
};

/// How far a deadline may fall short, by the clocks' difference alone.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(2);

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let (base, token) = Platform::V2.resolve(&mut setup)?;
    let project =
        setup.settings.text("project")?.or_else(|| setup.environment.variable("DAYTONA_PROJECT_ID"));
    let api = Api { http: setup.http.clone(), base, token: Some(token), key_header: None };
    Ok(Arc::new(V2 { client: Arc::new(Client::new(api, project)) }))
}

struct V2 {
    client: Arc<Client>,
}

impl V2 {
    async fn sandboxes(&self, filter: Option<(&str, &str)>, cursor: Option<&str>) -> Result<Page> {
        let response = self.client.search("sandboxes", filter, cursor.map(String::from)).await?;
        let Listing { items, next_cursor } = response.json()?;
        Ok(page(items, next_cursor, wire::Sandbox::convert))
    }

    async fn send_verb(&self, id: &str, verb: Verb) -> Result<()> {
        let request = self.client.request(Method::POST, &["sandboxes", id, &verb.to_string()]).await?;
        self.client.send_about_sandbox(&request).await.map(drop)
    }

    /// Reads the state first: starting a paused sandbox discards its memory, and the list may not show the pause.
    async fn wake(&self, id: &str) -> Result<()> {
        let fresh = self.get(id).await?;
        match fresh.state {
            State::Starting | State::Running => Ok(()),
            State::Pausing => Err(Error::Invalid("it is pausing".into())),
            _ => self.send_verb(id, Verb::to_run(&fresh)).await,
        }
    }
}

#[async_trait]
impl Provider for V2 {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        self.sandboxes(None, cursor).await
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        self.client.get(id).await
    }

    fn list_lags(&self) -> bool {
        true
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        let search = |cursor| self.client.search("images", Some(("anonymous", "false")), cursor);
        let images: Vec<wire::Image> = every_page(search).await?;
        Ok(images.into_iter().filter(|it| it.status == "ready").filter_map(|it| it.name).collect())
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let (path, body) = create::request(spec)?;
        let request = self.client.request(Method::POST, path).await?.json(body).timeout(CREATE_TIMEOUT);
        // In case something on the way repeats it.
        let request = request.header("idempotency-key", &uuid::Uuid::new_v4().to_string())?;
        let wire::Reference { id, name } = self.client.send(&request).await?.json()?;
        // Only the search lags.
        if let Some(name) = name.filter(|_| self.client.can_search("sandboxes")) {
            progress("waiting for it to be listed");
            await_listed(&id, || self.sandboxes(Some(("name_prefix", &name)), None)).await;
        }
        let created = retry(|| self.get(&id)).await;
        created.map_err(|error| Error::Failed(format!("it was created as {}, but: {error}", clean(&id))))
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        match verb {
            // The platform answers 503 or 429 while it finds room.
            Verb::Start | Verb::Resume => retry(|| self.wake(&sandbox.id)).await,
            Verb::Delete => {
                let request = self.client.request(Method::DELETE, &["sandboxes", &sandbox.id]).await?;
                self.client.send_about_sandbox(&request).await.map(drop)
            }
            verb => self.send_verb(&sandbox.id, verb).await,
        }
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let seconds = to.duration_since(Timestamp::now()).as_secs().max(0) + 1;
        let then = sandbox.deadline.map(|deadline| deadline.then);
        let path = ["sandboxes", &sandbox.id, "lifecycle-policy"];
        let request = self.client.request(Method::PATCH, &path).await?;
        let request = request.json(json!({ "timeout_seconds": seconds, "on_timeout": then }));
        let changed: wire::PolicyChange = self.client.send_about_sandbox(&request).await?.json()?;
        match timestamp(&changed.lifecycle_policy.timeout_at) {
            Some(at) if to.duration_since(at) > CLOCK_SKEW => {
                let left = brief_duration(at.duration_since(Timestamp::now()));
                Err(Error::Failed(format!("Daytona allows no more than the {left} that it has now")))
            }
            _ => Ok(()),
        }
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        terminal::connect(Toolbox::open(&self.client, &sandbox.id).await?, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        let sandbox = self.get(sandbox_id).await?;
        if sandbox.state != State::Running {
            return Ok(());
        }
        terminal::end(&Toolbox::of_running(&self.client, &sandbox)?, session).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(Toolbox::open(&self.client, &sandbox.id).await?, command).await
    }

    async fn metrics(&self, sandbox: &Sandbox) -> Result<Metrics> {
        let toolbox = Toolbox::open(&self.client, &sandbox.id).await?;
        let request = toolbox.request(Method::GET, &["system", "metrics"]).await?;
        Ok(toolbox.send(&request).await?.json::<wire::Metrics>()?.into())
    }

    async fn logs(&self, sandbox: &Sandbox, follow: bool) -> Result<Chunks> {
        let client = self.client.clone();
        let id = sandbox.id.clone();
        let read = move || {
            let client = client.clone();
            let id = id.clone();
            async move {
                let request = client.request(Method::GET, &["sandboxes", &id, "logs"]).await?;
                Ok(client.send_about_sandbox(&request).await?.body.into())
            }
        };
        follow_log(follow, read).await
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
impl FileTransfer for V2 {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        let toolbox = Toolbox::open(&self.client, &sandbox.id).await?;
        let request = toolbox.request(Method::GET, &["files", "download"]).await?.query("path", path);
        Ok(self.client.api.http.download(&request, |response| toolbox.parse_error(response)).await?.1)
    }

    async fn write_file(&self, sandbox: &Sandbox, path: &str, content: Chunks, length: u64) -> Result<()> {
        let inside = Toolbox::open(&self.client, &sandbox.id).await?;
        let request = inside.request(Method::POST, &["files", "upload"]).await?.query("path", path);
        inside.accept(toolbox::upload(&self.client.api.http, &request, content, length).await?).map(drop)
    }
}
