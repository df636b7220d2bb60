//! Creating a sandbox and setting it up, from the form to its first shell.

use std::collections::HashMap;

use crate::app::dialogs::Dialog;
use crate::app::dialogs::form::Form;
use crate::app::shared::Shared;
use crate::app::view::View;
use crate::config::Preset;
use crate::model::{Error, NamedSandbox, Result, Sandbox};
use crate::ops::{NewSandbox, Op, OpId, Outcome, SandboxOp, Target, Update};

pub struct Creations {
    presets: Vec<Preset>,
    running: HashMap<OpId, Creation>,
}

struct Creation {
    account: String,
    /// What follows the create.
    setup: Option<SandboxOp>,
    /// Known while it is being set up.
    sandbox: Option<Sandbox>,
    is_abandoned: bool,
}

impl Creations {
    pub fn new(presets: Vec<Preset>) -> Self {
        Self { presets, running: HashMap::new() }
    }

    pub fn open_form(&self, view: &mut View, shared: &mut Shared) {
        let account = view.table.selected().map(|row| row.key.account.as_str());
        view.dialogs.push(Dialog::Create(Form::new(account, &self.presets, shared).into()));
    }

    pub fn start(&mut self, new: Box<NewSandbox>, view: &mut View, shared: &mut Shared) {
        let account = new.account.clone();
        let setup = new.preset.clone().map(|preset| SandboxOp::SetUp(preset, new.spec.env.clone()));
        let op = shared.start(Op::Create(new));
        self.running.insert(op, Creation { account, setup, sandbox: None, is_abandoned: false });
        if let Some(Dialog::Create(form)) = view.dialogs.top_mut() {
            form.creation = Some(op);
        }
    }

    pub fn abandon(&mut self, op: OpId, shared: &mut Shared) {
        if let Some(creation) = self.running.get_mut(&op) {
            creation.is_abandoned = true;
        }
        shared.cancel([op]);
        shared.show_info("stopped waiting; the list shows whether it was created");
    }

    pub fn take_over(&mut self, other: Self) {
        self.running.extend(other.running);
    }

    pub fn owns(&self, op: OpId) -> bool {
        self.running.contains_key(&op)
    }

    pub fn on_update(&mut self, op: OpId, update: Update, view: &mut View, shared: &mut Shared) {
        match update {
            Update::Progress(line) if let Some(form) = waiting_form(op, view) => form.progress = Some(line),
            Update::Warning(message) => shared.show_error(message),
            Update::Done(result) => self.on_done(op, result, view, shared),
            _ => {}
        }
    }

    fn on_done(&mut self, op: OpId, result: Result<Outcome>, view: &mut View, shared: &mut Shared) {
        let Some(mut creation) = self.running.remove(&op) else { return };
        shared.sessions.refresh(&creation.account);
        let failure = match result {
            Ok(Outcome::SetupFailed(error)) if creation.is_abandoned => {
                return shared.show_error(error.message);
            }
            _ if creation.is_abandoned => return,
            Ok(Outcome::SetupFailed(error)) => Some(Error::Failed(error.to_string())),
            Ok(Outcome::Created(target)) => {
                creation.sandbox = Some(target.sandbox);
                None
            }
            other => other.err(),
        };
        let account = creation.account.clone();
        match (failure, creation.sandbox.clone(), creation.setup.take(), waiting_form(op, view)) {
            (Some(error), .., Some(form)) => {
                form.creation = None;
                form.error = Some(error.to_string());
            }
            (Some(error), ..) => shared.show_error(format!("cannot create a sandbox in {account}: {error}")),
            (None, Some(sandbox), Some(setup), form) => {
                let next = shared.start(Target { account, sandbox }.op(setup));
                self.running.insert(next, creation);
                if let Some(form) = form {
                    form.creation = Some(next);
                }
            }
            // A shell opens only if the user is still waiting, or it would take keys meant for something else.
            (None, Some(sandbox), None, Some(_)) => {
                view.dialogs.clear(shared);
                let name = sandbox.name.clone();
                let key = shared.sessions.inventory.put(&account, sandbox);
                view.table.select_new(key.clone());
                view.workspace.open_shells(vec![NamedSandbox { key, name }], shared);
            }
            (None, Some(sandbox), None, None) => {
                shared.show_info(format!("created {account}/{}", sandbox.name));
                shared.sessions.inventory.put(&account, sandbox);
            }
            (None, None, ..) => {}
        }
    }
}

fn waiting_form(op: OpId, view: &mut View) -> Option<&mut Form> {
    match view.dialogs.top_mut()? {
        Dialog::Create(form) if form.creation == Some(op) => Some(form),
        _ => None,
    }
}
