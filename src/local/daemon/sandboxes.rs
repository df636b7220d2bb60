//! The lifecycle of local sandboxes. What exists is on disk; what runs is here.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, watch};

use super::init_program::InitProgram;
use super::machine::{INIT_ENDED, Machine, Process};
use super::network::{Services, listen_on_host};
use super::new_record::new_record;
use super::session::Session;
use crate::config::Folders;
use crate::local::orders::Order;
use crate::local::protocol::{
    ExecRequest, Keys, Live, PROTECT_GIT, SETUP, Status, TerminalQuery, Usage, UserProxy,
};
use crate::local::{Record, Store, Toolchains};
use crate::model::{Error, HeldShell, Network, Result, Spec, Verb};
use crate::mount::Identity;

const MAX_SHELLS: usize = 256;
/// Timers stand still while a laptop sleeps, so a deadline is checked against the clock this often.
const DEADLINE_CHECK: Duration = Duration::from_secs(15);
/// The lock that keeps names unique. No id looks like this.
const CREATING: &str = "";

/// What a sandbox takes from whoever starts it. None of it is in its record.
pub struct Caller {
    pub proxy: UserProxy,
    pub identity: Option<Identity>,
}

pub(super) struct Running {
    pub machine: Arc<Machine>,
    pub services: Arc<Services>,
    pub paused: bool,
    expires_at: Option<Timestamp>,
    sessions: BTreeMap<String, Session>,
}

pub struct Sandboxes {
    pub(super) folders: Folders,
    pub(super) store: Store,
    init_program: InitProgram,
    running: Mutex<HashMap<String, Running>>,
    locks: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    generation: watch::Sender<u64>,
}

impl Sandboxes {
    pub fn new(folders: Folders, init_program: InitProgram) -> Self {
        // A random start, so that a client cannot mistake this daemon's generation for the last one's.
        let generation = watch::Sender::new(fastrand::u32(..).into());
        let store = Store::new(&folders);
        Self { folders, store, init_program, running: Mutex::default(), locks: Mutex::default(), generation }
    }

