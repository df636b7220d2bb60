//! A sandbox's snapshots, and what each thing done with one costs.

use std::cmp::Reverse;

use super::Account;
use crate::model::{Error, Result, Sandbox, Snapshot, Unavailable, check_name, clean};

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
                return Err(Error::Invalid(
                    "it cannot be restored in place; `sandbar create --snapshot ID` makes a new one".into(),
                ));
            }
            Self::Restore if sandbox.state.is_passing() => {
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

impl Account {
    /// The newest first. As with sandboxes, only ids may still hold control characters.
    pub async fn snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        sandbox.capabilities.snapshots.ok_or(Unavailable::Unsupported)?;
        let mut snapshots = self.provider.snapshots(sandbox).await?;
        snapshots.sort_by_key(|snapshot| Reverse(snapshot.created_at));
        Ok(snapshots.into_iter().map(cleaned).collect())
    }

    /// Looks among this sandbox's alone, so that a slip cannot reach another's.
    pub async fn find_snapshot(&self, sandbox: &Sandbox, id_or_name: &str) -> Result<Snapshot> {
        let (all, wanted) = (self.snapshots(sandbox).await?, id_or_name.trim());
        let named = Vec::from_iter(all.iter().filter(|snapshot| snapshot.name.as_deref() == Some(wanted)));
        match (all.iter().find(|snapshot| snapshot.id == wanted), &named[..]) {
            (Some(only), _) | (None, &[only]) => Ok(only.clone()),
            (None, []) => Err(Error::Invalid(format!(
                "it has no snapshot `{wanted}`; `sandbar snapshot ls` lists them"
            ))),
            _ => Err(Error::Invalid(format!("{} snapshots are named `{wanted}`; give an id", named.len()))),
        }
    }

    pub async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        SnapshotVerb::Take.check(sandbox)?;
        let name = name.map(|name| check_name(name.trim())).transpose().map_err(Error::Invalid)?;
        self.provider.take_snapshot(sandbox, name).await.map(cleaned)
    }

    pub async fn delete_snapshot(&self, sandbox: &Sandbox, snapshot: &Snapshot) -> Result<()> {
        SnapshotVerb::Delete.check(sandbox)?;
        self.provider.delete_snapshot(sandbox, &snapshot.id).await
    }

    pub async fn restore_snapshot(&self, sandbox: &Sandbox, snapshot: &Snapshot) -> Result<()> {
        SnapshotVerb::Restore.check(sandbox)?;
        self.provider.restore_snapshot(sandbox, &snapshot.id).await
    }
}

fn cleaned(snapshot: Snapshot) -> Snapshot {
    Snapshot { name: snapshot.name.as_deref().map(clean).filter(|name| !name.is_empty()), ..snapshot }
}
