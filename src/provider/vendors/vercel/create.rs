//! What a new sandbox can be given, and the body that asks for it.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::model::{CreateField, Field, Network, Spec, parse_duration};
use crate::provider::support::keys::{StandIn, headers_by_host, with_keys};
use crate::provider::support::without_nulls;

/// Vercel's own five minutes are too few for a person, and its smallest plan allows 45.
const DEFAULT_TTL: SignedDuration = SignedDuration::from_mins(30);
const DEFAULT_SNAPSHOT_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
const MAX_KEPT_SNAPSHOTS: u8 = 10;

const REGION: &str = "region";
const PERSISTENT: &str = "persistent";
const SNAPSHOT_EXPIRATION: &str = "snapshotExpiration";
const KEEP_LAST_SNAPSHOTS: &str = "keepLastSnapshots";

pub const IMAGES: [&str; 5] = [
    "vercel/sandbox/universal:latest",
    "vercel/sandbox/node:24",
    "vercel/sandbox/python:3.14",
    "vercel/sandbox/ubuntu",
    "vercel/sandbox/arch",
];

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Letters, digits, - and _. Left empty, one is made up"),
    CreateField::new(Field::Image, "An image in Vercel's registry; vercel/sandbox/universal by default"),
    CreateField::new(Field::Snapshot, "The id of a snapshot to start from"),
    CreateField::new(Field::Repo, "A git URL to clone"),
    CreateField::new(Field::Cpu, "Whole CPUs, each with 2 GiB of memory"),
    CreateField::new(Field::Ttl, "How long each run lasts before it is stopped; 30m by default"),
    CreateField::new(Field::Env, "Variables for every command and shell"),
    CreateField::new(Field::Label, "Up to 5 tags"),
    CreateField::new(Field::Volume, "Drives, mounted for reading and writing"),
    CreateField::new(Field::Port, "Up to 15 ports, each with a public URL"),
    CreateField::one_of(Field::Network, &["private", "none"], "Whether it can reach the internet"),
    CreateField::new(Field::AllowHost, "The only hosts that it can reach"),
    CreateField::new(Field::Option(REGION), "Such as iad1 (the default), sfo1 or fra1"),
    CreateField::one_of(Field::Option(PERSISTENT), &["true", "false"], "Whether its files survive a stop"),
    CreateField::new(Field::Option(SNAPSHOT_EXPIRATION), "How long snapshots last, or never; 30d by default"),
    CreateField::new(Field::Option(KEEP_LAST_SNAPSHOTS), "Delete all but this many snapshots, from 1 to 10"),
    CreateField::SECRET,
];

pub fn body(spec: &Spec, project: &str) -> Result<Value, String> {
    let spec = &with_keys(spec, StandIn::Ours).map_err(|error| error.to_string())?;
    let mut body = json!({
        "projectId": project,
        "name": spec.name.as_deref().map(name).transpose()?,
        "image": spec.image,
        "source": source(spec)?,
        "resources": spec.resources.cpus.map(resources).transpose()?,
        "timeout": spec.ttl.unwrap_or(DEFAULT_TTL).as_millis(),
        "ports": spec.ports,
        "env": (!spec.env.is_empty()).then_some(&spec.env),
        "tags": (!spec.labels.is_empty()).then_some(&spec.labels),
        "networkPolicy": network_policy(spec)?,
        "region": spec.option(REGION),
        "persistent": spec.option(PERSISTENT) != Some("false"),
        // Left to Vercel, a stop may delete every earlier snapshot.
        "snapshotExpiration": snapshot_life(spec.option(SNAPSHOT_EXPIRATION))?.as_millis(),
        "keepLastSnapshots": retention(spec.option(KEEP_LAST_SNAPSHOTS))?,
    });
    for volume in &spec.volumes {
        body["mounts"][&volume.path] = json!({ "drive": volume.name, "mode": "read-write" });
    }
    Ok(without_nulls(body))
}

fn name(name: &str) -> Result<&str, String> {
    match name {
        _ if name.contains('.') => Err("Vercel takes no `.` in a name".into()),
        // The sandbox would share its URL with a list.
        "sessions" | "snapshots" | "drives" => {
            Err(format!("Vercel's API keeps the name `{name}` for itself"))
        }
        _ => Ok(name),
    }
}

fn source(spec: &Spec) -> Result<Option<Value>, String> {
    match (&spec.snapshot, &spec.repo) {
        (Some(id), None) if spec.image.is_none() => Ok(Some(json!({ "type": "snapshot", "snapshotId": id }))),
        (Some(_), _) => Err("--snapshot goes with neither --image nor --repo".into()),
        (None, repo) => Ok(repo.as_ref().map(|url| json!({ "type": "git", "url": url }))),
    }
}

fn resources(cpus: f64) -> Result<Value, String> {
    if cpus.fract() != 0.0 {
        return Err("Vercel gives whole CPUs".into());
    }
    Ok(json!({ "vcpus": cpus as u32 }))
}

fn network_policy(spec: &Spec) -> Result<Option<Value>, String> {
    if spec.network == Some(Network::None) {
        return Ok(Some(json!({ "mode": "deny-all" })));
    }
    if spec.keys.is_empty() {
        return Ok((!spec.allowed_hosts.is_empty()).then(|| json!({ "allow": spec.allowed_hosts })));
    }
    // A rule for one host blocks all others, unless `*` is there too.
    let others = if spec.allowed_hosts.is_empty() { &["*".to_owned()][..] } else { &spec.allowed_hosts };
    let mut allowed: Value = others.iter().map(|host| (host.clone(), json!([]))).collect();
    let by_host = headers_by_host(&spec.keys, |key| key.value.clone()).map_err(|error| error.to_string())?;
    for (host, headers) in by_host {
        allowed[host] = json!([{ "transform": [{ "headers": headers }] }]);
    }
    Ok(Some(json!({ "allow": allowed })))
}

fn snapshot_life(option: Option<&str>) -> Result<SignedDuration, String> {
    match option {
        None => Ok(DEFAULT_SNAPSHOT_LIFE),
        Some(text) if text.eq_ignore_ascii_case("never") => Ok(SignedDuration::ZERO),
        Some(text) => parse_duration(text),
    }
}

fn retention(option: Option<&str>) -> Result<Value, String> {
    match option.map(str::parse) {
        None => Ok(json!({ "count": MAX_KEPT_SNAPSHOTS, "deleteEvicted": false })),
        Some(Ok(count @ 1..=MAX_KEPT_SNAPSHOTS)) => Ok(json!({ "count": count, "deleteEvicted": true })),
        Some(_) => Err(format!("{KEEP_LAST_SNAPSHOTS} is a number from 1 to {MAX_KEPT_SNAPSHOTS}")),
    }
}
