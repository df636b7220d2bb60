//! Which part of the app gets an action, a dialog's choice, or an operation's update.

use super::App;
use super::action::{self, Action, ListAction, WorkAction};
use super::dialogs::help::Help;
use super::dialogs::picker::{Item, Pick, Picker};
use super::dialogs::prompt::Question;
use super::dialogs::{Choice, Dialog};
use super::effect::Effect;
use super::features::{
    accounts, editor, expiry, hosts, image, inspect, ports, snapshots, tasks, verbs, work,
};
use super::shared::{READ_ONLY, require};
use crate::config::Context;
use crate::model::Sandbox;
use crate::ops::{Mapping, OpId, Update};
use crate::session::{Level, Notice};

impl App {
    /// The error says why the action is not possible now.
    pub fn check(&self, action: Action) -> Result<(), String> {
        let Self { view, shared, .. } = self;
        let scroll = view.workspace.focused_scroll();
        match action {
            _ if shared.is_read_only && action.changes_things() => Err(READ_ONLY.into()),
            Action::Apply(verb) => verbs::check(verb, view, shared),
            Action::Extend => {
                view.table.check_targets(&shared.sessions.inventory, "extend", Sandbox::check_extend)
            }
            Action::ExtendExpiring => expiry::check_next(view, shared),
            Action::Work(action) => work::check(action, view, shared),
            Action::Snapshots => snapshots::check(view),
            Action::OpenEditor => editor::check(view, shared),
            Action::AllowHost => hosts::check(shared),
            Action::RunCommand => self.commands.check(view, shared),
            Action::Inspect(action) => inspect::check(action, view),
            Action::Port(action) => self.ports.check(action, view),
            Action::CodeServer(_) => ports::check_code_server(view),
            Action::Files(action) => self.files.check(action, view, shared),
            Action::Tab(action) => view.check(action, shared),
            Action::List(ListAction::Refresh) => Ok(()),
            Action::List(ListAction::Filter) => {
                require(!shared.sessions.inventory.is_empty(), "the list is empty")
            }
            Action::List(ListAction::Details) => require(
                view.current_pane(shared).is_some(),
                "it has no pane, so its details are shown already",
            ),
            Action::List(_) => require(view.table.selected().is_some(), "the list is empty"),
            Action::Clear => require(scroll.is_some() || view.table.has_anything_to_clear(), ""),
            Action::NextMatch | Action::PreviousMatch => {
                require(scroll.is_some_and(|it| it.search.is_some()), "search first")
            }
            _ => Ok(()),
        }
    }

    /// The keys and words of the actions that are possible now.
    pub fn hints(&self, context: Context) -> Vec<(String, &'static str)> {
        let possible = action::hinted(context).iter().filter(|(action, _)| self.check(*action).is_ok());
        let hint = |&(action, word): &(Action, _)| {
            let word =
                if action == Action::New && self.tasks.repository.is_some() { "new task" } else { word };
            Some((action.keys(&self.shared.keymap, context).first()?.to_string(), word))
        };
        possible.filter_map(hint).collect()
    }

    pub(super) fn perform(&mut self, action: Action) {
        self.shared.needs_drawing = true;
        match self.check(action) {
            Err(reason) if reason.is_empty() => return self.shared.notice = None,
            Err(reason) => return self.shared.show_info(reason),
            Ok(()) => {}
        }
        let Self { view, shared, .. } = self;
        match action {
            Action::Palette => self.open_palette(),
            Action::Quit => shared.effects.push(Effect::Quit),
            Action::Suspend => shared.effects.push(Effect::Suspend),
            Action::Help => {
                let first = view.context().unwrap_or(Context::Prefixed);
                view.dialogs.push(Dialog::Help(Help { first, scrolled: 0 }));
            }
            Action::New if self.tasks.open_task_form(view, shared) => {}
            Action::New | Action::NewSandbox => self.creations.open_form(view, shared),
            Action::Work(WorkAction::ListRescued) => work::list_rescued(view, shared),
            Action::Work(WorkAction::Pull) => work::pull_all(view, shared),
            Action::Work(action) if let Ok(work) = work::current(view, shared).cloned() => match action {
                WorkAction::ShowChanges => work::review(work, view, shared),
                WorkAction::Push => work::push(work, view, shared),
                _ => self.tasks.open_fork_form(work, action == WorkAction::Relocate, view, shared),
            },
            Action::AddAccount => view.dialogs.push(Dialog::Account(Box::default())),
            Action::Apply(verb) => verbs::propose(verb, &view.targets(shared), view, shared),
            Action::Extend => expiry::extend(view.targets(shared), view, shared),
            Action::ExtendExpiring if let Some(row) = expiry::next_to_expire(view, shared).cloned() => {
                expiry::extend(vec![row], view, shared)
            }
            Action::OpenEditor => editor::open(view, shared),
            Action::AllowHost => hosts::propose(view, shared),
            Action::Snapshots => snapshots::list(view, shared),
            Action::RunCommand => self.commands.open(view, shared),
            Action::Inspect(action) => self.inspector.perform(action, view, shared),
            Action::Port(action) => self.ports.perform(action, &self.inspector.findings, view, shared),
            Action::CodeServer(action) if let Some(row) = view.table.selected() => {
                self.ports.reach(&row.key, action, Mapping::CODE_SERVER, shared)
            }
            Action::Files(action) => self.files.perform(action, view, shared),
            Action::Tab(action) => view.perform(action, shared),
            Action::List(action) => view.table.perform(action, shared),
            _ if view.context() == Some(Context::Scroll) => view.workspace.perform_in_scroll(action, shared),
            Action::Move(motion) => view.table.move_selection(motion, shared),
            Action::Clear => view.table.clear(),
            _ => {}
        }
    }

