//! Where the vendor's SDKs and CLI keep a login, and which server each login belongs to.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use crate::config::{Credential, variable};
use crate::model::{Error, web_url};

pub const V0_CLOUD: &str = "https://app.daytona.io/api";
pub const V2_CLOUD: &str = "https://api.daytona.com";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profiles {
    active_profile: String,
    profiles: Vec<Profile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    id: String,
    pub active_organization_id: Option<String>,
    api: ProfileApi,
}

#[derive(Deserialize)]
struct ProfileApi {
    url: String,
    key: Option<String>,
    token: Option<BrowserLogin>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrowserLogin {
    access_token: String,
}

impl Profile {
    fn parse(json: &str) -> Option<Self> {
        let Profiles { active_profile, profiles } = serde_json::from_str(json).ok()?;
        profiles.into_iter().find(|profile| profile.id == active_profile)
    }

    /// The CLI's active profile, if that is where `credential` comes from.
    pub fn behind(credential: &Credential) -> Option<Self> {
        let Credential::File { path, .. } = credential else { return None };
        Self::parse(std::fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}'))
    }

    pub fn url(&self) -> Option<Url> {
        web_url(&self.api.url)
    }
}

fn v0_token(json: &str) -> Option<String> {
    let ProfileApi { key, token, .. } = Profile::parse(json)?.api;
    key.filter(|key| !key.is_empty()).or(token.map(|login| login.access_token))
}

/// A browser login belongs to v0, and a self-hosted server's key to that server.
fn v2_token(json: &str) -> Option<String> {
    let ProfileApi { url, key, .. } = Profile::parse(json)?.api;
    key.filter(|key| !key.is_empty() && is_cloud(&url))
}

fn is_cloud(url: &str) -> bool {
    [V0_CLOUD, V2_CLOUD].iter().any(|cloud| cloud.eq_ignore_ascii_case(url.trim_end_matches('/')))
}

/// A file that holds nothing of use, such as a newer CLI's, is not a login.
fn cli_file(find: fn(&str) -> Option<String>) -> Option<Credential> {
    let usual = || Some(directories::BaseDirs::new()?.config_dir().join("daytona"));
    let path = variable("DAYTONA_CONFIG_DIR").map(PathBuf::from).or_else(usual)?.join("config.json");
    match std::fs::read_to_string(&path) {
        Ok(json) if find(json.trim_start_matches('\u{feff}')).is_none() => None,
        _ => Some(Credential::File { path, find }),
    }
}

/// A sign-in token is of no use without the variable that says what it is for.
fn variables(scope: &str) -> Vec<Credential> {
    let names = ["DAYTONA_API_KEY"].into_iter().chain(variable(scope).map(|_| "DAYTONA_JWT_TOKEN"));
    names.map(|name| Credential::Variable(name.into())).collect()
}

/// The variable that names the v0 server. The newer SDK's comes first.
pub fn v0_url_variable() -> &'static str {
    let names_v2 = variable("DAYTONA_API_URL").is_some_and(|url| url.trim_end_matches('/') == V2_CLOUD);
    if names_v2 || variable("DAYTONA_V0_API_URL").is_some() {
        "DAYTONA_V0_API_URL"
    } else {
        "DAYTONA_API_URL"
    }
}

pub fn v0_logins() -> Vec<Credential> {
    let mut logins = variables("DAYTONA_ORGANIZATION_ID");
    if is_elsewhere("DAYTONA_V2_API_URL") && variable(v0_url_variable()).is_none() {
        logins.clear();
    }
    logins.into_iter().chain(cli_file(v0_token)).collect()
}

pub fn v2_logins() -> Vec<Credential> {
    let mut logins = variables("DAYTONA_PROJECT_ID");
    if is_elsewhere(v0_url_variable()) && variable("DAYTONA_V2_API_URL").is_none() {
        logins.clear();
    }
    logins.into_iter().chain(cli_file(v2_token)).collect()
}

/// A key that comes with the URL of another server must not be tried on the cloud.
fn is_elsewhere(url_variable: &str) -> bool {
    variable(url_variable).is_some_and(|url| !is_cloud(&url))
}

/// As opposed to an API key.
pub fn is_sign_in_token(token: &SecretString) -> bool {
    token.expose_secret().starts_with("eyJ")
}

pub fn explain_rejection(error: Error) -> Error {
    match error {
        Error::Auth(message) => {
            Error::Auth(format!("{message}; a key may open only one of Daytona's platforms"))
        }
        other => other,
    }
}
