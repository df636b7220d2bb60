//! The text frames of a terminal whose bytes travel in binary frames.
//!
//! On attach the server sends any replay, then `ready`, then live output. Input sent before `ready` is lost.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromClient {
    Resize { cols: u16, rows: u16 },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromServer {
    Ready,
    /// Fatal only if a close follows.
    Error {
        message: String,
    },
    Exit {
        code: Option<i32>,
    },
    /// Another client attached. Only sandbar's own daemon sends this.
    TakenOver,
}

/// How a server answers text that it cannot use, which includes any resize once the shell has ended.
pub const INVALID_CONTROL_MESSAGE: &str = "Invalid control message";
