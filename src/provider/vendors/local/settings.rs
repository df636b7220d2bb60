//! The variables and allowed hosts of a local sandbox.

use async_trait::async_trait;
use secrecy::ExposeSecret;

use super::Local;
use crate::local::protocol::{Change, Control};
use crate::model::{
    ANY_PUBLIC_HOST, ApiKey, Network, NewSetting, Result, Sandbox, ServiceAction, Setting, SettingKind,
};
use crate::provider::{Provider, Settings, unsupported};

impl Local {
    pub(super) async fn read_key(&self, secret: &str) -> Result<ApiKey> {
        self.secrets.get(secret)?.key(&self.environment).await
    }

    async fn configure(&self, sandbox: &Sandbox, change: Change) -> Result<()> {
        if let Change::SetVariable { name, value, .. } = &change {
            for granted in self.store.get(&sandbox.id)?.secrets {
                // A key that cannot be read from here is unlikely to have been typed here.
                if let Ok(key) = self.read_key(&granted.name).await {
                    key.check_variable(name, value)?;
                }
            }
        }
        self.client.ask(&Control::Configure { id: sandbox.id.clone(), change }).await
    }
}

#[async_trait]
impl Settings for Local {
    async fn list_settings(&self, sandbox: &Sandbox) -> Result<Vec<Setting>> {
        let mut record = self.store.get(&sandbox.id)?;
        let mut settings = Vec::new();
        let mut add = |kind, name, value| settings.push(Setting { kind, name, value });
        for (name, value) in record.env {
            let value = record.readable.contains(&name).then_some(value);
            add(
                if value.is_some() { SettingKind::Variable } else { SettingKind::Secret }.as_str(),
                name,
                value,
            );
        }
        if record.network == Network::Private && record.allowed_hosts.is_empty() {
            record.allowed_hosts.push(ANY_PUBLIC_HOST.into());
        }
        for host in record.allowed_hosts {
            add(SettingKind::Host.as_str(), host, Some("allowed".into()));
        }
        for host in &sandbox.refused_hosts {
            add(SettingKind::Host.as_str(), host.clone(), Some("refused".into()));
        }
        for secret in record.secrets {
            add("key", secret.name, Some("kept outside".into()));
        }
        for volume in record.volumes {
            add(SettingKind::Volume.as_str(), volume.name, Some(volume.path));
        }
        Ok(settings)
    }

    async fn store_setting(&self, sandbox: &Sandbox, setting: &NewSetting) -> Result<String> {
        let variable = |name: &str, value: &str, is_readable| Change::SetVariable {
            name: name.into(),
            value: value.into(),
            is_readable,
        };
        let (change, effect) = match setting {
            NewSetting::Variable { name, value } => {
                (variable(name, value, true), "new shells and commands have it")
            }
            NewSetting::Secret { name, value } => (
                variable(name, value.expose_secret(), false),
                "new shells and commands have it, and can read it",
            ),
            NewSetting::Host(pattern) => {
                (Change::AllowHost { pattern: pattern.clone() }, "it can be reached now")
            }
            other => return Err(unsupported(&format!("{} to set", other.kind()))),
        };
        self.configure(sandbox, change).await.map(|()| effect.into())
    }

    async fn remove_setting(&self, sandbox: &Sandbox, kind: SettingKind, name: &str) -> Result<()> {
        let change = match kind {
            SettingKind::Variable | SettingKind::Secret => Change::RemoveVariable { name: name.into() },
            SettingKind::Host => Change::RemoveHost { pattern: name.into() },
            other => return Err(unsupported(&format!("{other} to remove"))),
        };
        self.configure(sandbox, change).await
    }

    async fn apply_settings(&self, sandbox: &Sandbox) -> Result<Vec<String>> {
        self.renew_keys(sandbox).await?;
        let secrets = self.store.get(&sandbox.id)?.secrets.into_iter();
        Ok(secrets.map(|secret| format!("the {} key was read again", secret.name)).collect())
    }

    async fn control_service(&self, _sandbox: &Sandbox, _name: &str, _action: ServiceAction) -> Result<()> {
        Err(unsupported("services"))
    }
}
