//! `sandbar work`.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::cli::Cli;
use crate::cli::output::{print_json, print_table, since};
use crate::config::WorkLimits;
use crate::model::{SandboxKey, brief_duration, clean};
use crate::ops::{Op, Work, WorkStore};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the work of sandboxes that are gone
    #[arg(long)]
    gone: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(cli: &Cli, Arguments { gone, json }: Arguments) -> Result<()> {
    let listing =
        cli.perform_slow(Op::ListWork, "looking for sandboxes".into(), &CancellationToken::new()).await;
    let mut all: Vec<Work> = listing?.take()?;
    all.retain(|work| !gone || work.gone_at.is_some());
    let limits = cli.config.work;
    if json {
        return Ok(print_json(&all.iter().map(|work| describe(work, limits)).collect::<Vec<_>>())?);
    }
    let now = Timestamp::now();
    let row = |work: &Work| {
        let kept = work.kept_until(limits).map(|until| brief_duration(until.duration_since(now)));
        let pulled = match (work.has_work(), work.has_unpulled_work()) {
            (_, true) => "no",
            (true, false) => "yes",
            (false, false) => "-",
        };
        [
            work.reference(),
            kept.map_or("exists".into(), |left| format!("gone, kept {left} more")),
            work.summary(),
            pulled.into(),
            format!("{} ago", since(Some(work.fetched_at), now)),
            work.id.clone(),
            clean(&work.worktree().to_string_lossy()),
        ]
    };
    Ok(print_table(["REF", "SANDBOX", "WORK", "PULLED", "FETCHED", "ID", "REPOSITORY"], all.iter().map(row))?)
}

/// That of each sandbox that is not known to be gone.
pub fn describe_all(cli: &Cli) -> HashMap<SandboxKey, Value> {
    let (all, _) = WorkStore::new(&cli.fleet.folders.state()).all();
    let live = all.iter().rev().filter(|work| work.gone_at.is_none());
    live.map(|work| (work.sandbox.clone(), describe(work, cli.config.work))).collect()
}

/// Scripts rely on these names.
pub fn describe(work: &Work, limits: WorkLimits) -> Value {
    let time = |time: Timestamp| format!("{time:.0}");
    json!({
        "ref": work.reference(),
        "id": work.id,
        "repository": work.worktree().to_string_lossy(),
        "git_ref": work.git_ref(),
        "added": work.totals.added,
        "removed": work.totals.removed,
        "changed_files": work.totals.files,
        "other_branches": work.other_branches().collect::<Vec<_>>(),
        "skipped": work.skipped,
        "unpulled": work.has_unpulled_work(),
        "fetched_at": time(work.fetched_at),
        "gone": work.gone_at.is_some(),
        "kept_until": work.kept_until(limits).map(time),
    })
}
