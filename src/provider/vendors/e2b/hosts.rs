//! Where the control API and each sandbox's ports are.

use url::Url;

use super::wire::Detail;
use crate::config::ConfigError;
use crate::model::{Error, Result, web_url};
use crate::provider::Setup;

const DEFAULT_DOMAIN: &str = "e2b.app";

pub struct Hosts {
    /// One URL for every port of every sandbox, which then needs routing headers.
    gateway: Option<Url>,
    /// For a sandbox that names no domain of its own.
    domain: Option<String>,
    /// The gateway of a self-hosted server with no known domain. Its tokens must not go to the vendor's.
    api: Url,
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
        let domain = setup.settings.text("domain")?.or_else(|| setup.environment.variable("E2B_DOMAIN"));
        let named = domain.as_deref().unwrap_or(DEFAULT_DOMAIN);
        if subdomain_url("api", named).is_none() {
            let problem = format!("expected a domain, such as {DEFAULT_DOMAIN}");
            return Err(match setup.settings.text("domain")? {
                Some(_) => setup.settings.error("domain", problem),
                None => ConfigError(format!("E2B_DOMAIN: {problem}")),
            });
        }
        let api = setup.url("url", "E2B_API_URL", &format!("https://api.{named}"))?;
        let gateway = match setup.environment.variable("E2B_SANDBOX_URL") {
            Some(url) => Some(setup.url("sandbox_url", "E2B_SANDBOX_URL", &url)?),
            None => setup.settings.url("sandbox_url")?,
        };
        let domain = domain.or_else(|| Some(api.domain()?.strip_prefix("api.")?.to_owned()));
        Ok((api.clone(), Self { gateway, domain, api }))
    }

    pub fn route(&self, sandbox: &Detail, port: u16) -> Result<Route> {
        let id = &sandbox.listed.id;
        let own_domain = sandbox.domain.as_ref().filter(|domain| !domain.is_empty());
        if let (None, Some(domain)) = (&self.gateway, own_domain.or(self.domain.as_ref())) {
            let url = subdomain_url(&format!("{port}-{id}"), domain);
            let url = url.ok_or_else(|| Error::Failed("its id and domain make no host name".into()))?;
            return Ok(Route { url, headers: Vec::new() });
        }
        let headers = vec![("e2b-sandbox-id", id.clone()), ("e2b-sandbox-port", port.to_string())];
        Ok(Route { url: self.gateway.as_ref().unwrap_or(&self.api).clone(), headers })
    }
}

fn subdomain_url(label: &str, domain: &str) -> Option<Url> {
    let only =
        |text: &str, marks: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it));
    web_url(&format!("https://{label}.{domain}")).filter(|_| only(label, "-") && only(domain, "-.:"))
}
