//! Deno Sandbox. A sandbox runs until its deadline and is then destroyed; nothing pauses or restarts it.

mod client;
mod create;
mod notes;
mod process;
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
use url::Url;

use self::client::{Client, not_routed};
use self::notes::Notes;
use self::rpc::Rpc;
use self::wire::Row;
use crate::config::{ConfigError, Credential};
use crate::model::{
    CreateField, Endpoint, Error, Result, Sandbox, Service, Spec, Verb, brief_duration, web_url,
};
use crate::net::{Request, Response, ride_out};
use crate::provider::support::every_page;
use crate::provider::transport::lasting_shell;
use crate::provider::{
    Command, Connection, Endpoints, Execution, Kind, Page, Progress, Provider, SessionRequest, Setup,
    unsupported,
};

pub const KIND: Kind = Kind { name: "deno", logins, open };

/// How long a region may take to learn of a new sandbox, in pauses between attempts.
const ROUTING_DELAYS_MS: [u64; 8] = [250, 500, 1000, 2000, 4000, 6000, 8000, 8000];
/// How long a new sandbox may be missing from the list without being gone.
const LISTING_LAG: SignedDuration = SignedDuration::from_mins(1);
const DEADLINE_TOLERANCE: SignedDuration = SignedDuration::from_secs(5);

/// Deno's CLI keeps its own login in the system's keyring, and in no file.
fn logins() -> Vec<Credential> {
    vec![Credential::Variable("DENO_DEPLOY_TOKEN".into())]
}

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let notes = Notes { folder: setup.folders.state().join(KIND.name) };
    Ok(Arc::new(Deno { client: Client::open(&mut setup)?, notes }))
}

struct Deno {
    client: Client,
    notes: Notes,
}

impl Deno {
    async fn whole_list<T: DeserializeOwned>(&self, list: &str) -> Result<Vec<T>> {
        every_page(|cursor: Option<String>| async move { self.client.page(list, cursor.as_deref()).await })
            .await
    }

    /// There is no call for one sandbox.
    async fn find(&self, is_wanted: impl Fn(&Row) -> bool) -> Result<Option<Row>> {
        Ok(self.whole_list("sandboxes").await?.into_iter().find(is_wanted))
    }

    /// Only the list can tell a sandbox that is gone from one that its region has yet to learn of.
    async fn once_routed<T, F: Future<Output = Result<T>>>(
        &self,
        id: &str,
        call: impl Fn() -> F,
    ) -> Result<T> {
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
        self.once_routed(id, || self.client.send(&request)).await
    }

    /// Unlike the creating socket, this one neither makes nor holds a sandbox.
    async fn dial(&self, id: &str) -> Result<Rpc> {
        let request = self.client.sandbox_request(Method::GET, id, &["connect"]).await?;
        let upgrade = || self.client.http.websocket(&request, |response| self.client.parse_error(response));
        Ok(Rpc::new(self.once_routed(id, upgrade).await?.1))
    }

    /// One call reserves a domain, and another binds it to the port.
    async fn publish(&self, id: &str, rpc: &mut Rpc, port: u16) -> Result<Url> {
        let reserved = self.send(Method::POST, id, &["expose", "http"], Some(json!({}))).await?;
        let wire::Exposure { domain } = reserved.json()?;
        let url = web_url(&format!("https://{domain}"));
        let url = url.ok_or_else(|| Error::Failed("Deno gave the port no valid domain".into()))?;
        rpc.call::<Value>("exposeHttp", json!({ "domain": domain, "port": port })).await?;
        let entry = (port, url.clone());
        let noted = self.notes.change(id, move |note| note.urls.push(entry)).await;
        noted.map_err(|error| {
            Error::Failed(format!("it is public at {url}, but that is not saved: {error}"))
        })?;
        Ok(url)
    }
}

#[async_trait]
impl Provider for Deno {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        let (rows, next) = self.client.page::<Row>("sandboxes", cursor).await?;
        let mut page = Page { next, ..Page::default() };
        for row in rows {
            if row.is_gone() {
                self.notes.forget(&row.id);
                continue;
            }
            let note = self.notes.read(&row.id).inspect_err(|error| page.problems.push(error.to_string()));
            page.sandboxes.push(row.into_model(note.ok().and_then(|note| note.stop_at)));
        }
        Ok(page)
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        let note = self.notes.read(id).unwrap_or_default();
        let is_new = note.created_at.is_some_and(|at| Timestamp::now().duration_since(at) < LISTING_LAG);
        match self.find(|row| row.id == id).await? {
            Some(row) if !row.is_gone() => Ok(row.into_model(note.stop_at)),
            None if is_new => Err(Error::Unreachable("it is not listed yet".into())),
            _ => Err(Error::NotFound),
        }
    }

    fn create_fields(&self) -> &'static [CreateField] {
        create::CREATE_FIELDS
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        let lists = ["snapshots", "volumes"].map(|list| self.whole_list::<wire::Disk>(list));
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
            Err(Error::OutcomeUnknown)
                if ride_out(|| self.get(&sandbox.id)).await == Err(Error::NotFound) => {}
            outcome => drop(outcome?),
        }
        self.notes.forget(&sandbox.id);
        Ok(())
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let body = json!({ "stop_at_ms": to.as_millisecond() });
        let answer: wire::Granted = self.send(Method::PATCH, &sandbox.id, &[], Some(body)).await?.json()?;
        let granted = Timestamp::from_millisecond(answer.stop_at_ms).map_err(|_| Error::OutcomeUnknown)?;
        self.notes.change(&sandbox.id, move |note| note.stop_at = Some(granted)).await?;
        if to.duration_since(granted) <= DEADLINE_TOLERANCE {
            return Ok(());
        }
        let left = brief_duration(granted.duration_since(Timestamp::now()));
        Err(Error::Failed(format!("Deno granted less than that, and will delete it in {left}")))
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let (launch, attached) = lasting_shell::prepare(self, sandbox, request).await?;
        terminal::open(self.dial(&sandbox.id).await?, launch, attached, request.size).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        lasting_shell::end(self, sandbox_id, session).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        process::run(self.dial(&sandbox.id).await?, command).await
    }

    fn endpoints(&self) -> Option<&dyn Endpoints> {
        Some(self)
    }
}

#[async_trait]
impl Endpoints for Deno {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Ok(self.notes.read(&sandbox.id)?.urls.into_iter().map(|(port, url)| endpoint(port, url)).collect())
    }

    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        let Service::Port(port) = service else { return Err(unsupported("code-server")) };
        if let Some(known) = self.find_endpoint(sandbox, service).await? {
            return Ok(known);
        }
        let mut rpc = self.dial(&sandbox.id).await?;
        let url = self.publish(&sandbox.id, &mut rpc, port).await?;
        rpc.close().await;
        Ok(endpoint(port, url))
    }

    async fn unexpose(&self, _sandbox: &Sandbox, _service: Service) -> Result<()> {
        Err(Error::Invalid("Deno cannot withdraw a URL, which lasts as long as the sandbox".into()))
    }
}

fn endpoint(port: u16, url: Url) -> Endpoint {
    Endpoint { port, url: Some(url), public: true, ..Endpoint::default() }
}
