//! Tabs, and opening and closing the panes in them.

use std::sync::Arc;

use super::attention::Watch;
use super::layout::Layout;
use super::{Effect, Level, Pane, PaneId, Sessions};
use crate::model::{NamedSandbox, SandboxKey, Size, State};
use crate::provider::SessionRequest;
use crate::terminal::Screen;
use crate::terminal::emulator::Emulator;
use crate::terminal::link::{Down, Link};

const MAX_PANES: usize = 256;
const MAX_TAB_NAME_CHARACTERS: usize = 64;

pub type TabId = u64;

pub struct Tab {
    pub id: TabId,
    /// The user's name for it, if they gave one.
    pub name: Option<String>,
    pub layout: Layout<PaneId>,
    /// Each dashboard has its own focus and zoom, and starts with these, which were used last.
    pub focus: PaneId,
    pub is_zoomed: bool,
}

impl Sessions {
    pub fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    pub fn tabs_revision(&self) -> u64 {
        self.tabs_revision
    }

    pub fn pane(&self, id: PaneId) -> Option<&Pane> {
        self.panes.get(&id)
    }

    pub fn pane_mut(&mut self, id: PaneId) -> Option<&mut Pane> {
        self.panes.get_mut(&id)
    }

    /// The oldest first.
    pub fn panes(&self) -> impl Iterator<Item = &Pane> {
        self.panes.values()
    }

    pub fn has_panes(&self) -> bool {
        !self.panes.is_empty()
    }

    pub fn panes_of(&self, key: &SandboxKey) -> impl Iterator<Item = &Pane> {
        self.panes().filter(move |pane| pane.key == *key)
    }

    /// The pane must be put in a tab next.
    pub fn new_pane(&mut self, sandbox: NamedSandbox, size: Size) -> Result<PaneId, String> {
        if self.panes.len() >= MAX_PANES {
            return Err(format!("at most {MAX_PANES} panes can be open"));
        }
        Ok(self.insert_pane(None, sandbox.key, sandbox.name, SessionRequest::new_id(), size).id)
    }

    /// It gets the `wanted` id if that is free.
    pub(super) fn insert_pane(
        &mut self,
        wanted: Option<PaneId>,
        key: SandboxKey,
        name: String,
        session: String,
        size: Size,
    ) -> &mut Pane {
        let id = wanted.filter(|id| !self.panes.contains_key(id)).unwrap_or(self.last_pane + 1);
        self.last_pane = self.last_pane.max(id);
        let pane = Pane {
            id,
            caution: self.inventory.get(&key).and_then(|row| row.sandbox.caution),
            key,
            name,
            session,
            screen: Arc::new(Screen::new(Emulator::new(size, self.history_limits))),
            link: Link::Down(Down::NotConnected),
            properties: Default::default(),
            has_been_live: false,
            is_launched: false,
            replacements: 0,
            detached_at: self.now,
            watch: Watch::new(self.now),
            sized_by: None,
            has_focus: false,
        };
        self.panes.entry(id).or_insert(pane)
    }

    pub fn add_tab(&mut self, layout: Layout<PaneId>) -> &mut Tab {
        self.note_tabs_changed();
        self.last_tab += 1;
        let tab = Tab { id: self.last_tab, name: None, focus: layout.panes()[0], layout, is_zoomed: false };
        self.tabs.push_mut(tab)
    }

    /// `layout` must hold the panes that the tab has, and perhaps a new one.
    pub fn set_layout(&mut self, id: TabId, layout: Layout<PaneId>) {
        if let Some(tab) = self.tabs.iter_mut().find(|tab| tab.id == id && tab.layout != layout) {
            tab.layout = layout;
            self.note_tabs_changed();
        }
    }

    /// Names the tab that holds the pane. An empty name lets it name itself again.
    pub fn rename_tab(&mut self, pane: PaneId, name: &str) {
        if let Some(index) = self.tab_index_of(pane) {
            let name: String = name.trim().chars().take(MAX_TAB_NAME_CHARACTERS).collect();
            self.tabs[index].name = Some(name).filter(|name| !name.is_empty());
            self.note_tabs_changed();
        }
    }

    pub fn tab_index_of(&self, pane: PaneId) -> Option<usize> {
        self.tabs.iter().position(|tab| tab.layout.panes().contains(&pane))
    }

    pub fn last_viewed(&self) -> Option<TabId> {
        self.last_viewed
    }

    /// Makes the next dashboard start on this pane, or with `None` on the list.
    pub fn remember_view(&mut self, focus: Option<PaneId>, is_zoomed: bool) {
        self.last_viewed = None;
        self.has_changed = true;
        if let Some((pane, index)) = focus.and_then(|pane| Some((pane, self.tab_index_of(pane)?))) {
            let tab = &mut self.tabs[index];
            tab.focus = pane;
            tab.is_zoomed = is_zoomed;
            self.last_viewed = Some(tab.id);
        }
    }

    /// Also ends its shell.
    pub fn close_pane(&mut self, id: PaneId) {
        match self.remove_pane(id) {
            Some(pane) if pane.has_shell() => {
                self.closed.insert(pane.session.clone());
                self.effects.push(Effect::EndShell(id, pane.key, pane.session));
            }
            _ => self.effects.push(Effect::Disconnect(id)),
        }
    }

    /// For a sandbox that has been deleted.
    pub fn close_panes_of(&mut self, key: &SandboxKey) {
        for pane in self.panes_of(key).map(|pane| pane.id).collect::<Vec<_>>() {
            self.remove_pane(pane);
            self.effects.push(Effect::Disconnect(pane));
        }
    }

    fn remove_pane(&mut self, pane: PaneId) -> Option<Pane> {
        self.take_out_of_tab(pane);
        self.activity_revision += 1;
        self.panes.remove(&pane)
    }

    /// A pane that stays must be put in another tab next.
    pub fn take_out_of_tab(&mut self, pane: PaneId) {
        let Some(index) = self.tab_index_of(pane) else { return };
        let tab = &mut self.tabs[index];
        match tab.layout.without(pane) {
            Some(layout) => {
                tab.focus = tab.layout.nearest_in(&layout, tab.focus);
                tab.is_zoomed = false;
                tab.layout = layout;
            }
            None => _ = self.tabs.remove(index),
        }
        self.note_tabs_changed();
    }

    fn note_tabs_changed(&mut self) {
        self.tabs_revision += 1;
        self.has_changed = true;
    }

    /// Gives a tab to each shell that runs on with nothing to show it.
    pub(super) fn adopt_orphans(&mut self, account: &str) {
        let mut orphans = Vec::new();
        let rows = self.inventory.rows().filter(|row| row.key.account == account);
        for row in rows.filter(|row| matches!(row.sandbox.state, State::Running | State::Paused)) {
            for shell in row.sandbox.held_shells.iter().flatten().filter(|shell| !shell.is_attached) {
                let is_known = self.closed.contains(&shell.session)
                    || self.panes().any(|pane| pane.session == shell.session);
                orphans.extend((!is_known).then(|| (row.clone(), shell.session.clone())));
            }
        }
        orphans.sort_by(|(a, _), (b, _)| a.words.cmp(&b.words));
        for (row, session) in orphans {
            let name = &row.sandbox.name;
            let pane = self.insert_pane(None, row.key.clone(), name.clone(), session, Size::default());
            pane.has_been_live = true;
            let id = pane.id;
            self.add_tab(Layout::Pane(id));
            self.notify(
                Level::Info,
                format!("a shell in {name} had no tab, and now has tab {}", self.tabs.len()),
            );
            if self.may_connect {
                self.connect(id, false);
            }
        }
    }
}
