//! Sheds what the daemon inherited from whoever started it.
#![allow(unsafe_code)]

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, setsid};

/// Enough for a thousand shells, yet no burden for programs that loop over every possible descriptor.
const OPEN_FILES: u64 = 8192;

/// Must run first thing, before this process opens a file or starts a thread.
pub fn detach() -> io::Result<()> {
    let _ = setsid();
    // An inherited folder would show a sandbox everything beneath it, and a pipe would keep its reader waiting.
    let names: Vec<_> = std::fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name()).collect();
    for descriptor in
        names.iter().filter_map(|name| name.to_str()?.parse().ok()).filter(|&descriptor| descriptor > 2)
    {
        // SAFETY: nothing in this process owns a descriptor yet, and closing one that is not open only fails.
        unsafe { libc::close(descriptor) };
    }
    // `nohup` and `&` ignore signals, and every shell would inherit that: Ctrl-C would do nothing.
    for signal in [
        libc::SIGHUP,
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGTERM,
        libc::SIGTSTP,
        libc::SIGTTIN,
        libc::SIGTTOU,
    ] {
        // SAFETY: the default disposition runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    let _ =
        setrlimit(Resource::Nofile, Rlimit { current: current.map(|current| current.max(wanted)), maximum });
    Ok(())
}
