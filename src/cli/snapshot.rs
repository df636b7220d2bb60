//! `sandbar snapshot`.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Cli;
use super::arguments::Query;
use super::lifecycle::ask_to_go_ahead;
use super::output::{UNKNOWN, print_json, print_line, print_table, show_info, spinner};
use crate::model::{Snapshot, brief_bytes, brief_duration, check_name, clean};
use crate::ops::{Access, SandboxOp, SnapshotOp, SnapshotVerb, Target};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Take a snapshot and print its id; asks first if that ends processes
    Take {
        #[arg(value_name = "REF")]
        reference: String,
        /// What to call it, where the provider keeps names
        #[arg(long, value_parser = |name: &str| check_name(name.trim()).map(String::from))]
        name: Option<String>,
        /// Do not ask, even if processes end
        #[arg(long, short)]
        yes: bool,
    },
    /// List a sandbox's snapshots, the newest first
    #[command(visible_alias = "list")]
    Ls(Query),
    /// Delete a snapshot; asks first
    #[command(visible_alias = "delete")]
    Rm(Choice),
    /// Replace a sandbox's files with a snapshot's; asks first
    Restore(Choice),
}

#[derive(clap::Args)]
pub struct Choice {
    #[arg(value_name = "REF")]
    reference: String,
    /// The id or name of one of its snapshots
    id: String,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(cli: &Cli, action: Action) -> Result<()> {
    let (reference, access, aim) = match &action {
        Action::Take { reference, .. } => (reference, Access::Changes, "take a snapshot"),
        Action::Ls(query) => (&query.reference, Access::Looks, "list the snapshots"),
        Action::Rm(choice) => (&choice.reference, Access::Changes, "delete a snapshot"),
        Action::Restore(choice) => (&choice.reference, Access::Changes, "restore a snapshot"),
    };
    let target = cli.find(reference, access).await?;
    let outcome = match action {
        Action::Take { name, yes, .. } => take(cli, &target, name, yes).await,
        Action::Ls(Query { json, .. }) => list(cli, &target, json).await,
        Action::Rm(choice) => change(cli, &target, SnapshotVerb::Delete, choice).await,
        Action::Restore(choice) => change(cli, &target, SnapshotVerb::Restore, choice).await,
    };
    outcome.with_context(|| format!("cannot {aim} of {}", target.reference()))
}

async fn take(cli: &Cli, target: &Target, name: Option<String>, yes: bool) -> Result<()> {
    let consequence = SnapshotVerb::Take.check(&target.sandbox)?;
    show_info(format_args!("a snapshot of {} {}", target.reference(), consequence.description));
    if consequence.is_lossy && !yes {
        ask_to_go_ahead()?;
    }
    let waiting = spinner("taking the snapshot".into(), &cli.spinners);
    let snapshot: Snapshot = cli.perform(target, SandboxOp::Snapshot(SnapshotOp::Take { name })).await?;
    drop(waiting);
    Ok(print_line(clean(&snapshot.id))?)
}

async fn list(cli: &Cli, target: &Target, json: bool) -> Result<()> {
    let all: Vec<Snapshot> = cli.perform(target, SandboxOp::Snapshot(SnapshotOp::List)).await?;
    if json {
        return Ok(print_json(&all.iter().map(describe).collect::<Vec<_>>())?);
    }
    Ok(print_table(["ID", "NAME", "AGE", "SIZE"], all.iter().map(row))?)
}

/// Looks among this sandbox's alone, so that a slip cannot reach another's.
async fn find_id(cli: &Cli, target: &Target, wanted: &str) -> Result<String> {
    let all: Vec<Snapshot> = cli.perform(target, SandboxOp::Snapshot(SnapshotOp::List)).await?;
    let named: Vec<_> = all.iter().filter(|snapshot| snapshot.name.as_deref() == Some(wanted)).collect();
    match (all.iter().find(|snapshot| snapshot.id == wanted), &named[..]) {
        (Some(only), _) | (None, &[only]) => Ok(only.id.clone()),
        (None, []) => bail!("it has no snapshot `{wanted}`; `sandbar snapshot ls` lists them"),
        _ => bail!("{} snapshots are named `{wanted}`; give an id", named.len()),
    }
}

/// Restores or deletes one.
async fn change(cli: &Cli, target: &Target, verb: SnapshotVerb, choice: Choice) -> Result<()> {
    let Choice { id: wanted, yes, .. } = choice;
    let consequence = verb.check(&target.sandbox)?;
    let id = find_id(cli, target, wanted.trim()).await?;
    let reference = target.reference();
    let (op, word, subject) = if verb == SnapshotVerb::Restore {
        (SnapshotOp::Restore { id }, "restore", format!("{reference} to snapshot {wanted}"))
    } else {
        (SnapshotOp::Delete { id }, "delete", format!("snapshot {wanted} of {reference}"))
    };
    if !yes {
        show_info(format_args!("{word} {subject}: {}", consequence.description));
        ask_to_go_ahead()?;
    }
    let waiting = spinner(format!("waiting to {word} it"), &cli.spinners);
    cli.perform::<()>(target, SandboxOp::Snapshot(op)).await?;
    drop(waiting);
    show_info(format_args!("{word}d {subject}"));
    Ok(())
}

/// Scripts rely on these names.
fn describe(snapshot: &Snapshot) -> Value {
    let created_at = snapshot.created_at.map(|time| format!("{time:.0}"));
    json!({ "id": snapshot.id, "name": snapshot.name, "created_at": created_at, "size_bytes": snapshot.size_bytes })
}

fn row(snapshot: &Snapshot) -> [String; 4] {
    let age = snapshot.created_at.map(|time| brief_duration(Timestamp::now().duration_since(time)));
    [Some(clean(&snapshot.id)), snapshot.name.clone(), age, snapshot.size_bytes.map(brief_bytes)]
        .map(|cell| cell.unwrap_or(UNKNOWN.into()))
}
