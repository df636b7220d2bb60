//! What the sessions want done, as plain data.

use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::inventory::Row;
use super::{Notice, PaneId};
use crate::fleet::Ticket;
use crate::model::{SandboxKey, Size};
use crate::ops::{Op, OpId};
use crate::terminal::Screen;

pub enum Effect {
    Start(OpId, Box<Op>),
    /// Lists an account again at once.
    Refresh(String, Ticket),
    /// Reads the records of work again.
    LoadWork,
    Connect(PaneId, SessionPlan),
    Send(PaneId, Vec<u8>),
    Resize(PaneId, Size),
    /// Leaves the shell running.
    Disconnect(PaneId),
    /// With the pane's sandbox and session.
    EndShell(PaneId, SandboxKey, String),
    Alert(Alert),
    /// For the status line of every dashboard.
    Notice(Notice),
    /// Every dashboard warns of this sandbox's deadline, with its own keys.
    Expiring(Rc<Row>),
    /// For the dashboards that show the pane.
    Bell(PaneId),
    Clipboard(PaneId, String),
}

pub struct SessionPlan {
    pub key: SandboxKey,
    pub session: String,
    pub resumes: bool,
    pub awake_at: Option<Timestamp>,
    pub screen: Arc<Screen>,
    pub opening: Opening,
}

/// What is typed if the connection gets a new shell.
#[derive(Clone)]
pub enum Opening {
    /// The preset's launch, if no pane has had it yet.
    Launch,
    /// The preset's resume command.
    Resume,
    Line {
        text: String,
        is_launch: bool,
    },
}

/// For a user who is looking elsewhere.
#[derive(Clone, PartialEq)]
pub struct Alert {
    /// `None` if it is about an operation.
    pub pane: Option<PaneId>,
    /// The pane's sandbox, as `ACCOUNT/NAME`.
    pub reference: String,
    /// A word that scripts rely on.
    pub state: &'static str,
    pub message: String,
}
