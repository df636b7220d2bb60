//! Looking into the selected sandbox: what it uses, what listens in it, its endpoints and its settings.

use std::collections::{HashMap, VecDeque};

use super::dialog::Dialog;
use super::endpoints::{Forwarding, Purpose, Reached};
use super::log_view::LogView;
use super::port_prompt::PortPrompt;
use super::table::Regions;
use super::{App, Effect};
use crate::fleet::{Listener, Log, Mapping, metrics_touch};
use crate::model::{Endpoint, Key, Metrics, Result, Sandbox, SandboxKey, Setting, State};

pub const READINGS_KEPT: usize = 16;

/// Pairs answers with their request, and names a request that lasts so that it can be cancelled.
pub type Job = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inspection {
    /// Reads what is otherwise left alone, because reading it could keep the sandbox awake.
    Probe,
    Log,
    OpenCodeServer,
    CopyPassword,
    Port(Purpose),
}

pub enum Request {
    Start { job: Job, key: SandboxKey, sandbox: Box<Sandbox>, task: Task },
    Cancel(Job),
}

#[derive(Clone, Copy)]
pub enum Task {
    /// Keeps the detail panel fresh, by all that is free.
    Watch,
    Probe,
    /// Lists afresh what could be opened or copied.
    Offer(Purpose),
    /// Lasts as long as any forward that it opens.
    Reach(Purpose, Mapping),
    Log,
}

pub struct Answer {
    pub job: Job,
    pub key: SandboxKey,
    pub news: News,
}

pub enum News {
    Endpoints(Result<Vec<Endpoint>>),
    /// The HTTP status with which an endpoint answers.
    Probed(u16, Result<u16>),
    Metrics(Result<Metrics>),
    Listeners(Result<Vec<Listener>>),
    Settings(Result<Vec<Setting>>),
    /// Comes after the fresh lists.
    Offered(Purpose),
    Reached(Purpose, Mapping, Result<Reached>),
    ForwardFailed(String),
    LogLines(Vec<String>),
    LogEnded(Result<()>),
}

pub enum InspectDialog {
    Log(LogView),
    Port(PortPrompt),
}

/// What is known of one sandbox's inside. `None` is what has not been read.
pub struct Findings {
    key: SandboxKey,
    state: State,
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
    /// Those of the selected sandbox.
    pub findings: Option<Findings>,
    pub forwards: Vec<Forwarding>,
    last_job: Job,
    watch: Option<Job>,
    log: Option<Job>,
}

impl App {
    pub(super) fn start_task(&mut self, key: &SandboxKey, task: Task) -> Option<Job> {
        let sandbox = Box::new(self.inventory.get(key)?.sandbox.clone());
        self.inspector.last_job += 1;
        let job = self.inspector.last_job;
        self.effects.push(Effect::Inspect(Request::Start { job, key: key.clone(), sandbox, task }));
        Some(job)
    }

    pub(super) fn cancel(&mut self, job: Option<Job>) {
        self.effects.extend(job.map(|job| Effect::Inspect(Request::Cancel(job))));
    }

    /// The next update starts a new watch, which reads everything again.
    pub(super) fn end_watch(&mut self) {
        let watch = self.inspector.watch.take();
        self.cancel(watch);
    }

    /// Makes the tasks that run match what is on screen.
    pub(super) fn follow_selection(&mut self) {
        let selected = self.table.selected().map(|row| (row.key.clone(), row.sandbox.state.clone()));
        let known = self.inspector.findings.as_ref().map(|it| (&it.key, &it.state));
        if known != selected.as_ref().map(|(key, state)| (key, state)) {
            self.end_watch();
            self.inspector.findings = selected.clone().map(|(key, state)| Findings::new(key, state));
        }
        let shows_log = matches!(self.dialog, Some(Dialog::Inspect(InspectDialog::Log(_))));
        let log = self.inspector.log.take_if(|_| !shows_log);
        self.cancel(log);
        let shows_panel = self.workspace.current().is_none()
            && !shows_log
            && !Regions::of(self.body(), 0).detail.is_empty();
        match selected.filter(|_| shows_panel) {
            Some(_) if self.inspector.watch.is_some() => {}
            Some((key, _)) => self.inspector.watch = self.start_task(&key, Task::Watch),
            None => self.end_watch(),
        }
        let orphans = self.inspector.forwards.extract_if(.., |it| self.inventory.get(&it.key).is_none());
        self.effects.extend(orphans.map(|orphan| Effect::Inspect(Request::Cancel(orphan.job))));
    }

