//! Tabs, the panes in them, and what those show. [`Workspace`] owns it all.

pub mod attention;
pub mod layout;
mod links;
mod mouse;
mod overview;
mod panes;
pub mod saved;
pub mod scroll;
pub mod search;
pub mod tab_bar;
mod workspace;

pub use mouse::arrow_for;
pub use workspace::{Pane, Tab, Tile, Workspace};
