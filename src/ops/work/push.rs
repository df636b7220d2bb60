//! Sending the user's newer commits into a copy, for its agent to merge.

use super::record::{Branch, Repository};
use super::send::{RECEIVE, send_lfs_files};
use super::transfer::{with_progress, with_remote};
use super::{Work, find_usable, lock, source};
use crate::fleet::Resolved;
use crate::git::{History, Oid};
use crate::model::{Error, Result, plural};
use crate::ops::runner::Context;
use crate::provider::support::files::Remote;

const SET_REF: &str = r#"cd "$p" && git update-ref "refs/remotes/$2" "$3""#;
const DETACHED: &str = "detached";

/// Returns what was sent, in sentences.
pub async fn push(work: &Work, branch: Option<String>, context: &Context) -> Result<Vec<String>> {
    let mut locked = lock(work, context).await?;
    let found = find_usable(&mut locked, context).await?;
    let mut reports = Vec::new();
    for index in 0..locked.repositories.len() {
        let repository = &locked.repositories[index];
        let is_submodule = index > 0;
        let named = branch.as_deref().filter(|_| !is_submodule);
        let pushed = match find_branch(&locked, repository, named, context).await {
            Ok(pushed) if !repository.is_removed => pushed,
            Err(error) if !is_submodule => return Err(error),
            _ => continue,
        };
        let git = repository.git(context);
        let count = git.commits(&pushed.tip, &repository.sent()).await?.len();
        if count == 0 && is_submodule {
            continue;
        }
        let folder = format!("{}/{}", locked.folder, repository.prefix);
        let name = format!("host/{}", pushed.name);
        let sending = |remote| send(repository, &pushed.tip, &name, (&found, remote), &folder, context);
        with_remote(&found, context, sending).await?;
        let place = if is_submodule { format!(" in {}", repository.prefix) } else { String::new() };
        reports.push(format!("{name}{place} has {}", plural(count, "new commit", "new commits")));
        let id = locked.id.clone();
        let repository = &mut locked.repositories[index];
        repository.pushed.retain(|earlier| *earlier != pushed);
        repository.pushed.push(pushed);
        git.set_refs(&repository.refs(&id)).await?;
        locked.save()?;
    }
    Ok(reports)
}

/// The one that is named, or else the one that the user is on.
async fn find_branch(
    work: &Work,
    repository: &Repository,
    name: Option<&str>,
    context: &Context,
) -> Result<Branch> {
    if let Some(name) = name {
        let git = repository.git(context);
        git.check_branch_name(name).await?;
        let tip = git.commit(&format!("refs/heads/{name}")).await;
        return Ok(Branch {
            name: name.into(),
            tip: tip.ok_or(Error::Invalid(format!("there is no branch {name}")))?,
        });
    }
    let (worktree, _) = source::open(&work.worktree().join(&repository.prefix), context).await?;
    let tip = worktree.git.commit("HEAD").await.ok_or(Error::Invalid("you have no commit yet".into()))?;
    Ok(Branch { name: worktree.branch().await.unwrap_or(DETACHED.into()), tip })
}

async fn send(
    repository: &Repository,
    tip: &Oid,
    name: &str,
    (found, remote): (&Resolved, Remote),
    folder: &str,
    context: &Context,
) -> Result<()> {
    let git = repository.git(context);
    // Without the boundary, what is beyond it would count as known there.
    let history = History { tips: vec![tip], known: repository.sent(), boundary: &repository.boundary };
    let pack = with_progress(git.pack(&history)?, "sending commits", context);
    remote.script(RECEIVE, &[folder, "", &Oid::join(&git.shallow_commits())], Some(pack)).await?;
    send_lfs_files(repository, &[tip], found, folder, context).await?;
    remote.script(SET_REF, &[folder, name, tip.as_str()], None).await.map(drop)
}
