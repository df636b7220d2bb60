//! A URL into a sandbox.

use url::Url;

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub port: u16,
    /// What is served there, such as `code-server`.
    pub label: Option<String>,
    /// Unknown when the provider lists the port but gave it no address.
    pub url: Option<Url>,
    /// Whether anybody who has the URL can open it.
    pub public: bool,
}

/// Accepts `http` and `https` only: any other scheme could start a program on the user's machine.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
