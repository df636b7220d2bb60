//! Keys in the vault of a sandbox's egress sidecar, which adds them to requests.

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::Client;
use super::execd::Execd;
use crate::model::{ApiKey, Error, Result};

const SIDECAR_PORT: u16 = 18080;

pub async fn fill(client: &Arc<Client>, id: &str, keys: &[ApiKey]) -> Result<()> {
    let sidecar = Execd::locate(client, id).await?.neighbour(id, SIDECAR_PORT).await?;
    let credentials: Vec<_> = keys.iter().map(credential).collect();
    let bindings: Vec<_> = keys.iter().map(binding).collect();
    let request = sidecar.request(Method::POST, &["credential-vault"]).await?;
    let request = request.json(json!({ "credentials": credentials, "bindings": bindings }));
    let response = sidecar.http().send(&request).await?;
    if response.status.is_success() {
        return Ok(());
    }
    let cause = response.explanation().map(|cause| format!(": {cause}")).unwrap_or_default();
    Err(Error::Failed(format!("its egress sidecar answered {}{cause}", response.status)))
}

/// As a header's whole value, so that one kind of binding serves every scheme.
fn credential(key: &ApiKey) -> Value {
    json!({ "name": key.usage.name, "source": { "type": "inline", "value": key.usage.header_value(&key.value) } })
}

fn binding(ApiKey { usage, .. }: &ApiKey) -> Value {
    let base = usage.url.path().trim_end_matches('/');
    let mut paths: Vec<_> = usage.paths.iter().map(|path| format!("{base}{path}")).collect();
    if paths.is_empty() {
        paths.push(format!("{base}/*"));
    }
    json!({
        "name": usage.name,
        "match": { "hosts": [usage.host()], "paths": paths },
        "auth": { "type": "apiKey", "name": usage.header, "credential": usage.name },
    })
}
