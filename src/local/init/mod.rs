//! The first process of a sandbox. It starts every shell, reaps every orphan, and ends with its socket.

#[cfg(target_os = "linux")]
mod harden;
mod spawn;
mod tree;
mod usage;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::orders::{Mounted, Order, PROXY_ADDRESS, Report, Ticket};
use crate::ipc::Channel;
use crate::mount::is_real;
use crate::net::until;

/// How long a process has to save its work before it is killed.
const GRACE: Duration = Duration::from_secs(2);
const EXIT_POLL: Duration = Duration::from_millis(5);

pub async fn run() -> io::Result<()> {
    let channel = Arc::new(Channel::new(io::stdin().as_fd().try_clone_to_owned()?.into())?);
    let mut child_exits = signal(SignalKind::child())?;
    let (sender, mut orders) = mpsc::channel(1);
    let reader = channel.clone();
    tokio::spawn(async move {
        while let Ok((order, _)) = reader.receive::<(Ticket, Order)>().await {
            let _ = sender.send(order).await;
        }
    });
    let mut init = Init::default();
    loop {
        let next_kill = init.kills.first().map(|kill| kill.0);
        // A failed send means that the daemon is gone, which the reader finds out too.
        tokio::select! {
            next = orders.recv() => {
                let Some((ticket, order)) = next else { break };
                let usage = matches!(order, Order::Measure).then(usage::measure);
                let (result, descriptors) = match init.handle(ticket, order) {
                    Ok(descriptors) => (Ok(usage), descriptors),
                    Err(error) => (Err(error.to_string()), Vec::new()),
                };
                let _ = channel.send(&Report::Answer { ticket, result }, &descriptors).await;
            }
            _ = child_exits.recv() => {
                for report in init.reap() {
                    let _ = channel.send(&report, &[]).await;
                }
            }
            () = until(next_kill) => {
                let (_, process) = init.kills.remove(0);
                init.signal(process, Signal::KILL);
            }
        }
    }
    init.end_everything().await;
    Ok(())
}

#[derive(Default)]
struct Init {
    env: BTreeMap<String, String>,
    processes: HashMap<Pid, Ticket>,
    /// Processes that were hung up on, by when they must be gone.
    kills: Vec<(Instant, Ticket)>,
    /// The processes that a pause stopped, parents first.
    paused: Vec<Pid>,
}

impl Init {
    fn handle(&mut self, ticket: Ticket, order: Order) -> io::Result<Vec<OwnedFd>> {
        let mut started = None;
        match order {
            Order::Prepare { env, confined, proxied, mounted } => {
                mounted.iter().try_for_each(check_mount)?;
                self.env = env;
                prepare(confined)?;
                if proxied {
                    return Ok(vec![TcpListener::bind(PROXY_ADDRESS)?.into()]);
                }
            }
            Order::SetVariables { env } => self.env = env,
            Order::Listen { port } => {
                return Ok(vec![TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.into()]);
            }
            Order::Enter { folder } => {
                std::fs::create_dir_all(&folder)?;
                std::env::set_current_dir(folder)?;
            }
            Order::Sockets => {
                let open = |family| socket(family, SocketType::STREAM, None);
                let mut sockets = vec![open(AddressFamily::INET)?];
                sockets.extend(open(AddressFamily::INET6));
                return Ok(sockets);
            }
            Order::Measure => {}
            Order::Shell { preferred, size } => started = Some(spawn::shell(preferred, size, &self.env)?),
            Order::Exec { argv, env, directory } => {
                started = Some(spawn::command(&argv, self.env.iter().chain(&env), directory)?);
            }
            Order::HangUp { process } => {
                self.signal(process, Signal::HUP);
                self.kills.push((Instant::now() + GRACE, process));
            }
            Order::Pause => tree::stop_descendants(&mut self.paused),
            // A shell that wakes to find its job stopped takes the terminal back, so children go first.
            Order::Resume => {
                for pid in self.paused.drain(..).rev() {
                    let _ = kill_process(pid, Signal::CONT);
                }
            }
        }
        let Some((pid, descriptors)) = started else { return Ok(Vec::new()) };
        self.processes.insert(pid, ticket);
        Ok(descriptors)
    }

    fn signal(&self, process: Ticket, signal: Signal) {
        if let Some((&leader, _)) = self.processes.iter().find(|(_, ticket)| **ticket == process) {
            let _ = kill_process_group(leader, signal);
        }
    }

    fn reap(&mut self) -> Vec<Report> {
        let mut reports = Vec::new();
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let code =
                status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1);
            reports.extend(self.processes.remove(&pid).map(|process| Report::Exited { process, code }));
        }
        reports
    }

    async fn end_everything(&mut self) {
        for signals in [&[Signal::HUP, Signal::TERM, Signal::CONT][..], &[Signal::KILL]] {
            let deadline = Instant::now() + GRACE;
            let mut signalled = Vec::new();
            while Instant::now() < deadline {
                self.reap();
                let remaining = tree::descendants();
                if remaining.is_empty() {
                    return;
                }
                // What a process starts in order to clean up is left alone until the grace is over.
                if signalled.is_empty() || signals == [Signal::KILL] {
                    signalled = remaining;
                    for process in &signalled {
                        for &signal in signals {
                            let _ = kill_process(process.pid, signal);
                        }
                    }
                }
                sleep(EXIT_POLL).await;
            }
        }
    }
}

/// bubblewrap follows links, and another sandbox that shares the folder may have made one at the last moment.
fn check_mount(mounted: &Mounted) -> io::Result<()> {
    let target = Path::new(&mounted.target);
    let found = target.metadata()?;
    if is_real(target) && found.dev() == mounted.device && found.ino() == mounted.inode {
        return Ok(());
    }
    Err(io::Error::other(format!("{} was replaced while it was being mounted; try again", target.display())))
}

#[cfg(target_os = "linux")]
fn prepare(confined: bool) -> io::Result<()> {
    // Without a PID namespace, this is what keeps detached processes within reach of stop and pause.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    if confined { harden::apply() } else { Ok(()) }
}

#[cfg(not(target_os = "linux"))]
fn prepare(_confined: bool) -> io::Result<()> {
    Ok(())
}
