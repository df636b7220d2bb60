//! The tasks that look into a sandbox for the dashboard. One that finds nothing new sends nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::Events;
use crate::app::Event;
use crate::app::endpoints::{Purpose, Reached};
use crate::app::inspect::{Answer, Job, News, Request, Task};
use crate::fleet::{Account, Fleet, Forward, Mapping, can_expose, metrics_touch};
use crate::model::{Error, Metrics, Result, Sandbox, SandboxKey, State, Touch, brief_bytes};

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
/// A flood of lines is slowed to one batch in this time.
const LOG_BATCH_TIME: Duration = Duration::from_millis(40);
const LOG_BATCH_LINES: usize = 2000;

pub struct Inspections {
    fleet: Arc<Fleet>,
    events: Events,
    jobs: HashMap<Job, AbortHandle>,
}

impl Inspections {
    pub fn new(fleet: Arc<Fleet>, events: Events) -> Self {
        Self { fleet, events, jobs: HashMap::new() }
    }

    pub fn perform(&mut self, request: Request, tasks: &mut JoinSet<()>) {
        self.jobs.retain(|_, task| !task.is_finished());
        match request {
            Request::Cancel(job) => self.jobs.remove(&job).iter().for_each(AbortHandle::abort),
            Request::Start { job, key, sandbox, task } => {
                let Ok(account) = self.fleet.account(&key.account) else { return };
                let subject = Subject { account, sandbox: *sandbox, job, key, events: self.events.clone() };
                self.jobs.insert(job, tasks.spawn(subject.run(task)));
            }
        }
    }
}

#[derive(Clone)]
struct Subject {
    account: Arc<Account>,
    sandbox: Sandbox,
    job: Job,
    key: SandboxKey,
    events: Events,
}

impl Subject {
    fn tell(&self, news: News) {
        let _ = self.events.send(Event::Inspected(Answer { job: self.job, key: self.key.clone(), news }));
    }

    async fn run(self, task: Task) {
        match task {
            Task::Watch => {
                sleep(SELECTION_SETTLES).await;
                tokio::join!(self.watch_endpoints(), self.watch_inside(), self.read_settings());
            }
            Task::Probe => {
                let measure = async {
                    if metrics_touch(&self.sandbox).is_some() {
                        self.tell(News::Metrics(self.account.metrics(&self.sandbox).await));
                    }
                };
                tokio::join!(self.probe_endpoints(), measure, self.read_listeners());
            }
            Task::Offer(purpose) => {
                let list = async { self.tell(News::Endpoints(self.account.endpoints(&self.sandbox).await)) };
                let listen = async {
                    // The user has asked for ports, but not to keep the sandbox awake.
                    if self.sandbox.capabilities.exec.is_some_and(|exec| exec.touch != Touch::KeepsAwake) {
                        self.read_listeners().await;
                    }
                };
                tokio::join!(list, listen);
                self.tell(News::Offered(purpose));
            }
            Task::Reach(purpose, mapping) => {
                let result = self.reach(purpose, mapping).await;
                self.tell(News::Reached(purpose, mapping, result));
            }
            Task::Log => self.tell(News::LogEnded(self.follow_log().await)),
        }
    }

    fn runs_commands_freely(&self) -> bool {
        self.sandbox.capabilities.exec.is_some_and(|exec| exec.touch == Touch::Free)
    }

    async fn read_settings(&self) {
        if self.sandbox.capabilities.settings {
            self.tell(News::Settings(self.account.provider.settings(&self.sandbox).await));
        }
    }

    async fn read_listeners(&self) {
        if self.sandbox.check_usable(self.sandbox.capabilities.exec.is_some()).is_ok() {
            self.tell(News::Listeners(self.account.listeners(&self.sandbox).await));
        }
    }

    async fn probe_endpoints(&self) {
        let listed = self.account.endpoints(&self.sandbox).await;
        self.tell(News::Endpoints(listed.clone()));
        let probes = listed.iter().flatten().map(|endpoint| async move {
            self.tell(News::Probed(endpoint.port, self.account.probe(&self.sandbox, endpoint).await));
        });
        join_all(probes).await;
    }

    async fn watch_endpoints(&self) {
        if !self.sandbox.capabilities.lists_endpoints_freely() {
            return;
        }
        loop {
            self.tell(News::Endpoints(self.account.endpoints(&self.sandbox).await));
            sleep(ENDPOINTS_PAUSE).await;
        }
    }

