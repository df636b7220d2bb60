//! The state of a pane's connection, and what its task reports.

use jiff::SignedDuration;

use super::emulator::Signals;
use crate::model::{Consequence, Sandbox, State, Touch};
use crate::provider::Connection;

#[derive(Clone, Debug, PartialEq)]
pub enum Link {
    /// For the first time. Input waits.
    Connecting,
    Live,
    /// Once there has been a shell, input is dropped: it could answer a prompt that nobody saw.
    Reconnecting(String),
    Down(Down),
}

/// Why a pane has no link. Each waits for the user.
#[derive(Clone, Debug, PartialEq)]
pub enum Down {
    Exited(Option<i32>),
    /// With a whole message.
    Killed(String),
    TakenOver,
    NotRunning(State),
    /// Connecting could wake the sandbox.
    MayBeAsleep,
    /// Connecting would type something into the shell.
    WouldDisturb,
    /// Nobody who may type has been there to connect it.
    NotConnected,
    /// Its shell no longer exists, and nobody was there to want another.
    ShellGone,
    /// It was let go while no dashboard was open, so that its sandbox could sleep.
    Detached,
    Gone,
    Failed(String),
}

#[derive(Debug)]
pub enum Report {
    Output,
    /// The user is probably waiting for the output so far.
    Echoed,
    Unexamined,
    Link(Link),
    Properties(LinkProperties),
    /// The shell that was expected no longer exists, and this is another.
    NewShell,
    /// A command was typed into the new shell.
    Started {
        is_launch: bool,
    },
    /// The same shell, but some of its output never arrived.
    Gap,
    /// The provider chose another id for the session.
    Renamed(String),
    /// From the provider, not from the shell.
    Notice(String),
    Signals(Signals),
    InputRefused,
}

/// What holding a link, and letting it go, would do.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkProperties {
    pub keeps_awake: bool,
    /// Whether a later connection could reach the same shell.
    pub can_reattach: bool,
    /// How long after the link the sandbox sleeps, if that loses its files.
    pub loses_files_after: Option<SignedDuration>,
}

impl LinkProperties {
    pub(super) fn of(sandbox: &Sandbox, connection: &Connection) -> Self {
        let shells = sandbox.capabilities.shells.unwrap_or_default();
        let loses_files = sandbox.capabilities.stop.is_none_or(Consequence::may_lose_files);
        Self {
            keeps_awake: shells.touch == Touch::KeepsAwake,
            can_reattach: connection.can_reattach,
            loses_files_after: shells.sleeps_after.filter(|_| loses_files),
        }
    }
}
