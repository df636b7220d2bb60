//! The one HTTP client, and streams and WebSockets on top of it.

mod backoff;
pub mod deflate;
mod descriptor;
mod failure;
mod http;
mod lines;
mod outage;
mod proxies;
pub mod pty_messages;
pub mod relay;
mod request;
mod response;
mod reverse_proxy;
mod roots;
mod server_settings;
pub mod ssh;
mod stream;
pub mod websocket;

use std::time::Duration;

pub use backoff::Backoff;
pub use descriptor::watch_descriptor;
pub use http::{Http, HttpSettings};
pub use lines::lines;
pub use outage::{Outage, retry, with_jitter};
pub use request::{Request, join_path};
pub use response::Response;
pub use reverse_proxy::{own_origin, upstream_url};
pub use server_settings::ServerSettings;
pub use stream::{Chunks, Duplex};

/// Well inside the minute after which proxies cut a quiet socket.
pub const PING_INTERVAL: Duration = Duration::from_secs(10);
/// A link that has answered no ping for this long is dead.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(25);

/// Sleeps until the moment, or for ever if there is none.
pub async fn until(moment: Option<tokio::time::Instant>) {
    match moment {
        Some(moment) => tokio::time::sleep_until(moment).await,
        None => std::future::pending().await,
    }
}
