//! Who is waiting: what each pane is doing, going by what it shows. Nothing here sends any input.

use jiff::{SignedDuration, Timestamp};

use super::workspace::{Pane, Workspace};
use crate::app::effect::PaneId;
use crate::app::shared::Shared;
use crate::config::{Rule, RuleInput, RuleState};
use crate::model::SandboxKey;
use crate::terminal::session::Link;

/// Output counts as work for this long.
const SILENCE: SignedDuration = SignedDuration::from_secs(3);
/// An agent looks idle for a moment between two steps.
const IDLE_CONFIRMED: SignedDuration = SignedDuration::from_millis(600);
/// Output this soon after a key, a resize or a connection is an answer to that, and not work.
const ECHO: SignedDuration = SignedDuration::from_millis(1000);

/// The most urgent last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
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

impl Workspace {
    /// Reads the screens that have changed.
    pub fn examine_panes(&mut self, shared: &Shared) {
        for pane in self.panes_mut().filter(|pane| pane.screen.take_unexamined()) {
            let mut emulator = pane.screen.lock();
            let rows = emulator.rows();
            let cursor = emulator.cursor().0;
            let input = RuleInput::new(emulator.title(), &rows, cursor.y.into());
            let watch = &mut pane.watch;
            if watch.rule.is_some_and(|index| shared.agents.rules[index].state == RuleState::Working) {
                watch.worked_at = Some(shared.now);
            }
            watch.rule = shared.agents.rules.iter().position(|rule| rule.fits(&input));
            if shared.now >= watch.prompted_at + ECHO {
                watch.printed_at = shared.now;
            }
        }
    }

    pub fn update_activity(&mut self, shared: &mut Shared) {
        let looked_at = self.current().map(|tab| tab.focus).filter(|_| shared.has_focus);
        let mut alert = None;
        for pane in self.panes_mut() {
            let is_looked_at = looked_at == Some(pane.id);
            let watch = &mut pane.watch;
            let (activity, evidence) = match pane.link {
                Link::Live => watch.judge(&shared.agents.rules, is_looked_at, shared.now),
                _ => (Activity::NotWatched, Evidence::NoLink),
            };
            shared.needs_drawing |= (activity, &evidence) != (watch.activity, &watch.evidence);
            if activity != watch.activity {
                watch.since = shared.now;
                if activity >= Activity::Done && !is_looked_at {
                    alert = Some(format!("{} is {activity}", pane.name));
                }
            }
            watch.activity = activity;
            watch.evidence = evidence;
        }
        if let Some(alert) = alert {
            shared.alert(&alert);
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
    pub fn longest_waiter(&self) -> Option<PaneId> {
        let focused = self.current().map(|tab| tab.focus);
        let others = self.panes().filter(|pane| Some(pane.id) != focused);
        let waiters = others.filter(|pane| pane.watch.activity >= Activity::Done);
        let longest = waiters.min_by_key(|pane| (std::cmp::Reverse(pane.watch.activity), pane.watch.since));
        longest.map(|pane| pane.id)
    }
}
