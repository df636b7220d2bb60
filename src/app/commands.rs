//! Whether an action is possible now, and doing it.

use super::action::{self, Action, Direction};
use super::dialog::Dialog;
use super::form::Form;
use super::picker::{Choice, Item, Picker};
use super::{App, Effect};
use crate::config::Context;
use crate::model::{Unavailable, plural};

pub const READ_ONLY: &str = "this dashboard is read-only";

impl App {
    /// Where unprefixed keys go, unless they go to a shell.
    pub fn context(&self) -> Option<Context> {
        match self.workspace.focused() {
            None => Some(Context::Dashboard),
            Some(pane) => pane.scroll.as_ref().map(|_| Context::Scroll),
        }
    }

    /// The error says why not, for the user.
    pub fn check(&self, action: Action) -> Result<(), String> {
        let require =
            |condition: bool, otherwise: &str| if condition { Ok(()) } else { Err(otherwise.to_owned()) };
        let (tab, pane) = (self.workspace.current(), self.workspace.focused());
        let scroll = pane.and_then(|pane| pane.scroll.as_ref());
        match action {
            _ if self.is_read_only && action.changes_things() => Err(READ_ONLY.into()),
            Action::Shell if self.is_read_only => require(self.pane_in_question().is_some(), READ_ONLY),
            Action::NextWaiter => require(self.longest_waiter().is_some(), "nobody else is waiting"),
            Action::Explain => {
                require(self.pane_in_question().is_some(), "it has no pane, so it is not watched")
            }
            Action::ExtendExpiring => {
                let sandbox = &self.endangered().ok_or("the list is empty")?.sandbox;
                sandbox.check_extend().map_err(|reason| format!("cannot extend {}: {reason}", sandbox.name))
            }
            Action::Snapshots => require(
                self.table.selected().is_some_and(|row| row.sandbox.capabilities.snapshots.is_some()),
                "it has no snapshots",
            ),
            Action::Shell | Action::Tile => {
                require(
                    action == Action::Shell || self.table.marks().len() > 1,
                    "mark two or more sandboxes first",
                )?;
                self.check_targets("open a shell in", |it| {
                    it.capabilities.shells.map(drop).ok_or(Unavailable::Unsupported)
                })
            }
            Action::Apply(verb) => {
                self.check_targets(&verb.to_string(), |it| verb.fitted_to(it).check(it).map(drop))
            }
            Action::Extend => self.check_targets("extend", |sandbox| sandbox.check_extend()),
            Action::Inspect(inspection) => self.check_inspection(inspection),
            Action::Work(chore) => self.check_chore(chore),
            Action::Mark | Action::MarkAll | Action::Sort | Action::ReverseSort => {
                require(self.table.selected().is_some(), "the list is empty")
            }
            Action::Filter => require(!self.inventory.is_empty(), "the list is empty"),
            Action::Clear => require(scroll.is_some() || self.table.has_anything_to_clear(), ""),
            Action::NextTab | Action::PreviousTab | Action::LastTab | Action::PickTab | Action::Overview => {
                require(!self.workspace.tabs().is_empty(), "no tab is open")
            }
            Action::NewTab if tab.is_none() => self.check(Action::Shell),
            Action::Split(_)
            | Action::SplitWith
            | Action::RenameTab
            | Action::ClosePane
            | Action::Scroll
            | Action::PickUrl => require(tab.is_some(), "that works in a tab"),
            Action::Focus(_) | Action::NextPane | Action::Resize(_) | Action::Zoom | Action::Broadcast => {
                require(tab.is_some_and(|tab| tab.is_split()), "that works in a split tab")
            }
            Action::NextMatch | Action::PreviousMatch => {
                require(scroll.is_some_and(|it| it.search.is_some()), "search first")
            }
            _ => Ok(()),
        }
    }

    /// The keys and words of the actions that are possible now.
    pub fn hints(&self, context: Context) -> Vec<(String, &'static str)> {
        let possible = action::hinted(context).iter().filter(|(action, _)| self.check(*action).is_ok());
        possible
            .filter_map(|(action, word)| {
                Some((action.keys(&self.keymap, context).first()?.to_string(), *word))
            })
            .collect()
    }

