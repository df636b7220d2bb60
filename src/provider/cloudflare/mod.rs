//! Cloudflare Sandbox, through a bridge Worker of the user's own.
//!
//! The bridge has no list and no states, and any request about a sandbox boots a container for it.
//! So everything that only looks is answered from what sandbar remembers.

mod bridge;
mod exec;
mod files;
mod ledger;
mod terminal;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::Deserialize;

use self::bridge::Bridge;
use self::ledger::{Ledger, Record};
use super::api::Api;
use super::registry::{Kind, Setup};
use super::{Command, Connection, Execution, Page, Progress, Provider, SessionRequest};
use crate::config::{ConfigError, Credential, Token, variable};
use crate::model::{
    Endpoint, Error, Field, Offer, Result, Sandbox, Service, Spec, State, Verb, parse_duration, web_url,
};
use crate::net::{Chunks, join_path};

pub const KIND: Kind = Kind { name: "cloudflare", logins, open };

const URL_VARIABLE: &str = "CLOUDFLARE_SANDBOX_WORKER_URL";
const KEY_VARIABLE: &str = "CLOUDFLARE_SANDBOX_API_KEY";
const DEFAULT_SLEEP_AFTER: SignedDuration = SignedDuration::from_mins(10);
const ID_OPTION: &str = "id";
const MAX_ID_LENGTH: usize = 128;
/// Where the container's own server listens.
const CONTROL_PORT: u16 = 3000;

/// A key is of no use without the Worker's URL, and a Worker need not ask for one.
fn logins() -> Vec<Credential> {
    vec![match (variable(URL_VARIABLE), variable(KEY_VARIABLE)) {
        (Some(_), Some(_)) => Credential::Variable(KEY_VARIABLE.into()),
        (url, _) => Credential::Keyless { place: URL_VARIABLE.into(), is_present: url.is_some() },
    }]
}

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let missing = setup.settings.error("url", "this key is required: the address of your bridge Worker");
    let worker = match variable(URL_VARIABLE) {
        Some(url) => setup.url("url", URL_VARIABLE, &url)?,
        None => setup.settings.url("url")?.ok_or(missing)?,
    };
    let prefix = setup.settings.text("api_prefix")?.unwrap_or_else(|| "/v1".into());
    let base = join_path(&worker, &Vec::from_iter(prefix.split('/').filter(|segment| !segment.is_empty())));
    let sleep_after = setup.settings.text("sleep_after")?.map(|text| parse_duration(&text)).transpose();
    let sleep_after = sleep_after.map_err(|problem| setup.settings.error("sleep_after", problem))?;
    let ledger = Ledger::new(setup.folders, &base, sleep_after.unwrap_or(DEFAULT_SLEEP_AFTER));
    let token = setup.credential.filter(|it| !matches!(it, Credential::Keyless { .. })).map(Token::new);
    let api = Api { http: setup.http.clone(), base, token, key_header: None };
    Ok(Arc::new(Cloudflare(Arc::new(Bridge { api, ledger }))))
}

struct Cloudflare(Arc<Bridge>);

impl Cloudflare {
    async fn new_id(&self, spec: &Spec) -> Result<String> {
        #[derive(Deserialize)]
        struct Created {
            id: String,
        }
        let id = match spec.option(ID_OPTION) {
            Some(id) => id.to_owned(),
            None => {
                self.0
                    .send(&self.0.api.request(Method::POST, &["sandbox"]).await?)
                    .await?
                    .json::<Created>()?
                    .id
            }
        };
        if (1..=MAX_ID_LENGTH).contains(&id.len()) && id.chars().all(|it| matches!(it, 'a'..='z' | '2'..='7'))
        {
            return Ok(id);
        }
        Err(Error::Invalid(format!("an id has up to {MAX_ID_LENGTH} small letters and digits from 2 to 7")))
    }

    /// Does no harm to a container that is running after all.
    async fn start(&self, id: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Probe {
            running: bool,
        }
        let Bridge { ledger, .. } = &*self.0;
        let request = self.0.request(Method::GET, id, &["running"]).await?;
        if !self.0.send(&request).await?.json::<Probe>()?.running {
            return Err(Error::Failed("its container did not start; the Worker's log says why".into()));
        }
        // Nothing tells whether these outlived the wait, and one that did must not stay open unlisted.
        for port in ledger.record(id)?.tunnels.into_keys() {
            self.close_tunnel(id, port).await?;
        }
        ledger.change(id, |record| (record.stopped, record.used_at) = (false, Some(Timestamp::now()))).await
    }

