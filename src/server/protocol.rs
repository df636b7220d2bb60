//! What clients and the server say to one another. Each connection makes one request.
//!
//! Either side may be the newer one, so messages can gain optional fields but never change.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::config::{Environment, OsText};
use crate::ipc::Service;
use crate::model::{NamedSandbox, Size};
use crate::session::Focus;
use crate::session::script::{PaneRequest, Reply};

pub const SERVER_COMMAND: &str = "__server";
pub const SERVER: Service = Service {
    name: "server",
    command: SERVER_COMMAND,
    killing: "ends it, but no sandbox and no local shell",
};
/// Raised only by a change that the other side would misread.
pub const PROTOCOL: u32 = 1;

/// The first message from each side. Its shape never changes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub build: String,
    /// New behaviour gets a name here, and is used only if the other side lists it.
    pub features: Vec<String>,
}

impl Hello {
    /// Builds of one version differ in the size or the time of their program.
    pub fn new(environment: &Environment) -> Self {
        let program = environment.program().and_then(|program| program.metadata()).ok();
        let stamp = program.map(|file| (file.len(), std::os::unix::fs::MetadataExt::mtime(&file)));
        let (size, time) = stamp.unwrap_or_default();
        let build = format!("{}+{size:x}.{time:x}", env!("CARGO_PKG_VERSION"));
        Self { protocol: PROTOCOL, build, features: Vec::new() }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    /// Comes with a descriptor that reads and writes the client's terminal.
    Attach(Attach),
    /// Reconnects the saved panes, with no dashboard. Answered with the status.
    Restore(Origin),
    /// From a script. Answered with [`FromServer::Reply`].
    Panes(Box<PanesCall>),
    Status,
    /// Not answered. The process holds its lock until it has ended.
    Stop {
        /// Whether dashboards should wait for the next server.
        is_restart: bool,
    },
    #[serde(other)]
    Unknown,
}

/// Where accounts, keys and relative paths come from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub config_file: OsText,
    pub environment: Environment,
}

#[derive(Serialize, Deserialize)]
pub struct Attach {
    #[serde(flatten)]
    pub origin: Origin,
    pub size: Size,
    pub read_only: bool,
    /// The sandboxes in which to show a shell.
    pub open: Vec<NamedSandbox>,
    /// The last that an earlier server told this client.
    #[serde(default)]
    pub focus: Option<Focus>,
}

#[derive(Serialize, Deserialize)]
pub struct PanesCall {
    pub origin: Origin,
    pub read_only: bool,
    pub request: PaneRequest,
    /// How many strings follow, which together are the text to send. One message could not hold the largest.
    pub text_parts: usize,
}

/// From an attached client.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromClient {
    Resize {
        size: Size,
    },
    /// Asks for [`FromServer::Suspend`].
    Suspend,
    /// The terminal is ours again, and may show anything.
    Resume {
        size: Size,
    },
    /// Asks for [`FromServer::Detached`].
    Detach,
    Edited {
        error: Option<String>,
    },
    Token {
        id: u64,
        result: Result<String, String>,
    },
    /// For the status line.
    Problem {
        text: String,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromServer {
    /// The request was refused, or a bug has ended it.
    Error {
        message: String,
    },
    Status(Status),
    Reply(Reply),
    Focus(Focus),
    /// The server leaves the terminal alone until [`FromClient::Resume`].
    Suspend,
    /// Like `Suspend`, for the user's editor.
    Edit {
        file: OsText,
    },
    Open {
        url: Url,
    },
    Copy {
        text: String,
    },
    /// Asks for the first line that a `token_command` prints.
    Token {
        id: u64,
        words: Vec<String>,
    },
    /// The server has let go of the terminal for good.
    Detached {
        /// For the user, once the terminal is restored.
        message: Option<String>,
        is_restart: bool,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub dashboards: usize,
    pub panes: usize,
    pub connected: usize,
    /// How many scripts are waiting for an answer.
    #[serde(default)]
    pub pane_commands: usize,
    /// The changes and copies under way.
    pub operations: Vec<String>,
    /// The shells that another server could not reach.
    pub fragile_shells: Vec<String>,
    /// The sandboxes whose work it is to rescue before a deadline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expiring_work: Vec<String>,
}
