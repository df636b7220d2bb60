//! What scripts ask about panes, and what they are told. These are wire formats of the server.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::{NamedSandbox, SandboxKey};
use crate::session::{Pane, PaneId, PaneState, Sessions};

/// A `pane` is as the user wrote it: an id such as `%7`, or a REF.
#[derive(Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum PaneRequest {
    List {
        reference: Option<String>,
    },
    /// Of each sandbox, the pane that most needs the user.
    MostUrgent,
    Describe {
        pane: String,
    },
    Spawn {
        sandbox: NamedSandbox,
        /// Typed into the new shell, instead of the preset's launch.
        line: Option<String>,
        /// If `line` launches the preset, its prompt.
        task: Option<String>,
    },
    Reconnect {
        pane: String,
    },
    /// Gives the launched panes of a sandbox that has been started their program back.
    Resume {
        sandbox: SandboxKey,
    },
    /// For a sandbox that the user has deleted.
    Forget {
        sandbox: SandboxKey,
    },
    /// Its record of work is new or has changed. With a deadline, the server stays up to rescue it before that.
    WorkChanged {
        sandbox: SandboxKey,
        expires_at: Option<Timestamp>,
    },
    Send {
        pane: String,
        /// It follows the request, in parts.
        #[serde(skip)]
        text: String,
        presses_enter: bool,
        /// How long to wait for the turn, if at all.
        wait: Option<SignedDuration>,
    },
    Press {
        pane: String,
        keys: Vec<String>,
    },
    Screen {
        pane: String,
        history: usize,
        after: Option<String>,
    },
    Wait {
        panes: Vec<String>,
        states: Vec<PaneState>,
        pattern: Option<String>,
        after: Option<String>,
        timeout: SignedDuration,
    },
    Close {
        pane: String,
        is_confirmed: bool,
    },
    /// Answered whenever states change, for as long as the connection lasts.
    Events,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub panes: Vec<PaneInfo>,
    pub screen: Option<ScreenText>,
    /// Stands for what the pane shows now, so that a later read or wait can leave that out.
    pub cursor: Option<String>,
    /// Why a wait that got what it asked for has ended, if its state does not say.
    pub reason: Option<String>,
    pub problem: Option<Problem>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", content = "message", rename_all = "snake_case")]
pub enum Problem {
    Failed(String),
    TimedOut(String),
    /// It would be done if the user agreed.
    Unconfirmed(String),
}

/// Scripts rely on these names.
#[derive(Clone, Serialize, Deserialize)]
pub struct PaneInfo {
    pub id: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub title: String,
    pub state: PaneState,
    pub since: String,
    pub message: Option<String>,
    pub tab: Option<usize>,
    pub app: Option<String>,
    pub launched: bool,
    /// Of the shell once it has exited, and else of the command before its prompt.
    pub exit_status: Option<i32>,
    pub account: String,
    pub sandbox_id: String,
}

#[derive(Serialize, Deserialize)]
pub struct ScreenText {
    pub text: String,
    pub columns: u16,
    pub rows: u16,
    /// What a full-screen program scrolls away is not in the history.
    pub alternate_screen: bool,
}

impl PaneRequest {
    pub fn changes_things(&self) -> bool {
        let lists = matches!(self, Self::List { .. } | Self::MostUrgent | Self::Describe { .. });
        !lists
            && !matches!(
                self,
                Self::Screen { .. } | Self::Wait { .. } | Self::Events | Self::WorkChanged { .. }
            )
    }
}

impl Reply {
    pub(super) fn about(pane: PaneInfo) -> Self {
        Self { panes: vec![pane], ..Self::default() }
    }
}

impl From<Problem> for Reply {
    fn from(problem: Problem) -> Self {
        Self { problem: Some(problem), ..Self::default() }
    }
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

impl PaneInfo {
    pub(super) fn of(pane: &Pane, sessions: &Sessions) -> Self {
        let banner = || pane.banner(&sessions.inventory).map(|banner| banner.reason);
        Self {
            id: pane_name(pane.id),
            reference: pane.reference(),
            title: pane.screen.lock().title().to_owned(),
            state: pane.state(),
            since: format_time(pane.watch.since),
            message: pane.watch.message().or_else(banner),
            tab: sessions.tab_index_of(pane.id).map(|index| index + 1),
            app: pane.watch.app().map(String::from),
            launched: pane.is_launched,
            exit_status: pane.exit_status(),
            account: pane.key.account.clone(),
            sandbox_id: pane.key.id.clone(),
        }
    }

    /// What is left to say of it once it has been closed.
    pub(super) fn closed(self, now: Timestamp) -> Self {
        let message = Some("the pane was closed".into());
        Self { state: PaneState::Exited, since: format_time(now), message, tab: None, ..self }
    }
}

pub fn pane_name(id: PaneId) -> String {
    format!("%{id}")
}

/// Whole seconds, which every parser of RFC 3339 takes.
fn format_time(time: Timestamp) -> String {
    format!("{time:.0}")
}
