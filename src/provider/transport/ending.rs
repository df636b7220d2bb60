//! Why a command or a shell ended, when it did not simply exit.

use tokio_tungstenite::tungstenite::protocol::CloseFrame;

use crate::model::{Error, Result, Sandbox, abridge};

/// Linux's signals in the order of their numbers, whatever this machine is.
const SIGNALS: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE",
    "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
    "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// The status that a shell reports for a signal, named like `TERM` or `SIGTERM`.
pub fn signal_status(name: &str) -> Option<i32> {
    let name = name.strip_prefix("SIG").unwrap_or(name);
    let index = SIGNALS.iter().position(|known| *known == name)?;
    Some(129 + index as i32)
}

/// Takes a fresh reading of a sandbox in which something was running. If that has ended with the sandbox, the
/// error is not a temporary one, so that nobody waits for it to pass.
pub fn check_still_usable(reading: Result<Sandbox>) -> Result<()> {
    let sandbox = reading?.cleaned();
    sandbox.check_usable(true).map_err(|_| Error::Invalid(format!("the sandbox is {}", sandbox.state)))
}

/// `None` for a close that says nothing, which is how proxies pass on a cut.
pub fn close_reason(frame: &CloseFrame) -> Option<String> {
    let code = u16::from(frame.code);
    let closed = format!("the server closed the connection with code {code}");
    let reason = abridge(&frame.reason);
    if reason.is_empty() {
        return (!matches!(code, 1000 | 1001)).then_some(closed);
    }
    Some(format!("{closed}: {reason}"))
}
