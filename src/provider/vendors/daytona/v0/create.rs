//! What a new sandbox can be given, and the request that asks for it.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::wire::GIB;
use crate::model::{CreateField, Error, Field, Network, Result, Spec, parse_duration};
use crate::provider::support::keys::stored_name;
use crate::provider::support::without_nulls;

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Unique in the organization. Left empty, its id is its name"),
    CreateField::new(Field::Image, "One of Daytona's snapshots, or a registry image such as python:3.12"),
    CreateField::new(Field::Snapshot, "A snapshot's name or id"),
    CreateField::new(Field::Cpu, "A whole number. Only with a registry image"),
    CreateField::new(Field::Memory, "Whole GiB. Only with a registry image"),
    CreateField::new(Field::Disk, "Whole GiB. Only with a registry image"),
    CreateField::new(Field::Ttl, "It is DELETED after this long, whatever its state"),
    CreateField::new(Field::Env, "NAME=VALUE"),
    CreateField::new(Field::Label, "NAME=VALUE"),
    CreateField::new(Field::Volume, "NAME:/PATH, for a volume that exists"),
    CreateField::one_of(
        Field::Network,
        &["private", "none"],
        "Whether it can reach the internet, as far as the organization's tier lets you choose",
    ),
    CreateField::new(
        Field::AllowHost,
        "The only domains that it can reach. On the two lowest tiers, the organization's rules win",
    ),
    CreateField::new(
        Field::Option("idle-stop"),
        "It stops when unused for this long, or `never`. Usually 15m",
    ),
    CreateField::new(
        Field::Option("region"),
        "Such as us or eu. Left empty, DAYTONA_TARGET or else the default",
    ),
    CreateField::new(Field::Option("user"), "Who runs its processes"),
    CreateField::one_of(Field::Option("public"), &["no", "yes"], "Whether anybody can reach its ports"),
    CreateField::SECRET,
];

/// `is_snapshot` says whether the spec's image names one of Daytona's snapshots.
pub fn body(spec: &Spec, is_snapshot: bool, default_region: Option<&str>) -> Result<Value> {
    let (snapshot, reference) = match (&spec.image, &spec.snapshot) {
        (Some(_), Some(_)) => return Err(Error::Invalid("give --image or --snapshot, not both".into())),
        (Some(image), None) if !is_snapshot => (None, Some(image)),
        (image, snapshot) => (image.as_ref().or(snapshot.as_ref()), None),
    };
    if reference.is_none() && spec.resources != Default::default() {
        return Err(Error::Invalid(
            "a snapshot has a fixed size; --cpu, --memory and --disk need a registry image in --image".into(),
        ));
    }
    let idle_stop = match spec.option("idle-stop") {
        Some(text) if text.eq_ignore_ascii_case("never") => Some(0),
        text => text.map(parse_duration).transpose().map_err(Error::Invalid)?.map(minutes),
    };
    let gib = |bytes: Option<u64>| bytes.map(|bytes| bytes as f64 / GIB);
    let volumes = spec.volumes.iter().map(|it| json!({ "volumeId": it.name, "mountPath": it.path }));
    let secrets: Vec<_> =
        spec.keys.iter().map(|key| json!({ &key.usage.native_env: stored_name(key) })).collect();
    Ok(without_nulls(json!({
        "name": spec.name,
        "snapshot": snapshot,
        "buildInfo": reference.map(|it| build_info(it)).transpose()?,
        "cpu": whole(spec.resources.cpus, "--cpu must be a whole number")?,
        "memory": whole(gib(spec.resources.memory_bytes), "--memory must be whole GiB")?,
        "disk": whole(gib(spec.resources.disk_bytes), "--disk must be whole GiB")?,
        "ttlMinutes": spec.ttl.map(minutes),
        "autoStopInterval": idle_stop,
        "env": spec.env,
        "secrets": (!secrets.is_empty()).then_some(secrets),
        "labels": spec.labels,
        "volumes": volumes.collect::<Vec<_>>(),
        "networkBlockAll": (spec.network == Some(Network::None)).then_some(true),
        "domainAllowList": (!spec.allowed_hosts.is_empty()).then(|| spec.allowed_hosts.join(",")),
        "target": spec.option("region").or(default_region),
        "user": spec.option("user"),
        "public": spec.option("public").map(|choice| choice == "yes"),
    })))
}

/// Rounded up, since zero would switch a timer off.
pub fn minutes(duration: SignedDuration) -> u64 {
    duration.as_secs().max(1).unsigned_abs().div_ceil(60)
}

fn whole(amount: Option<f64>, rule: &str) -> Result<Option<u64>> {
    match amount {
        Some(amount) if amount.fract() != 0.0 => Err(Error::Invalid(format!("on Daytona, {rule}"))),
        amount => Ok(amount.map(|amount| amount as u64)),
    }
}

/// The reference goes into a Dockerfile, where it must stay one word.
fn build_info(reference: &str) -> Result<Value> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "._-/:@".contains(character);
    let starts_plainly = reference.starts_with(|first: char| first.is_ascii_alphanumeric());
    if !starts_plainly || !reference.chars().all(is_allowed) {
        return Err(Error::Invalid("--image names neither a snapshot nor a registry image".into()));
    }
    Ok(json!({ "dockerfileContent": format!("FROM {reference}\n") }))
}
