//! Fetching work that nobody has asked for, because its sandbox may not be there later.

use std::fmt::Display;
use std::time::Duration;

use jiff::SignedDuration;
use tokio::time::timeout;

use super::{Work, WorkStore, fetch, find_sandbox, lock, prune};
use crate::fleet::Resolved;
use crate::model::{Consequence, Error, Result, State, Verb, plural};
use crate::ops::runner::Context;

/// A sandbox must not be able to put off its own deletion.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LONGEST_RESCUE: Duration = Duration::from_mins(5);

/// What the user should know before, or after, a sandbox loses its files.
#[derive(Clone, Default)]
pub struct Rescue {
    pub failure: Option<String>,
    pub has_unpulled_work: bool,
    /// Whole sentences, without the sandbox's name.
    pub notes: Vec<String>,
}

impl Rescue {
    pub fn failed(error: impl Display) -> Self {
        Self { failure: Some(format!("its work cannot be rescued: {error}")), ..Self::default() }
    }

    pub fn lines(&self) -> impl Iterator<Item = &String> {
        self.failure.iter().chain(&self.notes)
    }
}

/// Returns the sandbox's state, unless it is gone.
pub async fn rescue(work: &Work, context: &Context) -> Result<Option<State>> {
    let wait_limit = context.fleet.account(&work.sandbox.account)?.wait_limit;
    let limit = wait_limit.map_or(LONGEST_RESCUE, SignedDuration::unsigned_abs);
    let mut context = context.clone();
    context.cancel = context.cancel.child_token();
    let mut rescuing = std::pin::pin!(async {
        let mut locked = lock(work, &context).await?;
        let Some(found) = find_sandbox(&mut locked, &context).await? else { return Ok(None) };
        if found.sandbox.state != State::Running {
            return Ok(Some(found.sandbox.state));
        }
        let Err(error) = fetch::fetch(&mut locked, &found, Some(LONGEST_SILENCE), &context).await else {
            return Ok(Some(State::Running));
        };
        // It may have been stopped meanwhile, which is no fault of the rescue.
        match find_sandbox(&mut locked, &context).await.map(|found| found.map(|it| it.sandbox.state)) {
            Ok(state) if state != Some(State::Running) => Ok(state),
            _ => Err(error),
        }
    });
    if let Ok(result) = timeout(limit, &mut rescuing).await {
        return result;
    }
    context.cancel.cancel();
    rescuing.await.map_err(|_| Error::Failed(format!("it took more than {}s", limit.as_secs())))
}

pub async fn before_loss(work: &Work, context: &Context) -> Rescue {
    let rescued = rescue(work, context).await;
    let fresh = WorkStore::new(&context.fleet.folders.state()).of(&work.sandbox);
    let work = &fresh.ok().flatten().unwrap_or_else(|| work.clone());
    let mut rescue = Rescue { has_unpulled_work: work.has_unpulled_work(), ..Rescue::default() };
    match rescued {
        Ok(None | Some(State::Running)) => {}
        Ok(Some(state)) => {
            rescue.notes.push(format!(
                "it is {state}, and its work was last fetched {}; anything newer can be pulled only while it runs",
                work.age()
            ))
        }
        Err(error) => {
            rescue.failure =
                Some(format!("its work cannot be rescued, and was last fetched {}: {error}", work.age()))
        }
    }
    if rescue.has_unpulled_work {
        let days = plural(context.fleet.work_limits.keep_days, "day", "days");
        rescue.notes.push(format!("its work was never pulled: {}", work.summary()));
        rescue.notes.push(format!(
            "that is kept for {days} as {} in {}, and `sandbar pull {}` gets it",
            work.git_ref(),
            work.worktree().display(),
            work.reference()
        ));
    }
    rescue.notes.extend(work.skipped.iter().map(|text| format!("a rescue leaves out {text}")));
    rescue
}

impl Resolved {
    /// Rescues its work first, if the verb puts that out of reach. A rescue that fails does not stop the verb.
    pub(in crate::ops) async fn change_keeping_work(&self, verb: Verb, context: &Context) -> Result<Rescue> {
        let loses_files = verb.check(&self.sandbox).map(Consequence::may_lose_files)?;
        let mut report = Rescue::default();
        match self.account.work_of(&self.sandbox.id) {
            _ if !matches!(verb, Verb::Stop | Verb::Pause | Verb::Delete) => {}
            Ok(None) => {}
            Ok(Some(work)) if loses_files => report = before_loss(&work, context).await,
            Ok(Some(work)) => {
                report.failure =
                    rescue(&work, context).await.err().map(|it| format!("its work was not fetched: {it}"))
            }
            Err(error) => report = Rescue::failed(error),
        }
        self.account.change(&self.sandbox, verb).await?;
        if verb == Verb::Delete {
            prune::retire(self, context).await;
        }
        Ok(report)
    }
}
