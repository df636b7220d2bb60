//! The terminal that sandbar itself runs in: taking it over, reading it, and giving it back.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::buffer::spare_capacity;
use tokio::io::unix::AsyncFd;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::model::Size;
use crate::net::watch_descriptor;

/// The alternate screen, no wrapping, bracketed paste, focus events, and both key protocols.
const ENTER: &str = "\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[>5u\x1b[>4;2m";
const LEAVE: &str = "\x1b[<u\x1b[?1049l";
/// Every mode that sandbar, or a program passed straight through, may have left on.
pub const RESET_MODES: &str = concat!(
    "\x1b[?2026l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[>4m",
    "\x1b[?1l\x1b>\x1b[?7h\x1b[m\x1b]8;;\x1b\\\x1b[0 q\x1b[?25h",
);
/// The default colours, and then a question that every terminal answers.
pub const ASK_COLORS: &str = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b[c";

/// Keys come through unchanged for as long as this lives.
pub struct RawMode(());

impl RawMode {
    pub fn enable() -> io::Result<Self> {
        crossterm::terminal::enable_raw_mode().map(Self)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

pub fn size() -> Size {
    // A serial line, or a terminal that is still being set up, says zero.
    let known =
        rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    known.map(|size| Size::new(size.ws_col, size.ws_row)).unwrap_or_default()
}

/// Dropping it restores the terminal, also while a panic unwinds.
pub struct Tty {
    input: AsyncFd<OwnedFd>,
    output: std::fs::File,
    mouse_mode: Option<u16>,
    _raw: RawMode,
}

impl Tty {
    pub fn take_over() -> io::Result<Self> {
        let input = watch_descriptor(io::stdin().as_fd().try_clone_to_owned()?)?;
        let output = io::stdout().as_fd().try_clone_to_owned()?.into();
        let tty = Self { input, output, mouse_mode: None, _raw: RawMode::enable()? };
        tty.write(ENTER)?;
        Ok(tty)
    }

    /// Gives the terminal back for as long as another program needs it.
    pub async fn lend<T>(&mut self, program: impl Future<Output = T>) -> io::Result<T> {
        self.write([RESET_MODES, LEAVE].concat())?;
        crossterm::terminal::disable_raw_mode()?;
        let outcome = program.await;
        crossterm::terminal::enable_raw_mode()?;
        self.mouse_mode = None;
        self.write(ENTER).map(|()| outcome)
    }

    pub fn write(&self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        (&self.output).write_all(bytes.as_ref())
    }

    /// Empty once the terminal has hung up. Safe to cancel.
    pub async fn read(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        while let Ok(mut ready) = self.input.readable().await {
            // The descriptor is shared with the user's shell, so it cannot be made non-blocking.
            match rustix::io::ioctl_fionread(&self.input) {
                Ok(0) if !ready.ready().is_read_closed() => ready.clear_ready(),
                Ok(0) | Err(_) => break,
                Ok(length) => {
                    bytes.reserve(length as usize);
                    let _ = rustix::io::read(&self.input, spare_capacity(&mut bytes));
                    break;
                }
            }
        }
        bytes
    }

    /// Bare motion is a stream of events, so it is asked for only while a program wants it.
    pub fn track_mouse(&mut self, all_motion: bool) -> io::Result<()> {
        let mode = if all_motion { 1003 } else { 1002 };
        if self.mouse_mode.replace(mode) == Some(mode) {
            return Ok(());
        }
        self.write(format!("\x1b[?1003l\x1b[?1000h\x1b[?{mode}h\x1b[?1006h"))
    }

    pub fn copy(&self, text: &str) -> io::Result<()> {
        self.write(format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text)))
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        let _ = self.write([RESET_MODES, LEAVE].concat());
    }
}

/// The signals that ask a program to end. Catching them is what lets the terminal be restored.
pub struct ExitSignals([Signal; 4]);

impl ExitSignals {
    pub fn catch() -> io::Result<Self> {
        let kinds =
            [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()];
        let [a, b, c, d] = kinds.map(signal);
        Ok(Self([a?, b?, c?, d?]))
    }

    pub async fn next(&mut self) {
        std::future::poll_fn(|context| {
            let has_come = self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
            if has_come { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
    }
}
