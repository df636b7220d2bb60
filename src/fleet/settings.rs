//! What a provider stores for a sandbox. None of it wakes one that is stopped.

use super::Account;
use crate::model::{NewSetting, Result, Sandbox, ServiceAction, Setting, SettingKind};

impl Account {
    /// Names and values are as they were stored, so they have to be cleaned before they are shown.
    pub async fn stored_settings(&self, sandbox: &Sandbox) -> Result<Vec<Setting>> {
        sandbox.check_settings()?;
        self.provider.settings(sandbox).await
    }

    /// Says when and where it takes effect.
    pub async fn store_setting(&self, sandbox: &Sandbox, setting: &NewSetting) -> Result<String> {
        sandbox.check_settings()?;
        self.provider.store_setting(sandbox, setting).await
    }

    pub async fn remove_setting(&self, sandbox: &Sandbox, kind: SettingKind, name: &str) -> Result<()> {
        sandbox.check_settings()?;
        self.provider.remove_setting(sandbox, kind, name).await
    }

    /// Says what else that does.
    pub async fn apply_settings(&self, sandbox: &Sandbox) -> Result<Vec<String>> {
        sandbox.check_usable(sandbox.capabilities.settings)?;
        self.provider.apply_settings(sandbox).await
    }

    pub async fn control_service(&self, sandbox: &Sandbox, name: &str, action: ServiceAction) -> Result<()> {
        sandbox.check_usable(sandbox.capabilities.settings)?;
        self.provider.control_service(sandbox, name, action).await
    }
}
