//! New sandboxes, and the templates that they start from.

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::DEFAULT_TTL;
use super::client::Client;
use super::wire::{Handle, Listed, NAME_KEY, TTL_KEY};
use crate::model::{CreateField, Error, Field, Network, Resources, Result, Spec};
use crate::provider::Progress;
use crate::provider::support::keys::{StandIn, headers_by_host, stored_name, with_keys};

const DEFAULT_TEMPLATE: &str = "base";
const ON_TIMEOUT: &str = "on-timeout";
const PORTS: &str = "ports";

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Kept in its metadata. Left empty, the id is shown"),
    CreateField::new(Field::Image, "A template's name or id. The default is base"),
    CreateField::new(Field::Snapshot, "A snapshot's id, in place of a template"),
    CreateField::new(Field::Cpu, "Whole cores, within the template's range"),
    CreateField::new(Field::Memory, "Within the template's range"),
    CreateField::new(Field::Ttl, "For each run; 30m by default. A plan allows 1h or 24h"),
    CreateField::new(Field::Env, "For every shell and command"),
    CreateField::new(Field::Label, "Kept in its metadata"),
    CreateField::new(Field::Volume, "One of the project's volumes, as NAME:/PATH"),
    CreateField::one_of(
        Field::Network,
        &["private", "none"],
        "Whether it reaches the internet. Its ports keep their URLs",
    ),
    CreateField::new(
        Field::AllowHost,
        "The only hosts that it reaches, besides DNS. Names work on ports 80 and 443",
    ),
    CreateField::one_of(Field::Option(ON_TIMEOUT), &["pause", "delete"], "What happens at its deadline"),
    CreateField::one_of(
        Field::Option(PORTS),
        &["public", "private"],
        "Whether its URLs work without a token",
    ),
    CreateField::SECRET,
];

/// Returns the new sandbox's id.
pub async fn create(client: &Client, spec: &Spec, progress: Progress<'_>) -> Result<String> {
    let spec = &with_keys(spec, StandIn::Ours)?;
    let mut body = body(spec)?;
    if let Some(name) = &spec.name {
        refuse_taken_name(client, name).await?;
    }
    for key in &spec.keys {
        let secret = json!({ "name": stored_name(key), "value": key.value });
        let request = client.change(Method::POST, &["secrets"]).await?.json(secret);
        let response = client.api.http.send(&request).await?;
        if response.status != StatusCode::CONFLICT {
            let refusal =
                |error| Error::Failed(format!("cannot store the secret {}: {error}", key.usage.name));
            client.checked(&request, response).map_err(refusal)?;
        }
    }
    // Self-hosted servers have only the older route, which takes no sizes and is secured only on request.
    let path: &[&str] = if spec.resources == Resources::default() {
        body["secure"] = json!(true);
        &["sandboxes"]
    } else {
        &["v2", "sandboxes"]
    };
    progress("starting a virtual machine");
    let request = client.change(Method::POST, path).await?.json(body);
    Ok(client.send(&request).await?.json::<Handle>()?.id)
}

fn body(spec: &Spec) -> Result<Value> {
    let invalid = |message: &str| Err(Error::Invalid(message.into()));
    if spec.image.is_some() && spec.snapshot.is_some() {
        return invalid("a snapshot takes the place of the image; give one of them");
    }
    let mut metadata = spec.labels.clone();
    if spec.name.as_ref().is_some_and(|name| metadata.insert(NAME_KEY.into(), name.clone()).is_some()) {
        return invalid("the label `name` holds the sandbox's name; give one of them");
    }
    if metadata.contains_key(TTL_KEY) {
        return invalid(&format!("the label `{TTL_KEY}` is sandbar's own; use --ttl"));
    }
    if let Some(ttl) = spec.ttl {
        metadata.insert(TTL_KEY.into(), ttl.as_secs().to_string());
    }
    let mut body = json!({
        "templateID": spec.snapshot.as_deref().or(spec.image.as_deref()).unwrap_or(DEFAULT_TEMPLATE),
        "timeout": spec.ttl.unwrap_or(DEFAULT_TTL).as_secs(),
        "autoPause": spec.option(ON_TIMEOUT) != Some("delete"),
        "metadata": metadata,
        "envVars": spec.env,
    });
    if let Some(cpus) = spec.resources.cpus {
        if cpus.fract() != 0.0 {
            return invalid("e2b gives whole CPUs only");
        }
        body["cpuCount"] = json!(cpus as u32);
    }
    if let Some(bytes) = spec.resources.memory_bytes {
        body["memoryMB"] = json!(bytes.div_ceil(1 << 20));
    }
    if !spec.volumes.is_empty() {
        body["volumeMounts"] =
            spec.volumes.iter().map(|it| json!({ "name": it.name, "path": it.path })).collect();
    }
    if spec.network == Some(Network::None) {
        body["allow_internet_access"] = json!(false);
    }
    if !spec.allowed_hosts.is_empty() {
        // Allowing some hosts forbids no others.
        body["network"] = json!({ "allowOut": spec.allowed_hosts, "denyOut": ["0.0.0.0/0"] });
    }
    // A key that is written out in a rule could come back in the sandbox's details.
    for (host, headers) in
        headers_by_host(&spec.keys, |key| format!("${{e2b.secrets.{}}}", stored_name(key)))?
    {
        body["network"]["rules"][host] = json!([{ "transform": { "headers": headers } }]);
    }
    if spec.option(PORTS) == Some("private") {
        body["network"]["allowPublicTraffic"] = json!(false);
    }
    Ok(body)
}

/// The server would take it, and neither sandbox could then be reached by name.
async fn refuse_taken_name(client: &Client, name: &str) -> Result<()> {
    let request = client.get(&["v2", "sandboxes"]).await?.query("metadata", format!("{NAME_KEY}={name}"));
    let (rows, _) = client.page::<Listed>(request, None).await?;
    if rows.into_iter().any(|row| row.into_sandbox(None).name == name) {
        return Err(Error::Invalid(format!("a sandbox named {name} exists already")));
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Template {
    #[serde(rename = "templateID")]
    id: String,
    names: Option<Vec<String>>,
    build_status: Option<String>,
}

/// The default, then the project's own, then the vendor's.
pub async fn templates(client: &Client) -> Result<Vec<String>> {
    let own = client.get(&["v2", "templates"]).await?;
    let stock = client.get(&["default-templates"]).await?;
    let (own, stock) = tokio::join!(client.every_page::<Template>(own), client.send(&stock));
    // Self-hosted servers have no such route.
    let stock: Vec<Template> = stock.and_then(|response| response.json()).unwrap_or_default();
    let mut names = vec![DEFAULT_TEMPLATE.to_owned()];
    for template in own?.into_iter().chain(stock).filter(|it| it.build_status.as_deref() == Some("ready")) {
        let name = template.names.into_iter().flatten().next().unwrap_or(template.id);
        if !names.contains(&name) {
            names.push(name);
        }
    }
    Ok(names)
}
