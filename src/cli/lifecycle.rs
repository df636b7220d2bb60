//! `sandbar start`, `stop`, `pause`, `resume`, `rm` and `extend`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use tokio_util::sync::CancellationToken;

use super::arguments::Change;
use super::output::{show_error, show_info};
use super::{Cli, launch, work};
use crate::fleet::Resolved;
use crate::model::{Deadline, Error, Verb};
use crate::ops::{Rescue, SandboxOp, Target, WorkOp};
use crate::session::script::PaneRequest;

pub async fn apply(cli: &Cli, verb: Verb, Change { targets, yes, .. }: Change) -> Result<ExitCode> {
    let targets = cli.resolve(&targets.references, SandboxOp::Apply(verb).access()).await?;
    if !yes {
        confirm(cli, verb, &targets).await?;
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

async fn confirm(cli: &Cli, verb: Verb, targets: &[Resolved]) -> Result<()> {
    let loss = |found: &Resolved| {
        let verb = verb.fitted_to(&found.sandbox);
        let consequence =
            verb.check(&found.sandbox).ok().filter(|consequence| consequence.may_lose_files())?;
        Some((format!("{verb} {}: {consequence}", found.reference()), found.clone()))
    };
    let (losses, losers): (Vec<_>, Vec<_>) = targets.iter().filter_map(loss).unzip();
    if losses.is_empty() {
        return Ok(());
    }
    for (loss, rescue) in losses.iter().zip(rescue_all(cli, &losers).await) {
        show_info(loss);
        show_rescue(&rescue);
    }
    ask_to_go_ahead()
}

/// Comes before a question, so that its answer can depend on whether the work is safe.
pub async fn rescue_all(cli: &Cli, targets: &[Resolved]) -> Vec<Rescue> {
    let rescue = async |found: &Resolved| {
        let Some(work) = found.account.work_of(&found.sandbox.id)? else { return Ok(Rescue::default()) };
        let title = format!("fetching the work of {}", found.reference());
        anyhow::Ok(
            cli.perform_slow(work.op(WorkOp::RescueBeforeLoss), title, &CancellationToken::new())
                .await?
                .take()?,
        )
    };
    join_all(targets.iter().map(rescue))
        .await
        .into_iter()
        .map(|it| it.unwrap_or_else(Rescue::failed))
        .collect()
}

pub fn show_rescue(rescue: &Rescue) {
    for line in rescue.lines() {
        show_info(format_args!("  {line}"));
    }
}

pub fn ask_to_go_ahead() -> Result<()> {
    ensure!(io::stdin().is_terminal(), "nothing was changed; add --yes to go ahead");
    ensure!(ask("Go ahead?")?, "nothing was changed");
    Ok(())
}

pub fn ask(question: &str) -> Result<bool> {
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}

/// A sandbox that is as it should be counts as done, so that a script can be run twice.
pub async fn apply_to(cli: &Cli, target: Target, verb: Verb) -> Result<Rescue, Error> {
    let sandbox = &target.sandbox;
    let reference = target.reference();
    if verb.outcome().as_ref() == Some(&sandbox.state) && verb.consequence(sandbox).is_some() {
        show_info(format_args!("{reference} is {} already", sandbox.state));
        return Ok(Rescue::default());
    }
    let verb = verb.fitted_to(sandbox);
    let result = cli.perform::<Rescue>(&target, SandboxOp::Apply(verb)).await;
    match &result {
        Ok(rescue) => {
            show_info(verb.report(&reference, sandbox));
            show_rescue(rescue);
            work::have_watched(cli, &target).await;
        }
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
    work::have_watched(cli, &target).await;
    Ok(())
}
