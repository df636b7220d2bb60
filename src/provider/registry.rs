//! The only place that knows every provider.

use super::{Kind, vendors};
use crate::config::{Config, Environment};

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
    vendors::kubernetes::KIND,
];

/// Accounts that are never added unasked, each as its provider and its settings.
pub fn suggested_accounts(config: &Config, environment: &Environment) -> Vec<(&'static str, String)> {
    let contexts = vendors::kubernetes::unused_contexts(config, environment);
    contexts.into_iter().map(|settings| (vendors::kubernetes::KIND.name, settings)).collect()
}
