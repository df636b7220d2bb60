//! What clients say to the daemon. Each WebSocket serves one request, terminal or command.
//!
//! A client may be newer than the running daemon, so messages can gain optional fields but never change.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use crate::config::Folders;
use crate::model::{Size, Spec, Verb};

pub type Socket = tokio_tungstenite::WebSocketStream<tokio::net::UnixStream>;

pub const CONTROL_TARGET: &str = "/control";
pub const EXEC_TARGET: &str = "/exec";
pub const TERMINAL_PATH: &str = "/ws/pty";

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
    },
    Apply {
        id: String,
        verb: Verb,
    },
    MoveDeadline {
        id: String,
        to: Timestamp,
    },
    EndSession {
        id: String,
        session: String,
    },
    Shutdown,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    /// Changes whenever a sandbox does.
    pub generation: u64,
    pub running: BTreeMap<String, Live>,
}

#[derive(Serialize, Deserialize)]
pub struct Live {
    pub paused: bool,
    pub expires_at: Option<Timestamp>,
    pub shells: usize,
}

/// The size and the shell count only when the session is created.
pub struct TerminalQuery {
    pub sandbox: String,
    pub session: String,
    pub size: Size,
    pub shell: Option<String>,
}

impl TerminalQuery {
    pub fn target(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("sandbox", &self.sandbox).append_pair("sessionId", &self.session);
        query
            .append_pair("cols", &self.size.columns().to_string())
            .append_pair("rows", &self.size.rows().to_string());
        query.extend_pairs(self.shell.iter().map(|shell| ("shell", shell)));
        format!("{TERMINAL_PATH}?{}", query.finish())
    }

    pub fn parse(query: &str) -> Option<Self> {
        let mut pairs: BTreeMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let side = |name: &str| pairs.get(name).and_then(|side| side.parse().ok());
        let size = side("cols")
            .zip(side("rows"))
            .map(|(columns, rows)| Size::new(columns, rows))
            .unwrap_or_default();
        Some(Self {
            sandbox: pairs.remove("sandbox")?,
            session: pairs.remove("sessionId")?,
            size,
            shell: pairs.remove("shell"),
        })
    }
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
    Exit { code: i32 },
}

/// A path to the daemon's socket that is good while this value lives.
pub struct SocketPath {
    pub path: PathBuf,
    _folder: std::fs::File,
}

impl SocketPath {
    pub fn new(folders: &Folders) -> io::Result<Self> {
        let folder = std::fs::File::open(folders.run())?;
        // A socket's address holds only about 100 bytes, which a deep SANDBAR_HOME can exceed.
        let short: PathBuf = if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
        } else {
            folders.run()
        };
        Ok(Self { path: short.join("daemon.sock"), _folder: folder })
    }
}
