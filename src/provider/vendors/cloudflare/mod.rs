//! Cloudflare Sandbox, through a bridge Worker of the user's own.
//!
//! The bridge has no list and no states, and any request about a sandbox boots a container for it.
//! So everything that only looks is answered from what sandbar remembers.

mod boot;
mod buckets;
mod client;
mod endpoints;
mod exec;
mod files;
mod snapshots;
mod store;
mod terminal;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::Deserialize;

use self::buckets::Buckets;
use self::client::Client;
use self::store::{Record, Store};
use crate::config::{ConfigError, Credential, Environment, Token};
use crate::model::{
    CreateField, Error, Field, Result, Sandbox, Spec, State, Verb, VolumeFeature, parse_duration,
};
use crate::net::join_path;
use crate::provider::support::Api;
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "cloudflare", logins, open, fields: FIELDS };

const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Kept on this machine only. Left empty, the id is shown"),
    CreateField::new(Field::Snapshot, "The id of a snapshot that was taken on this machine"),
    CreateField::volumes(
        &[VolumeFeature::SubPath, VolumeFeature::ReadOnly],
        "A bucket: an R2 binding of the Worker, or one of the account's `buckets`",
    ),
    CreateField::new(Field::Option(ID_OPTION), "The id of a sandbox made elsewhere, to add it to the list"),
];

const URL_VARIABLE: &str = "CLOUDFLARE_SANDBOX_WORKER_URL";
const KEY_VARIABLE: &str = "CLOUDFLARE_SANDBOX_API_KEY";
const DEFAULT_SLEEP_AFTER: SignedDuration = SignedDuration::from_mins(10);
const ID_OPTION: &str = "id";
const MAX_ID_LENGTH: usize = 128;

/// A key is of no use without the Worker's URL, and a Worker need not ask for one.
fn logins(environment: &Environment) -> Vec<Credential> {
    vec![match (environment.variable(URL_VARIABLE), environment.variable(KEY_VARIABLE)) {
        (Some(_), Some(_)) => Credential::Variable(KEY_VARIABLE.into()),
        (url, _) => Credential::Keyless { place: URL_VARIABLE.into(), is_present: url.is_some() },
    }]
}

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let environment = setup.environment;
    let missing = setup.settings.error("url", "this key is required: the address of your bridge Worker");
    let worker = match environment.variable(URL_VARIABLE) {
        Some(url) => setup.url("url", URL_VARIABLE, &url)?,
        None => setup.settings.url("url")?.ok_or(missing)?,
    };
    let prefix = setup.settings.text("api_prefix")?.unwrap_or_else(|| "/v1".into());
    let segments: Vec<_> = prefix.split('/').filter(|segment| !segment.is_empty()).collect();
    let base = join_path(&worker, &segments);
    let sleep_after = setup.settings.text("sleep_after")?.map(|text| parse_duration(&text)).transpose();
    let sleep_after = sleep_after.map_err(|problem| setup.settings.error("sleep_after", problem))?;
    let store = Store::new(setup.folders, &base, sleep_after.unwrap_or(DEFAULT_SLEEP_AFTER));
    let credential = setup.credential.filter(|it| !matches!(it, Credential::Keyless { .. }));
    let token = credential.map(|credential| Token::new(credential, environment));
    let api = Api { http: setup.http.clone(), base, token, key_header: None };
    let client = Arc::new(Client { api, store, answered_at: Default::default() });
    Ok(Arc::new(Cloudflare { client, buckets: Buckets::read(setup.settings, environment)? }))
}

struct Cloudflare {
    client: Arc<Client>,
    buckets: Buckets,
}

impl Cloudflare {
    async fn new_id(&self, spec: &Spec) -> Result<String> {
        #[derive(Deserialize)]
        struct Created {
            id: String,
        }
        let id = match spec.option(ID_OPTION) {
            Some(id) => id.to_owned(),
            None => {
                let request = self.client.api.request(Method::POST, &["sandbox"]).await?;
                self.client.send(&request).await?.json::<Created>()?.id
            }
        };
        let is_base32 = id.chars().all(|it| matches!(it, 'a'..='z' | '2'..='7'));
        if is_base32 && (1..=MAX_ID_LENGTH).contains(&id.len()) {
            return Ok(id);
        }
        Err(Error::Invalid(format!("an id has up to {MAX_ID_LENGTH} small letters and digits from 2 to 7")))
    }

