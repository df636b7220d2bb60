//! The newer platform.

mod client;
mod create;
mod exec;
mod pty;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::json;

use self::client::{Client, Toolbox};
use self::wire::Listing;
use super::login::Platform;
use super::{
    CREATE_TIMEOUT, PAGE_SIZE, SIGNED_URL_SECONDS, SNAPSHOT_TIMEOUT, await_listed, page, snapshot_name,
    timestamp, toolbox,
};
use crate::config::{ConfigError, variable};
use crate::model::{
    CreateField, Endpoint, Error, Metrics, Result, Sandbox, Service, Snapshot, Spec, State, Verb, abridge,
    brief_duration, clean, web_url,
};
use crate::net::{Chunks, Request, Response, ride_out};
use crate::provider::support::{Api, follow_log, wait_until};
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "daytona-v2", logins: || Platform::V2.logins(), open };

/// How far a deadline may fall short, by the clocks' difference alone.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(2);

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let (base, token) = Platform::V2.resolve(&mut setup)?;
    let project = setup.settings.text("project")?.or_else(|| variable("DAYTONA_PROJECT_ID"));
    let api = Api { http: setup.http.clone(), base, token: Some(token), key_header: None };
    Ok(Arc::new(V2 { client: Arc::new(Client::new(api, project)) }))
}

struct V2 {
    client: Arc<Client>,
}

/// `ask` is given the cursor of each page but the first.
async fn every_page<T, F>(ask: impl Fn(Option<String>) -> F) -> Result<Vec<T>>
where
    T: DeserializeOwned,
    F: Future<Output = Result<Response>>,
{
    let ask = &ask;
    let page = |cursor| async move {
        let Listing { items, next_cursor } = ask(cursor).await?.json()?;
        Ok((items, next_cursor.filter(|cursor| !cursor.is_empty())))
    };
    crate::provider::support::every_page(page).await
}

impl V2 {
    async fn search(
        &self,
        collection: &str,
        filter: Option<(&str, &str)>,
        cursor: Option<String>,
    ) -> Result<Response> {
        let limit = PAGE_SIZE.to_string();
        let paging = [Some(("limit", limit.as_str())), cursor.as_deref().map(|cursor| ("cursor", cursor))];
        self.client.search(collection, &paging.into_iter().flatten().chain(filter).collect::<Vec<_>>()).await
    }

    async fn sandboxes(&self, filter: Option<(&str, &str)>, cursor: Option<&str>) -> Result<Page> {
        let Listing { items, next_cursor } =
            self.search("sandboxes", filter, cursor.map(String::from)).await?.json()?;
        Ok(page(items, next_cursor, wire::Sandbox::convert))
    }

    async fn order(&self, id: &str, verb: Verb) -> Result<()> {
        let request = self.client.request(Method::POST, &["sandboxes", id, &verb.to_string()]).await?;
        self.client.send_about_sandbox(&request).await.map(drop)
    }

    /// Reads the state first: starting a paused sandbox discards its memory, and the list may not show the pause.
    async fn wake(&self, id: &str) -> Result<()> {
        let fresh = self.get(id).await?;
        match fresh.state {
            State::Starting | State::Running => Ok(()),
            State::Pausing => Err(Error::Invalid("it is pausing".into())),
            _ => self.order(id, Verb::to_run(&fresh)).await,
        }
    }

    async fn exposed(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        Ok(self.list_endpoints(sandbox).await?.into_iter().find(|endpoint| service.is_served_by(endpoint)))
    }

    /// A private port's own URL needs a header, which a browser cannot add.
    async fn made_usable(&self, sandbox: &Sandbox, endpoint: Endpoint) -> Result<Endpoint> {
        if endpoint.public {
            return Ok(endpoint);
        }
        let path = ["sandboxes", &sandbox.id, "ports", &endpoint.port.to_string(), "signed-preview-urls"];
        let request = self.client.request(Method::POST, &path).await?;
        let request = request.json(json!({ "expires_in_seconds": SIGNED_URL_SECONDS }));
        let wire::SignedUrl { url } = self.client.send(&request).await?.json()?;
        Ok(Endpoint { url: web_url(&url), signed: true, ..endpoint })
    }

