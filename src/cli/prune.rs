//! `sandbar prune`.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;

use super::output::{print_table, show_error, show_info, since};
use super::selection::Selection;
use super::{Cli, Usage, lifecycle};
use crate::fleet::Resolved;
use crate::model::{Verb, plural};
use crate::ops::SandboxOp;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Stop them instead of deleting them
    #[arg(long)]
    stop: bool,
    /// Show the plan and do nothing
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(cli: &Cli, Arguments { selection, stop, dry_run, yes }: Arguments) -> Result<ExitCode> {
    if selection.older_than.or(selection.idle_for).is_none() {
        return Err(Usage("prune needs --older-than or --idle-for, such as --older-than 1d".into()).into());
    }
    let verb = if stop { Verb::Stop } else { Verb::Delete };
    let now = Timestamp::now();
    if !dry_run {
        SandboxOp::Apply(verb).access().permit(cli.is_read_only)?;
    }
    let (mut targets, problems) = selection.find(&cli.fleet).await?;
    for problem in &problems {
        show_error(problem);
    }
    targets.retain(|found| verb.check(&found.sandbox).is_ok());
    if targets.is_empty() {
        show_info("there is nothing to prune");
        return Ok(super::status_of(problems.is_empty()));
    }
    let row = |found: &Resolved| {
        let Resolved { sandbox, .. } = found;
        let plan =
            verb.check(sandbox).map(|consequence| format!("{verb}: {consequence}")).unwrap_or_default();
        let age = since(sandbox.created_at, now);
        let idle = since(sandbox.active_at, now);
        [found.reference(), sandbox.state.to_string(), age, idle, plan]
    };
    print_table(["SANDBOX", "STATE", "AGE", "IDLE", "PLAN"], targets.iter().map(row))?;
    if dry_run {
        return Ok(super::status_of(problems.is_empty()));
    }
    if !yes {
        let rescues = lifecycle::rescue_all(cli, &targets).await;
        for (found, rescue) in targets.iter().zip(rescues).filter(|(_, it)| it.lines().next().is_some()) {
            show_info(format_args!("{}:", found.reference()));
            lifecycle::show_rescue(&rescue);
        }
        show_info(format_args!("this would {verb} {}", plural(targets.len(), "sandbox", "sandboxes")));
        lifecycle::ask_to_go_ahead()?;
    }
    Ok(super::status_of(lifecycle::apply_to_all(cli, &targets, verb).await.is_empty() && problems.is_empty()))
}
