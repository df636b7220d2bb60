//! What the app wants done, as plain data.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use url::Url;

use crate::config::Alert;
use crate::fleet::Ticket;
use crate::model::{SandboxKey, Size};
use crate::ops::{Draft, Op, OpId};
use crate::terminal::Screen;

pub type PaneId = u64;

pub enum Effect {
    Start(OpId, Box<Op>),
    Cancel(OpId),
    /// Starts polling an account that has been added.
    Poll(String),
    /// Lists an account again at once.
    Refresh(String, Ticket),
    Connect(PaneId, SessionPlan),
    Send(PaneId, Vec<u8>),
    Resize(PaneId, Size),
    Close {
        pane: PaneId,
        ends_shell: bool,
    },
    /// Lends the terminal to the user's editor.
    Edit(Box<Draft>),
    /// Answered before the next key, so that nothing typed can overtake the paste.
    LookForImage(PastedPath),
    Copy(String),
    Browse(Url),
    Bell,
    Alert(Alert, String),
    Quit,
}

pub struct SessionPlan {
    pub key: SandboxKey,
    pub session: String,
    pub resumes: bool,
    pub awake_at: Option<Timestamp>,
    pub screen: Arc<Screen>,
}

/// A paste that looks like the path of an image on this machine.
#[derive(Clone)]
pub struct PastedPath {
    pub pane: PaneId,
    pub text: String,
    pub file: PathBuf,
}
