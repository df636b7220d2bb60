//! What is known of one sandbox's copy. This is a stored format.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::names::ref_word;
use crate::config::state_file::Format;
use crate::config::{OsText, WorkLimits};
use crate::git::patch::{Comparison, Totals};
use crate::git::{Git, Oid};
use crate::model::{SandboxKey, Spec, brief_duration, plural};
use crate::ops::runner::Context;

/// Each sandbox's branch is in this folder of branches.
pub const BRANCHES: &str = "sandbar";

#[derive(Clone, Serialize, Deserialize)]
pub struct Work {
    /// Names its refs. Unlike the sandbox's name or id, it is never used again.
    pub id: String,
    pub sandbox: SandboxKey,
    pub name: String,
    pub created_at: Timestamp,
    /// When the sandbox was deleted, or was first found to be gone.
    pub gone_at: Option<Timestamp>,
    pub has_deadline: bool,
    /// The top of the user's worktree.
    pub(super) worktree: OsText,
    /// Where in it the user was. It is empty, or begins with a slash.
    pub(super) subfolder: String,
    /// The top of the copy, in the sandbox.
    pub folder: String,
    /// Where shells and commands start, unless the provider starts them there anyway.
    pub start_folder: Option<String>,
    pub(super) recipe: Recipe,
    /// The repository itself, and then its submodules, each after its parent.
    pub(super) repositories: Vec<Repository>,
    pub fetched_at: Timestamp,
    /// The logs of its refs hold even work that the sandbox later threw away.
    pub(super) has_had_work: bool,
    pub totals: Totals,
    /// What the last fetch could not take.
    pub skipped: Vec<String>,
}

impl Format for Work {}

/// How the sandbox was made, for a fork.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Recipe {
    pub provider: String,
    pub preset: Option<String>,
    /// Without its variables, which may be keys.
    pub spec: Spec,
    pub variables: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Repository {
    /// From the top of the worktree. It is empty, or ends in a slash.
    pub prefix: String,
    pub git_dir: OsText,
    /// The commits whose parents were not sent.
    pub boundary: Vec<Oid>,
    /// What was sent in, with the user's uncommitted changes.
    pub base: Oid,
    /// What `push` has sent since, the newest last.
    pub pushed: Vec<Branch>,
    /// The newest of those that the sandbox has merged, and the base with its changes.
    pub merged: Option<(Oid, Oid)>,
    pub state: State,
    pub pulled: Option<State>,
    /// Where `pull` left each branch that it made.
    pub branches: BTreeMap<String, Oid>,
    /// The tip that `--apply` last applied.
    pub applied: Option<Oid>,
    /// Whether the sandbox has deleted this submodule.
    pub is_removed: bool,
}

/// The copy, as last fetched. Its names are the sandbox's own, and never become part of a ref as they are.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    pub branch: Option<String>,
    pub head: Option<Oid>,
    /// The head, or a commit on top of it with what is not committed.
    pub tip: Oid,
    /// Other branches, worktrees and stashes that have something of their own.
    pub others: Vec<Branch>,
    /// The branches that have nothing of their own, which only a fork needs.
    pub merged: Vec<Branch>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Branch {
    pub name: String,
    pub tip: Oid,
}

impl State {
    /// All but the one that it is on.
    pub fn branches(&self) -> impl Iterator<Item = &Branch> {
        self.others.iter().chain(&self.merged)
    }

    pub fn commits(&self) -> Vec<&Oid> {
        [&self.tip].into_iter().chain(&self.head).chain(self.branches().map(|branch| &branch.tip)).collect()
    }
}

impl Repository {
    pub fn git_dir(&self) -> &Path {
        self.git_dir.as_os_str().as_ref()
    }

    pub fn git(&self, context: &Context) -> Git {
        Git::open(self.git_dir(), &context.environment)
    }

    /// The user's own commits.
    pub fn sent(&self) -> Vec<&Oid> {
        [&self.base].into_iter().chain(self.pushed.iter().map(|pushed| &pushed.tip)).collect()
    }

    /// Those that both sides have had.
    pub fn known(&self) -> Vec<&Oid> {
        [self.sent(), self.state.commits()].concat()
    }

    /// What its work is compared with.
    pub fn start(&self) -> &Oid {
        self.merged.as_ref().map_or(&self.base, |(_, start)| start)
    }

