//! What one sandbox can do. Two sandboxes of one provider may differ.

use jiff::SignedDuration;

use super::Consequence;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capabilities {
    /// Whether it sleeps by itself and any use wakes it, so that it needs no start first.
    pub wakes_on_use: bool,
    /// What stopping keeps, if it can be stopped and started.
    pub stop: Option<Consequence>,
    /// What pausing keeps, if it can be paused and resumed.
    pub pause: Option<Consequence>,
    /// Whether it is paused with a memory that cannot be brought back, so that resuming boots it afresh.
    pub resumes_from_disk: bool,
    /// What archiving keeps, if it can be archived.
    pub archive: Option<Consequence>,
    /// What recovering keeps, if it has failed in a way that its provider can mend.
    pub recover: Option<Consequence>,
    pub delete: Option<Consequence>,
    /// Whether its deadline, when it has one, can be moved.
    pub extend: bool,
    pub shells: Option<Shells>,
    pub exec: Option<Exec>,
    /// Whether single files can be read and written without a command.
    pub transfer: bool,
    pub endpoints: bool,
    /// Whether listing them runs a command, and so has that command's [`Touch`].
    pub lists_endpoints_by_command: bool,
    /// Whether ports get and lose their URLs on request.
    pub expose: bool,
    pub code_server: bool,
    /// Whether a raw TCP connection to one of its ports can be had.
    pub tunnel: bool,
    /// The provider's own figures. Without them, a command reads the cgroup.
    pub metrics: Option<Touch>,
    pub logs: Option<Touch>,
    pub snapshots: Option<SnapshotSupport>,
    /// What restoring a snapshot does, if not replace all files and end all processes.
    pub restoring: Option<&'static str>,
    pub settings: bool,
}

impl Capabilities {
    /// Whether its endpoints may be listed without the user's asking.
    pub fn lists_endpoints_freely(&self) -> bool {
        let runs_commands_freely = self.exec.is_some_and(|exec| exec.touch == Touch::Free);
        self.endpoints && (runs_commands_freely || !self.lists_endpoints_by_command)
    }

    /// The words that scripts rely on.
    pub fn names(&self) -> Vec<&'static str> {
        let reattaches = |how| self.shells.is_some_and(|shells| shells.reattach == how);
        let names = [
            ("stop", self.stop.is_some()),
            ("pause", self.pause.is_some()),
            ("archive", self.archive.is_some()),
            ("recover", self.recover.is_some()),
            ("delete", self.delete.is_some()),
            ("extend", self.extend),
            ("shell", self.shells.is_some()),
            ("reattach", self.shells.is_some() && !reattaches(Reattach::ThroughTmux)),
            ("replay", reattaches(Reattach::Replays)),
            ("exec", self.exec.is_some()),
            ("stdin", self.exec.is_some_and(|exec| exec.stdin)),
            ("endpoints", self.endpoints),
            ("expose", self.expose),
            ("code-server", self.code_server),
            ("tunnel", self.tunnel),
            ("metrics", self.metrics.is_some()),
            ("logs", self.logs.is_some()),
            ("snapshot", self.snapshots.is_some()),
            ("restore", self.snapshots.is_some_and(|snapshots| snapshots.restores)),
            ("settings", self.settings),
        ];
        names.into_iter().filter_map(|(name, has)| has.then_some(name)).collect()
    }
}

/// What using something leaves behind. Unless that is nothing, it happens only when the user asks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Touch {
    #[default]
    Free,
    /// It resets the sandbox's idle clock.
    KeepsAwake,
    /// It is billed, or written to a log or a history.
    Recorded,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shells {
    /// Left alone for this long, it may be asleep though listed as running, and connecting would wake it.
    pub sleeps_after: Option<SignedDuration>,
    pub reattach: Reattach,
    /// What an open link does.
    pub touch: Touch,
}

/// What coming back to a shell gives.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reattach {
    /// The same shell, with what it printed meanwhile.
    #[default]
    Replays,
    /// The same shell, without what it printed meanwhile.
    Continues,
    /// The same shell, but something is typed into it, so the user decides when.
    Disturbs,
    /// The same shell only if the sandbox has tmux.
    ThroughTmux,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exec {
    /// Whether any bytes can be streamed to a command, and its input then ended.
    pub stdin: bool,
    /// Whether output arrives byte for byte and at any length, rather than as capped text or lines.
    pub exact_output: bool,
    pub touch: Touch,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SnapshotSupport {
    /// What one holds and what taking it does, such as `saves its files, and stops it`.
    pub taking: &'static str,
    /// Whether taking one ends processes, and so is confirmed.
    pub interrupts: bool,
    /// Whether one can replace this sandbox's files. Otherwise a new sandbox is created from it.
    pub restores: bool,
}