    async fn change_port(&self, sandbox: &Sandbox, method: Method, service: Service) -> Result<Request> {
        let Service::Port(port) = service else { return Err(unsupported("code-server")) };
        self.client.request(method, &["sandboxes", &sandbox.id, "ports", &port.to_string()]).await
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

    fn create_fields(&self) -> &'static [CreateField] {
        create::CREATE_FIELDS
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        let images: Vec<wire::Image> =
            every_page(|cursor| self.search("images", Some(("anonymous", "false")), cursor)).await?;
        Ok(images
            .into_iter()
            .filter(|image| image.status == "ready")
            .filter_map(|image| image.name)
            .collect())
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let (path, body) = create::request(spec)?;
        let request = self.client.request(Method::POST, path).await?.json(body).timeout(CREATE_TIMEOUT);
        // In case something on the way repeats it.
        let request = request.header("idempotency-key", &uuid::Uuid::new_v4().to_string())?;
        let wire::Reference { id, name } = self.client.send(&request).await?.json()?;
        // Only the search lags.
        if let Some(name) = name.filter(|_| self.client.can_search("sandboxes")) {
            await_listed(&id, progress, || self.sandboxes(Some(("name_prefix", &name)), None)).await;
        }
        let created = ride_out(|| self.get(&id)).await;
        created.map_err(|error| Error::Failed(format!("it was created as {}, but: {error}", clean(&id))))
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        match verb {
            // The platform answers 503 or 429 while it finds room.
            Verb::Start | Verb::Resume => ride_out(|| self.wake(&sandbox.id)).await,
            Verb::Delete => {
                let request = self.client.request(Method::DELETE, &["sandboxes", &sandbox.id]).await?;
                self.client.send_about_sandbox(&request).await.map(drop)
            }
            verb => self.order(&sandbox.id, verb).await,
        }
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let seconds = to.duration_since(Timestamp::now()).as_secs().max(0) + 1;
        let then = sandbox.deadline.map(|deadline| deadline.then);
        let request =
            self.client.request(Method::PATCH, &["sandboxes", &sandbox.id, "lifecycle-policy"]).await?;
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
        pty::connect(Toolbox::open(&self.client, &sandbox.id).await?, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        let sandbox = self.get(sandbox_id).await?;
        if sandbox.state != State::Running {
            return Ok(());
        }
        pty::end(&Toolbox::of_running(&self.client, &sandbox)?, session).await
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

#[async_trait]
impl Endpoints for V2 {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        let ask = |cursor: Option<String>| async {
            let request = self.client.request(Method::GET, &["sandboxes", &sandbox.id, "ports"]).await?;
            let request = request.optional_query("cursor", cursor);
            self.client.send_about_sandbox(&request).await
        };
        Ok(every_page::<wire::Port, _>(ask).await?.into_iter().map(Endpoint::from).collect())
    }

    async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        let Some(endpoint) = self.exposed(sandbox, service).await? else { return Ok(None) };
        self.made_usable(sandbox, endpoint).await.map(Some)
    }

    /// A port that is exposed already stays as public as it is.
    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        if let Some(endpoint) = self.find_endpoint(sandbox, service).await? {
            return Ok(endpoint);
        }
        let request = self.change_port(sandbox, Method::PUT, service).await?.json(json!({ "public": false }));
        let port: wire::Port = self.client.send(&request).await?.json()?;
        self.made_usable(sandbox, port.into()).await
    }

    async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        self.client.send(&self.change_port(sandbox, Method::DELETE, service).await?).await.map(drop)
    }
}

#[async_trait]
impl Snapshots for V2 {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        let all: Vec<wire::Snapshot> =
            every_page(|cursor| self.search("snapshots", Some(("sandbox_id", &sandbox.id)), cursor)).await?;
        Ok(all
            .into_iter()
            .filter(|it| it.sandbox_id.as_ref() == Some(&sandbox.id))
            .map(Snapshot::from)
            .collect())
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let request = self.client.request(Method::POST, &["sandboxes", &sandbox.id, "snapshots"]).await?;
        let request = request.json(json!({ "name": snapshot_name(sandbox, name) }));
        let wire::Reference { id, .. } = self.client.send(&request).await?.json()?;
        let settled = || async {
            let request = self.client.request(Method::GET, &["snapshots", &id]).await?;
            let snapshot: wire::Snapshot = self.client.send(&request).await?.json()?;
            match &*snapshot.status {
                "failed" => {
                    Err(Error::Failed(abridge(snapshot.error.as_deref().unwrap_or("the snapshot failed"))))
                }
                "ready" => Ok(Some(snapshot.into())),
                _ => Ok(None),
            }
        };
        wait_until(SNAPSHOT_TIMEOUT, settled).await?.ok_or(Error::OutcomeUnknown)
    }

    async fn delete_snapshot(&self, _sandbox: &Sandbox, id: &str) -> Result<()> {
        self.client.send(&self.client.request(Method::DELETE, &["snapshots", id]).await?).await.map(drop)
    }
}
