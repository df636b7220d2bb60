//! Starting a task, a fork or a move, from the form to the new sandbox. Each step's outcome starts the next.

use std::path::PathBuf;
use std::rc::Rc;

use crate::app::dialogs::Dialog;
use crate::app::dialogs::task_form::{Goal, Plan, Question, TaskForm};
use crate::app::shared::Shared;
use crate::app::view::View;
use crate::config::{Preset, TaskDefaults};
use crate::model::{Error, KeyPolicy, NamedSandbox, Result, Spec};
use crate::ops::{
    CopySource, Fork, NewSandbox, Op, OpId, Origin, Outcome, SandboxOp, Target, Work, WorkOp, free_names,
    name_from_prompt,
};

pub struct Tasks {
    /// The top of the repository that the dashboard was opened in, and the folder itself.
    pub repository: Option<(PathBuf, PathBuf)>,
    presets: Vec<Preset>,
    defaults: TaskDefaults,
}

impl Tasks {
    pub fn new(presets: Vec<Preset>, defaults: TaskDefaults) -> Self {
        Self { repository: None, presets, defaults }
    }

    /// Returns whether there is a repository to start one in.
    pub fn open_task_form(&self, view: &mut View, shared: &mut Shared) -> bool {
        let Some((top, folder)) = &self.repository else { return false };
        let TaskDefaults { account, preset } =
            shared.sessions.last_task.clone().unwrap_or(self.defaults.clone());
        let title = format!("New task in {}", top.file_name().unwrap_or_default().to_string_lossy());
        let mut form = new_form(title, Goal::Task(folder.clone()), &account, shared);
        form.presets = self.presets.iter().filter(|preset| preset.launch.is_some()).cloned().collect();
        form.preset = form.presets.iter().position(|it| it.name.eq_ignore_ascii_case(&preset)).unwrap_or(0);
        form.text = std::mem::take(&mut view.unsent_prompt).into();
        view.dialogs.push(Dialog::Task(form.into()));
        true
    }

    pub fn open_fork_form(&self, work: Rc<Work>, is_move: bool, view: &mut View, shared: &mut Shared) {
        let preset = self.presets.iter().find(|preset| Some(preset.name.as_str()) == work.preset()).cloned();
        if let Some(name) = work.preset().filter(|_| preset.is_none()) {
            return shared.show_error(format!("its preset {name} is no longer in the config"));
        }
        let title = format!("{} {}", if is_move { "Move" } else { "Fork" }, work.reference());
        let goal = if is_move { Goal::Move(work.clone()) } else { Goal::Fork(work.clone()) };
        let mut form = new_form(title, goal, &work.sandbox.account, shared);
        form.presets.extend(preset);
        view.dialogs.push(Dialog::Task(form.into()));
    }
}

fn new_form(title: String, goal: Goal, account: &str, shared: &mut Shared) -> TaskForm {
    let accounts: Vec<_> = shared.sessions.inventory.accounts().iter().map(|it| it.account.clone()).collect();
    TaskForm {
        ticket: shared.sessions.new_op_id(),
        title,
        goal,
        text: Default::default(),
        account: accounts.iter().position(|name| name == account).unwrap_or(0),
        accounts,
        presets: Vec::new(),
        preset: 0,
        focus: 0,
        error: None,
        busy: None,
        question: None,
    }
}

/// Returns whether a form is waiting for that operation.
pub fn show_progress(op: OpId, line: &str, view: &mut View) -> bool {
    let busy = view.dialogs.task_form().and_then(|form| form.busy.as_mut()).filter(|(own, _)| *own == op);
    busy.map(|(_, progress)| line.clone_into(progress)).is_some()
}

