//! The work of sandboxes with a copy, and when it is rescued.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::attention::Activity;
use super::inventory::Row;
use super::{Effect, Level, Notice, Pane, PaneId, PaneState, Sessions};
use crate::model::{Error, SandboxKey, State, Touch};
use crate::ops::{OpId, Work, WorkOp};
use crate::terminal::link::Link;

/// The first leaves time for a large fetch, so that the others are small.
const BEFORE_DEADLINE: [SignedDuration; 3] =
    [SignedDuration::from_secs(60), SignedDuration::from_secs(5), SignedDuration::from_secs(2)];
/// A command that is recorded or billed is run less often than a free one.
const PAUSE_WHEN_FREE: SignedDuration = SignedDuration::from_secs(1);
const PAUSE_OTHERWISE: SignedDuration = SignedDuration::from_secs(5);
/// For the list's numbers, while somebody can see them and a command is free.
const REFRESH: SignedDuration = SignedDuration::from_secs(15);
const DURING_A_TURN: SignedDuration = SignedDuration::from_mins(5);
/// Refreshing takes no more than this part of the time, however large the tree.
const TIME_PER_REFRESH: i32 = 50;
const RETRY: SignedDuration = SignedDuration::from_secs(10);
const MAX_RETRIES: u32 = 3;
/// A sandbox whose link ended this recently is as awake as a command would make it.
const LINK_JUST_ENDED: SignedDuration = SignedDuration::from_secs(10);
/// How long an account that cannot be listed is asked after a sandbox's last known deadline.
const AFTER_DEADLINE: SignedDuration = SignedDuration::from_mins(2);

#[derive(Default)]
pub struct Copies {
    /// The newest first.
    all: Vec<Rc<Work>>,
    /// Those whose sandboxes are not known to be gone.
    live: BTreeMap<SandboxKey, Tracked>,
    /// The sandboxes that may be running towards a deadline.
    expiring: BTreeMap<SandboxKey, Expiring>,
    /// How far each pane had got when its sandbox was last asked for.
    progress: HashMap<PaneId, Progress>,
    has_loaded: bool,
    pub(super) next: Option<Timestamp>,
}

struct Tracked {
    work: Rc<Work>,
    rescue: Schedule,
}

#[derive(Default)]
struct Schedule {
    wanted_at: Option<Timestamp>,
    running: Option<OpId>,
    started_at: Timestamp,
    ended_at: Timestamp,
    failures: u32,
    /// The one that the user has been told of.
    problem: Option<String>,
}

struct Expiring {
    deadline: Timestamp,
    /// A list may lag, and so lack a sandbox that is new.
    may_be_unlisted: bool,
}

#[derive(Default, PartialEq)]
struct Progress {
    turns: u64,
    has_outcome: bool,
    ended_commands: u64,
    has_exited: bool,
}

impl Progress {
    fn of(pane: &Pane) -> Self {
        Self {
            turns: pane.watch.turns,
            has_outcome: pane.watch.outcome.is_some(),
            ended_commands: pane.watch.ended_commands(),
            has_exited: pane.state() == PaneState::Exited,
        }
    }
}

impl Copies {
    pub fn of(&self, key: &SandboxKey) -> Option<&Rc<Work>> {
        self.live.get(key).map(|tracked| &tracked.work)
    }

    pub fn all(&self) -> &[Rc<Work>] {
        &self.all
    }

    /// Why its last rescue failed.
    pub fn problem(&self, key: &SandboxKey) -> Option<&str> {
        self.live.get(key)?.rescue.problem.as_deref()
    }

    /// Those whose work the server stays up to rescue before a deadline.
    pub fn expiring(&self) -> impl Iterator<Item = &Rc<Work>> {
        self.expiring.keys().filter_map(|key| self.of(key))
    }

    pub(super) fn has_rescue_to_come(&self) -> bool {
        let is_pending = |it: &Tracked| it.rescue.running.is_some() || it.rescue.wanted_at.is_some();
        self.expiring().next().is_some() || self.live.values().any(is_pending)
    }

