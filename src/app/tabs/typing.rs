//! Traffic between the user and a pane's program.

use super::Workspace;
use crate::app::effect::Effect;
use crate::app::shared::{READ_ONLY, Shared};
use crate::model::{Key, plural};
use crate::session::{PaneId, Sessions};
use crate::terminal::Modes;
use crate::terminal::input::{encode_key, encode_paste};

impl Workspace {
    pub fn type_key(&mut self, pane: PaneId, key: Key, shared: &mut Shared) {
        let predicts = shared.settings.predicts;
        let send = |sessions: &mut Sessions, pane| {
            if predicts {
                sessions.send_predicted(pane, key)
            } else {
                sessions.send(pane, |modes| encode_key(key, modes))
            }
        };
        self.type_into(pane, send, shared);
    }

    pub fn type_paste(&mut self, pane: PaneId, text: &str, shared: &mut Shared) {
        self.type_into(pane, |sessions, pane| sessions.send(pane, |modes| encode_paste(text, modes)), shared);
    }

    /// Into `pane`, or into all panes of a tab that broadcasts. Each gets the input in its own encoding.
    fn type_into(&mut self, pane: PaneId, send: impl Fn(&mut Sessions, PaneId) -> bool, shared: &mut Shared) {
        if shared.is_read_only {
            return shared.show_info(READ_ONLY);
        }
        let panes = self.current().filter(|tab| tab.broadcasts).map_or(vec![pane], |tab| tab.layout.panes());
        let missed = panes
            .iter()
            .filter(|&&pane| !(self.claim(pane, shared) && send(&mut shared.sessions, pane)))
            .count();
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

    /// Returns whether the pane takes input.
    pub(super) fn send(
        &mut self,
        id: PaneId,
        encode: impl Fn(Modes) -> Vec<u8>,
        shared: &mut Shared,
    ) -> bool {
        self.claim(id, shared) && shared.sessions.send(id, encode)
    }

    /// Gives the pane this dashboard's size. Returns whether this dashboard may type into it.
    fn claim(&mut self, id: PaneId, shared: &mut Shared) -> bool {
        let Some(pane) = shared.sessions.pane_mut(id).filter(|_| !shared.is_read_only) else { return false };
        if pane.sized_by.replace(shared.client) != Some(shared.client) {
            self.fit_panes(shared);
        }
        true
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
