//! The two gateways that a devbox lists, and the URL that httpgate gives any other port.

use std::time::Duration;

use async_trait::async_trait;
use reqwest::Method;

use super::Sealos;
use super::wire::{Devbox, Gateway};
use crate::model::{Endpoint, Error, Result, Sandbox, Service, web_url};
use crate::net::{Http, Request, join_path};
use crate::provider::Endpoints;
use crate::provider::support::wait_until;

const APP_PORT: u16 = 1317;
const CODE_SERVER_PORT: u16 = 1318;
const HEALTH_TIMEOUT: Duration = Duration::from_secs(60);

#[async_trait]
impl Endpoints for Sealos {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Ok(listed(&self.client.info(&sandbox.id).await?))
    }

    async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        let devbox = self.client.info(&sandbox.id).await?;
        match (listed(&devbox).into_iter().find(|it| service.is_served_by(it)), service) {
            (None, Service::Port(port)) => {
                through_httpgate(&devbox, port, self.httpgate_domain.as_deref()).map(Some)
            }
            (listed, _) => Ok(listed),
        }
    }

    /// The image starts code-server, so this only waits for it.
    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        let missing = || Error::Invalid("this server has no code-server gateway".into());
        let endpoint = self.find_endpoint(sandbox, service).await?.ok_or_else(missing)?;
        await_health(&self.client.api.http, &endpoint).await?;
        Ok(endpoint)
    }
}

fn listed(devbox: &Devbox) -> Vec<Endpoint> {
    let present = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let app = devbox.gateway.as_ref().map(|gateway| {
        let token = present(&gateway.token);
        let header = token.map(|token| ("Authorization".into(), format!("Bearer {token}").into()));
        let endpoint = gateway_endpoint(gateway, APP_PORT, "app gateway");
        // The gateway checks nothing. Only the app behind it may ask for the token.
        Endpoint { public: true, headers: header.into_iter().collect(), ..endpoint }
    });
    let code_server = devbox.code_server_gateway.as_ref().map(|gateway| {
        let endpoint = gateway_endpoint(gateway, CODE_SERVER_PORT, Service::CODE_SERVER);
        let password = present(&gateway.password).map(Into::into);
        // Its pages use relative links, which need the final slash.
        let url = endpoint.url.as_ref().map(|url| join_path(url, &[""]));
        Endpoint { url, public: password.is_none(), password, ..endpoint }
    });
    app.into_iter().chain(code_server).collect()
}

fn gateway_endpoint(gateway: &Gateway, usual_port: u16, label: &str) -> Endpoint {
    let port = gateway.port.filter(|&port| port > 0).unwrap_or(usual_port);
    Endpoint { port, label: Some(label.into()), url: web_url(&gateway.url), ..Endpoint::default() }
}

/// A host and any port, from a domain or a URL as people paste them.
pub fn domain(text: &str) -> Option<String> {
    let bare = text.split_once("://").map_or(text, |(_, rest)| rest).trim_start_matches(['*', '.']);
    let authority = bare.split('/').next()?.trim_end_matches('.');
    let url = web_url(&format!("http://{authority}")).filter(|_| !authority.contains(['@', '?', '#']))?;
    url.domain().map(|_| authority.to_lowercase())
}

/// No route tells this URL. It follows from the gateway's, unless the account names the domain.
fn through_httpgate(devbox: &Devbox, port: u16, domain: Option<&str>) -> Result<Endpoint> {
    let gateway = devbox.gateway.as_ref().and_then(|gateway| Some((gateway, web_url(&gateway.url)?)));
    let (gateway, url) = gateway.ok_or_else(|| {
        Error::Invalid("the server gives it no gateway; `sandbar forward` reaches any port".into())
    })?;
    let id = gateway.unique_id.as_deref().filter(|id| !id.is_empty());
    let id = id.or_else(|| url.path().rsplit('/').find(|segment| !segment.is_empty()));
    let id = id.filter(|id| id.chars().all(|it| it.is_ascii_alphanumeric() || it == '-'));
    let id = id.ok_or_else(|| Error::Failed("its gateway has no id that fits in a host name".into()))?;
    let domain = domain.or_else(|| url.authority().split_once("-gateway.").map(|(_, domain)| domain));
    let domain = domain.ok_or_else(|| {
        Error::Invalid("the domain of its ports is unknown; set `httpgate_domain` in the account".into())
    })?;
    let url = web_url(&format!("{}://devbox-{id}-{port}.{domain}", url.scheme()));
    Ok(Endpoint { port, url, public: true, ..Endpoint::default() })
}

/// The gateway is listed whether or not the image runs code-server.
async fn await_health(http: &Http, endpoint: &Endpoint) -> Result<()> {
    let Some(url) = &endpoint.url else { return Ok(()) };
    let request = Request::new(Method::GET, join_path(url, &["healthz"])).timeout(Duration::from_secs(3));
    let probe = || async { Ok(http.send(&request).await.ok().filter(|it| it.status.as_u16() < 400)) };
    wait_until(HEALTH_TIMEOUT, probe).await?.map(drop).ok_or_else(|| {
        Error::Failed(format!("it did not answer in {}s; does the image run it?", HEALTH_TIMEOUT.as_secs()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_is_read_as_people_paste_it() {
        for text in
            ["apps.example.com", ".Apps.example.com.", "*.apps.example.com", "https://apps.example.com/"]
        {
            assert_eq!(domain(text).as_deref(), Some("apps.example.com"), "{text}");
        }
        assert_eq!(domain("example.com:8443").as_deref(), Some("example.com:8443"));
        assert!(["", "a b", "10.0.0.1", "me@example.com"].iter().all(|text| domain(text).is_none()));
    }
}
