//! An account's settings, with those of the vendor's `osb` command behind them.

use url::Url;

use super::client::{Client, Routing};
use crate::config::{ConfigError, Credential, Environment, Token};
use crate::model::web_url;
use crate::net::join_path;
use crate::provider::Setup;
use crate::provider::support::Api;

const KEY_VARIABLE: &str = "OPEN_SANDBOX_API_KEY";
const DOMAIN_VARIABLE: &str = "OPEN_SANDBOX_DOMAIN";
const VENDOR_FILE: &str = ".opensandbox/config.toml";
const DEFAULT_DOMAIN: &str = "localhost:8080";

/// A server may run without a key, so an address alone is a login too.
pub fn logins(environment: &Environment) -> Vec<Credential> {
    let key = Credential::Variable(KEY_VARIABLE.into());
    let is_present = environment.variable(DOMAIN_VARIABLE).is_some();
    let domain = Credential::Keyless { place: DOMAIN_VARIABLE.into(), is_present };
    let file = vendor_file(environment);
    match Credential::in_home(VENDOR_FILE, key_in, environment) {
        Some(with_key) if key_in(&file).is_some() => vec![key, with_key, domain],
        _ => {
            let is_present = text_in(&file, "connection", "domain").is_some();
            vec![key, domain, Credential::Keyless { place: format!("~/{VENDOR_FILE}"), is_present }]
        }
    }
}

pub fn read_account(setup: &mut Setup<'_>) -> Result<Client, ConfigError> {
    let environment = setup.environment;
    let file = vendor_file(environment);
    let vendor =
        |name: &str, key: &str| environment.variable(name).or_else(|| text_in(&file, "connection", key));
    let protocol = vendor("OPEN_SANDBOX_PROTOCOL", "protocol").unwrap_or("http".into());
    let to_url = |domain: &str| {
        if domain.contains("://") { web_url(domain) } else { web_url(&format!("{protocol}://{domain}")) }
    };
    let domain = vendor(DOMAIN_VARIABLE, "domain");
    let vendor_url = to_url(domain.as_deref().unwrap_or(DEFAULT_DOMAIN));
    let url = setup.settings.url("url")?.or(vendor_url.clone()).ok_or_else(|| {
        ConfigError(format!(
            "{DOMAIN_VARIABLE}, or the domain in ~/{VENDOR_FILE}, must be like {DEFAULT_DOMAIN}"
        ))
    })?;
    // Every server has keys of its own, so one that was found for another server is not sent.
    let is_another_server = domain.is_some() && vendor_url.is_none_or(|it| it.origin() != url.origin());
    let names_its_key = setup.settings.keys().iter().any(|key| key.starts_with("token"));
    let credential = setup.credential.take().filter(|credential| match credential {
        Credential::Keyless { .. } => false,
        Credential::Written(_) | Credential::Command(_) => true,
        found => names_its_key || (found.is_present(environment) && !is_another_server),
    });
    let vendor_proxy =
        vendor("OPEN_SANDBOX_USE_SERVER_PROXY", "use_server_proxy").filter(|_| !is_another_server);
    let is_off = |text: String| matches!(text.to_lowercase().as_str(), "0" | "false" | "no" | "off");
    let uses_proxy = setup.settings.boolean("use_server_proxy")?.or(vendor_proxy.map(|it| !is_off(it)));
    let routing = match uses_proxy {
        None => Routing::Automatic,
        Some(false) => Routing::Direct,
        Some(true) => Routing::Proxy,
    };
    let token = credential.map(|credential| Token::new(credential, environment));
    let key_header = Some("open-sandbox-api-key");
    let api = Api { http: setup.http.clone(), base: versioned(&url), token, key_header };
    Ok(Client { api, routing, default_image: text_in(&file, "defaults", "image") })
}

fn versioned(url: &Url) -> Url {
    if url.path().trim_end_matches('/').ends_with("/v1") { url.clone() } else { join_path(url, &["v1"]) }
}

fn vendor_file(environment: &Environment) -> String {
    let Some(home) = environment.home() else { return String::new() };
    std::fs::read_to_string(home.join(VENDOR_FILE)).unwrap_or_default()
}

fn key_in(file: &str) -> Option<String> {
    text_in(file, "connection", "api_key")
}

fn text_in(file: &str, table: &str, key: &str) -> Option<String> {
    match file.parse::<toml::Table>().ok()?.get(table)?.get(key)? {
        toml::Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        other => other.as_bool().map(|flag| flag.to_string()),
    }
}
