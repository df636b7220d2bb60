//! Servers written in Go tell of a signal in Go's words for it, and give no number.

/// In the order of Linux's numbers, from 1.
const NAMES: [&str; 31] = [
    "hangup",
    "interrupt",
    "quit",
    "illegal instruction",
    "trace/breakpoint trap",
    "aborted",
    "bus error",
    "floating point exception",
    "killed",
    "user defined signal 1",
    "segmentation fault",
    "user defined signal 2",
    "broken pipe",
    "alarm clock",
    "terminated",
    "stack fault",
    "child exited",
    "continued",
    "stopped (signal)",
    "stopped",
    "stopped (tty input)",
    "stopped (tty output)",
    "urgent I/O condition",
    "CPU time limit exceeded",
    "file size limit exceeded",
    "virtual timer expired",
    "profiling timer expired",
    "window changed",
    "I/O possible",
    "power failure",
    "bad system call",
];

/// The status that a shell reports for `signal: bus error (core dumped)`, or for `signal: signal 34`.
pub fn go_signal_status(cause: &str) -> Option<i32> {
    let name = cause.strip_prefix("signal: ")?.trim_end().trim_end_matches(" (core dumped)");
    if let Some(number) = name.strip_prefix("signal ") {
        return number.parse::<u8>().ok().map(|number| 128 + i32::from(number));
    }
    NAMES.iter().position(|known| known.eq_ignore_ascii_case(name)).map(|index| 129 + index as i32)
}
