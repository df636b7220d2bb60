//! Volumes, as an engine's mounts.

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Client;
use crate::model::{Error, Result, Volume, VolumeFeature, clean};

/// That of Docker 26.
const FIRST_API_WITH_SUB_PATHS: (u32, u32) = (1, 45);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Version {
    api_version: String,
}

/// An engine that knows no sub-paths would attach the whole volume, and say nothing.
pub async fn check(client: &Client, volumes: &[Volume]) -> Result<()> {
    if !volumes.iter().any(|volume| volume.uses(VolumeFeature::SubPath)) {
        return Ok(());
    }
    let Version { api_version } = client.read(&["version"]).await?;
    if parse_version(&api_version) >= Some(FIRST_API_WITH_SUB_PATHS) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "this engine (API {}) cannot honour a sub-path in --volume, which needs Docker 26 or later",
        clean(&api_version)
    )))
}

fn parse_version(version: &str) -> Option<(u32, u32)> {
    let (major, minor) = version.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

pub fn mount(volume: &Volume) -> Value {
    let kind = if volume.uses(VolumeFeature::HostPath) { "bind" } else { "volume" };
    let mut mount = json!({ "Type": kind, "Source": volume.name, "Target": volume.path, "ReadOnly": volume.is_read_only });
    if let Some(sub_path) = &volume.sub_path {
        mount["VolumeOptions"] = json!({ "Subpath": sub_path });
    }
    mount
}
