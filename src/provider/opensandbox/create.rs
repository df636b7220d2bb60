//! From a spec to a sandbox whose daemon answers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::execd::Execd;
use super::server::Server;
use super::wire;
use crate::model::{Error, Field, Network, Offer, Result, Sandbox, Spec, State};
use crate::provider::Progress;

pub const OFFERS: &[Offer] = &[
    Offer::new(Field::Name, "Kept in its metadata. Left empty, one is made up"),
    Offer::new(
        Field::Image,
        "An image with bash, or a template's id. Left empty, osb's default or ubuntu:24.04",
    ),
    Offer::new(Field::Snapshot, "Start from a snapshot instead of an image"),
    Offer::new(Field::Entrypoint, "The sandbox ends for good when this does. Left empty, it idles"),
    Offer::new(Field::Cpu, "A limit. Left empty, 1"),
    Offer::new(Field::Memory, "A limit. Left empty, 2GiB"),
    Offer::new(Field::Ttl, "It is deleted then, even if paused. At least 1m. Left empty, it stays"),
    Offer::new(Field::Env, "NAME=VALUE"),
    Offer::new(Field::Label, "NAME=VALUE, by the rules for Kubernetes labels"),
    Offer::new(Field::Volume, "NAME:/PATH, for a Docker volume or a Kubernetes claim"),
    Offer::one_of(Field::Network, &["private", "none"], "none needs the server's egress sidecar"),
    Offer::new(Field::AllowHost, "It reaches no others. Needs the server's egress sidecar"),
    Offer::new(Field::Option("gpu"), "How many GPUs"),
    Offer::new(Field::Option("pool"), "A Kubernetes pool, which sets the image and the limits"),
    Offer::one_of(Field::Option("secure-access"), &["no", "yes"], "Endpoints need a token. Kubernetes only"),
];

const DEFAULT_IMAGE: &str = "ubuntu:24.04";
const DEFAULT_CPUS: f64 = 1.0;
const DEFAULT_MEMORY_BYTES: u64 = 2 << 30;
const IDLE: [&str; 3] = ["tail", "-f", "/dev/null"];
const TEMPLATE_PREFIX: &str = "tpl_";
const SHORTEST_TTL_SECONDS: i64 = 60;
/// The server pulls the image before it answers.
const CREATE_TIMEOUT: Duration = Duration::from_secs(900);
const READY_TIMEOUT: Duration = Duration::from_secs(300);
const DAEMON_TIMEOUT: Duration = Duration::from_secs(60);
const READY_POLL: Duration = Duration::from_millis(250);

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

/// There is no list of images, so those in use are offered.
pub async fn catalogue(server: &Server, default_image: Option<&str>) -> Result<Vec<String>> {
    let sandboxes = server.page::<wire::Sandbox>("sandboxes", &[], 1).await?.items;
    let images = sandboxes.into_iter().filter_map(|sandbox| Some(sandbox.image?.uri));
    // Only some servers on Kubernetes have templates.
    let templates = server.all::<Template>("templates", &[]).await.unwrap_or_default();
    let templates =
        templates.into_iter().filter(|it| it.status.phase == "Succeeded").map(|it| it.template_id);
    Ok(Vec::from_iter(BTreeSet::from_iter(images.chain(templates).chain(default_image.map(String::from)))))
}

pub async fn create(
    server: &Arc<Server>,
    spec: &Spec,
    default_image: Option<&str>,
    progress: Progress<'_>,
) -> Result<Sandbox> {
    check(spec).map_err(|problem| Error::Invalid(problem.into()))?;
    // Without a name of its own, one that is made from a snapshot would inherit its parent's.
    let name = spec.name.clone().or_else(|| spec.labels.get(wire::NAME).cloned());
    let name = name.unwrap_or_else(|| format!("sandbox-{:06x}", fastrand::u32(..1 << 24)));
    let filter = [("metadata", &*format!("{}={name}", wire::NAME))];
    if !server.page::<wire::Sandbox>("sandboxes", &filter, 1).await?.items.is_empty() {
        return Err(Error::Invalid(format!("there is a sandbox named `{name}` already")));
    }
    let body = body(spec, &name, default_image.unwrap_or(DEFAULT_IMAGE));
    let request = server.api.request(Method::POST, &["sandboxes"]).await?.json(body).timeout(CREATE_TIMEOUT);
    progress(&format!("creating {name}; the server may have to pull its image"));
    let created = Sandbox::from(server.send(&request).await?.json::<wire::Sandbox>()?);
    progress(&format!("waiting for {name} to answer"));
    await_daemon(server, &created.id)
        .await
        .map_err(|error| Error::Failed(format!("{name} exists, but does not answer: {error}")))
}

