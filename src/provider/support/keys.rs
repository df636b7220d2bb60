//! What the providers that keep keys outside a sandbox by themselves have in common.

use std::collections::BTreeMap;

use super::fingerprint;
use crate::model::{ApiKey, Error, Network, Result, STAND_IN, Spec};

/// Who sets the variable that stands in for a key.
#[derive(Clone, Copy, PartialEq)]
pub enum StandIn {
    Ours,
    TheProviders,
}

/// With the keys' variables, and with a way to their hosts however narrow its network is.
pub fn with_keys(spec: &Spec, stand_in: StandIn) -> Result<Spec> {
    let mut spec = spec.clone();
    let is_narrowed = spec.network == Some(Network::None) || !spec.allowed_hosts.is_empty();
    for ApiKey { usage, .. } in &spec.keys {
        if usage.url.scheme() != "https" || usage.url.port().is_some() {
            let problem = "this provider adds a key only to https:// requests on the usual port";
            return Err(Error::Invalid(format!("the secret {}: {problem}", usage.name)));
        }
        if stand_in == StandIn::Ours {
            spec.env.insert(usage.native_env.clone(), STAND_IN.into());
        }
        spec.env.extend(usage.url_env.clone().map(|name| (name, usage.base().to_owned())));
        if is_narrowed && !spec.allowed_hosts.iter().any(|host| host == usage.host()) {
            spec.network = None;
            spec.allowed_hosts.push(usage.host().to_owned());
        }
    }
    Ok(spec)
}

/// The headers to add for each host. `value` gives what takes a key's place in its header.
pub fn headers_by_host(
    keys: &[ApiKey],
    value: impl Fn(&ApiKey) -> String,
) -> Result<BTreeMap<&str, BTreeMap<&str, String>>> {
    let mut hosts: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for key @ ApiKey { usage, .. } in keys {
        let headers = hosts.entry(usage.host()).or_default();
        if headers.insert(usage.header.as_str(), usage.header_value(&value(key))).is_some() {
            return Err(Error::Invalid(format!("two secrets set the same header for {}", usage.host())));
        }
    }
    Ok(hosts)
}

/// For a provider's own store. A changed key gets a new name, so that no other sandbox's key is replaced.
pub fn stored_name(key: &ApiKey) -> String {
    let name = key.usage.name.to_lowercase().replace('.', "-");
    format!("sandbar-{name}-{}", fingerprint(&[key.usage.host(), &key.value]))
}

/// A server may quote a request's body in an error.
pub fn without_keys(error: Error, keys: &[ApiKey]) -> Error {
    let text = error.to_string();
    if !keys.iter().any(|key| text.contains(&key.value)) {
        return error;
    }
    Error::Failed(keys.iter().fold(text, |text, key| text.replace(&key.value, "…")))
}
