//! A sandbox's changes on screen: a list of files beside one long diff, which scrolls with the keys of scroll mode.

use std::rc::Rc;

use ratatui::layout::{Constraint, Layout, Margin, Rect};
use tui_input::Input;

use super::line_search::LineSearch;
use super::{Choice, Response};
use crate::app::action::{Action, DialogAction, Direction, ListAction, Motion, Press, WorkAction};
use crate::app::field;
use crate::app::shared::Shared;
use crate::git::patch::{FileChange, LineKind, Status, visible};
use crate::model::plural;
use crate::ops::{Changes, FileDiff, OpId, Outcome, Update, Work, WorkOp};

const SIDEWAYS_STEP: usize = 8;
const SHORT_ID: usize = 7;
/// A narrower window shows only the diff.
const NARROWEST_WITH_LIST: u16 = 60;
const WIDEST_LIST: u16 = 44;

#[derive(Clone, Copy, PartialEq)]
pub enum RowKind {
    Title,
    Note,
    Diff(LineKind),
}

pub struct Row {
    pub kind: RowKind,
    pub text: String,
}

pub struct File {
    pub change: FileChange,
    /// That of its title.
    row: usize,
}

pub struct ChangesView {
    pub work: Rc<Work>,
    /// Set while the changes are being fetched.
    pub(super) op: Option<OpId>,
    pub progress: Option<String>,
    pub error: Option<String>,
    /// Such as that the sandbox is gone.
    warnings: Vec<String>,
    pub files: Vec<File>,
    pub rows: Vec<Row>,
    pub top: usize,
    /// How many characters of each line are scrolled out of sight.
    pub left: usize,
    pub search: LineSearch,
}

impl ChangesView {
    pub fn open(work: Rc<Work>, shared: &mut Shared) -> Self {
        Self {
            op: Some(shared.start(work.op(WorkOp::Changes(true)))),
            work,
            progress: None,
            error: None,
            warnings: Vec::new(),
            files: Vec::new(),
            rows: Vec::new(),
            top: 0,
            left: 0,
            search: LineSearch::default(),
        }
    }

    /// Those of the list of files, and of the diff.
    pub fn areas(body: Rect) -> [Rect; 2] {
        let inside = body.inner(Margin::new(1, 1));
        let list = if body.width < NARROWEST_WITH_LIST { 0 } else { (body.width * 3 / 10).min(WIDEST_LIST) };
        Layout::horizontal([Constraint::Length(list), Constraint::Fill(1)]).spacing(1).areas(inside)
    }

    pub fn is_loading(&self) -> bool {
        self.op.is_some()
    }

    /// The one that is being read.
    pub fn current_file(&self) -> Option<usize> {
        self.files.partition_point(|file| file.row <= self.top).checked_sub(1)
    }

    pub(super) fn on_update(&mut self, update: Update, shared: &mut Shared) {
        match update {
            Update::Progress(line) => self.progress = Some(line),
            Update::Warning(warning) => self.warnings.push(warning),
            Update::Done(result) => {
                self.op = None;
                self.progress = None;
                match result.and_then(Outcome::take::<Box<Changes>>) {
                    Ok(changes) => self.show(*changes),
                    Err(error) => self.error = Some(error.to_string()),
                }
                shared.sessions.reload_work();
            }
            _ => {}
        }
    }