fn check(spec: &Spec) -> Result<(), &'static str> {
    let sets_shape =
        spec.image.is_some() || spec.resources != Default::default() || spec.option("gpu").is_some();
    match () {
        _ if spec.image.is_some() && spec.snapshot.is_some() => Err("give --image or --snapshot, not both"),
        _ if spec.option("pool").is_some() && sets_shape => {
            Err("a pool sets the image and the limits itself")
        }
        _ if spec.ttl.is_some_and(|ttl| ttl.as_secs() < SHORTEST_TTL_SECONDS) => {
            Err("the ttl must be 1m or more")
        }
        _ if spec.option("gpu").is_some_and(|count| count != "all" && count.parse::<u32>().is_err()) => {
            Err("gpu takes a count, or all")
        }
        _ if spec.name.is_some() && spec.labels.contains_key(wire::NAME) => {
            Err("the label `name` holds its name")
        }
        _ => Ok(()),
    }
}

/// A template or a pool has a shape of its own, and takes no defaults.
fn body(spec: &Spec, name: &str, default_image: &str) -> Value {
    let template = spec.image.as_deref().filter(|image| image.starts_with(TEMPLATE_PREFIX));
    let takes_defaults = template.is_none() && spec.option("pool").is_none();
    let image = spec.image.as_deref().unwrap_or(default_image);
    let entrypoint = match spec.entrypoint.is_empty() {
        true => takes_defaults.then(|| json!(IDLE)),
        false => Some(json!(spec.entrypoint)),
    };
    let sets_limits = spec.resources != Default::default() || spec.option("gpu").is_some();
    let volumes = (spec.volumes.iter().zip(1..)).map(|(volume, number)| {
        json!({ "name": format!("volume-{number}"), "pvc": { "claimName": volume.name }, "mountPath": volume.path })
    });
    let rules = spec.allowed_hosts.iter().map(|host| json!({ "action": "allow", "target": host }));
    let is_narrowed = spec.network == Some(Network::None) || !spec.allowed_hosts.is_empty();
    let mut body = json!({
        "image": (takes_defaults && spec.snapshot.is_none()).then(|| json!({ "uri": image })),
        "snapshotId": spec.snapshot,
        "templateId": template,
        "entrypoint": entrypoint,
        "resourceLimits": (takes_defaults || sets_limits).then(|| limits(spec)),
        "timeout": spec.ttl.map(|ttl| ttl.as_secs()),
        "env": (!spec.env.is_empty()).then_some(&spec.env),
        "metadata": spec.labels,
        "volumes": (!spec.volumes.is_empty()).then(|| Vec::from_iter(volumes)),
        "networkPolicy": is_narrowed.then(|| json!({ "defaultAction": "deny", "egress": Vec::from_iter(rules) })),
        "extensions": spec.option("pool").map(|pool| json!({ "poolRef": pool })),
        "secureAccess": spec.option("secure-access") == Some("yes"),
    });
    body["metadata"][wire::NAME] = json!(name);
    body
}

fn limits(spec: &Spec) -> Value {
    let mut limits = json!({
        "cpu": format!("{}m", (spec.resources.cpus.unwrap_or(DEFAULT_CPUS) * 1000.0).round()),
        "memory": format!("{}Mi", spec.resources.memory_bytes.unwrap_or(DEFAULT_MEMORY_BYTES).div_ceil(1 << 20)),
    });
    if let Some(count) = spec.option("gpu") {
        limits["gpu"] = json!(count);
    }
    limits
}

/// A sandbox shows as running before execd listens. One that has ended instead is returned as it is.
async fn await_daemon(server: &Arc<Server>, id: &str) -> Result<Sandbox> {
    let mut give_up = Instant::now() + READY_TIMEOUT;
    loop {
        let problem = match server.sandbox(id).await {
            Ok(sandbox) if sandbox.state == State::Running => {
                give_up = give_up.min(Instant::now() + DAEMON_TIMEOUT);
                match async { Execd::locate(server, id, server.uses_proxy).await?.ping().await }.await {
                    Ok(()) => return Ok(sandbox),
                    Err(error) => error,
                }
            }
            Ok(sandbox) if sandbox.state.is_passing() => Error::Failed(format!("it is {}", sandbox.state)),
            Err(error) if error.is_temporary() => error,
            settled => return settled,
        };
        if Instant::now() > give_up {
            return Err(problem);
        }
        sleep(READY_POLL).await;
    }
}
