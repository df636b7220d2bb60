//! What happens to the app, and what it wants done.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Rect;
use url::Url;

use super::accounts::NewAccount;
use super::inventory::Feed;
use super::saved::SavedWorkspace;
use super::snapshots::SnapshotOrder;
use super::workspace::PaneId;
use super::{inspect, work};
use crate::config::{Alert, Preset};
use crate::fleet::{Listing, Ticket};
use crate::model::{Deadline, Result, Sandbox, SandboxKey, Size, Snapshot, Spec, Verb};
use crate::terminal::Screen;
use crate::terminal::input::Input;
use crate::terminal::session::Report;

pub enum Event {
    Input(Input),
    Resized(Rect),
    Tick,
    /// Some panes have printed, or some time has passed since.
    Examine,
    Restored(SavedWorkspace),
    /// The command line asked for shells in these, each with its account's name.
    Opened(Vec<(String, Sandbox)>),
    Listed {
        account: String,
        ticket: Ticket,
        listing: Listing,
    },
    Applied {
        key: SandboxKey,
        sandbox: Box<Sandbox>,
        verb: Verb,
        result: Result<()>,
    },
    Creating {
        creation: u64,
        line: String,
    },
    Catalogue {
        account: String,
        images: Vec<String>,
    },
    AccountAdded(Result<Feed>),
    Snapshots {
        key: SandboxKey,
        result: Result<Vec<Snapshot>>,
    },
    SnapshotDone {
        order: Box<SnapshotOrder>,
        result: Result<()>,
    },
    Created {
        creation: u64,
        account: String,
        result: Result<Box<Sandbox>>,
    },
    Extended {
        key: SandboxKey,
        name: String,
        result: Result<Deadline>,
    },
    Inspected(inspect::Answer),
    Worked(work::JobId, work::Answer),
    Session {
        pane: PaneId,
        report: Report,
    },
    /// Something went wrong that the user should hear of, and that changes nothing.
    Problem(String),
}

pub enum Effect {
    Refresh { account: String, ticket: Ticket },
    Apply { key: SandboxKey, sandbox: Sandbox, verb: Verb },
    Create { creation: u64, account: String, spec: Spec, preset: Option<Preset> },
    AbandonCreate { creation: u64 },
    FetchCatalogue { account: String },
    AddAccount(NewAccount),
    Poll { account: String },
    ListSnapshots { key: SandboxKey, sandbox: Sandbox },
    Snapshot(Box<SnapshotOrder>),
    Extend { key: SandboxKey, name: String, by: SignedDuration },
    Inspect(inspect::Request),
    Work(work::Request),
    Connect { pane: PaneId, plan: SessionPlan },
    Send { pane: PaneId, bytes: Vec<u8> },
    Resize { pane: PaneId, size: Size },
    Close { pane: PaneId, ends_shell: bool },
    Copy(String),
    Browse(Url),
    Bell,
    Alert { alert: Alert, text: String },
    Quit,
}

pub struct SessionPlan {
    pub key: SandboxKey,
    pub session: String,
    pub resumes: bool,
    pub awake_at: Option<Timestamp>,
    pub screen: Arc<Screen>,
}
