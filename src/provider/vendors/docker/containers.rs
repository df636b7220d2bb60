//! Containers as sandboxes.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::client::Client;
use crate::model::{
    Capabilities, Consequence, Endpoint, Error, Exec, Fact, Reattach, Resources, Result, Sandbox, Shells,
    SnapshotSupport, State, Touch, web_url,
};

const INSPECTIONS_AT_ONCE: usize = 8;
/// Nobody expects these to outlast a restart.
const SCRATCH_FOLDERS: [&str; 5] = ["/tmp", "/var/tmp", "/run", "/var/run", "/dev"];

/// The list does not say whether stopping a container deletes it, so each live one is inspected once.
#[derive(Default)]
pub struct Containers {
    inspected: Mutex<HashMap<String, Details>>,
}

impl Containers {
    pub async fn all(&self, client: &Client) -> Result<Vec<Sandbox>> {
        let known = self.inspected.lock().clone();
        let complete = |summary: Summary| {
            let known = known.get(&summary.id).cloned();
            async move {
                let details = match known {
                    None if summary.state() != State::Stopped => inspect(client, &summary.id).await.ok(),
                    known => known,
                };
                (summary, details)
            }
        };
        let summaries = stream::iter(list(client, json!({})).await?);
        let all: Vec<_> = summaries.map(complete).buffered(INSPECTIONS_AT_ONCE).collect().await;
        let inspected = all.iter().filter_map(|(it, details)| Some((it.id.clone(), details.clone()?)));
        *self.inspected.lock() = inspected.collect();
        Ok(all.into_iter().map(|(summary, details)| summary.into_sandbox(client, details)).collect())
    }
}

pub async fn get(client: &Client, id: &str) -> Result<Sandbox> {
    let details = inspect(client, id).await?;
    Ok(find(client, id).await?.into_sandbox(client, Some(details)))
}

pub async fn inspect(client: &Client, id: &str) -> Result<Details> {
    client.read(&["containers", id, "json"]).await
}

/// Its volumes stay, as they do after `docker rm`.
pub async fn remove(client: &Client, id: &str) -> Result<()> {
    let request = client.request(Method::DELETE, &["containers", id]).await?;
    client.send(&request.query("force", true).timeout(super::VERB_TIMEOUT)).await.map(drop)
}

/// Asked afresh, because Docker picks other ports of the host at each start.
pub async fn endpoints(client: &Client, id: &str) -> Result<Vec<Endpoint>> {
    let mut ports = find(client, id).await?.ports.unwrap_or_default();
    ports.retain(|port| port.protocol == "tcp");
    // One that is published for both IPv4 and IPv6 is listed twice.
    ports.sort_by_key(|port| (port.private_port, port.public_port.is_none(), port.address()));
    ports.dedup_by_key(|port| port.private_port);
    Ok(ports.iter().map(|port| port.endpoint(client)).collect())
}

async fn list(client: &Client, filters: serde_json::Value) -> Result<Vec<Summary>> {
    let request = client.request(Method::GET, &["containers", "json"]).await?;
    client.send(&request.query("all", true).query("filters", filters)).await?.json()
}

async fn find(client: &Client, id: &str) -> Result<Summary> {
    let matches = list(client, json!({ "id": [id] })).await?;
    matches.into_iter().find(|summary| summary.id == id).ok_or(Error::NotFound)
}

