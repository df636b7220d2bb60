//! One end of a pipe or PTY that a sandbox passed out.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::termios::{Winsize, isatty, tcsetwinsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::sleep;

use crate::model::Size;
use crate::net::watch_descriptor;

/// The most that a pipe can hold, and so the most that a process can have left behind.
const MAX_LEFTOVER_BYTES: usize = 1 << 20;
/// A shorter read of a PTY has taken all there was, and asking again would only delay an echo.
const FULL_READ_BYTES: usize = 1024;
/// Long enough for a program to notice one size before it gets the next, or a key: nano drops one that comes with it.
const REDRAW_PAUSE: Duration = Duration::from_millis(60);

/// While one exists, all output wakes this process, whoever reads it.
pub struct Pipe {
    descriptor: AsyncFd<Arc<OwnedFd>>,
    is_pty: bool,
}

impl Pipe {
    pub fn new(descriptor: impl Into<Arc<OwnedFd>>) -> io::Result<Self> {
        let descriptor = descriptor.into();
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        Ok(Self { is_pty: isatty(&descriptor), descriptor: watch_descriptor(descriptor)? })
    }

    /// Waits for output, and takes what there is. Empty at the end. Safe to cancel.
    pub async fn read(&self, most: usize) -> Vec<u8> {
        loop {
            let Ok(mut ready) = self.descriptor.readable().await else { return Vec::new() };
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
        self.read_until_short(MAX_LEFTOVER_BYTES, 1).0
    }

    /// Also returns whether it stopped because there was nothing more for now.
    pub fn read_now(&self, most: usize) -> (Vec<u8>, bool) {
        // A pipe in packet mode gives short reads while it has more.
        self.read_until_short(most, if self.is_pty { FULL_READ_BYTES } else { 1 })
    }

    fn read_until_short(&self, most: usize, full_read: usize) -> (Vec<u8>, bool) {
        let mut bytes = Vec::with_capacity(most);
        while bytes.len() < most {
            match rustix::io::read(&self.descriptor, spare_capacity(&mut bytes)) {
                Ok(0) => break,
                Ok(length) if length < full_read && bytes.len() < most => return (bytes, true),
                Ok(_) | Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => return (bytes, true),
                Err(_) => break,
            }
        }
        (bytes, false)
    }

    /// Returns what there was no room for.
    pub fn write_now<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[rustix::io::write(&self.descriptor, bytes).unwrap_or(0)..]
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut ready = self.descriptor.ready(Interest::WRITABLE).await?;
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
        let _ = tcsetwinsize(&self.descriptor, window);
    }

    /// Programs redraw when their size changes, and some only then.
    pub async fn force_redraw(&self, size: Size) {
        for columns in [size.columns().saturating_sub(1), size.columns()] {
            self.resize(Size::new(columns, size.rows()));
            sleep(REDRAW_PAUSE).await;
        }
    }
}
