//! What a provider is called, and what one is built from.

use std::sync::Arc;

use jiff::SignedDuration;
use url::Url;

use crate::config::{ConfigError, Credential, Environment, Folders, Secrets, Table, Token};
use crate::model::{CreateField, web_url};
use crate::net::Http;
use crate::provider::Provider;

pub struct Kind {
    pub name: &'static str,
    /// Where the vendor's own tools keep a login, the strongest first. Empty if there is none to find.
    pub logins: fn(&Environment) -> Vec<Credential>,
    /// Touches no network.
    pub open: fn(Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError>,
    /// What a create takes. Any other field is refused by name.
    pub fields: &'static [CreateField],
}

/// What a provider is built from. It takes its own keys from `settings`.
pub struct Setup<'a> {
    pub account: &'a str,
    pub settings: &'a mut Table,
    /// The account's own, or else the first login that is present, or else the first one.
    pub credential: Option<Credential>,
    pub folders: &'a Folders,
    /// The only source of variables, the home folder and the current folder.
    pub environment: &'a Arc<Environment>,
    pub http: &'a Arc<Http>,
    pub secrets: &'a Arc<Secrets>,
    /// How long the user lets a create or a verb take, if they have said.
    pub wait_limit: Option<SignedDuration>,
}

impl Setup<'_> {
    pub fn token(&self) -> Result<Token, ConfigError> {
        let token = self.credential.clone().map(|credential| Token::new(credential, self.environment));
        token.ok_or_else(|| self.settings.error("token", "this key is required"))
    }

    /// Whether the account names its token, rather than relying on a login that was found.
    pub fn has_own_token(&self) -> bool {
        self.settings.keys().iter().any(|key| matches!(key.as_str(), "token" | "token_env" | "token_command"))
    }

    /// From the account's `key`, or else the vendor's variable, or else `default`.
    pub fn url(&mut self, key: &str, vendor_variable: &str, default: &str) -> Result<Url, ConfigError> {
        let unconfigured =
            || web_url(self.environment.variable(vendor_variable).as_deref().unwrap_or(default));
        let url = self.settings.url(key)?.or_else(unconfigured);
        url.ok_or_else(|| ConfigError(format!("{vendor_variable} must start with https:// or http://")))
    }
}
