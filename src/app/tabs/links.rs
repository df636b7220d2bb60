//! Traffic between the user and a pane's session, and what to do when there can be none.

use super::workspace::{Pane, Workspace};
use crate::app::effect::{Effect, PaneId};
use crate::app::shared::{READ_ONLY, Shared};
use crate::model::{State, Verb, plural};
use crate::terminal::Modes;
use crate::terminal::emulator::Signals;
use crate::terminal::input::{encode_focus, encode_paste};
use crate::terminal::session::{Down, Link, Report};

/// Why a pane takes no keys, and what Enter would do about it.
pub struct Banner {
    pub reason: String,
    pub remedy: Option<&'static str>,
}

impl Pane {
    pub fn banner(&self, shared: &Shared) -> Option<Banner> {
        let (reason, remedy) = match &self.link {
            _ if let Some(verb) = shared.inventory.pending(&self.key) => {
                (format!("the sandbox is {}", verb.ongoing()), None)
            }
            _ if let Some(state) = self.dormant_state(shared) => {
                let words = |verb: Verb| if verb == Verb::Resume { "resume it" } else { "start it" };
                (format!("the sandbox is {state}"), self.waking_verb(shared).map(words))
            }
            Link::Connecting | Link::Live => return None,
            Link::Reconnecting(reason) => (format!("reconnecting: {reason}"), None),
            Link::Down(down) => match down {
                Down::Exited(Some(status)) => (format!("the shell exited with {status}"), Some("new shell")),
                Down::Exited(None) => ("the shell exited".into(), Some("new shell")),
                Down::Killed(reason) => (reason.clone(), Some("new shell")),
                Down::TakenOver => ("another sandbar took this shell over".into(), Some("take it back")),
                Down::MayBeAsleep => {
                    ("it may be asleep, and connecting would wake it".into(), Some("connect"))
                }
                Down::WouldDisturb => ("reconnecting presses Enter in this shell".into(), Some("reconnect")),
                Down::Failed(reason) => (reason.clone(), Some("try again")),
                Down::Gone | Down::NotRunning(_) => ("the sandbox no longer exists".into(), None),
            },
        };
        Some(Banner { reason, remedy: remedy.filter(|_| !shared.is_read_only) })
    }

    /// A link can outlive a pause, so the listed state counts too.
    fn dormant_state<'a>(&'a self, shared: &'a Shared) -> Option<&'a State> {
        match &self.link {
            Link::Down(Down::NotRunning(state)) => Some(state),
            Link::Live => {
                let sandbox = &shared.inventory.get(&self.key)?.sandbox;
                let is_dormant = sandbox.state == State::Paused && !sandbox.capabilities.wakes_on_use;
                is_dormant.then_some(&sandbox.state)
            }
            _ => None,
        }
    }

    fn waking_verb(&self, shared: &Shared) -> Option<Verb> {
        let sandbox = &shared.inventory.get(&self.key)?.sandbox;
        Some(Verb::to_run(sandbox)).filter(|verb| verb.check(sandbox).is_ok())
    }

    /// The verb that its sandbox needs before the pane can connect, if any.
    pub fn needed_verb(&self, shared: &Shared) -> Option<Verb> {
        self.dormant_state(shared).and(self.waking_verb(shared))
    }

    fn takes_input(&self, shared: &Shared) -> bool {
        // Until its first shell, there is no prompt that a key could answer unseen.
        let is_retrying = matches!(self.link, Link::Reconnecting(_)) && !self.has_been_live;
        !shared.is_read_only && (self.banner(shared).is_none() || is_retrying)
    }
}

impl Workspace {
    /// Each pane gets the input in its own encoding.
    pub fn type_into_tab(&mut self, encode: impl Fn(Modes) -> Vec<u8>, shared: &mut Shared) {
        if shared.is_read_only {
            return shared.show_info(READ_ONLY);
        }
        let Some(tab) = self.current() else { return };
        let panes = if tab.broadcasts { tab.layout.panes() } else { vec![tab.focus] };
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

    /// Returns whether the pane takes input.
    pub fn send(&mut self, id: PaneId, encode: impl Fn(Modes) -> Vec<u8>, shared: &mut Shared) -> bool {
        let Some(pane) = self.pane_mut(id).filter(|pane| pane.takes_input(shared)) else { return false };
        let bytes = encode(pane.screen.lock().modes());
        if !bytes.is_empty() {
            pane.watch.prompted_at = shared.now;
            shared.effects.push(Effect::Send(id, bytes));
        }
        true
    }

    /// `is_covered` while a dialog has the keys.
    pub fn report_focus(&mut self, is_covered: bool, shared: &mut Shared) {
        let focused = self.current().map(|tab| tab.focus).filter(|_| shared.has_focus && !is_covered);
        let told = std::mem::replace(&mut self.reported_focus, focused);
        for (pane, has_focus) in [(told, false), (focused, true)] {
            if let Some(pane) = pane.filter(|_| told != focused) {
                self.send(pane, |modes| encode_focus(has_focus, modes), shared);
            }
        }
    }

    pub fn on_session(&mut self, id: PaneId, report: Report, shared: &mut Shared) {
        let is_in_view = self.current().is_some_and(|tab| tab.layout.panes().contains(&id));
        let Some(pane) = self.pane_mut(id) else { return };
        let name = pane.name.clone();
        match report {
            Report::Output | Report::Echoed | Report::Unexamined => {}
            Report::Link(link) => {
                if pane.link == Link::Live {
                    pane.detached_at = shared.now;
                }
                pane.has_been_live |= link == Link::Live;
                // The list may not know yet, and the pane's remedy depends on it.
                if matches!(link, Link::Down(Down::NotRunning(_) | Down::Gone))
                    && shared.inventory.get(&pane.key).is_some_and(|row| row.sandbox.state == State::Running)
                {
                    shared.refresh(&pane.key.account);
                }
                pane.link = link;
                pane.watch.prompted_at = shared.now;
            }
            Report::NewShell => {
                shared.show_info(format!("{name}: the old shell is gone, and this is a new one"))
            }
            Report::Gap => {
                shared.show_info(format!("{name}: reconnected; output from meanwhile may be missing"))
            }
            Report::Notice(text) => shared.show_warning(format!("{name}: {text}")),
            Report::Renamed(session) => pane.session = session,
            Report::InputRefused => {
                shared.show_error(format!("{name} is not reading its input, so more of it was dropped"))
            }
            Report::Signals(Signals { bell, notice, clipboard }) => {
                pane.watch.call = notice.or(pane.watch.call.take()).or(bell.then(String::new));
                shared.effects.extend((bell && is_in_view).then_some(Effect::Bell));
                // A pane that nobody is looking at may not write to the clipboard.
                if let Some(text) = clipboard.filter(|_| shared.settings.clipboard && is_in_view) {
                    shared.copy(text.replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t'), ""));
                }
            }
        }
    }
}
