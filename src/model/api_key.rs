//! A key that a sandbox can use but not read, and the one place where it may be sent.

use std::fmt;

use serde::{Deserialize, Serialize};
use url::Url;

/// What a sandbox has in place of a key.
pub const STAND_IN: &str = "sandbar-keeps-this-key-outside";

/// Also a wire format of the daemon. It is never saved.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ApiKey {
    pub value: String,
    #[serde(flatten)]
    pub usage: KeyUsage,
}

impl ApiKey {
    pub fn check_variable(&self, name: &str, value: &str) -> super::Result<()> {
        /// A shorter one could be part of any value.
        const SHORTEST_KEY: usize = 8;
        if self.value.len() >= SHORTEST_KEY && value.contains(&self.value) {
            let secret = &self.usage.name;
            return Err(super::Error::Invalid(format!(
                "the variable {name} would give the secret {secret} away"
            )));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyUsage {
    pub name: String,
    pub url: Url,
    /// Below the URL. A final `*` matches any rest. With none, any path will do.
    pub paths: Vec<String>,
    pub header: String,
    /// The header's value, with `{}` for the key.
    pub template: String,
    /// The variable for the stand-in, where sandbar's broker adds the key.
    pub env: String,
    /// The same where the provider does. Some only swap the stand-in, so the program must send the right header.
    pub native_env: String,
    /// The variable for the address to use.
    pub url_env: Option<String>,
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.usage.fmt(formatter)
    }
}

impl KeyUsage {
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// Without a final slash, since programs append paths to it.
    pub fn base(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub fn header_value(&self, key: &str) -> String {
        self.template.replace("{}", key)
    }

    pub fn variables(&self) -> impl Iterator<Item = &String> {
        [&self.env, &self.native_env].into_iter().chain(&self.url_env)
    }

    pub fn allows_path(&self, path: &str) -> bool {
        let matches = |pattern: &String| match pattern.strip_suffix('*') {
            Some(start) => path.starts_with(start),
            None => path == pattern,
        };
        self.paths.is_empty() || self.paths.iter().any(matches)
    }
}

/// Its vendor forbids other programs to relay it.
pub fn is_subscription_token(value: &str) -> bool {
    value.starts_with("sk-ant-oat") || value.starts_with("sk-ant-ort")
}
