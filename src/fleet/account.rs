//! One login to one provider. Everything that a provider says is cleaned on its way through here.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::model::{
    Deadline, Endpoint, Error, Result, Sandbox, SandboxKey, Spec, State, Unavailable, Verb, clean,
};
use crate::provider::{Page, Provider};

/// Keeps a bulk verb inside providers' rate limits.
const CHANGES_AT_ONCE: usize = 8;
const MAX_SANDBOXES: usize = 100_000;
const MAX_PAGES: usize = 10_000;
const READY_POLL: Duration = Duration::from_secs(1);
const READY_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Account {
    pub name: String,
    /// The provider's name.
    pub kind: &'static str,
    /// Where its token comes from.
    pub source: Option<String>,
    pub provider: Arc<dyn Provider>,
    changes: Semaphore,
}

impl Account {
    pub(super) fn new(
        name: &str,
        kind: &'static str,
        source: Option<String>,
        provider: Arc<dyn Provider>,
    ) -> Self {
        Self { name: name.to_owned(), kind, source, provider, changes: Semaphore::new(CHANGES_AT_ONCE) }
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
    pub async fn create(&self, spec: &Spec) -> Result<Sandbox> {
        let is_offered = |field| self.provider.offers().iter().any(|offer| offer.field == field);
        if let Some(field) = spec.fields_in_use().find(|&field| !is_offered(field)) {
            return Err(Error::Invalid(format!("{} cannot honour --{}", self.kind, field.name())));
        }
        let mut sandbox = self.provider.create(spec).await?.cleaned();
        let give_up = Instant::now() + READY_TIMEOUT;
        while sandbox.state.is_passing() && Instant::now() < give_up {
            sleep(READY_POLL).await;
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

    pub async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        verb.check(sandbox)?;
        let _turn = self.changes.acquire().await;
        match self.provider.apply(sandbox, verb).await {
            Err(Error::NotFound) if verb == Verb::Delete => Ok(()),
            result => result,
        }
    }

    /// Counts from the deadline as it is now, which may be later than the one on screen.
    pub async fn extend(&self, id: &str, by: SignedDuration) -> Result<Deadline> {
        let _turn = self.changes.acquire().await;
        let sandbox = self.provider.get(id).await?;
        let deadline = sandbox.deadline.ok_or(Unavailable::NoDeadline)?;
        let at = deadline
            .at
            .max(Timestamp::now())
            .checked_add(by)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        self.provider.move_deadline(&sandbox, at).await?;
        Ok(Deadline { at, ..deadline })
    }

    pub async fn endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        if !sandbox.capabilities.endpoints {
            return Ok(Vec::new());
        }
        let mut endpoints = self.provider.endpoints(sandbox).await?;
        endpoints.sort_by_key(|endpoint| endpoint.port);
        endpoints.iter_mut().for_each(|endpoint| endpoint.label = endpoint.label.as_deref().map(clean));
        Ok(endpoints)
    }
}
