//! The real binary, in a real terminal, against the local provider and a double of every other one.
#![allow(clippy::unwrap_used)]

mod accounts;
mod architecture;
mod behaviour;
mod command_line;
mod dashboard;
mod egress;
mod files;
mod formats;
mod forward;
mod isolation;
mod mount;
mod network;
mod observe;
mod presets;
mod providers;
mod scripting;
mod server;
mod setup;
mod ssh;
mod support;
mod upgrade;
mod work;
