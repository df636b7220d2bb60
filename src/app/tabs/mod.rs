//! One dashboard's view of the shared tabs. [`Workspace`] owns it all.

mod mouse;
mod overview;
mod panes;
pub mod scroll;
pub mod search;
mod tab;
pub mod tab_bar;
mod typing;
mod workspace;

pub use mouse::arrow_for;
pub use tab::{Tab, Tile};
pub use workspace::Workspace;
