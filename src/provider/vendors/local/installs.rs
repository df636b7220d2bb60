//! The cache of what presets install, which local sandboxes have read-only.

use async_trait::async_trait;

use super::Local;
use crate::local::protocol::SETUP;
use crate::local::{INSTALL_FOLDER, InstallCache};
use crate::model::{Result, Sandbox, Spec};
use crate::provider::{Install, Installs};

#[async_trait]
impl Installs for Local {
    fn install_folder(&self) -> &'static str {
        INSTALL_FOLDER
    }

    async fn install_conditions(&self, spec: &Spec) -> Option<String> {
        let is_in_the_way = spec.workdir.as_ref().is_some_and(|workdir| workdir.starts_with(INSTALL_FOLDER));
        if spec.unconfined || is_in_the_way || !self.daemon_has(SETUP).await.ok()? {
            return None;
        }
        serde_json::to_string(&(self.toolchains(spec).shared, &spec.shares)).ok()
    }

    fn newest_install(&self, key: &str) -> Option<Install> {
        InstallCache::new(&self.folders).newest(key).map(|(name, made_at)| Install { name, made_at })
    }

    async fn keep_install(&self, builder: &Sandbox, key: &str) -> Result<Install> {
        let cache = InstallCache::new(&self.folders);
        let (name, made_at) = cache.keep(&builder.id, key)?;
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || cache.remove_unused()).await {
            tracing::warn!(%error, "cannot remove an old install");
        }
        Ok(Install { name, made_at })
    }
}
