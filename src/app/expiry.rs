//! Deadlines that are near: warnings, and moving them later.

use std::collections::HashMap;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::action::Action;
use super::inventory::Row;
use super::{App, Effect};
use crate::config::Context;
use crate::model::{Deadline, Result, SandboxKey, State};

pub const FIRST_WARNING: SignedDuration = SignedDuration::from_mins(10);
pub const LAST_WARNING: SignedDuration = SignedDuration::from_mins(2);
const EXTENSION: SignedDuration = SignedDuration::from_mins(30);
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
    /// When the next warning is due.
    pub next: Option<Timestamp>,
    /// How much each was extended automatically, and when last.
    extended: HashMap<SandboxKey, (SignedDuration, Timestamp)>,
    /// The automatic extensions that have no answer yet. One that fails is taken off the total again.
    unanswered: HashMap<SandboxKey, SignedDuration>,
}

fn deadline(row: &Row) -> Option<Deadline> {
    row.sandbox.deadline.filter(|_| row.sandbox.state == State::Running)
}

impl App {
    pub fn expiring(&self) -> &[Rc<Row>] {
        &self.expiry.near
    }

    /// Whom the prefixed keys for extending and saving are about.
    pub(super) fn endangered(&self) -> Option<&Rc<Row>> {
        let focused = self.workspace.focused().and_then(|pane| self.inventory.get(&pane.key));
        self.expiry.near.first().or(focused).or(self.table.selected())
    }

    pub(super) fn watch_deadlines(&mut self, has_list_changed: bool) {
        if has_list_changed || self.expiry.next.is_some_and(|next| next <= self.now) {
            self.warn_of_deadlines();
        }
        if let Some(cap) = self.agents.extend_while_working.filter(|_| !self.is_read_only) {
            self.extend_for_working_agents(cap);
        }
    }

    fn warn_of_deadlines(&mut self) {
        let (now, rows) = (self.now, || self.inventory.rows().filter(|row| !row.is_cached));
        let moments = rows().filter_map(|row| deadline(row)).flat_map(|it| {
            [FIRST_WARNING, LAST_WARNING, SignedDuration::ZERO].map(|warning| it.at.checked_sub(warning).ok())
        });
        let next = moments.flatten().filter(|moment| *moment > now).min();
        let left = |row: &Row| deadline(row).map(|deadline| deadline.at.duration_since(now));
        let is_near =
            |row: &&Rc<Row>| left(row).is_some_and(|left| left.is_positive() && left <= FIRST_WARNING);
        let mut near = Vec::from_iter(rows().filter(is_near).cloned());
        near.sort_by_cached_key(|row| (self.foremost_pane(&row.key).is_none(), left(row)));
        let stage = |row: &Row| if left(row) <= Some(LAST_WARNING) { LAST_WARNING } else { FIRST_WARNING };
        let fresh = near
            .iter()
            .position(|row| self.expiry.warned.get(&row.key).is_none_or(|last| stage(row) < *last));
        self.expiry.warned = near.iter().map(|row| (row.key.clone(), stage(row))).collect();
        // The keys in the warning must mean the sandbox that it names.
        fresh.into_iter().for_each(|index| near[..=index].rotate_right(1));
        let named = self.expiry.near.first().filter(|_| fresh.is_none() && self.notice.is_some());
        let named = named.and_then(|named| near.iter().position(|row| row.key == named.key));
        named.into_iter().for_each(|index| near[..=index].rotate_right(1));
        (self.expiry.near, self.expiry.next, self.needs_drawing) = (near, next, true);
        if fresh.is_some() {
            self.warn_of_first();
        }
    }

    fn warn_of_first(&mut self) {
        let Some(row) = self.expiry.near.first().cloned() else { return };
        let Some(deadline) = row.sandbox.deadline else { return };
        let warning = format!("{} expires in {}", row.sandbox.name, deadline.describe(self.now));
        let remedies = [
            (Action::ExtendExpiring, "extends"),
            (Action::Work(super::work::Chore::SaveEndangered), "saves its files"),
        ]
        .into_iter()
        .filter(|it| self.check(it.0).is_ok());
        let remedies = remedies.filter_map(|(action, does)| {
            Some(format!(" · {} {does}", action.shortcut(&self.keymap, Context::Prefixed)?))
        });
        self.warn(format!("{warning}{}", String::from_iter(remedies)));
        if self.foremost_pane(&row.key).is_some() {
            self.alert(warning);
        }
    }

    /// Mere output is not enough, or a dev server's log would keep it alive.
    fn extend_for_working_agents(&mut self, cap: SignedDuration) {
        for row in self.expiry.near.clone() {
            let works =
                self.workspace.panes().any(|pane| pane.key == row.key && pane.watch.is_working_by_rule());
            let is_due =
                deadline(&row).is_some_and(|it| it.at.duration_since(self.now) < AUTOMATIC_EXTENSION_BELOW);
            if !works || !is_due || row.sandbox.check_extend().is_err() {
                continue;
            }
            let (total, last) = self.expiry.extended.entry(row.key.clone()).or_default();
            let by = AUTOMATIC_EXTENSION.min(cap - *total);
            if by.is_positive() && self.now >= *last + PAUSE_BETWEEN_EXTENSIONS {
                *total += by;
                *last = self.now;
                self.expiry.unanswered.insert(row.key.clone(), by);
                self.extend(&row, by);
            }
        }
    }

    pub(super) fn extend_targets(&mut self) {
        let rows = Vec::from_iter(self.targets().filter(|row| row.sandbox.check_extend().is_ok()).cloned());
        rows.iter().for_each(|row| self.extend(row, EXTENSION));
    }

    pub(super) fn extend_endangered(&mut self) {
        self.endangered().cloned().into_iter().for_each(|row| self.extend(&row, EXTENSION));
    }

    fn extend(&mut self, row: &Row, by: SignedDuration) {
        self.effects.push(Effect::Extend { key: row.key.clone(), name: row.sandbox.name.clone(), by });
    }

    pub(super) fn on_extended(&mut self, key: &SandboxKey, name: &str, result: Result<Deadline>) {
        self.refresh(&key.account);
        if let Some(by) = self.expiry.unanswered.remove(key)
            && let Some((total, _)) = self.expiry.extended.get_mut(key)
            && result.is_err()
        {
            *total -= by;
        }
        match result {
            Ok(deadline) => self.tell(format!("extended {name}: {}", deadline.describe(self.now))),
            Err(error) => self.complain(format!("cannot extend {name}: {error}")),
        }
    }
}
