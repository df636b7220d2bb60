//! Cloudflare Sandbox, through a bridge Worker of the user's own.
//!
//! The bridge has no list and no states, and any request about a sandbox boots a container for it.
//! So everything that only looks is answered from what sandbar remembers.

mod boot;
mod bridge;
mod buckets;
mod exec;
mod files;
mod ledger;
mod snapshots;
mod terminal;
mod tunnels;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::Deserialize;

use self::bridge::Bridge;
use self::buckets::Buckets;
use self::ledger::{Ledger, Record};
use crate::config::{ConfigError, Credential, Token, variable};
use crate::model::{
    CreateField, Endpoint, Error, Field, Result, Sandbox, Service, Snapshot, Spec, State, Verb,
    VolumeFeature, parse_duration,
};
use crate::net::{Chunks, join_path};
use crate::provider::support::Api;
use crate::provider::{
    Command, Connection, Endpoints, Execution, FileTransfer, Kind, Page, Progress, Provider, SessionRequest,
    Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "cloudflare", logins, open };

const URL_VARIABLE: &str = "CLOUDFLARE_SANDBOX_WORKER_URL";
const KEY_VARIABLE: &str = "CLOUDFLARE_SANDBOX_API_KEY";
const DEFAULT_SLEEP_AFTER: SignedDuration = SignedDuration::from_mins(10);
const ID_OPTION: &str = "id";
const MAX_ID_LENGTH: usize = 128;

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
    let base =
        join_path(&worker, &prefix.split('/').filter(|segment| !segment.is_empty()).collect::<Vec<_>>());
    let sleep_after = setup.settings.text("sleep_after")?.map(|text| parse_duration(&text)).transpose();
    let sleep_after = sleep_after.map_err(|problem| setup.settings.error("sleep_after", problem))?;
    let ledger = Ledger::new(setup.folders, &base, sleep_after.unwrap_or(DEFAULT_SLEEP_AFTER));
    let token = setup.credential.filter(|it| !matches!(it, Credential::Keyless { .. })).map(Token::new);
    let api = Api { http: setup.http.clone(), base, token, key_header: None };
    let bridge = Arc::new(Bridge { api, ledger, answered_at: Default::default() });
    Ok(Arc::new(Cloudflare { bridge, buckets: Buckets::read(setup.settings)? }))
}

struct Cloudflare {
    bridge: Arc<Bridge>,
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
                self.bridge
                    .send(&self.bridge.api.request(Method::POST, &["sandbox"]).await?)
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

    /// Does no harm to a container that is running after all. `archive` is unpacked into its workspace.
    async fn start(&self, id: &str, archive: Option<Bytes>) -> Result<()> {
        let ledger = &self.bridge.ledger;
        self.bridge.boot(id).await?;
        // Until it is set up it is neither stopped nor usable, and can be started again or stopped.
        let record = ledger.record(id)?;
        if record.stopped {
            let doubt = |record: &mut Record| {
                record.stopped = false;
                record.used_at = None;
            };
            ledger.change(id, doubt).await?;
        }
        // Nothing tells whether these outlived the wait, and one that did must not stay open unlisted.
        for port in record.tunnels.into_keys() {
            tunnels::close(&self.bridge, id, port).await?;
        }
        if let Some(archive) = archive {
            snapshots::unpack(&self.bridge, id, archive).await?;
        }
        for volume in &record.buckets {
            self.buckets.mount(&self.bridge, id, volume).await?;
        }
        ledger.change(id, |record| record.used_at = Some(Timestamp::now())).await
    }

    async fn stop(&self, id: &str) -> Result<()> {
        let ledger = &self.bridge.ledger;
        let before = ledger.record(id)?;
        if before.stopped {
            return Ok(());
        }
        // Noted first, or a pane that loses its link would boot another container.
        ledger.change(id, |record| record.stopped = true).await?;
        match self.bridge.destroy(id).await {
            Ok(()) => {
                let forget_tunnels = |record: &mut Record| {
                    record.tunnels.clear();
                    record.tunnel_names.clear();
                };
                ledger.change(id, forget_tunnels).await
            }
            Err(error) => {
                let used_at = before.used_at.filter(|_| error != Error::OutcomeUnknown);
                ledger.change(id, move |record| (record.stopped, record.used_at) = (false, used_at)).await?;
                Err(error)
            }
        }
    }
}

