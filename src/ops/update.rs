//! What an operation reports.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    Changes, CommandOutcome, Finding, Listener, Origin, Pulled, Rescue, Served, SetupError, Target, Work,
};
use crate::fleet::Account;
use crate::model::{Deadline, Endpoint, Error, Metrics, Result, Setting, Snapshot};
use crate::provider::support::files::{Channel, Entry, Matches};

pub enum Update {
    Progress(String),
    /// The bytes of a copy so far, and those of the whole if known.
    Transferred(u64, Option<u64>),
    Warning(String),
    Output(Channel, Bytes),
    /// Lines of a log.
    Lines(Vec<String>),
    Finding(Finding),
    /// A forward has begun to listen.
    Forwarding(Served),
    Done(Result<Outcome>),
}

#[derive(derive_more::From, derive_more::TryInto)]
pub enum Outcome {
    Nothing,
    Account(Arc<Account>),
    Created(Box<Target>),
    SetupFailed(SetupError),
    Extended(Deadline),
    /// Names, or sentences for the user.
    Lines(Vec<String>),
    Ran(CommandOutcome),
    /// Where the copies are, and what was left out of them.
    Copied {
        paths: Vec<String>,
        remarks: Vec<String>,
    },
    /// Its absolute path, and what it holds.
    Folder(String, Vec<Entry>),
    Entry(Entry),
    Content(Vec<u8>),
    Matches(Matches),
    /// How often a text occurred.
    Replaced(usize),
    Endpoint(Endpoint),
    Endpoints(Vec<Endpoint>),
    Listeners(Vec<Listener>),
    Metrics(Metrics),
    Settings(Vec<Setting>),
    Snapshot(Snapshot),
    Snapshots(Vec<Snapshot>),
    /// A path in the sandbox, or a line for its shell.
    Text(String),
    Origin(Origin),
    Rescue(Rescue),
    Work(Box<Work>),
    AllWork(Vec<Work>),
    Changes(Box<Changes>),
    Pulled(Pulled),
}

impl Outcome {
    /// For a caller who knows what kind its operation gives.
    pub fn take<T: TryFrom<Self>>(self) -> Result<T> {
        self.try_into().map_err(|_| Error::Failed("the operation gave an unexpected kind of outcome".into()))
    }
}

impl From<()> for Outcome {
    fn from((): ()) -> Self {
        Self::Nothing
    }
}
