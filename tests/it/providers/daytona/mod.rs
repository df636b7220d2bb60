//! Daytona's two platforms, and the logins that they share.

mod common;
mod interop;
mod logins;
mod v0;
mod v2;
