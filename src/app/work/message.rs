//! What the app wants done inside sandboxes, and what comes of it.

use std::path::PathBuf;

use crate::app::workspace::PaneId;
use crate::fleet::Outcome;
use crate::model::{Result, Sandbox, SandboxKey};
use crate::provider::files::Entry;

pub type JobId = u64;

#[derive(Clone)]
pub struct Target {
    pub account: String,
    pub sandbox: Sandbox,
}

impl Target {
    pub fn key(&self) -> SandboxKey {
        SandboxKey { account: self.account.clone(), id: self.sandbox.id.clone() }
    }

    pub fn reference(&self) -> String {
        format!("{}/{}", self.account, self.sandbox.name)
    }
}

/// A file as it was before the user edited it.
pub struct Draft {
    pub target: Target,
    pub path: String,
    pub original: Vec<u8>,
}

pub enum Request {
    Start(JobId, Box<Task>),
    Cancel(JobId),
    /// Lends the terminal to the user's editor, and then saves what changed.
    Edit(JobId, Box<Draft>),
    /// Answered before the next key, so that nothing typed can overtake the paste.
    LookForImage {
        pane: PaneId,
        pasted: String,
        file: PathBuf,
    },
}

pub enum Task {
    List(Target, String),
    Preview(Target, String),
    Fetch(Target, String),
    Download { items: Vec<(Target, Wanted)>, folder: PathBuf, is_read_only: bool },
    Upload { target: Target, from: PathBuf, to: String },
    Run(Target, String),
}

/// What to download from a sandbox.
#[derive(Clone, PartialEq)]
pub enum Wanted {
    /// With the name that its copy should have if that is free.
    Path { path: String, name: String },
    /// Where shells start, even if that is a mount.
    StartFolder,
    /// What would go with the sandbox: its home and where shells start, unless they are mounts.
    OwnFolders,
}

pub enum Answer {
    Listed(Result<(String, Vec<Entry>)>),
    Previewed(Result<Vec<u8>>),
    /// The bytes so far, and those of the whole if known.
    Progress((u64, Option<u64>)),
    /// Where the copies are, followed by any remarks. Nowhere, if there was nothing to copy.
    Copied(Result<(Vec<String>, Vec<String>)>),
    Fetched(Box<Draft>),
    /// The end of all that a command has printed.
    Printed(Vec<u8>),
    Ran(Outcome),
    /// With its size, if there is such a file here.
    Image {
        pane: PaneId,
        pasted: String,
        file: Option<(PathBuf, u64)>,
    },
}
