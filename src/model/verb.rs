//! Lifecycle verbs, what each keeps, and the one check that keys, hints and commands share.

use serde::{Deserialize, Serialize};

use super::{Sandbox, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verb {
    Start,
    Stop,
    Pause,
    Resume,
    /// Moves a stopped sandbox's disk to cheaper storage, from which a start brings it back.
    Archive,
    /// Gets a failed sandbox running again.
    Recover,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Consequence {
    #[strum(to_string = "files and processes are kept")]
    KeepsEverything,
    #[strum(to_string = "files are kept, processes end")]
    KeepsFiles,
    /// As after a power cut.
    #[strum(to_string = "boots from disk: processes end, recent writes may be lost")]
    Reboots,
    #[strum(to_string = "files and processes are lost")]
    LosesFiles,
    /// The sandbox goes, but a folder of the user's that it shared stays.
    #[strum(to_string = "files and processes are lost, the mounted folder is kept")]
    LosesFilesButMount,
    #[strum(to_string = "processes end, files outside its volumes are lost")]
    KeepsOnlyVolumes,
    /// It may come back as it was when it was last backed up.
    #[strum(to_string = "processes end, files written since its last backup may be lost")]
    MayLoseRecentFiles,
    /// Treated as a loss.
    #[strum(to_string = "files and processes may be lost")]
    Unknown,
}

impl Consequence {
    pub fn may_lose_files(self) -> bool {
        !matches!(self, Self::KeepsEverything | Self::KeepsFiles)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unavailable {
    #[error("it does not support that")]
    Unsupported,
    #[error("it is {0}")]
    WrongState(State),
    #[error("it has no deadline")]
    NoDeadline,
}

impl Verb {
    /// What the verb would do to this sandbox, or why it cannot be used.
    pub fn check(self, sandbox: &Sandbox) -> Result<Consequence, Unavailable> {
        let consequence = self.consequence(sandbox).ok_or(Unavailable::Unsupported)?;
        match (self, &sandbox.state) {
            (Self::Start, State::Stopped | State::Archiving | State::Archived)
            | (Self::Start, State::Failed | State::Unknown(_))
            | (Self::Stop, State::Running | State::Paused | State::Unknown(_))
            | (Self::Pause, State::Running)
            | (Self::Resume, State::Paused)
            | (Self::Archive, State::Stopped)
            | (Self::Recover, State::Failed)
            | (Self::Delete, _) => Ok(consequence),
            (_, state) => Err(Unavailable::WrongState(state.clone())),
        }
    }

    pub fn consequence(self, sandbox: &Sandbox) -> Option<Consequence> {
        let capabilities = &sandbox.capabilities;
        match self {
            Self::Start => capabilities.stop.map(|_| Consequence::KeepsEverything),
            Self::Resume if capabilities.resumes_from_disk => Some(Consequence::Reboots),
            Self::Resume => capabilities.pause.map(|_| Consequence::KeepsEverything),
            Self::Stop => capabilities.stop,
            Self::Pause => capabilities.pause,
            Self::Archive => capabilities.archive,
            Self::Recover => capabilities.recover,
            Self::Delete => capabilities.delete,
        }
    }

    /// Whichever of start and resume gets this sandbox running.
    pub fn to_run(sandbox: &Sandbox) -> Self {
        if sandbox.state == State::Paused { Self::Resume } else { Self::Start }
    }

    /// One key or command both starts and resumes.
    pub fn fitted_to(self, sandbox: &Sandbox) -> Self {
        if self == Self::Start { Self::to_run(sandbox) } else { self }
    }

    /// The state that it leads to, if the sandbox still exists then.
    pub fn outcome(self) -> Option<State> {
        match self {
            Self::Start | Self::Resume | Self::Recover => Some(State::Running),
            Self::Archive => Some(State::Archived),
            Self::Stop => Some(State::Stopped),
            Self::Pause => Some(State::Paused),
            Self::Delete => None,
        }
    }

    pub fn ongoing(self) -> &'static str {
        self.participles().0
    }

    /// Says that it was done to `name`, and what survived where that is a question.
    pub fn report(self, name: &str, sandbox: &Sandbox) -> String {
        let (_, done) = self.participles();
        let may_lose_state = matches!(self, Self::Stop | Self::Pause | Self::Archive | Self::Recover);
        match self.consequence(sandbox) {
            Some(kept) if may_lose_state || kept == Consequence::Reboots => format!("{done} {name}: {kept}"),
            _ => format!("{done} {name}"),
        }
    }

    fn participles(self) -> (&'static str, &'static str) {
        match self {
            Self::Start => ("starting", "started"),
            Self::Stop => ("stopping", "stopped"),
            Self::Pause => ("pausing", "paused"),
            Self::Resume => ("resuming", "resumed"),
            Self::Archive => ("archiving", "archived"),
            Self::Recover => ("recovering", "recovered"),
            Self::Delete => ("deleting", "deleted"),
        }
    }
}

impl Sandbox {
    /// For what needs a live machine. Using one that is not running could wake it, so where
    /// `wakes_on_use` lets that pass, the use must be one that the user asked for.
    pub fn check_usable(&self, is_supported: bool) -> Result<(), Unavailable> {
        match &self.state {
            _ if !is_supported => Err(Unavailable::Unsupported),
            State::Running => Ok(()),
            State::Paused | State::Stopped if self.capabilities.wakes_on_use => Ok(()),
            state => Err(Unavailable::WrongState(state.clone())),
        }
    }

    pub fn check_exec(&self) -> Result<(), Unavailable> {
        self.check_usable(self.capabilities.exec.is_some())
    }

    pub fn check_settings(&self) -> Result<(), Unavailable> {
        if self.capabilities.settings { Ok(()) } else { Err(Unavailable::Unsupported) }
    }

    pub fn check_extend(&self) -> Result<(), Unavailable> {
        self.deadline.ok_or(Unavailable::NoDeadline)?;
        if self.capabilities.extend { Ok(()) } else { Err(Unavailable::Unsupported) }
    }
}
