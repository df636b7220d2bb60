//! Deno's two kinds of host: the console, which lists, and one in each region for everything else.

use std::sync::Arc;

use reqwest::header::LINK;
use reqwest::{Method, StatusCode};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use url::Url;

use crate::config::{ConfigError, Token};
use crate::model::{Error, Result, clean, web_url};
use crate::net::{Http, Request, Response, join_path};
use crate::provider::Setup;

const CONSOLE: &str = "https://console.deno.com/";
const REGIONAL_DOMAIN: &str = "sandbox-api.deno.net";
const ORGANIZATION_TOKEN_PREFIX: &str = "ddo_";

pub struct Client {
    pub http: Arc<Http>,
    token: Token,
    organization: Option<String>,
    console: Url,
    regions: Regions,
}

enum Regions {
    Subdomains(String),
    SingleUrl(Url),
}

impl Client {
    pub fn open(setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let console = setup.url("url", "DENO_DEPLOY_ENDPOINT", CONSOLE)?;
        let single = setup.url("sandbox_url", "DENO_SANDBOX_ENDPOINT", console.as_str())?;
        // A token for some other console must not reach Deno's own regions.
        let regions = match setup.environment.variable("DENO_SANDBOX_BASE_DOMAIN") {
            Some(domain) if single == console => Regions::Subdomains(domain),
            None if single.as_str() == CONSOLE => Regions::Subdomains(REGIONAL_DOMAIN.into()),
            _ => Regions::SingleUrl(single),
        };
        let organization =
            setup.settings.text("org")?.or_else(|| setup.environment.variable("DENO_DEPLOY_ORG"));
        Ok(Self { http: setup.http.clone(), token: setup.token()?, organization, console, regions })
    }

    async fn request(&self, method: Method, base: &Url, path: &[&str]) -> Result<Request> {
        let token = self.token.get().await?;
        let is_personal = !token.expose_secret().starts_with(ORGANIZATION_TOKEN_PREFIX);
        let request = Request { bearer: Some(token), ..Request::new(method, join_path(base, path)) };
        match &self.organization {
            Some(organization) => request.header("x-deno-org", organization),
            None if is_personal => Err(Error::Auth(format!(
                "the token from {} is not an organization's, so it needs `org` or DENO_DEPLOY_ORG",
                self.token.describe_source()
            ))),
            None => Ok(request),
        }
    }

    pub async fn regional_request(&self, method: Method, region: &str, path: &[&str]) -> Result<Request> {
        let base = match &self.regions {
            Regions::SingleUrl(url) => url.clone(),
            Regions::Subdomains(domain) => web_url(&format!("https://{region}.{domain}"))
                .ok_or_else(|| Error::Invalid("DENO_SANDBOX_BASE_DOMAIN is not a domain".into()))?,
        };
        self.request(method, &base, &[&["api", "v3"], path].concat()).await
    }

    pub async fn sandbox_request(&self, method: Method, id: &str, path: &[&str]) -> Result<Request> {
        self.regional_request(method, region_of(id)?, &[&["sandbox", id], path].concat()).await
    }

    /// One page of a console list, and the cursor of the next.
    pub async fn page<T: DeserializeOwned>(
        &self,
        list: &str,
        cursor: Option<&str>,
    ) -> Result<(Vec<T>, Option<String>)> {
        let request = self.request(Method::GET, &self.console, &["api", "v2", list]).await?;
        let request = request.optional_query("cursor", cursor);
        let response = self.send(&request).await?;
        Ok((response.json()?, next_cursor(&response, &request.url)))
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        let response = self.http.send(request).await?;
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response)) }
    }

    pub fn parse_error(&self, response: Response) -> Error {
        let body = response.json::<serde_json::Value>().unwrap_or_default();
        let trace = response.headers.get("x-deno-trace-id").and_then(|id| id.to_str().ok()).map(clean);
        if body["code"] == "INVALID_TOKEN" || response.status == StatusCode::UNAUTHORIZED {
            return self.token.reject();
        }
        if body["code"] == "DEPLOYMENT_NOT_FOUND" {
            return not_routed();
        }
        let mut error = response.into_error();
        if let (Error::Failed(message) | Error::Unreachable(message), Some(trace)) = (&mut error, trace) {
            message.push_str(&format!(" (trace {trace})"));
        }
        error
    }
}

/// A region says this of a sandbox that is gone, and also of one that is very new.
pub fn not_routed() -> Error {
    Error::Unreachable("its region cannot find it yet".into())
}

/// The region becomes part of a host name, and the id the name of a file, so both are checked.
pub fn region_of(id: &str) -> Result<&str> {
    let is_plain = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    match id.strip_prefix("sbx_").and_then(|rest| rest.split_once('_')) {
        Some((region, serial)) if is_plain(region) && is_plain(serial) => Ok(region),
        _ => Err(Error::Failed(format!("the id `{}` names no region", clean(id)))),
    }
}

/// Only the cursor is taken from the link, so that no answer can send the token elsewhere.
fn next_cursor(response: &Response, asked: &Url) -> Option<String> {
    let headers = response.headers.get_all(LINK).into_iter().filter_map(|header| header.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next"))?;
    asked.join(target).ok()?.query_pairs().find(|(name, _)| name == "cursor").map(|(_, cursor)| cursor.into())
}
