//! Running a preset's install once, for all sandboxes that can share its result.
//!
//! It runs in a builder: a sandbox of its own, with no keys, files or prompt that could make it go wrong.

use jiff::{SignedDuration, Timestamp};

use super::setup::SCRIPT_TIMEOUT;
use crate::config::Preset;
use crate::fleet::{Account, Resolved};
use crate::model::{Result, Spec, Verb, shorten};
use crate::ops::runner::Context;
use crate::provider::support::fingerprint;
use crate::provider::{Install, Installs};

/// An agent in a read-only folder cannot update itself.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// They say where packages come from, and so are part of the cache's key.
const REGISTRY_VARIABLES: [&str; 3] = ["npm_config_", "pip_", "uv_"];
const PROGRESS_CELLS: usize = 76;

/// A file that shows which script has filled the folder.
fn marker(script: &str) -> String {
    format!(".sandbar-{}", fingerprint(&[script]))
}

/// Ends the whole script if it fails.
fn script_for(prefix: &str, script: &str) -> String {
    format!(
        "(\nexport SANDBAR_PREFIX={prefix}; PATH=$PATH:$SANDBAR_PREFIX/bin\n{script}\n)\n\
         sandbar_status=$?; [ $sandbar_status = 0 ] || exit $sandbar_status\n"
    )
}

impl Account {
    /// What a set-up begins with. It installs into the sandbox's home, unless the sandbox has the cached result.
    pub(super) fn install_step(&self, script: &str) -> String {
        let install = script_for("$HOME/.local", script);
        match self.provider.installs() {
            Some(cache) => {
                format!("if [ ! -e {}/{} ]; then {install}fi\n", cache.install_folder(), marker(script))
            }
            None => install,
        }
    }

    /// The name of the cached install, which is made first if need be. Without one, the set-up installs.
    pub(in crate::ops) async fn cached_install(
        &self,
        preset: &Preset,
        spec: &Spec,
        context: &Context,
    ) -> Option<String> {
        let script = preset.install.as_deref()?;
        // A PATH of its own may hold the program already, in a mount that a builder would not have.
        let cache = self.provider.installs().filter(|_| !spec.env.contains_key("PATH"))?;
        let mut env = spec.env.clone();
        env.retain(|name, _| REGISTRY_VARIABLES.iter().any(|start| name.to_lowercase().starts_with(start)));
        let key = fingerprint(&[script, &format!("{env:?}"), &cache.install_conditions(spec).await?]);
        let name = format!("install-{key}");
        let asked_at = Timestamp::now();
        let _lock = context.cancel.run_until_cancelled(self.lock_name(&name)).await?.ok()?;
        let oldest = if spec.refreshes_install { asked_at } else { asked_at - MAX_AGE };
        let stale = match cache.newest_install(&key) {
            Some(install) if install.made_at >= oldest => return Some(install.name),
            stale => stale,
        };
        let builder = Spec {
            name: Some(name),
            env,
            workdir: Some(cache.install_folder().into()),
            ttl: Some(SCRIPT_TIMEOUT),
            network: spec.network,
            allowed_hosts: spec.allowed_hosts.clone(),
            shares: spec.shares.clone(),
            hides_toolchains: spec.hides_toolchains,
            ..Spec::default()
        };
        let building = Box::pin(self.build(&preset.name, script, &builder, &key, cache, context));
        match (building.await, stale) {
            (Ok(install), _) => Some(install.name),
            (Err(error), Some(stale)) => {
                context.warn(format!(
                    "{} could not be installed anew ({error}), so the last install is used",
                    preset.name
                ));
                Some(stale.name)
            }
            // The set-up tries again, and shows why it fails.
            (Err(error), None) => {
                tracing::warn!(%error, preset.name, "cannot cache an install");
                None
            }
        }
    }

    async fn build(
        &self,
        preset: &str,
        script: &str,
        spec: &Spec,
        key: &str,
        cache: &dyn Installs,
        context: &Context,
    ) -> Result<Install> {
        context.progress(&format!("installing {preset}"));
        if let Some(abandoned) = self.find_named(spec.name.as_deref().unwrap_or_default()).await? {
            self.provider.apply(&abandoned, Verb::Delete).await?;
        }
        let sandbox = self.provider.create(spec, &|_| {}).await?;
        let found = Resolved { account: context.fleet.account(&self.name)?, sandbox };
        let folder = cache.install_folder();
        let script = format!("cd\n{}: > {folder}/{}", script_for(folder, script), marker(script));
        let show = |lines: Vec<String>| {
            if let Some(line) = lines.iter().rfind(|line| !line.trim().is_empty()) {
                context.progress(&shorten(&format!("installing {preset}: {line}"), PROGRESS_CELLS));
            }
        };
        let building = async {
            found.run_script(&script, &context.cancel, show).await?;
            self.provider.apply(&found.sandbox, Verb::Stop).await?;
            cache.keep_install(&found.sandbox, key).await
        };
        let built = building.await;
        let _ = self.provider.apply(&found.sandbox, Verb::Delete).await;
        built
    }
}
