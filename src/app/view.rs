//! What is on screen: the table, the tabs and the dialogs, and the actions that concern only those.

use std::collections::HashMap;
use std::rc::Rc;

use super::action::TabAction;
use super::dialogs::{Dialog, Dialogs, picker};
use super::regions::Regions;
use super::shared::{READ_ONLY, Shared, require};
use super::table::Table;
use super::tabs::Workspace;
use crate::config::Context;
use crate::model::{self, NamedSandbox, Unavailable};
use crate::ops::{Op, OpId, Outcome};
use crate::session::PaneId;
use crate::session::inventory::Row;
use crate::session::{Focus, Pane, Viewer};

#[derive(Default)]
pub struct View {
    pub table: Table,
    pub workspace: Workspace,
    pub dialogs: Dialogs,
    /// The pane that gets the keys although the list is shown. If it closes, they must not become shortcuts.
    pub answering: Option<PaneId>,
    /// That of a task which failed after its form was closed. The next form starts with it.
    pub(super) unsent_prompt: String,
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
    ) -> OpId {
        let callback: Callback<Outcome> =
            Box::new(|result, view, shared| then(result.and_then(Outcome::take), view, shared));
        let id = shared.start(op);
        self.callbacks.insert(id, callback);
        id
    }

    /// Where unprefixed keys go, unless they go to a dialog or a shell.
    pub fn context(&self) -> Option<Context> {
        match self.workspace.current() {
            None => self.answering.is_none().then_some(Context::Dashboard),
            Some(_) => self.workspace.focused_scroll().filter(|it| it.takes_keys).map(|_| Context::Scroll),
        }
    }

    /// Whether a late answer may open a dialog. If the user has moved on, it would take keys meant for something else.
    pub(super) fn is_idle_on_list(&self) -> bool {
        self.dialogs.is_empty() && self.context() == Some(Context::Dashboard) && !self.table.is_editing_filter
    }

    /// The focused pane, or that of the selected sandbox.
    pub fn current_pane<'a>(&self, shared: &'a Shared) -> Option<&'a Pane> {
        self.workspace.focused(shared).or_else(|| match self.answering {
            Some(pane) => shared.sessions.pane(pane),
            None => shared.sessions.most_urgent_pane(&self.table.selected()?.key),
        })
    }

    /// The pane whose screen is shown under the list.
    pub fn previewed<'a>(&self, shared: &'a Shared) -> Option<&'a Pane> {
        self.current_pane(shared).filter(|_| self.workspace.current().is_none() && !self.table.shows_details)
    }

    /// The pane that gets what is typed.
    pub fn keyboard_pane(&self) -> Option<PaneId> {
        self.workspace.current().map(|tab| tab.focus).or(self.answering)
    }

    pub fn focus(&self) -> Focus {
        let is_zoomed = self.workspace.current().is_some_and(|tab| tab.is_zoomed);
        Focus { pane: self.keyboard_pane(), is_zoomed, is_under_list: self.answering.is_some() }
    }

    /// Keys that were meant for a pane which has not come back are dropped, and become no shortcuts.
    pub(super) fn return_to(&mut self, focus: Focus, shared: &Shared) {
        self.workspace.select(0);
        let Some(id) = focus.pane else { return };
        if focus.is_under_list || shared.sessions.pane(id).is_none() {
            self.answering = Some(id);
            return;
        }
        self.workspace.reveal(id);
        if let Some(tab) = self.workspace.current_mut() {
            tab.is_zoomed = focus.is_zoomed && tab.is_split();
        }
    }

    /// That of the focused pane, or else the selected one.
    pub(super) fn current_row<'a>(&'a self, shared: &'a Shared) -> Option<&'a Rc<Row>> {
        self.workspace
            .focused(shared)
            .map_or(self.table.selected(), |pane| shared.sessions.inventory.get(&pane.key))
    }

    pub(super) fn targets(&self, shared: &Shared) -> Vec<Rc<Row>> {
        self.table.targets(&shared.sessions.inventory).cloned().collect()
    }

    /// What the sessions need to know of this dashboard.
    pub(super) fn viewer(&self, shared: &Shared) -> Viewer {
        let focused = self.keyboard_pane();
        Viewer {
            is_read_only: shared.is_read_only,
            shown: if shared.is_away { Vec::new() } else { self.shown_panes(shared) },
            looked_at: focused.filter(|_| shared.has_focus && !shared.is_away),
            is_covered: !self.dialogs.is_empty(),
        }
    }

    /// The panes whose output would change the screen.
    fn shown_panes(&self, shared: &Shared) -> Vec<PaneId> {
        match (self.dialogs.top(), self.workspace.current()) {
            (Some(Dialog::Overview(selected)), _) => {
                self.workspace.overview_tiles(*selected, shared.body()).iter().map(|it| it.0).collect()
            }
            (_, Some(tab)) => tab.visible_tiles(shared.body()).iter().map(|tile| tile.pane).collect(),
            (_, None) => self.previewed(shared).map(|pane| pane.id).into_iter().collect(),
        }
    }

    pub(super) fn check(&self, action: TabAction, shared: &Shared) -> Result<(), String> {
        use TabAction::*;
        let tab = self.workspace.current();
        match action {
            Shell if shared.is_read_only => require(self.current_pane(shared).is_some(), READ_ONLY),
            Tile if self.table.marks().len() < 2 => Err("mark two or more sandboxes first".into()),
            NewTab if tab.is_some() => Ok(()),
            Shell | Tile | NewTab => {
                self.table.check_targets(&shared.sessions.inventory, "open a shell in", |it| {
                    it.capabilities.shells.map(drop).ok_or(Unavailable::Unsupported)
                })
            }
            NextWaiter => require(
                shared.sessions.longest_waiter(tab.map(|tab| tab.focus)).is_some(),
                "nobody else is waiting",
            ),
            Answer if Regions::of(shared).panel.is_empty() => {
                Err("the window is too low to show the pane".into())
            }
            Answer => require(self.current_pane(shared).is_some(), "it has no pane to type into"),
            Explain => require(self.current_pane(shared).is_some(), "it has no pane, so it is not watched"),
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
        let current = self.current_pane(shared).map(|pane| pane.id);
        let body = shared.body();
        let Self { table, workspace, dialogs, answering, .. } = self;
        let focused = workspace.current().map(|tab| tab.focus);
        match action {
            Shell => {
                workspace.open_shells(targets_with_shells(table), shared);
                table.clear_marks();
            }
            Tile => {
                let opened = workspace.tile(targets_with_shells(table), shared);
                if opened.is_some() {
                    table.clear_marks();
                }
            }
            Answer => {
                *answering = current;
                table.shows_details = false;
            }
            NewTab => {
                let sandbox =
                    workspace.focused(shared).map(Pane::sandbox).or(table.selected().map(|row| row.named()));
                if let Some(sandbox) = sandbox {
                    workspace.open_tab(sandbox, shared);
                }
            }
            NextWaiter if let Some(pane) = shared.sessions.longest_waiter(focused) => workspace.reveal(pane),
            Explain if let Some(pane) = current => dialogs.push(Dialog::Explain(pane)),
            Overview if let Some(selected) = current.or(workspace.panes_in_tab_order().first().copied()) => {
                dialogs.push(Dialog::Overview(selected))
            }
            NextTab => workspace.cycle(1),
            PreviousTab => workspace.cycle(-1),
            LastTab => workspace.go_back(),
            PickTab => dialogs.push(Dialog::Pick(picker::of_tabs(workspace, shared))),
            RenameTab if let Some(tab) = workspace.current() => {
                dialogs.push(Dialog::Rename(tab.focus, tab.name.clone().unwrap_or_default().into()))
            }
            Split(direction) if let Some(sandbox) = workspace.focused(shared).map(Pane::sandbox) => {
                workspace.split(Some(direction), sandbox, shared)
            }
            SplitWith => dialogs.push(Dialog::Pick(picker::of_sandboxes(&shared.sessions.inventory))),
            ClosePane if let Some(pane) = workspace.focused(shared).filter(|pane| pane.watch.is_busy()) => {
                dialogs.push(Dialog::ConfirmClose(pane.id))
            }
            ClosePane if let Some(pane) = focused => shared.sessions.close_pane(pane),
            Scroll if let Some(pane) = workspace.focused(shared) => {
                workspace.start_scrolling(pane).takes_keys = true
            }
            PickUrl => match workspace.focused(shared).and_then(|pane| picker::of_urls(pane, workspace)) {
                Some(picker) => dialogs.push(Dialog::Pick(picker)),
                None => shared.show_info("there is no URL on screen"),
            },
            Focus(direction) if let Some(tab) = workspace.current_mut() => tab.focus_towards(direction, body),
            Resize(direction) if let Some(tab) = workspace.current_mut() => {
                tab.move_divider(direction, body);
                shared.sessions.set_layout(tab.id, tab.layout.clone());
            }
            NextPane if let Some(tab) = workspace.current_mut() => tab.focus_next(),
            Zoom if let Some(tab) = workspace.current_mut() => tab.is_zoomed = !tab.is_zoomed,
            Broadcast if let Some(tab) = workspace.current_mut() => tab.broadcasts = !tab.broadcasts,
            _ => {}
        }
    }
}

fn targets_with_shells(table: &Table) -> Vec<NamedSandbox> {
    let rows = table.targets_in_order().filter(|row| row.sandbox.capabilities.shells.is_some());
    rows.map(|row| row.named()).collect()
}
