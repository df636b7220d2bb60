//! Everything between a session's bytes and a pane's cells.

mod appearance;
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
mod prediction;
mod replay_cursor;
mod scanner;
mod screen;
pub mod session;
mod transcript;

pub use appearance::Appearance;
#[cfg(fuzzing)]
pub use fuzz::{fuzz_emulator, fuzz_keys};
pub use history::HistoryLimits;
pub use line::{Glyph, Line};
pub use modes::{Modes, MouseTracking};
pub use pen::{Hyperlink, Pen, Underline};
pub use screen::Screen;
pub use transcript::{Place, Transcript};