    /// One change to a sandbox at a time, while the others go on.
    pub(super) async fn lock(&self, id: &str) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.locks.lock();
            locks.retain(|_, lock| Arc::strong_count(lock) > 1);
            locks.entry(id.to_owned()).or_default().clone()
        };
        lock.lock_owned().await
    }

    pub(super) fn announce_change(&self) {
        self.announcer()();
    }

    fn announcer(&self) -> impl Fn() + Send + Sync + use<> {
        let generation = self.generation.clone();
        move || generation.send_modify(|generation| *generation += 1)
    }

    pub(super) fn with_running<T>(&self, id: &str, work: impl FnOnce(&mut Running) -> T) -> Result<T> {
        self.running.lock().get_mut(id).map(work).ok_or_else(|| Error::Invalid("it is stopped".into()))
    }

    /// The machine of a sandbox that can start a process now.
    pub fn awake_machine(&self, id: &str) -> Result<Arc<Machine>> {
        let machine = self.with_running(id, |running| (!running.paused).then(|| running.machine.clone()))?;
        machine.ok_or_else(|| Error::Invalid("it is paused".into()))
    }

    pub async fn status(&self, after: Option<u64>) -> Status {
        let _ = self.generation.subscribe().wait_for(|generation| Some(*generation) != after).await;
        let live = |running: &Running| {
            let alive = running.sessions.iter().filter(|(_, session)| session.is_alive());
            let sessions: Vec<_> = alive
                .map(|(id, session)| HeldShell { session: id.clone(), is_attached: session.is_attached() })
                .collect();
            let shells = sessions.len();
            let Services { broker, egress, .. } = &*running.services;
            Live {
                paused: running.paused,
                expires_at: running.expires_at,
                shells,
                sessions: Some(sessions),
                refused_hosts: egress.as_ref().map(|egress| egress.refused_hosts()).unwrap_or_default(),
                missing_keys: broker.as_ref().map(|broker| broker.missing_keys()).unwrap_or_default(),
            }
        };
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            generation: *self.generation.borrow(),
            running: self.running.lock().iter().map(|(id, running)| (id.clone(), live(running))).collect(),
            features: vec![PROTECT_GIT.into(), SETUP.into()],
        }
    }

    /// Returns the id. A sandbox that cannot start is not left behind.
    pub async fn create(
        self: &Arc<Self>,
        mut spec: Spec,
        keys: Option<Keys>,
        toolchains: Toolchains,
        caller: &Caller,
    ) -> Result<String> {
        let creating = self.lock(CREATING).await;
        let snapshot = spec.snapshot.as_deref().map(|wanted| self.store.find_snapshot(wanted)).transpose()?;
        if let Some((source, _)) = &snapshot {
            spec.workdir = spec.workdir.or(source.workdir.clone());
            spec.install = spec.install.or(source.install.clone());
        }
        let granted = keys.as_ref().map_or(&[][..], |it| &it.keys);
        let record = new_record(spec, granted, toolchains, &self.folders)?;
        let id = record.id.clone();
        let _changing = self.lock(&id).await;
        self.store.add(&record)?;
        drop(creating);
        let starting = async {
            if let Some((_, folder)) = &snapshot {
                self.fill_from_snapshot(&id, folder).await?;
            }
            self.start(record, caller).await?;
            keys.map_or(Ok(()), |keys| self.set_keys(&id, keys))
        };
        let started = starting.await;
        if started.is_err() {
            self.delete(&id).await?;
        }
        self.announce_change();
        started.map(|()| id)
    }

    pub async fn apply(self: &Arc<Self>, id: &str, verb: Verb, caller: &Caller) -> Result<()> {
        let _changing = self.lock(id).await;
        // Only a start reads the record, so that a sandbox with a damaged one can be stopped and deleted.
        if !self.store.has(id) {
            return Err(Error::NotFound);
        }
        let result = match verb {
            Verb::Start => self.start(self.store.get(id)?, caller).await,
            Verb::Pause | Verb::Resume => self.set_paused(id, verb == Verb::Pause).await,
            Verb::Archive | Verb::Recover => Err(Error::Invalid(format!("a local sandbox has no {verb}"))),
            Verb::Stop => {
                self.stop(id, "stopped").await;
                Ok(())
            }
            Verb::Delete => self.delete(id).await,
        };
        tracing::info!(id, %verb, error = result.as_ref().err().map(tracing::field::display));
        self.announce_change();
        result
    }

    async fn start(self: &Arc<Self>, mut record: Record, caller: &Caller) -> Result<()> {
        if self.running.lock().contains_key(&record.id) {
            return Ok(());
        }
        let Caller { proxy, identity } = caller;
        let log = self.store.log(&record.id);
        let port = |record: &Record| record.host_broker.as_ref().map(|broker| broker.port);
        let old_port = port(&record);
        let host_listener = listen_on_host(&mut record).await?;
        if port(&record) != old_port {
            self.store.save(&record)?;
        }
        let (machine, listener) =
            Machine::launch(&record, &self.folders, self.init_program.path()?, identity.as_ref()).await?;
        let machine = Arc::new(machine);
        let is_chained =
            record.network == Network::Private && !(proxy.http.is_empty() && proxy.https.is_empty());
        log.write(if is_chained { "started, with the internet through your proxy" } else { "started" });
        let services = Services::start(&record, listener.or(host_listener), proxy, log, self.announcer());
        services.allow(&record.allowed_hosts, &machine).await;
        let expires_at = record.ttl.and_then(|ttl| Timestamp::now().checked_add(ttl).ok());
        let running = Running {
            machine: machine.clone(),
            services: services.into(),
            paused: false,
            expires_at,
            sessions: BTreeMap::new(),
        };
        self.running.lock().insert(record.id.clone(), running);
        tokio::spawn(self.clone().supervise(record.id.clone(), machine.clone()));
        // It runs on without its workdir, so that the files can still be reached.
        let Some(folder) = &record.workdir else { return Ok(()) };
        let entered = machine.order(Order::Enter { folder: folder.clone() }).await.map(drop);
        entered.map_err(|error| Error::Invalid(format!("cannot enter the workdir {folder}: {error}")))
    }

    /// Stops a sandbox when its deadline passes or its init dies.
    async fn supervise(self: Arc<Self>, id: String, machine: Arc<Machine>) {
        let deadline = async {
            while let Ok(Some(expires_at)) = self.with_running(&id, |running| running.expires_at) {
                let left = expires_at.duration_since(Timestamp::now());
                let Ok(left) = Duration::try_from(left) else { return };
                tokio::time::sleep(left.min(DEADLINE_CHECK)).await;
            }
            std::future::pending().await
        };
        let event = tokio::select! {
            () = deadline => "stopped at its deadline",
            () = machine.ended() => INIT_ENDED,
        };
        let _changing = self.lock(&id).await;
        if self.with_running(&id, |running| Arc::ptr_eq(&running.machine, &machine)) == Ok(true) {
            self.stop(&id, event).await;
            self.announce_change();
        }
    }

    async fn set_paused(&self, id: &str, paused: bool) -> Result<()> {
        let machine = self.with_running(id, |running| running.machine.clone())?;
        machine.order(if paused { Order::Pause } else { Order::Resume }).await?;
        self.store.log(id).write(if paused { "paused" } else { "resumed" });
        self.with_running(id, |running| running.paused = paused)
    }

    pub async fn measure(&self, id: &str) -> Result<Usage> {
        let machine = self.with_running(id, |running| running.machine.clone())?;
        let usage = machine.order(Order::Measure).await?.usage;
        usage.ok_or_else(|| Error::Failed("the sandbox sent no figures".into()))
    }

    pub(super) async fn stop(&self, id: &str, event: &'static str) {
        // Its sessions go first, so that clients see a stopped sandbox rather than shells that were killed.
        let machine = self.running.lock().remove(id).map(|running| running.machine);
        if let Some(machine) = machine {
            machine.stop(event).await;
            self.store.log(id).write(event);
        }
    }

    async fn delete(&self, id: &str) -> Result<()> {
        self.stop(id, "deleted").await;
        let id = id.to_owned();
        let store = self.store.clone();
        Ok(tokio::task::spawn_blocking(move || store.delete(&id)).await.map_err(std::io::Error::from)??)
    }

    pub async fn stop_all(&self) {
        let ids: Vec<_> = self.running.lock().keys().cloned().collect();
        futures_util::future::join_all(ids.iter().map(|id| self.stop(id, "stopped with the daemon"))).await;
    }

    pub fn move_deadline(&self, id: &str, to: Timestamp) -> Result<()> {
        self.with_running(id, |running| running.expires_at = running.expires_at.map(|old| old.max(to)))?;
        self.announce_change();
        Ok(())
    }

    /// Finds the session, or starts it.
    pub async fn session(&self, query: &TerminalQuery) -> Result<Session> {
        let _changing = self.lock(&query.sandbox).await;
        let (existing, count) = self.with_running(&query.sandbox, |running| {
            running.sessions.retain(|_, session| session.is_alive());
            (running.sessions.get(&query.session).cloned(), running.sessions.len())
        })?;
        if let Some(session) = existing {
            return Ok(session);
        }
        if count >= MAX_SHELLS {
            return Err(Error::Invalid(format!("it has {MAX_SHELLS} shells already")));
        }
        let order = Order::Shell { preferred: query.shell.clone(), size: query.size };
        let process = self.awake_machine(&query.sandbox)?.spawn(order).await?;
        let session = Session::start(process, self.announcer())?;
        self.with_running(&query.sandbox, |running| {
            running.sessions.insert(query.session.clone(), session.clone())
        })?;
        Ok(session)
    }

    pub async fn end_session(&self, id: &str, session: &str) {
        let _changing = self.lock(id).await;
        let _ = self.with_running(id, |running| running.sessions.remove(session));
    }

    pub async fn exec(&self, ExecRequest { sandbox, argv, env, directory }: ExecRequest) -> Result<Process> {
        let _changing = self.lock(&sandbox).await;
        self.awake_machine(&sandbox)?.spawn(Order::Exec { argv, env, directory }).await
    }
}
