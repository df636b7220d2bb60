//! The user's login to an image's registry, as `docker login` or `podman login` has saved it.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::login::config_folder;
use crate::config::{Credential, Environment};
use crate::model::clean;
use crate::provider::support::run_login_helper;

/// Docker Hub, and the name under which Docker saves a login to it.
const HUB: &str = "docker.io";
const HUB_SERVER: &str = "https://index.docker.io/v1/";
/// A helper gives this user's name with a refresh token.
const TOKEN_USER: &str = "<token>";

/// Of an image, or of a saved login's address.
fn host_of(name: &str) -> &str {
    let host = name.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
    if matches!(host, "index.docker.io" | "registry-1.docker.io") { HUB } else { host }
}

fn registry_of(image: &str) -> &str {
    match image.split_once('/') {
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => host_of(first),
        _ => HUB,
    }
}

/// The value of `X-Registry-Auth`, if the user has a login for that registry.
pub async fn login_for(image: &str, environment: &Environment) -> Result<Option<SecretString>, String> {
    let registry = registry_of(image);
    let podman = environment.variable("REGISTRY_AUTH_FILE").map(PathBuf::from).or_else(|| {
        Some(PathBuf::from(environment.variable("XDG_RUNTIME_DIR")?).join("containers/auth.json"))
    });
    for file in config_folder(environment).map(|folder| folder.join("config.json")).into_iter().chain(podman)
    {
        let Ok(text) = Credential::read_file(&file, environment) else { continue };
        let config = serde_json::from_str(&text).map_err(|_| format!("{} is not JSON", file.display()))?;
        if let Some(login) = find(&config, registry, environment).await? {
            return Ok(Some(BASE64_URL_SAFE.encode(login.to_string()).into()));
        }
    }
    Ok(None)
}

fn entry<'a>(table: &'a Value, registry: &str) -> Option<&'a Value> {
    table.as_object()?.iter().find(|(address, _)| host_of(address) == registry).map(|(_, entry)| entry)
}

async fn find(config: &Value, registry: &str, environment: &Environment) -> Result<Option<Value>, String> {
    let server = if registry == HUB { HUB_SERVER } else { registry };
    let helper = entry(&config["credHelpers"], registry).unwrap_or(&config["credsStore"]);
    if let Some(name) = helper.as_str().filter(|name| !name.is_empty()) {
        let program = format!("docker-credential-{name}");
        let mut command = environment.command(&program);
        command.arg("get");
        let printed = run_login_helper(command, server).await;
        let printed = printed.map_err(|problem| clean(&format!("{program} {problem}")))?;
        let found: Value =
            serde_json::from_slice(&printed).map_err(|_| format!("{program} printed no login"))?;
        return Ok(Some(if found["Username"] == TOKEN_USER {
            json!({ "identitytoken": found["Secret"], "serveraddress": server })
        } else {
            json!({ "username": found["Username"], "password": found["Secret"], "serveraddress": server })
        }));
    }
    let Some(saved) = entry(&config["auths"], registry) else { return Ok(None) };
    let decoded = BASE64_STANDARD.decode(saved["auth"].as_str().unwrap_or_default()).unwrap_or_default();
    let decoded = String::from_utf8_lossy(&decoded);
    let token = saved["identitytoken"].as_str().unwrap_or_default();
    let (user, password) = decoded.split_once(':').unwrap_or_default();
    let login =
        json!({ "username": user, "password": password, "identitytoken": token, "serveraddress": server });
    Ok((!user.is_empty() || !token.is_empty()).then_some(login))
}
