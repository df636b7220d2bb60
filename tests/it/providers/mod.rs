//! For each provider: its double, the behaviour suite run against that, and its own traps.

mod local;
pub mod pocketenv;
