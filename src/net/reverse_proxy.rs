//! Requests to an endpoint, made for a browser on this machine that lacks the endpoint's secrets.

use std::time::Duration;

use hyper::body::{Body as _, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode, Uri};
use reqwest::Body;
use url::{Position, Url};

use super::relay::{Reply, drop_hop_by_hop};
use super::{Http, Request};
use crate::model::{Endpoint, Error, Result};

const PROBE_TIMEOUT: Duration = Duration::from_secs(8);

/// The origin that a request was sent to, if it is not another site's doing.
///
/// Any page can send requests to loopback, and by rebinding its own name it can read the answers too.
pub fn own_origin(headers: &HeaderMap) -> Result<String, &'static str> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_loopback = |host: &&str| {
        let name = host.parse::<Authority>().map(|authority| authority.host().to_lowercase());
        !host.contains('@') && name.is_ok_and(|name| name == "127.0.0.1" || name == "localhost")
    };
    let host = text("host").filter(is_loopback).ok_or("the Host is neither 127.0.0.1 nor localhost")?;
    let origin = format!("http://{host}");
    // Images and scripts are fetched without an Origin.
    let is_embedded = matches!(text("sec-fetch-site"), Some("cross-site" | "same-site"))
        && text("sec-fetch-dest") != Some("document");
    if is_embedded || text("origin").is_some_and(|from| !from.eq_ignore_ascii_case(&origin)) {
        return Err("the request comes from another site");
    }
    Ok(origin)
}

impl Http {
    /// `origin` is where the browser believes the endpoint to be.
    pub async fn pass_on(
        &self,
        request: hyper::Request<Incoming>,
        origin: &str,
        endpoint: &Endpoint,
    ) -> Result<Reply> {
        let (mut parts, body) = request.into_parts();
        let mut outgoing = request_to(endpoint, parts.method)?;
        let base = outgoing.url.clone();
        outgoing.url = upstream_url(&base, &parts.uri)?;
        drop_hop_by_hop(&mut parts.headers);
        parts.headers.remove(header::HOST);
        parts.headers.remove(header::REFERER);
        // Servers compare it with their Host before they accept a WebSocket.
        rewrite(&mut parts.headers, header::ORIGIN, |_| Some(base.origin().ascii_serialization()));
        parts.headers.extend(std::mem::take(&mut outgoing.headers));
        outgoing.headers = parts.headers;

        let mut response = self.relay(&outgoing, body).await?;
        rewrite(response.headers_mut(), header::LOCATION, |location| {
            let location = unprefixed(location, endpoint.redirect_prefix.as_deref());
            Some(format!("{origin}{}", local_target(&base, &outgoing.url.join(location).ok()?)?))
        });
        rewrite(response.headers_mut(), header::SET_COOKIE, |cookie| Some(local_cookie(&base, cookie)));
        Ok(Reply::passing_on(response).await)
    }

    /// Both bodies stream, for as long as they take.
    pub async fn relay(&self, request: &Request, body: Incoming) -> Result<hyper::Response<Body>> {
        let builder = request.build_without_body(self.client(request, true).await?);
        let builder = if body.is_end_stream() { builder } else { builder.body(Body::wrap(body)) };
        Ok(builder.send().await.map_err(|error| request.failure(&error, self))?.into())
    }

    /// Loads the roots, which the first relayed request would otherwise wait for.
    pub async fn prepare_relay(&self, to: &Url) {
        let _ = self.client(&Request::new(Method::GET, to.clone()), true).await;
    }

    /// The status with which an endpoint answers a request for its front page.
    pub async fn probe(&self, endpoint: &Endpoint) -> Result<StatusCode> {
        match self.status_for(Method::HEAD, endpoint).await? {
            // That may be a gateway's own answer, which says nothing of what is behind it.
            StatusCode::METHOD_NOT_ALLOWED => self.status_for(Method::GET, endpoint).await,
            status => Ok(status),
        }
    }

    async fn status_for(&self, method: Method, endpoint: &Endpoint) -> Result<StatusCode> {
        let request = Request { repeatable: true, ..request_to(endpoint, method)? }.timeout(PROBE_TIMEOUT);
        let sent = request.build(self.client(&request, true).await?).timeout(request.timeout).send().await;
        Ok(sent.map_err(|error| request.failure(&error, self))?.status())
    }
}

fn request_to(endpoint: &Endpoint, method: Method) -> Result<Request> {
    let url = endpoint.url.clone();
    let url = url.ok_or_else(|| Error::Invalid(format!("port {} has no URL", endpoint.port)))?;
    let mut headers = endpoint.headers.iter();
    headers.try_fold(Request::new(method, url), |request, (name, value)| request.secret_header(name, value))
}

fn rewrite(headers: &mut HeaderMap, name: header::HeaderName, change: impl Fn(&str) -> Option<String>) {
    let header::Entry::Occupied(mut entry) = headers.entry(name) else { return };
    for value in entry.iter_mut() {
        if let Some(Ok(changed)) = value.to_str().ok().and_then(&change).map(HeaderValue::try_from) {
            *value = changed;
        }
    }
}

fn prefix(base: &Url) -> &str {
    base.path().trim_end_matches('/')
}

/// What is left of a path once the endpoint's own is taken off its front.
fn below<'a>(base: &Url, path: &'a str) -> Option<&'a str> {
    match path.strip_prefix(prefix(base))? {
        "" => Some("/"),
        rest => rest.starts_with('/').then_some(rest),
    }
}

