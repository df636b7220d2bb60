//! What the daemon and a sandbox's init say to each other. The init is not trusted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::Size;

/// Pairs an order with its answer, and names the process that it started.
pub type Ticket = u64;

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The first order. Variables travel this way because arguments are visible to every process.
    Prepare {
        env: BTreeMap<String, String>,
        confined: bool,
    },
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

#[derive(Serialize, Deserialize)]
pub enum Report {
    Answer {
        ticket: Ticket,
        result: Result<(), String>,
    },
    /// A signal counts as 128 plus its number.
    Exited {
        process: Ticket,
        code: i32,
    },
}
