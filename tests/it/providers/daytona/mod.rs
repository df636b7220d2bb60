//! Daytona's two platforms, and the logins that they share.

mod common;
mod interop;
mod logins;
pub mod v0;
pub mod v2;
