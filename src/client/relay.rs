//! The descriptor through which the server reaches this terminal.
//!
//! The server makes it non-blocking, which would break the user's shell if they shared it. So the terminal is opened
//! again by its name. After `su` that is not allowed, and the bytes then pass through this process.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags};
use rustix::termios::ttyname;
use tokio::io::unix::AsyncFd;
use tokio::net::UnixStream;

use super::tty;
use crate::net::watch_descriptor;

const READ_BYTES: usize = 16 * 1024;

pub struct Relay {
    socket: UnixStream,
    input: AsyncFd<Arc<OwnedFd>>,
    unsent: BytesMut,
}

pub fn descriptor_for_server() -> io::Result<(OwnedFd, Option<Relay>)> {
    if let Some(terminal) = reopen_terminal() {
        return Ok((terminal, None));
    }
    let (socket, servers_end) = UnixStream::pair()?;
    let input = watch_descriptor(io::stdin().as_fd().try_clone_to_owned()?)?;
    Ok((servers_end.into_std()?.into(), Some(Relay { socket, input, unsent: BytesMut::new() })))
}

fn reopen_terminal() -> Option<OwnedFd> {
    let name = ttyname(io::stdin(), Vec::new()).ok()?;
    // In another process, `/dev/tty` does not work everywhere.
    if ttyname(io::stdout(), Vec::new()).ok()? != name || name.as_bytes() == b"/dev/tty" {
        return None;
    }
    rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())
        .ok()
}

impl Relay {
    /// Returns once the terminal has hung up. Safe to cancel.
    pub async fn run(&mut self) {
        let mut is_server_there = true;
        loop {
            tokio::select! {
                typed = read(&self.input), if self.unsent.is_empty() => match &typed[..] {
                    [] => return,
                    typed => self.unsent.extend_from_slice(typed),
                },
                Ok(()) = self.socket.writable(), if is_server_there && !self.unsent.is_empty() => {
                    self.unsent.advance(self.socket.try_write(&self.unsent).unwrap_or(0));
                }
                Ok(()) = self.socket.readable(), if is_server_there => {
                    let mut bytes = Vec::with_capacity(READ_BYTES);
                    match self.socket.try_read_buf(&mut bytes) {
                        Ok(1..) => _ = tty::write(bytes),
                        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                        _ => is_server_there = false,
                    }
                }
                // The server's own socket says what has happened.
                else => std::future::pending().await,
            }
        }
    }

    /// Writes what the server has drawn so far, which must not come after the terminal is restored.
    pub fn flush(&self) {
        let mut bytes = Vec::with_capacity(READ_BYTES);
        while let Ok(1..) = rustix::io::read(&self.socket, spare_capacity(&mut bytes)) {
            let _ = tty::write(&bytes);
            bytes.clear();
        }
    }
}

/// Empty once the terminal has hung up. Safe to cancel.
async fn read(input: &AsyncFd<Arc<OwnedFd>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Ok(mut ready) = input.readable().await {
        match rustix::io::ioctl_fionread(input) {
            Ok(0) if !ready.ready().is_read_closed() => ready.clear_ready(),
            Ok(0) | Err(_) => break,
            Ok(length) => {
                bytes.reserve(length as usize);
                let _ = rustix::io::read(input, spare_capacity(&mut bytes));
                break;
            }
        }
    }
    bytes
}
