//! `sandbar start`, `stop`, `pause`, `resume`, `rm` and `extend`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};

use super::arguments::Change;
use super::output::{tell, warn};
use crate::config::{Config, Folders};
use crate::fleet::{Access, Fleet, Found};
use crate::model::{Error, Verb};

pub async fn apply(verb: Verb, Change { targets, yes, wait }: Change) -> Result<ExitCode> {
    let folders = Folders::locate()?;
    let fleet = Fleet::with_wait_limit(&Config::load(&folders.config_file)?, &folders, wait);
    let targets = super::resolve(&fleet, &targets.references, Access::Changes).await?;
    if !yes {
        confirm(verb, &targets)?;
    }
    let errors = apply_to_all(&targets, verb).await;
    if errors.iter().any(|error| matches!(error, Error::TimedOut(_))) {
        return Ok(super::TIMED_OUT.into());
    }
    Ok(super::status_of(errors.is_empty()))
}

/// Returns the failures, which have been reported.
pub async fn apply_to_all(targets: &[Found], verb: Verb) -> Vec<Error> {
    join_all(targets.iter().map(|found| apply_to(found, verb)))
        .await
        .into_iter()
        .filter_map(Result::err)
        .collect()
}

fn confirm(verb: Verb, targets: &[Found]) -> Result<()> {
    let loss = |found: &Found| {
        let verb = verb.fitted_to(&found.sandbox);
        let consequence =
            verb.check(&found.sandbox).ok().filter(|consequence| consequence.may_lose_files())?;
        Some(format!("{verb} {}: {consequence}", found.reference()))
    };
    let losses: Vec<_> = targets.iter().filter_map(loss).collect();
    if losses.is_empty() {
        return Ok(());
    }
    losses.iter().for_each(tell);
    ask_to_go_ahead()
}

pub fn ask_to_go_ahead() -> Result<()> {
    ensure!(io::stdin().is_terminal(), "nothing was changed; add --yes to go ahead");
    eprint!("Go ahead? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "nothing was changed");
    Ok(())
}

/// A sandbox that is as it should be counts as done, so that a script can be run twice.
async fn apply_to(found: &Found, verb: Verb) -> Result<(), Error> {
    let (Found { account, sandbox }, reference) = (found, found.reference());
    if verb.outcome().as_ref() == Some(&sandbox.state) && verb.consequence(sandbox).is_some() {
        tell(format_args!("{reference} is {} already", sandbox.state));
        return Ok(());
    }
    let verb = verb.fitted_to(sandbox);
    let result = account.change(sandbox, verb).await;
    match &result {
        Ok(()) => tell(verb.report(&reference, sandbox)),
        Err(error) => warn(format_args!("cannot {verb} {reference}: {error}")),
    }
    result
}

pub async fn extend(found: Found, by: SignedDuration) -> Result<()> {
    let reference = found.reference();
    let deadline = found
        .account
        .extend(&found.sandbox.id, by)
        .await
        .with_context(|| format!("cannot extend {reference}"))?;
    tell(format_args!("extended {reference}: {}", deadline.describe(Timestamp::now())));
    Ok(())
}
