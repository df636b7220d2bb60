//! The dashboard's view of the inventory: order, filter, selection and marks, all tied to ids.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use jiff::Timestamp;
use tui_input::Input;
use unicode_width::UnicodeWidthStr;

use super::action::{ListAction, Motion};
use super::regions::Regions;
use super::shared::Shared;
use crate::model::{Condition, Sandbox, SandboxKey, Unavailable};
use crate::session::inventory::{Inventory, Row};
use crate::session::{Pane, PaneState, Sessions};

/// Each sandbox's most urgent pane.
type Agents<'a> = HashMap<&'a SandboxKey, &'a Pane>;

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Column {
    Name,
    #[default]
    Account,
    State,
    Agent,
    Work,
    Expires,
    Age,
    Idle,
}

impl Column {
    /// The next column to sort by.
    fn next(self, has_agents: bool) -> Self {
        let all = [Self::Name, Self::Account, Self::State, Self::Agent, Self::Expires, Self::Age, Self::Idle];
        let mut later = all.into_iter().skip_while(|column| *column != self).skip(1);
        later.find(|column| has_agents || *column != Self::Agent).unwrap_or(Self::Name)
    }

    fn compare(self, a: &Row, b: &Row, agents: &Agents<'_>) -> Ordering {
        // The most urgent first, and of those the one that has been so longest.
        let urgency = |row: &Row| {
            let watch = agents.get(&row.key).map(|pane| &pane.watch);
            (Reverse(watch.map(|it| it.activity)), watch.map(|it| it.since))
        };
        let expiry = |row: &Row| row.sandbox.deadline.map_or(Timestamp::MAX, |deadline| deadline.at);
        let activity = |row: &Row| row.sandbox.active_at.unwrap_or(Timestamp::MAX);
        let first = match self {
            Self::Name | Self::Work => Ordering::Equal,
            Self::Agent => urgency(a).cmp(&urgency(b)),
            Self::Account => a.account_index.cmp(&b.account_index),
            Self::State => a.sandbox.state.cmp(&b.sandbox.state),
            Self::Expires => expiry(a).cmp(&expiry(b)),
            Self::Idle => activity(a).cmp(&activity(b)),
            Self::Age => b.sandbox.created_at.cmp(&a.sandbox.created_at),
        };
        // The words begin with the name, in lower case.
        first.then_with(|| alphanumeric_sort::compare_str(&a.words, &b.words)).then_with(|| a.key.cmp(&b.key))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sort {
    pub column: Column,
    pub is_reversed: bool,
}

#[derive(Default)]
pub struct Table {
    pub sort: Sort,
    pub filter: Input,
    pub filter_problem: Option<String>,
    pub is_editing_filter: bool,
    /// Whether a sandbox's details take the place of its live screen.
    pub shows_details: bool,
    sorted: Vec<Rc<Row>>,
    shown: Vec<Rc<Row>>,
    /// The sort and the filter that `sorted` and `shown` were made with.
    arranged_by: (Sort, String),
    /// Of the inventory, when they were made.
    revision: u64,
    activity_revision: u64,
    is_answering: bool,
    /// In cells, with its caution.
    pub longest_name: usize,
    pub has_deadlines: bool,
    selected_key: Option<SandboxKey>,
    selected_index: usize,
    first_visible: usize,
    marks: BTreeSet<SandboxKey>,
}

impl Table {
    pub fn shown(&self) -> &[Rc<Row>] {
        &self.shown
    }

    pub fn first_visible(&self) -> usize {
        self.first_visible
    }

    pub fn selected(&self) -> Option<&Rc<Row>> {
        self.shown.get(self.selected_index)
    }

    pub fn selected_index(&self) -> usize {
        self.selected_index
    }

    /// The marked sandboxes in the list's order, or else the selected one.
    pub(super) fn targets_in_order(&self) -> impl Iterator<Item = &Rc<Row>> {
        let selected = self.selected().filter(|_| self.marks.is_empty());
        self.sorted.iter().filter(|row| self.marks.contains(&row.key)).chain(selected)
    }

    /// The same, in any order, which costs less.
    pub(super) fn targets<'a>(&'a self, inventory: &'a Inventory) -> impl Iterator<Item = &'a Rc<Row>> {
        let selected = self.selected().filter(|_| self.marks.is_empty());
        self.marks.iter().filter_map(|key| inventory.get(key)).chain(selected)
    }

    /// Passes if at least one target does.
    pub(super) fn check_targets(
        &self,
        inventory: &Inventory,
        doing: &str,
        check: impl Fn(&Sandbox) -> Result<(), Unavailable>,
    ) -> Result<(), String> {
        let mut error = "the list is empty".to_owned();
        for row in self.targets(inventory) {
            let reason = match (inventory.pending(&row.key), check(&row.sandbox)) {
                (None, Ok(())) => return Ok(()),
                (Some(verb), _) => format!("it is {}", verb.ongoing()),
                (None, Err(_)) if row.is_cached => format!("{} has not confirmed it yet", row.key.account),
                (None, Err(reason)) => reason.to_string(),
            };
            error = format!("cannot {doing} {}: {reason}", row.sandbox.name);
        }
        Err(error)
    }

    pub fn marks(&self) -> &BTreeSet<SandboxKey> {
        &self.marks
    }

    /// Redoes whatever is out of date, and scrolls the selection into view.
    /// A row whose agent is being answered stays, although that changes the state for which it was shown.
    pub(super) fn arrange(&mut self, is_answering: bool, shared: &Shared) {
        let has_answer_ended = std::mem::replace(&mut self.is_answering, is_answering) && !is_answering;
        let inventory = &shared.sessions.inventory;
        let has_changed = std::mem::replace(&mut self.revision, inventory.revision()) != inventory.revision();
        let activity_revision = shared.sessions.activity_revision();
        let has_activity_changed =
            std::mem::replace(&mut self.activity_revision, activity_revision) != activity_revision;
        let needs_sorting = has_changed
            || self.arranged_by.0 != self.sort
            || (has_activity_changed && self.sort.column == Column::Agent);
        if needs_sorting {
            self.sort_rows(&shared.sessions);
        }
        let filter_changed = self.arranged_by.1 != self.filter.value();
        if needs_sorting
            || filter_changed
            || ((has_activity_changed || has_answer_ended) && self.filter.value().contains(':'))
        {
            self.arranged_by = (self.sort, self.filter.value().to_owned());
            self.filter_rows(shared);
            let same = self.shown.iter().position(|row| Some(&row.key) == self.selected_key.as_ref());
            self.select_index(same.unwrap_or(if filter_changed { 0 } else { self.selected_index }));
        }
        let height = usize::from(Regions::of(shared).rows().height);
        let lowest = (self.selected_index + 1).saturating_sub(height.max(1));
        let last_page = self.shown.len().saturating_sub(height);
        self.first_visible = self.first_visible.min(last_page).clamp(lowest, self.selected_index);
    }

    fn sort_rows(&mut self, sessions: &Sessions) {
        let Sort { column, is_reversed } = self.sort;
        let agents = if column == Column::Agent { agents(sessions) } else { Agents::new() };
        self.sorted = sessions.inventory.rows().cloned().collect();
        self.sorted.sort_unstable_by(|a, b| {
            if is_reversed { column.compare(b, a, &agents) } else { column.compare(a, b, &agents) }
        });
        self.marks.retain(|key| sessions.inventory.get(key).is_some());
        let sandboxes = || self.sorted.iter().map(|row| &row.sandbox);
        let width =
            |it: &Sandbox| it.name.width() + it.caution.map_or(0, |caution| caution.len() + " ()".len());
        self.longest_name = sandboxes().map(width).max().unwrap_or(0);
        self.has_deadlines = sandboxes().any(|sandbox| sandbox.deadline.is_some());
    }

    fn filter_rows(&mut self, shared: &Shared) {
        let mut words = Vec::new();
        let mut conditions = Vec::new();
        let mut states = Vec::new();
        self.filter_problem = None;
        for word in self.filter.value().split_whitespace() {
            let lower_case = word.to_lowercase();
            let read = match (lower_case.strip_prefix("agent:"), Condition::parse(word)) {
                (Some(list), _) => {
                    list.split(',').try_for_each(|it| PaneState::parse(it).map(|it| states.push(it)))
                }
                (None, Some(condition)) => condition.map(|condition| conditions.push(condition)),
                (None, None) => {
                    words.push(lower_case);
                    Ok(())
                }
            };
            self.filter_problem = read.err().or(self.filter_problem.take());
        }
        let agents = if states.is_empty() { Agents::new() } else { agents(&shared.sessions) };
        let state = |row: &Row| agents.get(&row.key).map_or(PaneState::Unwatched, |pane| pane.state());
        let is_answered = |row: &Row| self.is_answering && Some(&row.key) == self.selected_key.as_ref();
        // With a word that cannot be read, "mark all" must not take more than was meant.
        let matches = |row: &&Rc<Row>| {
            self.filter_problem.is_none()
                && words.iter().all(|it| row.words.contains(it) || row.key.id.eq_ignore_ascii_case(it))
                && conditions.iter().all(|it| it.holds(&row.key.account, &row.sandbox, shared.now))
                && (states.is_empty() || states.contains(&state(row)) || is_answered(row))
        };
        self.shown = self.sorted.iter().filter(matches).cloned().collect();
    }

    pub(super) fn select_index(&mut self, index: usize) {
        self.selected_index = index.min(self.shown.len().saturating_sub(1));
        self.selected_key = self.selected().map(|row| row.key.clone());
    }

    /// For a sandbox that has just been added, which no filter should hide.
    pub(super) fn select_new(&mut self, key: SandboxKey) {
        self.filter.reset();
        if let Some(index) = self.shown.iter().position(|row| row.key == key) {
            self.selected_index = index;
        }
        self.selected_key = Some(key);
    }

    pub(super) fn move_selection(&mut self, motion: Motion, shared: &Shared) {
        let page = Regions::of(shared).rows().height.into();
        self.select_index(motion.applied_to(self.selected_index, self.shown.len(), page));
    }

    pub(super) fn perform(&mut self, action: ListAction, shared: &mut Shared) {
        match action {
            ListAction::Filter => self.is_editing_filter = true,
            ListAction::Mark => self.toggle_mark(),
            ListAction::MarkAll => self.toggle_all_marks(),
            ListAction::Sort => {
                self.sort =
                    Sort { column: self.sort.column.next(shared.sessions.has_panes()), is_reversed: false }
            }
            ListAction::Details => self.shows_details = !self.shows_details,
            ListAction::ReverseSort => self.sort.is_reversed = !self.sort.is_reversed,
            ListAction::Refresh => shared.refresh_all(),
        }
    }

    fn toggle_mark(&mut self) {
        if let Some(key) = self.selected_key.clone()
            && !self.marks.remove(&key)
        {
            self.marks.insert(key);
        }
    }

    fn toggle_all_marks(&mut self) {
        let shown: BTreeSet<_> = self.shown.iter().map(|row| row.key.clone()).collect();
        self.marks = if shown.is_subset(&self.marks) { &self.marks - &shown } else { &self.marks | &shown };
    }

    pub(super) fn clear_marks(&mut self) {
        self.marks.clear();
    }

    pub(super) fn has_anything_to_clear(&self) -> bool {
        !self.filter.value().is_empty() || !self.marks.is_empty()
    }

    /// The filter first, so that marks can be gathered over several.
    pub(super) fn clear(&mut self) {
        if self.filter.value_and_reset().is_empty() {
            self.marks.clear();
        }
    }
}

fn agents(sessions: &Sessions) -> Agents<'_> {
    sessions.panes().filter_map(|pane| Some((&pane.key, sessions.most_urgent_pane(&pane.key)?))).collect()
}
