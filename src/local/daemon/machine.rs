//! The daemon's handle on one running sandbox.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::process::{Child, Command};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::timeout;

use super::cgroup::Cgroup;
use super::layout::Layout;
use super::variables::{self, Variables};
use super::{bubblewrap, mount};
use crate::config::{Environment, Folders};
use crate::ipc::Channel;
use crate::local::orders::{Order, Report, Ticket};
use crate::local::protocol::Usage;
use crate::local::{INIT_COMMAND, Record, Store};
use crate::model::{Error, Network, Result, clean};
use crate::mount::{Identity, Settings};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// The init gives its processes two seconds, then kills them.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_STDERR_BYTES: u64 = 2048;
/// What happened to a sandbox that nobody stopped.
pub const INIT_ENDED: &str = "stopped, because its init ended";

pub struct Answer {
    pub descriptors: Vec<OwnedFd>,
    pub usage: Option<Usage>,
}

#[derive(Default)]
struct Pending {
    answers: HashMap<Ticket, oneshot::Sender<Result<Answer>>>,
    exits: HashMap<Ticket, oneshot::Sender<i32>>,
}

pub struct Machine {
    defaults: Variables,
    orders: mpsc::UnboundedSender<(Ticket, Order)>,
    pending: Arc<Mutex<Pending>>,
    last_ticket: AtomicU64,
    stop: Arc<Notify>,
    ending: Arc<OnceLock<&'static str>>,
    /// Never sent on. It closes when every process of the sandbox is gone.
    alive: watch::Receiver<()>,
}

/// A shell or command in a sandbox. Dropping this hangs up on it.
pub struct Process {
    pub descriptors: Vec<OwnedFd>,
    /// Fails if the whole sandbox ends first.
    pub exit: oneshot::Receiver<i32>,
    ticket: Ticket,
    orders: mpsc::UnboundedSender<(Ticket, Order)>,
    ending: Arc<OnceLock<&'static str>>,
}

impl Process {
    /// What happened to its sandbox, once [`Self::exit`] has failed.
    pub fn ending(&self) -> &'static str {
        self.ending.get().unwrap_or(&INIT_ENDED)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.orders.send((0, Order::HangUp { process: self.ticket }));
    }
}

impl Machine {
    /// Also returns where its programs look for their proxy, if it has a private network, or for their broker.
    pub async fn launch(
        record: &Record,
        folders: &Folders,
        init_program: &Path,
        identity: Option<&Identity>,
    ) -> Result<(Self, Option<TcpListener>)> {
        let own = Environment::of_this_process();
        let home = Store::new(folders).home(&record.id);
        let git = record.mount.as_ref().map(|_| Settings::new(identity));
        let layout =
            if record.unconfined { Layout::default() } else { Layout::of(record, folders, &own).await? };
        let (mounted, _held_open): (Vec<_>, Vec<_>) =
            layout.shared.iter().map(mount::identify).collect::<Result<_>>()?;
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let cgroup = Cgroup::create(&record.id, &record.limits)?;
        let (mut command, defaults) = if record.unconfined {
            let mut command = Command::new(init_program);
            command.arg(INIT_COMMAND).current_dir(record.mount.as_ref().unwrap_or(&home));
            (command, variables::unconfined(&home, git.as_ref(), &own))
        } else {
            let making = bubblewrap::command(
                record,
                folders,
                init_program,
                &layout,
                cgroup.as_ref(),
                git.as_ref(),
                &own,
            );
            (making.await?, variables::confined(record, git.is_some()))
        };
        // `--clearenv` would leave our environment readable in /proc/1/environ.
        command.env_clear().stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        drop(command);
        let stderr = child.stderr.take();
        let machine = Self::adopt(child, Channel::new(ours)?, defaults, cgroup);
        let prepare = async {
            let confined = !record.unconfined;
            let has_broker = record.network == Network::None && !record.secrets.is_empty();
            let proxied = record.network == Network::Private || has_broker;
            let env = machine.variables(record);
            let mut answer = machine.order(Order::Prepare { env, confined, proxied, mounted }).await?;
            Ok(answer.descriptors.pop().map(adopt_listener).transpose()?)
        };
        let error = match prepare.await {
            Ok(listener) => return Ok((machine, listener)),
            Err(error) => error,
        };
        machine.stop("stopped").await;
        let mut printed = String::new();
        if let Some(stderr) = stderr {
            let _ = timeout(STOP_TIMEOUT, stderr.take(MAX_STDERR_BYTES).read_to_string(&mut printed)).await;
        }
        if printed.is_empty() || record.unconfined {
            return Err(error);
        }
        Err(bubblewrap::diagnose(&clean(printed.trim())))
    }