    pub fn has_work(&self) -> bool {
        !self.sent().contains(&&self.state.tip) || !self.state.others.is_empty()
    }

    /// Its path from the repository with that prefix, if it is a submodule at any depth below that.
    fn path_below(&self, prefix: &str) -> Option<&str> {
        self.prefix.strip_prefix(prefix)?.strip_suffix('/')
    }

    /// They keep `git gc` from removing any of it.
    pub fn refs(&self, work_id: &str) -> Vec<(String, &Oid)> {
        let mut refs = vec![("base".to_owned(), &self.base), ("work".to_owned(), &self.state.tip)];
        refs.extend(self.merged.iter().map(|(_, start)| ("merged".to_owned(), start)));
        for (kind, branches) in [("pushed", &self.pushed), ("other", &self.state.others)] {
            refs.extend(branches.iter().zip(1..).map(|(it, number)| (format!("{kind}-{number}"), &it.tip)));
        }
        refs.into_iter().map(|(name, id)| (format!("{}{name}", ref_prefix(work_id)), id)).collect()
    }
}

pub(super) fn ref_prefix(work_id: &str) -> String {
    format!("refs/sandbar/{work_id}/")
}

impl Work {
    pub fn reference(&self) -> String {
        format!("{}/{}", self.sandbox.account, self.name)
    }

    pub fn worktree(&self) -> &Path {
        self.worktree.as_os_str().as_ref()
    }

    pub fn git_ref(&self) -> String {
        format!("{}work", ref_prefix(&self.id))
    }

    pub fn default_branch(&self) -> String {
        format!("{BRANCHES}/{}", ref_word(&self.name))
    }

    /// Some providers take only lower-case letters, digits and `-`.
    pub fn name_for_fork(&self) -> String {
        ref_word(&self.name).to_lowercase().replace(['.', '_'], "-")
    }

    pub fn preset(&self) -> Option<&str> {
        self.recipe.preset.as_deref()
    }

    pub fn has_work(&self) -> bool {
        self.repositories.iter().any(Repository::has_work)
    }

    pub fn has_unpulled_work(&self) -> bool {
        let is_pulled = |it: &Repository| {
            it.pulled
                .as_ref()
                .is_some_and(|pulled| pulled.tip == it.state.tip && pulled.others == it.state.others)
        };
        self.repositories.iter().any(|it| it.has_work() && !is_pulled(it))
    }

    /// As the sandbox names them.
    pub fn other_branches(&self) -> impl Iterator<Item = &str> {
        self.repositories.iter().flat_map(|it| &it.state.others).map(|other| other.name.as_str())
    }

    /// `None` while the sandbox exists.
    pub fn kept_until(&self, limits: WorkLimits) -> Option<Timestamp> {
        let time = SignedDuration::from_hours(24 * limits.keep_days as i64);
        self.gone_at.map(|gone_at| gone_at.checked_add(time).unwrap_or(Timestamp::MAX))
    }

    /// Such as `+42 −7 in 3 files`.
    pub fn summary(&self) -> String {
        let Totals { files, added, removed } = self.totals;
        let changes = format!("+{added} −{removed} in {}", plural(files, "file", "files"));
        match self.other_branches().count() {
            0 => changes,
            count => format!("{changes}, and {}", plural(count, "other branch", "other branches")),
        }
    }

    /// Such as `5m ago`.
    pub(super) fn age(&self) -> String {
        format!("{} ago", brief_duration(Timestamp::now().duration_since(self.fetched_at)))
    }

    /// Each as `ID,PATH`, for a snapshot of the repository with that prefix.
    pub(super) fn submodule_tips(repositories: &[Repository], prefix: &str) -> Vec<String> {
        let present = repositories.iter().filter(|it| !it.is_removed);
        present.filter_map(|it| Some(format!("{},{}", it.state.tip, it.path_below(prefix)?))).collect()
    }

    pub(super) fn comparisons(&self, context: &Context) -> Vec<Comparison> {
        let present = || self.repositories.iter().filter(|it| !it.is_removed);
        let compare = |repository: &Repository| Comparison {
            git: repository.git(context),
            from: repository.start().clone(),
            to: repository.state.tip.clone(),
            prefix: repository.prefix.clone(),
            excluded: present()
                .filter_map(|it| it.path_below(&repository.prefix))
                .map(String::from)
                .collect(),
        };
        present().map(compare).collect()
    }
}
