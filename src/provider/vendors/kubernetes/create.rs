//! A new sandbox: from an image, or claimed from a warm pool.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::client::{CLAIMS, Client, POOLS, SANDBOXES};
use super::describe::REASON;
use super::wire::{self, Claim, condition};
use crate::model::{
    CreateField, Error, Field, Resources, Result, Sandbox, Spec, State, VolumeFeature, abridge,
};
use crate::provider::Progress;
use crate::provider::support::{wait_until, without_nulls};

const POOL: &str = "pool";
const RUNTIME: &str = "runtime";
const STORAGE_CLASS: &str = "storage-class";
const PULL_SECRET: &str = "pull-secret";
const USER: &str = "user";

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Lower-case letters, digits and -. Left empty, one is made up"),
    CreateField::new(Field::Image, "An image with sh. Left empty, ubuntu:24.04"),
    CreateField::new(Field::Option(POOL), "A warm pool to claim it from, which sets its image and size"),
    CreateField::new(Field::Entrypoint, "The sandbox stops when this ends. Left empty, it idles"),
    CreateField::new(Field::Cpu, "Reserved, and its limit"),
    CreateField::new(Field::Memory, "Reserved, and its limit"),
    CreateField::new(Field::Disk, "A volume of this size for its workdir, which then outlives a stop"),
    CreateField::new(Field::Workdir, "Where shells start. With a disk, /workspace by default"),
    CreateField::new(Field::Ttl, "It is stopped this long after each start, or DELETED if it is from a pool"),
    CreateField::new(Field::Env, "NAME=VALUE, which whoever may read the sandbox can see"),
    CreateField::new(Field::Label, "NAME=VALUE, by the rules for Kubernetes labels"),
    CreateField::volumes(
        &[VolumeFeature::SubPath, VolumeFeature::ReadOnly],
        "CLAIM:/PATH, for a volume claim that exists",
    ),
    CreateField::new(Field::Option(RUNTIME), "A runtime class, such as gvisor"),
    CreateField::new(Field::Option(STORAGE_CLASS), "That of its disk"),
    CreateField::new(Field::Option(PULL_SECRET), "The secret with which its image is pulled"),
    CreateField::new(
        Field::Option(USER),
        "A user id other than 0, for a namespace that admits only restricted pods",
    ),
];

const DEFAULT_IMAGE: &str = "ubuntu:24.04";
const DEFAULT_WORKDIR: &str = "/workspace";
const WORK_VOLUME: &str = "work";
/// It reaps orphans, and ends at once when the pod is deleted.
const IDLE: [&str; 3] = ["sh", "-c", "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done"];
/// A node may have to be started, and the image pulled.
const START_TIMEOUT: Duration = Duration::from_secs(600);
const CLAIM_FAILURES: [&str; 6] = [
    "WarmPoolNotFound",
    "TemplateNotFound",
    "InvalidMetadata",
    "EnvVarsInjectionRejected",
    "VolumeClaimTemplatesError",
    "ReconcilerError",
];

pub async fn create(client: &Client, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
    let name = spec.name.clone().unwrap_or_else(|| format!("sandbox-{:06x}", fastrand::u32(..1 << 24)));
    if name.contains(|it: char| it.is_ascii_uppercase() || it == '_') || name.ends_with(['-', '.']) {
        return Err(Error::Invalid(
            "on Kubernetes, a name has lower-case letters, digits, and `-` between them".into(),
        ));
    }
    let id = match spec.option(POOL) {
        Some(pool) => claim(client, spec, &name, pool, progress).await?,
        None => client.create::<wire::Sandbox>(SANDBOXES, sandbox(spec, &name)?).await?.metadata.name,
    };
    let look = || async {
        let sandbox = super::get(client, &id).await?;
        progress(&format!("{name} is {}", explain(&sandbox)));
        Ok(Some(sandbox).filter(|sandbox| !sandbox.state.is_transitional()))
    };
    let exists = |rest: String| Error::Failed(format!("{name} exists, but {rest}"));
    match wait_until(START_TIMEOUT, look).await.map_err(|it| exists(format!("its state is unknown: {it}")))? {
        Some(sandbox) if sandbox.state == State::Running => Ok(sandbox),
        Some(sandbox) => Err(exists(format!("is {}", explain(&sandbox)))),
        None => Err(exists(format!("is still {}", explain(&super::get(client, &id).await?)))),
    }
}

fn explain(sandbox: &Sandbox) -> String {
    match sandbox.facts.iter().find(|fact| fact.label == REASON) {
        Some(reason) => format!("{}: {}", sandbox.state, reason.value),
        None => sandbox.state.to_string(),
    }
}

fn deadline(spec: &Spec) -> Result<Option<String>> {
    let at = spec.ttl.map(|ttl| Timestamp::now().checked_add(ttl)).transpose();
    Ok(at.map_err(|error| Error::Invalid(error.to_string()))?.map(wire::time))
}

/// The kubelet would take `$(NAME)` for a variable, and `$$` for one `$`.
fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        escaped.push(character);
        if character == '$' && text[at + 1..].starts_with(['$', '(']) {
            escaped.push('$');
        }
    }
    escaped
}

fn variables(spec: &Spec) -> Option<Vec<Value>> {
    let variables = spec.env.iter().map(|(name, value)| json!({ "name": name, "value": literal(value) }));
    (!spec.env.is_empty()).then(|| variables.collect())
}

