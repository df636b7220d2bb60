//! The older platform, which is also the one that can be self-hosted.

mod client;
mod create;
mod exec;
mod pty;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use self::client::Client;
use super::login::Platform;
use super::profiles::Profile;
use super::{
    CREATE_TIMEOUT, LIST_LAG, PAGE_SIZE, SIGNED_URL_SECONDS, SNAPSHOT_TIMEOUT, await_listed, page,
    snapshot_name, toolbox,
};
use crate::config::{ConfigError, variable};
use crate::model::{
    Consequence, CreateField, Endpoint, Error, Metrics, Network, Result, Sandbox, Service, Snapshot, Spec,
    State, Verb, abridge, clean, web_url,
};
use crate::net::{Chunks, ride_out};
use crate::provider::support::{Api, every_page, follow_log, wait_until};
use crate::provider::transport::check_still_usable;
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots,
};

pub const KIND: Kind = Kind { name: "daytona", logins: || Platform::V0.logins(), open };

/// The toolbox, the web terminal and the recordings. A link to one would hand over the whole sandbox.
const PLATFORM_PORTS: [u16; 3] = [2280, 22222, 33333];

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let (base, token) = Platform::V0.resolve(&mut setup)?;
    let profile = Profile::behind(&token.source);
    let organization = (setup.settings.text("organization")?)
        .or(profile.and_then(|profile| profile.active_organization_id))
        .or_else(|| variable("DAYTONA_ORGANIZATION_ID"));
    let api = Api { http: setup.http.clone(), base, token: Some(token), key_header: None };
    Ok(Arc::new(V0 { client: Arc::new(Client { api, organization }) }))
}

struct V0 {
    client: Arc<Client>,
}

impl V0 {
    async fn search(&self, filter: Option<(&str, &str)>) -> Result<Page> {
        let request = self.client.request(Method::GET, &["sandbox"]).await?.query("limit", PAGE_SIZE);
        let request = filter.into_iter().fold(request, |request, (name, value)| request.query(name, value));
        let (items, next) = match self.client.send(&request).await?.json()? {
            wire::Listing::Page { items, next_cursor } => (items, next_cursor),
            wire::Listing::Whole(items) => (items, None),
        };
        Ok(page(items, next, wire::Sandbox::convert))
    }

    /// All that can be booted, or those taken of one sandbox.
    async fn all_snapshots(&self, source: Option<&str>) -> Result<Vec<wire::Snapshot>> {
        let request = self.client.request(Method::GET, &["snapshots"]).await?.query("limit", PAGE_SIZE);
        let request = request.optional_query("sourceSandboxId", source);
        let ask = |number: Option<u32>| {
            let number = number.unwrap_or(1);
            let request = request.clone().query("page", number);
            async move {
                let page: wire::SnapshotPage = self.client.send(&request).await?.json()?;
                Ok((page.items, (f64::from(number) < page.total_pages).then_some(number + 1)))
            }
        };
        let mut snapshots = every_page(ask).await?;
        // An older server ignores the filter.
        snapshots.retain(|it| source.is_none() || it.source_sandbox_id.as_deref() == source);
        Ok(snapshots)
    }

    async fn find_snapshot(&self, name: &str) -> Result<Option<wire::Snapshot>> {
        let request = self.client.request(Method::GET, &["snapshots", name]).await?;
        match self.client.api.http.send(&request).await? {
            response if response.status == 404 => Ok(None),
            response => self.client.accept(response)?.json().map(Some),
        }
    }