    pub(super) fn perform(&mut self, action: Action) {
        self.needs_drawing = true;
        let insists = std::mem::take(&mut self.insists_on_quitting);
        if let Err(reason) = self.check(action) {
            return if reason.is_empty() { self.notice = None } else { self.tell(reason) };
        }
        match action {
            Action::Palette => self.open_palette(),
            Action::Help => self.dialog = Some(Dialog::Help { scrolled: 0 }),
            Action::Quit => self.quit(insists),
            Action::Move(_) | Action::Clear if self.context() == Some(Context::Scroll) => {
                self.perform_in_scroll(action)
            }
            Action::Move(motion) => self.table.move_selection(motion, self.table_height()),
            Action::Clear => self.table.clear(),

            Action::Shell => self.open_shells(),
            Action::Tile => self.tile_marked(),
            Action::New => {
                let account = self.table.selected().map(|row| row.key.account.as_str());
                self.dialog =
                    Some(Dialog::Create(Form::new(self.inventory.feeds(), account, &self.presets).into()));
            }
            Action::Apply(verb) => self.propose(verb),
            Action::Extend => self.extend_targets(),
            Action::Inspect(inspection) => self.inspect(inspection),
            Action::Work(chore) => self.do_chore(chore),
            Action::Filter => self.table.is_editing_filter = true,
            Action::Mark => self.table.toggle_mark(),
            Action::MarkAll => self.table.toggle_all_marks(),
            Action::Sort => self.table.sort_by(self.table.sort.column.next()),
            Action::ReverseSort => self.table.sort_by(self.table.sort.column),
            Action::Refresh => self.refresh_all(),
            Action::Snapshots => self.ask_for_snapshots(),
            Action::AddAccount => self.dialog = Some(Dialog::Account(Box::default())),

            Action::NextWaiter => {
                self.longest_waiter().into_iter().for_each(|pane| self.workspace.reveal(pane))
            }
            Action::Overview => self.open_overview(),
            Action::Explain => self.dialog = self.pane_in_question().map(|pane| Dialog::Explain(pane.id)),
            Action::ExtendExpiring => self.extend_endangered(),

            Action::NextTab => self.workspace.cycle(1),
            Action::PreviousTab => self.workspace.cycle(-1),
            Action::LastTab => self.workspace.go_back(),
            Action::PickTab => self.open_tab_picker(),
            Action::NewTab => self.open_another_shell(),
            Action::RenameTab => self.ask_for_tab_name(),
            Action::Split(direction) => self.split(Some(direction), None),
            Action::SplitWith => self.open_sandbox_picker(),
            Action::Focus(_) | Action::NextPane | Action::Resize(_) | Action::Zoom | Action::Broadcast => {
                self.arrange(action)
            }
            Action::ClosePane => self.close_focused_pane(),
            Action::Scroll => self.start_scrolling(),
            Action::PickUrl => self.open_url_picker(),

            Action::Search(_)
            | Action::NextMatch
            | Action::PreviousMatch
            | Action::Select
            | Action::SelectLines
            | Action::Copy
            | Action::Leave => {
                self.perform_in_scroll(action);
            }
        }
    }

    fn arrange(&mut self, action: Action) {
        let body = self.body();
        let Some(tab) = self.workspace.current_mut() else { return };
        match action {
            Action::Focus(direction) => tab.focus_towards(direction, body),
            Action::NextPane => tab.focus_next(),
            Action::Resize(direction) => {
                let cells = match direction {
                    Direction::Left => -2,
                    Direction::Right => 2,
                    Direction::Up => -1,
                    Direction::Down => 1,
                };
                tab.is_zoomed = false;
                tab.layout.move_divider(body, tab.focus, direction.into(), None, &|at| {
                    at.saturating_add_signed(cells)
                });
            }
            Action::Zoom => tab.is_zoomed ^= true,
            _ => tab.broadcasts ^= true,
        }
    }

    /// A request that has not left yet would be lost, so the user gets to say that twice.
    fn quit(&mut self, insists: bool) {
        let under_way = self.inventory.pending_count()
            + self.creations.len()
            + self.snapshot_orders
            + self.work.under_way();
        if under_way == 0 || insists {
            return self.effects.push(Effect::Quit);
        }
        self.insists_on_quitting = true;
        self.complain(format!(
            "{} still under way; quit again to leave now",
            plural(under_way, "change is", "changes are")
        ));
    }

    fn open_palette(&mut self) {
        let mut items: Vec<Item> = Vec::new();
        for context in self.context().into_iter().chain([Context::Prefixed]) {
            for entry in action::entries(&self.keymap, context) {
                let is_listed = items.iter().any(|item| item.choice == Choice::Action(entry.action));
                if !is_listed
                    && !matches!(entry.action, Action::Move(_) | Action::Palette)
                    && self.check(entry.action).is_ok()
                {
                    let detail = entry.action.shortcut(&self.keymap, context).unwrap_or_default();
                    items.push(
                        Item::new(entry.description, detail, Choice::Action(entry.action))
                            .also_known_as(entry.name),
                    );
                }
            }
        }
        self.dialog = Some(Dialog::Pick(Picker::new("Commands", items)));
    }
}
