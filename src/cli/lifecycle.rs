//! `sandbar start`, `stop`, `pause`, `resume`, `rm` and `extend`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};

use super::arguments::Change;
use super::output::{show_error, show_info};
use super::{Cli, launch};
use crate::fleet::Resolved;
use crate::model::{Deadline, Error, Verb};
use crate::ops::{SandboxOp, Target};
use crate::session::script::PaneRequest;

pub async fn apply(cli: &Cli, verb: Verb, Change { targets, yes, .. }: Change) -> Result<ExitCode> {
    let targets = cli.resolve(&targets.references, SandboxOp::Apply(verb).access()).await?;
    if !yes {
        confirm(verb, &targets)?;
    }
    let errors = apply_to_all(cli, &targets, verb).await;
    if errors.iter().any(|error| matches!(error, Error::TimedOut(_))) {
        return Ok(super::TIMED_OUT.into());
    }
    Ok(super::status_of(errors.is_empty()))
}

/// Returns the failures, which have been reported.
pub async fn apply_to_all(cli: &Cli, targets: &[Resolved], verb: Verb) -> Vec<Error> {
    let results = join_all(targets.iter().map(|found| apply_to(cli, found.clone().into(), verb))).await;
    results.into_iter().filter_map(Result::err).collect()
}

fn confirm(verb: Verb, targets: &[Resolved]) -> Result<()> {
    let loss = |found: &Resolved| {
        let verb = verb.fitted_to(&found.sandbox);
        let consequence =
            verb.check(&found.sandbox).ok().filter(|consequence| consequence.may_lose_files())?;
        Some(format!("{verb} {}: {consequence}", found.reference()))
    };
    let losses: Vec<_> = targets.iter().filter_map(loss).collect();
    if losses.is_empty() {
        return Ok(());
    }
    for loss in losses {
        show_info(loss);
    }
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
pub async fn apply_to(cli: &Cli, target: Target, verb: Verb) -> Result<(), Error> {
    let sandbox = &target.sandbox;
    let reference = target.reference();
    if verb.outcome().as_ref() == Some(&sandbox.state) && verb.consequence(sandbox).is_some() {
        show_info(format_args!("{reference} is {} already", sandbox.state));
        return Ok(());
    }
    let verb = verb.fitted_to(sandbox);
    let result = cli.perform(&target, SandboxOp::Apply(verb)).await;
    match &result {
        Ok(()) => show_info(verb.report(&reference, sandbox)),
        Err(error) => show_error(format_args!("cannot {verb} {reference}: {error}")),
    }
    if result.is_ok() && verb == Verb::Delete {
        cli.panes().ask_if_running(PaneRequest::Forget { sandbox: target.key() }).await;
    }
    if result.is_ok()
        && matches!(verb, Verb::Start | Verb::Resume | Verb::Recover)
        && let Err(error) = launch::resume(cli, &target).await
    {
        show_error(format_args!("{reference} is running, but its agent was not resumed: {error:#}"));
    }
    result
}

pub async fn extend(cli: &Cli, reference: &str, by: SignedDuration) -> Result<()> {
    let (target, deadline) = cli.perform_on::<Deadline>(reference, SandboxOp::Extend(by), "extend").await?;
    show_info(format_args!("extended {}: {}", target.reference(), deadline.describe(Timestamp::now())));
    Ok(())
}