impl Plan {
    /// `None` once the user has closed it.
    fn form<'a>(&self, view: &'a mut View) -> Option<&'a mut TaskForm> {
        view.dialogs.task_form().filter(|form| form.ticket == self.ticket)
    }

    /// A failure ends the plan.
    fn step<T: TryFrom<Outcome>>(
        self,
        op: Op,
        doing: &str,
        (view, shared): (&mut View, &mut Shared),
        next: impl FnOnce(Self, T, &mut View, &mut Shared) + 'static,
    ) {
        let ticket = self.ticket;
        let op = view.run(op, shared, move |result: Result<T>, view, shared| match result {
            Ok(outcome) => next(self, outcome, view, shared),
            Err(error) => self.fail(&error, view, shared),
        });
        if let Some(form) = view.dialogs.task_form().filter(|form| form.ticket == ticket) {
            form.busy = Some((op, doing.to_owned()));
        }
    }

    fn fail(self, error: &Error, view: &mut View, shared: &mut Shared) {
        shared.sessions.refresh(&self.account);
        shared.sessions.reload_work();
        if let Some(form) = self.form(view) {
            form.busy = None;
            form.error = Some(error.to_string());
            return;
        }
        match self.goal {
            Goal::Task(_) => {
                shared.show_error(format!("cannot start the task: {error}"));
                view.unsent_prompt = self.text;
            }
            Goal::Fork(work) => shared.show_error(format!("cannot fork {}: {error}", work.name)),
            Goal::Move(work) => shared.show_error(format!("cannot move {}: {error}", work.name)),
        }
    }

    pub fn start(self, view: &mut View, shared: &mut Shared) {
        let folder = match &self.goal {
            Goal::Task(folder) => folder.clone(),
            Goal::Fork(work) | Goal::Move(work) => work.worktree().to_owned(),
        };
        self.step(Op::Survey(folder), "looking at the repository", (view, shared), Self::on_surveyed);
    }

    fn ask(self, question: Question, view: &mut View, shared: &mut Shared) {
        let Some(form) = self.form(view) else {
            return self.fail(&Error::Invalid("its form was closed before a question".into()), view, shared);
        };
        form.busy = None;
        form.question = Some((question, self.into()));
    }

    fn on_surveyed(self, origin: Origin, view: &mut View, shared: &mut Shared) {
        let accounts = shared.sessions.inventory.accounts();
        let stays_here = accounts.iter().any(|it| it.account == self.account && it.is_on_this_machine);
        let Some(sends_included) =
            self.sends_included.or((stays_here || origin.included.is_empty()).then_some(true))
        else {
            return self.ask(Question::SendIncluded(origin.name_included()), view, shared);
        };
        let spec = Spec { name: self.choose_name(&origin, shared), ..Spec::default() };
        let account = self.account.clone();
        let preset = self.preset.clone();
        match self.goal.clone() {
            Goal::Task(folder) => {
                shared.sessions.last_task = preset
                    .as_ref()
                    .map(|it| TaskDefaults { account: account.clone(), preset: it.name.clone() });
                let copy = Some(CopySource::new(folder, sends_included));
                let spec = Spec { key_policy: KeyPolicy::OutsideIfPossible, ..spec };
                let op = Op::Create(NewSandbox { account, spec, preset, or_resume: false, copy }.into());
                self.step(op, "creating the sandbox", (view, shared), Self::on_created);
            }
            Goal::Move(work) if !self.accepts_loss => {
                let ask = |plan: Self, lines, view: &mut View, shared: &mut Shared| {
                    plan.ask(Question::DeleteOld(lines), view, shared)
                };
                self.step(
                    work.op(WorkOp::ListLeftBehind),
                    "looking at what would stay behind",
                    (view, shared),
                    ask,
                );
            }
            Goal::Fork(work) | Goal::Move(work) => {
                let is_move = matches!(self.goal, Goal::Move(_));
                let op =
                    work.op(WorkOp::Fork(Fork { account, spec, preset, sends_included, is_move }.into()));
                self.step(op, "creating the sandbox", (view, shared), Self::on_forked);
            }
        }
    }

    fn choose_name(&self, origin: &Origin, shared: &Shared) -> Option<String> {
        let (stem, own_name) = match &self.goal {
            Goal::Task(_) => (name_from_prompt(&self.text), None),
            _ if !self.text.is_empty() => return Some(self.text.clone()),
            Goal::Fork(work) => (work.name_for_fork(), None),
            // A move takes the branch along with the name.
            Goal::Move(work) => (work.name_for_fork(), Some(work.name.as_str())),
        };
        let inventory = &shared.sessions.inventory;
        let is_listed =
            |name: &str| inventory.rows().any(|it| it.key.account == self.account && it.sandbox.name == name);
        let has_branch =
            |name: &str| own_name != Some(name) && origin.taken_names.iter().any(|taken| taken == name);
        free_names(&stem, 1, |name| is_listed(name) || has_branch(name)).pop()
    }

    fn on_created(self, target: Box<Target>, view: &mut View, shared: &mut Shared) {
        self.list(&target, shared);
        let Some(preset) = self.preset.clone() else { return };
        let op = target.op(SandboxOp::SetUp(preset.clone(), Default::default()));
        self.step(op, "setting it up", (view, shared), move |plan, outcome: Outcome, view, shared| {
            if let Outcome::SetupFailed(error) = outcome {
                return plan.fail(&Error::Failed(error.to_string()), view, shared);
            }
            let op = target.op(SandboxOp::StageLaunch(preset, plan.text.clone()));
            plan.step(op, "starting the agent", (view, shared), move |plan, line, view, shared| {
                let sandbox = NamedSandbox { key: target.key(), name: target.sandbox.name.clone() };
                match shared.sessions.spawn(sandbox, Some(line), Some(plan.text.clone())) {
                    Ok(_) => plan.finish(&target, format!("started {}", target.reference()), view, shared),
                    Err(problem) => plan.fail(&Error::Failed(problem), view, shared),
                }
            });
        });
    }

    fn on_forked(self, target: Box<Target>, view: &mut View, shared: &mut Shared) {
        self.list(&target, shared);
        let mut report = format!("created {}", target.reference());
        if let Goal::Move(old) = &self.goal {
            shared.sessions.inventory.remove(&old.sandbox);
            shared.sessions.close_panes_of(&old.sandbox);
            shared.sessions.refresh(&old.sandbox.account);
            report = format!("moved {} to {}", old.reference(), target.reference());
        }
        self.finish(&target, report, view, shared);
    }

    fn list(&self, target: &Target, shared: &mut Shared) {
        shared.sessions.inventory.put(&self.account, target.sandbox.clone());
        shared.sessions.refresh(&self.account);
        shared.sessions.reload_work();
    }

    fn finish(self, target: &Target, report: String, view: &mut View, shared: &mut Shared) {
        // The selection moves only if the user is still waiting, or it would change what their keys are for.
        if self.form(view).is_some() {
            view.dialogs.clear(shared);
            view.table.select_new(target.key());
        }
        // A warning, such as that the copy lacks something, matters more.
        if shared.notice.is_none() {
            shared.show_info(report);
        }
    }
}
