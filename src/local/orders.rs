//! What the daemon and a sandbox's init say to each other. The init is not trusted.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddrV4};

use serde::{Deserialize, Serialize};

use super::protocol::Usage;
use crate::model::Size;

/// Out of the way of the sandbox's own servers, and above the ports that the kernel hands out.
pub const PROXY_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 2), 61080);

/// Pairs an order with its answer, and names the process that it started.
pub type Ticket = u64;

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The first order. Variables travel this way because arguments are visible to every process.
    Prepare {
        env: BTreeMap<String, String>,
        confined: bool,
        /// Whether to answer with a socket that listens on [`PROXY_ADDRESS`].
        proxied: bool,
        mounted: Vec<Mounted>,
    },
    /// Replaces the variables of the processes that are yet to start.
    SetVariables {
        env: BTreeMap<String, String>,
    },
    /// Answered with a socket that listens on that port of 127.0.0.1.
    Listen {
        port: u16,
    },
    /// Makes this the folder where shells and commands start.
    Enter {
        folder: String,
    },
    /// Answered with unconnected TCP sockets: for IPv4, then for IPv6 if the kernel has it.
    Sockets,
    Measure,
    /// Answered with the master of a new PTY.
    Shell {
        preferred: Option<String>,
        size: Size,
    },
    /// Answered with pipes for stdin, stdout and stderr.
    Exec {
        argv: Vec<String>,
        env: BTreeMap<String, String>,
        directory: Option<String>,
    },
    HangUp {
        process: Ticket,
    },
    Pause,
    Resume,
}

/// What the daemon meant to bind at a path. The init checks this before it starts anything.
#[derive(Serialize, Deserialize)]
pub struct Mounted {
    pub target: OsString,
    pub device: u64,
    pub inode: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Answer {
        ticket: Ticket,
        result: Result<Option<Usage>, String>,
    },
    /// A signal counts as 128 plus its number.
    Exited {
        process: Ticket,
        code: i32,
    },
}
