//! From a spec to a running container.

use std::path::Path;

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::client::Client;
use super::images::{self, ImageConfig};
use super::{VERB_TIMEOUT, containers, mount, snapshots, volumes};
use crate::model::{CreateField, Error, Field, Network, Result, Spec, VolumeFeature};
use crate::mount::WORKSPACE;
use crate::provider::Progress;

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Left empty, the engine makes one up"),
    CreateField::new(Field::Image, "Any image with sh. Left empty, ubuntu:24.04"),
    CreateField::new(Field::Snapshot, "Start from a snapshot instead of an image"),
    CreateField::new(Field::Entrypoint, "Replaces the image's command. The sandbox stops when it ends"),
    CreateField::new(Field::Cpu, "A limit, such as 2 or 0.5"),
    CreateField::new(Field::Memory, "A limit, such as 512m or 2GiB"),
    CreateField::new(Field::Workdir, "Where shells start"),
    CreateField::new(Field::Env, "NAME=VALUE"),
    CreateField::new(Field::Label, "NAME=VALUE"),
    CreateField::new(Field::Mount, "A folder to share at /workspace, where shells then start"),
    CreateField::PROTECT_GIT,
    CreateField::volumes(VolumeFeature::ALL, "NAME:/PATH, /HOST:/PATH, or with :ro. It outlives the sandbox"),
    CreateField::new(Field::Port, "Published on a free port of 127.0.0.1"),
    CreateField::one_of(
        Field::Network,
        &["private", "none", "host"],
        "host shares the network of the engine's machine",
    ),
    CreateField::one_of(Field::Option("pull"), &["missing", "always", "never"], "When the image is fetched"),
    CreateField::new(Field::Option("user"), "Who runs its processes, such as 1000:1000"),
    CreateField::new(Field::Option("runtime"), "One that the engine has, such as runsc"),
];

const DEFAULT_IMAGE: &str = "ubuntu:24.04";
/// As an image's whole command, each only waits for input, and would make a stop wait for its kill.
const PROMPTS: [&str; 10] =
    ["sh", "ash", "bash", "dash", "zsh", "python", "python3", "node", "irb", "jshell"];
/// As the first process, it also reaps orphans, and lets a stop finish at once.
const IDLE: [&str; 3] = ["sh", "-c", "trap 'exit 0' TERM INT; while :; do sleep 3600 & wait $!; done"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Created {
    pub id: String,
}

/// Returns the container's id.
pub async fn create(
    client: &Client,
    spec: &Spec,
    run_folder: &Path,
    progress: Progress<'_>,
) -> Result<String> {
    check(client, spec)?;
    volumes::check(client, &spec.volumes).await?;
    let (reference, image) = obtain_image(client, spec, progress).await?;
    let request = client.request(Method::POST, &["containers", "create"]).await?.timeout(VERB_TIMEOUT);
    let request = request.optional_query("name", spec.name.as_ref());
    let mut body = body(spec, &reference, &image);
    mount::add(spec, &mut body, run_folder, &client.environment).await?;
    progress("starting the container");
    let Created { id } = client.send(&request.json(body)).await?.json()?;
    let start = client.request(Method::POST, &["containers", &id, "start"]).await?.timeout(VERB_TIMEOUT);
    match client.send(&start).await {
        Ok(_) => Ok(id),
        Err(error) if error.is_temporary() => Err(error),
        // It never ran, and would hold on to its name.
        Err(error) => {
            let _ = containers::remove(client, &id).await;
            Err(error)
        }
    }
}

fn check(client: &Client, spec: &Spec) -> Result<()> {
    let problem = match &spec.mount {
        Some(_) if client.remote_host().is_some() => {
            "--mount needs an engine on this machine; --from sends a copy of a repository".into()
        }
        Some(folder) if !folder.is_dir() => format!("{} is not a folder", folder.display()),
        _ if spec.image.is_some() && spec.snapshot.is_some() => "give --image or --snapshot, not both".into(),
        _ if !spec.ports.is_empty() && spec.network.unwrap_or_default() != Network::Private => {
            "--port needs a private network".into()
        }
        _ => return Ok(()),
    };
    Err(Error::Invalid(problem))
}

async fn obtain_image(client: &Client, spec: &Spec, progress: Progress<'_>) -> Result<(String, ImageConfig)> {
    let (reference, pull) = match &spec.snapshot {
        Some(id) => (snapshots::reference(id)?, Some("never")),
        None => (spec.image.as_deref().unwrap_or(DEFAULT_IMAGE).to_owned(), spec.option("pull")),
    };
    let mut image = images::inspect(client, &reference).await?;
    if pull == Some("always") || (image.is_none() && pull != Some("never")) {
        images::pull(client, &reference, progress).await?;
        image = images::inspect(client, &reference).await?;
    }
    match (image, &spec.snapshot) {
        (Some(image), _) => Ok((reference, image)),
        (None, Some(id)) => Err(Error::Invalid(format!("there is no snapshot `{id}`"))),
        (None, None) => Err(Error::Invalid(format!("the engine has no image `{reference}`"))),
    }
}

fn body(spec: &Spec, reference: &str, image: &ImageConfig) -> Value {
    let each_port = |value: Value| {
        spec.ports.iter().map(|port| (format!("{port}/tcp"), value.clone())).collect::<Map<_, _>>()
    };
    let volumes: Vec<_> = spec.volumes.iter().map(volumes::mount).collect();
    let mut body = json!({
        "Image": reference,
        "Env": spec.env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
        "Labels": spec.labels,
        "WorkingDir": spec.workdir.as_deref().or(spec.mount.as_ref().map(|_| WORKSPACE)),
        "User": spec.option("user"),
        // A shell that is the image's command, in whichever form, exits at the end of its input.
        "OpenStdin": true,
        "ExposedPorts": each_port(json!({})),
        "HostConfig": {
            "NanoCpus": spec.resources.cpus.map(|cpus| (cpus * 1e9).round() as u64),
            "Memory": spec.resources.memory_bytes,
            "Mounts": volumes,
            "PortBindings": each_port(json!([{ "HostIp": "127.0.0.1", "HostPort": "" }])),
            "NetworkMode": match spec.network.unwrap_or_default() {
                Network::Private => "bridge",
                other => other.as_str(),
            },
            "Runtime": spec.option("runtime"),
        },
    });
    if !spec.entrypoint.is_empty() {
        body["Entrypoint"] = json!(spec.entrypoint);
    } else if has_nothing_to_run(image) {
        body["Cmd"] = json!(IDLE);
    }
    body
}

fn has_nothing_to_run(image: &ImageConfig) -> bool {
    match image.cmd.as_deref().unwrap_or_default() {
        [] => image.entrypoint.as_ref().is_none_or(Vec::is_empty),
        [program] => program.rsplit('/').next().is_some_and(|name| PROMPTS.contains(&name)),
        _ => false,
    }
}