fn sandbox(spec: &Spec, name: &str) -> Result<Value> {
    let disk = spec.resources.disk_bytes;
    if disk.is_none() && spec.option(STORAGE_CLASS).is_some() {
        return Err(Error::Invalid(format!("{STORAGE_CLASS} needs --disk")));
    }
    let disks = disk.map(|bytes| {
        let claim = without_nulls(json!({
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": spec.option(STORAGE_CLASS),
            "resources": { "requests": { "storage": mebibytes(bytes) } },
        }));
        json!([{ "metadata": { "name": WORK_VOLUME }, "spec": claim }])
    });
    let annotations = spec.ttl.map(|ttl| json!({ wire::TTL: ttl.as_secs().to_string() }));
    Ok(json!({
        "apiVersion": "agents.x-k8s.io/v1beta1",
        "kind": "Sandbox",
        "metadata": without_nulls(json!({ "name": name, "labels": spec.labels, "annotations": annotations })),
        "spec": without_nulls(json!({
            "podTemplate": { "metadata": { "labels": spec.labels }, "spec": pod(spec)? },
            "volumeClaimTemplates": disks,
            "shutdownTime": deadline(spec)?,
        })),
    }))
}

fn mebibytes(bytes: u64) -> String {
    format!("{}Mi", bytes.div_ceil(1 << 20))
}

fn pod(spec: &Spec) -> Result<Value> {
    let Resources { cpus, memory_bytes, disk_bytes } = spec.resources;
    let workdir = spec.workdir.as_deref().or(disk_bytes.map(|_| DEFAULT_WORKDIR));
    let mut mounts = Vec::new();
    if disk_bytes.is_some() {
        mounts.push(json!({ "name": WORK_VOLUME, "mountPath": workdir }));
    }
    let mut volumes = Vec::new();
    for (volume, number) in spec.volumes.iter().zip(1..) {
        let name = format!("volume-{number}");
        volumes.push(json!({ "name": name, "persistentVolumeClaim": { "claimName": volume.name } }));
        mounts.push(without_nulls(json!({
            "name": name, "mountPath": volume.path, "subPath": volume.sub_path, "readOnly": volume.is_read_only,
        })));
    }
    let amounts = without_nulls(json!({
        "cpu": cpus.map(|cpus| format!("{}m", (cpus * 1000.0).round())),
        "memory": memory_bytes.map(mebibytes),
    }));
    let command: Vec<_> = match &spec.entrypoint[..] {
        [] => IDLE.map(String::from).into(),
        words => words.iter().map(|word| literal(word)).collect(),
    };
    let user = spec.option(USER).map(|text| text.parse::<std::num::NonZeroU32>()).transpose();
    let user = user.map_err(|_| Error::Invalid(format!("{USER} takes a number other than 0")))?;
    let restricted = json!({ "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } });
    let container = without_nulls(json!({
        "name": "sandbox",
        "image": spec.image.as_deref().unwrap_or(DEFAULT_IMAGE),
        "command": command,
        "workingDir": workdir,
        "env": variables(spec),
        "resources": { "requests": amounts, "limits": amounts },
        "volumeMounts": (!mounts.is_empty()).then_some(mounts),
        "securityContext": user.map(|_| restricted),
    }));
    let mut security =
        without_nulls(json!({ "runAsUser": user, "fsGroup": user, "runAsNonRoot": user.map(|_| true) }));
    security["seccompProfile"] = json!({ "type": "RuntimeDefault" });
    Ok(without_nulls(json!({
        "containers": [container],
        "volumes": (!volumes.is_empty()).then_some(volumes),
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        // A restart would lose its files without a word.
        "restartPolicy": "Never",
        "runtimeClassName": spec.option(RUNTIME),
        "imagePullSecrets": spec.option(PULL_SECRET).map(|name| json!([{ "name": name }])),
        "securityContext": security,
    })))
}

/// Returns the name of the sandbox that the claim was given.
async fn claim(
    client: &Client,
    spec: &Spec,
    name: &str,
    pool: &str,
    progress: Progress<'_>,
) -> Result<String> {
    let has_shape = spec.image.is_some() || spec.workdir.is_some() || spec.resources != Resources::default();
    if has_shape || !spec.entrypoint.is_empty() || !spec.volumes.is_empty() || spec.options.len() > 1 {
        return Err(Error::Invalid("a pool sets all but a sandbox's name, ttl, labels and variables".into()));
    }
    if let Err(Error::NotFound) = client.read::<Value>(POOLS, pool).await {
        return Err(Error::Invalid(format!("the namespace has no warm pool `{pool}`")));
    }
    let lifecycle = deadline(spec)?.map(|at| json!({ "shutdownTime": at, "shutdownPolicy": "Delete" }));
    let object = json!({
        "apiVersion": "extensions.agents.x-k8s.io/v1beta1",
        "kind": "SandboxClaim",
        "metadata": { "name": name, "labels": spec.labels },
        "spec": without_nulls(json!({ "warmPoolRef": { "name": pool }, "lifecycle": lifecycle, "env": variables(spec) })),
    });
    let uid = client.create::<Claim>(CLAIMS, object).await?.metadata.uid;
    progress(&format!("waiting for a sandbox from {pool}"));
    let look = || async {
        let status = client.read::<Claim>(CLAIMS, name).await?.status;
        match condition(&status.conditions, "Ready") {
            _ if !status.sandbox.name.is_empty() => Ok(Some(status.sandbox.name)),
            Some(it) if CLAIM_FAILURES.contains(&&*it.reason) => Err(Error::Failed(abridge(&it.message))),
            _ => Ok(None),
        }
    };
    let cause = match wait_until(START_TIMEOUT, look).await {
        Ok(Some(sandbox)) => return Ok(sandbox),
        Ok(None) => "none came in time".into(),
        Err(error) => error.to_string(),
    };
    // A claim without a sandbox is in no list, and would block its name.
    let fate =
        if client.delete(CLAIMS, name, &uid).await.is_ok() { "was deleted again" } else { "still exists" };
    Err(Error::Failed(format!("the pool gave no sandbox ({cause}), and the claim {fate}")))
}