    /// An older server drops the fields that it does not know.
    async fn check_honoured(&self, id: &str, spec: &Spec) -> Result<Sandbox> {
        let request = self.client.request(Method::GET, &["sandbox", id]).await?;
        let created: wire::Sandbox = ride_out(|| self.client.send(&request)).await?.json()?;
        let dropped = [
            ("--ttl", spec.ttl.is_some() && created.auto_destroy_at.is_none()),
            (
                "--network none",
                spec.network == Some(Network::None) && created.network_block_all != Some(true),
            ),
            (
                "--allow-host",
                !spec.allowed_hosts.is_empty()
                    && created.domain_allow_list.as_ref().is_none_or(String::is_empty),
            ),
        ];
        match dropped.into_iter().find(|(_, is_dropped)| *is_dropped) {
            Some((flag, _)) => Err(Error::Failed(format!("this server ignored {flag}"))),
            None => created.convert().ok_or(Error::NotFound),
        }
    }
}

#[async_trait]
impl Provider for V0 {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        self.search(cursor.map(|cursor| ("cursor", cursor))).await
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
        let snapshots = self.all_snapshots(None).await?.into_iter();
        Ok(snapshots.filter(|it| it.state == "active").map(|it| it.name).collect())
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let is_snapshot = match &spec.image {
            Some(image) => self.find_snapshot(image).await?.is_some(),
            None => false,
        };
        let body = create::body(spec, is_snapshot)?;
        let request =
            self.client.request(Method::POST, &["sandbox"]).await?.json(body).timeout(CREATE_TIMEOUT);
        let wire::Sandbox { id, .. } = self.client.send(&request).await?.json()?;
        await_listed(&id, progress, || self.search(Some(("id", &id)))).await;
        let checked = self.check_honoured(&id, spec).await;
        checked.map_err(|error| Error::Failed(format!("it was created as {}, but: {error}", clean(&id))))
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let loses = |sandbox: &Sandbox| verb.consequence(sandbox).is_some_and(Consequence::may_lose_files);
        if verb == Verb::Stop && !loses(sandbox) && loses(&self.get(&sandbox.id).await?) {
            return Err(Error::Failed("stopping it may now delete it; refresh, and confirm that".into()));
        }
        let (method, action) = match verb {
            Verb::Start | Verb::Resume => (Method::POST, Some("start")),
            Verb::Stop => (Method::POST, Some("stop")),
            Verb::Pause => (Method::POST, Some("pause")),
            Verb::Archive => (Method::POST, Some("archive")),
            Verb::Recover => (Method::POST, Some("recover")),
            Verb::Delete => (Method::DELETE, None),
        };
        let path: Vec<_> = ["sandbox", &sandbox.id].into_iter().chain(action).collect();
        self.client.send(&self.client.request(method, &path).await?).await.map(drop)
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let minutes = create::minutes(to.duration_since(Timestamp::now())).to_string();
        let request = self.client.request(Method::POST, &["sandbox", &sandbox.id, "ttl", &minutes]).await?;
        self.client.send(&request).await.map(drop)
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        pty::connect(&self.client, sandbox, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        let sandbox = self.get(sandbox_id).await?;
        if sandbox.state == State::Running { pty::end(&self.client, &sandbox, session).await } else { Ok(()) }
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(&self.client, sandbox, command).await
    }

    async fn metrics(&self, sandbox: &Sandbox) -> Result<Metrics> {
        let request = self.client.toolbox(sandbox, Method::GET, &["system", "metrics"]).await?;
        Ok(self.client.send(&request).await?.json::<wire::Metrics>()?.into())
    }

