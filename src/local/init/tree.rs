//! The processes below the init, and pausing them without cgroups.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process};

/// A process in uninterruptible sleep stops only when it wakes, and a fork bomb never runs out.
const WAIT_PER_PROCESS: Duration = Duration::from_millis(200);
const WAIT_IN_ALL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: Pid,
    parent: i32,
    state: char,
}

impl Process {
    fn is_stopped(self) -> bool {
        matches!(self.state, 'T' | 't' | 'Z')
    }
}

/// Parents come before their children.
pub fn descendants() -> Vec<Process> {
    let all = system::all();
    let children =
        |parent: Pid| all.iter().filter(move |process| process.parent == parent.as_raw_pid()).copied();
    let mut found: Vec<_> = children(getpid()).collect();
    let mut visited = 0;
    while let Some(&process) = found.get(visited) {
        found.extend(children(process.pid));
        visited += 1;
    }
    found
}

/// Adds what it stops to `stopped`. A job that was suspended already is left out, so that it stays so.
pub fn stop_descendants(stopped: &mut Vec<Pid>) {
    let give_up = Instant::now() + WAIT_IN_ALL;
    while Instant::now() < give_up {
        let mut running = descendants();
        running.retain(|process| !process.is_stopped() && !stopped.contains(&process.pid));
        if running.is_empty() {
            return;
        }
        for Process { pid, .. } in running {
            let _ = kill_process(pid, Signal::STOP);
            stopped.push(pid);
            // A shell that is still awake when its job stops takes the terminal back.
            let deadline = give_up.min(Instant::now() + WAIT_PER_PROCESS);
            while system::one(pid).is_some_and(|process| !process.is_stopped()) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use super::{Pid, Process};

    pub fn all() -> Vec<Process> {
        let names = std::fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.filter_map(|name| one(Pid::from_raw(name.to_str()?.parse().ok()?)?)).collect()
    }

    pub fn one(pid: Pid) -> Option<Process> {
        let stat = std::fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before these fields may hold anything, brackets included.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        Some(Process { pid, state: fields.next()?.chars().next()?, parent: fields.next()?.parse().ok()? })
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::process::{Command, Stdio};

    use super::{Pid, Process};

    pub fn all() -> Vec<Process> {
        let listing =
            Command::new("/bin/ps").args(["-axo", "pid=,ppid=,state="]).stdout(Stdio::piped()).spawn();
        let Ok((own_pid, Ok(output))) = listing.map(|ps| (Pid::from_child(&ps), ps.wait_with_output()))
        else {
            return Vec::new();
        };
        let parse = |line: &str| {
            let mut fields = line.split_whitespace();
            let pid = Pid::from_raw(fields.next()?.parse().ok()?).filter(|pid| *pid != own_pid)?;
            Some(Process { pid, parent: fields.next()?.parse().ok()?, state: fields.next()?.chars().next()? })
        };
        String::from_utf8_lossy(&output.stdout).lines().filter_map(parse).collect()
    }

    pub fn one(pid: Pid) -> Option<Process> {
        all().into_iter().find(|process| process.pid == pid)
    }
}
