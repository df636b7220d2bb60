//! Which tab a dashboard is on, and which of its panes it is scrolling.

use std::collections::HashMap;

use super::Tab;
use super::mouse::Grab;
use super::scroll::Scroll;
use crate::app::shared::Shared;
use crate::session::{Pane, PaneId, Sessions, TabId};

/// Tabs count from one. Zero is the list.
#[derive(Default)]
pub struct Workspace {
    tabs: Vec<Tab>,
    /// Of the shared tabs, when they were last copied.
    revision: u64,
    current: usize,
    previous: usize,
    pub(super) scrolls: HashMap<PaneId, Scroll>,
    pub(super) grab: Option<Grab>,
    /// The focus and zoom that the sessions were last told of.
    shared_view: Option<(PaneId, bool)>,
}

impl Workspace {
    /// Catches up with the shared tabs, which this dashboard or another may have changed.
    pub fn follow_tabs(&mut self, sessions: &Sessions) {
        if std::mem::replace(&mut self.revision, sessions.tabs_revision()) == sessions.tabs_revision() {
            return;
        }
        let old = std::mem::take(&mut self.tabs);
        let earlier = |id: TabId| old.iter().find(|tab| tab.id == id);
        self.tabs = sessions.tabs().iter().map(|tab| Tab::following(tab, earlier(tab.id))).collect();
        // A tab that has closed gives way to the nearest before it.
        let renumber = |number: usize| {
            let index = |tab: &Tab| self.tabs.iter().position(|new| new.id == tab.id);
            old[..number].iter().rev().find_map(index).map_or(0, |index| index + 1)
        };
        self.current = renumber(self.current);
        self.previous = renumber(self.previous);
        self.scrolls.retain(|pane, _| sessions.pane(*pane).is_some());
    }

    pub fn go_to_last_viewed(&mut self, sessions: &Sessions) {
        let index = self.tabs.iter().position(|tab| Some(tab.id) == sessions.last_viewed());
        self.select(index.map_or(0, |index| index + 1));
        self.shared_view = self.view();
    }

    fn view(&self) -> Option<(PaneId, bool)> {
        self.current().map(|tab| (tab.focus, tab.is_zoomed))
    }

    /// Makes the next dashboard start where this one is.
    pub fn share_view(&mut self, shared: &mut Shared) {
        self.shared_view = self.view();
        if !shared.is_read_only {
            let (focus, is_zoomed) = self.shared_view.unzip();
            shared.sessions.remember_view(focus, is_zoomed.unwrap_or_default());
        }
    }

    pub fn share_changed_view(&mut self, shared: &mut Shared) {
        if self.shared_view != self.view() {
            self.share_view(shared);
        }
    }

    pub fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    pub fn current_number(&self) -> usize {
        self.current
    }

    pub fn current(&self) -> Option<&Tab> {
        self.tabs.get(self.current.checked_sub(1)?)
    }

    pub fn current_mut(&mut self) -> Option<&mut Tab> {
        self.tabs.get_mut(self.current.checked_sub(1)?)
    }

    pub fn focused<'a>(&self, shared: &'a Shared) -> Option<&'a Pane> {
        shared.sessions.pane(self.current()?.focus)
    }

    pub fn is_in_current_tab(&self, pane: PaneId) -> bool {
        self.current().is_some_and(|tab| tab.layout.panes().contains(&pane))
    }

    pub fn scroll(&self, pane: PaneId) -> Option<&Scroll> {
        self.scrolls.get(&pane)
    }

    pub fn start_scrolling(&mut self, pane: &Pane) -> &mut Scroll {
        let mut emulator = pane.screen.lock();
        self.scrolls.entry(pane.id).or_insert_with(|| Scroll::new(emulator.transcript(), emulator.size()))
    }

    pub fn focused_scroll(&self) -> Option<&Scroll> {
        self.scroll(self.current()?.focus)
    }

    pub fn focused_scroll_mut(&mut self) -> Option<&mut Scroll> {
        let focus = self.current()?.focus;
        self.scrolls.get_mut(&focus)
    }

    /// The focused pane's scroll mode, while a search is being typed in it.
    pub fn typing_search(&mut self) -> Option<&mut Scroll> {
        self.focused_scroll_mut().filter(|scroll| scroll.is_typing_search())
    }

    pub fn select(&mut self, number: usize) {
        if number != self.current && number <= self.tabs.len() {
            self.previous = std::mem::replace(&mut self.current, number);
        }
    }

    pub fn cycle(&mut self, by: isize) {
        self.select((self.current as isize + by).rem_euclid(self.tabs.len() as isize + 1) as usize);
    }

    pub fn go_back(&mut self) {
        self.select(self.previous);
    }

    pub fn tab_index_of(&self, pane: PaneId) -> Option<usize> {
        self.tabs.iter().position(|tab| tab.layout.panes().contains(&pane))
    }

    pub fn reveal(&mut self, pane: PaneId) {
        if let Some(index) = self.tab_index_of(pane) {
            self.tabs[index].focus_on(pane);
            self.select(index + 1);
        }
    }
}
