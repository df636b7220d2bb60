//! What the dashboard does to sandboxes. Each feature starts its own operations and follows them to their end.

pub mod accounts;
pub mod commands;
pub mod create;
pub mod editor;
pub mod expiry;
pub mod files;
pub mod hosts;
pub mod image;
pub mod inspect;
pub mod ports;
pub mod snapshots;
pub mod tasks;
pub mod verbs;
pub mod work;
