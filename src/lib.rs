//! One terminal dashboard for your sandboxes on every provider, with live shells in tabs.
//!
//! The command line is the interface. The library offers its entry point and nothing else.

// A fuzzer needs the emulator alone, and builds far sooner without the rest.
#![cfg_attr(fuzzing, allow(unused))]

mod app;
mod cli;
mod client;
mod config;
mod fleet;
mod git;
mod ipc;
mod local;
mod model;
mod mount;
mod net;
mod ops;
mod provider;
mod server;
mod session;
mod terminal;
mod ui;

#[cfg(not(fuzzing))]
pub use cli::main;
#[cfg(fuzzing)]
pub use terminal::fuzz;
