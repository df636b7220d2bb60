//! Traffic between the user and a pane's session, and what to do when there can be none.

use super::workspace::{Pane, PaneId};
use super::{App, Effect};
use crate::model::{State, Verb, plural};
use crate::terminal::Modes;
use crate::terminal::emulator::Signals;
use crate::terminal::input::encode_focus;
use crate::terminal::session::{Down, Link, Report};

/// Why a pane takes no keys, and what Enter would do about it.
pub struct Outage {
    pub reason: String,
    pub remedy: Option<&'static str>,
}

impl App {
    pub fn outage(&self, pane: &Pane) -> Option<Outage> {
        let outage = |reason: String, remedy: Option<_>| {
            Some(Outage { reason, remedy: remedy.filter(|_| !self.is_read_only) })
        };
        if let Some(verb) = self.inventory.pending(&pane.key) {
            return outage(format!("the sandbox is {}", verb.ongoing()), None);
        }
        if let Some(state) = self.dormant_state(pane) {
            let remedy = self
                .waking_verb(pane)
                .map(|verb| if verb == Verb::Resume { "resume it" } else { "start it" });
            return outage(format!("the sandbox is {state}"), remedy);
        }
        match &pane.link {
            Link::Connecting | Link::Live => None,
            Link::Reconnecting(reason) => outage(format!("reconnecting: {reason}"), None),
            Link::Down(Down::Exited(Some(status))) => {
                outage(format!("the shell exited with {status}"), Some("new shell"))
            }
            Link::Down(Down::Exited(None)) => outage("the shell exited".into(), Some("new shell")),
            Link::Down(Down::Killed(reason)) => outage(reason.clone(), Some("new shell")),
            Link::Down(Down::TakenOver) => {
                outage("another sandbar took this shell over".into(), Some("take it back"))
            }
            Link::Down(Down::MayBeAsleep) => {
                outage("it may be asleep, and connecting would wake it".into(), Some("connect"))
            }
            Link::Down(Down::WouldDisturb) => {
                outage("reconnecting presses Enter in this shell".into(), Some("reconnect"))
            }
            Link::Down(Down::Failed(reason)) => outage(reason.clone(), Some("try again")),
            Link::Down(Down::Gone | Down::NotRunning(_)) => {
                outage("the sandbox no longer exists".into(), None)
            }
        }
    }

    /// A link can outlive a pause, so the list has a say too.
    fn dormant_state<'a>(&'a self, pane: &'a Pane) -> Option<&'a State> {
        match &pane.link {
            Link::Down(Down::NotRunning(state)) => Some(state),
            Link::Live => {
                let sandbox = &self.inventory.get(&pane.key)?.sandbox;
                (sandbox.state == State::Paused && !sandbox.capabilities.wakes_on_use)
                    .then_some(&sandbox.state)
            }
            _ => None,
        }
    }

    fn waking_verb(&self, pane: &Pane) -> Option<Verb> {
        let sandbox = &self.inventory.get(&pane.key)?.sandbox;
        Some(Verb::to_run(sandbox)).filter(|verb| verb.check(sandbox).is_ok())
    }

    /// Does what an outage offers for Enter, and returns whether it offered anything.
    pub(super) fn revive_focused_pane(&mut self) -> bool {
        let Some(pane) =
            self.workspace.focused().filter(|pane| self.outage(pane).is_some_and(|it| it.remedy.is_some()))
        else {
            return false;
        };
        let waking =
            self.dormant_state(pane).and(self.waking_verb(pane)).zip(self.inventory.get(&pane.key).cloned());
        match waking {
            Some((verb, row)) => self.propose_for(row, verb),
            None => self.connect(pane.id, true),
        }
        (self.needs_drawing, self.notice) = (true, None);
        true
    }