    fn adopt(mut child: Child, channel: Channel, defaults: Variables, cgroup: Option<Cgroup>) -> Self {
        let (orders, mut outgoing) = mpsc::unbounded_channel();
        let (alive_sender, alive) = watch::channel(());
        let machine = Self {
            defaults,
            orders,
            pending: Arc::default(),
            last_ticket: AtomicU64::new(0),
            stop: Arc::default(),
            ending: Arc::default(),
            alive,
        };
        let pending = machine.pending.clone();
        let stop = machine.stop.clone();
        tokio::spawn(async move {
            let sending = async {
                while let Some(order) = outgoing.recv().await
                    && channel.send(&order, &[]).await.is_ok()
                {}
            };
            tokio::select! {
                () = sending => {}
                () = deliver_reports(&channel, &pending) => {}
                () = stop.notified() => {}
            }
            outgoing.close();
            *pending.lock() = Pending::default();
            channel.close();
            if timeout(STOP_TIMEOUT, child.wait()).await.is_err() {
                let _ = child.kill().await;
            }
            if let Some(cgroup) = cgroup {
                cgroup.remove().await;
            }
            drop(alive_sender);
        });
        machine
    }

    pub fn variables(&self, record: &Record) -> Variables {
        self.defaults.clone().into_iter().chain(record.env.clone()).collect()
    }

    /// On the sandbox's own 127.0.0.1.
    pub async fn listen(&self, port: u16) -> Result<TcpListener> {
        let descriptor = self.order(Order::Listen { port }).await?.descriptors.pop();
        Ok(adopt_listener(descriptor.ok_or_else(|| Error::Failed("the sandbox sent no socket".into()))?)?)
    }

    pub async fn order(&self, order: Order) -> Result<Answer> {
        self.ask(self.next_ticket(), order).await
    }

    pub async fn spawn(&self, order: Order) -> Result<Process> {
        let ticket = self.next_ticket();
        let (sender, exit) = oneshot::channel();
        self.pending.lock().exits.insert(ticket, sender);
        let answer =
            self.ask(ticket, order).await.inspect_err(|_| _ = self.pending.lock().exits.remove(&ticket));
        let descriptors = answer?.descriptors;
        Ok(Process { descriptors, exit, ticket, orders: self.orders.clone(), ending: self.ending.clone() })
    }

    fn next_ticket(&self) -> Ticket {
        self.last_ticket.fetch_add(1, Ordering::Relaxed) + 1
    }

    async fn ask(&self, ticket: Ticket, order: Order) -> Result<Answer> {
        let gone = || Error::Failed("the sandbox has ended".into());
        let (sender, answer) = oneshot::channel();
        self.pending.lock().answers.insert(ticket, sender);
        self.orders.send((ticket, order)).map_err(|_| gone())?;
        let answered = timeout(ANSWER_TIMEOUT, answer).await;
        answered.map_err(|_| Error::Failed("the sandbox does not answer".into()))?.map_err(|_| gone())?
    }

    /// `event` is what its commands are told, such as `deleted`.
    pub async fn stop(&self, event: &'static str) {
        let _ = self.ending.set(event);
        self.stop.notify_one();
        self.ended().await;
    }

    pub async fn ended(&self) {
        let _ = self.alive.clone().changed().await;
    }
}

fn adopt_listener(descriptor: OwnedFd) -> std::io::Result<TcpListener> {
    rustix::io::ioctl_fionbio(&descriptor, true)?;
    TcpListener::from_std(descriptor.into())
}

async fn deliver_reports(channel: &Channel, pending: &Mutex<Pending>) {
    while let Ok((report, descriptors)) = channel.receive().await {
        match report {
            Report::Answer { ticket, result } => {
                if let Some(waiter) = pending.lock().answers.remove(&ticket) {
                    let answer = result.map(|usage| Answer { descriptors, usage });
                    let _ = waiter.send(answer.map_err(|message| Error::Failed(clean(&message))));
                }
            }
            Report::Exited { process, code } => {
                if let Some(waiter) = pending.lock().exits.remove(&process) {
                    let _ = waiter.send(code);
                }
            }
        }
    }
}
