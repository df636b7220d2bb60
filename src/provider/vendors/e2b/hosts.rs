//! Where the control API and each sandbox's ports are.

use url::Url;

use super::wire::Detail;
use crate::config::{ConfigError, variable};
use crate::model::{Error, Result, web_url};
use crate::provider::Setup;

const DEFAULT_DOMAIN: &str = "e2b.app";

pub struct Hosts {
    /// One URL for every port of every sandbox, which then needs routing headers.
    gateway: Option<Url>,
    /// For a sandbox that names no domain of its own.
    fallback: Fallback,
}

enum Fallback {
    Domain(String),
    /// A server of the user's own with no known domain. Its tokens must not go to the vendor's.
    Gateway(Url),
}

/// The way to one port of one sandbox.
#[derive(Clone)]
pub struct Route {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
}

impl Hosts {
    /// Also returns the control API's URL.
    pub fn read(setup: &mut Setup<'_>) -> Result<(Url, Self), ConfigError> {
        let domain = setup.settings.text("domain")?.or_else(|| variable("E2B_DOMAIN"));
        let named = domain.as_deref().unwrap_or(DEFAULT_DOMAIN);
        if below("api", named).is_none() {
            let problem = format!("expected a domain, such as {DEFAULT_DOMAIN}");
            return Err(match setup.settings.text("domain")? {
                Some(_) => setup.settings.error("domain", problem),
                None => ConfigError(format!("E2B_DOMAIN: {problem}")),
            });
        }
        let api = setup.url("url", "E2B_API_URL", &format!("https://api.{named}"))?;
        let gateway = match variable("E2B_SANDBOX_URL") {
            Some(url) => Some(setup.url("sandbox_url", "E2B_SANDBOX_URL", &url)?),
            None => setup.settings.url("sandbox_url")?,
        };
        let domain = domain.or_else(|| Some(api.domain()?.strip_prefix("api.")?.to_owned()));
        let fallback = domain.map_or_else(|| Fallback::Gateway(api.clone()), Fallback::Domain);
        Ok((api, Self { gateway, fallback }))
    }

    pub fn route(&self, sandbox: &Detail, port: u16) -> Result<Route> {
        let id = &sandbox.listed.id;
        let own_domain = sandbox.domain.as_ref().filter(|domain| !domain.is_empty());
        match (&self.gateway, own_domain, &self.fallback) {
            (Some(url), ..) | (None, None, Fallback::Gateway(url)) => Ok(Route {
                url: url.clone(),
                headers: vec![("e2b-sandbox-id", id.clone()), ("e2b-sandbox-port", port.to_string())],
            }),
            (None, Some(domain), _) | (None, None, Fallback::Domain(domain)) => {
                let url = below(&format!("{port}-{id}"), domain);
                let url = url.ok_or_else(|| Error::Failed("its id and domain make no host name".into()))?;
                Ok(Route { url, headers: Vec::new() })
            }
        }
    }
}

fn below(label: &str, domain: &str) -> Option<Url> {
    let only =
        |text: &str, marks: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it));
    web_url(&format!("https://{label}.{domain}")).filter(|_| only(label, "-") && only(domain, "-.:"))
}
