//! One folder for each vendor.

pub mod cloudflare;
pub mod daytona;
pub mod deno;
pub mod docker;
pub mod e2b;
pub mod kubernetes;
pub mod local;
pub mod opensandbox;
pub mod pocketenv;
pub mod sealos;
pub mod sprites;
pub mod vercel;
