//! The dashboard's view of the inventory: order, filter, selection and marks, all tied to ids.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::Timestamp;
use ratatui::layout::{Constraint, Direction, Layout, Margin, Rect};
use tui_input::Input;

use super::action::{ListAction, Motion};
use super::shared::Shared;
use crate::model::{Condition, Sandbox, SandboxKey, Unavailable};
use crate::session::inventory::{Inventory, Row};

const MAX_PROBLEM_ROWS: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Column {
    Name,
    #[default]
    Account,
    State,
    Agent,
    Expires,
    Age,
    Idle,
}

impl Column {
    /// The next column to sort by. `Agent` is skipped, so that rows never move because an agent changed its state.
    fn next(self) -> Self {
        let sortable = [Self::Name, Self::Account, Self::State, Self::Expires, Self::Age, Self::Idle];
        sortable.into_iter().skip_while(|column| *column != self).nth(1).unwrap_or(Self::Name)
    }

    fn compare(self, a: &Row, b: &Row) -> Ordering {
        let expiry = |row: &Row| row.sandbox.deadline.map_or(Timestamp::MAX, |deadline| deadline.at);
        let activity = |row: &Row| row.sandbox.active_at.unwrap_or(Timestamp::MAX);
        let first = match self {
            Self::Name | Self::Agent => Ordering::Equal,
            Self::Account => a.account_index.cmp(&b.account_index),
            Self::State => a.sandbox.state.cmp(&b.sandbox.state),
            Self::Expires => expiry(a).cmp(&expiry(b)),
            Self::Idle => activity(a).cmp(&activity(b)),
            Self::Age => b.sandbox.created_at.cmp(&a.sandbox.created_at),
        };
        // The words begin with the name, in lower case.
        first.then_with(|| a.words.cmp(&b.words)).then_with(|| a.key.cmp(&b.key))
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
    sorted: Vec<Rc<Row>>,
    shown: Vec<Rc<Row>>,
    /// The sort and the filter that `sorted` and `shown` were made with.
    arranged_by: (Sort, String),
    /// Of the inventory, when they were made.
    revision: u64,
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

    /// The marked sandboxes, or else the selected one.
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
    pub(super) fn arrange(&mut self, shared: &Shared) {
        let inventory = &shared.sessions.inventory;
        let has_changed = std::mem::replace(&mut self.revision, inventory.revision()) != inventory.revision();
        let needs_sorting = has_changed || self.arranged_by.0 != self.sort;
        if needs_sorting {
            let Sort { column, is_reversed } = self.sort;
            self.sorted = inventory.rows().cloned().collect();
            self.sorted.sort_unstable_by(|a, b| {
                if is_reversed { column.compare(b, a) } else { column.compare(a, b) }
            });
            self.marks.retain(|key| inventory.get(key).is_some());
        }
        let filter_changed = self.arranged_by.1 != self.filter.value();
        if needs_sorting || filter_changed {
            self.arranged_by = (self.sort, self.filter.value().to_owned());
            let mut words = Vec::new();
            let mut conditions = Vec::new();
            self.filter_problem = None;
            for word in self.filter.value().split_whitespace() {
                match Condition::parse(word) {
                    None => words.push(word.to_lowercase()),
                    Some(Ok(condition)) => conditions.push(condition),
                    Some(Err(problem)) => self.filter_problem = Some(problem),
                }
            }
            // With a word that cannot be read, "mark all" must not take more than was meant.
            let matches = |row: &&Rc<Row>| {
                self.filter_problem.is_none()
                    && words.iter().all(|it| row.words.contains(it) || row.key.id.eq_ignore_ascii_case(it))
                    && conditions.iter().all(|it| it.holds(&row.key.account, &row.sandbox, shared.now))
            };
            self.shown = self.sorted.iter().filter(matches).cloned().collect();
            let same = self.shown.iter().position(|row| Some(&row.key) == self.selected_key.as_ref());
            self.select_index(same.unwrap_or(if filter_changed { 0 } else { self.selected_index }));
        }
        let height = usize::from(Regions::rows_of(shared).height);
        let lowest = (self.selected_index + 1).saturating_sub(height.max(1));
        let last_page = self.shown.len().saturating_sub(height);
        self.first_visible = self.first_visible.min(last_page).clamp(lowest, self.selected_index);
    }

    pub(super) fn select_index(&mut self, index: usize) {
        self.selected_index = index.min(self.shown.len().saturating_sub(1));
        self.selected_key = self.selected().map(|row| row.key.clone());
    }

    /// For a sandbox that has just been added, which no filter should hide.
    pub(super) fn select_new(&mut self, key: SandboxKey) {
        self.filter.reset();
        self.selected_key = Some(key);
    }

    pub(super) fn move_selection(&mut self, motion: Motion, shared: &Shared) {
        let page = Regions::rows_of(shared).height.into();
        self.select_index(motion.applied_to(self.selected_index, self.shown.len(), page));
    }

    pub(super) fn perform(&mut self, action: ListAction, shared: &mut Shared) {
        match action {
            ListAction::Filter => self.is_editing_filter = true,
            ListAction::Mark => self.toggle_mark(),
            ListAction::MarkAll => self.toggle_all_marks(),
            ListAction::Sort => self.sort = Sort { column: self.sort.column.next(), is_reversed: false },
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

/// Where the parts of the dashboard are. Drawing and the mouse must agree on it.
pub struct Regions {
    /// With its border and heading.
    pub list: Rect,
    pub detail: Rect,
    pub problems: Rect,
}

impl Regions {
    pub fn of(body: Rect, problems: usize) -> Self {
        let problem_rows = Constraint::Length(problems.min(MAX_PROBLEM_ROWS) as u16);
        let [panels, problems] = Layout::vertical([Constraint::Fill(1), problem_rows]).areas(body);
        let (direction, detail_size) = match (body.width, body.height) {
            (120.., _) => (Direction::Horizontal, (body.width * 2 / 5).min(72)),
            (_, 18..) => (Direction::Vertical, (body.height * 2 / 5).clamp(9, 16)),
            _ => (Direction::Vertical, 0),
        };
        let layout = Layout::new(direction, [Constraint::Fill(1), Constraint::Length(detail_size)]);
        let [list, detail] = layout.areas(panels);
        Self { list, detail, problems }
    }

    /// Where the table's rows are now.
    pub fn rows_of(shared: &Shared) -> Rect {
        Self::of(shared.body(), shared.sessions.inventory.problems().count()).rows()
    }

    pub fn rows(&self) -> Rect {
        let inside = self.list.inner(Margin::new(1, 1));
        Rect { y: inside.y + 1, height: inside.height.saturating_sub(1), ..inside }
    }
}
