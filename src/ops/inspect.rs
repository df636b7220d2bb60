//! Looking into a sandbox. A watch that finds nothing new sends nothing.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::runner::Context;
use super::{Listener, Outcome, Update, metrics_touch};
use crate::fleet::{Account, Resolved};
use crate::model::{Endpoint, Metrics, Result, Sandbox, Service, Setting, State, Touch, brief_bytes};

/// Holding a key down must not send a request for every row that it passes.
const SELECTION_SETTLES: Duration = Duration::from_millis(150);
const ENDPOINTS_PAUSE: Duration = Duration::from_secs(30);
const NATIVE_PAUSE: Duration = Duration::from_secs(2);
const COMMAND_PAUSE: Duration = Duration::from_secs(5);
/// A sandbox that does nothing is looked at this many times less often, in the end.
const MOST_BACKOFF: u32 = 5;
const LISTENERS_LIFETIME: Duration = Duration::from_secs(120);
/// Less than these may be the cost of being looked at.
const BUSY_PERCENT: f64 = 3.0;
const BUSY_BYTES: u64 = 512 * 1024;

#[derive(Clone, Copy)]
pub enum InspectOp {
    Endpoint(Service),
    Endpoints,
    Listeners,
    Metrics,
    /// Keeps reporting all that is free to read.
    Watch,
    /// Reports everything once, whatever that costs.
    Probe,
    /// Reports what could be opened or copied.
    ListPorts,
}

pub enum Finding {
    Endpoints(Result<Vec<Endpoint>>),
    /// The HTTP status with which an endpoint answers.
    Probed(u16, Result<u16>),
    Metrics(Result<Metrics>),
    Listeners(Result<Vec<Listener>>),
    Settings(Result<Vec<Setting>>),
}

impl InspectOp {
    pub(super) async fn run(self, found: &Resolved, context: &Context) -> Result<Outcome> {
        let Resolved { account, sandbox } = found;
        let subject = Subject { account, sandbox, context };
        match self {
            Self::Endpoint(service) => return Ok(account.endpoint(sandbox, service).await?.into()),
            Self::Endpoints => return account.endpoints(sandbox).await.map(Outcome::Endpoints),
            Self::Listeners => return account.listeners(sandbox).await.map(Outcome::Listeners),
            Self::Metrics => return account.metrics(sandbox).await.map(Outcome::Metrics),
            Self::Watch => {
                sleep(SELECTION_SETTLES).await;
                tokio::join!(subject.watch_endpoints(), subject.watch_inside(), subject.read_settings());
            }
            Self::Probe => {
                let measure = async {
                    if metrics_touch(sandbox).is_some() {
                        subject.report(Finding::Metrics(account.metrics(sandbox).await)).await;
                    }
                };
                tokio::join!(subject.probe_endpoints(), measure, subject.read_listeners());
            }
            Self::ListPorts => {
                let list =
                    async { subject.report(Finding::Endpoints(account.endpoints(sandbox).await)).await };
                let listen = async {
                    // The user has asked for ports, but not to keep the sandbox awake.
                    if sandbox.capabilities.exec.is_some_and(|exec| exec.touch != Touch::KeepsAwake) {
                        subject.read_listeners().await;
                    }
                };
                tokio::join!(list, listen);
            }
        }
        Ok(Outcome::Nothing)
    }
}

struct Subject<'a> {
    account: &'a Account,
    sandbox: &'a Sandbox,
    context: &'a Context,
}

impl Subject<'_> {
    async fn report(&self, finding: Finding) {
        self.context.send(Update::Finding(finding)).await;
    }

    async fn read_settings(&self) {
        if let Some(settings) =
            self.account.provider.settings().filter(|_| self.sandbox.capabilities.settings)
        {
            self.report(Finding::Settings(settings.list_settings(self.sandbox).await)).await;
        }
    }

    async fn read_listeners(&self) {
        if self.sandbox.check_exec().is_ok() {
            self.report(Finding::Listeners(self.account.listeners(self.sandbox).await)).await;
        }
    }

    async fn probe_endpoints(&self) {
        let listed = self.account.endpoints(self.sandbox).await;
        self.report(Finding::Endpoints(listed.clone())).await;
        let probes = listed.iter().flatten().map(|endpoint| async move {
            let status = self.account.probe(self.sandbox, endpoint).await;
            self.report(Finding::Probed(endpoint.port, status)).await;
        });
        join_all(probes).await;
    }

    async fn watch_endpoints(&self) {
        if !self.sandbox.capabilities.lists_endpoints_freely() {
            return;
        }
        loop {
            self.report(Finding::Endpoints(self.account.endpoints(self.sandbox).await)).await;
            sleep(ENDPOINTS_PAUSE).await;
        }
    }

    async fn watch_inside(&self) {
        let measures = metrics_touch(self.sandbox) == Some(Touch::Free);
        let lists = self.sandbox.capabilities.exec.is_some_and(|exec| exec.touch == Touch::Free);
        if self.sandbox.check_usable(measures || lists).is_err() {
            return;
        }
        let is_native = measures && self.sandbox.capabilities.metrics.is_some();
        let pause = if is_native { NATIVE_PAUSE } else { COMMAND_PAUSE };
        let mut shown = None;
        let mut last_memory = None;
        let mut backoff = 1;
        let mut listeners_due = Instant::now();
        loop {
            // The list may be some seconds old, and a request could wake a sandbox that has paused since.
            let fresh = self.account.provider.get(&self.sandbox.id).await;
            let is_running = fresh.is_ok_and(|now| now.state == State::Running);
            if is_running && lists && (!measures || listeners_due <= Instant::now()) {
                self.read_listeners().await;
                listeners_due = Instant::now() + LISTENERS_LIFETIME;
            }
            if is_running && measures {
                let reading = self.account.metrics(self.sandbox).await;
                let is_busy = reading.as_ref().is_ok_and(|it| it.cpu_percent >= Some(BUSY_PERCENT));
                let memory = reading.as_ref().ok().and_then(|it| it.memory_bytes);
                let growth = last_memory.zip(memory).map(|(before, now)| now.abs_diff(before));
                last_memory = memory;
                // No port starts or stops listening while nothing happens.
                if is_busy || growth >= Some(BUSY_BYTES) {
                    backoff = 1;
                    listeners_due = Instant::now();
                }
                if shown.replace(as_shown(&reading)) != shown || is_busy {
                    self.report(Finding::Metrics(reading)).await;
                }
            }
            sleep(pause * backoff).await;
            backoff = MOST_BACKOFF.min(backoff + 1);
        }
    }
}

/// Two readings that look the same count as the same.
fn as_shown(reading: &Result<Metrics>) -> Result<(Option<f64>, Option<String>)> {
    reading.clone().map(|it| (it.cpu_percent.map(f64::round), it.memory_bytes.map(brief_bytes)))
}
