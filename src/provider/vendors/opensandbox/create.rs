//! From a spec to a sandbox whose daemon answers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Client;
use super::execd::Execd;
use super::{snapshots, vault, wire};
use crate::model::{
    CreateField, Error, Field, Network, Result, Sandbox, Spec, State, Volume, VolumeFeature, clean,
};
use crate::net::{Request, join_path};
use crate::provider::Progress;
use crate::provider::support::keys::{StandIn, with_keys};
use crate::provider::support::wait_until;

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Kept in its metadata. Left empty, one is made up"),
    CreateField::new(
        Field::Image,
        "An image with bash, or a template's id. Left empty, osb's default or ubuntu:24.04",
    ),
    CreateField::new(Field::Snapshot, "Start from a snapshot instead of an image"),
    CreateField::new(Field::Entrypoint, "The sandbox ends for good when this does. Left empty, it idles"),
    CreateField::new(Field::Cpu, "A limit. Left empty, 1"),
    CreateField::new(Field::Memory, "A limit. Left empty, 2GiB"),
    CreateField::new(Field::Disk, "A limit on what it writes outside its volumes"),
    CreateField::new(Field::Ttl, "It is deleted then, even if paused. At least 1m. Left empty, it stays"),
    CreateField::new(Field::Env, "NAME=VALUE"),
    CreateField::new(Field::Label, "NAME=VALUE, by the rules for Kubernetes labels"),
    CreateField::volumes(
        VolumeFeature::ALL,
        "NAME:/PATH, NAME/FOLDER:/PATH or /HOST:/PATH; :ro makes it read-only",
    ),
    CreateField::one_of(Field::Network, &["private", "none"], "On a default server, none blocks only DNS"),
    CreateField::new(Field::AllowHost, "On a default server, this filters only DNS"),
    CreateField::new(Field::Option("gpu"), "How many GPUs"),
    CreateField::new(Field::Option("pool"), "A Kubernetes pool, which sets the image and the limits"),
    CreateField::one_of(
        Field::Option("secure-access"),
        &["no", "yes"],
        "Endpoints need a token. Kubernetes only",
    ),
    CreateField::new(Field::Extension, "NAME=VALUE, passed to the server as it is"),
    CreateField::SECRET,
];

const DEFAULT_IMAGE: &str = "ubuntu:24.04";
const DEFAULT_CPUS: f64 = 1.0;
const DEFAULT_MEMORY_BYTES: u64 = 2 << 30;
const IDLE: [&str; 3] = ["tail", "-f", "/dev/null"];
/// The server writes the first, and its reference the second.
const TEMPLATE_PREFIXES: [&str; 2] = ["tpl-", "tpl_"];
const POOL_EXTENSION: &str = "poolRef";
const FIRST_VERSION_WITH_DISK: [u32; 3] = [1, 3, 1];
/// The server does not tell whether its operator has changed that.
const POLICY_CAUTION: &str = "a default server filters only DNS, and not addresses";
const SHORTEST_TTL_SECONDS: i64 = 60;
/// The server pulls the image before it answers.
const CREATE_TIMEOUT: Duration = Duration::from_secs(900);
const READY_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Template {
    template_id: String,
    status: Build,
}

