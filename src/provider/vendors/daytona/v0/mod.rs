//! The older platform, which is also the one that can be self-hosted.

mod client;
mod create;
mod endpoints;
mod exec;
mod snapshots;
mod terminal;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::Value;
use serde_json::json;

use self::client::Client;
use self::create::FIELDS;
use super::login::Platform;
use super::profiles::Profile;
use super::{CREATE_TIMEOUT, PAGE_SIZE, await_listed, page, toolbox};
use crate::config::ConfigError;
use crate::model::{ApiKey, Consequence, Error, Metrics, Network, Result, Sandbox, Spec, State, Verb, clean};
use crate::net::{Chunks, retry};
use crate::provider::support::keys::{StandIn, stored_name, with_keys};
use crate::provider::support::{Api, follow_log};
use crate::provider::transport::{check_still_usable, spool};
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots,
};

pub const KIND: Kind =
    Kind { name: "daytona", logins: |environment| Platform::V0.logins(environment), open, fields: FIELDS };

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let (base, token) = Platform::V0.resolve(&mut setup)?;
    let profile = Profile::for_credential(&token.source, setup.environment);
    let organization = (setup.settings.text("organization")?)
        .or(profile.and_then(|profile| profile.active_organization_id))
        .or_else(|| setup.environment.variable("DAYTONA_ORGANIZATION_ID"));
    let api = Api { http: setup.http.clone(), base, token: Some(token), key_header: None };
    let default_region = setup.environment.variable("DAYTONA_TARGET");
    Ok(Arc::new(V0 { client: Arc::new(Client { api, organization }), default_region }))
}

struct V0 {
    client: Arc<Client>,
    default_region: Option<String>,
}

impl V0 {
    async fn search(&self, parameter: &str, value: Option<&str>) -> Result<Page> {
        let request = self.client.request(Method::GET, &["sandbox"]).await?.query("limit", PAGE_SIZE);
        let request = request.optional_query(parameter, value);
        let (items, next) = match self.client.send(&request).await?.json()? {
            wire::Listing::Page { items, next_cursor } => (items, next_cursor),
            wire::Listing::Whole(items) => (items, None),
        };
        Ok(page(items, next, wire::Sandbox::convert))
    }

    async fn store_key(&self, key: &ApiKey) -> Result<()> {
        // Without its hosts, the sandbox could have the key sent anywhere.
        let secret = json!({ "name": stored_name(key), "value": key.value, "hosts": [key.usage.host()] });
        let request = self.client.request(Method::POST, &["secret"]).await?.json(secret);
        match self.client.api.http.send(&request).await? {
            response if response.status == reqwest::StatusCode::CONFLICT => Ok(()),
            response => self.client.accept(response).map(drop),
        }
    }

    /// An older server drops the fields that it does not know.
    async fn check_honoured(&self, id: &str, spec: &Spec) -> Result<Sandbox> {
        let request = self.client.request(Method::GET, &["sandbox", id]).await?;
        let created: wire::Sandbox = retry(|| self.client.send(&request)).await?.json()?;
        let blocks_all = created.network_block_all == Some(true);
        let lacks_allow_list = created.domain_allow_list.as_ref().is_none_or(String::is_empty);
        let dropped = [
            ("--ttl", spec.ttl.is_some() && created.auto_destroy_at.is_none()),
            ("--network none", spec.network == Some(Network::None) && !blocks_all),
            ("--allow-host", !spec.allowed_hosts.is_empty() && lacks_allow_list),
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
        self.search("cursor", cursor).await
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        self.client.get(id).await
    }

    fn list_lags(&self) -> bool {
        true
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        let snapshots = self.all_snapshots(None).await?.into_iter();
        Ok(snapshots.filter(|it| it.state == "active").map(|it| it.name).collect())
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let spec = &with_keys(spec, StandIn::TheProviders)?;
        let is_snapshot = match &spec.image {
            Some(image) => self.find_snapshot(image).await?.is_some(),
            None => false,
        };
        let body = create::body(spec, is_snapshot, self.default_region.as_deref())?;
        for key in &spec.keys {
            let refusal =
                |error| Error::Failed(format!("cannot store the secret {}: {error}", key.usage.name));
            self.store_key(key).await.map_err(refusal)?;
        }
        let request = self.client.request(Method::POST, &["sandbox"]).await?;
        let request = request.json(body).timeout(CREATE_TIMEOUT);
        let wire::Sandbox { id, .. } = self.client.send(&request).await?.json()?;
        progress("waiting for it to be listed");
        await_listed(&id, || self.search("id", Some(id.as_str()))).await;
        let checked = self.check_honoured(&id, spec).await;
        checked.map_err(|error| Error::Failed(format!("it was created as {}, but: {error}", clean(&id))))
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let loses = |sandbox: &Sandbox| verb.consequence(sandbox).is_some_and(Consequence::may_lose_files);
        if verb == Verb::Stop && !loses(sandbox) && loses(&self.get(&sandbox.id).await?) {
            return Err(Error::Failed("stopping it may now delete it; refresh, and confirm that".into()));
        }
        let action = if verb == Verb::Resume { "start".to_owned() } else { verb.to_string() };
        let request = match verb {
            Verb::Delete => self.client.request(Method::DELETE, &["sandbox", &sandbox.id]).await?,
            _ => self.client.request(Method::POST, &["sandbox", &sandbox.id, &action]).await?,
        };
        self.client.send(&request).await.map(drop)
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let minutes = create::minutes(to.duration_since(Timestamp::now())).to_string();
        let request = self.client.request(Method::POST, &["sandbox", &sandbox.id, "ttl", &minutes]).await?;
        self.client.send(&request).await.map(drop)
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        terminal::connect(&self.client, sandbox, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        let sandbox = self.get(sandbox_id).await?;
        if sandbox.state == State::Running {
            terminal::end(&self.client, &sandbox, session).await
        } else {
            Ok(())
        }
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        spool::start(exec::Toolbox { client: self.client.clone(), sandbox: sandbox.clone() }, command).await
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
        let request = self.client.toolbox(sandbox, Method::GET, &["files", "download"]).await?;
        let request = request.query("path", path);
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

/// A daemon sends the log bare or in JSON, depending on its age. Marks say which stream each line came from.
fn entrypoint_log(body: &[u8]) -> Bytes {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let log = json["output"].as_str().map_or_else(|| String::from_utf8_lossy(body), Into::into);
    log.replace("\x01\x01\x01", "").replace("\x02\x02\x02", "").into()
}
