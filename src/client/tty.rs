//! The terminal that sandbar itself runs in: taking it over, and giving it back.

use std::io::{self, Write};

use rustix::termios::{LocalModes, tcgetattr};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::model::Size;
use crate::terminal::outer::{ENTER, LEAVE, RESET_MODES};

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

pub fn write(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let mut output = io::stdout();
    output.write_all(bytes.as_ref()).and_then(|()| output.flush())
}

/// The modes that a dashboard needs. Dropping it restores the terminal.
pub struct FullScreen {
    _raw: RawMode,
}

impl FullScreen {
    pub fn enter() -> io::Result<Self> {
        let screen = Self { _raw: RawMode::enable()? };
        write(ENTER).map(|()| screen)
    }

    /// The user's shell takes the terminal back when this process is stopped.
    pub fn is_intact(&self) -> bool {
        tcgetattr(io::stdin()).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ISIG))
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        let _ = write([RESET_MODES, LEAVE].concat());
    }
}

/// Stops this job as Ctrl-Z would, and returns when it is continued, or at once if no shell could continue it.
#[expect(unsafe_code, reason = "tokio's handler cannot be taken off otherwise")]
pub fn stop_job() {
    // SAFETY: An all-zero `sigaction` is the default disposition, and the one that is put back was in place before.
    unsafe {
        let mut caught: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGTSTP, &std::mem::zeroed(), &mut caught);
        libc::kill(0, libc::SIGTSTP);
        libc::sigaction(libc::SIGTSTP, &caught, std::ptr::null_mut());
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
