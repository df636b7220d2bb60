//! One terminal dashboard for your sandboxes on every provider, with live shells in tabs.
//!
//! The command line is the interface. The library offers its entry point and nothing else.

// A fuzzer needs the parsers alone, and builds far sooner without the rest.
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
pub use {
    config::fuzz_env_file,
    git::patch::fuzz_patch,
    local::daemon::{fuzz_mask, fuzz_replay},
    provider::fuzz_tmux,
    terminal::{fuzz_emulator, fuzz_keys},
};