    pub(super) fn on_choice(&mut self, choice: Choice) {
        let Self { view, shared, .. } = self;
        match choice {
            Choice::Picked(Pick::Action(action)) => self.perform(action),
            Choice::Picked(Pick::Dashboard) => view.workspace.select(0),
            Choice::Picked(Pick::Pane(pane)) => view.workspace.reveal(pane),
            Choice::Picked(Pick::SplitWith(key)) => {
                if let Some(sandbox) = shared.sessions.inventory.get(&key).map(|row| row.named()) {
                    view.workspace.split(None, sandbox, shared);
                }
            }
            Choice::Picked(Pick::Snapshot(request)) => snapshots::propose(request, view, shared),
            Choice::Picked(Pick::Work(id)) => {
                if let Some(work) = shared.sessions.copies.all().iter().find(|work| work.id == id).cloned() {
                    work::review(work, view, shared);
                }
            }
            Choice::Picked(Pick::Host(key, host)) => hosts::allow(&key, host, view, shared),
            Choice::Plan(plan) => plan.start(view, shared),
            Choice::CancelOp(op) => shared.cancel([op]),
            Choice::Pull(work) => work::pull(work, view, shared),
            Choice::Picked(Pick::Browse(url)) => shared.browse(url),
            Choice::Picked(Pick::Copy(url)) => shared.copy(url.into()),
            Choice::Rename(pane, name) => shared.sessions.rename_tab(pane, &name),
            Choice::ClosePane(pane) => shared.sessions.close_pane(pane),
            Choice::Apply(confirmation) => verbs::apply(confirmation, view, shared),
            Choice::Snapshot(request) => snapshots::start(*request, view, shared),
            Choice::UploadImage(offer) => image::upload(*offer, &mut self.files, view, shared),
            Choice::PasteInto(pane, text) => view.workspace.paste_into(pane, &text, shared),
            Choice::Create(new) => self.creations.start(new, view, shared),
            Choice::AbandonCreate(op) => self.creations.abandon(op, shared),
            Choice::AddAccount(account) => accounts::add(account, view, shared),
            Choice::Port(key, action, mapping) => self.ports.reach(&key, action, mapping, shared),
            Choice::Ask(question) => self.files.ask(*question, view),
            Choice::Answer(question, typed) => match *question {
                Question::Command(targets) => self.commands.start(targets, typed, view, shared),
                question => self.files.on_answer(question, typed, view, shared),
            },
            Choice::Edit(target, path) => self.files.fetch_to_edit(target, path, view, shared),
            Choice::CancelCopy(op) => self.files.cancel(op, shared),
            Choice::InResults(action) => self.commands.perform_in_results(action, view, shared),
        }
    }

    /// An operation that nobody owns any more has been cancelled.
    pub(super) fn on_update(&mut self, op: OpId, update: Update) {
        let Self { view, shared, .. } = self;
        if let Update::Done(_) = update {
            shared.ops.remove(&op);
        }
        match update {
            Update::Done(result) if let Some(callback) = view.callbacks.remove(&op) => {
                callback(result, view, shared)
            }
            Update::Progress(line) if tasks::show_progress(op, &line, view) => {}
            Update::Progress(line) if view.callbacks.contains_key(&op) && !shared.shows_error() => {
                shared.show_info(line)
            }
            Update::Warning(text) if view.callbacks.contains_key(&op) => {
                shared.show(Notice { level: Level::Warning, text })
            }
            _ if view.dialogs.owns(op) => view.dialogs.on_update(op, update, shared),
            _ if self.commands.owns(op) => self.commands.on_update(op, update, view, shared),
            _ if self.creations.owns(op) => self.creations.on_update(op, update, view, shared),
            _ if self.files.owns(op) => self.files.on_update(op, update, view, shared),
            _ if self.inspector.owns(op) => self.inspector.on_update(op, update),
            _ if self.ports.owns(op) => self.ports.on_update(op, update, &mut self.inspector, view, shared),
            _ => {}
        }
    }

    fn open_palette(&mut self) {
        let mut items: Vec<Item> = Vec::new();
        for context in self.view.context().into_iter().chain([Context::Prefixed]) {
            for entry in action::entries(&self.shared.keymap, context) {
                let pick = Pick::Action(entry.action);
                if items.iter().all(|item| item.pick != pick)
                    && !matches!(entry.action, Action::Move(_) | Action::Palette)
                    && (entry.action != Action::New || self.tasks.repository.is_some())
                    && self.check(entry.action).is_ok()
                {
                    let detail = entry.action.shortcut(&self.shared.keymap, context).unwrap_or_default();
                    items.push(Item::new(entry.description, detail, pick).with_alias(entry.name));
                }
            }
        }
        self.view.dialogs.push(Dialog::Pick(Picker::new("Commands", items)));
    }
}
