//! E2B: virtual machines with a deadline, reached through a control API and through envd, an agent in each.

mod client;
mod create;
mod endpoints;
mod envd;
mod events;
mod exec;
mod hosts;
mod logs;
mod pauses;
mod shell;
mod snapshots;
mod terminal;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::json;

use self::client::Client;
use self::envd::Envd;
use self::hosts::Hosts;
use crate::config::{ConfigError, Credential, Environment, json_text};
use crate::model::{Error, Metrics, Result, Sandbox, Spec, State, Unavailable, Verb, brief_duration, clean};
use crate::net::{Chunks, retry};
use crate::provider::support::Api;
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "e2b", logins, open, fields: create::FIELDS };

/// For each run of a sandbox that was given no other.
const DEFAULT_TTL: SignedDuration = SignedDuration::from_mins(30);
/// The longest run that every plan allows.
const SMALLEST_PLANS_TTL: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_REFRESH_SECONDS: i64 = 3600;
/// How far the server's idea of a deadline may be from ours, by clocks and latency alone.
const DEADLINE_TOLERANCE: SignedDuration = SignedDuration::from_secs(30);
const LOOKUPS_AT_ONCE: usize = 16;
const MAX_KNOWN_POLICIES: usize = 20_000;

fn logins(environment: &Environment) -> Vec<Credential> {
    let find = |json: &str| json_text(json, "/projectApiKey").or_else(|| json_text(json, "/teamApiKey"));
    let file = Credential::in_home(".e2b/config.json", find, environment);
    [Credential::Variable("E2B_API_KEY".into())].into_iter().chain(file).collect()
}

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let (base, hosts) = Hosts::read(&mut setup)?;
    let api =
        Api { http: setup.http.clone(), base, token: Some(setup.token()?), key_header: Some("x-api-key") };
    let client = Client { api, hosts, notice_folder: setup.folders.state().join(KIND.name) };
    Ok(Arc::new(E2b { client: Arc::new(client), policies: Mutex::default() }))
}

struct E2b {
    client: Arc<Client>,
    /// By id and start of the run. The list does not say what happens at a deadline, so each is asked once.
    policies: Mutex<HashMap<(String, Option<Timestamp>), wire::Policy>>,
}

impl E2b {
    async fn policy(&self, listed: &wire::Listed) -> Result<Option<wire::Policy>> {
        if listed.state() != State::Running {
            return Ok(None);
        }
        let run = (listed.id.clone(), listed.started_at);
        if let Some(policy) = self.policies.lock().get(&run) {
            return Ok(Some(policy.clone()));
        }
        let policy = self.client.detail(&listed.id).await?.policy;
        let mut policies = self.policies.lock();
        if policies.len() >= MAX_KNOWN_POLICIES {
            policies.clear();
        }
        policies.insert(run, policy.clone());
        Ok(Some(policy))
    }

    async fn pause(&self, id: &str) -> Result<()> {
        let _notice = pauses::announce(&self.client, id).await?;
        let request = self.client.change(Method::POST, &["sandboxes", id, "pause"]).await?;
        match self.client.send_about_sandbox(&request.json(json!({}))).await {
            // Its deadline or another client may have come first.
            Err(_) if self.get(id).await.is_ok_and(|sandbox| sandbox.state == State::Paused) => Ok(()),
            result => result.map(drop),
        }
    }

    async fn resume(&self, sandbox: &Sandbox) -> Result<()> {
        let seconds = sandbox.memo.get(wire::TTL_KEY).and_then(|seconds| seconds.parse().ok());
        let ttl = seconds.filter(|&seconds| seconds > 0).map_or(DEFAULT_TTL, SignedDuration::from_secs);
        // As it was when the user confirmed the verb, and not as it may be by now.
        let from_disk = sandbox.capabilities.resumes_from_disk;
        match self.client.connect(&sandbox.id, ttl, from_disk).await {
            // The plan may have shrunk since, and the server refuses a run that is too long.
            Err(Error::Invalid(_)) if ttl > SMALLEST_PLANS_TTL => {
                self.client.connect(&sandbox.id, SMALLEST_PLANS_TTL, from_disk).await.map(drop)
            }
            result => result.map(drop),
        }
    }
}

