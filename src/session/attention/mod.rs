//! Who is waiting: what each pane is doing, going by what it shows and reports. Nothing here sends any input.

mod reading;
mod watch;
mod wording;

use jiff::Timestamp;

use self::reading::{Evidence, Reading};
pub use self::watch::{SILENCE, Watch};
use super::{Effect, Pane, PaneId, Sessions};
use crate::config::Rule;
use crate::model::{SandboxKey, clean, shorten};

const TASK_CELLS: usize = 200;

/// The most urgent last.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Activity {
    #[default]
    #[strum(to_string = "not watched")]
    NotWatched,
    Quiet,
    Working,
    /// Its turn has ended, and it has not been looked at since.
    Done,
    /// Like `Done`, for a turn that went wrong.
    Failed,
    Waiting,
}

fn summary(task: &str) -> String {
    let first_line = task.trim_start().lines().next().unwrap_or_default();
    shorten(&clean(&first_line.chars().take(2 * TASK_CELLS).collect::<String>()), TASK_CELLS)
}

impl Pane {
    /// Returns whether what is shown of it may have changed.
    fn read(&mut self, rules: &[Rule], now: Timestamp) -> bool {
        let before = self.watch.message();
        self.watch.take_reading(Reading::of(&mut self.screen.lock(), rules), now);
        self.watch.message() != before
    }

    fn examine(&mut self, rules: &[Rule], now: Timestamp) -> bool {
        if self.screen.take_unexamined() {
            self.watch.note_output(now);
        } else if self.watch.prompt_due().is_some_and(|due| now >= due) {
            self.screen.lock().assume_prompt();
            let has_changed = self.read(rules, now);
            self.watch.reading.has_assumed_prompt = true;
            return has_changed;
        } else if self.watch.has_answered_unreported(now) {
            self.screen.lock().status().repeat_outcome();
        } else {
            return false;
        }
        self.read(rules, now)
    }

    fn mark_seen(&mut self, rules: &[Rule], now: Timestamp) {
        self.watch.mark_seen(now);
        if matches!(self.watch.reading.activity(), Some(Activity::Done | Activity::Failed)) {
            self.screen.lock().status().mark_seen();
            self.read(rules, now);
        }
    }

    fn announcement(&self) -> Effect {
        let activity = self.watch.activity;
        let verb = if activity == Activity::Failed { "has" } else { "is" };
        let words = self.watch.message().map(|message| format!(": {message}")).unwrap_or_default();
        Effect::Alert(self.alert(activity.into(), format!("{} {verb} {activity}{words}", self.name)))
    }
}

impl Sessions {
    /// Reads the screens that have changed.
    pub(super) fn examine_panes(&mut self) {
        for pane in self.panes.values_mut() {
            self.has_changed |= pane.examine(&self.agents.rules, self.now);
        }
    }

    /// For one whose state is needed now.
    pub(super) fn examine_pane(&mut self, id: PaneId) {
        if let Some(pane) = self.panes.get_mut(&id) {
            self.has_changed |= pane.examine(&self.agents.rules, self.now);
            self.update_activity();
        }
    }

    /// For when the rules have changed, and with them their places.
    pub(super) fn match_rules_again(&mut self) {
        for pane in self.panes.values_mut() {
            pane.read(&self.agents.rules, self.now);
        }
        self.update_activity();
    }

    /// A script has submitted `task`, which also settles whatever the pane wanted before.
    pub(super) fn give_task(&mut self, id: PaneId, task: &str) {
        if let Some(pane) = self.panes.get_mut(&id) {
            let is_for_agent = pane.watch.shows_turns();
            pane.mark_seen(&self.agents.rules, self.now);
            pane.watch.give_task(task, is_for_agent);
            self.has_changed = true;
            self.update_activity();
        }
    }

    pub(super) fn update_activity(&mut self) {
        let looked_at = self.looked_at();
        for pane in self.panes.values_mut() {
            let is_looked_at = looked_at.contains(&pane.id);
            let (activity, evidence) = if pane.is_running(&self.inventory) {
                pane.watch.note_end_of_work(self.now);
                if is_looked_at {
                    pane.mark_seen(&self.agents.rules, self.now);
                }
                pane.watch.judge(self.now)
            } else {
                (Activity::NotWatched, Evidence::NoLink)
            };
            let watch = &mut pane.watch;
            // A whole turn can pass between two examinations.
            let is_news = activity != Activity::NotWatched
                && std::mem::replace(&mut watch.announced, (activity, watch.turns))
                    != (activity, watch.turns);
            let needs_user = is_news && activity >= Activity::Done;
            // An agent may draw its dialog before it reports it.
            let is_same_dialog = (watch.activity, activity, evidence)
                == (Activity::Waiting, Activity::Waiting, Evidence::Report)
                && matches!(watch.evidence, Evidence::Rule(_));
            if activity != watch.activity || needs_user {
                watch.since = self.now;
                self.activity_revision += 1;
                self.has_changed = true;
            }
            self.has_changed |= evidence != watch.evidence;
            watch.activity = activity;
            watch.evidence = evidence;
            if needs_user && !is_looked_at && !is_same_dialog {
                self.effects.push(pane.announcement());
            }
        }
    }

    /// Counts the changes of any pane's activity.
    pub fn activity_revision(&self) -> u64 {
        self.activity_revision
    }

    /// Whether time alone will change some pane's activity.
    pub fn is_any_pane_settling(&self) -> bool {
        self.panes().any(|pane| pane.watch.is_settling())
    }

    /// The one of a sandbox's panes that most needs the user. An agent comes before a server that prints.
    pub fn most_urgent_pane(&self, key: &SandboxKey) -> Option<&Pane> {
        self.panes_of(key).min_by_key(|pane| {
            let Watch { activity, .. } = pane.watch;
            let is_agent = activity > Activity::NotWatched && (pane.is_launched || pane.watch.shows_turns());
            std::cmp::Reverse((activity.max(Activity::Working), is_agent, activity, pane.has_link()))
        })
    }

    pub fn count_panes(&self, activity: Activity) -> usize {
        self.panes().filter(|pane| pane.watch.activity == activity).count()
    }

    /// The panes that are waiting, have failed or are done, in that order, and the longest first.
    pub fn waiters(&self) -> Vec<&Pane> {
        let mut waiters: Vec<_> = self.panes().filter(|pane| pane.watch.activity >= Activity::Done).collect();
        waiters.sort_by_key(|pane| (std::cmp::Reverse(pane.watch.activity), pane.watch.since));
        waiters
    }

    /// Apart from the focused one.
    pub fn longest_waiter(&self, focused: Option<PaneId>) -> Option<PaneId> {
        self.waiters().into_iter().map(|pane| pane.id).find(|id| Some(*id) != focused)
    }
}