    async fn stop(&self, id: &str) -> Result<()> {
        let Bridge { ledger, .. } = &*self.0;
        let before = ledger.record(id)?;
        if before.stopped {
            return Ok(());
        }
        // Noted first, or a pane that loses its link would boot another container.
        ledger.change(id, |record| record.stopped = true).await?;
        match self.0.destroy(id).await {
            Ok(()) => ledger.change(id, |record| record.tunnels.clear()).await,
            Err(error) => {
                let used_at = before.used_at.filter(|_| error != Error::OutcomeUnknown);
                ledger.change(id, move |record| (record.stopped, record.used_at) = (false, used_at)).await?;
                Err(error)
            }
        }
    }

    async fn close_tunnel(&self, id: &str, port: u16) -> Result<()> {
        self.0.send(&self.0.request(Method::DELETE, id, &["tunnel", &port.to_string()]).await?).await?;
        self.0.ledger.change(id, move |record| _ = record.tunnels.remove(&port)).await
    }
}

#[async_trait]
impl Provider for Cloudflare {
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        self.0.check().await?;
        Ok(Page { sandboxes: self.0.ledger.sandboxes()?, ..Page::default() })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        self.0.ledger.sandbox(id)
    }

    fn list_caveat(&self) -> Option<&'static str> {
        Some("the bridge has no list, so these are only the sandboxes made or added on this machine")
    }

    fn offers(&self) -> &'static [Offer] {
        const OFFERS: &[Offer] = &[
            Offer::new(Field::Name, "Kept on this machine only. Left empty, the id is shown"),
            Offer::new(Field::Option(ID_OPTION), "The id of a sandbox made elsewhere, to add it to the list"),
        ];
        OFFERS
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let id = self.new_id(spec).await?;
        let created_at = spec.option(ID_OPTION).is_none().then(Timestamp::now);
        // Remembered before it boots, so that no container runs under an id that nobody has.
        self.0.ledger.add(&id, Record { name: spec.name.clone(), created_at, ..Record::default() }).await?;
        progress("starting a container");
        if let Err(error) = self.start(&id).await {
            if error == Error::OutcomeUnknown {
                return Err(Error::Failed(format!(
                    "it is listed with the id {id}, but did not start in time"
                )));
            }
            self.0.ledger.forget(&id).await?;
            return Err(error);
        }
        self.get(&id).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        match verb {
            Verb::Start => self.start(&sandbox.id).await,
            Verb::Stop => self.stop(&sandbox.id).await,
            Verb::Delete => {
                self.stop(&sandbox.id).await?;
                self.0.ledger.forget(&sandbox.id).await
            }
            Verb::Pause | Verb::Resume => Err(super::unsupported("pause")),
        }
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        terminal::connect(&self.0, &sandbox.id, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        match self.0.ledger.sandbox(sandbox_id) {
            Ok(sandbox) if sandbox.state == State::Running => {
                terminal::end(&self.0, sandbox_id, session).await
            }
            Ok(_) | Err(Error::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(&self.0, &sandbox.id, command).await
    }

    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        files::read(self.0.clone(), sandbox.id.clone(), path.to_owned()).await
    }

    async fn write_file(&self, sandbox: &Sandbox, path: &str, content: Chunks, length: u64) -> Result<()> {
        files::write(&self.0, &sandbox.id, path, content, length).await
    }

    async fn endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        let tunnels = self.0.ledger.record(&sandbox.id)?.tunnels;
        Ok(tunnels.into_iter().map(|(port, url)| tunnel_endpoint(port, &url)).collect())
    }

    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        #[derive(Deserialize)]
        struct Tunnel {
            url: String,
        }
        let (id, port) = (&sandbox.id, tunnel_port(service)?);
        self.0.ledger.note_use(id).await?;
        let request = self.0.request(Method::POST, id, &["tunnel", &port.to_string()]).await?;
        let Tunnel { url } = self.0.send(&request).await?.json()?;
        let endpoint = tunnel_endpoint(port, &url);
        self.0.ledger.change(id, move |record| _ = record.tunnels.insert(port, url)).await?;
        Ok(endpoint)
    }

    async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        let port = tunnel_port(service)?;
        self.0.ledger.note_use(&sandbox.id).await?;
        self.close_tunnel(&sandbox.id, port).await
    }
}

fn tunnel_port(service: Service) -> Result<u16> {
    match service {
        Service::Port(port @ 1024..) if port != CONTROL_PORT => Ok(port),
        _ => Err(Error::Invalid(format!("a tunnel takes a port from 1024 up, other than {CONTROL_PORT}"))),
    }
}

fn tunnel_endpoint(port: u16, url: &str) -> Endpoint {
    Endpoint { port, url: web_url(url), public: true, ..Endpoint::default() }
}
