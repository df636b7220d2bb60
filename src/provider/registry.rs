//! The only place that knows every provider.

use std::sync::Arc;

use super::{Provider, local, pocketenv};
use crate::config::{ConfigError, Credential, Folders, Table};
use crate::net::Http;

/// The first always has an account, under its own name.
pub const KINDS: &[Kind] = &[local::KIND, pocketenv::KIND];

pub struct Kind {
    pub name: &'static str,
    /// Where the vendor's own tools keep a login, the strongest first. Empty if none is needed.
    pub logins: fn() -> Vec<Credential>,
    pub open: fn(Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError>,
}

/// What a provider is built from. It takes its own keys from `settings`.
pub struct Setup<'a> {
    pub settings: &'a mut Table,
    /// Present for every kind that has logins.
    pub credential: Option<Credential>,
    pub folders: &'a Folders,
    pub http: &'a Arc<Http>,
}
