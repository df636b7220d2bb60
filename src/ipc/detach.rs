//! Sheds what a background process inherited from whoever started it.
#![allow(unsafe_code)]

use std::io;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, setsid};

/// Enough for a thousand shells, yet no burden for programs that loop over every possible descriptor.
const OPEN_FILES: u64 = 8192;

/// Must run first thing, before this process opens a file or starts a thread.
pub fn detach() -> io::Result<()> {
    let _ = setsid();
    // An inherited folder would show a sandbox everything beneath it, and a pipe would keep its reader waiting.
    let names: Vec<_> = std::fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name()).collect();
    let descriptors = names.iter().filter_map(|name| name.to_str()?.parse::<libc::c_int>().ok());
    for descriptor in descriptors.filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet, and closing one that is not open only fails.
        unsafe { libc::close(descriptor) };
    }
    // `nohup` and `&` ignore signals, and every shell would inherit that: Ctrl-C would do nothing.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU] {
        // SAFETY: the default disposition runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    let current = current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    Ok(())
}
