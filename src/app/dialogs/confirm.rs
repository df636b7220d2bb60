//! Questions that take a yes or a no. Each holds the sandboxes themselves, so that nothing the list does
//! meanwhile can change whom it is about.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::prompt::Question;
use super::{Choice, Response};
use crate::app::action::{DialogAction, Press};
use crate::app::effect::PastedPath;
use crate::model::{Consequence, SandboxKey, Snapshot, Verb, clean};
use crate::ops::{Rescue, SnapshotVerb, Target, Wanted};
use crate::session::inventory::Row;
use crate::session::{Pane, Sessions};

#[derive(Clone)]
pub struct Confirmation {
    pub verb: Verb,
    pub targets: Vec<(Rc<Row>, Consequence)>,
    /// Marked sandboxes that the verb does not apply to.
    pub skipped: usize,
    /// Tells the rescues that are for this question from those for an earlier one.
    pub ticket: u64,
    /// For each that would lose a copy of a repository. `None` until its work has been fetched.
    pub rescues: BTreeMap<SandboxKey, Option<Rescue>>,
    /// A yes counts only once every rescue has succeeded, or its failure has been shown.
    pub has_early_yes: bool,
}

#[derive(Clone, PartialEq)]
pub struct SnapshotRequest {
    pub target: Target,
    pub verb: SnapshotVerb,
    pub snapshot: Snapshot,
}

/// A pasted path to an image means nothing in a sandbox, so the image is offered a way in.
#[derive(Clone)]
pub struct ImageOffer {
    pub target: Target,
    pub pasted: PastedPath,
    pub size: u64,
}

pub(super) fn respond(press: Press, agreed: impl FnOnce() -> Choice) -> Response {
    match press.in_dialog() {
        Some(DialogAction::Yes) => Response::Submit(agreed()),
        Some(DialogAction::No | DialogAction::Cancel) => Response::Pop,
        _ => Response::Stay,
    }
}

impl Confirmation {
    pub fn is_rescuing(&self) -> bool {
        self.rescues.values().any(Option::is_none)
    }

    pub fn losing(&self) -> impl Iterator<Item = &Rc<Row>> {
        self.targets.iter().filter(|(_, consequence)| consequence.may_lose_files()).map(|(row, _)| row)
    }

    pub fn loses_files(&self) -> bool {
        self.losing().next().is_some()
    }

    /// A pane of the sandbox whose turn the verb would end.
    pub fn interrupted<'a>(&self, row: &'a Row, sessions: &'a Sessions) -> Option<&'a Pane> {
        let ends_processes = matches!(self.verb, Verb::Stop | Verb::Archive | Verb::Delete);
        sessions.panes_of(&row.key).find(|pane| ends_processes && pane.watch.is_busy())
    }

    /// Whether any of the files that would be lost can still be had.
    pub fn can_save(&self) -> bool {
        self.losing().any(|row| row.sandbox.check_exec().is_ok())
    }

    pub(super) fn respond(&mut self, press: Press) -> Response {
        if press.in_dialog() == Some(DialogAction::Yes) && self.is_rescuing() {
            self.has_early_yes = true;
            return Response::Stay;
        }
        if press.in_dialog() == Some(DialogAction::SaveFirst) && self.can_save() {
            let targets = self.losing().map(|row| row.target()).collect();
            return Response::Request(Choice::Ask(Question::Save(targets, Wanted::OwnFolders).into()));
        }
        respond(press, || Choice::Apply(self.clone()))
    }
}

impl SnapshotRequest {
    pub fn describe(&self) -> String {
        let name = clean(self.snapshot.name.as_ref().unwrap_or(&self.snapshot.id));
        match self.verb {
            SnapshotVerb::Take => "take a snapshot".into(),
            SnapshotVerb::Restore => format!("restore {name}"),
            SnapshotVerb::Delete => format!("delete {name}"),
        }
    }
}

impl ImageOffer {
    pub(super) fn respond(&self, press: Press) -> Response {
        if press.in_dialog() == Some(DialogAction::No) {
            return Response::Submit(Choice::PasteInto(self.pasted.pane, self.pasted.text.clone()));
        }
        respond(press, || Choice::UploadImage(self.clone().into()))
    }
}
