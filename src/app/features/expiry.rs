//! Deadlines that are near: warnings, and moving them later.

use std::collections::HashMap;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use crate::app::action::{Action, FileAction};
use crate::app::inventory::Row;
use crate::app::shared::Shared;
use crate::app::view::View;
use crate::config::Context;
use crate::model::{Deadline, SandboxKey, State};
use crate::ops::{OpId, Outcome, SandboxOp, Update};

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
    extensions: HashMap<OpId, Extension>,
}

struct Extension {
    row: Rc<Row>,
    /// How much of the cap on automatic extensions it uses, unless it fails.
    counted: SignedDuration,
}

fn deadline(row: &Row) -> Option<Deadline> {
    row.sandbox.deadline.filter(|_| row.sandbox.state == State::Running)
}

impl Expiry {
    pub fn expiring(&self) -> &[Rc<Row>] {
        &self.near
    }

    /// Whom the prefixed keys for extending and saving are about.
    pub fn next_to_expire<'a>(&'a self, view: &'a View, shared: &'a Shared) -> Option<&'a Rc<Row>> {
        self.near.first().or(view.current_row(shared)).or(view.table.selected())
    }

    pub fn check_next(&self, view: &View, shared: &Shared) -> Result<(), String> {
        let sandbox = &self.next_to_expire(view, shared).ok_or("the list is empty")?.sandbox;
        sandbox.check_extend().map_err(|reason| format!("cannot extend {}: {reason}", sandbox.name))
    }

    pub fn watch(&mut self, has_list_changed: bool, view: &View, shared: &mut Shared) {
        if has_list_changed || self.next.is_some_and(|next| next <= shared.now) {
            self.warn_of_deadlines(view, shared);
        }
        if let Some(cap) = shared.agents.extend_while_working.filter(|_| !shared.is_read_only) {
            self.extend_for_working_agents(cap, view, shared);
        }
    }

    fn warn_of_deadlines(&mut self, view: &View, shared: &mut Shared) {
        let now = shared.now;
        let rows = || shared.inventory.rows().filter(|row| !row.is_cached);
        let moments = rows().filter_map(|row| deadline(row)).flat_map(|it| {
            [FIRST_WARNING, LAST_WARNING, SignedDuration::ZERO].map(|warning| it.at.checked_sub(warning).ok())
        });
        let next = moments.flatten().filter(|moment| *moment > now).min();
        let left = |row: &Row| deadline(row).map(|deadline| deadline.at.duration_since(now));
        let is_near =
            |row: &&Rc<Row>| left(row).is_some_and(|left| left.is_positive() && left <= FIRST_WARNING);
        let mut near: Vec<_> = rows().filter(is_near).cloned().collect();
        near.sort_by_cached_key(|row| (view.workspace.most_urgent_pane(&row.key).is_none(), left(row)));
        let stage = |row: &Row| if left(row) <= Some(LAST_WARNING) { LAST_WARNING } else { FIRST_WARNING };
        let is_unwarned = |row: &Rc<Row>| self.warned.get(&row.key).is_none_or(|last| stage(row) < *last);
        let fresh = near.iter().position(is_unwarned);
        self.warned = near.iter().map(|row| (row.key.clone(), stage(row))).collect();
        // The keys in the warning must mean the sandbox that it names.
        let named = self.near.first().filter(|_| shared.notice.is_some()).map(|row| &row.key);
        if let Some(index) = fresh.or_else(|| near.iter().position(|row| Some(&row.key) == named)) {
            near[..=index].rotate_right(1);
        }
        if fresh.is_some() {
            warn_of(&near[0], view, shared);
        }
        self.near = near;
        self.next = next;
        shared.needs_drawing = true;
    }

    /// Mere output is not enough, or a dev server's log would keep it alive.
    fn extend_for_working_agents(&mut self, cap: SignedDuration, view: &View, shared: &mut Shared) {
        for row in self.near.clone() {
            let works = view.workspace.panes_of(&row.key).any(|pane| pane.watch.is_working_by_rule());
            let is_due =
                deadline(&row).is_some_and(|it| it.at.duration_since(shared.now) < AUTOMATIC_EXTENSION_BELOW);
            if !works || !is_due || row.sandbox.check_extend().is_err() {
                continue;
            }
            let (total, last) = self.extended.entry(row.key.clone()).or_default();
            let by = AUTOMATIC_EXTENSION.min(cap - *total);
            if by.is_positive() && shared.now >= *last + PAUSE_BETWEEN_EXTENSIONS {
                *total += by;
                *last = shared.now;
                let op = shared.start(row.target().op(SandboxOp::Extend(by)));
                self.extensions.insert(op, Extension { row, counted: by });
            }
        }
    }

    pub fn extend(&mut self, rows: Vec<Rc<Row>>, shared: &mut Shared) {
        for row in rows.into_iter().filter(|row| row.sandbox.check_extend().is_ok()) {
            let op = shared.start(row.target().op(SandboxOp::Extend(EXTENSION)));
            self.extensions.insert(op, Extension { row, counted: SignedDuration::ZERO });
        }
    }

    pub fn owns(&self, op: OpId) -> bool {
        self.extensions.contains_key(&op)
    }

    pub fn on_update(&mut self, op: OpId, update: Update, shared: &mut Shared) {
        let Update::Done(result) = update else { return };
        let Some(Extension { row, counted }) = self.extensions.remove(&op) else { return };
        shared.refresh(&row.key.account);
        match result {
            Ok(Outcome::Extended(to)) => {
                shared.show_info(format!("extended {}: {}", row.sandbox.name, to.describe(shared.now)))
            }
            Ok(_) => {}
            Err(error) => {
                self.extended.entry(row.key.clone()).or_default().0 -= counted;
                shared.show_error(format!("cannot extend {}: {error}", row.sandbox.name));
            }
        }
    }
}

fn warn_of(row: &Row, view: &View, shared: &mut Shared) {
    let Some(deadline) = row.sandbox.deadline else { return };
    let warning = format!("{} expires in {}", row.sandbox.name, deadline.describe(shared.now));
    let remedies = [
        (Action::ExtendExpiring, "extends", !shared.is_read_only && row.sandbox.check_extend().is_ok()),
        (Action::Files(FileAction::SaveExpiring), "saves its files", row.sandbox.check_exec().is_ok()),
    ];
    let mut text = warning.clone();
    for (action, does, is_possible) in remedies {
        if let Some(keys) = action.shortcut(&shared.keymap, Context::Prefixed).filter(|_| is_possible) {
            text.push_str(&format!(" · {keys} {does}"));
        }
    }
    shared.show_warning(text);
    if view.workspace.most_urgent_pane(&row.key).is_some() {
        shared.alert(&warning);
    }
}
