//! Rows that Pocketenv keeps for a sandbox, and applies when it starts.

use async_trait::async_trait;
use futures_util::future::try_join_all;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::client::Client;
use super::sealing::HINT;
use super::services::{self, Service};
use super::{Pocketenv, backends, check_shell_safe, endpoints, snapshots};
use crate::model::{Error, NewSetting, Result, Sandbox, ServiceAction, Setting, SettingKind, did_you_mean};
use crate::provider::Settings;

/// Sealed and in base64, this much still fits into a request.
const MAX_SEALED_BYTES: usize = 72 * 1024;
const FROM_NEXT_START: &str = "it takes effect at the next start, or on `settings REF apply`";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: String,
    name: Option<String>,
    path: Option<String>,
    value: Option<String>,
    public_key: Option<String>,
}

impl Row {
    fn setting(&self, kind: SettingKind) -> Setting {
        let name = if kind == SettingKind::File { &self.path } else { &self.name };
        let value = match kind {
            SettingKind::Variable => self.value.clone(),
            SettingKind::Volume => self.path.clone(),
            SettingKind::SshKey => self.public_key.clone(),
            _ => None,
        };
        Setting { kind: kind.as_str(), name: name.clone().unwrap_or_default(), value }
    }
}

/// Such as `secret.addSecret`.
fn method(kind: SettingKind, verb: &str) -> String {
    let noun = kind.as_str();
    format!("{noun}.{verb}{}{}", noun[..1].to_uppercase(), &noun[1..])
}

async fn rows(client: &Client, sandbox: &Sandbox, kind: SettingKind) -> Result<Vec<Row>> {
    let single = async |method| match client.query(method, &[("id", &sandbox.id)]).await {
        Err(Error::NotFound) => Ok(Vec::new()),
        row => Ok(vec![row?]),
    };
    let listing = format!("{}s", method(kind, "get"));
    let owner = [("sandboxId", &*sandbox.id)];
    match kind {
        SettingKind::SshKey => single("sandbox.getSshKeys").await,
        SettingKind::TailscaleKey => single("sandbox.getTailscaleAuthKey").await,
        _ => client.query_all(&listing, &owner, &format!("{kind}s")).await,
    }
}

async fn require(client: &Client, sandbox: &Sandbox, kind: SettingKind, name: &str) -> Result<Row> {
    let rows = rows(client, sandbox, kind).await?;
    let names: Vec<_> = rows.iter().map(|row| row.setting(kind).name).collect();
    if names.is_empty() {
        return Err(Error::Invalid(format!("it has no {kind}s")));
    }
    rows.into_iter().find(|row| row.setting(kind).name == name).ok_or_else(|| {
        let advice = did_you_mean(name, names.iter().map(String::as_str));
        Error::Invalid(format!("it has no {kind} `{name}`; {advice}"))
    })
}

async fn list_kind(pocketenv: &Pocketenv, sandbox: &Sandbox, kind: SettingKind) -> Result<Vec<Setting>> {
    let client = &pocketenv.client;
    Ok(match kind {
        SettingKind::Service => {
            services::list(client, sandbox).await?.into_iter().map(Service::into_setting).collect()
        }
        SettingKind::KeepAlive => {
            let Some(choice) = pocketenv.keep_alive.own_choice(&sandbox.id)? else { return Ok(Vec::new()) };
            let value = if choice { "yes" } else { "no" };
            vec![Setting { kind: kind.as_str(), name: String::new(), value: Some(value.into()) }]
        }
        SettingKind::Host => Vec::new(),
        _ => rows(client, sandbox, kind).await?.iter().map(|row| row.setting(kind)).collect(),
    })
}

/// Refuses what would be stored and then ignored, or would break a later start. Says when it takes effect.
fn check(sandbox: &Sandbox, setting: &NewSetting) -> Result<String> {
    let backend = backends::of(sandbox);
    let ignored = || Error::Invalid(format!("the {backend} backend never applies a {}", setting.kind()));
    match setting {
        NewSetting::Variable { .. } | NewSetting::Secret { .. } => {
            let reach = backends::variable_scope(backend).ok_or_else(ignored)?;
            return Ok(format!("{FROM_NEXT_START}, and reaches {reach}"));
        }
        NewSetting::File { path, .. } | NewSetting::Volume { path, .. } => check_shell_safe("path", path)?,
        NewSetting::Service { .. } | NewSetting::KeepAlive(_) if backend != backends::DEFAULT => {
            return Err(ignored());
        }
        NewSetting::Host(_) => return Err(ignored()),
        NewSetting::TailscaleKey(key) if !key.expose_secret().starts_with("tskey-auth-") => {
            return Err(Error::Invalid("a Tailscale auth key starts with tskey-auth-".into()));
        }
        NewSetting::TailscaleKey(key) => check_shell_safe("key", key.expose_secret())?,
        NewSetting::Service { .. } | NewSetting::KeepAlive(_) | NewSetting::SshKey { .. } => {}
    }
    Ok(FROM_NEXT_START.into())
}

