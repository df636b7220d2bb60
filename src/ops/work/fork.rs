//! A new sandbox with another's work, in any account.

use std::collections::BTreeMap;

use super::transfer::with_remote;
use super::{CopySource, MAX_NAMED_FILES, Work, current, fetch, find_usable, lock, prune, send};
use crate::config::Preset;
use crate::fleet::{Account, Resolved};
use crate::model::{Error, Field, KeyPolicy, Network, Result, Spec, Verb, clean};
use crate::ops::runner::Context;
use crate::ops::{NewSandbox, Outcome, Target};
use crate::provider::support::files::Remote;

const READ_VARIABLES: &str = r#"shift; for name; do eval "printf '%s\\0' \"\$$name\""; done"#;
const LIST_IGNORED: &str =
    r#"cd "$p" && git ls-files -z -o -i --exclude-standard --directory | head -c 65536"#;

pub struct Fork {
    pub account: String,
    /// What it says wins over how the old sandbox was made.
    pub spec: Spec,
    pub preset: Option<Preset>,
    pub sends_included: bool,
    /// Whether the old sandbox is deleted, once the new one is known to have its work.
    pub is_move: bool,
}

impl Fork {
    pub(super) async fn run(self, work: &Work, uses_rescued: bool, context: &Context) -> Result<Target> {
        let mut spec = self.full_spec(work, &*context.fleet.account(&self.account)?)?;
        let mut copied = if self.is_move {
            fetch_now(work, context).await?.0
        } else {
            current(work, uses_rescued, context).await?.release()
        };
        let missing: Vec<_> =
            work.recipe.variables.iter().filter(|name| !spec.env.contains_key(*name)).collect();
        spec.env.extend(read_variables(work, &missing, context).await?);
        if !self.is_move {
            for repository in &mut copied.repositories {
                repository.pulled = None;
                repository.branches.clear();
            }
        }
        let folder = copied.worktree().to_owned();
        let copy =
            CopySource { folder, sends_included: self.sends_included, work: Some(copied.clone().into()) };
        let new = NewSandbox {
            account: self.account,
            spec,
            preset: self.preset,
            or_resume: false,
            copy: Some(copy),
        };
        let created = send::create(&new, context).await?;
        let finishing = async {
            let found = context.find(&created)?;
            // Before the set-up, which may change files.
            if self.is_move {
                check_arrival(&copied, &found, context).await?;
            }
            if let Some(preset) = &new.preset
                && let Outcome::SetupFailed(error) = found.set_up(preset, &new.spec.env, context).await
            {
                return Err(Error::Failed(error.to_string()));
            }
            if self.is_move { delete_if_unchanged(&copied, context).await } else { Ok(()) }
        };
        match finishing.await {
            Ok(()) => Ok(created),
            Err(error) if self.is_move => Err(Error::Failed(format!(
                "{error}; both {} and {} exist",
                work.reference(),
                created.reference()
            ))),
            Err(error) => Err(error),
        }
    }

    /// Another provider gets only its secrets and the limits on its network, since the rest means something else there.
    /// It is refused if the account cannot honour all of it.
    pub fn full_spec(&self, work: &Work, account: &Account) -> Result<Spec> {
        let recipe = &work.recipe;
        let old = &recipe.spec;
        let inherited = if account.kind == recipe.provider {
            old.clone()
        } else {
            let network = old.network.filter(|network| *network == Network::None);
            Spec { network, allowed_hosts: old.allowed_hosts.clone(), ..Spec::default() }
        };
        let secrets = if self.spec.key_policy == KeyPolicy::Plain { Vec::new() } else { old.secrets.clone() };
        if !secrets.is_empty() && !account.takes(Field::Secret) {
            return Err(Error::Invalid(format!(
                "{} cannot honour --secret {}; with --plain-keys, the preset's keys go inside",
                account.kind,
                secrets.join(",")
            )));
        }
        let spec = self.spec.clone().or(Spec { secrets, ..inherited });
        spec.fitted_to(account.kind, account.create_fields).map_err(Error::Invalid)?;
        Ok(spec)
    }
}

