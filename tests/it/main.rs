//! The real binary, in a real terminal, against the local provider and a double of every other one.
#![allow(clippy::unwrap_used)]

mod behaviour;
mod egress;
mod files;
mod forward;
mod observe;
mod providers;
mod support;
