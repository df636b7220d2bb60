//! The workspace as it is kept between runs: tabs, splits, names and session ids, but no output.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::App;
use super::layout::Layout;
use super::workspace::Tab;
use crate::config::state_file::Format;
use crate::model::{SandboxKey, clean};
use crate::terminal::session::{Down, Link};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedWorkspace {
    /// Set when it is written.
    pub saved_at: Timestamp,
    /// Zero is the dashboard.
    current: usize,
    tabs: Vec<SavedTab>,
}

impl Format for SavedWorkspace {
    const VERSION: u32 = 1;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedTab {
    name: Option<String>,
    layout: Layout<SavedPane>,
    /// The place of the focused pane, in reading order.
    focus: usize,
    zoomed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedPane {
    sandbox: SandboxKey,
    name: String,
    session: String,
    /// Absent if its link was live when the workspace was saved.
    detached_at: Option<Timestamp>,
}

impl App {
    /// Leaves out panes that have no shell of ours to come back to.
    pub fn saved(&self) -> SavedWorkspace {
        let mut saved = SavedWorkspace::default();
        for (index, tab) in self.workspace.tabs().iter().enumerate() {
            let (mut focus, mut count) = (0, 0);
            let layout = tab.layout.filter_map(&mut |&id| {
                let pane = self.workspace.pane(id)?;
                if matches!(
                    pane.link,
                    Link::Down(Down::Exited(_) | Down::Killed(_) | Down::Gone | Down::TakenOver)
                ) {
                    return None;
                }
                (focus, count) = (if id == tab.focus { count } else { focus }, count + 1);
                let detached_at = (pane.link != Link::Live).then_some(pane.detached_at);
                Some(Layout::Pane(SavedPane {
                    sandbox: pane.key.clone(),
                    name: pane.name.clone(),
                    session: pane.session.clone(),
                    detached_at,
                }))
            });
            let Some(layout) = layout else { continue };
            saved.tabs.push(SavedTab { name: tab.name.clone(), layout, focus, zoomed: tab.is_zoomed });
            if index + 1 == self.workspace.current_number() {
                saved.current = saved.tabs.len();
            }
        }
        saved
    }

    pub(super) fn restore(&mut self, saved: SavedWorkspace) {
        for SavedTab { name, layout, focus, zoomed } in saved.tabs {
            let layout = layout.filter_map(&mut |kept| {
                let id = self.add_pane(kept.sandbox.clone(), clean(&kept.name), None, kept.session.clone());
                let pane = self.workspace.pane_mut(id)?;
                (pane.has_been_live, pane.detached_at) = (true, kept.detached_at.unwrap_or(saved.saved_at));
                self.connect(id, false);
                Some(Layout::Pane(id))
            });
            let Some(mut tab) = layout.map(Tab::new) else { continue };
            tab.focus = tab.layout.panes().get(focus).copied().unwrap_or(tab.focus);
            (tab.name, tab.is_zoomed) = (name.as_deref().map(clean), zoomed && tab.is_split());
            self.workspace.add_tab(tab);
        }
        self.workspace.select(saved.current);
    }
}
