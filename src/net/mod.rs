//! The one HTTP client, and WebSockets on top of it.

mod descriptor;
mod http;
pub mod pty_messages;
pub mod websocket;

pub use descriptor::watch_descriptor;
pub use http::{Http, Request, Response, join_path};
