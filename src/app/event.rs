//! What happens to the app.

use ratatui::layout::Rect;

use super::effect::{PaneId, PastedPath};
use super::tabs::saved::SavedWorkspace;
use crate::fleet::{Listing, Ticket};
use crate::model::Result;
use crate::ops::{Draft, Edited, OpId, Target, Update};
use crate::terminal::input::Input;
use crate::terminal::session::Report;

pub enum Event {
    Input(Input),
    Resized(Rect),
    Tick,
    /// Some panes have printed, or some time has passed since.
    Examine,
    Restored(SavedWorkspace),
    /// The command line asked for shells in these.
    Opened(Vec<Target>),
    /// News of the account with this name.
    Listed(String, Ticket, Listing),
    Op(OpId, Update),
    Session(PaneId, Report),
    /// The editor has closed. `None` if nothing was changed.
    Edited(Box<Draft>, Result<Option<Edited>>),
    /// With the file's size, if there is such a file.
    LookedForImage(PastedPath, Option<u64>),
    /// Something went wrong that the user should hear of, and that changes nothing.
    Problem(String),
}
