//! The variables that a preset passes on, and their way into a sandbox that takes none when it is created.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};

use crate::config::{Environment, Preset};
use crate::fleet::Resolved;
use crate::model::{Error, Network, Result, Spec, is_loopback, web_url};
use crate::ops::runner::Context;
use crate::provider::support::files::{Attributes, Remote};

pub type Variables = BTreeMap<String, String>;

const KEY_SUFFIXES: [&str; 2] = ["_API_KEY", "_AUTH_TOKEN"];
const ADDRESS_SUFFIX: &str = "_BASE_URL";
const FILE: &str = "~/.sandbar-env";

/// Those that are set and not `given` already. A gateway's key brings its address, lest it go to the vendor.
pub fn passed_on(preset: &Preset, given: &Variables, environment: &Environment) -> Variables {
    let mut passed = Variables::new();
    for name in &preset.env {
        let Some(value) = environment.untrimmed(name) else { continue };
        // Another key than ours does not belong to our gateway.
        if given.get(name).is_some_and(|other| *other != value) {
            continue;
        }
        let service = KEY_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
        if let Some(address) = service.map(|service| format!("{service}{ADDRESS_SUFFIX}"))
            && let Some(url) = environment.untrimmed(&address)
            && !value.is_empty()
        {
            passed.insert(address, url);
        }
        passed.insert(name.clone(), value);
    }
    passed.retain(|name, _| !given.contains_key(name));
    passed
}

pub fn gateway_out_of_reach(passed: &Variables, spec: &Spec) -> Option<String> {
    if spec.unconfined || spec.network == Some(Network::Host) {
        return None;
    }
    let is_local = |url: &str| web_url(url).is_some_and(|url| is_loopback(&url));
    let (name, _) = passed.iter().find(|(name, url)| name.ends_with(ADDRESS_SUFFIX) && is_local(url))?;
    Some(format!("{name} is a loopback address, which in the sandbox means the sandbox, not this machine"))
}

impl Resolved {
    /// Returns what a shell line must begin with to have them.
    pub(super) async fn send_variables(&self, variables: &Variables, context: &Context) -> Result<String> {
        let mut exports = String::new();
        for (name, value) in variables {
            let assignment = format!("{name}={value}");
            let word = shlex::try_quote(&assignment).map_err(|error| Error::Invalid(error.to_string()))?;
            exports += &format!("export {word}\n");
        }
        let content = stream::iter([Ok(exports.into())]).boxed();
        let private = &Attributes::of_mode(0o600);
        let write = |remote: Remote| async move { remote.write_file(FILE, content, private).await };
        self.with_files(&context.cancel, write).await?;
        Ok(format!(". {FILE}; "))
    }
}
