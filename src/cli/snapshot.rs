//! `sandbar snapshot`.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::arguments::Query;
use super::lifecycle::ask_to_go_ahead;
use super::output::{UNKNOWN, say, say_json, say_table, spinner, tell};
use crate::fleet::{Access, Found, SnapshotVerb};
use crate::model::{Snapshot, brief_bytes, brief_duration, check_name, clean};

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

impl Action {
    pub fn access(&self) -> Access {
        if matches!(self, Self::Ls(_)) { Access::Looks } else { Access::Changes }
    }
}

pub async fn run(action: Action) -> Result<()> {
    let (Action::Take { reference, .. }
    | Action::Ls(Query { reference, .. })
    | Action::Rm(Choice { reference, .. })
    | Action::Restore(Choice { reference, .. })) = &action;
    let found = super::find(reference.clone(), action.access()).await?;
    let (outcome, aim) = match action {
        Action::Take { name, yes, .. } => (take(&found, name.as_deref(), yes).await, "take a snapshot"),
        Action::Ls(Query { json, .. }) => (list(&found, json).await, "list the snapshots"),
        Action::Rm(choice) => (delete(&found, choice).await, "delete a snapshot"),
        Action::Restore(choice) => (restore(&found, choice).await, "restore a snapshot"),
    };
    outcome.with_context(|| format!("cannot {aim} of {}", found.reference()))
}

async fn take(found: &Found, name: Option<&str>, yes: bool) -> Result<()> {
    let consequence = SnapshotVerb::Take.check(&found.sandbox)?;
    tell(format_args!("a snapshot of {} {}", found.reference(), consequence.description));
    if consequence.is_lossy && !yes {
        ask_to_go_ahead()?;
    }
    let waiting = spinner("taking the snapshot".into());
    let snapshot = found.account.take_snapshot(&found.sandbox, name).await?;
    drop(waiting);
    Ok(say(clean(&snapshot.id))?)
}

async fn list(found: &Found, json: bool) -> Result<()> {
    let snapshots = found.account.snapshots(&found.sandbox).await?;
    Ok(match json {
        true => say_json(&Vec::from_iter(snapshots.iter().map(describe))),
        false => say_table(["ID", "NAME", "AGE", "SIZE"], snapshots.iter().map(row)),
    }?)
}

async fn delete(found: &Found, choice: Choice) -> Result<()> {
    let consequence = SnapshotVerb::Delete.check(&found.sandbox)?;
    let snapshot = found.account.find_snapshot(&found.sandbox, &choice.id).await?;
    let subject = format!("snapshot {} of {}", choice.id, found.reference());
    if !choice.yes {
        tell(format_args!("delete {subject}: {}", consequence.description));
        ask_to_go_ahead()?;
    }
    found.account.delete_snapshot(&found.sandbox, &snapshot).await?;
    tell(format_args!("deleted {subject}"));
    Ok(())
}

async fn restore(found: &Found, choice: Choice) -> Result<()> {
    let consequence = SnapshotVerb::Restore.check(&found.sandbox)?;
    let snapshot = found.account.find_snapshot(&found.sandbox, &choice.id).await?;
    let subject = format!("{} to snapshot {}", found.reference(), choice.id);
    if !choice.yes {
        tell(format_args!("restore {subject}: {}", consequence.description));
        ask_to_go_ahead()?;
    }
    let waiting = spinner("restoring the snapshot".into());
    found.account.restore_snapshot(&found.sandbox, &snapshot).await?;
    drop(waiting);
    tell(format_args!("restored {subject}"));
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
