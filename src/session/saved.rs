//! The workspace as it is kept between runs: tabs, splits, names and session ids, but no output.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::{PaneId, Sessions};
use crate::config::TaskDefaults;
use crate::config::state_file::Format;
use crate::model::{SandboxKey, Size, clean};
use crate::terminal::link::{Down, Link};

/// The first release's `workspace*.json` is the same, without the fields that have a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedWorkspace {
    /// Set when it is written.
    pub saved_at: Timestamp,
    /// Zero is the list.
    current: usize,
    tabs: Vec<SavedTab>,
    #[serde(default)]
    last_pane: PaneId,
    #[serde(default)]
    imported: BTreeMap<String, Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_task: Option<TaskDefaults>,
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
    #[serde(default)]
    id: Option<PaneId>,
    /// A replay makes sense only at the size for which it was drawn.
    #[serde(default)]
    size: Size,
    /// Whether its link was dropped on purpose, so that only the user reconnects it.
    #[serde(default)]
    unwatched: bool,
    /// Whether its preset's program was launched in it.
    #[serde(default)]
    launched: bool,
}

impl Sessions {
    /// Leaves out panes that have no shell of ours to come back to.
    pub fn saved(&self) -> SavedWorkspace {
        let mut saved = SavedWorkspace {
            last_pane: self.last_pane,
            imported: self.imported.clone(),
            last_task: self.last_task.clone(),
            ..Default::default()
        };
        for tab in &self.tabs {
            let mut focus = 0;
            let mut count = 0;
            let layout = tab.layout.filter_map(&mut |&id| {
                let pane = self.pane(id).filter(|pane| pane.has_shell())?;
                if id == tab.focus {
                    focus = count;
                }
                count += 1;
                Some(Layout::Pane(SavedPane {
                    sandbox: pane.key.clone(),
                    name: pane.name.clone(),
                    session: pane.session.clone(),
                    detached_at: (pane.link != Link::Live).then_some(pane.detached_at),
                    id: Some(id),
                    size: pane.screen.lock().size(),
                    unwatched: pane.link == Link::Down(Down::Detached),
                    launched: pane.is_launched,
                }))
            });
            let Some(layout) = layout else { continue };
            saved.tabs.push(SavedTab { name: tab.name.clone(), layout, focus, zoomed: tab.is_zoomed });
            if self.last_viewed == Some(tab.id) {
                saved.current = saved.tabs.len();
            }
        }
        saved
    }

    /// Adds its tabs, apart from sessions that have a pane already. It connects nothing.
    pub fn restore(&mut self, saved: SavedWorkspace) {
        self.last_pane = self.last_pane.max(saved.last_pane);
        self.imported.extend(saved.imported);
        self.last_task = self.last_task.take().or(saved.last_task);
        let had_tabs = !self.tabs.is_empty();
        for (SavedTab { name, layout, focus, zoomed }, number) in saved.tabs.into_iter().zip(1..) {
            let layout =
                layout.filter_map(&mut |pane| self.restore_pane(pane, saved.saved_at).map(Layout::Pane));
            let Some(layout) = layout else { continue };
            let panes = layout.panes();
            let tab = self.add_tab(layout);
            tab.focus = panes.get(focus).copied().unwrap_or(tab.focus);
            tab.name = name.as_deref().map(clean);
            tab.is_zoomed = zoomed && panes.len() > 1;
            if number == saved.current && !had_tabs {
                self.last_viewed = Some(tab.id);
            }
        }
    }

    fn restore_pane(&mut self, saved: &SavedPane, saved_at: Timestamp) -> Option<PaneId> {
        if self.panes_of(&saved.sandbox).any(|pane| pane.session == saved.session) {
            return None;
        }
        let size = Size::new(saved.size.columns(), saved.size.rows());
        let pane = self.insert_pane(
            saved.id,
            saved.sandbox.clone(),
            clean(&saved.name),
            saved.session.clone(),
            size,
        );
        pane.has_been_live = true;
        pane.is_launched = saved.launched;
        pane.detached_at = saved.detached_at.unwrap_or(saved_at);
        if saved.unwatched {
            pane.link = Link::Down(Down::Detached);
        }
        Some(pane.id)
    }

    /// A file is imported once, and again only if an older sandbar has written it since.
    pub fn import(&mut self, file_name: String, saved: SavedWorkspace) {
        if self.imported.insert(file_name, saved.saved_at) != Some(saved.saved_at) {
            self.restore(saved);
            self.has_changed = true;
        }
    }
}