/// The endpoint's own path goes in front, and its query, which may be a signature, behind.
pub fn upstream_url(base: &Url, target: &Uri) -> Result<Url> {
    // Above the endpoint's path may lie the provider's API, which the same key opens.
    let escapes = [("%25", "%"), ("%2e", "."), ("%2f", "/"), ("%5c", "/"), ("\\", "/")];
    let plain = escapes.iter().fold(target.path().to_lowercase(), |path, (from, to)| path.replace(from, to));
    if !plain.starts_with('/')
        || plain.split('/').any(|segment| segment == ".." || segment.starts_with("..;"))
    {
        return Err(Error::Invalid("that path leads out of the endpoint".into()));
    }
    let mut url = base.clone();
    url.set_path(&format!("{}{}", prefix(base), target.path()));
    let query = target.query().into_iter().chain(base.query()).collect::<Vec<_>>().join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    Ok(url)
}

/// A redirect as the app wrote it, before a gateway put `prefix`, and perhaps more, in front.
fn unprefixed<'a>(location: &'a str, prefix: Option<&str>) -> &'a str {
    match prefix.and_then(|prefix| location.split_once(prefix)) {
        Some((front, rest)) if !front.contains([':', '?', '#']) && rest.starts_with('/') => rest,
        _ => location,
    }
}

/// The reverse of [`upstream_url`], for a URL that is within the endpoint.
fn local_target(base: &Url, url: &Url) -> Option<String> {
    // Behind a gateway that ends TLS, a server believes that it speaks plain HTTP.
    if (url.host(), url.port()) != (base.host(), base.port()) {
        return None;
    }
    // A server that knows nothing of the prefix leaves it out.
    let path = below(base, url.path()).unwrap_or(url.path());
    let is_own = |pair: &&str| !base.query().unwrap_or_default().split('&').any(|added| added == *pair);
    let query = url.query().unwrap_or_default().split('&').filter(is_own).collect::<Vec<_>>().join("&");
    Some(format!("{path}{}{query}{}", if query.is_empty() { "" } else { "?" }, &url[Position::AfterQuery..]))
}

/// A browser drops a cookie that names another host, and keeps back one that names another path.
fn local_cookie(base: &Url, cookie: &str) -> String {
    let mut parts = cookie.split(';').map(str::trim);
    let pair = parts.next().map(String::from);
    let attributes = parts.filter_map(|attribute| match attribute.split_once('=') {
        Some((name, _)) if name.eq_ignore_ascii_case("domain") => None,
        Some((name, path)) if name.eq_ignore_ascii_case("path") => {
            Some(format!("{name}={}", below(base, path).unwrap_or(path)))
        }
        _ => Some(attribute.to_owned()),
    });
    pair.into_iter().chain(attributes).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base() -> Url {
        "https://gateway.test/box/proxy/8080?sig=s3".parse().unwrap()
    }

    #[test]
    fn a_request_stays_below_the_endpoint() {
        let upstream = |target: &str| upstream_url(&base(), &target.parse().unwrap()).map(String::from).ok();
        assert_eq!(upstream("/").unwrap(), "https://gateway.test/box/proxy/8080/?sig=s3");
        assert_eq!(upstream("//a%20b?x=1").unwrap(), "https://gateway.test/box/proxy/8080//a%20b?x=1&sig=s3");
        for target in [
            "/../other",
            "/a/%2E%2e/%2e./b",
            "/..%2Fother",
            "/..%5cother",
            "/..;/other",
            "/%252e./other",
            "*",
        ] {
            assert_eq!(upstream(target), None, "{target}");
        }
    }

    #[test]
    fn redirects_and_cookies_lead_back_to_this_machine() {
        let local_target = |location| local_target(&base(), &base().join(location).unwrap());
        assert_eq!(local_target("/box/proxy/8080/login?to=a&sig=s3#top").unwrap(), "/login?to=a#top");
        assert_eq!(local_target("http://gateway.test/box/proxy/8080").unwrap(), "/");
        assert_eq!(local_target("/login").unwrap(), "/login");
        assert_eq!(local_target("https://elsewhere.test/login"), None);
        assert_eq!(unprefixed("/v1/box/proxy/1/new?a=b", Some("/box/proxy/1")), "/new?a=b");
        assert_eq!(unprefixed("/new?from=/box/proxy/1/", Some("/box/proxy/1")), "/new?from=/box/proxy/1/");
        assert_eq!(
            local_cookie(&base(), "domain=1; Domain=gateway.test; Path=/box/proxy/8080; HttpOnly"),
            "domain=1; Path=/; HttpOnly"
        );
    }

    #[test]
    fn only_this_machines_own_pages_are_served() {
        let check = |pairs: &[(&'static str, &str)]| {
            let header =
                |&(name, value): &(_, &str)| (header::HeaderName::from_static(name), value.parse().unwrap());
            own_origin(&pairs.iter().map(header).collect()).is_ok()
        };
        let host = ("host", "localhost:3000");
        assert!(check(&[("host", "127.0.0.1:3000")]));
        assert!(check(&[host, ("origin", "http://localhost:3000")]));
        assert!(check(&[host, ("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")]));
        assert!(!check(&[]));
        assert!(!check(&[("host", "localhost.other.test:3000")]));
        assert!(!check(&[host, ("origin", "http://localhost:4000")]));
        assert!(!check(&[host, ("origin", "null")]));
        assert!(!check(&[host, ("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "script")]));
    }
}
