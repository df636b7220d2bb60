//! From a spec to the record of a new sandbox, refusing what cannot be honoured.

use jiff::Timestamp;

use super::network::check_loopback_port;
use super::{layout, mount};
use crate::config::Folders;
use crate::local::store::{GrantedSecret, HostBroker};
use crate::local::{Record, Store, Toolchains};
use crate::model::{ApiKey, Error, Network, Resources, Result, Spec, check_name};

pub fn new_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

pub fn new_record(spec: Spec, keys: &[ApiKey], toolchains: Toolchains, folders: &Folders) -> Result<Record> {
    check_unconfined(&spec)?;
    if spec.workdir.as_ref().is_some_and(|workdir| workdir.split('/').any(|part| part == "..")) {
        return Err(Error::Invalid("the workdir must not contain `..`".into()));
    }
    let (records, _) = Store::new(folders).all()?;
    let is_free = |name: &String| records.iter().all(|record| record.name != *name);
    let mut numbered = (1..).map(|number| format!("sandbox-{number}"));
    let name = spec.name.or_else(|| numbered.find(is_free)).unwrap_or_default();
    if !is_free(&name) {
        return Err(Error::Invalid(format!("a sandbox named {name} exists already")));
    }
    let mount = spec.mount.map(|folder| mount::check("mount", &folder, folders)).transpose()?;
    let worktree = mount.as_ref().and_then(|folder| mount::linked_worktree(folder, folders));
    let network = if spec.unconfined { Network::Host } else { spec.network.unwrap_or_default() };
    let has_host_broker = network == Network::Host && !keys.is_empty();
    let record = Record {
        id: new_id(),
        name: check_name(&name).map_err(Error::Invalid)?.to_owned(),
        created_at: Timestamp::now(),
        ttl: spec.ttl,
        env: spec.env,
        mounts_in_place: mount.is_some(),
        mount,
        network,
        unconfined: spec.unconfined,
        allowed_hosts: spec.allowed_hosts,
        labels: spec.labels,
        workdir: spec.workdir,
        protect_git: spec.protect_git,
        repository: worktree.map(|worktree| worktree.repository),
        toolchains,
        shares: spec.shares.iter().map(|it| mount::check("share", it, folders)).collect::<Result<_>>()?,
        volumes: spec.volumes,
        install: spec.install,
        secrets: keys.iter().map(grant).collect::<Result<_>>()?,
        host_broker: has_host_broker
            .then(|| HostBroker { port: 0, token: uuid::Uuid::new_v4().simple().to_string() }),
        readable: Default::default(),
        limits: spec.resources,
    };
    layout::check_volumes(&record)?;
    for pattern in &record.allowed_hosts {
        check_loopback_port(pattern).map_err(Error::Invalid)?;
    }
    for share in &record.shares {
        let problem = if record.mount.as_ref().is_some_and(|mount| share.starts_with(mount)) {
            "it is in the mount, which is writable"
        } else if layout::collides(share, &record) {
            "the sandbox has a folder of its own there"
        } else {
            continue;
        };
        return Err(Error::Invalid(format!("cannot share {}: {problem}", share.display())));
    }
    Ok(record)
}

fn grant(ApiKey { usage, .. }: &ApiKey) -> Result<GrantedSecret> {
    let Some(url_env) = usage.url_env.clone() else {
        let problem = "a local sandbox needs its url_env, to learn the broker's address";
        return Err(Error::Invalid(format!("the secret {}: {problem}", usage.name)));
    };
    Ok(GrantedSecret { name: usage.name.clone(), env: usage.env.clone(), url_env })
}

fn check_unconfined(spec: &Spec) -> Result<()> {
    let reason = if !spec.unconfined {
        return Ok(());
    } else if spec.network.is_some_and(|it| it != Network::Host) || !spec.allowed_hosts.is_empty() {
        "has this machine's whole network"
    } else if spec.protect_git {
        "can change any file, so git cannot be protected"
    } else if !spec.shares.is_empty() || !spec.volumes.is_empty() || spec.snapshot.is_some() {
        "has this machine's files, and takes no --share, --volume or --snapshot"
    } else if spec.resources != Resources::default() {
        "could lift its own limits, and takes no --cpu or --memory"
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("an unconfined sandbox {reason}")))
}