async fn fetch_now(work: &Work, context: &Context) -> Result<(Work, Resolved)> {
    let mut locked = lock(work, context).await?;
    let found = find_usable(&mut locked, context).await?;
    fetch::fetch(&mut locked, &found, None, context).await?;
    Ok((locked.release(), found))
}

/// Their values are not stored, so they come from the sandbox itself.
async fn read_variables(
    work: &Work,
    names: &[&String],
    context: &Context,
) -> Result<BTreeMap<String, String>> {
    if names.is_empty() {
        return Ok(BTreeMap::new());
    }
    let arguments: Vec<_> = [""].into_iter().chain(names.iter().map(|name| name.as_str())).collect();
    let reading =
        async {
            let found = find_usable(&mut lock(work, context).await?, context).await?;
            with_remote(&found, context, |remote| async move {
                remote.script(READ_VARIABLES, &arguments, None).await
            })
            .await
        };
    let remedy = format!(
        "give each with --env: {}",
        names.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(", ")
    );
    let printed = reading
        .await
        .map_err(|it| Error::Failed(format!("its variables cannot be read ({it}); {remedy}")))?;
    let printed = String::from_utf8_lossy(&printed);
    Ok(names.iter().map(|name| name.to_string()).zip(printed.split('\0').map(String::from)).collect())
}

async fn check_arrival(sent: &Work, new: &Resolved, context: &Context) -> Result<()> {
    let record = new.account.work_of(&new.sandbox.id)?.ok_or_else(fetch::copy_is_gone)?;
    let (arrived, _) = fetch_now(&record, context).await?;
    for (sent, arrived) in sent.repositories.iter().zip(&arrived.repositories) {
        let git = sent.git(context);
        let is_same = git.tree_of(&sent.state.tip).await? == git.tree_of(&arrived.state.tip).await?
            && sent.state.head == arrived.state.head
            && sent.state.others.iter().all(|other| arrived.state.others.contains(other));
        if !is_same {
            return Err(Error::Failed("the new sandbox's files differ from the old one's".into()));
        }
    }
    Ok(())
}

async fn delete_if_unchanged(sent: &Work, context: &Context) -> Result<()> {
    let (now, found) = fetch_now(sent, context).await?;
    if sent.repositories.iter().zip(&now.repositories).any(|(sent, now)| sent.state != now.state) {
        return Err(Error::Failed("its files changed during the move, so it was not deleted".into()));
    }
    found.account.change(&found.sandbox, Verb::Delete).await?;
    // The new sandbox's record has taken its place.
    let locked = lock(sent, context).await?;
    prune::delete_refs(&locked, context).await;
    locked.remove();
    Ok(())
}

/// Each line completes "what stays behind:".
pub async fn left_behind(work: &Work, context: &Context) -> Result<Vec<String>> {
    let (work, found) = fetch_now(work, context).await?;
    let folder = &work.folder;
    let listing = |remote: Remote| async move { remote.script(LIST_IGNORED, &[folder], None).await };
    let printed = with_remote(&found, context, listing).await?;
    let printed = String::from_utf8_lossy(&printed);
    let mut ignored: Vec<_> = printed.split_terminator('\0').take(MAX_NAMED_FILES + 1).map(clean).collect();
    if let Some(last) = ignored.get_mut(MAX_NAMED_FILES) {
        *last = "and more".into();
    }
    let mut lines = vec![
        "its running programs".to_owned(),
        "all outside the repository, such as the agent's conversation and sign-in".to_owned(),
    ];
    lines.extend(
        (!ignored.is_empty())
            .then(|| format!("its own copies of the files that git ignores: {}", ignored.join(", "))),
    );
    lines.extend(work.skipped);
    Ok(lines)
}
