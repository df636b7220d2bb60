//! Connecting panes, sending them input, and what their links report.

use super::layout::Layout;
use super::{Effect, Level, Opening, Pane, PaneId, SessionPlan, Sessions};
use crate::model::{Key, NamedSandbox, Size, State, cd_line};
use crate::provider::SessionRequest;
use crate::terminal::Modes;
use crate::terminal::emulator::Signals;
use crate::terminal::input::encode_key;
use crate::terminal::link::{Down, Link, Report};

/// Of a pane that no dashboard has shown yet.
const COLUMNS: u16 = 120;
const ROWS: u16 = 40;

impl Sessions {
    /// Opens a pane in a new tab, which nobody is taken to. `line` is typed in place of the preset's launch.
    /// If it launches the preset, `task` is its prompt.
    pub fn spawn(
        &mut self,
        sandbox: NamedSandbox,
        line: Option<String>,
        task: Option<String>,
    ) -> Result<PaneId, String> {
        let id = self.new_pane(sandbox, Size::new(COLUMNS, ROWS))?;
        self.add_tab(Layout::Pane(id));
        if let Some((pane, task)) = self.pane_mut(id).zip(task.as_ref()) {
            pane.watch.give_task(task, true);
        }
        let opening = line.map_or(Opening::Launch, |text| Opening::Line { text, is_launch: task.is_some() });
        self.connect_with(id, true, opening);
        Ok(id)
    }

    pub fn connect_new(&mut self, id: PaneId, folder: Option<&str>) {
        let line = folder.and_then(cd_line);
        self.connect_with(
            id,
            true,
            line.map_or(Opening::Launch, |text| Opening::Line { text, is_launch: false }),
        );
    }

