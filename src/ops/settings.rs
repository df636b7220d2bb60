//! What a provider stores for a sandbox. None of it wakes one that is stopped.

use super::Outcome;
use crate::fleet::Resolved;
use crate::model::{NewSetting, Result, ServiceAction, SettingKind, Unavailable};

pub enum SettingsOp {
    /// Names and values come as they were stored, so they have to be cleaned before they are shown.
    List,
    Store(NewSetting),
    Remove(SettingKind, String),
    Apply,
    Control(String, ServiceAction),
}

impl SettingsOp {
    pub(super) async fn run(self, Resolved { account, sandbox }: &Resolved) -> Result<Outcome> {
        match self {
            Self::Apply | Self::Control(..) => sandbox.check_usable(sandbox.capabilities.settings)?,
            _ => sandbox.check_settings()?,
        }
        let settings = account.provider.settings().ok_or(Unavailable::Unsupported)?;
        Ok(match self {
            Self::List => settings.list_settings(sandbox).await?.into(),
            Self::Store(setting) => Outcome::Lines(vec![settings.store_setting(sandbox, &setting).await?]),
            Self::Remove(kind, name) => settings.remove_setting(sandbox, kind, &name).await?.into(),
            Self::Apply => settings.apply_settings(sandbox).await?.into(),
            Self::Control(name, action) => settings.control_service(sandbox, &name, action).await?.into(),
        })
    }
}
