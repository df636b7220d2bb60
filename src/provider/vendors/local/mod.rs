//! Sandboxes on this machine, run by sandbar's own daemon.

mod exec;
mod metrics;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;

use self::metrics::Meter;
use crate::config::{ConfigError, Environment, Folders};
use crate::local::protocol::{
    Control, Live, PROTECT_GIT, Status, TUNNEL_TARGET, TerminalQuery, TunnelRequest, UserProxy,
};
use crate::local::{Client, Record, Store, Unreadable, health};
use crate::model::{
    Capabilities, Consequence, CreateField, Deadline, Error, Exec, Fact, Field, HeldShell, Metrics, Network,
    Result, Sandbox, Shells, Spec, State, Touch, Verb, brief_duration,
};
use crate::mount::{Identity, WORKSPACE};
use crate::net::{Chunks, Duplex};
use crate::provider::transport::binary_pty;
use crate::provider::transport::socket_pty::Liveness;
use crate::provider::{
    Command, Connection, Execution, Kind, Page, Progress, Provider, SessionRequest, Setup,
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
    CreateField::new(Field::AllowHost, "The only hosts that it may reach: example.org *.github.com"),
    CreateField::new(Field::Workdir, "Where shells start. It is made if it is missing"),
    CreateField::new(Field::Label, "NAME=VALUE, to find it by"),
    CreateField::one_of(
        Field::Unconfined,
        &["no", "yes"],
        "yes: no isolation at all. It can read and change all your files",
    ),
];

/// How soon a daemon that another sandbar starts is noticed.
const DAEMON_POLL: Duration = Duration::from_secs(1);

fn open(Setup { folders, environment, .. }: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    Ok(Arc::new(Local {
        folders: folders.clone(),
        environment: environment.clone(),
        client: Client::new(folders, environment),
        store: Store::new(folders),
        listed: Mutex::new(None),
        meter: Meter::default(),
    }))
}

struct Local {
    folders: Folders,
    environment: Arc<Environment>,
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
        let identity = self.prepare_mount(spec.mount.as_deref(), spec.protect_git).await?;
        let proxy = UserProxy::from_environment(&self.environment);
        let request = Control::Create { spec: spec.clone().into(), proxy, identity };
        let id: String = self.client.ask(&request).await?;
        self.get(&id).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let mut identity = None;
        if verb == Verb::Start {
            let record = self.store.get(&sandbox.id)?;
            identity = self.prepare_mount(record.mount.as_deref(), record.protect_git).await?;
        }
        let proxy = UserProxy::from_environment(&self.environment);
        self.client.ask(&Control::Apply { id: sandbox.id.clone(), verb, proxy, identity }).await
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
        let socket = self.client.open(&query.target()).await?.ok_or_else(daemon_gone)?;
        binary_pty::attach(socket, request.size, Liveness::Certain).await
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
}

fn daemon_gone() -> Error {
    Error::Unreachable("the daemon is not running".into())
}

fn state_of(live: Option<&Live>) -> State {
    match live {
        None => State::Stopped,
        Some(Live { paused: true, .. }) => State::Paused,
        Some(_) => State::Running,
    }
}

fn held_shells(live: &Live) -> Option<Vec<HeldShell>> {
    live.sessions.clone().or((live.shells == 0).then(Vec::new))
}

impl Local {
    /// Returns who commits in the folder. That is asked here, as the daemon lacks the user's environment.
    async fn prepare_mount(&self, folder: Option<&Path>, protect_git: bool) -> Result<Option<Identity>> {
        let Some(folder) = folder else { return Ok(None) };
        if protect_git {
            let status: Status = self.client.ask(&Control::Status { after: None }).await?;
            if !status.features.iter().any(|feature| feature == PROTECT_GIT) {
                return Err(Error::Invalid(
                    "the running daemon is too old for --protect-git; `sandbar daemon stop` replaces it, ending its shells".into(),
                ));
            }
        }
        Ok(Identity::of(folder, &self.environment).await)
    }

    fn describe_unreadable(&self, id: &str, status: Option<&Status>) -> Sandbox {
        Sandbox {
            id: id.to_owned(),
            name: format!("unreadable-{id}"),
            state: state_of(status.and_then(|status| status.running.get(id))),
            facts: Fact::known([
                ("record", Some("cannot be read".to_owned())),
                ("files", Some(self.store.home(id).display().to_string())),
            ]),
            capabilities: Capabilities {
                stop: Some(Consequence::KeepsFiles),
                delete: Some(Consequence::LosesFiles),
                logs: Some(Touch::Free),
                ..Capabilities::default()
            },
            ..Sandbox::default()
        }
    }

    fn describe(&self, record: Record, status: Option<&Status>) -> Sandbox {
        let live = status.and_then(|status| status.running.get(&record.id));
        let (caution, isolation) = match (record.unconfined, record.network) {
            (true, _) => (Some("unconfined"), "none: it has your files and your network"),
            (false, Network::Host) => {
                (Some("host network"), "own files and processes, this machine's network")
            }
            (false, Network::Private | Network::None) => (None, "own files, processes and network"),
        };
        let internet = match record.network {
            Network::Host => None,
            Network::None => Some("none".to_owned()),
            Network::Private if record.allowed_hosts.is_empty() => Some("public addresses, by proxy".into()),
            Network::Private => Some(format!("only {}", record.allowed_hosts.join(", "))),
        };
        let mount = record.mount.as_ref().map(|folder| {
            if record.unconfined { folder.display().to_string() } else { WORKSPACE.to_owned() }
        });
        let loss = if mount.is_some() { Consequence::LosesFilesButMount } else { Consequence::LosesFiles };
        let facts = [
            ("isolation", Some(isolation.to_owned())),
            ("internet", internet),
            ("workdir", record.workdir),
            ("limits", Some("none; shares this machine's kernel".to_owned())),
            ("mount", record.mount.as_ref().map(|mount| mount.display().to_string())),
            ("repository", record.repository.map(|repository| repository.display().to_string())),
            ("git", record.protect_git.then(|| "protected: it cannot commit".to_owned())),
            ("ttl", record.ttl.map(|ttl| format!("{} from each start", brief_duration(ttl)))),
            ("env", Some(record.env.keys().cloned().collect::<Vec<_>>().join(", "))),
            ("files", Some(self.store.home(&record.id).display().to_string())),
        ];
        Sandbox {
            state: state_of(live),
            created_at: Some(record.created_at),
            deadline: live.and_then(|live| live.expires_at).map(|at| Deadline { at, then: Verb::Stop }),
            facts: Fact::known(facts),
            mounts: mount.into_iter().collect(),
            protects_git: record.protect_git,
            held_shells: live.and_then(held_shells),
            caution,
            capabilities: Capabilities {
                stop: Some(Consequence::KeepsFiles),
                pause: Some(Consequence::KeepsEverything),
                delete: Some(loss),
                shells: Some(Shells::default()),
                extend: true,
                exec: Some(Exec { stdin: true, exact_output: true, touch: Touch::Free }),
                tunnel: true,
                metrics: cfg!(target_os = "linux").then_some(Touch::Free),
                logs: Some(Touch::Free),
                ..Capabilities::default()
            },
            labels: record.labels,
            id: record.id,
            name: record.name,
            ..Sandbox::default()
        }
    }
}
