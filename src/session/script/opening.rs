//! Opening, reconnecting and closing panes.

use jiff::{SignedDuration, Timestamp};

use super::{Context, PaneInfo, Problem, Reply, Script, Step, Subject};
use crate::model::{NamedSandbox, SandboxKey};
use crate::session::{Pane, PaneId, PaneState, Sessions};
use crate::terminal::link::{Down, Link};

const CONNECT_TIMEOUT: SignedDuration = SignedDuration::from_secs(45);
/// A shell is taken to read its input once its first output has paused for this long.
const PAUSE: SignedDuration = SignedDuration::from_millis(150);
const LONGEST_START: SignedDuration = SignedDuration::from_secs(1);

pub struct Open {
    panes: Vec<PaneId>,
    /// A new pane that gets no shell is closed again.
    is_new: bool,
    has_line: bool,
    began: Timestamp,
    connected_at: Option<Timestamp>,
}

pub struct Close {
    pub subject: Subject,
    pub is_confirmed: bool,
}

pub struct Forget {
    pub sandbox: SandboxKey,
    pub is_marked: bool,
}

impl Open {
    pub fn spawn(
        sandbox: NamedSandbox,
        line: Option<String>,
        task: Option<String>,
        sessions: &mut Sessions,
    ) -> Result<Self, String> {
        let has_line = line.is_some();
        let id = sessions.spawn(sandbox, line, task)?;
        Ok(Self { panes: vec![id], is_new: true, has_line, began: sessions.now, connected_at: None })
    }

    pub fn reconnect(panes: Vec<PaneId>, sessions: &mut Sessions) -> Self {
        for &id in &panes {
            if sessions.pane(id).is_some_and(|pane| pane.link != Link::Live) {
                sessions.connect(id, true);
            }
        }
        Self { panes, is_new: false, has_line: false, began: sessions.now, connected_at: None }
    }

    fn ready_at(&self, pane: &Pane, connected_at: Timestamp) -> Timestamp {
        let watch = &pane.watch;
        let latest = connected_at + LONGEST_START;
        if pane.link != Link::Live || (watch.is_at_prompt() && !self.has_line && !watch.is_pending()) {
            connected_at
        } else if watch.output_at > self.began {
            latest.min(watch.output_at + PAUSE)
        } else {
            latest
        }
    }
}

impl Script for Open {
    fn poll(&mut self, Context { sessions, .. }: &mut Context<'_>) -> Result<Step, Problem> {
        let now = sessions.now;
        let give_up = self.began + CONNECT_TIMEOUT;
        let mut infos = Vec::new();
        for &id in &self.panes {
            let pane = sessions.pane(id).ok_or("the pane was closed".to_owned())?;
            if pane.has_link() && pane.link != Link::Live && now < give_up {
                return Ok(Step::Later(Some(give_up)));
            }
            // A short command may have ended already.
            if pane.link != Link::Live && !(self.has_line && pane.state() == PaneState::Exited) {
                let reason =
                    pane.banner(&sessions.inventory).map_or("it did not answer".into(), |it| it.reason);
                let mut problem = format!("cannot open a shell in {}: {reason}", pane.reference());
                if let Link::Down(Down::NotRunning(_)) = pane.link {
                    problem += &format!("; `sandbar start {}` gets it running", pane.reference());
                }
                if self.is_new {
                    sessions.close_pane(id);
                }
                return Err(problem.into());
            }
            let connected_at = *self.connected_at.get_or_insert(now);
            let ready_at = self.ready_at(pane, connected_at);
            if now < ready_at {
                return Ok(Step::Later(Some(ready_at)));
            }
            infos.push(PaneInfo::of(pane, sessions));
        }
        Ok(Step::Finish(Reply { panes: infos, ..Reply::default() }))
    }

    fn awaited(&self) -> Vec<PaneId> {
        self.panes.clone()
    }
}

impl Script for Close {
    fn poll(&mut self, Context { sessions, .. }: &mut Context<'_>) -> Result<Step, Problem> {
        if let Some(until) = self.subject.connecting_until(sessions).filter(|_| !self.is_confirmed) {
            return Ok(Step::Later(Some(until)));
        }
        let info = self.subject.info(sessions);
        if !self.is_confirmed && sessions.pane(self.subject.id).is_some_and(|pane| pane.watch.is_busy()) {
            let problem =
                format!("{} in {} is {}, and closing it ends that", info.id, info.reference, info.state);
            return Ok(Step::Finish(Reply {
                problem: Some(Problem::Unconfirmed(problem)),
                ..Reply::about(info)
            }));
        }
        sessions.close_pane(self.subject.id);
        Ok(Step::Finish(Reply::about(self.subject.info(sessions))))
    }
}

impl Script for Forget {
    fn poll(&mut self, Context { sessions, .. }: &mut Context<'_>) -> Result<Step, Problem> {
        // Whoever has a dashboard open may be reading the pane, and can close it.
        if sessions.viewer_count() > 0 {
            return Ok(Step::Finish(Reply::default()));
        }
        // First the scripts that wait for its panes get to see why they end.
        if !std::mem::replace(&mut self.is_marked, true) {
            for id in sessions.panes_of(&self.sandbox).map(|pane| pane.id).collect::<Vec<_>>() {
                sessions.set_link(id, Link::Down(Down::Gone));
            }
            return Ok(Step::Later(Some(sessions.now)));
        }
        sessions.close_panes_of(&self.sandbox);
        Ok(Step::Finish(Reply::default()))
    }
}
