//! What a sandbox's processes use. It has no cgroup, so they are added up.

use std::time::Duration;

use rustix::process::{Pid, getpid};

use super::tree;
use crate::local::protocol::Usage;

const TICK: Duration = Duration::from_millis(10);
/// Counted from the field after the name: user and system time, then those of children that were waited for.
const OWN_TIMES: usize = 11;
const CHILD_TIMES: usize = 13;
const TIMES_END: usize = 15;

/// The init's own work and memory are left out.
pub fn measure() -> Usage {
    let processes = tree::descendants();
    let running = processes.iter().filter_map(|process| ticks(process.pid, OWN_TIMES));
    let ticks: u64 = running.chain(ticks(getpid(), CHILD_TIMES)).sum();
    let kibibytes: u64 = processes.iter().filter_map(|process| kibibytes(process.pid)).sum();
    Usage { cpu_seconds: ticks as f64 * TICK.as_secs_f64(), memory_bytes: kibibytes * 1024 }
}

fn read(pid: Pid, file: &str) -> Option<String> {
    let bytes = std::fs::read(format!("/proc/{}/{file}", pid.as_raw_pid())).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn ticks(pid: Pid, first_field: usize) -> Option<u64> {
    let stat = read(pid, "stat")?;
    let fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.take(TIMES_END).skip(first_field).map(|field| field.parse::<u64>().ok()).sum()
}

/// Shared pages are divided among those who share them, where the process lets that be seen.
fn kibibytes(pid: Pid) -> Option<u64> {
    [("smaps_rollup", "\nPss:"), ("status", "\nVmRSS:")].into_iter().find_map(|(file, label)| {
        read(pid, file)?.split_once(label)?.1.split_whitespace().next()?.parse().ok()
    })
}
