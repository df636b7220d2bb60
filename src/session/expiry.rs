//! Deadlines that are near: warnings, and moving them later while an agent works.

use std::collections::HashMap;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::inventory::Row;
use super::{Effect, Level, Notice, Sessions};
use crate::model::{Deadline, Result, SandboxKey, State};
use crate::ops::{OpId, Outcome, SandboxOp};

pub const FIRST_WARNING: SignedDuration = SignedDuration::from_mins(10);
pub const LAST_WARNING: SignedDuration = SignedDuration::from_mins(2);
/// How long a dashboard shows a warning.
pub const WARNING_TIME: SignedDuration = SignedDuration::from_secs(30);
/// Small, so that little is left over when the agent stops.
const AUTOMATIC_EXTENSION: SignedDuration = SignedDuration::from_mins(10);
const AUTOMATIC_EXTENSION_BELOW: SignedDuration = SignedDuration::from_mins(5);
/// Keeps an extension that failed, or is not listed yet, from being asked for again at once.
const PAUSE_BETWEEN_EXTENSIONS: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub struct Expiry {
    /// Those inside the first warning: the ones with a pane first, and then the soonest.
    near: Vec<Rc<Row>>,
    /// The last warning that each of them was given.
    warned: HashMap<SandboxKey, SignedDuration>,
    last_warned_at: Timestamp,
    pub(super) next_warning: Option<Timestamp>,
    pub(super) next_extension: Option<Timestamp>,
    /// How much each was extended automatically, and when last.
    extended: HashMap<SandboxKey, (SignedDuration, Timestamp)>,
    /// Each with how much of the cap it uses, unless it fails.
    extensions: HashMap<OpId, (Rc<Row>, SignedDuration)>,
}

fn deadline(row: &Row) -> Option<Deadline> {
    row.sandbox.deadline.filter(|_| row.sandbox.state == State::Running)
}

pub fn describe_deadline(row: &Row, now: Timestamp) -> Option<String> {
    Some(format!("{} expires in {}", row.sandbox.name, row.sandbox.deadline?.describe(now)))
}

pub fn describe_extension(row: &Row, result: Result<Deadline>, now: Timestamp) -> Notice {
    let name = &row.sandbox.name;
    match result {
        Ok(to) => Notice { level: Level::Info, text: format!("extended {name}: {}", to.describe(now)) },
        Err(error) => Notice { level: Level::Error, text: format!("cannot extend {name}: {error}") },
    }
}

impl Expiry {
    pub fn expiring(&self) -> &[Rc<Row>] {
        &self.near
    }

    /// The cap bounds what is added while the user is not there to decide.
    pub(super) fn renew_caps(&mut self) {
        for (total, _) in self.extended.values_mut() {
            *total = SignedDuration::ZERO;
        }
    }
}

impl Sessions {
    pub(super) fn watch_deadlines(&mut self, has_list_changed: bool) {
        if has_list_changed || self.expiry.next_warning.is_some_and(|next| next <= self.now) {
            self.warn_of_deadlines();
        }
        self.expiry.next_extension = None;
        if let Some(cap) = self.agents.extend_while_working {
            self.extend_for_working_agents(cap);
        }
    }

    fn warn_of_deadlines(&mut self) {
        let now = self.now;
        let rows = || self.inventory.rows().filter(|row| !row.is_cached);
        let moments = rows().filter_map(|row| deadline(row)).flat_map(|it| {
            [FIRST_WARNING, LAST_WARNING, SignedDuration::ZERO].map(|warning| it.at.checked_sub(warning).ok())
        });
        let next = moments.flatten().filter(|moment| *moment > now).min();
        let left = |row: &Row| deadline(row).map(|deadline| deadline.at.duration_since(now));
        let is_near =
            |row: &&Rc<Row>| left(row).is_some_and(|left| left.is_positive() && left <= FIRST_WARNING);
        let mut near: Vec<_> = rows().filter(is_near).cloned().collect();
        near.sort_by_cached_key(|row| (self.most_urgent_pane(&row.key).is_none(), left(row)));
        let stage = |row: &Row| if left(row) <= Some(LAST_WARNING) { LAST_WARNING } else { FIRST_WARNING };
        let expiry = &self.expiry;
        let is_unwarned = |row: &&Rc<Row>| expiry.warned.get(&row.key).is_none_or(|last| stage(row) < *last);
        let fresh: Vec<_> = near.iter().filter(is_unwarned).cloned().collect();
        // The keys in the warning must mean the sandbox that it names.
        let named =
            fresh.first().or(expiry.near.first().filter(|_| now < expiry.last_warned_at + WARNING_TIME));
        if let Some(index) = near.iter().position(|row| named.is_some_and(|named| named.key == row.key)) {
            near[..=index].rotate_right(1);
        }
        if let Some(first) = fresh.first() {
            self.expiry.last_warned_at = now;
            self.effects.push(Effect::Expiring(first.clone()));
        }
        for row in &fresh {
            if let Some((pane, warning)) = self.most_urgent_pane(&row.key).zip(describe_deadline(row, now)) {
                self.effects.push(Effect::Alert(pane.alert("expiring", warning)));
            }
        }
        self.expiry.warned = near.iter().map(|row| (row.key.clone(), stage(row))).collect();
        self.expiry.near = near;
        self.expiry.next_warning = next;
        self.has_changed = true;
    }

    /// Mere output is not enough, or a dev server's log would keep it alive.
    fn extend_for_working_agents(&mut self, cap: SignedDuration) {
        for row in self.expiry.near.clone() {
            let works = self.panes_of(&row.key).any(|pane| pane.watch.is_surely_working());
            let Some(deadline) = deadline(&row).filter(|_| works && row.sandbox.check_extend().is_ok())
            else {
                continue;
            };
            let (total, last) = self.expiry.extended.entry(row.key.clone()).or_default();
            let by = AUTOMATIC_EXTENSION.min(cap - *total);
            if !by.is_positive() {
                continue;
            }
            let due = (deadline.at - AUTOMATIC_EXTENSION_BELOW).max(*last + PAUSE_BETWEEN_EXTENSIONS);
            if self.now < due {
                self.expiry.next_extension =
                    Some(self.expiry.next_extension.map_or(due, |next| next.min(due)));
                continue;
            }
            *total += by;
            *last = self.now;
            let op = self.new_op_id();
            self.effects.push(Effect::Start(op, row.target().op(SandboxOp::Extend(by)).into()));
            self.expiry.extensions.insert(op, (row, by));
        }
    }

    pub(super) fn on_extended(&mut self, op: OpId, result: Result<Outcome>) {
        let Some((row, counted)) = self.expiry.extensions.remove(&op) else { return };
        self.refresh(&row.key.account);
        if result.is_err() {
            let (total, _) = self.expiry.extended.entry(row.key.clone()).or_default();
            *total = SignedDuration::ZERO.max(*total - counted);
        }
        self.report_outcome(describe_extension(&row, result.and_then(Outcome::take), self.now));
    }
}