    /// Of the record that a running rescue belongs to.
    fn rescued_by(&mut self, op: OpId) -> Option<&mut Tracked> {
        self.live.values_mut().find(|tracked| tracked.rescue.running == Some(op))
    }
}

fn deadline(row: &Row) -> Option<Timestamp> {
    row.sandbox.deadline.filter(|_| row.sandbox.state == State::Running).map(|deadline| deadline.at)
}

fn command_touch(row: &Row) -> Option<Touch> {
    row.sandbox.capabilities.exec.map(|exec| exec.touch)
}

impl Sessions {
    /// Has the records read again, which some operation has changed.
    pub fn reload_work(&mut self) {
        self.effects.push(Effect::LoadWork);
    }

    /// `records` has the newest first.
    pub fn set_work(&mut self, records: Vec<Work>) {
        let copies = &mut self.copies;
        let mut old = std::mem::take(&mut copies.live);
        copies.all = records.into_iter().map(Rc::new).collect();
        for work in copies.all.iter().filter(|work| work.gone_at.is_none()) {
            let earlier = old.remove(&work.sandbox).filter(|earlier| earlier.work.id == work.id);
            let rescue = earlier.map(|earlier| earlier.rescue).unwrap_or_default();
            copies.live.entry(work.sandbox.clone()).or_insert(Tracked { work: work.clone(), rescue });
            // A new server knows no deadline until it has a list.
            if !copies.has_loaded && work.has_deadline {
                copies
                    .expiring
                    .insert(work.sandbox.clone(), Expiring { deadline: self.now, may_be_unlisted: false });
            }
        }
        copies.expiring.retain(|key, _| copies.live.contains_key(key));
        copies.has_loaded = true;
        self.has_changed = true;
    }

    /// Another process has made or started the sandbox, or has changed its record.
    pub(super) fn note_work(&mut self, sandbox: SandboxKey, expires_at: Option<Timestamp>) {
        self.reload_work();
        if let Some(deadline) = expires_at {
            self.refresh(&sandbox.account);
            self.copies.expiring.insert(sandbox, Expiring { deadline, may_be_unlisted: true });
        }
    }

    /// For when the account's list is complete and fresh.
    pub(super) fn follow_deadlines(&mut self, account: &str) {
        self.copies.expiring.retain(|key, expiring| match self.inventory.get(key) {
            _ if key.account != account => true,
            Some(row) if deadline(row).is_some() || row.sandbox.state.is_transitional() => true,
            _ => expiring.may_be_unlisted && self.inventory.get(key).is_none(),
        });
    }

    /// As its last link is dropped, after which it may sleep.
    pub(super) fn rescue_now(&mut self, key: &SandboxKey) {
        if let Some(tracked) = self.copies.live.get_mut(key) {
            tracked.rescue.wanted_at = Some(self.now);
        }
    }

    pub(super) fn rescue_work(&mut self) {
        self.copies.next = None;
        if self.copies.live.is_empty() {
            return;
        }
        self.note_finished_turns();
        let now = self.now;
        for key in self.copies.live.keys().cloned().collect::<Vec<_>>() {
            let row = self.inventory.get(&key).filter(|row| !row.is_cached).cloned();
            if let Some(deadline) = row.as_deref().and_then(deadline) {
                self.copies.expiring.insert(key.clone(), Expiring { deadline, may_be_unlisted: false });
            }
            match self.next_rescue(&key, row.as_deref()) {
                Some(due) if due <= now => self.start_rescue(&key),
                due => self.copies.next = self.copies.next.into_iter().chain(due).min(),
            }
        }
        self.copies.expiring.retain(|_, expiring| now.duration_since(expiring.deadline) < AFTER_DEADLINE);
        let given_up =
            self.copies.expiring.values().filter_map(|it| it.deadline.checked_add(AFTER_DEADLINE).ok());
        self.copies.next = self.copies.next.into_iter().chain(given_up).min();
    }

