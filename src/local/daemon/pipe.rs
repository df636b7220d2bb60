//! One end of a pipe or PTY that a sandbox passed out.

use std::io;
use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::model::Size;
use crate::net::watch_descriptor;

/// The most that a pipe can hold, and so the most that a process can have left behind.
const MAX_LEFTOVER_BYTES: usize = 1 << 20;

pub struct Pipe(AsyncFd<OwnedFd>);

impl Pipe {
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        watch_descriptor(descriptor).map(Self)
    }

    /// Waits for output, and takes what there is. Empty at the end. Safe to cancel.
    pub async fn read(&self, most: usize) -> Vec<u8> {
        loop {
            let Ok(mut ready) = self.0.readable().await else { return Vec::new() };
            let (bytes, is_drained) = self.read_now(most);
            if is_drained {
                ready.clear_ready();
            }
            if !bytes.is_empty() || !is_drained {
                return bytes;
            }
        }
    }

    /// What an ended process left. Waiting for the end instead would wait for its background jobs too.
    pub fn leftover(&self) -> Vec<u8> {
        self.read_now(MAX_LEFTOVER_BYTES).0
    }

    /// Also returns whether it stopped because there was nothing more for now.
    pub fn read_now(&self, most: usize) -> (Vec<u8>, bool) {
        let mut bytes = Vec::with_capacity(most);
        while bytes.len() < most {
            match rustix::io::read(&self.0, spare_capacity(&mut bytes)) {
                Ok(1..) | Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => return (bytes, true),
                Ok(0) | Err(_) => break,
            }
        }
        (bytes, false)
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut ready = self.0.ready(Interest::WRITABLE).await?;
            // A PTY that nobody holds stays ready for ever, and refuses every byte.
            if ready.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if let Ok(written) = ready.try_io(|pipe| Ok(rustix::io::write(pipe, bytes)?)) {
                bytes = &bytes[written?..];
            }
        }
        Ok(())
    }

    pub fn resize(&self, size: Size) {
        let window = Winsize { ws_row: size.rows(), ws_col: size.columns(), ws_xpixel: 0, ws_ypixel: 0 };
        let _ = tcsetwinsize(&self.0, window);
    }
}
