//! The file browser: one folder of one sandbox, and the start of the selected file.

use super::prompt::Question;
use super::{Choice, Response};
use crate::app::action::{Action, DialogAction, ListAction, Motion, Press};
use crate::app::shared::{READ_ONLY, Shared};
use crate::model::{clean, plain_lines};
use crate::ops::{FileOp, OpId, Outcome, SandboxOp, Target, Update};
use crate::provider::support::files::{Entry, FileKind};

pub struct Browser {
    pub target: Target,
    /// `None` until the first listing.
    pub folder: Option<String>,
    pub entries: Vec<Entry>,
    pub selected: usize,
    pub preview: Preview,
    /// How far the preview is scrolled, while it fills the dialog.
    pub reading: Option<usize>,
    pub problem: Option<String>,
    /// The listing under way, and the path to select in it.
    listing: Option<(OpId, Option<String>)>,
}

pub enum Preview {
    None,
    Loading(OpId),
    Text { lines: Vec<String>, is_cut: bool },
    Note(String),
}

impl Browser {
    pub fn open(target: Target, shared: &mut Shared) -> Self {
        let op = shared.start(target.op(SandboxOp::Files(String::new(), FileOp::List)));
        Self {
            target,
            folder: None,
            entries: Vec::new(),
            selected: 0,
            preview: Preview::None,
            reading: None,
            problem: None,
            listing: Some((op, None)),
        }
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.entries.get(self.selected)
    }

    pub fn is_loading(&self) -> bool {
        self.listing.is_some()
    }

    fn previewing(&self) -> Option<OpId> {
        if let Preview::Loading(op) = self.preview { Some(op) } else { None }
    }

    pub(super) fn ops(&self) -> Vec<OpId> {
        self.listing.iter().map(|(op, _)| *op).chain(self.previewing()).collect()
    }

    fn list(&mut self, path: String, select: Option<String>, shared: &mut Shared) {
        let op = shared.start(self.target.op(SandboxOp::Files(path, FileOp::List)));
        shared.cancel(self.listing.replace((op, select)).map(|(outdated, _)| outdated));
    }

    pub fn list_again(&mut self, select: Option<String>, shared: &mut Shared) {
        let select = select.or_else(|| self.entry().map(|entry| entry.path.clone()));
        self.list(self.folder.clone().unwrap_or_default(), select, shared);
    }

    fn load_preview(&mut self, shared: &mut Shared) {
        shared.cancel(self.previewing());
        self.preview = match self.entry() {
            Some(entry) if matches!(entry.kind, FileKind::File | FileKind::Link) => {
                let op = SandboxOp::Files(entry.path.clone(), FileOp::Preview);
                Preview::Loading(shared.start(self.target.op(op)))
            }
            _ => Preview::None,
        };
    }

    pub(super) fn on_update(&mut self, op: OpId, update: Update, shared: &mut Shared) {
        let Update::Done(result) = update else { return };
        match (result, self.listing.take_if(|(awaited, _)| *awaited == op)) {
            (Ok(Outcome::Folder(folder, entries)), Some((_, select))) => {
                let found = entries.iter().position(|entry| Some(&entry.path) == select.as_ref());
                self.folder = Some(folder);
                self.entries = entries;
                self.selected = found.unwrap_or(0);
                self.problem = None;
                self.reading = self.reading.filter(|_| found.is_some());
                self.load_preview(shared);
            }
            (Ok(Outcome::Content(bytes)), _) => self.preview = self.preview_of(&bytes),
            (Err(error), Some(_)) => self.problem = Some(clean(&error.to_string())),
            (Err(error), None) => self.preview = Preview::Note(clean(&error.to_string())),
            (Ok(_), _) => {}
        }
    }

    fn preview_of(&self, bytes: &[u8]) -> Preview {
        if bytes.is_empty() {
            Preview::Note("empty".into())
        } else if bytes.contains(&0) {
            Preview::Note("not text".into())
        } else {
            let is_cut = self.entry().is_some_and(|entry| entry.size > bytes.len() as u64);
            Preview::Text { lines: plain_lines(&String::from_utf8_lossy(bytes)), is_cut }
        }
    }

    pub(super) fn respond(&mut self, press: Press, shared: &mut Shared) -> Response {
        self.problem = None;
        match press.action {
            Some(Action::List(ListAction::Refresh)) => self.list_again(None, shared),
            Some(Action::Move(motion)) => self.move_by(motion, shared),
            Some(action @ Action::Dialog(_)) if shared.is_read_only && action.changes_things() => {
                self.problem = Some(READ_ONLY.into())
            }
            Some(Action::Dialog(action)) => return self.perform(action, shared),
            _ => {}
        }
        Response::Stay
    }

    fn perform(&mut self, action: DialogAction, shared: &mut Shared) -> Response {
        let target = self.target.clone();
        let ask = |question: Question| Response::Request(Choice::Ask(question.into()));
        let is_reading = self.reading.is_some();
        match (action, self.entry().cloned(), self.folder.clone()) {
            (DialogAction::Cancel | DialogAction::Parent, ..) if is_reading => self.reading = None,
            (DialogAction::Cancel, ..) => return Response::Pop,
            (DialogAction::Upload, _, Some(folder)) => return ask(Question::Upload(target, folder)),
            (DialogAction::Download, Some(entry), _) => return ask(Question::Download(target, entry)),
            (DialogAction::Edit, Some(entry), _) if entry.kind != FileKind::Folder => {
                return Response::Request(Choice::Edit(target.into(), entry.path));
            }
            (DialogAction::Parent, _, Some(folder)) => {
                let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
                self.list(format!("{parent}/"), Some(folder.clone()), shared);
            }
            (DialogAction::Open, Some(entry), _) => match (entry.kind, &self.preview) {
                (FileKind::File, _) | (FileKind::Link, Preview::Text { .. }) => self.reading = Some(0),
                _ => self.list(entry.path, None, shared),
            },
            _ => {}
        }
        Response::Stay
    }

    fn move_by(&mut self, motion: Motion, shared: &mut Shared) {
        let page = usize::from(shared.body().height / 2).max(1);
        match (&mut self.reading, &self.preview) {
            (Some(scrolled), Preview::Text { lines, .. }) => {
                *scrolled = motion.applied_to(*scrolled, lines.len().saturating_sub(page) + 1, page);
            }
            (Some(_), _) => {}
            (None, _) => {
                let moved = motion.applied_to(self.selected, self.entries.len(), page);
                if std::mem::replace(&mut self.selected, moved) != moved {
                    self.load_preview(shared);
                }
            }
        }
    }
}