#[async_trait]
impl Provider for Cloudflare {
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        self.bridge.check().await?;
        Ok(Page { sandboxes: self.bridge.ledger.sandboxes()?, ..Page::default() })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        self.bridge.ledger.sandbox(id)
    }

    fn list_caveat(&self) -> Option<&'static str> {
        Some("the bridge has no list, so these are only the sandboxes made or added on this machine")
    }

    fn create_fields(&self) -> &'static [CreateField] {
        const CREATE_FIELDS: &[CreateField] = &[
            CreateField::new(Field::Name, "Kept on this machine only. Left empty, the id is shown"),
            CreateField::new(Field::Snapshot, "The id of a snapshot that was taken on this machine"),
            CreateField::volumes(
                &[VolumeFeature::SubPath, VolumeFeature::ReadOnly],
                "A bucket: an R2 binding of the Worker, or one of the account's `buckets`",
            ),
            CreateField::new(
                Field::Option(ID_OPTION),
                "The id of a sandbox made elsewhere, to add it to the list",
            ),
        ];
        CREATE_FIELDS
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let is_new = spec.option(ID_OPTION).is_none();
        for volume in &spec.volumes {
            buckets::check_path(volume)?;
        }
        let archive = match &spec.snapshot {
            Some(_) if !is_new => {
                return Err(Error::Invalid(
                    "--snapshot would overwrite the files of a sandbox made elsewhere".into(),
                ));
            }
            Some(snapshot) => Some(snapshots::read(&self.bridge, snapshot).await?),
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
        self.bridge.ledger.add(&id, record).await?;
        progress("starting a container");
        if let Err(error) = self.start(&id, archive).await {
            if error == Error::OutcomeUnknown {
                return Err(Error::Failed(format!(
                    "it is listed with the id {id}, but did not start in time"
                )));
            }
            let has_booted = self.bridge.answered_at.lock().contains_key(&id);
            if is_new && has_booted && self.bridge.destroy(&id).await.is_err() {
                return Err(Error::Failed(format!(
                    "it is listed with the id {id}, but is not set up: {error}"
                )));
            }
            self.bridge.ledger.forget(&id).await?;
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
                self.bridge.ledger.forget(&sandbox.id).await
            }
            other => Err(unsupported(&other.to_string())),
        }
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        terminal::connect(&self.bridge, &sandbox.id, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        match self.bridge.ledger.sandbox(sandbox_id) {
            Ok(sandbox) if sandbox.state == State::Running => {
                terminal::end(&self.bridge, sandbox_id, session).await
            }
            Ok(_) | Err(Error::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(&self.bridge, &sandbox.id, command).await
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
impl FileTransfer for Cloudflare {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        files::read(self.bridge.clone(), sandbox.id.clone(), path.to_owned()).await
    }

    async fn write_file(&self, sandbox: &Sandbox, path: &str, content: Chunks, length: u64) -> Result<()> {
        files::write(&self.bridge, &sandbox.id, path, content, length).await
    }
}

#[async_trait]
impl Endpoints for Cloudflare {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        tunnels::list(&self.bridge, &sandbox.id)
    }

    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        tunnels::open(&self.bridge, &sandbox.id, tunnels::port_of(service)?, None).await
    }

    async fn expose_as(&self, sandbox: &Sandbox, service: Service, name: &str) -> Result<Endpoint> {
        tunnels::open(&self.bridge, &sandbox.id, tunnels::port_of(service)?, Some(name)).await
    }

    async fn unexpose(&self, sandbox: &Sandbox, service: Service) -> Result<()> {
        let port = tunnels::port_of(service)?;
        self.bridge.reach(&sandbox.id).await?;
        tunnels::close(&self.bridge, &sandbox.id, port).await
    }
}

#[async_trait]
impl Snapshots for Cloudflare {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        Ok(self.bridge.ledger.record(&sandbox.id)?.snapshots.into_iter().map(Snapshot::from).collect())
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        snapshots::take(&self.bridge, &sandbox.id, name).await
    }

    async fn delete_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        snapshots::delete(&self.bridge, &sandbox.id, id).await
    }

    async fn restore_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        let archive = snapshots::read(&self.bridge, id).await?;
        self.bridge.reach(&sandbox.id).await?;
        snapshots::unpack(&self.bridge, &sandbox.id, archive).await
    }
}
