//! A sandbox as every provider reports it.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Capabilities, Resources, Verb, clean};

/// Names one sandbox for good, whatever happens to its name or its row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SandboxKey {
    pub account: String,
    pub id: String,
}

/// Enough to open a pane in a sandbox that has not been listed yet. Also a wire format of the server.
#[derive(Clone, Serialize, Deserialize)]
pub struct NamedSandbox {
    pub key: SandboxKey,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sandbox {
    pub id: String,
    pub name: String,
    pub state: State,
    pub image: Option<String>,
    /// Where it really runs, for a provider that brokers others.
    pub backend: Option<String>,
    pub created_at: Option<Timestamp>,
    /// When it was last used, by the provider's reckoning.
    pub active_at: Option<Timestamp>,
    pub deadline: Option<Deadline>,
    pub resources: Resources,
    pub labels: BTreeMap<String, String>,
    pub facts: Vec<Fact>,
    /// The paths at which it has folders of the user's, which outlive it. Never shown.
    pub mounts: Vec<String>,
    /// Whether the git data in its mount is read-only.
    pub protects_git: bool,
    /// A way in which it is less isolated than its name suggests. Shown wherever the name is.
    pub caution: Option<&'static str>,
    pub capabilities: Capabilities,
    /// The shells that sandbar has started in it and that still exist, if its provider can tell.
    pub held_shells: Option<Vec<HeldShell>>,
    /// Public hosts that it asked for in this run, and that are not among its allowed ones.
    pub refused_hosts: Vec<String>,
    /// What its own provider needs to know again later. Never shown or saved, and never a secret.
    pub memo: BTreeMap<&'static str, String>,
}

/// Also a wire format of the daemon.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldShell {
    pub session: String,
    pub is_attached: bool,
}

impl Sandbox {
    /// Nothing but the id may keep characters that could control a terminal.
    pub fn cleaned(mut self) -> Self {
        let unknown_state = match &mut self.state {
            State::Unknown(word) => Some(word),
            _ => None,
        };
        let facts = self.facts.iter_mut().map(|fact| &mut fact.value);
        let optional = [self.image.as_mut(), self.backend.as_mut(), unknown_state].into_iter().flatten();
        for text in [&mut self.name].into_iter().chain(optional).chain(facts).chain(&mut self.refused_hosts) {
            *text = clean(text);
        }
        self.labels = self.labels.iter().map(|(name, value)| (clean(name), clean(value))).collect();
        self
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Running,
    Creating,
    Starting,
    Pausing,
    Stopping,
    Archiving,
    Deleting,
    Paused,
    Stopped,
    Archived,
    Failed,
    /// With the provider's own word for it.
    Unknown(String),
}

impl State {
    /// The word that scripts rely on.
    pub fn as_str(&self) -> &'static str {
        self.into()
    }

    /// What the provider calls a state that we do not know.
    pub fn own_word(&self) -> Option<&str> {
        match self {
            Self::Unknown(word) if !word.is_empty() => Some(word),
            _ => None,
        }
    }

    /// Whether it is on its way to another state.
    pub fn is_transitional(&self) -> bool {
        use State::{Archiving, Creating, Deleting, Pausing, Starting, Stopping};
        matches!(self, Creating | Starting | Pausing | Stopping | Archiving | Deleting)
    }
}

impl Default for State {
    fn default() -> Self {
        Self::Unknown(String::new())
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.own_word() {
            Some(word) => write!(formatter, "unknown ({word})"),
            None => formatter.write_str(self.as_str()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Deadline {
    pub at: Timestamp,
    pub then: Verb,
}

impl Deadline {
    /// Such as `12m, then stop`.
    pub fn describe(self, now: Timestamp) -> String {
        format!("{}, then {}", super::brief_duration(self.at.duration_since(now)), self.then)
    }
}

/// One line of the detail panel.
#[derive(Clone, Debug, PartialEq)]
pub struct Fact {
    pub label: &'static str,
    pub value: String,
}

impl Fact {
    /// The label of one that is also told when the sandbox is created.
    pub const WARNING: &str = "warning";

    /// Leaves out those with no value.
    pub fn known(facts: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<Self> {
        let given = facts.into_iter().filter_map(|(label, value)| Some(Self { label, value: value? }));
        given.filter(|fact| !fact.value.is_empty()).collect()
    }
}
