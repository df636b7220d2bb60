//! Making branches of work, and applying it to the user's files.

use futures_util::{StreamExt, stream};

use super::names::{free_names, ref_word};
use super::record::Repository;
use super::store::Locked;
use super::{MAX_NAMED_FILES, Work, source};
use crate::git::patch::{Comparison, Format, Status, Totals};
use crate::git::{ApplyError, Git, Oid, Worktree};
use crate::model::{Error, Result, clean};
use crate::net::Chunks;
use crate::ops::runner::Context;

pub struct Pulled {
    /// `None` if there is no work yet.
    pub branch: Option<String>,
    /// The branches made of the sandbox's other branches, and in submodules.
    pub others: Vec<String>,
    pub work: Box<Work>,
    /// Whether the user's files were changed.
    pub was_applied: bool,
}

impl Pulled {
    pub fn describe(&self) -> String {
        let reference = self.work.reference();
        let Some(branch) = &self.branch else {
            return format!("{reference} has changed nothing, so there is no branch");
        };
        let others =
            if self.others.is_empty() { String::new() } else { format!(" ({})", self.others.join(", ")) };
        format!("pulled {reference} as {branch}: {}{others}", self.work.summary())
    }
}

/// A branch that cannot be moved keeps no other from being made.
pub async fn pull(
    mut locked: Locked,
    branch: Option<String>,
    applies: bool,
    context: &Context,
) -> Result<Pulled> {
    let branch = branch.unwrap_or_else(|| locked.default_branch());
    locked.repositories[0].git(context).check_branch_name(&branch).await?;
    if !locked.has_work() && !locked.repositories[0].branches.contains_key(&branch) {
        return Ok(Pulled {
            branch: None,
            others: Vec::new(),
            work: locked.release().into(),
            was_applied: false,
        });
    }
    let mut others = Vec::new();
    let mut refusals = Vec::new();
    for repository in &mut locked.repositories {
        let git = repository.git(context);
        let place =
            if repository.prefix.is_empty() { String::new() } else { format!(" in {}", repository.prefix) };
        let refused_before = refusals.len();
        for (name, tip) in wanted_branches(repository, &branch) {
            match set_branch(&git, repository, &name, &tip).await {
                Ok(()) if name == branch && place.is_empty() => {}
                Ok(()) => others.push(format!("{name}{place}")),
                Err(Error::Invalid(refusal)) => refusals.push(format!("{refusal}{place}")),
                Err(error) => refusals.push(format!("{name}{place}: {error}")),
            }
        }
        if refusals.len() == refused_before {
            repository.pulled = Some(repository.state.clone());
        }
    }
    locked.save()?;
    for path in overwritten_by_merge(&locked, context).await.unwrap_or_default() {
        context.warn(format!("the work has {}, so a merge would overwrite your ignored file", clean(&path)));
    }
    let refusal =
        (!refusals.is_empty()).then(|| format!("{}; --branch NAME makes another", refusals.join("; ")));
    let mut was_applied = false;
    match refusal {
        Some(refusal) if !applies => return Err(Error::Invalid(refusal)),
        _ if !applies => {}
        refusal => {
            let remedy =
                refusal.clone().unwrap_or_else(|| format!("the branch {branch} has the work, to merge"));
            let failure = |error| match error {
                ApplyError::Unchanged(error) => {
                    Error::Failed(format!("your files were not changed ({error}); {remedy}"))
                }
                ApplyError::PartlyChanged(text) => Error::Failed(text),
            };
            was_applied = apply(&mut locked, context).await.map_err(failure)?;
            if let Some(refusal) = refusal {
                context.warn(refusal);
            }
        }
    }
    Ok(Pulled { branch: Some(branch), others, work: locked.release().into(), was_applied })
}

/// git protects untracked files in a merge, but not ignored ones such as `.env`.
async fn overwritten_by_merge(work: &Work, context: &Context) -> Result<Vec<String>> {
    let files = work.comparisons(context)[0].files().await?;
    let new = files.into_iter().filter(|file| matches!(file.status, Status::Added | Status::Renamed));
    let existing: Vec<_> =
        new.map(|it| it.path).filter(|path| work.worktree().join(path).is_file()).collect();
    if existing.is_empty() {
        return Ok(existing);
    }
    let (worktree, _) = source::open(work.worktree(), context).await?;
    let ignored = worktree.ignored_among(existing.iter().map(String::as_bytes)).await;
    Ok(ignored.iter().take(MAX_NAMED_FILES).map(|path| path.to_string_lossy().into_owned()).collect())
}

