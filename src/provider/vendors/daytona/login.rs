//! Which of the logins that the vendor's SDKs and CLI use goes to which server.

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::profiles::{self, Profile};
use crate::config::{ConfigError, Credential, Environment, Token};
use crate::model::{Error, web_url};
use crate::provider::Setup;
use crate::provider::support::{Api, claims, is_same_server};

const V0_CLOUD: &str = "https://app.daytona.io/api";
const V2_CLOUD: &str = "https://api.daytona.com";

#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    V0,
    V2,
}

impl Platform {
    pub fn logins(self, environment: &Environment) -> Vec<Credential> {
        let server = web_url(&self.named_server(environment).unwrap_or(self.cloud().into()));
        let mut logins = self.variables(environment);
        // A URL that is no URL is reported when the account is opened.
        logins.retain(|login| server.as_ref().is_none_or(|server| self.may_send(login, server, environment)));
        logins.extend(self.active_profile(environment));
        logins
    }

    /// The account's server, and a token that is meant for it.
    pub fn resolve(self, setup: &mut Setup<'_>) -> Result<(Url, Token), ConfigError> {
        let environment = setup.environment;
        let found = setup.credential.clone();
        let server = match &found {
            Some(Credential::ForServer { server, .. }) => {
                setup.settings.url("url")?.unwrap_or(server.clone())
            }
            _ => setup.url("url", self.url_variable(environment), self.cloud())?,
        };
        if setup.has_own_token() {
            return Ok((server, setup.token()?));
        }
        let mut variables = self.variables(environment).into_iter();
        let variable =
            variables.find(|it| it.is_present(environment) && self.may_send(it, &server, environment));
        let absent = found.filter(|it| matches!(it, Credential::Variable(_)) && !it.is_present(environment));
        let credential = variable.or(absent).or_else(|| self.saved_for(server.clone(), environment));
        let credential = credential.ok_or_else(|| setup.settings.error("token", "this key is required"))?;
        Ok((server, Token::new(credential, environment)))
    }

    fn cloud(self) -> &'static str {
        if self == Self::V0 { V0_CLOUD } else { V2_CLOUD }
    }

    /// The newer SDK's variable comes first, and the oldest last.
    fn url_variable(self, environment: &Environment) -> &'static str {
        if self == Self::V2 {
            return "DAYTONA_V2_API_URL";
        }
        let names = ["DAYTONA_V0_API_URL", "DAYTONA_API_URL", "DAYTONA_SERVER_URL"];
        let names_v0 =
            |name: &&str| environment.variable(name).is_some_and(|url| url.trim_end_matches('/') != V2_CLOUD);
        names.into_iter().find(names_v0).unwrap_or(names[0])
    }

    fn named_server(self, environment: &Environment) -> Option<String> {
        environment.variable(self.url_variable(environment))
    }

    /// A sign-in token is of no use without the variable that says what it is for.
    fn variables(self, environment: &Environment) -> Vec<Credential> {
        let scope = if self == Self::V0 { "DAYTONA_ORGANIZATION_ID" } else { "DAYTONA_PROJECT_ID" };
        let names =
            ["DAYTONA_API_KEY"].into_iter().chain(environment.variable(scope).map(|_| "DAYTONA_JWT_TOKEN"));
        names.map(|name| Credential::Variable(name.into())).collect()
    }

    /// A key in a variable is for the server that another variable names, or else for that of a profile with
    /// the same key. With neither, nothing says where it belongs.
    fn may_send(self, login: &Credential, server: &Url, environment: &Environment) -> bool {
        let other = if self == Self::V0 { Self::V2 } else { Self::V0 };
        let key = if let Credential::Variable(name) = login { environment.variable(name) } else { None };
        let saved =
            || profiles::all(environment).into_iter().find(|it| key.is_some() && it.key() == key.as_deref());
        let home = self
            .named_server(environment)
            .or(other.named_server(environment))
            .or_else(|| Some(saved()?.api.url));
        home.is_none_or(|home| is_key_for(&home, server))
    }

    /// A file without a usable profile gives no login. A missing file is still listed as a place that was searched.
    fn active_profile(self, environment: &Environment) -> Option<Credential> {
        let path = profiles::path(environment)?;
        let Ok(json) = Credential::read_file(&path, environment) else {
            return self.saved_for(web_url(self.cloud())?, environment);
        };
        let active = profiles::all(environment).into_iter().next()?;
        let server = match self {
            Self::V0 if !is_cloud(&active.api.url) => web_url(&active.api.url)?,
            _ => web_url(self.cloud()).filter(|_| is_cloud(&active.api.url))?,
        };
        self.finder()(&json, &server, environment)?;
        self.saved_for(server, environment)
    }

    fn saved_for(self, server: Url, environment: &Environment) -> Option<Credential> {
        Some(Credential::ForServer { path: profiles::path(environment)?, server, find: self.finder() })
    }

    fn finder(self) -> fn(&str, &Url, &Environment) -> Option<String> {
        if self == Self::V0 { profiles::v0_token } else { profiles::v2_token }
    }
}

/// Whether a key that belongs to `home` may go to `server`. The cloud's two platforms share their keys.
pub fn is_key_for(home: &str, server: &Url) -> bool {
    is_same_server(home, server) || (is_cloud(home) && is_cloud(server.as_str()))
}

fn is_cloud(url: &str) -> bool {
    web_url(url).is_some_and(|url| [V0_CLOUD, V2_CLOUD].iter().any(|cloud| is_same_server(cloud, &url)))
}

/// As opposed to an API key.
pub fn is_sign_in_token(token: &SecretString) -> bool {
    token.expose_secret().starts_with("eyJ")
}

pub fn explain_rejection(error: Error, api: &Api) -> Error {
    let Error::Auth(message) = error else { return error };
    match api.token.as_ref().and_then(expiry) {
        Some(at) if at < Timestamp::now() => Error::Auth(format!(
            "{message}; that login expired at {at:.0}, and `daytona login` makes a new one"
        )),
        _ => Error::Auth(format!("{message}; a key may open only one of Daytona's platforms")),
    }
}

fn expiry(Token { source, environment, .. }: &Token) -> Option<Timestamp> {
    let Credential::Variable(name) = source else {
        return Profile::for_credential(source, environment)?.expiry();
    };
    Timestamp::from_second(claims(&environment.variable(name)?.into())["exp"].as_i64()?).ok()
}
