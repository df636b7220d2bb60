//! The real binary, in a real terminal, against the local provider and a double of every other one.
#![allow(clippy::unwrap_used)]

mod behaviour;
mod files;
mod providers;
mod support;