    fn note_finished_turns(&mut self) {
        let Self { copies, panes, inventory, now, .. } = self;
        copies.progress.retain(|id, _| panes.contains_key(id));
        for pane in panes.values().filter(|pane| pane.watch.activity != Activity::Working) {
            let Some(Tracked { rescue, .. }) = copies.live.get_mut(&pane.key) else { continue };
            let progress = Progress::of(pane);
            let has_moved_on = copies.progress.get(&pane.id).unwrap_or(&Progress::default()) != &progress;
            copies.progress.insert(pane.id, progress);
            let is_awake = pane.link == Link::Live || now.duration_since(pane.detached_at) < LINK_JUST_ENDED;
            if has_moved_on && is_awake {
                let is_free =
                    inventory.get(&pane.key).and_then(|row| command_touch(row)) == Some(Touch::Free);
                let pause = if is_free { PAUSE_WHEN_FREE } else { PAUSE_OTHERWISE };
                rescue.wanted_at.get_or_insert(rescue.started_at + pause);
            }
        }
    }

    fn next_rescue(&self, key: &SandboxKey, row: Option<&Row>) -> Option<Timestamp> {
        let rescue = self.copies.live.get(key).map(|it| &it.rescue).filter(|it| it.running.is_none())?;
        let Some(row) = row.filter(|row| row.sandbox.state == State::Running) else {
            return rescue.wanted_at;
        };
        let touch = command_touch(row)?;
        let has_link =
            |holds: fn(&Pane) -> bool| self.panes_of(key).any(|it| it.link == Link::Live && holds(it));
        let mut moments: Vec<_> = rescue.wanted_at.into_iter().collect();
        // Where a command resets an idle clock, a rescue would put the deadline off for ever.
        if let Some(deadline) = deadline(row).filter(|deadline| *deadline > self.now)
            && (touch != Touch::KeepsAwake || has_link(|pane| pane.properties.keeps_awake))
        {
            let before = BEFORE_DEADLINE.iter().filter_map(|time| deadline.checked_sub(*time).ok());
            moments.extend(before.filter(|moment| *moment > rescue.started_at));
        }
        let took = rescue.ended_at.duration_since(rescue.started_at);
        if touch == Touch::Free && self.has_viewer_who_types() {
            moments.extend(rescue.ended_at.checked_add(REFRESH.max(took * TIME_PER_REFRESH)).ok());
        }
        if has_link(|pane| pane.watch.is_surely_working()) {
            let created_at = self.copies.of(key)?.created_at;
            moments.push(rescue.ended_at.max(created_at) + DURING_A_TURN);
        }
        moments.into_iter().min()
    }

    fn start_rescue(&mut self, key: &SandboxKey) {
        let op = self.new_op_id();
        let Some(Tracked { work, rescue }) = self.copies.live.get_mut(key) else { return };
        rescue.wanted_at = None;
        rescue.running = Some(op);
        rescue.started_at = self.now;
        self.effects.push(Effect::Start(op, work.op(WorkOp::Rescue).into()));
    }

    /// `error` is `None` if it succeeded. Any other operation is ignored.
    pub(super) fn on_rescued(&mut self, op: OpId, error: Option<&Error>) {
        let Some(Tracked { work, rescue }) = self.copies.rescued_by(op) else { return };
        rescue.running = None;
        rescue.ended_at = self.now;
        self.effects.push(Effect::LoadWork);
        let Some(error) = error else {
            rescue.failures = 0;
            rescue.problem = None;
            return;
        };
        rescue.failures += 1;
        let will_retry = error.is_temporary() && rescue.failures <= MAX_RETRIES;
        if will_retry {
            rescue.wanted_at = Some(self.now + RETRY);
        }
        if (!will_retry || rescue.failures > 1) && rescue.problem.replace(error.to_string()).is_none() {
            let text = format!("the work in {} cannot be rescued: {error}", work.reference());
            self.report_outcome(Notice { level: Level::Error, text });
        }
    }
}
