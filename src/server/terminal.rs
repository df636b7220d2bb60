//! A client's terminal, which is never waited for.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use rustix::buffer::spare_capacity;
use rustix::termios::{LocalModes, tcgetattr};
use tokio::io::unix::AsyncFd;
use tokio::time::Instant;

use crate::net::watch_descriptor;

const READ_BYTES: usize = 4096;
/// No terminal hands over less than this at a time while it has more.
const FULL_READ_BYTES: usize = 64;
/// Frames are skipped while anything is unwritten, so only bells, alerts and copies can pile up to this.
const MAX_UNWRITTEN_BYTES: usize = 1 << 20;

pub enum Activity {
    Input(Vec<u8>),
    /// Everything has been written.
    Drained,
    /// What has been typed is meant for the user's shell.
    TakenAway,
    HungUp,
}

pub struct Terminal {
    descriptor: AsyncFd<Arc<OwnedFd>>,
    unwritten: BytesMut,
    /// When it last took anything, while something is unwritten.
    blocked_since: Option<Instant>,
}

impl Terminal {
    /// The client has opened the descriptor for us alone, so its flags are ours to change.
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        Ok(Self {
            descriptor: watch_descriptor(descriptor)?,
            unwritten: BytesMut::new(),
            blocked_since: None,
        })
    }

    pub fn blocked_since(&self) -> Option<Instant> {
        self.blocked_since
    }

    /// A client that is stopped by SIGSTOP cannot say so, but the user's shell then takes the terminal out of raw mode.
    pub fn is_taken_away(&self) -> bool {
        tcgetattr(&self.descriptor).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ISIG))
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        if self.blocked_since.is_none() && !bytes.is_empty() {
            // An error shows again when the rest is tried.
            let written = rustix::io::write(&self.descriptor, bytes).unwrap_or(0);
            self.unwritten.extend_from_slice(&bytes[written..]);
            self.blocked_since = (written < bytes.len()).then(Instant::now);
        } else if self.unwritten.len() < MAX_UNWRITTEN_BYTES {
            self.unwritten.extend_from_slice(bytes);
        }
    }

    pub fn discard_unwritten(&mut self) {
        self.unwritten = BytesMut::new();
        self.blocked_since = None;
    }

    pub fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<Activity> {
        while self.blocked_since.is_some() {
            let Ok(mut ready) = ready!(self.descriptor.poll_write_ready(context)) else {
                return Poll::Ready(Activity::HungUp);
            };
            match rustix::io::write(&self.descriptor, &self.unwritten).map_err(io::Error::from) {
                Ok(written) if written == self.unwritten.len() => {
                    self.discard_unwritten();
                    return Poll::Ready(Activity::Drained);
                }
                Ok(written) => {
                    self.unwritten.advance(written);
                    self.blocked_since = Some(Instant::now());
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock && !ready.ready().is_write_closed() => {
                    ready.clear_ready()
                }
                Err(_) => return Poll::Ready(Activity::HungUp),
            }
        }
        Poll::Pending
    }

    pub fn poll_read(&self, context: &mut Context<'_>) -> Poll<Activity> {
        loop {
            let Ok(mut ready) = ready!(self.descriptor.poll_read_ready(context)) else {
                return Poll::Ready(Activity::HungUp);
            };
            if self.is_taken_away() {
                return Poll::Ready(Activity::TakenAway);
            }
            let mut bytes = Vec::with_capacity(READ_BYTES);
            match rustix::io::read(&self.descriptor, spare_capacity(&mut bytes)).map_err(io::Error::from) {
                Ok(length @ 1..) => {
                    // That was all, and asking again would only delay the key.
                    if length < FULL_READ_BYTES {
                        ready.clear_ready();
                    }
                    return Poll::Ready(Activity::Input(bytes));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock && !ready.ready().is_read_closed() => {
                    ready.clear_ready()
                }
                _ => return Poll::Ready(Activity::HungUp),
            }
        }
    }
}
