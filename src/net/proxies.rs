//! The proxies that the user's variables name. Left to itself, reqwest would read this process's.

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{ClientBuilder, NoProxy, Proxy};
use url::Url;

use crate::config::Environment;
use crate::model::{Error, Result};

/// They may hold a password.
#[derive(Default)]
pub(super) struct Proxies {
    http: Option<String>,
    https: Option<String>,
    except: String,
}

impl Proxies {
    /// By reqwest's rules: an upper-case name wins even if it is empty, and what is no proxy's URL is skipped.
    pub fn of(environment: &Environment) -> Self {
        // In a CGI program, a request's `Proxy` header becomes `HTTP_PROXY`.
        if environment.os_variable("REQUEST_METHOD").is_some() {
            return Self::default();
        }
        let either_case =
            |name: &str| environment.untrimmed(name).or_else(|| environment.untrimmed(&name.to_lowercase()));
        let named = |name: &str| either_case(name).and_then(proxy_url);
        let choose = |name, scheme| named(name).or_else(|| named("ALL_PROXY")).or_else(|| of_system(scheme));
        Self {
            http: choose("HTTP_PROXY", "http"),
            https: choose("HTTPS_PROXY", "https"),
            except: either_case("NO_PROXY").unwrap_or_default(),
        }
    }

    pub fn add_to(&self, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        let proxies = [self.http.as_ref().map(Proxy::http), self.https.as_ref().map(Proxy::https)];
        for proxy in proxies.into_iter().flatten() {
            let proxy = proxy.map_err(|_| Error::Failed("the proxy's address is not a valid URL".into()))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.except)));
        }
        Ok(builder)
    }

    /// The host and port of the proxy for `url`, without its password.
    pub fn address_for(self, url: &Url) -> Option<String> {
        let matcher = Matcher::builder().http(self.http.unwrap_or_default());
        let matcher = matcher.https(self.https.unwrap_or_default()).no(self.except).build();
        let proxy = matcher.intercept(&url.origin().ascii_serialization().parse().ok()?)?;
        Some(proxy.uri().authority()?.to_string())
    }
}

fn proxy_url(text: String) -> Option<String> {
    Matcher::builder().all(&text).build().intercept(&any_host("http")?)?;
    Some(if text.contains("://") { text } else { format!("http://{text}") })
}

/// The one in macOS's settings. The matcher reveals it only if this process's own variables name none.
fn of_system(scheme: &str) -> Option<String> {
    if !cfg!(target_os = "macos") {
        return None;
    }
    Some(Matcher::from_system().intercept(&any_host(scheme)?)?.uri().to_string())
}

/// A matcher tells its proxy only for a destination. Nothing is sent there.
fn any_host(scheme: &str) -> Option<Uri> {
    format!("{scheme}://any.invalid").parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_variables_mean_what_they_do_to_reqwest() {
        for (variables, expected) in [
            (json!({ "https_proxy": "me:hush@own:1", "ALL_PROXY": "all:2" }), Some("own:1")),
            (json!({ "HTTPS_PROXY": "", "https_proxy": "own:1", "all_proxy": "all:2" }), Some("all:2")),
            (json!({ "HTTPS_PROXY": "ftp://own:1", "ALL_PROXY": "socks5h://all:2" }), Some("all:2")),
            (json!({ "ALL_PROXY": "all:2", "no_proxy": "other, .invalid" }), None),
            (json!({ "ALL_PROXY": "all:2", "REQUEST_METHOD": "GET" }), None),
        ] {
            let environment = serde_json::from_value(json!({ "variables": variables })).unwrap();
            let proxies = Proxies::of(&environment);
            assert!(proxies.add_to(ClientBuilder::new()).is_ok(), "{variables}");
            let url = "https://api.invalid".parse().unwrap();
            assert_eq!(proxies.address_for(&url).as_deref(), expected, "{variables}");
        }
    }
}
