//! Creating, which is a WebSocket upgrade: each one that arrives makes another sandbox.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};

use super::Deno;
use super::records::Record;
use super::rpc::Rpc;
use super::wire::{NAME_LABEL, Row};
use crate::model::{CreateField, Error, Field, Result, Sandbox, Spec};
use crate::net::{Request, retry};
use crate::provider::support::keys::{StandIn, with_keys};

const REGIONS: &[&str] = &["ord", "ams"];
const MAX_TTL: SignedDuration = SignedDuration::from_mins(30);
const DEFAULT_MEMORY_MIB: u64 = 1280;
/// Deno allows five, and the name takes one.
const MAX_LABELS: usize = 4;
const BOOT_TIMEOUT: Duration = Duration::from_secs(120);

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Kept in the label `name`. Left empty, one is made up"),
    CreateField::new(Field::Image, "A bootable volume, which keeps what is written, or a snapshot of one"),
    CreateField::new(Field::Snapshot, "A snapshot of a bootable volume"),
    CreateField::new(Field::Memory, "From 768m to 4GiB; 1280m by default"),
    CreateField::new(Field::Ttl, "How long until it is deleted; 30m by default and at most"),
    CreateField::new(Field::Env, "Variables for every command and shell"),
    CreateField::new(Field::Label, "Up to 4"),
    CreateField::new(Field::Volume, "Volumes in its region"),
    CreateField::new(Field::Port, "Ports that get a public URL"),
    CreateField::new(Field::AllowHost, "The only hosts that it can reach"),
    CreateField::one_of(Field::Option("region"), REGIONS, "Chicago or Amsterdam"),
    CreateField::SECRET,
];

impl Deno {
    pub(super) async fn create_sandbox(&self, spec: &Spec) -> Result<Sandbox> {
        let spec = &with_keys(spec, StandIn::TheProviders)?;
        let name = spec.name.clone().unwrap_or_else(|| format!("sandbox-{:08x}", fastrand::u32(..)));
        let labels = labels(spec, &name).map_err(Error::Invalid)?;
        let now = Timestamp::now();
        let region = spec.option("region").unwrap_or(REGIONS[0]);
        let ttl = spec.ttl.unwrap_or(MAX_TTL);
        if ttl > MAX_TTL {
            return Err(Error::Invalid(
                "Deno grants 30m at most; `sandbar extend` asks for more later".into(),
            ));
        }
        let stop_at = now + ttl;
        let config = config(spec, &labels, stop_at).map_err(Error::Invalid)?;
        if self.find_named(&name).await?.is_some() {
            return Err(Error::Invalid(format!("there is a sandbox named {name} already")));
        }
        let (id, rpc) = self.boot(region, &name, &config).await?;
        let record = Record { created_at: Some(now), stop_at: Some(stop_at), urls: Vec::new() };
        self.set_up(&id, rpc, spec, record).await.map_err(|error| {
            Error::Failed(format!("it was created as {name}, but could not be set up: {error}"))
        })?;
        let region = Some(region.into());
        let created_at = Some(now.to_string());
        let row = Row { id, status: "running".into(), region, created_at, labels: Some(labels) };
        Ok(row.into_model(Some(stop_at)))
    }

    async fn find_named(&self, name: &str) -> Result<Option<Row>> {
        self.find(|row| !row.is_gone() && row.name() == name).await
    }

    /// The id comes only with the upgrade's answer. If that is lost, the name finds the sandbox.
    async fn boot(&self, region: &str, name: &str, config: &Value) -> Result<(String, Option<Rpc>)> {
        let request = self.client.regional_request(Method::GET, region, &["sandboxes", "create"]).await?;
        let request = request
            .secret_header("x-deno-sandbox-config", &BASE64_STANDARD.encode(ascii_json(config)).into())?;
        let request = Request { repeatable: false, timeout: BOOT_TIMEOUT, ..request };
        match self.client.http.websocket(&request, |response| self.client.parse_error(response)).await {
            Ok((headers, socket)) => {
                if let Some(id) = headers.get("x-deno-sandbox-id").and_then(|id| id.to_str().ok()) {
                    return Ok((id.to_owned(), Some(Rpc::new(socket))));
                }
            }
            Err(Error::OutcomeUnknown) => {}
            Err(error) => return Err(error),
        }
        let found = retry(|| self.find_named(name)).await;
        found.ok().flatten().map(|row| (row.id, None)).ok_or(Error::OutcomeUnknown)
    }

    async fn set_up(&self, id: &str, rpc: Option<Rpc>, spec: &Spec, record: Record) -> Result<()> {
        self.records.change(id, move |blank| *blank = record).await?;
        let mut rpc = match rpc {
            Some(rpc) => rpc,
            None => self.open_rpc(id).await?,
        };
        for (key, value) in &spec.env {
            rpc.call::<Value>("envSet", json!({ "key": key, "value": value })).await?;
        }
        for &port in &spec.ports {
            self.publish(id, &mut rpc, port).await?;
        }
        rpc.close().await;
        Ok(())
    }
}

fn labels(spec: &Spec, name: &str) -> Result<BTreeMap<String, String>, String> {
    let mut labels = spec.labels.clone();
    if labels.len() > MAX_LABELS {
        return Err(format!("Deno takes {MAX_LABELS} labels besides the name"));
    }
    match labels.insert(NAME_LABEL.into(), name.into()) {
        Some(_) => Err(format!("the label `{NAME_LABEL}` holds its name; write ACCOUNT/NAME")),
        None => Ok(labels),
    }
}

/// Without `stop_at_ms`, the sandbox would be destroyed when the creating socket closes.
fn config(spec: &Spec, labels: &BTreeMap<String, String>, stop_at: Timestamp) -> Result<Value, String> {
    let memory = spec.resources.memory_bytes.map_or(DEFAULT_MEMORY_MIB, |bytes| bytes.div_ceil(1 << 20));
    if !(768..=4096).contains(&memory) {
        return Err("Deno gives from 768 MiB to 4 GiB of memory".into());
    }
    let volumes: Vec<_> =
        spec.volumes.iter().map(|it| json!({ "volume": it.name, "path": it.path })).collect();
    let mut config = json!({ "stop_at_ms": stop_at.as_millisecond(), "memory_mb": memory, "labels": labels, "volumes": volumes });
    match (&spec.image, &spec.snapshot) {
        (Some(_), Some(_)) => return Err("give --image or --snapshot, not both".into()),
        (Some(root), None) | (None, Some(root)) => config["root"] = json!({ "volume": root }),
        (None, None) => {}
    }
    if !spec.allowed_hosts.is_empty() {
        config["allow_net"] = json!(spec.allowed_hosts);
    }
    for key in &spec.keys {
        config["secrets"][&key.usage.native_env] = json!({ "hosts": [key.usage.host()], "value": key.value });
    }
    Ok(config)
}

/// The server may read the header's bytes as Latin-1.
fn ascii_json(value: &Value) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    value.to_string().encode_utf16().map(escape).collect()
}