    /// Only a connection that the user asked for may wake a sandbox.
    pub fn connect(&mut self, id: PaneId, may_wake: bool) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        // Whoever left the shell has finished with its agent.
        pane.is_launched &= !matches!(pane.link, Link::Down(Down::Exited(_)));
        if matches!(pane.link, Link::Down(Down::Exited(_) | Down::Killed(_))) {
            self.closed.insert(std::mem::replace(&mut pane.session, SessionRequest::new_id()));
            pane.has_been_live = false;
            pane.replacements += 1;
            pane.watch.start_afresh();
        }
        let opening = if pane.is_launched { Opening::Resume } else { Opening::Launch };
        self.connect_with(id, may_wake, opening);
    }

    pub(super) fn connect_with(&mut self, id: PaneId, may_wake: bool, opening: Opening) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        pane.link = Link::Connecting;
        let plan = SessionPlan {
            key: pane.key.clone(),
            session: pane.session.clone(),
            resumes: pane.has_been_live,
            awake_at: (!may_wake).then_some(pane.detached_at),
            screen: pane.screen.clone(),
            opening,
        };
        self.effects.push(Effect::Connect(id, plan));
        self.has_changed = true;
    }

    pub fn may_connect(&self) -> bool {
        self.may_connect
    }

    /// For a user who has come back, perhaps with new keys. It wakes nothing, and leaves detached panes alone.
    pub fn reconnect_all(&mut self) {
        self.may_connect = true;
        let is_due =
            |pane: &&Pane| pane.has_shell() && !pane.has_link() && pane.link != Link::Down(Down::Detached);
        for pane in self.panes().filter(is_due).map(|pane| pane.id).collect::<Vec<_>>() {
            self.connect(pane, false);
        }
    }

    /// Takes over new names, connects panes whose sandbox has begun to run, and asks after those that left the list.
    pub fn follow_sandboxes(&mut self) {
        let mut started = Vec::new();
        let mut unlisted = Vec::new();
        for pane in self.panes.values_mut() {
            let sandbox = self.inventory.get(&pane.key).map(|row| &row.sandbox);
            if let Some(sandbox) = sandbox {
                pane.name = sandbox.name.clone();
                pane.caution = sandbox.caution;
            }
            match (&mut pane.link, sandbox) {
                (Link::Down(Down::NotRunning(_)), Some(sandbox)) if sandbox.state == State::Running => {
                    started.push(pane.id)
                }
                (Link::Down(Down::NotRunning(state)), Some(sandbox)) => *state = sandbox.state.clone(),
                (Link::Down(Down::NotRunning(_)), None) if self.inventory.is_complete(&pane.key.account) => {
                    unlisted.push(pane.id)
                }
                _ => {}
            }
        }
        self.has_changed = true;
        for pane in unlisted {
            self.connect(pane, false);
        }
        for pane in started {
            if self.has_viewer_who_types() {
                self.connect(pane, true);
            } else if let Some(pane) = self.panes.get_mut(&pane) {
                pane.link = Link::Down(Down::NotConnected);
            }
        }
    }

    /// Returns whether the pane takes input.
    pub fn send(&mut self, id: PaneId, encode: impl Fn(Modes) -> Vec<u8>) -> bool {
        self.send_input(id, None, encode)
    }

    /// Like [`Self::send`], for a key whose echo may be drawn before it arrives.
    pub fn send_predicted(&mut self, id: PaneId, key: Key) -> bool {
        self.send_input(id, Some(key), |modes| encode_key(key, modes))
    }

    fn send_input(&mut self, id: PaneId, key: Option<Key>, encode: impl Fn(Modes) -> Vec<u8>) -> bool {
        let Some(pane) = self.panes.get_mut(&id).filter(|pane| pane.takes_input(&self.inventory)) else {
            return false;
        };
        let bytes = encode(pane.screen.lock().modes());
        if !bytes.is_empty() {
            // The question may be for a password.
            pane.screen.note_input(key.filter(|_| pane.link == Link::Live && !pane.watch.asks()));
            pane.watch.prompted_at = self.now;
            self.effects.push(Effect::Send(id, bytes));
        }
        true
    }

    /// Returns whether it had another size.
    pub fn resize(&mut self, id: PaneId, size: Size) -> bool {
        let Some(pane) = self.panes.get_mut(&id).filter(|pane| pane.screen.lock().size() != size) else {
            return false;
        };
        pane.screen.withdraw_prediction();
        pane.screen.lock().resize(size);
        pane.watch.prompted_at = self.now;
        self.effects.push(Effect::Resize(id, size));
        self.has_changed = true;
        true
    }

    pub(super) fn on_report(&mut self, id: PaneId, report: Report) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        let name = pane.name.clone();
        match report {
            Report::Output | Report::Echoed | Report::Unexamined => {}
            Report::Link(link) => self.set_link(id, link),
            Report::Properties(properties) => pane.properties = properties,
            Report::Started { is_launch } => {
                pane.is_launched |= is_launch;
                pane.watch.note_start(is_launch);
                self.has_changed = true;
            }
            Report::NewShell => {
                pane.replacements += 1;
                pane.watch.start_afresh();
                self.notify(Level::Info, format!("{name}: the old shell is gone, and this is a new one"))
            }
            Report::Gap => {
                self.notify(Level::Info, format!("{name}: reconnected; output from meanwhile may be missing"))
            }
            Report::Notice(text) => self.notify(Level::Warning, format!("{name}: {text}")),
            Report::Renamed(session) => {
                pane.session = session;
                self.has_changed = true;
            }
            Report::InputRefused => self
                .notify(Level::Error, format!("{name} is not reading its input, so more of it was dropped")),
            Report::Signals(Signals { bell, notice, clipboard, has_new_status }) => {
                pane.watch.note_call(notice, bell);
                if has_new_status {
                    self.examine_pane(id);
                }
                self.effects.extend(bell.then_some(Effect::Bell(id)));
                self.effects.extend(clipboard.map(|text| Effect::Clipboard(id, text)));
            }
        }
    }

    pub(super) fn set_link(&mut self, id: PaneId, link: Link) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        if pane.link == Link::Live {
            pane.detached_at = self.now;
        }
        let may_have_printed = pane.has_been_live;
        pane.has_been_live |= link == Link::Live;
        // The list may not know yet, and the pane's remedy depends on it.
        let is_list_behind = matches!(link, Link::Down(Down::NotRunning(_) | Down::Gone))
            && self.inventory.get(&pane.key).is_some_and(|row| row.sandbox.state == State::Running);
        pane.link = link;
        pane.watch.prompted_at = self.now;
        let account = pane.key.account.clone();
        self.has_changed = true;
        self.activity_revision += 1;
        // A replay may have changed its state.
        if may_have_printed {
            self.examine_pane(id);
        }
        if is_list_behind {
            self.refresh(&account);
        }
    }
}
