//! What stands behind the local provider: a daemon on this machine, and an init inside each sandbox.
//!
//! ```text
//! sandbar ── WebSocket on a private Unix socket ── daemon ── socket pair ── init ── shells
//! ```

mod client;
pub mod connect;
pub mod daemon;
pub mod health;
pub mod init;
mod installs;
mod log;
mod orders;
mod pipe;
pub mod protocol;
pub mod snapshots;
mod store;
mod toolchains;

pub use client::Client;
pub use installs::{INSTALL_FOLDER, InstallCache};
pub use log::Log;
pub use pipe::Pipe;
pub use store::{Record, Store, Unreadable};
pub use toolchains::Toolchains;

use crate::ipc::Service;

/// The hidden subcommands under which the binary plays these parts.
pub const DAEMON_COMMAND: &str = "__daemon";
pub const INIT_COMMAND: &str = "__init";
pub const CONNECT_COMMAND: &str = "__connect";

pub const DAEMON: Service = Service {
    name: "daemon",
    command: DAEMON_COMMAND,
    killing: "ends it and its shells, keeping their files",
};
