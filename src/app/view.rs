//! What is on screen: the table, the tabs and the dialogs, and the actions that concern only those.

use std::collections::HashMap;
use std::rc::Rc;

use super::action::TabAction;
use super::dialogs::{Dialog, Dialogs, picker};
use super::effect::PaneId;
use super::inventory::Row;
use super::shared::{READ_ONLY, Shared, require};
use super::table::Table;
use super::tabs::{Pane, Workspace};
use crate::config::Context;
use crate::model::{self, SandboxKey, Unavailable};
use crate::ops::{Op, OpId, Outcome};

#[derive(Default)]
pub struct View {
    pub table: Table,
    pub workspace: Workspace,
    pub dialogs: Dialogs,
    pub(super) callbacks: HashMap<OpId, Callback<Outcome>>,
}

type Callback<T> = Box<dyn FnOnce(model::Result<T>, &mut View, &mut Shared)>;

impl View {
    /// Starts an operation, and calls `then` with its outcome. A feature that needs its progress owns it instead.
    pub(super) fn run<T: TryFrom<Outcome>>(
        &mut self,
        op: Op,
        shared: &mut Shared,
        then: impl FnOnce(model::Result<T>, &mut View, &mut Shared) + 'static,
    ) {
        let callback: Callback<Outcome> =
            Box::new(|result, view, shared| then(result.and_then(Outcome::take), view, shared));
        self.callbacks.insert(shared.start(op), callback);
    }

    /// Where unprefixed keys go, unless they go to a dialog or a shell.
    pub fn context(&self) -> Option<Context> {
        match self.workspace.focused() {
            None => Some(Context::Dashboard),
            Some(pane) => pane.scroll.as_ref().map(|_| Context::Scroll),
        }
    }

    /// Whether a late answer may open a dialog. If the user has moved on, it would take keys meant for something else.
    pub(super) fn is_idle_on_list(&self) -> bool {
        self.dialogs.is_empty() && self.workspace.current().is_none() && !self.table.is_editing_filter
    }

    /// The focused pane, or that of the selected sandbox.
    pub fn current_pane(&self) -> Option<&Pane> {
        self.workspace.focused().or_else(|| self.workspace.most_urgent_pane(&self.table.selected()?.key))
    }

    /// That of the focused pane, or else the selected one.
    pub(super) fn current_row<'a>(&'a self, shared: &'a Shared) -> Option<&'a Rc<Row>> {
        self.workspace.focused().map_or(self.table.selected(), |pane| shared.inventory.get(&pane.key))
    }

    pub(super) fn targets(&self, shared: &Shared) -> Vec<Rc<Row>> {
        self.table.targets(&shared.inventory).cloned().collect()
    }

    /// The panes whose output would change the screen.
    pub fn shown_panes(&self, shared: &Shared) -> Vec<PaneId> {
        match (self.dialogs.top(), self.workspace.current()) {
            (Some(Dialog::Overview(selected)), _) => {
                self.workspace.overview_tiles(*selected, shared.body()).iter().map(|it| it.0).collect()
            }
            (_, Some(tab)) => tab.visible_tiles(shared.body()).iter().map(|tile| tile.pane).collect(),
            (_, None) => self.current_pane().map(|pane| pane.id).into_iter().collect(),
        }
    }

    pub(super) fn check(&self, action: TabAction, shared: &Shared) -> Result<(), String> {
        use TabAction::*;
        let tab = self.workspace.current();
        match action {
            Shell if shared.is_read_only => require(self.current_pane().is_some(), READ_ONLY),
            Tile if self.table.marks().len() < 2 => Err("mark two or more sandboxes first".into()),
            NewTab if tab.is_some() => Ok(()),
            Shell | Tile | NewTab => self.table.check_targets(&shared.inventory, "open a shell in", |it| {
                it.capabilities.shells.map(drop).ok_or(Unavailable::Unsupported)
            }),
            NextWaiter => require(self.workspace.longest_waiter().is_some(), "nobody else is waiting"),
            Explain => require(self.current_pane().is_some(), "it has no pane, so it is not watched"),
            NextTab | PreviousTab | LastTab | PickTab | Overview => {
                require(!self.workspace.tabs().is_empty(), "no tab is open")
            }
            Split(_) | SplitWith | RenameTab | ClosePane | Scroll | PickUrl => {
                require(tab.is_some(), "that works in a tab")
            }
            Focus(_) | NextPane | Resize(_) | Zoom | Broadcast => {
                require(tab.is_some_and(|tab| tab.is_split()), "that works in a split tab")
            }
        }
    }

    pub(super) fn perform(&mut self, action: TabAction, shared: &mut Shared) {
        use TabAction::*;
        let current = self.current_pane().map(|pane| pane.id);
        let body = shared.body();
        let Self { table, workspace, dialogs, .. } = self;
        match action {
            Shell => {
                workspace.open_shells(&targets_with_shells(table, shared), shared);
                table.clear_marks();
            }
            Tile => {
                let opened = workspace.open_tab(&targets_with_shells(table, shared), shared);
                if opened.is_some() {
                    table.clear_marks();
                }
            }
            NewTab => {
                let key = workspace.focused().map(|pane| &pane.key).or(table.selected().map(|row| &row.key));
                workspace.open_tab(key.cloned().as_slice(), shared);
            }
            NextWaiter if let Some(pane) = workspace.longest_waiter() => workspace.reveal(pane),
            Explain if let Some(pane) = current => dialogs.push(Dialog::Explain(pane)),
            Overview if let Some(selected) = current.or(workspace.panes_in_tab_order().first().copied()) => {
                dialogs.push(Dialog::Overview(selected))
            }
            NextTab => workspace.cycle(1),
            PreviousTab => workspace.cycle(-1),
            LastTab => workspace.go_back(),
            PickTab => dialogs.push(Dialog::Pick(picker::of_tabs(workspace))),
            RenameTab if let Some(tab) = workspace.current() => {
                dialogs.push(Dialog::Rename(tab.focus, tab.name.clone().unwrap_or_default().into()))
            }
            Split(direction) => workspace.split(Some(direction), None, shared),
            SplitWith => dialogs.push(Dialog::Pick(picker::of_sandboxes(&shared.inventory))),
            ClosePane => workspace.close_focused_pane(shared),
            Scroll if let Some(pane) = workspace.focused_mut() => _ = pane.start_scrolling(),
            PickUrl => match workspace.focused().and_then(picker::of_urls) {
                Some(picker) => dialogs.push(Dialog::Pick(picker)),
                None => shared.show_info("there is no URL on screen"),
            },
            Focus(direction) if let Some(tab) = workspace.current_mut() => tab.focus_towards(direction, body),
            Resize(direction) if let Some(tab) = workspace.current_mut() => tab.move_divider(direction, body),
            NextPane if let Some(tab) = workspace.current_mut() => tab.focus_next(),
            Zoom if let Some(tab) = workspace.current_mut() => tab.is_zoomed = !tab.is_zoomed,
            Broadcast if let Some(tab) = workspace.current_mut() => tab.broadcasts = !tab.broadcasts,
            _ => {}
        }
    }
}

fn targets_with_shells(table: &Table, shared: &Shared) -> Vec<SandboxKey> {
    let rows = table.targets(&shared.inventory).filter(|row| row.sandbox.capabilities.shells.is_some());
    rows.map(|row| row.key.clone()).collect()
}
