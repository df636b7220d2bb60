//! Creating a sandbox, changing its state, and waiting until that has taken effect.

mod resume;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::fleet::Account;
use crate::model::{
    Consequence, Deadline, Error, Result, Sandbox, Spec, State, Unavailable, Verb, brief_duration,
};
use crate::ops::NewSandbox;
use crate::ops::keys::read_keys;
use crate::ops::runner::Context;
use crate::provider::support::files::unless_cancelled;
use crate::provider::support::keys::without_keys;
use crate::provider::support::wait_until;

/// How long a provider may go on showing the state from before a verb.
const STATE_LAG: Duration = Duration::from_secs(30);
const USUAL_WAIT: Duration = Duration::from_secs(300);
const MAY_EXIST: &str = "it may have been created all the same, which `sandbar ls` will show";

impl Account {
    /// Returns once the sandbox is usable. With a preset, it then counts as unfinished until it is set up.
    async fn create(&self, new: &NewSandbox, context: &Context) -> Result<Sandbox> {
        let mut spec = self.fit(&self.with_preset(new, context)?, context)?;
        spec.keys = unless_cancelled(&context.cancel, read_keys(&spec, context)).await?;
        if let Some(preset) = &new.preset {
            spec.install = self.cached_install(preset, &spec, context).await;
        }
        unless_cancelled(&context.cancel, self.create_as(&spec, new, context)).await
    }

    async fn create_as(&self, spec: &Spec, new: &NewSandbox, context: &Context) -> Result<Sandbox> {
        let mark = self.mark_creation(spec, new.preset.as_ref())?;
        let began = Instant::now();
        let report = |line: &str| context.progress(line);
        // Pulling an image takes any time, so only the user's own limit applies here.
        let limit = self.wait_limit.map_or(Duration::MAX, SignedDuration::unsigned_abs);
        let sandbox = match timeout(limit, self.provider.create(spec, &report)).await {
            Ok(Err(Error::OutcomeUnknown)) => Err(Error::Failed(format!("no answer arrived; {MAY_EXIST}"))),
            Ok(created) => {
                let created = created.map(Sandbox::cleaned).map_err(|error| without_keys(error, &spec.keys));
                mark.settle(created.as_ref().ok()).and(created)
            }
            Err(_) => Err(self.gave_up(format!("it is not ready; {MAY_EXIST}"))),
        }?;
        if let Some(folder) = new.spec.mount.as_ref().filter(|_| spec.protect_git && !spec.unconfined)
            && spec.mount.as_ref().is_some_and(|absolute| !absolute.join(".git").exists())
        {
            let risk = "git will trust one that the sandbox makes there";
            context.warn(format!("`{}` is not the top of a repository, so {risk}", folder.display()));
        }
        let exists = format!("{}/{} exists, but", self.name, sandbox.name);
        let limit = self.wait_limit.map_or(USUAL_WAIT, |_| limit.saturating_sub(began.elapsed()));
        let settled = self.settle(sandbox, limit, context).await;
        let sandbox =
            settled.map_err(|error| Error::Failed(format!("{exists} its state is unknown: {error}")))?;
        match &sandbox.state {
            State::Running => Ok(sandbox),
            state if state.is_transitional() => Err(self.gave_up(format!("{exists} is {state}"))),
            state => Err(Error::Failed(format!("{exists} is {state}"))),
        }
    }

    /// Refuses what this account cannot honour.
    fn fit(&self, spec: &Spec, context: &Context) -> Result<Spec> {
        if let Some(mistake) = &self.mistake {
            return Err(mistake.clone());
        }
        let mut spec = spec.fitted_to(self.kind, self.create_fields).map_err(Error::Invalid)?;
        if let Some(mount) = &mut spec.mount {
            *mount = context.environment.resolve(mount)?.components().collect();
        }
        for share in &mut spec.shares {
            let real = context.environment.resolve(share).and_then(std::fs::canonicalize);
            *share =
                real.map_err(|error| Error::Invalid(format!("cannot share {}: {error}", share.display())))?;
        }
        Ok(spec)
    }

