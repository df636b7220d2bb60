//! A mounted folder as an engine's binds. They are fixed when the container is created.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Client;
use crate::config::{Environment, create_private_folder};
use crate::model::{Error, Result, Sandbox, Spec};
use crate::mount::{self, Bind, Identity, LinkedWorktree, Settings, WORKSPACE};

/// Marks a container whose binds were laid out here.
const LABEL: &str = "sandbar.git";
const PROTECTED: &str = "protected";

pub fn protects_git(labels: &BTreeMap<String, String>) -> bool {
    labels.get(LABEL).is_some_and(|value| value == PROTECTED)
}

/// Adds the folder, and git's settings, to the body of a create.
pub async fn add(spec: &Spec, body: &mut Value, run_folder: &Path, environment: &Environment) -> Result<()> {
    let Some(folder) = &spec.mount else { return Ok(()) };
    let folder = folder.canonicalize()?;
    let worktree = LinkedWorktree::find(&folder);
    let mut binds = mount::binds(&folder, worktree.as_ref(), spec.protect_git, environment).await?;
    binds.extend(cover_sockets(&folder, run_folder)?);
    body["Labels"][LABEL] = if spec.protect_git { PROTECTED } else { "writable" }.into();
    for Bind { source, target, writable } in binds {
        let (Some(source), Some(target)) = (source.to_str(), target.to_str()) else {
            return Err(Error::Invalid(format!("{} is not named in UTF-8", source.display())));
        };
        let bind = json!({ "Type": "bind", "Source": source, "Target": target, "ReadOnly": !writable });
        push(&mut body["HostConfig"]["Mounts"], bind);
    }
    let mut settings = Settings::new(Identity::of(&folder, environment).await.as_ref());
    // The container's user is seldom the folder's owner, and git refuses another user's repository.
    settings.add("safe.directory", "*");
    let (name, value) = settings.variable();
    if !spec.env.contains_key(&name) {
        push(&mut body["Env"], format!("{name}={value}").into());
    }
    Ok(())
}

/// The server's and the daemon's sockets lead to every other sandbox, so an empty folder is laid over them.
fn cover_sockets(folder: &Path, run_folder: &Path) -> Result<Option<Bind>> {
    let empty = run_folder.join("empty");
    create_private_folder(&empty)?;
    let cover =
        |below: &Path| Bind { source: empty, target: Path::new(WORKSPACE).join(below), writable: false };
    Ok(run_folder.canonicalize()?.strip_prefix(folder).ok().map(cover))
}

fn push(list: &mut Value, item: Value) {
    if let Some(list) = list.as_array_mut() {
        list.push(item);
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Inspected {
    mounts: Vec<Mount>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Mount {
    #[serde(rename = "Type")]
    kind: String,
    #[serde(default)]
    source: PathBuf,
}

/// The engine looks each source up again at a start, and would follow a link that a sandbox has left there.
pub async fn check_before_start(client: &Client, sandbox: &Sandbox) -> Result<()> {
    if !sandbox.labels.contains_key(LABEL) || client.remote_host().is_some() {
        return Ok(());
    }
    let Inspected { mounts } = client.read(&["containers", &sandbox.id, "json"]).await?;
    let sources: Vec<_> =
        mounts.iter().filter(|mount| mount.kind == "bind").map(|bind| &bind.source).collect();
    let is_shared =
        |path: &Path| path.parent().is_some_and(|parent| sources.iter().any(|it| parent.starts_with(it)));
    for source in &sources {
        if let Some(link) = source.ancestors().find(|path| is_shared(path) && path.is_symlink()) {
            return Err(Error::Invalid(format!("cannot mount {}: it has become a link", link.display())));
        }
    }
    Ok(())
}
