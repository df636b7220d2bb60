//! The tables below `secrets`: where each key comes from, and the one place where it may go.

use hyper::header::{HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use super::{ConfigError, Credential, Environment, Table};
use crate::model::{
    ApiKey, Error, KeyUsage, Result, check_name, did_you_mean, is_loopback, is_subscription_token,
    is_variable_name, web_url,
};

const BEARER: &str = "authorization: Bearer {}";

struct BuiltIn {
    name: &'static str,
    url: &'static str,
    paths: &'static [&'static str],
    /// The variables that may hold the key, each with the header that goes with it.
    sources: &'static [(&'static str, &'static str)],
    env: &'static str,
    /// If the user has set it, the key belongs to that gateway.
    url_env: &'static str,
}

const BUILT_IN: [BuiltIn; 2] = [
    BuiltIn {
        name: "anthropic",
        url: "https://api.anthropic.com",
        paths: &["/v1/messages", "/v1/messages/count_tokens", "/v1/models", "/v1/models/*"],
        sources: &[("ANTHROPIC_API_KEY", "x-api-key: {}"), ("ANTHROPIC_AUTH_TOKEN", BEARER)],
        // Claude Code uses this one without asking.
        env: "ANTHROPIC_AUTH_TOKEN",
        url_env: "ANTHROPIC_BASE_URL",
    },
    BuiltIn {
        name: "openai",
        url: "https://api.openai.com/v1",
        paths: &[
            "/responses",
            "/responses/compact",
            "/chat/completions",
            "/embeddings",
            "/models",
            "/models/*",
        ],
        sources: &[("OPENAI_API_KEY", BEARER)],
        env: "OPENAI_API_KEY",
        url_env: "OPENAI_BASE_URL",
    },
];

#[derive(Clone)]
pub struct Secret {
    pub usage: KeyUsage,
    pub source: Credential,
    /// A mistake in a variable of the user's, which matters only once the key is used.
    problem: Option<String>,
}

#[derive(Clone, Default)]
pub struct Secrets(Vec<Secret>);

impl Secrets {
    pub(super) fn read(mut tables: Table, environment: &Environment) -> Result<Self, ConfigError> {
        let mut names = tables.keys();
        let own = names.clone();
        names.extend(BUILT_IN.iter().map(|it| it.name.to_owned()).filter(|name| !own.contains(name)));
        let read = |name: String| {
            check_name(&name).map_err(|problem| tables.error(&name, problem))?;
            Secret::read(&name, tables.table(&name)?, environment)
        };
        Ok(Self(names.into_iter().map(read).collect::<Result<_, _>>()?))
    }

    pub fn all(&self) -> &[Secret] {
        &self.0
    }

    /// The message does not repeat the name, which may be a key that was pasted in its place.
    pub fn get(&self, name: &str) -> Result<&Secret> {
        self.0.iter().find(|secret| secret.usage.name == name).ok_or_else(|| {
            let advice = did_you_mean(name, self.0.iter().map(|it| it.usage.name.as_str()));
            Error::Invalid(format!("the config has no such secret; {advice}"))
        })
    }
}

