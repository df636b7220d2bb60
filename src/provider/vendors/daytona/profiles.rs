//! The profiles of the vendor's 0.x CLI, each a login to one server.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use super::login::is_key_for;
use crate::config::{Credential, Environment};
use crate::provider::support::user_config_folder;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    active_profile: String,
    profiles: Vec<Profile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    id: String,
    pub active_organization_id: Option<String>,
    pub api: ProfileApi,
}

#[derive(Deserialize)]
pub struct ProfileApi {
    pub url: String,
    key: Option<String>,
    token: Option<BrowserLogin>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrowserLogin {
    access_token: String,
    expires_at: Option<String>,
}

pub fn path(environment: &Environment) -> Option<PathBuf> {
    let usual = || Some(user_config_folder(environment)?.join("daytona"));
    Some(environment.variable("DAYTONA_CONFIG_DIR").map(PathBuf::from).or_else(usual)?.join("config.json"))
}

/// The active one comes first. A file of another shape, such as a newer CLI's, has none.
fn parse(json: &str) -> Vec<Profile> {
    let Ok(File { active_profile, mut profiles }) = serde_json::from_str(json) else { return Vec::new() };
    profiles.sort_by_key(|profile| profile.id != active_profile);
    profiles
}

pub fn all(environment: &Environment) -> Vec<Profile> {
    let json = path(environment).and_then(|path| Credential::read_file(&path, environment).ok());
    json.map_or(Vec::new(), |json| parse(&json))
}

/// A key, or else a browser login, which only the older platform takes.
pub fn v0_token(json: &str, server: &Url, _: &Environment) -> Option<String> {
    let profile = Profile::of(json, server)?;
    profile.key().map(String::from).or(profile.api.token.map(|login| login.access_token))
}

pub fn v2_token(json: &str, server: &Url, _: &Environment) -> Option<String> {
    Profile::of(json, server)?.key().map(String::from)
}

impl Profile {
    fn of(json: &str, server: &Url) -> Option<Self> {
        parse(json).into_iter().find(|profile| is_key_for(&profile.api.url, server))
    }

    /// The profile that `credential` comes from, if it comes from one.
    pub fn for_credential(credential: &Credential, environment: &Environment) -> Option<Self> {
        let Credential::ForServer { path, server, .. } = credential else { return None };
        Self::of(&Credential::read_file(path, environment).ok()?, server)
    }

    pub fn key(&self) -> Option<&str> {
        self.api.key.as_deref().filter(|key| !key.is_empty())
    }

    /// Only a browser login has one.
    pub fn expiry(&self) -> Option<Timestamp> {
        self.api.token.as_ref().filter(|_| self.key().is_none())?.expires_at.as_ref()?.parse().ok()
    }
}