#[async_trait]
impl Provider for E2b {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        let request = self.client.get(&["v2", "sandboxes"]).await?.query("state", "running,paused");
        let (rows, next) = self.client.page::<wire::Listed>(request, cursor).await?;
        let lookups = stream::iter(rows).map(|row| async { (self.policy(&row).await, row) });
        let mut page = Page { next, ..Page::default() };
        for (policy, row) in lookups.buffered(LOOKUPS_AT_ONCE).collect::<Vec<_>>().await {
            match policy {
                Ok(policy) => page.sandboxes.push(row.into_sandbox(policy.as_ref())),
                Err(Error::NotFound) => {}
                Err(error) => {
                    if page.problems.is_empty() {
                        page.problems.push(format!("the deadline of {} is unknown: {error}", clean(&row.id)));
                    }
                    page.sandboxes.push(row.into_sandbox(None));
                }
            }
        }
        Ok(page)
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        let wire::Detail { listed, policy, .. } = self.client.detail(id).await?;
        Ok(listed.into_sandbox(Some(&policy)))
    }

    async fn check(&self) -> Result<()> {
        let request = self.client.get(&["v2", "sandboxes"]).await?.query("limit", 1);
        self.client.send(&request).await?.json::<Vec<wire::Listed>>().map(drop)
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        create::templates(&self.client).await
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let id = create::create(&self.client, spec, progress).await?;
        let unread = |error| Error::Failed(format!("it was created as {}, but: {error}", clean(&id)));
        retry(|| self.get(&id)).await.map_err(unread)
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        match verb {
            Verb::Pause => self.pause(&sandbox.id).await,
            Verb::Resume => self.resume(sandbox).await,
            Verb::Delete => {
                let request = self.client.change(Method::DELETE, &["sandboxes", &sandbox.id]).await?;
                self.client.send_about_sandbox(&request).await.map(drop)
            }
            other => Err(unsupported(&other.to_string())),
        }
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let seconds = to.duration_since(Timestamp::now()).as_secs().max(0) + 1;
        // A refresh cannot shorten a life, whatever this machine's clock says.
        let (route, body) = match seconds {
            ..=LONGEST_REFRESH_SECONDS => ("refreshes", json!({ "duration": seconds })),
            _ => ("timeout", json!({ "timeout": seconds })),
        };
        let request = self.client.change(Method::POST, &["sandboxes", &sandbox.id, route]).await?;
        match self.client.send_about_sandbox(&request.json(body)).await {
            // A paused sandbox gets the same answer as one that is gone.
            Err(Error::NotFound) => Err(Unavailable::WrongState(self.get(&sandbox.id).await?.state))?,
            sent => sent?,
        };
        // Past the plan's limit the server shortens the request, and reports success.
        let Some(granted) = self.get(&sandbox.id).await?.deadline else { return Ok(()) };
        let has_moved = sandbox.deadline.is_none_or(|before| granted.at > before.at);
        if has_moved && to.duration_since(granted.at) <= DEADLINE_TOLERANCE {
            return Ok(());
        }
        let left = brief_duration(granted.at.duration_since(Timestamp::now()));
        Err(Error::Failed(format!(
            "the plan limits one run, so it has {left} left; pausing and resuming it starts another"
        )))
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        terminal::connect(&self.client, &sandbox.id, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        match self.client.detail(sandbox_id).await {
            Ok(detail) if detail.listed.state() == State::Running => {
                terminal::end(&Envd::new(&self.client, &detail)?, session).await
            }
            Ok(_) | Err(Error::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(self.client.clone(), &sandbox.id, command).await
    }

    async fn metrics(&self, sandbox: &Sandbox) -> Result<Metrics> {
        let request = self.client.get(&["sandboxes", "metrics"]).await?.query("sandbox_ids", &sandbox.id);
        let mut latest: wire::LatestMetrics = self.client.send(&request).await?.json()?;
        Ok(latest.sandboxes.remove(&sandbox.id).map(Metrics::from).unwrap_or_default())
    }

    async fn logs(&self, sandbox: &Sandbox, follow: bool) -> Result<Chunks> {
        logs::read(self.client.clone(), sandbox.id.clone(), follow).await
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
impl FileTransfer for E2b {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        Envd::open(&self.client, &sandbox.id).await?.download(path).await
    }

    async fn write_file(&self, sandbox: &Sandbox, path: &str, content: Chunks, length: u64) -> Result<()> {
        Envd::open(&self.client, &sandbox.id).await?.upload(path, content, length).await
    }
}