    /// Each pane gets the input in its own encoding.
    pub(super) fn type_into_tab(&mut self, encode: impl Fn(Modes) -> Vec<u8>) {
        if self.is_read_only {
            return self.tell(super::commands::READ_ONLY);
        }
        let Some(tab) = self.workspace.current() else { return };
        let panes = if tab.broadcasts { tab.layout.panes() } else { vec![tab.focus] };
        let missed = panes.iter().filter(|&&pane| !self.send(pane, &encode)).count();
        match (missed, panes.len()) {
            (0, _) => {}
            (_, 1) => self.tell("dropped what you typed: the shell is not connected"),
            _ => self.tell(format!(
                "dropped what you typed for {}",
                plural(missed, "pane that is not connected", "panes that are not connected")
            )),
        }
    }

    /// Returns whether the pane takes input.
    pub(super) fn send(&mut self, id: PaneId, encode: impl Fn(Modes) -> Vec<u8>) -> bool {
        // Until its first shell, there is no prompt that a key could answer unseen.
        let is_retrying = |pane: &Pane| matches!(pane.link, Link::Reconnecting(_)) && !pane.has_been_live;
        let takes_input =
            |pane: &&Pane| !self.is_read_only && (self.outage(pane).is_none() || is_retrying(pane));
        let Some(pane) = self.workspace.pane(id).filter(takes_input) else {
            return false;
        };
        let bytes = encode(pane.screen.lock().modes());
        if let Some(pane) = self.workspace.pane_mut(id).filter(|_| !bytes.is_empty()) {
            pane.watch.prompted_at = self.now;
            self.effects.push(Effect::Send { pane: id, bytes });
        }
        true
    }

    pub(super) fn report_focus(&mut self) {
        let focused =
            self.workspace.current().map(|tab| tab.focus).filter(|_| self.has_focus && self.dialog.is_none());
        let told = std::mem::replace(&mut self.told_of_focus, focused);
        if told != focused {
            told.map(|pane| self.send(pane, |modes| encode_focus(false, modes)));
            focused.map(|pane| self.send(pane, |modes| encode_focus(true, modes)));
        }
    }

    pub(super) fn on_session(&mut self, id: PaneId, report: Report) {
        let is_in_view = self.workspace.current().is_some_and(|tab| tab.layout.panes().contains(&id));
        let Some(pane) = self.workspace.pane_mut(id) else { return };
        let name = pane.name.clone();
        match report {
            Report::Output | Report::Answered | Report::Unexamined => {}
            Report::Link(link) => {
                if pane.link == Link::Live {
                    pane.detached_at = self.now;
                }
                pane.has_been_live |= link == Link::Live;
                // The list may not know yet, and the pane's remedy depends on it.
                let outdated =
                    matches!(link, Link::Down(Down::NotRunning(_) | Down::Gone)).then(|| pane.key.clone());
                (pane.link, pane.watch.prompted_at) = (link, self.now);
                let is_listed_running =
                    |key: &_| self.inventory.get(key).is_some_and(|row| row.sandbox.state == State::Running);
                outdated.filter(is_listed_running).into_iter().for_each(|key| self.refresh(&key.account));
            }
            Report::NewShell => self.tell(format!("{name}: the old shell is gone, and this is a new one")),
            Report::Gap => self.tell(format!("{name}: reconnected; output from meanwhile may be missing")),
            Report::Notice(text) => self.warn(format!("{name}: {text}")),
            Report::Renamed(session) => pane.session = session,
            Report::InputRefused => {
                self.complain(format!("{name} is not reading its input, so more of it was dropped"))
            }
            Report::Signals(Signals { bell, notice, clipboard }) => {
                pane.watch.call = notice.or(pane.watch.call.take()).or(bell.then(String::new));
                self.effects.extend((bell && is_in_view).then_some(Effect::Bell));
                // A pane that nobody is looking at has no business with the clipboard.
                if let Some(text) = clipboard.filter(|_| self.settings.clipboard && is_in_view) {
                    self.copy(text.replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t'), ""));
                }
            }
        }
    }
}
