//! Rows that Pocketenv keeps for a sandbox, and applies when it starts.

use futures_util::future::try_join_all;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use super::sealing::HINT;
use super::xrpc::Xrpc;
use super::{Pocketenv, backends, backups, check_shell_safe, ports, services};
use crate::model::{Error, NewSetting, Result, Sandbox, Setting, SettingKind, did_you_mean};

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

async fn rows(xrpc: &Xrpc, sandbox: &Sandbox, kind: SettingKind) -> Result<Vec<Row>> {
    let single = async |method| match xrpc.query(method, &[("id", &sandbox.id)]).await {
        Err(Error::NotFound) => Ok(Vec::new()),
        row => Ok(vec![row?]),
    };
    let listing = format!("{}s", method(kind, "get"));
    let owner = [("sandboxId", &*sandbox.id)];
    match kind {
        SettingKind::SshKey => single("sandbox.getSshKeys").await,
        SettingKind::TailscaleKey => single("sandbox.getTailscaleAuthKey").await,
        _ => xrpc.query_all(&listing, &owner, &format!("{kind}s")).await,
    }
}

async fn require(xrpc: &Xrpc, sandbox: &Sandbox, kind: SettingKind, name: &str) -> Result<Row> {
    let rows = rows(xrpc, sandbox, kind).await?;
    let names: Vec<_> = rows.iter().map(|row| row.setting(kind).name).collect();
    rows.into_iter().find(|row| row.setting(kind).name == name).ok_or_else(|| {
        if names.is_empty() {
            Error::Invalid(format!("it has no {kind}s"))
        } else {
            let advice = did_you_mean(name, names.iter().map(String::as_str));
            Error::Invalid(format!("it has no {kind} `{name}`; {advice}"))
        }
    })
}

async fn list_kind(pocketenv: &Pocketenv, sandbox: &Sandbox, kind: SettingKind) -> Result<Vec<Setting>> {
    let xrpc = &pocketenv.xrpc;
    Ok(match kind {
        SettingKind::Service => {
            services::list(xrpc, sandbox).await?.into_iter().map(services::Service::into_setting).collect()
        }
        SettingKind::KeepAlive => {
            let Some(choice) = pocketenv.keep_alive.own_choice(&sandbox.id)? else { return Ok(Vec::new()) };
            let value = if choice { "yes" } else { "no" };
            vec![Setting { kind: kind.as_str(), name: String::new(), value: Some(value.into()) }]
        }
        _ => rows(xrpc, sandbox, kind).await?.iter().map(|row| row.setting(kind)).collect(),
    })
}

pub async fn list(pocketenv: &Pocketenv, sandbox: &Sandbox) -> Result<Vec<Setting>> {
    let xrpc = &pocketenv.xrpc;
    let mut settings =
        try_join_all(SettingKind::ALL.map(|kind| list_kind(pocketenv, sandbox, kind))).await?.concat();
    if sandbox.capabilities.snapshots.is_some() {
        let backups = backups::list(xrpc, sandbox).await?.into_iter();
        settings.extend(backups.map(|it| Setting { kind: "backup", name: it.id, value: Some(it.directory) }));
    }
    Ok(settings)
}

/// Refuses what would be stored and then ignored, or would break a later start. Says when it takes effect.
fn check(sandbox: &Sandbox, setting: &NewSetting) -> Result<String> {
    let backend = backends::of(sandbox);
    let ignored = || Error::Invalid(format!("the {backend} backend never applies a {}", setting.kind()));
    match setting {
        NewSetting::Variable { .. } | NewSetting::Secret { .. } => {
            let reach = backends::reach_of_variables(backend).ok_or_else(ignored)?;
            return Ok(format!("{FROM_NEXT_START}, and reaches {reach}"));
        }
        NewSetting::File { path, .. } | NewSetting::Volume { path, .. } => check_shell_safe("path", path)?,
        NewSetting::Service { .. } | NewSetting::KeepAlive(_) if backend != backends::DEFAULT => {
            return Err(ignored());
        }
        NewSetting::TailscaleKey(key) if !key.expose_secret().starts_with("tskey-auth-") => {
            return Err(Error::Invalid("a Tailscale auth key starts with tskey-auth-".into()));
        }
        NewSetting::TailscaleKey(key) => check_shell_safe("key", key.expose_secret())?,
        NewSetting::Service { .. } | NewSetting::KeepAlive(_) | NewSetting::SshKey { .. } => {}
    }
    Ok(FROM_NEXT_START.into())
}

