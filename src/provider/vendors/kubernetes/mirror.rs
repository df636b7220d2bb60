//! A copy of the namespace's sandboxes, which a list fills and watches then keep current.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{BoxStream, SelectAll};
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::{Instant, timeout_at};

use super::client::{CLAIMS, Client, PODS, SANDBOXES};
use super::describe::Trouble;
use super::watch::{Change, watch};
use super::wire::{self, Claim, Pod};
use crate::model::{Error, Result, Sandbox, State};

/// With more sandboxes than this that are not running, one list of pods is cheaper than asking for each.
const MAX_SINGLE_PODS: usize = 20;
/// One verb causes several changes.
const GATHERING_TIME: Duration = Duration::from_millis(100);

enum Event {
    Sandbox(Change<wire::Sandbox>),
    Claim(Change<Claim>),
    Pod(Change<Pod>),
}

#[derive(Default)]
pub struct Mirror {
    sandboxes: BTreeMap<String, Box<wire::Sandbox>>,
    claims: HashMap<String, Claim>,
    /// By the pod's name.
    troubles: HashMap<String, Trouble>,
    /// Where watching begins. Each is taken when it does.
    sandbox_version: Option<String>,
    claim_version: Option<String>,
    has_listed_claims: bool,
    watches: SelectAll<BoxStream<'static, Result<Event>>>,
    /// Why some deadlines are missing.
    pub problem: Option<String>,
}

/// A user who may not read pods still has their sandboxes, with less to say about failures.
pub async fn trouble_of(client: &Client, sandbox: &wire::Sandbox) -> Option<Trouble> {
    Trouble::of(&client.read(PODS, sandbox.pod_name()).await.ok()?)
}

impl Mirror {
    pub async fn list(client: &Client) -> Result<Self> {
        let mut mirror = Self::default();
        let version = client.list(SANDBOXES, |sandbox| _ = mirror.put(sandbox)).await?;
        mirror.sandbox_version = Some(version);
        mirror.list_claims(client).await?;
        mirror.find_troubles(client).await;
        Ok(mirror)
    }

    /// Only once a sandbox has one, since the cluster may lack that extension.
    async fn list_claims(&mut self, client: &Client) -> Result<()> {
        if self.has_listed_claims || self.sandboxes.values().all(|sandbox| sandbox.claim().is_none()) {
            return Ok(());
        }
        let keep = |claim: Claim| _ = self.claims.insert(claim.metadata.name.clone(), claim);
        match client.list(CLAIMS, keep).await {
            Ok(version) => self.claim_version = Some(version),
            Err(Error::Auth(denial)) => {
                self.problem = Some(format!("claims' deadlines are unknown: {denial}"))
            }
            Err(error) => return Err(error),
        }
        self.has_listed_claims = true;
        Ok(())
    }

    async fn find_troubles(&mut self, client: &Client) {
        let unready: Vec<_> = self.sandboxes.values().filter(|sandbox| sandbox.needs_its_pod()).collect();
        let mut troubles = HashMap::new();
        if unready.len() > MAX_SINGLE_PODS {
            let keep = |pod: Pod| troubles.extend(Trouble::of(&pod).map(|it| (pod.metadata.name, it)));
            let _ = client.list(PODS, keep).await;
        } else {
            let found = join_all(unready.iter().map(|sandbox| trouble_of(client, sandbox))).await;
            troubles.extend(
                unready.iter().zip(found).filter_map(|(it, found)| Some((it.pod_name().to_owned(), found?))),
            );
        }
        self.troubles = troubles;
    }

    pub fn sandboxes(&self) -> Vec<Sandbox> {
        let describe = |sandbox: &wire::Sandbox| {
            let claim = sandbox.claim().and_then(|claim| self.claims.get(&claim.name));
            sandbox.describe(claim, self.troubles.get(sandbox.pod_name()))
        };
        self.sandboxes.values().map(|sandbox| describe(sandbox)).collect()
    }

    /// Returns once something has changed. After an error, this copy is of no more use.
    pub async fn follow(&mut self, client: &Arc<Client>) -> Result<()> {
        if let Some(version) = self.sandbox_version.take() {
            self.watches.push(watch(client, SANDBOXES, version).map_ok(Event::Sandbox).boxed());
            if self.watch_pods(client).await {
                return Ok(());
            }
        }
        if let Some(version) = self.claim_version.take() {
            self.watches.push(watch(client, CLAIMS, version).map_ok(Event::Claim).boxed());
        }
        while let Some(event) = self.watches.try_next().await?
            && !self.apply(event)
        {}
        let due = Instant::now() + GATHERING_TIME;
        while let Ok(Some(event)) = timeout_at(due, self.watches.next()).await {
            self.apply(event?);
        }
        self.list_claims(client).await
    }

    /// Returns whether a pod has changed since the list.
    async fn watch_pods(&mut self, client: &Arc<Client>) -> bool {
        let Ok(pods) = client.first_page::<Pod>(PODS).await else { return false };
        let changes = watch(client, PODS, pods.metadata.resource_version).map_ok(Event::Pod);
        let allowed = changes.filter(|change| std::future::ready(!matches!(change, Err(Error::Auth(_)))));
        self.watches.push(allowed.boxed());
        let before = self.troubles.clone();
        self.find_troubles(client).await;
        self.troubles != before
    }

    /// Returns whether the list may look different for it.
    fn apply(&mut self, event: Event) -> bool {
        match event {
            Event::Sandbox(Change::Put(sandbox)) => self.put(sandbox),
            Event::Sandbox(Change::Deleted(sandbox)) => {
                self.sandboxes.remove(&sandbox.metadata.name).is_some()
            }
            Event::Claim(Change::Put(claim)) => {
                self.claims.insert(claim.metadata.name.clone(), *claim);
                true
            }
            Event::Claim(Change::Deleted(claim)) => self.claims.remove(&claim.metadata.name).is_some(),
            Event::Pod(Change::Put(pod)) if let Some(trouble) = Trouble::of(&pod) => {
                self.troubles.insert(pod.metadata.name, trouble.clone()) != Some(trouble)
            }
            Event::Pod(Change::Put(pod) | Change::Deleted(pod)) => {
                self.troubles.remove(&pod.metadata.name).is_some()
            }
        }
    }

    fn put(&mut self, mut sandbox: Box<wire::Sandbox>) -> bool {
        if sandbox.is_in_pool() {
            return self.sandboxes.remove(&sandbox.metadata.name).is_some();
        }
        // A new deadline makes its status stale for a moment, and its panes must not be told that it is starting.
        if let Some(old) = self.sandboxes.get(&sandbox.metadata.name)
            && old.state() == State::Running
            && old.metadata.uid == sandbox.metadata.uid
            && old.status == sandbox.status
            && !sandbox.is_suspended()
        {
            sandbox.metadata.generation = old.metadata.generation;
        }
        self.sandboxes.insert(sandbox.metadata.name.clone(), sandbox);
        true
    }
}
