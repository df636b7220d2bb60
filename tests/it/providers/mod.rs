//! For each provider: its double, the behaviour suite run against that, and its own traps.

pub mod cloudflare;
pub mod daytona;
pub mod deno;
pub mod docker;
pub mod e2b;
mod keys;
mod kubernetes;
pub mod local;
mod opensandbox;
mod over_tls;
pub mod pocketenv;
mod running;
pub mod sealos;
pub mod sprites;
mod together;
mod vercel;
