//! Traffic between the user and a pane's program.

use super::Workspace;
use crate::app::effect::Effect;
use crate::app::shared::{READ_ONLY, Shared};
use crate::model::plural;
use crate::session::PaneId;
use crate::terminal::Modes;
use crate::terminal::input::encode_paste;

impl Workspace {
    /// Into `pane`, or into all panes of a tab that broadcasts. Each gets the input in its own encoding.
    pub fn type_into(&mut self, pane: PaneId, encode: impl Fn(Modes) -> Vec<u8>, shared: &mut Shared) {
        if shared.is_read_only {
            return shared.show_info(READ_ONLY);
        }
        let panes = self.current().filter(|tab| tab.broadcasts).map_or(vec![pane], |tab| tab.layout.panes());
        let missed = panes.iter().filter(|&&pane| !self.send(pane, &encode, shared)).count();
        let dropped = || plural(missed, "pane that is not connected", "panes that are not connected");
        match (missed, panes.len()) {
            (0, _) => {}
            (_, 1) => shared.show_info("dropped what you typed: the shell is not connected"),
            _ => shared.show_info(format!("dropped what you typed for {}", dropped())),
        }
    }

    pub fn paste_into(&mut self, pane: PaneId, text: &str, shared: &mut Shared) {
        if !self.send(pane, |modes| encode_paste(text, modes), shared) {
            shared.show_info(format!("the shell is not connected, so this was not pasted: {text}"));
        }
    }

    /// Gives the pane this dashboard's size first. Returns whether it takes input.
    pub(super) fn send(
        &mut self,
        id: PaneId,
        encode: impl Fn(Modes) -> Vec<u8>,
        shared: &mut Shared,
    ) -> bool {
        let Some(pane) = shared.sessions.pane_mut(id).filter(|_| !shared.is_read_only) else { return false };
        if pane.sized_by.replace(shared.client) != Some(shared.client) {
            self.fit_panes(shared);
        }
        shared.sessions.send(id, encode)
    }

    pub fn ring(&self, pane: PaneId, shared: &mut Shared) {
        if self.is_in_current_tab(pane) && !shared.is_away {
            shared.effects.push(Effect::Bell);
        }
    }

    /// A pane that nobody is looking at may not write to the clipboard.
    pub fn copy_from(&self, pane: PaneId, text: &str, shared: &mut Shared) {
        if shared.settings.clipboard && self.is_in_current_tab(pane) && !shared.is_away {
            shared.copy(text.replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t'), ""));
        }
    }
}