    fn show(&mut self, Changes { work, files, commits }: Changes) {
        self.files.clear();
        self.rows.clear();
        let mut notes = std::mem::take(&mut self.warnings);
        notes.extend(work.skipped.iter().map(|text| format!("This leaves out {text}")));
        notes.extend(work.other_branches().map(|name| format!("A pull also brings its branch {name}")));
        notes.extend(
            commits.iter().map(|(id, subject)| format!("{} {}", &id.as_str()[..SHORT_ID], visible(subject))),
        );
        notes.extend(files.is_empty().then(|| "No file has changed.".to_owned()));
        for note in notes {
            self.add(RowKind::Note, note.replace('\t', " "));
        }
        for FileDiff { change, lines, omitted } in files {
            if !self.rows.is_empty() {
                self.add(RowKind::Note, String::new());
            }
            let row = self.rows.len();
            self.add(RowKind::Title, change.describe_path());
            match (change.status, change.added) {
                (_, None) => self.add(RowKind::Note, "It is binary, or too large to compare.".into()),
                (Status::Renamed, _) if lines.is_empty() => {
                    self.add(RowKind::Note, "It was only renamed.".into())
                }
                _ => {}
            }
            self.rows.extend(
                lines.into_iter().map(|line| Row { kind: RowKind::Diff(line.kind), text: line.text }),
            );
            if omitted > 0 {
                let more = plural(omitted, "more line", "more lines");
                self.add(RowKind::Note, format!("… {more}, which `sandbar diff` prints"));
            }
            self.files.push(File { change, row });
        }
        self.top = self.top.min(self.rows.len().saturating_sub(1));
        self.search.found = None;
        self.work = work.into();
    }

    fn add(&mut self, kind: RowKind, text: String) {
        self.rows.push(Row { kind, text });
    }

    pub(super) fn respond(&mut self, press: Press, shared: &mut Shared) -> Response {
        let [_, diff] = Self::areas(shared.body());
        match press.action {
            Some(Action::Dialog(DialogAction::Submit)) => self.search.is_typing = false,
            _ if press.cancels() => self.search = LineSearch::default(),
            _ if self.search.is_typing => self.change_query(|query| field::edit(query, press.key)),
            Some(Action::Clear) if self.search.has_query() => self.search = LineSearch::default(),
            Some(Action::Clear | Action::Leave) => return Response::Pop,
            Some(Action::Work(WorkAction::Pull)) => {
                return Response::Request(Choice::Pull(self.work.clone()));
            }
            Some(Action::List(ListAction::Refresh)) if self.op.is_none() => {
                self.error = None;
                self.op = Some(shared.start(self.work.op(WorkOp::Changes(true))));
            }
            Some(Action::Dialog(DialogAction::NextFile)) => {
                self.top = self.files.iter().map(|it| it.row).find(|row| *row > self.top).unwrap_or(self.top)
            }
            Some(Action::Dialog(DialogAction::PreviousFile)) => {
                self.top = self.files.iter().map(|it| it.row).rfind(|row| *row < self.top).unwrap_or(0)
            }
            Some(Action::Move(motion)) => self.scroll(motion, diff.height.into()),
            Some(Action::Search(direction)) => self.search = LineSearch::begin(direction, self.top),
            Some(action @ (Action::NextMatch | Action::PreviousMatch)) => {
                let is_next = action == Action::NextMatch;
                let found = self.search.repeat(is_next, self.top, self.rows.len(), |at| &self.rows[at].text);
                self.top = found.unwrap_or(self.top);
            }
            _ => {}
        }
        Response::Stay
    }

    pub(super) fn change_query(&mut self, change: impl FnOnce(&mut Input)) {
        let found = self.search.change_query(change, self.rows.len(), |at| &self.rows[at].text);
        self.top = found.unwrap_or(self.top);
    }

    fn scroll(&mut self, motion: Motion, page: usize) {
        let last_page = self.rows.len().saturating_sub(page);
        // The last file's title can come to the top, so that the list can point to it.
        let lowest = last_page.max(self.files.last().map_or(0, |file| file.row)).max(self.top);
        match motion {
            Motion::Step(Direction::Left) => self.left = self.left.saturating_sub(SIDEWAYS_STEP),
            Motion::Step(Direction::Right) => self.left += SIDEWAYS_STEP,
            Motion::LineStart => self.left = 0,
            Motion::HalfPageDown => self.top = lowest.min(self.top + page.div_ceil(2)),
            Motion::HalfPageUp => self.top = self.top.saturating_sub(page.div_ceil(2)),
            Motion::Bottom => self.top = last_page,
            _ => self.top = motion.applied_to(self.top, lowest + 1, page),
        }
    }
}
