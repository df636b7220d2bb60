//! A URL into a sandbox.

use std::str::FromStr;

use secrecy::SecretString;
use url::Url;

#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    pub port: u16,
    /// What is served there, such as `code-server`.
    pub label: Option<String>,
    /// Unknown when the provider lists the port but gave it no address.
    pub url: Option<Url>,
    /// Whether anybody who has the URL can open it.
    pub public: bool,
    /// Whether the URL holds a secret, and so is given out only on request.
    pub signed: bool,
    /// What each request must carry. A browser needs `forward` to add them.
    pub headers: Vec<(String, SecretString)>,
    /// A path that the gateway puts before the target of a redirect, and that leads nowhere.
    pub redirect_prefix: Option<String>,
    /// For the page's own login form.
    pub password: Option<SecretString>,
}

impl Endpoint {
    pub fn shown_url(&self) -> String {
        match &self.url {
            None => "-".into(),
            Some(_) if self.signed => "(a signed URL)".into(),
            Some(url) => url.to_string(),
        }
    }

    pub fn access(&self) -> &'static str {
        match self {
            Self { password: Some(_), .. } => "password",
            Self { public: true, .. } => "public",
            _ => "private",
        }
    }
}

/// What a user asks for an endpoint by.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Service {
    #[strum(to_string = "port {0}")]
    Port(u16),
    #[strum(to_string = "code-server")]
    CodeServer,
}

impl Service {
    pub const CODE_SERVER: &str = "code-server";

    pub fn is_served_by(self, endpoint: &Endpoint) -> bool {
        match self {
            Self::Port(port) => endpoint.port == port,
            Self::CodeServer => endpoint.label.as_deref() == Some(Self::CODE_SERVER),
        }
    }
}

impl FromStr for Service {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(port @ 1..) => Ok(Self::Port(port)),
            _ if text.trim().eq_ignore_ascii_case(Self::CODE_SERVER) => Ok(Self::CodeServer),
            _ => Err(format!("expected a port from 1 to 65535, or {}", Self::CODE_SERVER)),
        }
    }
}

/// Accepts `http` and `https` only: any other scheme could start a program on the user's machine.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// A proxy would take such a name to mean its own machine, and would get the key too.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(url::Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(url::Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => false,
    }
}
