//! What happens to a dashboard.

use std::rc::Rc;

use ratatui::layout::Rect;

use super::effect::PastedPath;
use crate::model::{NamedSandbox, Result};
use crate::ops::{Draft, Edited, OpId, Update};
use crate::session::inventory::Row;
use crate::session::{Focus, Notice, PaneId};
use crate::terminal::input::Input;

pub enum Event {
    /// The first, with the sandboxes in which the command line asked for shells.
    Attached(Vec<NamedSandbox>),
    /// Follows that, for a client that had a dashboard on an earlier server.
    Returned(Focus),
    /// Its terminal is gone for good. Its copies, creates and other changes go on.
    Detached,
    /// Whether its user cannot see it: it is suspended, an editor is open, or the terminal has stalled.
    Away(bool),
    Input(Input),
    Resized(Rect),
    /// Time has passed, or the sessions have changed.
    Tick,
    Op(OpId, Update),
    Notice(Notice),
    Expiring(Rc<Row>),
    Bell(PaneId),
    /// A pane's program has copied this.
    Clipboard(PaneId, String),
    /// The editor has closed. `None` if nothing was changed.
    Edited(Box<Draft>, Result<Option<Edited>>),
    /// With the file's size, if there is such a file.
    LookedForImage(PastedPath, Option<u64>),
}
