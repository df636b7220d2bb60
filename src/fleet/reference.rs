//! Finding the sandbox that `ACCOUNT/NAME`, `ACCOUNT/ID`, `ACCOUNT/OPTION=VALUE` or a bare name means.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{Account, Fleet};
use crate::model::{Error, Result, Sandbox, SandboxKey, clean};

const MAX_CANDIDATES: usize = 8;

/// What an operation may touch.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Looks,
    /// It writes files on this machine, and changes nothing in a sandbox.
    Downloads,
    Changes,
}

impl Access {
    pub fn permit(self, is_read_only: bool) -> Result<()> {
        if is_read_only && self == Self::Changes {
            return Err(Error::Invalid("that could change something, and --read-only is set".into()));
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Resolved {
    pub account: Arc<Account>,
    pub sandbox: Sandbox,
}

/// Why some or all of an account's sandboxes are missing from a list.
#[derive(Debug, thiserror::Error)]
#[error("{account}: {reason}")]
pub struct Problem {
    account: String,
    reason: String,
}

impl Resolved {
    pub fn key(&self) -> SandboxKey {
        SandboxKey { account: self.account.name.clone(), id: self.sandbox.id.clone() }
    }

    pub fn reference(&self) -> String {
        format!("{}/{}", self.account.name, self.sandbox.name)
    }
}

impl Fleet {
    /// Every page of the chosen accounts, in their order and then by name, and why any are missing.
    pub async fn list(&self, is_chosen: impl Fn(&Account) -> bool) -> (Vec<Resolved>, Vec<Problem>) {
        let chosen: Vec<_> = self.accounts().into_iter().filter(|account| is_chosen(account)).collect();
        let listings = join_all(chosen.iter().map(|account| account.list())).await;
        let mut all = Vec::new();
        let mut all_problems = Vec::new();
        for (account, (mut sandboxes, problems)) in chosen.into_iter().zip(listings) {
            sandboxes.sort_by(|a, b| a.name.cmp(&b.name));
            all.extend(sandboxes.into_iter().map(|sandbox| Resolved { account: account.clone(), sandbox }));
            let problem = |reason| Problem { account: account.name.clone(), reason };
            all_problems.extend(problems.into_iter().map(problem));
        }
        (all, all_problems)
    }

    /// Resolves all or none, asking only the accounts that could be meant. Also returns their problems.
    pub async fn resolve(
        &self,
        references: &[String],
        access: Access,
    ) -> (Result<Vec<Resolved>>, Vec<Problem>) {
        let parts: Vec<_> = references.iter().map(|reference| split(reference)).collect();
        if let Some(unknown) = parts.iter().find_map(|(account, _)| self.account((*account)?).err()) {
            return (Err(unknown), Vec::new());
        }
        let (all, problems) =
            self.list(|it| parts.iter().any(|(account, _)| account.is_none_or(|name| name == it.name))).await;
        let mut resolved: Vec<Resolved> = Vec::new();
        for reference in references {
            let mut picked = pick(reference, &all, problems.is_empty());
            if access == Access::Changes {
                picked = picked.and_then(|found| check_certain(reference, found, &problems));
            }
            let picked = match (picked, split_option(reference)) {
                (Err(_), Some((account, option, value))) => self.find_by_option(account, option, value).await,
                (picked, _) => picked.cloned(),
            };
            match picked {
                Ok(found) if resolved.iter().any(|it| it.key() == found.key()) => {}
                Ok(found) => resolved.push(found),
                Err(error) => return (Err(error), problems),
            }
        }
        for Resolved { account, sandbox } in resolved.iter_mut().filter(|it| it.account.provider.list_lags())
        {
            // If this fails, so will whatever is done next, and that says why.
            if let Ok(fresh) = account.provider.get(&sandbox.id).await {
                *sandbox = fresh.cleaned();
            }
        }
        (Ok(resolved), problems)
    }

    async fn find_by_option(&self, account: &str, option: &str, value: &str) -> Result<Resolved> {
        let account = self.account(account)?;
        let sandboxes = account.provider.find_by_option(option, value).await?;
        let found = |sandbox: Sandbox| Resolved { account: account.clone(), sandbox: sandbox.cleaned() };
        let matches: Vec<_> = sandboxes.into_iter().map(found).collect();
        let problem = match &matches[..] {
            [only] => return Ok(only.clone()),
            [] => format!("no sandbox in {} has the {option} `{value}`", account.name),
            several => {
                let names = candidates(&several.iter().collect::<Vec<_>>(), Resolved::reference);
                format!("several sandboxes have the {option} `{value}`; write one of: {names}")
            }
        };
        Err(Error::Invalid(problem))
    }
}

fn split(reference: &str) -> (Option<&str>, &str) {
    reference.trim().split_once('/').map_or((None, reference.trim()), |(account, name)| (Some(account), name))
}

/// The parts of `ACCOUNT/OPTION=VALUE`.
fn split_option(reference: &str) -> Option<(&str, &str, &str)> {
    let (account, name) = split(reference);
    let (option, value) = name.split_once('=')?;
    Some((account?, option, value))
}

fn pick<'a>(reference: &str, all: &'a [Resolved], is_complete: bool) -> Result<&'a Resolved> {
    let (account, name) = split(reference);
    let mut in_reach: Vec<_> =
        all.iter().filter(|found| account.is_none_or(|account| account == found.account.name)).collect();
    if let Some(by_id) = in_reach.iter().find(|found| account.is_some() && found.sandbox.id == name) {
        return Ok(by_id);
    }
    let named: Vec<_> = in_reach.iter().copied().filter(|found| found.sandbox.name == name).collect();
    let problem = match named[..] {
        [only] => return Ok(only),
        [] if in_reach.is_empty() && !is_complete => format!("`{reference}` could not be looked up"),
        [] if in_reach.is_empty() => {
            format!("there is no sandbox `{reference}`, nor any other; `sandbar create` makes one")
        }
        [] => {
            in_reach.sort_by_cached_key(|found| strsim::levenshtein(name, &found.sandbox.name));
            let nearest = candidates(&in_reach, Resolved::reference);
            format!("there is no sandbox `{reference}`; the nearest are: {nearest}")
        }
        _ => {
            let with_id =
                |found: &Resolved| format!("{} (id {})", found.reference(), clean(&found.sandbox.id));
            let choices = candidates(&named, with_id);
            format!("`{reference}` is ambiguous; write ACCOUNT/NAME or ACCOUNT/ID for one of: {choices}")
        }
    };
    Err(Error::Invalid(problem))
}

/// An account that could not be listed may have the sandbox that the user means.
fn check_certain<'a>(reference: &str, found: &'a Resolved, problems: &[Problem]) -> Result<&'a Resolved> {
    let unlisted = problems.iter().find(|problem| problem.account != found.account.name);
    match (split(reference), unlisted) {
        ((None, name), Some(Problem { account, .. })) => Err(Error::Invalid(format!(
            "{account} could not be listed, and may have a `{name}` too; write {} if that is the one",
            found.reference()
        ))),
        _ => Ok(found),
    }
}

fn candidates(found: &[&Resolved], describe: impl Fn(&Resolved) -> String) -> String {
    let shown = found.iter().take(MAX_CANDIDATES).map(|found| describe(found));
    let rest = (found.len() > MAX_CANDIDATES).then(|| format!("and {} more", found.len() - MAX_CANDIDATES));
    shown.chain(rest).collect::<Vec<_>>().join(", ")
}
