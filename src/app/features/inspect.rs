//! Looking into the selected sandbox: what it uses, what listens in it, its endpoints and its settings.

use std::collections::{HashMap, VecDeque};

use crate::app::action::InspectAction;
use crate::app::dialogs::Dialog;
use crate::app::dialogs::log_view::LogView;
use crate::app::regions::Regions;
use crate::app::shared::Shared;
use crate::app::view::View;
use crate::model::{Endpoint, Metrics, Result, SandboxKey, Setting, State};
use crate::ops::{Finding, InspectOp, Listener, Log, OpId, SandboxOp, Update, metrics_touch};

const READINGS_KEPT: usize = 16;

/// What is known of one sandbox's inside. `None` is what has not been read.
#[derive(Default)]
pub struct Findings {
    pub endpoints: Option<Result<Vec<Endpoint>>>,
    pub probes: HashMap<u16, Result<u16>>,
    /// The oldest first.
    pub readings: VecDeque<Metrics>,
    pub metrics_problem: Option<String>,
    pub listeners: Option<Result<Vec<Listener>>>,
    pub settings: Option<Result<Vec<Setting>>>,
}

#[derive(Default)]
pub struct Inspector {
    /// Those of the selected sandbox, since it has been in its state.
    pub findings: Findings,
    subject: Option<(SandboxKey, State)>,
    watch: Option<OpId>,
    probes: HashMap<OpId, SandboxKey>,
}

pub fn check(action: InspectAction, view: &View) -> Result<(), String> {
    let sandbox = &view.table.selected().ok_or("the list is empty")?.sandbox;
    let can_probe = metrics_touch(sandbox).is_some() || sandbox.capabilities.endpoints;
    let (doing, possible) = match action {
        InspectAction::Probe => ("probe", sandbox.check_usable(can_probe)),
        InspectAction::Log => ("read the log of", Log::check(sandbox)),
    };
    possible.map_err(|reason| format!("cannot {doing} {}: {reason}", sandbox.name))
}

impl Inspector {
    pub fn perform(&mut self, action: InspectAction, view: &mut View, shared: &mut Shared) {
        let Some(target) = view.table.selected().map(|row| row.target()) else { return };
        match action {
            InspectAction::Probe => {
                let op = shared.start(target.op(SandboxOp::Inspect(InspectOp::Probe)));
                self.probes.insert(op, target.key());
                view.table.shows_details |= view.previewed(shared).is_some();
                shared.show_info(format!("probing {}", target.sandbox.name));
            }
            InspectAction::Log => {
                let op = shared.start(target.op(SandboxOp::Logs { follow: true }));
                view.dialogs.push(Dialog::Log(LogView::new(op, target.reference())));
            }
        }
    }

    /// The next update starts a new watch, which reads everything again.
    pub fn end_watch(&mut self, shared: &mut Shared) {
        shared.cancel(self.watch.take());
    }

    /// Makes the watch match what is on screen.
    pub fn follow_selection(&mut self, view: &View, shared: &mut Shared) {
        let selected = view.table.selected();
        let subject = selected.map(|row| (row.key.clone(), row.sandbox.state.clone()));
        if self.subject != subject {
            self.end_watch(shared);
            self.subject = subject;
            self.findings = Findings::default();
        }
        let shows_panel = view.workspace.current().is_none()
            && !matches!(view.dialogs.top(), Some(Dialog::Log(_)))
            && !Regions::of(shared).panel.is_empty();
        match selected.filter(|_| shows_panel).map(|row| row.target()) {
            Some(_) if self.watch.is_some() => {}
            Some(target) => self.watch = Some(shared.start(target.op(SandboxOp::Inspect(InspectOp::Watch)))),
            None => self.end_watch(shared),
        }
    }

    pub fn is_about(&self, key: &SandboxKey) -> bool {
        self.subject.as_ref().is_some_and(|(subject, _)| subject == key)
    }

    pub fn owns(&self, op: OpId) -> bool {
        self.watch == Some(op) || self.probes.contains_key(&op)
    }

    pub fn on_update(&mut self, op: OpId, update: Update) {
        match update {
            Update::Finding(finding) if self.probes.get(&op).is_none_or(|key| self.is_about(key)) => {
                self.findings.add(finding)
            }
            Update::Done(_) => _ = self.probes.remove(&op),
            _ => {}
        }
    }
}

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        match finding {
            Finding::Endpoints(result) => self.endpoints = Some(result),
            Finding::Probed(port, result) => _ = self.probes.insert(port, result),
            Finding::Listeners(result) => self.listeners = Some(result),
            Finding::Settings(result) => self.settings = Some(result),
            Finding::Metrics(result) => {
                self.metrics_problem = result.as_ref().err().map(ToString::to_string);
                self.readings.extend(result);
                self.readings.drain(..self.readings.len().saturating_sub(READINGS_KEPT));
            }
        }
    }
}