    /// The sandbox once it is no longer on its way to another state, or as it is when the time is up.
    async fn settle(&self, sandbox: Sandbox, limit: Duration, context: &Context) -> Result<Sandbox> {
        if !sandbox.state.is_transitional() {
            return Ok(sandbox);
        }
        let latest = Mutex::new(sandbox.clone());
        let has_settled = || async {
            context.progress(&format!("{} is {}", sandbox.name, latest.lock().state));
            let fresh = self.provider.get(&sandbox.id).await?.cleaned();
            let is_settled = !fresh.state.is_transitional();
            *latest.lock() = fresh;
            Ok(is_settled.then_some(()))
        };
        wait_until(limit, has_settled).await?;
        Ok(latest.into_inner())
    }

    /// Returns once a verb that was accepted has had its effect.
    async fn await_outcome(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let first_answer = Mutex::new(None);
        let latest = Mutex::new(sandbox.state.clone());
        let may_vanish = verb.consequence(sandbox).is_some_and(Consequence::may_lose_files);
        let has_arrived = || async {
            let state = match self.provider.get(&sandbox.id).await {
                Err(Error::NotFound) if may_vanish => return Ok(Some(true)),
                fresh => fresh?.cleaned().state,
            };
            *latest.lock() = state.clone();
            if is_outcome(verb, &sandbox.state, &state) {
                return Ok(Some(true));
            }
            let answered_for = first_answer.lock().get_or_insert_with(Instant::now).elapsed();
            let is_on_its_way =
                state.is_transitional() || (state == sandbox.state && answered_for < STATE_LAG);
            Ok((!is_on_its_way).then_some(false))
        };
        let arrived = wait_until(self.longest_wait(), has_arrived).await;
        let shortfall = format!("that was accepted, but it is {}", latest.into_inner());
        match arrived {
            Ok(Some(true)) => Ok(()),
            Ok(Some(false)) => Err(Error::Failed(shortfall)),
            Ok(None) => Err(self.gave_up(shortfall)),
            Err(error) if error.is_temporary() => {
                Err(Error::Failed(format!("that was accepted, but its outcome is unknown: {error}")))
            }
            Err(error) => Err(error),
        }
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        verb.check(sandbox)?;
        let _turn = self.changes.acquire().await;
        match self.provider.apply(sandbox, verb).await {
            Ok(()) | Err(Error::NotFound) if verb == Verb::Delete => {
                self.forget_preset(sandbox);
                Ok(())
            }
            result => result,
        }
    }

    /// Applies a verb, and returns once it has had its effect.
    pub async fn change(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let changing = async {
            self.apply(sandbox, verb).await?;
            self.await_outcome(sandbox, verb).await
        };
        // Some providers answer only when the change is complete.
        let limit = self.wait_limit.map_or(Duration::MAX, SignedDuration::unsigned_abs);
        let unfinished = || self.gave_up("it may still take effect, which `sandbar ls` will show".into());
        timeout(limit, changing).await.unwrap_or_else(|_| Err(unfinished()))
    }

    /// Counts from the deadline as it is now, which may be later than the one on screen.
    pub async fn extend(&self, id: &str, by: SignedDuration) -> Result<Deadline> {
        let _turn = self.changes.acquire().await;
        let sandbox = self.provider.get(id).await?;
        sandbox.check_extend()?;
        let deadline = sandbox.deadline.ok_or(Unavailable::NoDeadline)?;
        let from = deadline.at.max(Timestamp::now());
        let at = from.checked_add(by).map_err(|error| Error::Invalid(error.to_string()))?;
        self.provider.move_deadline(&sandbox, at).await?;
        Ok(Deadline { at, ..deadline })
    }

    pub(super) fn longest_wait(&self) -> Duration {
        self.wait_limit.map_or(USUAL_WAIT, SignedDuration::unsigned_abs)
    }

    /// Only a limit that the user has set counts as a timeout.
    pub(super) fn gave_up(&self, situation: String) -> Error {
        match self.wait_limit {
            Some(limit) => Error::TimedOut(format!("timed out after {}: {situation}", brief_duration(limit))),
            None => Error::Failed(situation),
        }
    }
}

/// Providers disagree on whether what is not running is stopped or paused.
fn is_outcome(verb: Verb, before: &State, now: &State) -> bool {
    match verb.outcome() {
        Some(outcome @ (State::Running | State::Archived)) => *now == outcome,
        Some(_) => now != before && matches!(now, State::Stopped | State::Paused | State::Archived),
        None => false,
    }
}
