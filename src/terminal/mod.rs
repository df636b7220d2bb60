//! Everything between a session's bytes and a pane's cells.

mod block;
mod cluster;
mod csi;
mod echo_tracker;
pub mod emulator;
#[cfg(fuzzing)]
mod fuzz;
mod history;
pub mod input;
mod input_queue;
mod line;
pub mod link;
mod modes;
pub mod outer;
mod pen;
mod replay_cursor;
mod scanner;
mod screen;
pub mod session;
mod transcript;

#[cfg(fuzzing)]
pub use fuzz::fuzz;
pub use history::HistoryLimits;
pub use line::{Glyph, Line};
pub use modes::{Modes, MouseTracking};
pub use pen::{Hyperlink, Pen};
pub use screen::Screen;
pub use transcript::{Place, Transcript};
