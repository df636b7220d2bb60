//! Deno Sandbox. A sandbox runs until its deadline and is then destroyed; nothing pauses or restarts it.

mod client;
mod create;
mod endpoints;
mod exec;
mod records;
mod rpc;
mod terminal;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::client::{Client, not_routed};
use self::records::Records;
use self::rpc::Rpc;
use self::wire::Row;
use crate::config::{ConfigError, Credential, Environment};
use crate::model::{Error, Result, Sandbox, Spec, Verb, brief_duration};
use crate::net::{Request, Response, retry};
use crate::provider::support::every_page;
use crate::provider::transport::persistent_shell::PersistentShells;
use crate::provider::{
    Command, Connection, Endpoints, Execution, Kind, Page, Progress, Provider, SessionRequest, Setup,
    unsupported,
};

pub const KIND: Kind = Kind { name: "deno", logins, open, fields: create::FIELDS };

/// How long a region may take to learn of a new sandbox, in pauses between attempts.
const ROUTING_DELAYS_MS: [u64; 8] = [250, 500, 1000, 2000, 4000, 6000, 8000, 8000];
/// How long a new sandbox may be missing from the list without being gone.
const LISTING_LAG: SignedDuration = SignedDuration::from_mins(1);
const DEADLINE_TOLERANCE: SignedDuration = SignedDuration::from_secs(5);

/// Deno's CLI keeps its own login in the system's keyring, and in no file.
fn logins(_: &Environment) -> Vec<Credential> {
    vec![Credential::Variable("DENO_DEPLOY_TOKEN".into())]
}

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let records = Records { folder: setup.folders.state().join(KIND.name) };
    Ok(Arc::new(Deno { client: Client::open(&mut setup)?, records, shells: PersistentShells::in_tmux(true) }))
}

struct Deno {
    client: Client,
    records: Records,
    shells: PersistentShells,
}

impl Deno {
    async fn list_all<T: DeserializeOwned>(&self, list: &str) -> Result<Vec<T>> {
        let page = |cursor: Option<String>| async move { self.client.page(list, cursor.as_deref()).await };
        every_page(page).await
    }

    /// There is no call for one sandbox.
    async fn find(&self, is_wanted: impl Fn(&Row) -> bool) -> Result<Option<Row>> {
        Ok(self.list_all("sandboxes").await?.into_iter().find(is_wanted))
    }

    /// Only the list can tell a sandbox that is gone from one that its region has yet to learn of.
    async fn retry_until_routed<T, F>(&self, id: &str, call: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        for delay in ROUTING_DELAYS_MS {
            match call().await {
                Err(error) if error == not_routed() => {}
                outcome => return outcome,
            }
            match self.get(id).await {
                Err(error) if !error.is_temporary() => return Err(error),
                _ => tokio::time::sleep(Duration::from_millis(delay)).await,
            }
        }
        call().await
    }

    async fn send(&self, method: Method, id: &str, path: &[&str], body: Option<Value>) -> Result<Response> {
        let request = Request { json: body, ..self.client.sandbox_request(method, id, path).await? };
        self.retry_until_routed(id, || self.client.send(&request)).await
    }

    /// Unlike the creating socket, this one neither makes nor holds a sandbox.
    async fn open_rpc(&self, id: &str) -> Result<Rpc> {
        let request = self.client.sandbox_request(Method::GET, id, &["connect"]).await?;
        let upgrade = || self.client.http.websocket(&request, |response| self.client.parse_error(response));
        Ok(Rpc::new(self.retry_until_routed(id, upgrade).await?.1))
    }
}

#[async_trait]
impl Provider for Deno {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        let (rows, next) = self.client.page::<Row>("sandboxes", cursor).await?;
        let mut page = Page { next, ..Page::default() };
        for row in rows {
            if row.is_gone() {
                self.records.forget(&row.id);
                continue;
            }
            let record =
                self.records.read(&row.id).inspect_err(|error| page.problems.push(error.to_string()));
            page.sandboxes.push(row.into_model(record.ok().and_then(|record| record.stop_at)));
        }
        Ok(page)
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        let record = self.records.read(id).unwrap_or_default();
        let is_new = record.created_at.is_some_and(|at| Timestamp::now().duration_since(at) < LISTING_LAG);
        match self.find(|row| row.id == id).await? {
            Some(row) if !row.is_gone() => Ok(row.into_model(record.stop_at)),
            None if is_new => Err(Error::Unreachable("it is not listed yet".into())),
            _ => Err(Error::NotFound),
        }
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        let lists = ["snapshots", "volumes"].map(|list| self.list_all::<wire::Disk>(list));
        let disks = futures_util::future::try_join_all(lists).await?.into_iter().flatten();
        Ok(disks.filter(|disk| disk.is_bootable).map(|disk| disk.slug).collect())
    }

    async fn create(&self, spec: &Spec, _progress: Progress<'_>) -> Result<Sandbox> {
        self.create_sandbox(spec).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        if verb != Verb::Delete {
            return Err(unsupported(&verb.to_string()));
        }
        match self.send(Method::DELETE, &sandbox.id, &[], None).await {
            // The call sometimes hangs after it has done its work.
            Err(Error::OutcomeUnknown) if retry(|| self.get(&sandbox.id)).await == Err(Error::NotFound) => {}
            outcome => drop(outcome?),
        }
        self.records.forget(&sandbox.id);
        Ok(())
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let body = json!({ "stop_at_ms": to.as_millisecond() });
        let answer: wire::Granted = self.send(Method::PATCH, &sandbox.id, &[], Some(body)).await?.json()?;
        let granted = Timestamp::from_millisecond(answer.stop_at_ms).map_err(|_| Error::OutcomeUnknown)?;
        self.records.change(&sandbox.id, move |record| record.stop_at = Some(granted)).await?;
        if to.duration_since(granted) <= DEADLINE_TOLERANCE {
            return Ok(());
        }
        let left = brief_duration(granted.duration_since(Timestamp::now()));
        Err(Error::Failed(format!("Deno granted less than that, and will delete it in {left}")))
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let launch = self.shells.launch(request);
        let terminal = terminal::open(self.open_rpc(&sandbox.id).await?, launch, request.size).await?;
        self.shells.attach(terminal, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        self.shells.end(self, sandbox_id, session).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(self.open_rpc(&sandbox.id).await?, command).await
    }

    fn endpoints(&self) -> Option<&dyn Endpoints> {
        Some(self)
    }
}