/// Engines write an empty list or map as `null`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Summary {
    id: String,
    names: Option<Vec<String>>,
    image: Option<String>,
    created: Option<i64>,
    state: Option<String>,
    status: Option<String>,
    labels: Option<BTreeMap<String, String>>,
    ports: Option<Vec<Port>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Port {
    #[serde(rename = "IP")]
    ip: Option<String>,
    private_port: u16,
    public_port: Option<u16>,
    #[serde(rename = "Type", default)]
    protocol: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Details {
    pub config: Config,
    host_config: HostConfig,
    mounts: Option<Vec<Mount>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Config {
    pub tty: bool,
    user: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct HostConfig {
    auto_remove: bool,
    privileged: bool,
    network_mode: String,
    pid_mode: String,
    nano_cpus: u64,
    memory: u64,
    tmpfs: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Mount {
    #[serde(rename = "Type")]
    kind: String,
    source: String,
    destination: String,
}

impl Summary {
    fn state(&self) -> State {
        match self.state.as_deref().unwrap_or_default() {
            "running" => State::Running,
            "paused" => State::Paused,
            "restarting" => State::Starting,
            "stopping" => State::Stopping,
            "removing" => State::Deleting,
            "created" | "configured" | "initialized" | "exited" | "stopped" => State::Stopped,
            "dead" => State::Failed,
            other => State::Unknown(other.to_owned()),
        }
    }

    fn into_sandbox(self, client: &Client, details: Option<Details>) -> Sandbox {
        let state = self.state();
        let is_inspected = details.is_some();
        let details = details.unwrap_or_default();
        let mut capabilities = details.capabilities(client);
        if !is_inspected && state != State::Stopped {
            capabilities.stop = Some(Consequence::Unknown);
            capabilities.transfer = false;
        }
        // A link from another container adds a name with a second slash.
        let mut names = self.names.iter().flatten().map(|name| name.trim_start_matches('/'));
        let name = names.find(|name| !name.contains('/')).unwrap_or(&self.id).to_owned();
        let mounts = details.mounts().map(|mount| format!("{} at {}", mount.source, mount.destination));
        let binds = details.mounts().filter(|mount| mount.kind == "bind");
        let HostConfig { nano_cpus, memory, network_mode, .. } = &details.host_config;
        let labels = self.labels.unwrap_or_default();
        Sandbox {
            name,
            state,
            protects_git: super::mount::protects_git(&labels),
            image: self.image,
            created_at: self.created.and_then(|seconds| Timestamp::from_second(seconds).ok()),
            resources: Resources {
                cpus: (*nano_cpus > 0).then(|| *nano_cpus as f64 / 1e9),
                memory_bytes: (*memory > 0).then_some(*memory),
                disk_bytes: None,
            },
            labels,
            facts: Fact::known([
                ("status", self.status),
                ("network", Some(network_mode.clone())),
                ("mounts", Some(mounts.collect::<Vec<_>>().join(", "))),
            ]),
            mounts: binds.map(|bind| bind.destination.clone()).collect(),
            caution: details.caution(),
            capabilities,
            id: self.id,
            ..Sandbox::default()
        }
    }
}

impl Details {
    fn mounts(&self) -> impl Iterator<Item = &Mount> {
        self.mounts.iter().flatten()
    }

    /// A stop empties them.
    fn folders_in_memory(&self) -> impl Iterator<Item = &String> {
        let mounted = self.mounts().filter(|mount| mount.kind == "tmpfs").map(|mount| &mount.destination);
        mounted.chain(self.host_config.tmpfs.iter().flat_map(BTreeMap::keys))
    }

    fn caution(&self) -> Option<&'static str> {
        let is_engine =
            |mount: &Mount| ["/docker.sock", "/podman.sock"].iter().any(|it| mount.source.ends_with(it));
        match () {
            _ if self.host_config.privileged => Some("privileged"),
            _ if self.mounts().any(is_engine) => Some("engine socket"),
            _ if self.host_config.pid_mode == "host" => Some("host processes"),
            _ if self.host_config.network_mode == "host" => Some("host network"),
            _ => None,
        }
    }

    fn capabilities(&self, client: &Client) -> Capabilities {
        let has_mount = |kind| self.mounts().any(|mount| mount.kind == kind);
        let removal =
            if has_mount("bind") { Consequence::LosesFilesButMount } else { Consequence::LosesFiles };
        let has_tmpfs = self.folders_in_memory().next().is_some();
        let is_scratch =
            |folder| SCRATCH_FOLDERS.iter().any(|scratch| Path::new(folder).starts_with(scratch));
        let stop = if self.host_config.auto_remove {
            removal
        } else if self.folders_in_memory().all(is_scratch) {
            Consequence::KeepsFiles
        } else {
            Consequence::Unknown
        };
        let is_root = matches!(self.config.user.split(':').next(), Some("" | "0" | "root"));
        Capabilities {
            stop: Some(stop),
            pause: Some(Consequence::KeepsEverything),
            delete: Some(removal),
            shells: Some(Shells { reattach: Reattach::ThroughTmux, ..Shells::default() }),
            exec: Some(Exec { stdin: client.ends_input, exact_output: true, touch: Touch::Free }),
            // An archive's files belong to root, and Docker unpacks them underneath a tmpfs, out of sight.
            transfer: is_root && !has_tmpfs,
            endpoints: true,
            tunnel: true,
            metrics: Some(Touch::Free),
            logs: Some(Touch::Free),
            snapshots: Some(SnapshotSupport {
                taking: "saves its files and variables as an image, without its mounts, and freezes it meanwhile",
                interrupts: false,
                restores: false,
            }),
            ..Capabilities::default()
        }
    }
}

impl Port {
    /// Podman leaves it out for a port that is published on every address.
    fn address(&self) -> IpAddr {
        self.ip.as_ref().and_then(|ip| ip.parse().ok()).unwrap_or(Ipv4Addr::UNSPECIFIED.into())
    }

    fn endpoint(&self, client: &Client) -> Endpoint {
        let address = self.address();
        let place = self.public_port.and_then(|port| match client.remote_host() {
            Some(_) if address.is_loopback() => None,
            Some(host) if address.is_unspecified() => Some(format!("{host}:{port}")),
            None if address.is_unspecified() => Some(format!("{}:{port}", Ipv4Addr::LOCALHOST)),
            _ => Some(SocketAddr::new(address, port).to_string()),
        });
        Endpoint {
            port: self.private_port,
            public: place.is_some() && !address.is_loopback(),
            url: place.and_then(|place| web_url(&format!("http://{place}"))),
            ..Endpoint::default()
        }
    }
}
