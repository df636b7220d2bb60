//! A devbox as the server describes it. Deployed servers differ in age, so nearly everything is optional.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{Capabilities, Consequence, Exec, Fact, Reattach, Sandbox, Shells, State, Touch};

/// The label of the fact that says why it does not run.
pub const TROUBLE: &str = "trouble";
const USUAL_USER: &str = "devbox";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Devbox {
    pub name: String,
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<String>,
    state: Option<Phases>,
    image: Option<String>,
    ssh: Option<Ssh>,
    pub gateway: Option<Gateway>,
    pub code_server_gateway: Option<Gateway>,
    #[serde(default)]
    conditions: Value,
    #[serde(default)]
    last_container_status: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Phases {
    /// The desired state, which `phase` follows after a while.
    spec: String,
    status: String,
    phase: String,
    message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ssh {
    user: String,
    host: String,
    port: u16,
    private_key_base64: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Gateway {
    pub url: String,
    pub port: Option<u16>,
    pub token: Option<String>,
    pub password: Option<String>,
    #[serde(rename = "uniqueID")]
    pub unique_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExecResult {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub struct Login {
    pub user: String,
    pub host: String,
    pub port: u16,
    pub key: SecretString,
}

impl Devbox {
    /// `None` until it has been given a key.
    pub fn login(&self) -> Option<Login> {
        let ssh = self.ssh.as_ref().filter(|ssh| !ssh.private_key_base64.is_empty())?;
        let key = BASE64_STANDARD.decode(ssh.private_key_base64.trim()).unwrap_or_default();
        let key = String::from_utf8_lossy(&key).into_owned().into();
        Some(Login { user: ssh.user.clone(), host: ssh.host.clone(), port: ssh.port, key })
    }

    /// Who shells and commands run as.
    pub fn user(&self) -> &str {
        self.ssh.as_ref().map(|ssh| ssh.user.as_str()).filter(|user| !user.is_empty()).unwrap_or(USUAL_USER)
    }

    fn trouble(&self) -> Option<String> {
        let conditions = self.conditions.as_array().into_iter().flatten();
        let unmet = conditions.filter(|condition| condition["status"] == "False");
        let mut reports = [&self.last_container_status["state"]["waiting"]].into_iter().chain(unmet);
        let reported = reports.find_map(|report| report["message"].as_str().or(report["reason"].as_str()));
        reported.map(String::from).or_else(|| self.state.as_ref()?.message.clone())
    }
}

impl Phases {
    fn state(&self) -> State {
        let should_run = self.spec == "Running";
        let should_rest = matches!(&*self.spec, "Paused" | "Stopped" | "Shutdown");
        match &*self.phase {
            "" | "Pending" | "Running" | "Error" if should_rest => State::Stopping,
            "" | "Pending" if should_run && self.status.is_empty() => State::Creating,
            "Pending" => State::Starting,
            "" | "Pausing" | "Paused" | "Stopping" | "Stopped" | "Shutting" | "Shutdown" if should_run => {
                State::Starting
            }
            "Running" => State::Running,
            "Pausing" | "Stopping" | "Shutting" => State::Stopping,
            "Paused" | "Stopped" => State::Stopped,
            "Shutdown" => State::Archived,
            "Error" => State::Failed,
            other => State::Unknown(other.to_owned()),
        }
    }
}

impl From<Devbox> for Sandbox {
    fn from(devbox: Devbox) -> Self {
        let state = match devbox.deletion_timestamp.as_deref() {
            None | Some("") => devbox.state.as_ref().map(Phases::state).unwrap_or_default(),
            Some(_) => State::Deleting,
        };
        let is_troubled = matches!(state, State::Failed | State::Creating | State::Starting);
        let facts = [
            ("phase", devbox.state.as_ref().map(|phases| phases.phase.clone())),
            (TROUBLE, devbox.trouble().filter(|_| is_troubled)),
        ];
        Self {
            id: devbox.name.clone(),
            name: devbox.name,
            state,
            image: devbox.image.filter(|image| !image.is_empty()),
            created_at: devbox.creation_timestamp.and_then(|text| text.parse().ok()),
            facts: Fact::known(facts),
            capabilities: Capabilities {
                stop: Some(Consequence::KeepsFiles),
                delete: Some(Consequence::LosesFiles),
                extend: true,
                shells: Some(Shells { reattach: Reattach::ThroughTmux, ..Shells::default() }),
                // Each one is a login, which the gateway and the pod's sshd write to their logs.
                exec: Some(Exec { stdin: true, exact_output: true, touch: Touch::Recorded }),
                endpoints: true,
                code_server: true,
                tunnel: true,
                ..Capabilities::default()
            },
            ..Self::default()
        }
    }
}

/// The server keeps whole seconds.
pub fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}
