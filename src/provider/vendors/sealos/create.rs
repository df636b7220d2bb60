//! The body of a create. One unknown field fails it, so only what the user set is sent.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::variables::WORKDIR_VARIABLE;
use super::wire;
use crate::model::{CreateField, Error, Field, Result, Spec, parse_duration};
use crate::provider::support::without_nulls;

pub const UPSTREAM_ID: &str = "upstreamID";
const KUBE_ACCESS: &str = "kubeAccess";
const PAUSE_AT: &str = "pauseAt";
const ARCHIVE_AFTER: &str = "archiveAfterPauseTime";

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Lower-case letters, digits and -. Left empty, one is made up"),
    CreateField::new(Field::Image, "A Devbox runtime image. Left empty, the operator's default"),
    CreateField::new(Field::Cpu, "Older servers refuse this"),
    CreateField::new(Field::Memory, "Older servers refuse this"),
    CreateField::new(Field::Disk, "Older servers refuse this"),
    CreateField::new(Field::Workdir, "Where shells start, if the user devbox may write there"),
    CreateField::new(Field::Ttl, "It stops after this long, and keeps its files"),
    CreateField::new(Field::Env, "Variables for the pod, and for shells and commands"),
    CreateField::new(Field::Label, "Kubernetes labels. The server never shows them again"),
    CreateField::new(
        Field::Option(UPSTREAM_ID),
        "Your own id for it, by which ACCOUNT/upstreamID=ID finds it",
    ),
    CreateField::one_of(
        Field::Option(KUBE_ACCESS),
        &["none", "view", "edit", "admin"],
        "Its role in the namespace",
    ),
    CreateField::new(
        Field::Option(PAUSE_AT),
        "When it stops, such as 2030-01-31T18:00:00Z, in place of a ttl",
    ),
    CreateField::new(Field::Option(ARCHIVE_AFTER), "How long after a stop its disk is archived, such as 2d"),
];

pub struct CreateRequest {
    pub name: String,
    pub pause_at: Option<Timestamp>,
    pub body: Value,
}

impl CreateRequest {
    pub fn new(spec: &Spec, now: Timestamp) -> Result<Self> {
        let name = spec.name.clone().unwrap_or_else(|| format!("devbox-{:08x}", fastrand::u32(..)));
        if name.contains(|it: char| it.is_ascii_uppercase() || it == '_') || name.ends_with(['-', '.']) {
            let rule =
                "a devbox's name has lower-case letters, digits and `-`, and ends in a letter or digit";
            return Err(Error::Invalid(rule.into()));
        }
        let pause_at = pause_at(spec, now).map_err(Error::Invalid)?;
        let archive_after = spec.option(ARCHIVE_AFTER).map(parse_duration).transpose();
        let archive_after = archive_after.map_err(|why| Error::Invalid(format!("{ARCHIVE_AFTER}: {why}")))?;
        let mut env = spec.env.clone();
        env.extend(spec.workdir.clone().map(|workdir| (WORKDIR_VARIABLE.to_owned(), workdir)));
        let labels: Vec<_> =
            spec.labels.iter().map(|(key, value)| json!({ "key": key, "value": value })).collect();
        let role = spec.option(KUBE_ACCESS).filter(|&role| role != "none");
        let mebibytes = |bytes: u64| format!("{}Mi", bytes.div_ceil(1 << 20));
        let body = json!({
            "name": name,
            "image": spec.image,
            "env": (!env.is_empty()).then_some(env),
            "labels": (!labels.is_empty()).then_some(labels),
            "cpu": spec.resources.cpus.map(|cpus| cpus.to_string()),
            "memory": spec.resources.memory_bytes.map(mebibytes),
            "storageLimit": spec.resources.disk_bytes.map(|bytes| match bytes % (1 << 30) {
                0 => format!("{}Gi", bytes >> 30),
                _ => mebibytes(bytes),
            }),
            UPSTREAM_ID: spec.option(UPSTREAM_ID),
            KUBE_ACCESS: role.map(|role| json!({ "enabled": true, "roleTemplate": role })),
            PAUSE_AT: pause_at.map(wire::time),
            // Go's durations have no days.
            ARCHIVE_AFTER: archive_after.map(|after| format!("{}s", after.as_secs())),
        });
        Ok(Self { name, pause_at, body: without_nulls(body) })
    }
}

fn pause_at(spec: &Spec, now: Timestamp) -> Result<Option<Timestamp>, String> {
    match (spec.ttl, spec.option(PAUSE_AT)) {
        (None, None) => Ok(None),
        (Some(_), Some(_)) => Err(format!("--ttl and {PAUSE_AT} both say when it stops; keep one")),
        (Some(ttl), None) => now.checked_add(ttl).map(Some).map_err(|error| error.to_string()),
        (None, Some(text)) => match text.parse::<Timestamp>() {
            Ok(at) if at > now => Ok(Some(at)),
            Ok(_) => Err(format!("{PAUSE_AT} is in the past, so it would stop at once")),
            Err(_) => Err(format!("{PAUSE_AT} is a time with its offset, such as 2030-01-31T18:00:00Z")),
        },
    }
}

/// Names the flag behind a field that an older server does not know.
pub fn explain(error: Error) -> Error {
    let flags =
        [("cpu", "--cpu"), ("memory", "--memory"), ("storageLimit", "--disk"), (KUBE_ACCESS, KUBE_ACCESS)];
    let message = error.to_string();
    match flags.iter().find(|(field, _)| message.contains(&format!("unknown field \"{field}\""))) {
        Some((_, flag)) => Error::Invalid(format!("this server is too old to honour {flag}")),
        None => error,
    }
}
