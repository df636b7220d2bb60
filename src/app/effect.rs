//! What a dashboard wants done, as plain data.

use std::path::PathBuf;

use url::Url;

use crate::ops::{Draft, Op, OpId};
use crate::session::PaneId;

pub enum Effect {
    Start(OpId, Box<Op>),
    Cancel(OpId),
    /// Lends the terminal to the user's editor.
    Edit(Box<Draft>),
    /// Answered before the next key, so that nothing typed can overtake the paste.
    LookForImage(PastedPath),
    Copy(String),
    Browse(Url),
    Bell,
    Suspend,
    Quit,
}

/// A paste that looks like the path of an image on this machine.
#[derive(Clone)]
pub struct PastedPath {
    pub pane: PaneId,
    pub text: String,
    pub file: PathBuf,
}
