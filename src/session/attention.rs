//! Who is waiting: what each pane is doing, going by what it shows. Nothing here sends any input.

use jiff::{SignedDuration, Timestamp};

use super::{Effect, Pane, PaneId, Sessions};
use crate::config::{Rule, RuleInput, RuleState};
use crate::model::SandboxKey;
use crate::terminal::link::Link;

/// Output counts as work for this long.
const SILENCE: SignedDuration = SignedDuration::from_secs(3);
/// An agent looks idle for a moment between two steps.
const IDLE_CONFIRMED: SignedDuration = SignedDuration::from_millis(600);
/// Output this soon after a key, a resize or a connection is an answer to that, and not work.
const ECHO: SignedDuration = SignedDuration::from_millis(1000);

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
    /// It was working, is idle now, and has not been looked at since.
    Done,
    Waiting,
}

/// Why a pane has its activity.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Evidence {
    #[default]
    NoLink,
    /// By its place among the rules.
    Rule(usize),
    /// A bell or a notice, with its text, that nobody has looked at yet.
    Call(String),
    Output,
    Silence,
    WorkEnded,
}

#[derive(Default)]
pub struct Watch {
    pub activity: Activity,
    pub evidence: Evidence,
    pub since: Timestamp,
    pub call: Option<String>,
    /// When the user last gave it a reason to print.
    pub prompted_at: Timestamp,
    /// What it was doing when it last had a link, so that a break repeats no alert.
    last_known: Activity,
    rule: Option<usize>,
    printed_at: Timestamp,
    /// When a rule last said that it works, unless the end of that work has been seen.
    worked_at: Option<Timestamp>,
}

impl Watch {
    pub fn is_working_by_rule(&self) -> bool {
        self.activity == Activity::Working && self.evidence != Evidence::Output
    }

    fn judge(&mut self, rules: &[Rule], is_looked_at: bool, now: Timestamp) -> (Activity, Evidence) {
        let state = self.rule.map(|index| (rules[index].state, Evidence::Rule(index)));
        let has_ended = self.worked_at.is_some_and(|at| now >= at + IDLE_CONFIRMED);
        self.call.take_if(|_| is_looked_at);
        self.worked_at.take_if(|_| is_looked_at && has_ended);
        match (state, &self.call) {
            (Some((RuleState::Waiting, rule)), _) => (Activity::Waiting, rule),
            (Some((RuleState::Working, rule)), _) => {
                self.worked_at = Some(now);
                self.call = None;
                (Activity::Working, rule)
            }
            (_, Some(call)) => (Activity::Waiting, Evidence::Call(call.clone())),
            _ if self.worked_at.is_some() && has_ended => (Activity::Done, Evidence::WorkEnded),
            _ if self.worked_at.is_some() => (Activity::Working, Evidence::WorkEnded),
            (Some((RuleState::Idle, rule)), _) => (Activity::Quiet, rule),
            _ if now < self.printed_at + SILENCE => (Activity::Working, Evidence::Output),
            _ => (Activity::Quiet, Evidence::Silence),
        }
    }

    /// One sentence, and then any conditions that were met.
    pub fn explain(&self, rules: &[Rule]) -> Vec<String> {
        match &self.evidence {
            Evidence::Rule(index) => {
                let rule = &rules[*index];
                [format!("The rule {} fits:", rule.name)].into_iter().chain(rule.conditions()).collect()
            }
            Evidence::NoLink => vec!["Its shell is not connected.".into()],
            Evidence::Call(text) if text.is_empty() => vec!["It rang the bell while out of sight.".into()],
            Evidence::Call(text) => vec!["It sent a notice while out of sight:".into(), text.clone()],
            Evidence::Output => vec!["No rule fits, and it has printed in the last 3 seconds.".into()],
            Evidence::Silence => vec!["No rule fits, and it prints nothing. That proves little.".into()],
            Evidence::WorkEnded => vec!["A rule said that it was working, and none does now.".into()],
        }
    }
}

fn first_fitting_rule(pane: &Pane, rules: &[Rule]) -> Option<usize> {
    let mut emulator = pane.screen.lock();
    let rows = emulator.rows();
    let cursor = emulator.cursor().0;
    let input = RuleInput::new(emulator.title(), &rows, cursor.y.into());
    rules.iter().position(|rule| rule.fits(&input))
}

impl Sessions {
    /// Reads the screens that have changed.
    pub(super) fn examine_panes(&mut self) {
        let rules = &self.agents.rules;
        for pane in self.panes.values_mut().filter(|pane| pane.screen.take_unexamined()) {
            if pane.watch.rule.is_some_and(|index| rules[index].state == RuleState::Working) {
                pane.watch.worked_at = Some(self.now);
            }
            pane.watch.rule = first_fitting_rule(pane, rules);
            if self.now >= pane.watch.prompted_at + ECHO {
                pane.watch.printed_at = self.now;
            }
        }
    }

    /// For when the rules have changed, and with them their places.
    pub(super) fn match_rules_again(&mut self) {
        for pane in self.panes.values_mut() {
            pane.watch.rule = first_fitting_rule(pane, &self.agents.rules);
        }
        self.update_activity();
    }

    pub(super) fn update_activity(&mut self) {
        let looked_at = self.looked_at();
        for pane in self.panes.values_mut() {
            let is_looked_at = looked_at.contains(&pane.id);
            let watch = &mut pane.watch;
            let (activity, evidence) = match pane.link {
                Link::Live => watch.judge(&self.agents.rules, is_looked_at, self.now),
                _ => (Activity::NotWatched, Evidence::NoLink),
            };
            self.has_changed |= (activity, &evidence) != (watch.activity, &watch.evidence);
            if activity != watch.activity {
                watch.since = self.now;
            }
            watch.activity = activity;
            watch.evidence = evidence;
            let is_news = activity != Activity::NotWatched
                && std::mem::replace(&mut watch.last_known, activity) != activity;
            if is_news && activity >= Activity::Done && !is_looked_at {
                let alert = pane.alert(activity.into(), format!("{} is {activity}", pane.name));
                self.effects.push(Effect::Alert(alert));
            }
        }
    }

    /// Whether time alone will change some pane's activity.
    pub fn is_any_pane_settling(&self) -> bool {
        let mut working = self.panes().filter(|pane| pane.watch.activity == Activity::Working);
        working.any(|pane| !matches!(pane.watch.evidence, Evidence::Rule(_)))
    }

    /// The one of a sandbox's panes that most needs the user.
    pub fn most_urgent_pane(&self, key: &SandboxKey) -> Option<&Pane> {
        self.panes_of(key).min_by_key(|pane| std::cmp::Reverse(pane.watch.activity))
    }

    pub fn count_panes(&self, activity: Activity) -> usize {
        self.panes().filter(|pane| pane.watch.activity == activity).count()
    }

    /// Apart from the focused one. With nobody waiting, it is whoever has been done longest.
    pub fn longest_waiter(&self, focused: Option<PaneId>) -> Option<PaneId> {
        let others = self.panes().filter(|pane| Some(pane.id) != focused);
        let waiters = others.filter(|pane| pane.watch.activity >= Activity::Done);
        let longest = waiters.min_by_key(|pane| (std::cmp::Reverse(pane.watch.activity), pane.watch.since));
        longest.map(|pane| pane.id)
    }
}