    async fn logs(&self, sandbox: &Sandbox, follow: bool) -> Result<Chunks> {
        sandbox.check_usable(true)?;
        let path = ["process", "session", "entrypoint", "logs"];
        let client = self.client.clone();
        let request = self.client.toolbox(sandbox, Method::GET, &path).await?;
        let id = sandbox.id.clone();
        let read = move || {
            let client = client.clone();
            let request = request.clone();
            let id = id.clone();
            async move {
                let sent = client.send(&request).await;
                // The toolbox of a sandbox that has stopped gives a 400 or a 502, and neither says so.
                if sent.is_err() {
                    check_still_usable(client.get(&id).await)?;
                }
                Ok(entrypoint_log(&sent?.body))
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
impl FileTransfer for V0 {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        let request =
            self.client.toolbox(sandbox, Method::GET, &["files", "download"]).await?.query("path", path);
        Ok(self.client.api.http.download(&request, |response| self.client.parse_error(response)).await?.1)
    }

    async fn write_file(&self, sandbox: &Sandbox, path: &str, content: Chunks, length: u64) -> Result<()> {
        // A stream can be sent only once. Without a path, the route refuses if it exists and is not found otherwise.
        let probe = self.client.toolbox(sandbox, Method::POST, &["files", "upload-v2"]).await?;
        let is_older = self.client.api.http.send(&probe).await?.status == 404;
        let route = ["files", if is_older { "upload" } else { "upload-v2" }];
        let request = self.client.toolbox(sandbox, Method::POST, &route).await?.query("path", path);
        self.client.accept(toolbox::upload(&self.client.api.http, &request, content, length).await?).map(drop)
    }
}

#[async_trait]
impl Endpoints for V0 {
    /// Every port has a URL, and asking which ones listen would reset the idle clock.
    async fn list_endpoints(&self, _sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Ok(Vec::new())
    }

    /// The token that comes with a plain URL opens the toolbox too, so a private port gets a signed URL.
    async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        let Service::Port(port) = service else { return Ok(None) };
        if PLATFORM_PORTS.contains(&port) {
            return Err(Error::Invalid(format!("port {port} belongs to Daytona")));
        }
        let public = sandbox.memo.contains_key(wire::IS_PUBLIC);
        let kind = if public { "preview-url" } else { "signed-preview-url" };
        let path = ["sandbox", &sandbox.id, "ports", &port.to_string(), kind];
        let request = self.client.request(Method::GET, &path).await?;
        let request = if public { request } else { request.query("expiresInSeconds", SIGNED_URL_SECONDS) };
        let wire::Preview { url } = self.client.send(&request).await?.json()?;
        Ok(Some(Endpoint { port, url: web_url(&url), public, signed: !public, ..Endpoint::default() }))
    }
}

#[async_trait]
impl Snapshots for V0 {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        Ok(self.all_snapshots(Some(&sandbox.id)).await?.into_iter().map(Snapshot::from).collect())
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let name = snapshot_name(sandbox, name);
        // The server would notice only in the background, and the old one would pass for the new.
        if self.find_snapshot(&name).await?.is_some() {
            return Err(Error::Invalid(format!("there is a snapshot `{name}` already")));
        }
        // A running machine can be saved only with its memory, and a container only without.
        let with_memory = sandbox.memo.contains_key(wire::IS_VM);
        let request = self.client.request(Method::POST, &["sandbox", &sandbox.id, "snapshot"]).await?;
        self.client.send(&request.json(json!({ "name": name, "includeMemory": with_memory }))).await?;
        let is_over = || async {
            let state = self.get(&sandbox.id).await?.state;
            Ok((state.own_word() != Some("snapshotting")).then_some(()))
        };
        wait_until(SNAPSHOT_TIMEOUT, is_over).await?.ok_or(Error::OutcomeUnknown)?;
        match wait_until(LIST_LAG, || self.find_snapshot(&name)).await? {
            Some(wire::Snapshot { error_reason: Some(reason), .. }) => Err(Error::Failed(abridge(&reason))),
            Some(snapshot) => Ok(snapshot.into()),
            None => Err(Error::Failed("that was accepted, but no snapshot came of it".into())),
        }
    }

    async fn delete_snapshot(&self, _sandbox: &Sandbox, id: &str) -> Result<()> {
        self.client.send(&self.client.request(Method::DELETE, &["snapshots", id]).await?).await.map(drop)
    }
}

/// A daemon sends the log bare or in JSON, depending on its age. Marks say which stream each line came from.
fn entrypoint_log(body: &[u8]) -> Bytes {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let log = json["output"].as_str().map_or_else(|| String::from_utf8_lossy(body), Into::into);
    log.replace("\x01\x01\x01", "").replace("\x02\x02\x02", "").into()
}
