//! The workspace as it is kept between runs: tabs, splits, names and session ids, but no output.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::workspace::{Tab, Workspace};
use crate::app::shared::Shared;
use crate::config::state_file::Format;
use crate::model::{SandboxKey, clean};
use crate::terminal::session::Link;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedWorkspace {
    /// Set when it is written.
    pub saved_at: Timestamp,
    /// Zero is the dashboard.
    current: usize,
    tabs: Vec<SavedTab>,
}

impl Format for SavedWorkspace {}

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

impl Workspace {
    /// Leaves out panes that have no shell of ours to come back to.
    pub fn saved(&self) -> SavedWorkspace {
        let mut saved = SavedWorkspace::default();
        for (index, tab) in self.tabs().iter().enumerate() {
            let mut focus = 0;
            let mut count = 0;
            let layout = tab.layout.filter_map(&mut |&id| {
                let pane = self.pane(id).filter(|pane| pane.has_shell())?;
                if id == tab.focus {
                    focus = count;
                }
                count += 1;
                let detached_at = (pane.link != Link::Live).then_some(pane.detached_at);
                let sandbox = pane.key.clone();
                let session = pane.session.clone();
                Some(Layout::Pane(SavedPane { sandbox, name: pane.name.clone(), session, detached_at }))
            });
            let Some(layout) = layout else { continue };
            saved.tabs.push(SavedTab { name: tab.name.clone(), layout, focus, zoomed: tab.is_zoomed });
            if index + 1 == self.current_number() {
                saved.current = saved.tabs.len();
            }
        }
        saved
    }

    pub fn restore(&mut self, saved: SavedWorkspace, shared: &mut Shared) {
        for SavedTab { name, layout, focus, zoomed } in saved.tabs {
            let layout = layout.filter_map(&mut |kept| {
                let sandbox = kept.sandbox.clone();
                let id = self.add_pane(sandbox, clean(&kept.name), None, kept.session.clone(), shared);
                let pane = self.pane_mut(id)?;
                pane.has_been_live = true;
                pane.detached_at = kept.detached_at.unwrap_or(saved.saved_at);
                self.connect(id, false, shared);
                Some(Layout::Pane(id))
            });
            let Some(mut tab) = layout.map(Tab::new) else { continue };
            tab.focus = tab.layout.panes().get(focus).copied().unwrap_or(tab.focus);
            tab.name = name.as_deref().map(clean);
            tab.is_zoomed = zoomed && tab.is_split();
            self.add_tab(tab);
        }
        self.select(saved.current);
    }
}
