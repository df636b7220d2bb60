//! Waiting on a pipe or terminal in the same way as on a socket.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use tokio::io::unix::AsyncFd;

pub fn watch_descriptor(descriptor: impl Into<Arc<OwnedFd>>) -> io::Result<AsyncFd<Arc<OwnedFd>>> {
    // SAFETY: an owned descriptor stays open, and the same, for as long as the result holds it.
    Ok(unsafe { AsyncFd::register(descriptor.into()) }?)
}