#[derive(Deserialize)]
struct Build {
    phase: String,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

/// There is no list of images, so those in use are offered.
pub async fn catalogue(client: &Client) -> Result<Vec<String>> {
    let sandboxes = client.page::<wire::Sandbox>("sandboxes", &[], 1).await?.items;
    let images = sandboxes.into_iter().filter_map(|sandbox| Some(sandbox.image?.uri));
    // Only some servers on Kubernetes have templates.
    let templates = client.all::<Template>("templates", &[]).await.unwrap_or_default();
    let built = templates.into_iter().filter(|it| it.status.phase == "Succeeded").map(|it| it.template_id);
    let names: BTreeSet<_> = images.chain(built).chain(client.default_image.clone()).collect();
    Ok(names.into_iter().collect())
}

pub async fn create(client: &Arc<Client>, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
    let spec = &with_keys(spec, StandIn::Ours)?;
    check(spec)?;
    if spec.resources.disk_bytes.is_some() {
        check_disk_support(client).await?;
    }
    // Without a name of its own, one that is made from a snapshot would inherit its parent's.
    let name = spec.name.clone().or_else(|| spec.labels.get(wire::NAME).cloned());
    let name = name.unwrap_or_else(|| format!("sandbox-{:06x}", fastrand::u32(..1 << 24)));
    let filter = [("metadata", &*format!("{}={name}", wire::NAME))];
    if !client.page::<wire::Sandbox>("sandboxes", &filter, 1).await?.items.is_empty() {
        return Err(Error::Invalid(format!("there is a sandbox named `{name}` already")));
    }
    let mut body = body(spec, &name, client.default_image.as_deref().unwrap_or(DEFAULT_IMAGE));
    if let Some(snapshot) = &spec.snapshot
        && !sets_limits(spec)
        && snapshots::fixes_limits(client, snapshot).await
    {
        body["resourceLimits"] = Value::Null;
    }
    let request = client.api.request(Method::POST, &["sandboxes"]).await?.json(body).timeout(CREATE_TIMEOUT);
    progress(&format!("creating {name}; the server may have to pull its image"));
    let created = Sandbox::from(client.send(&request).await?.json::<wire::Sandbox>()?);
    progress(&format!("waiting for {name} to answer"));
    let mut sandbox = await_daemon(client, &created.id)
        .await
        .map_err(|error| Error::Failed(format!("{name} exists, but does not answer: {error}")))?;
    if !spec.keys.is_empty()
        && let Err(error) = vault::fill(client, &created.id, &spec.keys).await
    {
        let is_deleted = client.change(Method::DELETE, &["sandboxes", &created.id]).await.is_ok();
        let fate = if is_deleted { "was deleted again" } else { "exists without them" };
        return Err(Error::Failed(format!("cannot store its keys ({error}), so {name} {fate}")));
    }
    if has_network_policy(spec) {
        sandbox.caution = Some(POLICY_CAUTION);
    }
    Ok(sandbox)
}

/// A tag or a registry shows that a name with the same start is an image's.
fn template(spec: &Spec) -> Option<&str> {
    let image = spec.image.as_deref().filter(|image| !image.contains([':', '/']))?;
    TEMPLATE_PREFIXES.iter().any(|prefix| image.starts_with(prefix)).then_some(image)
}

fn pool(spec: &Spec) -> Option<&str> {
    spec.option("pool").or(spec.extensions.get(POOL_EXTENSION).map(String::as_str))
}

fn sets_limits(spec: &Spec) -> bool {
    spec.resources != Default::default() || spec.option("gpu").is_some()
}

fn has_network_policy(spec: &Spec) -> bool {
    spec.network == Some(Network::None) || !spec.allowed_hosts.is_empty()
}

/// An older server would ignore the limit. One that does not tell its version is taken to be new.
async fn check_disk_support(client: &Client) -> Result<()> {
    let mut root = client.api.base.clone();
    if let Ok(mut path) = root.path_segments_mut() {
        path.pop_if_empty().pop();
    }
    let response = client.api.http.send(&Request::new(Method::GET, join_path(&root, &["version"]))).await?;
    let Ok(Version { version }) = response.json() else { return Ok(()) };
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    if numbers.len() == FIRST_VERSION_WITH_DISK.len() && numbers[..] < FIRST_VERSION_WITH_DISK[..] {
        let problem = format!("server {} cannot honour --disk, which needs 1.3.1 or later", clean(&version));
        return Err(Error::Invalid(problem));
    }
    Ok(())
}

fn check(spec: &Spec) -> Result<()> {
    let problem = if spec.image.is_some() && spec.snapshot.is_some() {
        "give --image or --snapshot, not both"
    } else if spec.option("pool").is_some() && spec.extensions.contains_key(POOL_EXTENSION) {
        "give the option pool or the extension poolRef, not both"
    } else if template(spec).is_some() && spec.ttl.is_none() {
        "a template needs --ttl"
    } else if pool(spec).is_some() && (spec.image.is_some() || sets_limits(spec)) {
        "a pool sets the image and the limits itself"
    } else if spec.ttl.is_some_and(|ttl| ttl.as_secs() < SHORTEST_TTL_SECONDS) {
        "the ttl must be 1m or more"
    } else if spec.option("gpu").is_some_and(|count| count != "all" && count.parse::<u32>().is_err()) {
        "gpu takes a count, or all"
    } else if spec.name.is_some() && spec.labels.contains_key(wire::NAME) {
        "the label `name` holds its name"
    } else {
        return Ok(());
    };
    Err(Error::Invalid(problem.into()))
}

/// A template or a pool has a shape of its own, and takes no defaults.
fn body(spec: &Spec, name: &str, default_image: &str) -> Value {
    let template = template(spec);
    let takes_defaults = template.is_none() && pool(spec).is_none();
    let image = spec.image.as_deref().unwrap_or(default_image);
    let entrypoint = if spec.entrypoint.is_empty() {
        takes_defaults.then(|| json!(IDLE))
    } else {
        Some(json!(spec.entrypoint))
    };
    let volumes: Vec<Value> = spec.volumes.iter().zip(1..).map(|(it, number)| volume(it, number)).collect();
    let rules = spec.allowed_hosts.iter().map(|host| json!({ "action": "allow", "target": host }));
    let default_action = if has_network_policy(spec) { "deny" } else { "allow" };
    let policy = json!({ "defaultAction": default_action, "egress": rules.collect::<Vec<_>>() });
    let mut extensions = spec.extensions.clone();
    if let Some(pool) = pool(spec) {
        extensions.insert(POOL_EXTENSION.into(), pool.into());
    }
    let mut body = json!({
        "image": (takes_defaults && spec.snapshot.is_none()).then(|| json!({ "uri": image })),
        "snapshotId": spec.snapshot,
        "templateId": template,
        "entrypoint": entrypoint,
        "resourceLimits": (takes_defaults || sets_limits(spec)).then(|| limits(spec)),
        "timeout": spec.ttl.map(|ttl| ttl.as_secs()),
        "env": (!spec.env.is_empty()).then_some(&spec.env),
        "metadata": spec.labels,
        "volumes": (!spec.volumes.is_empty()).then_some(volumes),
        "networkPolicy": has_network_policy(spec).then_some(&policy),
        "extensions": (!extensions.is_empty()).then_some(extensions),
        "secureAccess": spec.option("secure-access") == Some("yes"),
    });
    if !spec.keys.is_empty() {
        // The sidecar that adds keys is started only for a sandbox with a policy.
        body["networkPolicy"] = policy;
        body["credentialProxy"] = json!({ "enabled": true });
    }
    body["metadata"][wire::NAME] = json!(name);
    body
}

fn volume(volume: &Volume, number: usize) -> Value {
    let mut body = json!({ "name": format!("volume-{number}"), "mountPath": volume.path, "readOnly": volume.is_read_only });
    if volume.uses(VolumeFeature::HostPath) {
        body["host"] = json!({ "path": volume.name });
    } else {
        body["pvc"] = json!({ "claimName": volume.name });
    }
    if let Some(sub_path) = &volume.sub_path {
        body["subPath"] = json!(sub_path);
    }
    body
}

fn limits(spec: &Spec) -> Value {
    let mut limits = json!({
        "cpu": format!("{}m", (spec.resources.cpus.unwrap_or(DEFAULT_CPUS) * 1000.0).round()),
        "memory": format!("{}Mi", spec.resources.memory_bytes.unwrap_or(DEFAULT_MEMORY_BYTES).div_ceil(1 << 20)),
    });
    if let Some(bytes) = spec.resources.disk_bytes {
        limits["disk"] = json!(format!("{}Mi", bytes.div_ceil(1 << 20)));
    }
    if let Some(count) = spec.option("gpu") {
        limits["gpu"] = json!(count);
    }
    limits
}

/// A sandbox shows as running before execd listens. One that has ended, or is slow to start, is returned as it is.
async fn await_daemon(client: &Arc<Client>, id: &str) -> Result<Sandbox> {
    let look = || async {
        let sandbox = client.sandbox(id).await?;
        if sandbox.state == State::Running {
            // A gateway may give any answer until it has learnt of the sandbox.
            let answer = async { Execd::locate(client, id).await?.ping().await }.await;
            answer.map_err(|error| Error::Unreachable(error.to_string()))?;
        }
        Ok(Some(sandbox).filter(|sandbox| !sandbox.state.is_transitional()))
    };
    match wait_until(READY_TIMEOUT, look).await? {
        Some(sandbox) => Ok(sandbox),
        None => client.sandbox(id).await,
    }
}