fn wanted_branches(repository: &Repository, branch: &str) -> Vec<(String, Oid)> {
    let state = &repository.state;
    let mut wanted = Vec::new();
    // The parent's last commit names a submodule's tip, so a branch has to keep that.
    if repository.prefix.is_empty() || repository.has_work() || state.head.as_ref() != Some(&state.tip) {
        wanted.push((branch.to_owned(), state.tip.clone()));
    }
    for other in &state.others {
        let stem = format!("{branch}--{}", ref_word(&other.name));
        let name =
            free_names(&stem, 1, |name| wanted.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name)));
        wanted.extend(name.into_iter().map(|name| (name, other.tip.clone())));
    }
    wanted
}

async fn set_branch(git: &Git, repository: &mut Repository, name: &str, tip: &Oid) -> Result<()> {
    match git.commit(&format!("refs/heads/{name}")).await {
        Some(current) if current == *tip => {}
        Some(current) => {
            let Some(left_at) = repository.branches.get(name) else {
                return Err(Error::Invalid(format!(
                    "{name} exists, and was not made of this sandbox's work"
                )));
            };
            // The user's commits are safe once they have been pushed, and the sandbox has merged them.
            let was_pushed = repository.pushed.iter().any(|pushed| pushed.tip == current);
            if current != *left_at && !(was_pushed && git.reaches(&[tip], &current).await?) {
                return Err(Error::Invalid(format!(
                    "{name} has changed since it was pulled, and so was not moved"
                )));
            }
            git.set_branch(name, tip).await?;
        }
        None => git.set_branch(name, tip).await?,
    }
    repository.branches.insert(name.to_owned(), tip.clone());
    Ok(())
}

/// Returns whether there was anything to apply. After an earlier `--apply`, that is only what is new.
async fn apply(locked: &mut Locked, context: &Context) -> std::result::Result<bool, ApplyError> {
    let (worktree, _) = source::open(locked.worktree(), context).await?;
    let whole = locked.comparisons(context);
    let mut earlier = locked.comparisons(context);
    let mut rest = locked.comparisons(context);
    let present = locked.repositories.iter().filter(|it| !it.is_removed);
    for ((repository, earlier), rest) in present.zip(&mut earlier).zip(&mut rest) {
        earlier.to = repository.applied.clone().unwrap_or_else(|| earlier.from.clone());
        rest.from = earlier.to.clone();
    }
    let was_applied_before = !is_empty(&earlier).await?;
    let is_still_applied = was_applied_before && fits(&worktree, &earlier, &["--reverse"]).await;
    // The user may have undone the earlier part, or edited it.
    let is_rest = is_still_applied || (was_applied_before && !fits(&worktree, &whole, &[]).await);
    let chosen = if is_rest { rest } else { whole };
    if is_empty(&chosen).await? {
        return Ok(false);
    }
    worktree.apply(patch(&chosen)?).await?;
    for repository in &mut locked.repositories {
        repository.applied = Some(repository.state.tip.clone());
    }
    if let Err(error) = locked.save() {
        context.warn(error.to_string());
    }
    Ok(true)
}

async fn is_empty(comparisons: &[Comparison]) -> Result<bool> {
    let mut totals = Totals::default();
    for comparison in comparisons {
        comparison.add_totals(&mut totals).await?;
    }
    Ok(totals.files == 0)
}

async fn fits(worktree: &Worktree, comparisons: &[Comparison], options: &[&str]) -> bool {
    let Ok(patch) = patch(comparisons) else { return false };
    worktree.fits(patch, options).await
}

fn patch(comparisons: &[Comparison]) -> Result<Chunks> {
    let patches =
        comparisons.iter().map(|it| it.raw_patch(Format::ForApplying)).collect::<Result<Vec<_>>>()?;
    Ok(stream::iter(patches).flatten().boxed())
}