pub async fn store(pocketenv: &Pocketenv, sandbox: &Sandbox, setting: &NewSetting) -> Result<String> {
    let xrpc = &pocketenv.xrpc;
    let id = &sandbox.id;
    let kind = setting.kind();
    let effect = check(sandbox, setting)?;
    let seal = |secret: &SecretString| match secret.expose_secret().len() {
        ..=MAX_SEALED_BYTES => pocketenv.sealer.seal(secret),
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
            return services::store(xrpc, sandbox, name, command, ports::only_one(ports)?).await;
        }
        NewSetting::KeepAlive(choice) => {
            pocketenv.keep_alive.choose(id, Some(*choice)).await?;
            return Ok(effect);
        }
        NewSetting::SshKey { public, private } => {
            json!({ "id": id, "publicKey": public, "privateKey": seal(private)?, "redacted": HINT })
        }
        NewSetting::TailscaleKey(key) => json!({ "id": id, "authKey": seal(key)?, "redacted": HINT }),
    };
    match kind {
        SettingKind::SshKey => _ = xrpc.call("sandbox.putSshKeys", &[], Some(body)).await?,
        SettingKind::TailscaleKey => _ = xrpc.call("sandbox.putTailscaleAuthKey", &[], Some(body)).await?,
        _ => add_or_update(xrpc, sandbox, kind, setting.name(), body).await?,
    }
    Ok(effect)
}

/// Adding a name twice fails.
async fn add_or_update(
    xrpc: &Xrpc,
    sandbox: &Sandbox,
    kind: SettingKind,
    name: &str,
    mut body: Value,
) -> Result<()> {
    let old = rows(xrpc, sandbox, kind).await?.into_iter().find(|row| row.setting(kind).name == name);
    let add = method(kind, "add");
    let update = method(kind, "update");
    match (kind, old) {
        (_, None) => xrpc.call(&add, &[], Some(body)).await,
        // `updateFile` answers 200 and keeps the old content.
        (SettingKind::File, Some(old)) => {
            let adding = xrpc.procedure(&add, &[], Some(body)).await?;
            xrpc.call(&method(kind, "delete"), &[("id", &old.id)], None).await?;
            let lost = |error| Error::Failed(format!("the old one is removed, so set it again: {error}"));
            xrpc.send(&adding).await.map_err(lost)
        }
        (_, Some(old)) => {
            body["id"] = old.id.into();
            xrpc.call(&update, &[], Some(body)).await
        }
    }
    .map(drop)
}

pub async fn remove(pocketenv: &Pocketenv, sandbox: &Sandbox, kind: SettingKind, name: &str) -> Result<()> {
    let xrpc = &pocketenv.xrpc;
    match kind {
        SettingKind::SshKey | SettingKind::TailscaleKey => {
            Err(Error::Invalid(format!("Pocketenv can replace the {kind}, but not remove it")))
        }
        SettingKind::Service => services::remove(xrpc, sandbox, name).await,
        SettingKind::KeepAlive => pocketenv.keep_alive.choose(&sandbox.id, None).await,
        _ => {
            let row = require(xrpc, sandbox, kind, name).await?;
            xrpc.call(&method(kind, "delete"), &[("id", &row.id)], None).await.map(drop)
        }
    }
}

/// A start applies them, also to a running sandbox. Says what else that does.
pub async fn apply(pocketenv: &Pocketenv, sandbox: &Sandbox) -> Result<Vec<String>> {
    let choice = pocketenv.keep_alive.choice(&sandbox.id)?;
    if backends::of(sandbox) != backends::DEFAULT {
        pocketenv.start(&sandbox.id, choice.unwrap_or(false)).await?;
        return Ok(Vec::new());
    }
    // Another client may have switched it on, and switching it off would cost the sandbox its files.
    let mut effects = services::start_again(pocketenv, sandbox, choice.unwrap_or(true)).await?;
    if choice.is_none() {
        effects.push(
            "keep-alive is on until it stops, as Pocketenv does not tell whether it was; \
             with `settings REF set keep-alive no`, applying lets it sleep"
                .into(),
        );
    }
    Ok(effects)
}
