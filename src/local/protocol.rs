//! What clients say to the daemon. Each WebSocket serves one request, terminal, command or tunnel.
//!
//! A client may be newer than the running daemon, so messages can gain optional fields but never change.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use super::Toolchains;
use crate::config::Environment;
use crate::model::{ApiKey, HeldShell, Size, Spec, Verb};
use crate::mount::Identity;
use crate::net::HttpSettings;

pub type Socket = tokio_tungstenite::WebSocketStream<tokio::net::UnixStream>;

pub const CONTROL_TARGET: &str = "/control";
pub const EXEC_TARGET: &str = "/exec";
pub const TUNNEL_TARGET: &str = "/tunnel";
pub const TERMINAL_PATH: &str = "/ws/pty";
pub const LOAN_PATH: &str = "/loan";

/// The words of [`Status::features`].
pub const PROTECT_GIT: &str = "protect-git";
/// Secrets, toolchains, shares, installs, volumes, snapshots, limits and private hosts.
pub const SETUP: &str = "setup";

/// Answered with one JSON `Result`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Control {
    /// Waits until the generation is no longer `after`.
    Status {
        after: Option<u64>,
    },
    Create {
        spec: Box<Spec>,
        #[serde(default)]
        proxy: UserProxy,
        #[serde(default)]
        identity: Option<Identity>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        keys: Option<Keys>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        toolchains: Option<Box<Toolchains>>,
    },
    Apply {
        id: String,
        verb: Verb,
        #[serde(default)]
        proxy: UserProxy,
        #[serde(default)]
        identity: Option<Identity>,
    },
    /// Answered with its [`Usage`].
    Measure {
        id: String,
    },
    MoveDeadline {
        id: String,
        to: Timestamp,
    },
    EndSession {
        id: String,
        session: String,
    },
    /// Replaces the running sandbox's keys of the same names.
    SetKeys {
        id: String,
        keys: Keys,
    },
    Configure {
        id: String,
        change: Change,
    },
    /// Answered with its record.
    TakeSnapshot {
        id: String,
        name: Option<String>,
    },
    /// Leaves the sandbox stopped.
    RestoreSnapshot {
        id: String,
        snapshot: String,
    },
    DeleteSnapshot {
        id: String,
        snapshot: String,
    },
    Shutdown,
}

/// The daemon holds these in memory, and never saves them.
#[derive(Serialize, Deserialize)]
pub struct Keys {
    pub keys: Vec<ApiKey>,
    pub http: HttpSettings,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Change {
    SetVariable { name: String, value: String, is_readable: bool },
    RemoveVariable { name: String },
    AllowHost { pattern: String },
    RemoveHost { pattern: String },
}

/// The proxy variables of whoever starts a sandbox. They may hold a password, and are never saved.
#[derive(Default, Serialize, Deserialize)]
pub struct UserProxy {
    pub http: String,
    pub https: String,
    pub except: String,
}

impl UserProxy {
    pub fn from_environment(environment: &Environment) -> Self {
        let either_case =
            |name: &str| environment.variable(name).or_else(|| environment.variable(&name.to_lowercase()));
        let proxy = |name| either_case(name).or_else(|| either_case("ALL_PROXY")).unwrap_or_default();
        Self {
            http: proxy("HTTP_PROXY"),
            https: proxy("HTTPS_PROXY"),
            except: either_case("NO_PROXY").unwrap_or_default(),
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    /// Since it was started.
    pub cpu_seconds: f64,
    pub memory_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    /// Changes whenever a sandbox does.
    pub generation: u64,
    pub running: BTreeMap<String, Live>,
    /// A daemon ignores what it does not know in a spec or record, so a restriction needs to be listed here.
    #[serde(default)]
    pub features: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Live {
    pub paused: bool,
    pub expires_at: Option<Timestamp>,
    pub shells: usize,
    /// The first release's daemon only counts them.
    #[serde(default)]
    pub sessions: Option<Vec<HeldShell>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused_hosts: Vec<String>,
    /// The secrets whose keys the daemon has not been given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_keys: Vec<String>,
}

/// The size and the shell count only when the session is created.
pub struct TerminalQuery {
    pub sandbox: String,
    pub session: String,
    pub size: Size,
    pub shell: Option<String>,
}

impl TerminalQuery {
    pub fn target(&self, path: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("sandbox", &self.sandbox).append_pair("sessionId", &self.session);
        query.append_pair("cols", &self.size.columns().to_string());
        query.append_pair("rows", &self.size.rows().to_string());
        query.extend_pairs(self.shell.iter().map(|shell| ("shell", shell)));
        format!("{path}?{}", query.finish())
    }

    pub fn parse(query: &str) -> Option<Self> {
        let mut pairs: BTreeMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let side = |name: &str| pairs.get(name).and_then(|side| side.parse().ok());
        let size = side("cols").zip(side("rows")).map(|(columns, rows)| Size::new(columns, rows));
        let sandbox = pairs.remove("sandbox")?;
        let session = pairs.remove("sessionId")?;
        Some(Self { sandbox, session, size: size.unwrap_or_default(), shell: pairs.remove("shell") })
    }
}

/// After the handshake at [`LOAN_PATH`] the socket is a [`crate::ipc::Channel`], on which the client speaks first.
/// The daemon lends it the shell's PTY, and the client copies all that it reads there into a pipe, for the replay.
/// The loan ends with the socket, and the daemon reads the PTY again once that pipe has closed.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromBorrower {
    /// Comes with the pipe's reading end, and is answered with a JSON `Result` of a [`Loan`].
    Borrow,
    /// The daemon reads the pipe only when asked, so that a little output does not wake it.
    Drain,
}

/// Comes with the PTY. `exit` or `taken_over` may follow, as on a terminal's WebSocket.
#[derive(Serialize, Deserialize)]
pub struct Loan {
    /// In base64. A new shell has none.
    pub replay: Option<String>,
    pub needs_redraw: bool,
}

/// The first frame of a command, answered with a JSON `Result`. Binary frames follow: stdin one way, and
/// the other way output that begins with [`STDOUT`] or [`STDERR`].
#[derive(Serialize, Deserialize)]
pub struct ExecRequest {
    pub sandbox: String,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub directory: Option<String>,
}

pub const STDOUT: u8 = 1;
pub const STDERR: u8 = 2;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ExecMessage {
    EndOfInput,
    Exit {
        code: i32,
    },
    /// The whole sandbox ended first.
    Failed {
        cause: String,
    },
}

/// The first frame of a tunnel, answered with a JSON `Result`. The client then sends one byte, to show that
/// it has stopped reading frames, and from there on the socket carries the connection's own bytes.
#[derive(Serialize, Deserialize)]
pub struct TunnelRequest {
    pub sandbox: String,
    pub port: u16,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The other messages are pinned as they are overheard, which takes the descriptors off these.
    #[test]
    fn the_messages_of_a_loan_never_change() {
        let loan = Loan { replay: Some("eA==".into()), needs_redraw: false };
        assert_eq!(
            serde_json::to_string(&(FromBorrower::Borrow, FromBorrower::Drain, loan)).unwrap(),
            r#"[{"type":"borrow"},{"type":"drain"},{"replay":"eA==","needs_redraw":false}]"#
        );
    }
}
