//! How the bytes of a shell or a command travel, in the ways that several providers share.

pub mod binary_pty;
mod command;
pub mod command_tunnel;
mod connection;
mod ending;
mod go_signals;
pub mod persistent_shell;
mod size_probe;
pub mod socket_pty;
pub mod spool;
mod tmux;

pub use command::{Command, ExecOutput, Execution};
pub use connection::{Attached, Connection, End, Input, Output, SessionRequest};
pub use ending::{check_still_usable, close_reason, signal_status};
pub use go_signals::go_signal_status;
pub use size_probe::SizeProbe;
pub use tmux::Bookmark;
#[cfg(fuzzing)]
pub use tmux::fuzz_tmux;
