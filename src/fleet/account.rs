//! One login to one provider. Everything that a provider says is cleaned on its way through here.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::config::{ConfigError, Credential, expand_home};
use crate::model::{
    Consequence, Deadline, Error, Rates, Result, Sandbox, SandboxKey, Spec, State, Unavailable, Verb, clean,
};
use crate::net::Http;
use crate::provider::registry::{KINDS, Kind, Setup};
use crate::provider::{Page, Progress, Provider};

/// Keeps a bulk verb inside providers' rate limits.
const CHANGES_AT_ONCE: usize = 8;
const MAX_SANDBOXES: usize = 100_000;
const MAX_PAGES: usize = 10_000;
const FIRST_READY_POLL: Duration = Duration::from_millis(100);
const SLOWEST_READY_POLL: Duration = Duration::from_secs(2);
/// How long a provider may go on showing the state from before a verb.
const STATE_LAG: Duration = Duration::from_secs(30);
const READY_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Account {
    pub name: String,
    /// The provider's name.
    pub kind: &'static str,
    /// Where its token comes from.
    pub source: Option<String>,
    pub provider: Arc<dyn Provider>,
    pub(super) http: Arc<Http>,
    pub rates: Rates,
    pub(super) state_folder: PathBuf,
    changes: Semaphore,
}

impl Account {
    pub(super) fn open(kind: &Kind, setup: Setup<'_>) -> Result<Arc<Self>, ConfigError> {
        let Setup { account: name, settings, credential, folders, http } = setup;
        let source = credential.as_ref().map(Credential::to_string);
        let rates = Rates {
            sandbox: settings.amount("cost_per_hour")?,
            cpu: settings.amount("cost_per_cpu_hour")?,
            memory_gib: settings.amount("cost_per_gib_hour")?,
        };
        let provider = (kind.open)(Setup { account: name, settings, credential, folders, http })?;
        settings.finish()?;
        let (state_folder, changes) = (folders.state(), Semaphore::new(CHANGES_AT_ONCE));
        Ok(Arc::new(Self {
            name: name.to_owned(),
            kind: kind.name,
            source,
            provider,
            rates,
            state_folder,
            http: http.clone(),
            changes,
        }))
    }

    /// None for sandboxes that are listed from this machine's own disk.
    pub fn cache_file(&self) -> Option<PathBuf> {
        let name = format!("list-{}-{}.json", self.kind, self.name);
        (self.kind != KINDS[0].name).then(|| self.state_folder.join(name))
    }

    pub fn key(&self, sandbox: &Sandbox) -> SandboxKey {
        SandboxKey { account: self.name.clone(), id: sandbox.id.clone() }
    }

    /// Hands over each page as it arrives, every sandbox once. Returns what could not be read.
    pub async fn each_page(&self, mut deliver: impl FnMut(Vec<Sandbox>)) -> Result<Vec<String>> {
        let (mut cursor, mut cursors, mut ids, mut all_problems) =
            (None, HashSet::new(), HashSet::new(), Vec::new());
        loop {
            let Page { sandboxes, next, problems } = self.provider.list(cursor.as_deref()).await?;
            deliver(
                sandboxes
                    .into_iter()
                    .filter(|sandbox| ids.insert(sandbox.id.clone()))
                    .map(Sandbox::cleaned)
                    .collect(),
            );
            all_problems.extend(problems);
            let Some(next) = next else { return Ok(all_problems) };
            if !cursors.insert(next.clone()) || cursors.len() > MAX_PAGES || ids.len() > MAX_SANDBOXES {
                return Err(Error::Failed(format!(
                    "the list does not end; stopped after {} sandboxes",
                    ids.len()
                )));
            }
            cursor = Some(next);
        }
    }

    /// What could be listed, and why the rest could not.
    pub async fn list(&self) -> (Vec<Sandbox>, Vec<String>) {
        let mut sandboxes = Vec::new();
        let outcome = self.each_page(|page| sandboxes.extend(page)).await;
        let problems = outcome.unwrap_or_else(|error| vec![error.to_string()]);
        (sandboxes, problems.iter().map(|problem| format!("{}: {problem}", self.name)).collect())
    }

    /// Returns once the sandbox is usable.
    pub async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let mut spec = spec.fitted_to(self.kind, self.provider.offers()).map_err(Error::Invalid)?;
        spec.mount = spec.mount.map(|mount| std::path::absolute(expand_home(&mount))).transpose()?;
        let mut sandbox = self.provider.create(&spec, &|line| progress(&clean(line))).await?.cleaned();
        let mut patience = Patience::new();
        while sandbox.state.is_passing() && patience.wait().await {
            progress(&format!("{} is {}", sandbox.name, sandbox.state));
            match self.provider.get(&sandbox.id).await {
                Err(error) if error.is_temporary() => {}
                fresh => sandbox = fresh?.cleaned(),
            }
        }
        match &sandbox.state {
            State::Running => Ok(sandbox),
            state => Err(Error::Failed(format!("{}/{} exists, but is {state}", self.name, sandbox.name))),
        }
    }

    /// Returns once a verb that was accepted has had its effect.
    pub async fn await_outcome(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let (mut patience, began) = (Patience::new(), Instant::now());
        loop {
            let state = match self.provider.get(&sandbox.id).await {
                Err(Error::NotFound)
                    if verb.consequence(sandbox).is_some_and(Consequence::may_lose_files) =>
                {
                    return Ok(());
                }
                Err(error) if error.is_temporary() => sandbox.state.clone(),
                fresh => fresh?.cleaned().state,
            };
            // Providers disagree on whether what is not running is stopped or paused, and some lag.
            let is_on_its_way = state.is_passing() || (state == sandbox.state && began.elapsed() < STATE_LAG);
            let has_arrived = match verb.outcome() {
                Some(State::Running) => state == State::Running,
                Some(_) => {
                    state != sandbox.state
                        && matches!(state, State::Stopped | State::Paused | State::Archived)
                }
                None => false,
            };
            if has_arrived {
                return Ok(());
            }
            if !is_on_its_way || !patience.wait().await {
                return Err(Error::Failed(format!("that was accepted, but it is {state}")));
            }
        }
    }

    pub async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        verb.check(sandbox)?;
        let _turn = self.changes.acquire().await;
        match self.provider.apply(sandbox, verb).await {
            Ok(()) | Err(Error::NotFound) if verb == Verb::Delete => {
                // Where ids are names, the next sandbox of this name would run it.
                self.take_launch(&sandbox.id);
                Ok(())
            }
            result => result,
        }
    }

    /// Counts from the deadline as it is now, which may be later than the one on screen.
    pub async fn extend(&self, id: &str, by: SignedDuration) -> Result<Deadline> {
        let _turn = self.changes.acquire().await;
        let sandbox = self.provider.get(id).await?;
        sandbox.check_extend()?;
        let deadline = sandbox.deadline.ok_or(Unavailable::NoDeadline)?;
        let at = deadline
            .at
            .max(Timestamp::now())
            .checked_add(by)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        self.provider.move_deadline(&sandbox, at).await?;
        Ok(Deadline { at, ..deadline })
    }
}

/// Paces the wait for a sandbox to change state.
struct Patience {
    delay: Duration,
    give_up: Instant,
}

impl Patience {
    fn new() -> Self {
        Self { delay: FIRST_READY_POLL, give_up: Instant::now() + READY_TIMEOUT }
    }

    /// Returns whether it is worth looking again.
    async fn wait(&mut self) -> bool {
        sleep(self.delay).await;
        self.delay = SLOWEST_READY_POLL.min(self.delay * 2);
        Instant::now() < self.give_up
    }
}