    pub(super) fn check_inspection(&self, inspection: Inspection) -> Result<(), String> {
        let row = self.table.selected().ok_or("the list is empty")?;
        let (sandbox, can) = (&row.sandbox, &row.sandbox.capabilities);
        let (wish, possible) = match inspection {
            Inspection::Probe => {
                ("probe", sandbox.check_usable(metrics_touch(sandbox).is_some() || can.endpoints))
            }
            Inspection::Log => ("read the log of", Log::check(sandbox)),
            Inspection::OpenCodeServer | Inspection::CopyPassword => {
                ("reach code-server in", sandbox.check_usable(can.code_server))
            }
            Inspection::Port(purpose) => return self.check_purpose(purpose, row),
        };
        possible.map_err(|reason| format!("cannot {wish} {}: {reason}", sandbox.name))
    }

    pub(super) fn inspect(&mut self, inspection: Inspection) {
        let Some((key, name)) = self.table.selected().map(|row| (row.key.clone(), row.sandbox.name.clone()))
        else {
            return;
        };
        match inspection {
            Inspection::Probe => {
                self.start_task(&key, Task::Probe);
                self.tell(format!("probing {name}"));
            }
            Inspection::Log => {
                self.inspector.log = self.start_task(&key, Task::Log);
                let view = LogView::new(format!("{}/{name}", key.account));
                self.dialog = Some(Dialog::Inspect(InspectDialog::Log(view)));
            }
            Inspection::OpenCodeServer => self.reach(&key, Purpose::Open, Mapping::CODE_SERVER),
            Inspection::CopyPassword => self.reach(&key, Purpose::CopyPassword, Mapping::CODE_SERVER),
            Inspection::Port(purpose @ (Purpose::Open | Purpose::Copy)) => {
                self.start_task(&key, Task::Offer(purpose));
            }
            Inspection::Port(purpose) => self.offer_ports(&key, purpose),
        }
    }

    pub(super) fn on_inspected(&mut self, Answer { job, key, news }: Answer) {
        let findings = self.inspector.findings.as_mut().filter(|findings| findings.key == key);
        let log_view = match &mut self.dialog {
            Some(Dialog::Inspect(InspectDialog::Log(view))) if self.inspector.log == Some(job) => Some(view),
            _ => None,
        };
        match (news, findings, log_view) {
            (News::Endpoints(result), Some(findings), _) => findings.endpoints = Some(result),
            (News::Probed(port, result), Some(findings), _) => _ = findings.probes.insert(port, result),
            (News::Metrics(result), Some(findings), _) => findings.add_reading(result),
            (News::Listeners(result), Some(findings), _) => findings.listeners = Some(result),
            (News::Settings(result), Some(findings), _) => findings.settings = Some(result),
            (News::Offered(purpose), Some(_), _) => self.offer_ports(&key, purpose),
            (News::Reached(purpose, mapping, result), ..) => {
                self.on_reached(job, key, purpose, mapping, result)
            }
            (News::ForwardFailed(problem), ..) => self.complain(problem),
            (News::LogLines(lines), _, Some(view)) => view.append(lines),
            (News::LogEnded(result), _, Some(view)) => view.end = Some(result),
            _ => {}
        }
    }

    /// Returns whether the dialog stays open.
    pub(super) fn on_inspect_key(&mut self, dialog: &mut InspectDialog, key: Key) -> bool {
        match dialog {
            InspectDialog::Log(view) => view.on_key(key, &self.keymap, LogView::rows(self.body())),
            InspectDialog::Port(prompt) => self.on_prompt_key(prompt, key),
        }
    }
}

impl InspectDialog {
    pub(super) fn paste(&mut self, text: &str) {
        match self {
            Self::Log(view) => view.change_query(|query| super::dialog::paste(query, text)),
            Self::Port(prompt) => super::dialog::paste(&mut prompt.typed, text),
        }
    }
}

impl Findings {
    fn new(key: SandboxKey, state: State) -> Self {
        let (probes, readings) = Default::default();
        Self {
            key,
            state,
            endpoints: None,
            probes,
            readings,
            metrics_problem: None,
            listeners: None,
            settings: None,
        }
    }

    fn add_reading(&mut self, result: Result<Metrics>) {
        self.metrics_problem = result.as_ref().err().map(ToString::to_string);
        self.readings.extend(result);
        self.readings.drain(..self.readings.len().saturating_sub(READINGS_KEPT));
    }
}