impl Secret {
    /// What the table leaves out comes from the built-in one of that name.
    fn read(name: &str, mut table: Table, environment: &Environment) -> Result<Self, ConfigError> {
        let built_in = BUILT_IN.iter().find(|it| it.name == name);
        let own_source = Credential::read(&mut table)?;
        let own_url = table.url("url")?;
        let header = table.text("header")?;
        let paths = table.texts("paths")?;
        let env = variable(&mut table, "env")?;
        let url_env = variable(&mut table, "url_env")?;
        table.finish()?;
        let required = |key| table.error(key, "this key is required");

        let sources = built_in.map_or(&[][..], |it| it.sources);
        let is_used = |(variable, _): &&(&str, &str)| match &own_source {
            Some(Credential::Variable(own)) => own == variable,
            own => own.is_none() && environment.variable(variable).is_some(),
        };
        let usual = sources.iter().find(is_used).or(sources.first());
        let source = own_source.or(usual.map(|(variable, _)| Credential::Variable(variable.to_string())));
        let header = header.as_deref().or(usual.map(|(_, header)| *header)).unwrap_or(BEARER);
        let (header, template) = split_header(header).ok_or_else(|| {
            table.error("header", format!("expected a name and a value, such as \"{BEARER}\""))
        })?;

        let mut problem = None;
        let url = match (own_url, built_in) {
            (Some(url), _) => check_url(url).map_err(|problem| table.error("url", problem))?,
            (None, Some(built_in)) => {
                let vendors = web_url(built_in.url).ok_or_else(|| required("url"))?;
                let gateway = environment.variable(built_in.url_env).map(|text| {
                    web_url(&text).ok_or("expected a URL that starts with https://").and_then(check_url)
                });
                problem =
                    gateway.clone().and_then(Result::err).map(|it| format!("{}: {it}", built_in.url_env));
                gateway.and_then(Result::ok).unwrap_or(vendors)
            }
            (None, None) => return Err(required("url")),
        };
        if paths.iter().flatten().any(|path| !path.starts_with('/')) {
            return Err(table.error("paths", "each must start with /"));
        }
        let usual_paths = built_in.iter().flat_map(|it| it.paths).map(|path| path.to_string());
        let native_env = env.clone().or(usual.map(|(variable, _)| variable.to_string()));
        let usage = KeyUsage {
            name: name.to_owned(),
            url,
            paths: paths.unwrap_or(usual_paths.collect()),
            header,
            template,
            env: env.or(built_in.map(|it| it.env.into())).ok_or_else(|| required("env"))?,
            native_env: native_env.ok_or_else(|| required("env"))?,
            url_env: url_env.or(built_in.map(|it| it.url_env.into())),
        };
        let missing = || table.error("token_env", "this key is required, or else token or token_command");
        Ok(Self { usage, source: source.ok_or_else(missing)?, problem })
    }

    /// The variables that a preset must not pass on beside it.
    pub fn variables(&self) -> Vec<&str> {
        let built_in = BUILT_IN.iter().filter(|it| it.name == self.usage.name);
        let mut names: Vec<_> = built_in.flat_map(|it| it.sources).map(|(variable, _)| *variable).collect();
        names.extend(self.usage.variables().map(String::as_str));
        if let Credential::Variable(name) = &self.source {
            names.push(name);
        }
        names
    }

    pub async fn key(&self, environment: &Environment) -> Result<ApiKey> {
        let fail = |problem: &str| Error::Invalid(format!("the secret {}: {problem}", self.usage.name));
        if let Some(problem) = &self.problem {
            return Err(fail(problem));
        }
        let value = self.source.token(environment).await.map_err(|error| fail(&error.to_string()))?;
        if is_subscription_token(value.expose_secret()) {
            return Err(fail("that is a subscription's login, which sandbar never relays"));
        }
        Ok(ApiKey { value: value.expose_secret().to_owned(), usage: self.usage.clone() })
    }
}

fn variable(table: &mut Table, key: &str) -> Result<Option<String>, ConfigError> {
    match table.text(key)? {
        Some(name) if !is_variable_name(&name) => Err(table.error(key, "expected the name of a variable")),
        name => Ok(name),
    }
}

fn split_header(header: &str) -> Option<(String, String)> {
    let (name, template) = header.split_once(':')?;
    let name = HeaderName::try_from(name.trim()).ok()?;
    let is_valid = template.contains("{}") && HeaderValue::try_from(template).is_ok();
    is_valid.then(|| (name.to_string(), template.trim().to_owned()))
}

fn check_url(url: Url) -> Result<Url, &'static str> {
    if url.scheme() == "http" && !is_loopback(&url) {
        Err("a key goes over http:// only to this machine; use https://")
    } else if url.query().is_some() || url.fragment().is_some() || url.authority().contains('@') {
        Err("expected a URL without a user, a query or a fragment")
    } else {
        Ok(url)
    }
}
