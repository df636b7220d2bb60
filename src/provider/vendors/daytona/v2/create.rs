//! What a new sandbox can be given, and the request that asks for it.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::wire::CPUS_PER_CORE;
use crate::model::{CreateField, Error, Field, Network, Result, Spec, parse_duration};
use crate::provider::support::without_nulls;

/// The platform's own default, five minutes, is too short for a person at a shell.
const DEFAULT_TTL: SignedDuration = SignedDuration::from_hours(1);
const SHORTEST_IDLE_SECONDS: i64 = 60;

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Left empty, one is made up"),
    CreateField::new(Field::Image, "The name of an image that is registered with Daytona"),
    CreateField::new(Field::Snapshot, "A snapshot's name or id. It brings its own image, size and variables"),
    CreateField::new(Field::Cpu, "Reserved virtual CPUs, of which two make one of Daytona's cores"),
    CreateField::new(Field::Memory, "Reserved memory"),
    CreateField::new(Field::Disk, "The size of its disk"),
    CreateField::new(
        Field::Ttl,
        "It pauses after this long, or is DELETED if it is not persistent. Left empty, 1h",
    ),
    CreateField::new(Field::Env, "NAME=VALUE"),
    CreateField::new(Field::Label, "NAME=VALUE"),
    CreateField::new(Field::Volume, "NAME:/PATH, for a volume that exists. It then stops rather than pauses"),
    CreateField::one_of(Field::Network, &["private", "none"], "Whether it can reach the internet"),
    CreateField::new(Field::AllowHost, "The only domains that it can reach"),
    CreateField::one_of(
        Field::Option("persistent"),
        &["yes", "no"],
        "If not, it cannot stop, and its ttl DELETES it",
    ),
    CreateField::new(Field::Option("idle"), "Being unused for this long has the same effect as its ttl"),
    CreateField::new(Field::Option("region"), "A region's id"),
    CreateField::new(Field::Option("user"), "Who runs its processes"),
];

/// Returns the path to post to, and the body.
pub fn request(spec: &Spec) -> Result<(&'static [&'static str], Value)> {
    let idle = spec.option("idle").map(parse_duration).transpose().map_err(Error::Invalid)?;
    if idle.is_some_and(|idle| idle.as_secs() < SHORTEST_IDLE_SECONDS) {
        return Err(Error::Invalid("on Daytona, `idle` must be at least 1m".into()));
    }
    let is_persistent = spec.option("persistent") != Some("no");
    let action = match () {
        // The snapshot decides whether it is persistent, and the platform picks an action to suit.
        _ if spec.snapshot.is_some() => None,
        _ if !is_persistent => Some("delete"),
        _ if !spec.volumes.is_empty() => Some("stop"),
        _ => Some("pause"),
    };
    let policy = without_nulls(json!({
        "timeout_seconds": spec.ttl.unwrap_or(DEFAULT_TTL).as_secs(),
        "on_timeout": action,
        "idle_expiry_seconds": idle.map(|idle| idle.as_secs()),
        "on_idle_timeout": idle.and(action),
    }));
    let mut body = json!({
        "name": spec.name,
        "labels": spec.labels,
        "region_id": spec.option("region"),
        "lifecycle_policy": policy,
        "snapshot": spec.snapshot,
    });
    let mut machine = machine(spec);
    let mut path = &["sandboxes"][..];
    if spec.snapshot.is_none() {
        machine.push(("persistent", "", json!(is_persistent)));
    } else if let Some((_, flag, _)) = machine.first() {
        return Err(Error::Invalid(format!("a sandbox from a snapshot cannot be given {flag}")));
    } else {
        path = &["sandboxes", "from-snapshot"];
    }
    for (field, _, value) in machine {
        body[field] = value;
    }
    Ok((path, without_nulls(body)))
}

/// What a snapshot would fix, as far as the spec sets it: the field, its flag and its value.
fn machine(spec: &Spec) -> Vec<(&'static str, &'static str, Value)> {
    let mib = |bytes: Option<u64>| json!(bytes.map(|bytes| bytes.div_ceil(1 << 20)));
    let volumes: Vec<_> =
        spec.volumes.iter().map(|it| json!({ "volume": it.name, "mount_path": it.path })).collect();
    let network = match &spec.allowed_hosts[..] {
        [] => json!((spec.network == Some(Network::None)).then(|| json!({ "block_all": true }))),
        hosts => json!({ "block_all": true, "allow_domains": hosts }),
    };
    let fields = [
        ("image", "--image", json!(spec.image)),
        ("cpu", "--cpu", json!(spec.resources.cpus.map(|cpus| cpus / CPUS_PER_CORE))),
        ("memory_mib", "--memory", mib(spec.resources.memory_bytes)),
        ("disk_mib", "--disk", mib(spec.resources.disk_bytes)),
        ("env", "--env", json!((!spec.env.is_empty()).then_some(&spec.env))),
        ("volumes", "--volume", json!((!volumes.is_empty()).then_some(volumes))),
        ("network_policy", "--network or --allow-host", network),
        ("user", "the option `user`", json!(spec.option("user"))),
        ("persistent", "the option `persistent`", json!(spec.option("persistent").map(|it| it == "yes"))),
    ];
    fields.into_iter().filter(|(_, _, value)| !value.is_null()).collect()
}
