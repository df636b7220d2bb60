//! Buckets as volumes. They are the only storage that outlives a container.
//!
//! A volume names one of the account's `buckets`, or else an R2 binding of the Worker.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::json;
use url::Url;

use super::client::Client;
use crate::config::{ConfigError, Credential, Environment, Table};
use crate::model::{Error, Result, Volume};

pub struct Buckets {
    by_name: BTreeMap<String, Bucket>,
    environment: Arc<Environment>,
}

/// On any server that speaks S3.
struct Bucket {
    endpoint: Url,
    /// The key's id and its secret. Without them, the Worker uses its own.
    key: Option<(String, Credential)>,
    /// Whether the Worker signs each request, so that the key stays out of the container.
    proxies_key: bool,
}

impl Buckets {
    pub fn read(settings: &mut Table, environment: &Arc<Environment>) -> Result<Self, ConfigError> {
        let mut tables = settings.table("buckets")?;
        let mut buckets = BTreeMap::new();
        for name in tables.keys() {
            let mut table = tables.table(&name)?;
            let endpoint = table.url("endpoint")?;
            let key_id = table.text("access_key_id")?;
            let secret = Credential::read(&mut table)?;
            let proxies_key = table.boolean("credential_proxy")?.unwrap_or(false);
            table.finish()?;
            let endpoint = endpoint.ok_or_else(|| table.error("endpoint", "this key is required"))?;
            if key_id.is_some() != secret.is_some() {
                let problem = "it goes together with its secret, in `token_env`, `token_command` or `token`";
                return Err(table.error("access_key_id", problem));
            }
            buckets.insert(name, Bucket { endpoint, key: key_id.zip(secret), proxies_key });
        }
        Ok(Self { by_name: buckets, environment: environment.clone() })
    }

    /// One that is mounted already stays as it is.
    pub async fn mount(&self, client: &Client, id: &str, volume: &Volume) -> Result<()> {
        let mut body = json!({ "mountPath": volume.path, "options": { "readOnly": volume.is_read_only } });
        if let Some(folder) = &volume.sub_path {
            body["options"]["prefix"] = format!("/{}/", folder.trim_matches('/')).into();
        }
        let mut secret = None;
        if let Some(bucket) = self.by_name.get(&volume.name) {
            body["bucket"] = volume.name.as_str().into();
            let options = &mut body["options"];
            options["endpoint"] = bucket.endpoint.as_str().trim_end_matches('/').into();
            options["credentialProxy"] = bucket.proxies_key.into();
            if let Some((key_id, credential)) = &bucket.key {
                let secret = secret.insert(credential.token(&self.environment).await?).expose_secret();
                options["credentials"] = json!({ "accessKeyId": key_id, "secretAccessKey": secret });
            }
        } else {
            body["binding"] = volume.name.as_str().into();
        }
        let request = client.request(Method::POST, id, &["mount"]).await?.json(body);
        let mut response = client.api.http.send(&request).await?;
        let answer = String::from_utf8_lossy(&response.body);
        let is_mounted = answer.contains("Mount path") && answer.contains("already in use");
        if response.status.is_success() || is_mounted {
            return Ok(());
        }
        // The mount program's error may quote the key.
        if let Some(secret) = secret {
            response.body = answer.replace(secret.expose_secret(), "…").into_bytes();
        }
        Err(Error::Failed(format!("cannot mount {}: {}", volume.name, client.parse_error(response))))
    }
}

/// A snapshot has to leave a bucket out, and the bridge takes such paths as a list of patterns.
pub fn check_path(volume: &Volume) -> Result<()> {
    let path = &volume.path;
    let is_plain = path.split('/').skip(1).all(|part| !matches!(part, "" | "."))
        && !path.contains([',', '*', '?', '[', '\\'])
        && !path.contains("..");
    if path == "/workspace" || !is_plain {
        return Err(Error::Invalid(format!(
            "a bucket cannot be mounted at {path}; use a plain path such as /data or /workspace/data"
        )));
    }
    Ok(())
}
