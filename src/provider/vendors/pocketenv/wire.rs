//! Responses as the server sends them, which is not as its lexicons describe them.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::backends::{self, Limits};
use crate::model::{Endpoint, Fact, Resources, Sandbox, Service, State, web_url};

pub const CODE_SERVER_PORT: u16 = 1024;

#[derive(Deserialize)]
pub struct Identity {
    pub did: Option<String>,
    pub handle: Option<String>,
}

#[derive(Deserialize)]
pub struct Token {
    pub token: String,
}

/// `total` is required: an internal failure answers 200 with an empty list and none.
#[derive(Deserialize)]
pub struct Listing {
    /// Each is read on its own, so that one odd record hides no other.
    pub sandboxes: Vec<Value>,
    pub total: usize,
}

#[derive(Deserialize)]
pub struct Named {
    pub id: String,
    pub name: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Lookup {
    Found { sandbox: Box<Record> },
    Other(serde_json::Map<String, Value>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    id: String,
    name: Option<String>,
    provider: Option<String>,
    status: Option<String>,
    base_sandbox: Option<String>,
    description: Option<String>,
    repo: Option<String>,
    vcpus: Option<f64>,
    memory: Option<f64>,
    disk: Option<f64>,
    created_at: Option<String>,
}

impl Record {
    pub fn into_sandbox(self, limits: Limits) -> Sandbox {
        let state = match self.status.as_deref() {
            Some("INITIALIZING") => State::Creating,
            Some("RUNNING") => State::Running,
            Some("STOPPED") => State::Stopped,
            other => State::Unknown(other.unwrap_or_default().to_owned()),
        };
        let bytes = |gigabytes: f64| (gigabytes * f64::from(1 << 30)) as u64;
        let backend = self.provider.as_deref().unwrap_or_default();
        let facts = [backends::lifetime(backend, limits), ("repo", self.repo), ("about", self.description)];
        Sandbox {
            name: self.name.unwrap_or_else(|| self.id.clone()),
            id: self.id,
            state,
            image: self.base_sandbox,
            created_at: self.created_at.and_then(|text| text.parse::<Timestamp>().ok()),
            resources: Resources {
                cpus: self.vcpus,
                memory_bytes: self.memory.map(bytes),
                disk_bytes: self.disk.map(bytes),
            },
            facts: Fact::known(facts),
            capabilities: backends::capabilities(backend, limits),
            backend: self.provider,
            ..Sandbox::default()
        }
    }
}

#[derive(Deserialize)]
pub struct Ports {
    pub ports: Vec<Port>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    port: u16,
    description: Option<String>,
    preview_url: Option<String>,
}

impl From<Port> for Endpoint {
    fn from(Port { port, description, preview_url }: Port) -> Self {
        let label = match port {
            CODE_SERVER_PORT => Some(Service::CODE_SERVER.into()),
            _ => description.filter(|description| description != Service::CODE_SERVER),
        };
        Self { port, label, url: preview_url.as_deref().and_then(web_url), public: true, ..Self::default() }
    }
}