    async fn watch_inside(&self) {
        let (measures, lists) =
            (metrics_touch(&self.sandbox) == Some(Touch::Free), self.runs_commands_freely());
        if self.sandbox.check_usable(measures || lists).is_err() {
            return;
        }
        let pause = if measures && self.sandbox.capabilities.metrics.is_some() {
            NATIVE_PAUSE
        } else {
            COMMAND_PAUSE
        };
        let (mut shown, mut last_memory, mut backoff, mut listeners_due) = (None, None, 1, Instant::now());
        loop {
            // The list may be some seconds old, and a request could wake a sandbox that has paused since.
            if self.account.provider.get(&self.key.id).await.is_ok_and(|now| now.state == State::Running) {
                if lists && (!measures || listeners_due <= Instant::now()) {
                    self.read_listeners().await;
                    listeners_due = Instant::now() + LISTENERS_LIFETIME;
                }
                if measures {
                    let reading = self.account.metrics(&self.sandbox).await;
                    let is_busy = reading.as_ref().is_ok_and(|it| it.cpu_percent >= Some(BUSY_PERCENT));
                    let memory = reading.as_ref().ok().and_then(|it| it.memory_bytes);
                    let growth =
                        std::mem::replace(&mut last_memory, memory).zip(memory).map(|(a, b)| a.abs_diff(b));
                    // No port starts or stops listening while nothing happens.
                    if is_busy || growth >= Some(BUSY_BYTES) {
                        (backoff, listeners_due) = (1, Instant::now());
                    }
                    if shown.replace(as_shown(&reading)) != shown || is_busy {
                        self.tell(News::Metrics(reading));
                    }
                }
            }
            sleep(pause * backoff).await;
            backoff = MOST_BACKOFF.min(backoff + 1);
        }
    }

    /// Does not return if it opens a forward.
    async fn reach(&self, purpose: Purpose, mapping: Mapping) -> Result<Reached> {
        let (Self { account, sandbox, .. }, service) = (self, mapping.service);
        match purpose {
            Purpose::Expose => return account.expose(sandbox, service).await.map(Reached::Endpoint),
            Purpose::Unexpose => {
                return account.unexpose(sandbox, service).await.map(|()| Reached::Unexposed);
            }
            Purpose::Forward => {}
            _ => match account.find_endpoint(sandbox, service).await? {
                Some(endpoint) if purpose == Purpose::CopyPassword => return Ok(Reached::Endpoint(endpoint)),
                Some(endpoint) if endpoint.url.is_some() && endpoint.headers.is_empty() => {
                    return Ok(Reached::Endpoint(endpoint));
                }
                None if purpose == Purpose::CopyPassword => {
                    return Err(Error::Invalid("it is not started".into()));
                }
                None if sandbox.check_usable(can_expose(sandbox, service)).is_ok()
                    && (mapping == Mapping::CODE_SERVER || !sandbox.capabilities.tunnel) =>
                {
                    return Ok(Reached::Unexposed);
                }
                _ => {}
            },
        }
        let forward = Forward::open(account.clone(), sandbox.clone(), mapping).await?;
        self.tell(News::Reached(purpose, mapping, Ok(Reached::Forward(forward.served.clone()))));
        let subject = Arc::new(self.clone());
        let complain = move |error| {
            subject.tell(News::ForwardFailed(format!("forwarding to {}: {error}", subject.sandbox.name)))
        };
        match forward.serve(complain).await {}
    }

    async fn follow_log(&self) -> Result<()> {
        let mut log = self.account.log(&self.sandbox, true).await?;
        while let Some(mut batch) = log.next().await? {
            let (due, mut outcome) = (Instant::now() + LOG_BATCH_TIME, Ok(()));
            while batch.len() < LOG_BATCH_LINES && outcome.is_ok() {
                match timeout_at(due, log.next()).await {
                    Ok(Ok(Some(lines))) => batch.extend(lines),
                    Ok(Err(error)) => outcome = Err(error),
                    Ok(Ok(None)) | Err(_) => break,
                }
            }
            self.tell(News::LogLines(batch));
            outcome?;
            sleep_until(due).await;
        }
        Ok(())
    }
}

/// Two readings that look the same count as the same.
fn as_shown(reading: &Result<Metrics>) -> Result<(Option<f64>, Option<String>)> {
    reading.clone().map(|it| (it.cpu_percent.map(f64::round), it.memory_bytes.map(brief_bytes)))
}
