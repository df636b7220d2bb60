//! The only place that knows every provider.

use super::{Kind, vendors};

/// The first always has an account, under its own name.
#[rustfmt::skip]
pub const KINDS: &[Kind] = &[
    vendors::local::KIND,
    vendors::docker::KIND,
    vendors::opensandbox::KIND,
    vendors::pocketenv::KIND,
    vendors::cloudflare::KIND,
    vendors::e2b::KIND,
    vendors::daytona::v0::KIND,
    vendors::daytona::v2::KIND,
    vendors::sealos::KIND,
    vendors::sprites::KIND,
    vendors::vercel::KIND,
    vendors::deno::KIND,
];
