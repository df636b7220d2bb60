//! One shell's screen, its link, and why it may take no keys.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::attention::{Activity, Watch};
use super::inventory::Inventory;
use super::{Alert, ClientId};
use crate::model::{NamedSandbox, SandboxKey, State, Verb, did_you_mean};
use crate::terminal::Screen;
use crate::terminal::link::{Down, Link, LinkProperties};

/// Kept when the server restarts, and never used twice.
pub type PaneId = u64;

pub struct Pane {
    pub id: PaneId,
    pub key: SandboxKey,
    /// The sandbox's name and caution, as last listed.
    pub name: String,
    pub caution: Option<&'static str>,
    pub session: String,
    pub screen: Arc<Screen>,
    pub link: Link,
    pub properties: LinkProperties,
    /// Whether its shell has existed, so that the user is told when a new one replaces it.
    pub has_been_live: bool,
    /// Whether the sandbox's preset launched its program here.
    pub is_launched: bool,
    /// How often its shell has been replaced by a new one.
    pub replacements: u64,
    /// When its link last stopped being live.
    pub detached_at: Timestamp,
    pub watch: Watch,
    /// The dashboard whose size it has.
    pub sized_by: Option<ClientId>,
    /// What its program was last told.
    pub(super) has_focus: bool,
}

/// Scripts rely on these words.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PaneState {
    Working,
    Waiting,
    Done,
    Failed,
    Quiet,
    Exited,
    Unwatched,
}

impl PaneState {
    pub fn parse(text: &str) -> Result<Self, String> {
        let known = Self::iter().find(|state| <&str>::from(state).eq_ignore_ascii_case(text.trim()));
        known.ok_or_else(|| {
            format!("unknown state `{text}`; {}", did_you_mean(text, Self::iter().map(Into::into)))
        })
    }
}

impl From<Activity> for PaneState {
    fn from(activity: Activity) -> Self {
        match activity {
            Activity::NotWatched => Self::Unwatched,
            Activity::Quiet => Self::Quiet,
            Activity::Working => Self::Working,
            Activity::Done => Self::Done,
            Activity::Failed => Self::Failed,
            Activity::Waiting => Self::Waiting,
        }
    }
}

/// Why a pane takes no keys, and what Enter would do about it.
pub struct Banner {
    pub reason: String,
    pub remedy: Option<&'static str>,
}

impl Pane {
    pub fn reference(&self) -> String {
        format!("{}/{}", self.key.account, self.name)
    }

    pub fn sandbox(&self) -> NamedSandbox {
        NamedSandbox { key: self.key.clone(), name: self.name.clone() }
    }

    pub fn state(&self) -> PaneState {
        match self.link {
            Link::Down(Down::Exited(_) | Down::Killed(_) | Down::ShellGone) => PaneState::Exited,
            _ => self.watch.activity.into(),
        }
    }

    pub fn exit_status(&self) -> Option<i32> {
        match self.link {
            Link::Down(Down::Exited(status)) => status,
            _ => self.watch.exit_status(),
        }
    }

    /// Whether its shell is connected, and not frozen.
    pub(super) fn is_running(&self, inventory: &Inventory) -> bool {
        self.link == Link::Live && self.dormant_state(inventory).is_none()
    }

    /// Whether it is connected, or trying to be.
    pub fn has_link(&self) -> bool {
        !matches!(self.link, Link::Down(_))
    }

    /// Whether there is a shell of ours to come back to, or to end.
    pub(super) fn has_shell(&self) -> bool {
        !matches!(self.link, Link::Down(Down::Exited(_) | Down::Killed(_) | Down::TakenOver | Down::Gone))
    }

    pub(super) fn alert(&self, state: &'static str, message: String) -> Alert {
        Alert { pane: Some(self.id), reference: self.reference(), state, message }
    }

    pub fn banner(&self, inventory: &Inventory) -> Option<Banner> {
        let (reason, remedy) = match &self.link {
            _ if let Some(verb) = inventory.pending(&self.key) => {
                (format!("the sandbox is {}", verb.ongoing()), None)
            }
            _ if let Some(state) = self.dormant_state(inventory) => {
                let words = |verb: Verb| if verb == Verb::Resume { "resume it" } else { "start it" };
                (format!("the sandbox is {state}"), self.waking_verb(inventory).map(words))
            }
            Link::Connecting | Link::Live => return None,
            Link::Reconnecting(reason) => (format!("reconnecting: {reason}"), None),
            Link::Down(down) => match down {
                Down::Exited(Some(status)) => (format!("the shell exited with {status}"), Some("new shell")),
                Down::Exited(None) => ("the shell exited".into(), Some("new shell")),
                Down::Killed(reason) => (reason.clone(), Some("new shell")),
                Down::TakenOver => ("another sandbar took this shell over".into(), Some("take it back")),
                Down::MayBeAsleep => {
                    ("it may be asleep, and connecting would wake it".into(), Some("connect"))
                }
                Down::WouldDisturb => ("reconnecting presses Enter in this shell".into(), Some("reconnect")),
                Down::NotConnected => {
                    ("not connected, as nobody who may type has asked for that".into(), Some("connect"))
                }
                Down::ShellGone => ("the shell no longer exists".into(), Some("new shell")),
                Down::Detached => {
                    ("not watched: disconnected so that the sandbox could sleep".into(), Some("connect"))
                }
                Down::Failed(reason) => (reason.clone(), Some("try again")),
                Down::Gone | Down::NotRunning(_) => ("the sandbox no longer exists".into(), None),
            },
        };
        Some(Banner { reason, remedy })
    }

    /// A link can outlive a pause, so the listed state counts too.
    fn dormant_state<'a>(&'a self, inventory: &'a Inventory) -> Option<&'a State> {
        match &self.link {
            Link::Down(Down::NotRunning(state)) => Some(state),
            Link::Live => {
                let sandbox = &inventory.get(&self.key)?.sandbox;
                let is_dormant = sandbox.state == State::Paused && !sandbox.capabilities.wakes_on_use;
                is_dormant.then_some(&sandbox.state)
            }
            _ => None,
        }
    }

    fn waking_verb(&self, inventory: &Inventory) -> Option<Verb> {
        let sandbox = &inventory.get(&self.key)?.sandbox;
        Some(Verb::to_run(sandbox)).filter(|verb| verb.check(sandbox).is_ok())
    }

    /// The verb that its sandbox needs before the pane can connect, if any.
    pub fn needed_verb(&self, inventory: &Inventory) -> Option<Verb> {
        self.dormant_state(inventory).and(self.waking_verb(inventory))
    }

    pub(super) fn takes_input(&self, inventory: &Inventory) -> bool {
        // Until its first shell, there is no prompt that a key could answer unseen.
        let is_retrying = matches!(self.link, Link::Reconnecting(_)) && !self.has_been_live;
        self.banner(inventory).is_none() || is_retrying
    }
}
