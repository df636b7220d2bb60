//! A sandbox's copy of one of the user's repositories, and the work that comes back from it.
//!
//! Both ways, git objects travel as a pack through a command. What has come back is under `refs/sandbar/` in the
//! user's repository, and a [`Work`] record says which refs those are. Both outlast the sandbox.

mod diff;
mod fetch;
mod fork;
mod names;
mod prune;
mod pull;
mod push;
mod record;
mod rescue;
mod send;
mod source;
mod store;
mod transfer;

pub use diff::{Changes, FileDiff};
pub use fork::Fork;
pub use names::{free_names, name_from_prompt};
pub(super) use prune::list;
pub use pull::Pulled;
pub use record::Work;
pub use rescue::Rescue;
pub(super) use send::create;
pub use source::{CopySource, Origin};
pub(super) use source::{open as open_worktree, survey};
pub use store::WorkStore;

use self::store::Locked;
use super::runner::Context;
use super::{Access, Outcome};
use crate::fleet::Resolved;
use crate::git::patch::Format;
use crate::model::{Error, Result};
use crate::provider::support::files::unless_cancelled;

/// In one message.
const MAX_NAMED_FILES: usize = 8;

/// An operation on one sandbox's work, whether or not that sandbox still exists.
pub struct WorkRequest {
    pub work: Work,
    pub op: WorkOp,
    /// Whether the sandbox is left alone, and what was last fetched from it is used.
    pub uses_rescued: bool,
}

#[derive(strum::IntoStaticStr)]
pub enum WorkOp {
    /// Fetches it if the sandbox is running. It wakes nothing, and gives up on a sandbox that stalls.
    Rescue,
    /// The same, for a question about losing the sandbox's files.
    RescueBeforeLoss,
    /// Its files and commits, and with `true` the lines of each file.
    Changes(bool),
    /// Its output is the patch, one file at a time.
    Patch(Format),
    Pull {
        branch: Option<String>,
        applies: bool,
    },
    Push {
        branch: Option<String>,
    },
    /// Names what a move would not take along.
    ListLeftBehind,
    Fork(Box<Fork>),
}

impl WorkOp {
    pub fn access(&self) -> Access {
        match self {
            Self::Pull { .. } => Access::Downloads,
            Self::Push { .. } | Self::Fork(_) => Access::Changes,
            _ => Access::Looks,
        }
    }
}

impl WorkRequest {
    pub(super) async fn run(self, context: &Context) -> Result<Outcome> {
        let Self { work, op, uses_rescued } = self;
        let current = || current(&work, uses_rescued, context);
        let cancel = &context.cancel;
        Ok(match op {
            WorkOp::Rescue => rescue::rescue(&work, context).await.map(drop)?.into(),
            WorkOp::RescueBeforeLoss => rescue::before_loss(&work, context).await.into(),
            WorkOp::Changes(with_lines) => {
                let work = current().await?.release();
                Box::new(unless_cancelled(cancel, diff::changes(work, with_lines, context)).await?).into()
            }
            WorkOp::Patch(format) => {
                let work = current().await?.release();
                unless_cancelled(cancel, diff::print_patch(&work, format, context)).await?;
                Box::new(work).into()
            }
            WorkOp::Pull { branch, applies } => {
                pull::pull(current().await?, branch, applies, context).await?.into()
            }
            WorkOp::Push { branch } => push::push(&work, branch, context).await?.into(),
            WorkOp::ListLeftBehind => fork::left_behind(&work, context).await?.into(),
            WorkOp::Fork(fork) => Box::new(Box::pin(fork.run(&work, uses_rescued, context)).await?).into(),
        })
    }
}

/// Reads the record afresh, and keeps other processes from changing it.
async fn lock(work: &Work, context: &Context) -> Result<Locked> {
    let store = WorkStore::new(&context.fleet.folders.state());
    let mut locked = unless_cancelled(&context.cancel, store.lock(work)).await?;
    source::check_repository(&mut locked, context).await?;
    Ok(locked)
}

/// `None` if it no longer exists, which the record then says too.
async fn find_sandbox(locked: &mut Locked, context: &Context) -> Result<Option<Resolved>> {
    if locked.gone_at.is_some() {
        return Ok(None);
    }
    let account = context.fleet.account(&locked.sandbox.account)?;
    match unless_cancelled(&context.cancel, account.provider.get(&locked.sandbox.id)).await {
        Ok(sandbox) => Ok(Some(Resolved { account, sandbox: sandbox.cleaned() })),
        Err(Error::NotFound) => locked.mark_gone().map(|()| None),
        Err(error) => Err(error),
    }
}

/// For what only a live sandbox can do.
async fn find_usable(locked: &mut Locked, context: &Context) -> Result<Resolved> {
    let found = find_sandbox(locked, context).await?.ok_or_else(|| Error::Invalid("it is gone".into()))?;
    found.sandbox.check_exec()?;
    Ok(found)
}

/// The work as it is now. If the sandbox cannot have done more, that is the last that was fetched.
async fn current(work: &Work, uses_rescued: bool, context: &Context) -> Result<Locked> {
    let mut locked = lock(work, context).await?;
    let reason =
        if uses_rescued { Ok(Some("was not asked".into())) } else { refresh(&mut locked, context).await };
    match reason {
        Ok(None) => {}
        Ok(Some(reason)) => context.warn(format!(
            "{} {reason}, so this is its work as of {}",
            locked.reference(),
            locked.age()
        )),
        Err(error) if context.cancel.is_cancelled() || !locked.has_work() => return Err(error),
        Err(error) => {
            return Err(Error::Failed(format!("{error}; --rescued uses its work as of {}", locked.age())));
        }
    }
    Ok(locked)
}

/// Returns why there is nothing to fetch, if that is so.
async fn refresh(locked: &mut Locked, context: &Context) -> Result<Option<String>> {
    let Some(found) = find_sandbox(locked, context).await? else { return Ok(Some("is gone".into())) };
    if found.sandbox.check_exec().is_err() {
        return Ok(Some(format!("is {}", found.sandbox.state)));
    }
    match fetch::fetch(locked, &found, None, context).await {
        Err(error) if error == fetch::copy_is_gone() => Ok(Some("no longer has its copy".into())),
        fetched => fetched.map(|()| None),
    }
}
