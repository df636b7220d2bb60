//! A sandbox's snapshots, and what each thing done with one costs.

use std::cmp::Reverse;

use super::Outcome;
use crate::fleet::Resolved;
use crate::model::{Error, Result, Sandbox, Snapshot, Unavailable, check_name, clean};

pub enum SnapshotOp {
    List,
    Take { name: Option<String> },
    Restore { id: String },
    Delete { id: String },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SnapshotVerb {
    Take,
    Delete,
    Restore,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SnapshotConsequence {
    pub description: &'static str,
    /// Whether it ends processes or loses files, and so is confirmed.
    pub is_lossy: bool,
}

impl SnapshotVerb {
    /// What the verb would do to this sandbox, or why it cannot be used.
    pub fn check(self, sandbox: &Sandbox) -> Result<SnapshotConsequence> {
        let snapshots = sandbox.capabilities.snapshots.ok_or(Unavailable::Unsupported)?;
        let (description, is_lossy) = match self {
            Self::Take => {
                sandbox.check_usable(true)?;
                (snapshots.taking, snapshots.interrupts)
            }
            Self::Delete => ("what it holds is lost", true),
            Self::Restore if !snapshots.restores => {
                let remedy = "`sandbar create --snapshot ID` makes a new one";
                return Err(Error::Invalid(format!("it cannot be restored in place; {remedy}")));
            }
            Self::Restore if sandbox.state.is_transitional() => {
                return Err(Unavailable::WrongState(sandbox.state.clone()).into());
            }
            Self::Restore => {
                let usual = "its files are replaced by the snapshot's, and its processes end";
                (sandbox.capabilities.restoring.unwrap_or(usual), true)
            }
        };
        Ok(SnapshotConsequence { description, is_lossy })
    }
}

impl SnapshotOp {
    pub(super) async fn run(self, Resolved { account, sandbox }: &Resolved) -> Result<Outcome> {
        sandbox.capabilities.snapshots.ok_or(Unavailable::Unsupported)?;
        let snapshots = account.provider.snapshots().ok_or(Unavailable::Unsupported)?;
        Ok(match self {
            Self::List => {
                let mut all = snapshots.list_snapshots(sandbox).await?;
                all.sort_by_key(|snapshot| Reverse(snapshot.created_at));
                Outcome::Snapshots(all.into_iter().map(cleaned).collect())
            }
            Self::Take { name } => {
                SnapshotVerb::Take.check(sandbox)?;
                let name = name.as_deref().map(check_name).transpose().map_err(Error::Invalid)?;
                cleaned(snapshots.take_snapshot(sandbox, name).await?).into()
            }
            Self::Restore { id } => {
                SnapshotVerb::Restore.check(sandbox)?;
                snapshots.restore_snapshot(sandbox, &id).await?.into()
            }
            Self::Delete { id } => snapshots.delete_snapshot(sandbox, &id).await?.into(),
        })
    }
}

/// As with sandboxes, only the id may still hold control characters.
fn cleaned(snapshot: Snapshot) -> Snapshot {
    Snapshot { name: snapshot.name.as_deref().map(clean).filter(|name| !name.is_empty()), ..snapshot }
}
