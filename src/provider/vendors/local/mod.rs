//! Sandboxes on this machine, run by sandbar's own daemon.

mod describe;
mod exec;
mod installs;
mod metrics;
mod settings;
mod snapshots;
mod terminal;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;

use self::metrics::Meter;
use crate::config::{ConfigError, Environment, Folders, Secrets};
use crate::local::protocol::{
    Control, Keys, PROTECT_GIT, SETUP, Status, TUNNEL_TARGET, TerminalQuery, TunnelRequest, UserProxy,
};
use crate::local::{Client, Store, Toolchains, Unreadable, health};
use crate::model::{
    ANY_PUBLIC_HOST, CreateField, Error, Field, Metrics, Resources, Result, Sandbox, Spec, Verb,
    VolumeFeature, split_port,
};
use crate::mount::Identity;
use crate::net::{Chunks, Duplex, Http};
use crate::provider::{
    Command, Connection, Execution, Installs, Kind, Page, Progress, Provider, SessionRequest, Settings,
    Setup, Snapshots,
};

pub const KIND: Kind = Kind { name: "local", logins: |_| Vec::new(), open, fields: FIELDS };

const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Left empty, one is made up"),
    CreateField::new(Field::Mount, "A folder of yours to share, writable, at /workspace"),
    CreateField::PROTECT_GIT,
    CreateField::new(Field::Ttl, "Stops it this long after each start, keeping its files: 30m, 2h"),
    CreateField::new(Field::Env, "NAME=VALUE, as many as you like, quoted as in a shell"),
    CreateField::one_of(
        Field::Network,
        &["private", "none", "host"],
        "private: the internet, by proxy. host: all that this machine can reach",
    ),
    CreateField {
        admits_private_hosts: true,
        ..CreateField::new(
            Field::AllowHost,
            "The only hosts that it may reach: example.org *.github.com localhost:11434",
        )
    },
    CreateField::new(Field::Workdir, "Where shells start. It is made if it is missing"),
    CreateField::new(Field::Label, "NAME=VALUE, to find it by"),
    CreateField::SECRET,
    CreateField::new(Field::Share, "Folders of yours that it can read, at their own paths"),
    CreateField::one_of(
        Field::Toolchains,
        &["yes", "no"],
        "Whether it has the toolchains on your PATH, read-only",
    ),
    CreateField::volumes(
        &[VolumeFeature::ReadOnly],
        "NAME:/PATH, for a folder that sandboxes share and that outlives them",
    ),
    CreateField::new(Field::Snapshot, "Start with the home of a local sandbox's snapshot"),
    CreateField::new(Field::Cpu, "A limit, such as 2 or 0.5. It needs cgroup v2"),
    CreateField::new(Field::Memory, "A limit, such as 4GiB. It needs cgroup v2"),
    CreateField::one_of(
        Field::Unconfined,
        &["no", "yes"],
        "yes: no isolation at all. It can read and change all your files",
    ),
];

/// How soon a daemon that another sandbar starts is noticed.
const DAEMON_POLL: Duration = Duration::from_secs(1);

fn open(
    Setup { folders, environment, settings, http, secrets, .. }: Setup<'_>,
) -> Result<Arc<dyn Provider>, ConfigError> {
    Ok(Arc::new(Local {
        folders: folders.clone(),
        environment: environment.clone(),
        http: http.clone(),
        secrets: secrets.clone(),
        shares_toolchains: settings.boolean("toolchains")?.unwrap_or(true),
        client: Client::new(folders, environment),
        store: Store::new(folders),
        listed: Mutex::new(None),
        meter: Meter::default(),
    }))
}

struct Local {
    folders: Folders,
    environment: Arc<Environment>,
    http: Arc<Http>,
    secrets: Arc<Secrets>,
    shares_toolchains: bool,
    client: Client,
    store: Store,
    /// The daemon's generation at the last listing.
    listed: Mutex<Option<u64>>,
    meter: Meter,
}

#[async_trait]
impl Provider for Local {
    fn is_on_this_machine(&self) -> bool {
        true
    }