    /// Does no harm to a container that is running after all. `archive` is unpacked into its workspace.
    async fn start(&self, id: &str, archive: Option<Bytes>) -> Result<()> {
        let store = &self.client.store;
        self.client.boot(id).await?;
        // Until it is set up it is neither stopped nor usable, and can be started again or stopped.
        let record = store.record(id)?;
        if record.stopped {
            let mark_unknown = |record: &mut Record| {
                record.stopped = false;
                record.used_at = None;
            };
            store.change(id, mark_unknown).await?;
        }
        // Nothing tells whether these outlived the wait, and one that did must not stay open unlisted.
        for port in record.tunnels.into_keys() {
            self.client.close_tunnel(id, port).await?;
        }
        if let Some(archive) = archive {
            self.client.unpack_archive(id, archive).await?;
        }
        for volume in &record.buckets {
            self.buckets.mount(&self.client, id, volume).await?;
        }
        store.change(id, |record| record.used_at = Some(Timestamp::now())).await
    }

    async fn stop(&self, id: &str) -> Result<()> {
        let store = &self.client.store;
        let before = store.record(id)?;
        if before.stopped {
            return Ok(());
        }
        // Noted first, or a pane that loses its link would boot another container.
        store.change(id, |record| record.stopped = true).await?;
        if let Err(error) = self.client.destroy(id).await {
            let used_at = before.used_at.filter(|_| error != Error::OutcomeUnknown);
            let undo = move |record: &mut Record| {
                record.stopped = false;
                record.used_at = used_at;
            };
            store.change(id, undo).await?;
            return Err(error);
        }
        let forget_tunnels = |record: &mut Record| {
            record.tunnels.clear();
            record.tunnel_names.clear();
        };
        store.change(id, forget_tunnels).await
    }
}

#[async_trait]
impl Provider for Cloudflare {
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        self.client.check().await?;
        Ok(Page { sandboxes: self.client.store.sandboxes()?, ..Page::default() })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        self.client.store.sandbox(id)
    }

    fn list_caveat(&self) -> Option<&'static str> {
        Some("the bridge has no list, so these are only the sandboxes made or added on this machine")
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let is_new = spec.option(ID_OPTION).is_none();
        for volume in &spec.volumes {
            buckets::check_path(volume)?;
        }
        let archive = match &spec.snapshot {
            Some(_) if !is_new => {
                let problem = "--snapshot would overwrite the files of a sandbox made elsewhere";
                return Err(Error::Invalid(problem.into()));
            }
            Some(snapshot) => Some(self.client.read_archive(snapshot).await?),
            None => None,
        };
        let id = self.new_id(spec).await?;
        let record = Record {
            name: spec.name.clone(),
            created_at: is_new.then(Timestamp::now),
            buckets: spec.volumes.clone(),
            ..Record::default()
        };
        // Remembered before it boots, so that no container runs under an id that nobody has.
        self.client.store.add(&id, record).await?;
        progress("starting a container");
        if let Err(error) = self.start(&id, archive).await {
            if error == Error::OutcomeUnknown {
                let problem = format!("it is listed with the id {id}, but did not start in time");
                return Err(Error::Failed(problem));
            }
            let has_booted = self.client.answered_at.lock().contains_key(&id);
            if is_new && has_booted && self.client.destroy(&id).await.is_err() {
                let problem = format!("it is listed with the id {id}, but is not set up: {error}");
                return Err(Error::Failed(problem));
            }
            self.client.store.forget(&id).await?;
            return Err(error);
        }
        self.get(&id).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        match verb {
            Verb::Start => self.start(&sandbox.id, None).await,
            Verb::Stop => self.stop(&sandbox.id).await,
            Verb::Delete => {
                self.stop(&sandbox.id).await?;
                self.client.store.forget(&sandbox.id).await
            }
            other => Err(unsupported(&other.to_string())),
        }
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        terminal::connect(&self.client, &sandbox.id, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        match self.client.store.sandbox(sandbox_id) {
            Ok(sandbox) if sandbox.state == State::Running => {
                terminal::end(&self.client, sandbox_id, session).await
            }
            Ok(_) | Err(Error::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        self.client.exec(&sandbox.id, command).await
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