/// Adding a name twice fails.
async fn upsert(client: &Client, sandbox: &Sandbox, setting: &NewSetting, mut body: Value) -> Result<()> {
    let kind = setting.kind();
    let rows = rows(client, sandbox, kind).await?;
    let Some(old) = rows.into_iter().find(|row| row.setting(kind).name == setting.name()) else {
        return client.call(&method(kind, "add"), &[], Some(body)).await;
    };
    if kind != SettingKind::File {
        body["id"] = old.id.into();
        return client.call(&method(kind, "update"), &[], Some(body)).await;
    }
    // `updateFile` answers 200 and keeps the old content.
    let adding = client.procedure(&method(kind, "add"), &[], Some(body)).await?;
    client.call(&method(kind, "delete"), &[("id", &old.id)], None).await?;
    let lost = |error| Error::Failed(format!("the old one is removed, so set it again: {error}"));
    client.send(&adding).await.map(drop).map_err(lost)
}

#[async_trait]
impl Settings for Pocketenv {
    async fn list_settings(&self, sandbox: &Sandbox) -> Result<Vec<Setting>> {
        let listings = SettingKind::iter().map(|kind| list_kind(self, sandbox, kind));
        let mut settings = try_join_all(listings).await?.concat();
        if sandbox.capabilities.snapshots.is_some() {
            for backup in snapshots::list(&self.client, sandbox).await? {
                settings.push(Setting { kind: "backup", name: backup.id, value: Some(backup.directory) });
            }
        }
        Ok(settings)
    }

    async fn store_setting(&self, sandbox: &Sandbox, setting: &NewSetting) -> Result<String> {
        let client = &self.client;
        let id = &sandbox.id;
        let effect = check(sandbox, setting)?;
        let seal = |secret: &SecretString| match secret.expose_secret().len() {
            ..=MAX_SEALED_BYTES => self.sealer.seal(secret),
            _ => Err(Error::Invalid(format!("it is larger than {} KiB", MAX_SEALED_BYTES / 1024))),
        };
        let body = match setting {
            NewSetting::Variable { name, value } => {
                json!({ "variable": { "sandboxId": id, "name": name, "value": value } })
            }
            NewSetting::Secret { name, value } => {
                json!({ "secret": { "sandboxId": id, "name": name, "value": seal(value)? }, "redacted": HINT })
            }
            NewSetting::File { path, content } => {
                json!({ "file": { "sandboxId": id, "path": path, "content": seal(content)? } })
            }
            NewSetting::Volume { name, path } => {
                json!({ "volume": { "sandboxId": id, "name": name, "path": path } })
            }
            NewSetting::Service { name, command, ports } => {
                return services::store(self, sandbox, name, command, endpoints::only_one(ports)?).await;
            }
            NewSetting::KeepAlive(choice) => {
                self.keep_alive.choose(id, Some(*choice)).await?;
                return Ok(effect);
            }
            NewSetting::SshKey { public, private } => {
                json!({ "id": id, "publicKey": public, "privateKey": seal(private)?, "redacted": HINT })
            }
            NewSetting::Host(_) => return Err(crate::provider::unsupported("allowed hosts")),
            NewSetting::TailscaleKey(key) => json!({ "id": id, "authKey": seal(key)?, "redacted": HINT }),
        };
        match setting.kind() {
            SettingKind::SshKey => client.call("sandbox.putSshKeys", &[], Some(body)).await?,
            SettingKind::TailscaleKey => client.call("sandbox.putTailscaleAuthKey", &[], Some(body)).await?,
            _ => upsert(client, sandbox, setting, body).await?,
        }
        Ok(effect)
    }

    async fn remove_setting(&self, sandbox: &Sandbox, kind: SettingKind, name: &str) -> Result<()> {
        match kind {
            SettingKind::SshKey | SettingKind::TailscaleKey => {
                Err(Error::Invalid(format!("Pocketenv can replace the {kind}, but not remove it")))
            }
            SettingKind::Host => Err(crate::provider::unsupported("allowed hosts")),
            SettingKind::Service => services::remove(self, sandbox, name).await,
            SettingKind::KeepAlive => self.keep_alive.choose(&sandbox.id, None).await,
            _ => {
                let row = require(&self.client, sandbox, kind, name).await?;
                self.client.call(&method(kind, "delete"), &[("id", &row.id)], None).await
            }
        }
    }

    /// A start applies them, also to a running sandbox. Says what else that does.
    async fn apply_settings(&self, sandbox: &Sandbox) -> Result<Vec<String>> {
        let choice = self.keep_alive.choice(&sandbox.id)?;
        if backends::of(sandbox) != backends::DEFAULT {
            self.start(&sandbox.id, choice.unwrap_or(false)).await?;
            return Ok(Vec::new());
        }
        // Another client may have switched it on, and switching it off would cost the sandbox its files.
        let mut effects = services::start_again(self, sandbox, choice.unwrap_or(true)).await?;
        if choice.is_none() {
            effects.push(
                "keep-alive is on until it stops, as Pocketenv does not tell whether it was; \
                 with `settings REF set keep-alive no`, applying lets it sleep"
                    .into(),
            );
        }
        Ok(effects)
    }

    async fn control_service(&self, sandbox: &Sandbox, name: &str, action: ServiceAction) -> Result<()> {
        let service = services::require(&self.client, sandbox, name).await?;
        services::call(&self.client, action.as_str(), &service).await?;
        // A failure answers 200 too.
        let wanted = if action == ServiceAction::Stop { "STOPPED" } else { "RUNNING" };
        match services::require(&self.client, sandbox, name).await?.status {
            Some(status) if status != wanted => {
                Err(Error::Failed(format!("that was accepted, but it is {}", status.to_lowercase())))
            }
            _ => Ok(()),
        }
    }
}