    /// Records are read from disk, so looking does not even start the daemon.
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        let status = self.client.status(None).await?;
        *self.listed.lock() = status.as_ref().map(|status| status.generation);
        let (records, unreadable) = self.store.all()?;
        let mut sandboxes: Vec<_> =
            records.into_iter().map(|record| self.describe(record, status.as_ref())).collect();
        let mut problems = Vec::new();
        for Unreadable { id, problem } in unreadable {
            sandboxes.push(self.describe_unreadable(&id, status.as_ref()));
            let advice = format!("its sandbox can still be stopped or deleted, as unreadable-{id}");
            problems.push(format!("{problem}; {advice}"));
        }
        Ok(Page { sandboxes, next: None, problems })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        let status = self.client.status(None).await?;
        match self.store.get(id) {
            Ok(record) => Ok(self.describe(record, status.as_ref())),
            Err(Error::NotFound) => Err(Error::NotFound),
            Err(_) => Ok(self.describe_unreadable(id, status.as_ref())),
        }
    }

    async fn next_poll(&self) {
        let listed = *self.listed.lock();
        if listed.is_none() || self.client.status(listed).await.is_err() {
            tokio::time::sleep(DAEMON_POLL).await;
        }
    }

    fn announces_changes(&self) -> bool {
        true
    }

    async fn check(&self) -> Result<()> {
        health::check_storage(&self.folders)?;
        self.list(None).await?;
        crate::local::daemon::try_bubblewrap(&self.environment).await
    }

    async fn create(&self, spec: &Spec, _progress: Progress<'_>) -> Result<Sandbox> {
        let needs = [
            (PROTECT_GIT, "--protect-git", spec.protect_git),
            (SETUP, "--secret", !spec.secrets.is_empty()),
            (SETUP, "--share", !spec.shares.is_empty()),
            (SETUP, "--volume", !spec.volumes.is_empty()),
            (SETUP, "--snapshot", spec.snapshot.is_some()),
            (SETUP, "--cpu and --memory", spec.resources != Resources::default()),
            (SETUP, "a port or `*` in --allow-host", names_private_host(&spec.allowed_hosts)),
        ];
        self.require(&needs).await?;
        let request = Control::Create {
            spec: spec.clone().into(),
            proxy: UserProxy::from_environment(&self.environment),
            identity: self.identity(spec.mount.as_deref()).await,
            keys: (!spec.keys.is_empty())
                .then(|| Keys { keys: spec.keys.clone(), http: self.http.settings() }),
            toolchains: Some(self.toolchains(spec).into()),
        };
        let id: String = self.client.ask(&request).await?;
        self.get(&id).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let mut identity = None;
        if verb == Verb::Start {
            let record = self.store.get(&sandbox.id)?;
            let has_folders =
                !record.shares.is_empty() || !record.volumes.is_empty() || record.install.is_some();
            let has_rules = !record.secrets.is_empty() || record.limits != Resources::default();
            let is_newer = has_folders || has_rules || names_private_host(&record.allowed_hosts);
            self.require(&[(PROTECT_GIT, "--protect-git", record.protect_git), (SETUP, "it", is_newer)])
                .await?;
            identity = self.identity(record.mount.as_deref()).await;
        }
        let proxy = UserProxy::from_environment(&self.environment);
        self.client.ask::<()>(&Control::Apply { id: sandbox.id.clone(), verb, proxy, identity }).await?;
        if matches!(verb, Verb::Start | Verb::Resume) {
            // It runs without a key too, so that its files stay in reach. Its details say what it lacks.
            let _ = self.renew_keys(sandbox).await;
        }
        Ok(())
    }

    async fn renew_keys(&self, sandbox: &Sandbox) -> Result<()> {
        let mut keys = Vec::new();
        let mut result = Ok(());
        for granted in self.store.get(&sandbox.id)?.secrets {
            match self.read_key(&granted.name).await {
                Ok(key) => keys.push(key),
                Err(error) => result = Err(error),
            }
        }
        if !keys.is_empty() {
            let keys = Keys { keys, http: self.http.settings() };
            self.client.ask_if_running::<()>(&Control::SetKeys { id: sandbox.id.clone(), keys }).await?;
        }
        result
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        self.client.ask(&Control::MoveDeadline { id: sandbox.id.clone(), to }).await
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let query = TerminalQuery {
            sandbox: sandbox.id.clone(),
            session: request.id.clone(),
            size: request.size,
            shell: self.environment.variable("SHELL"),
        };
        terminal::connect(&self.client, &query, request.lasting).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        let request = Control::EndSession { id: sandbox_id.to_owned(), session: session.to_owned() };
        self.client.ask_if_running::<()>(&request).await.map(drop)
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(&self.client, &sandbox.id, command).await
    }

    async fn tunnel(&self, sandbox: &Sandbox, port: u16) -> Result<Box<dyn Duplex>> {
        let mut socket = self.client.open(TUNNEL_TARGET).await?.ok_or_else(daemon_gone)?;
        Client::exchange::<()>(&mut socket, &TunnelRequest { sandbox: sandbox.id.clone(), port }).await?;
        let mut stream = socket.into_inner();
        stream.write_u8(0).await?;
        Ok(Box::new(stream))
    }

    async fn metrics(&self, sandbox: &Sandbox) -> Result<Metrics> {
        self.meter.measure(&self.client, &sandbox.id).await
    }

    async fn logs(&self, sandbox: &Sandbox, follow: bool) -> Result<Chunks> {
        self.store.log(&sandbox.id).read(follow)
    }

    fn installs(&self) -> Option<&dyn Installs> {
        Some(self)
    }

    fn settings(&self) -> Option<&dyn Settings> {
        Some(self)
    }

    fn snapshots(&self) -> Option<&dyn Snapshots> {
        Some(self)
    }
}

fn daemon_gone() -> Error {
    Error::Unreachable("the daemon is not running".into())
}

impl Local {
    /// Each is a feature of the daemon, what needs it, and whether that is in use.
    async fn require(&self, needs: &[(&str, &str, bool)]) -> Result<()> {
        for (feature, flag, _) in needs.iter().filter(|(.., is_needed)| *is_needed) {
            if !self.daemon_has(feature).await? {
                return Err(Error::Invalid(format!(
                    "the running daemon is too old for {flag}; `sandbar daemon stop` replaces it, ending its shells"
                )));
            }
        }
        Ok(())
    }

    async fn daemon_has(&self, feature: &str) -> Result<bool> {
        let status: Status = self.client.ask(&Control::Status { after: None }).await?;
        Ok(status.features.iter().any(|known| known == feature))
    }

    /// Who commits in the folder. That is asked here, as the daemon lacks the user's environment.
    async fn identity(&self, mount: Option<&Path>) -> Option<Identity> {
        Identity::of(mount?, &self.environment).await
    }

    fn toolchains(&self, spec: &Spec) -> Toolchains {
        if spec.unconfined || spec.hides_toolchains || !self.shares_toolchains {
            return Toolchains::default();
        }
        Toolchains::find(&self.environment, &self.folders)
    }
}

fn names_private_host(patterns: &[String]) -> bool {
    patterns.iter().any(|pattern| pattern == ANY_PUBLIC_HOST || split_port(pattern).is_some())
}
