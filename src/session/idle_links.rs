//! With no dashboard open, a link that keeps its sandbox awake, and billed, is held only while an agent works.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Effect, Pane, Sessions};
use crate::model::{SandboxKey, brief_duration};
use crate::terminal::link::{Down, Link};

/// Shortened to half of `detach_after`, if that is less.
const WARNING: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub struct IdleLinks {
    /// When the last dashboard closed, or a script last typed.
    pub unattended_since: Option<Timestamp>,
    /// One pane at work keeps the sandbox awake anyway, so its panes are held and dropped together.
    held: BTreeMap<SandboxKey, Hold>,
    /// When the next warning or drop is due.
    pub next: Option<Timestamp>,
}

#[derive(Default)]
struct Hold {
    /// `None` while an agent works.
    idle_since: Option<Timestamp>,
    /// The time that the user has been told of.
    announced: Option<Timestamp>,
}

fn keeps_awake(pane: &&Pane) -> bool {
    pane.has_link() && pane.properties.keeps_awake
}

fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

impl Sessions {
    pub(super) fn drop_idle_links(&mut self) {
        let IdleLinks { unattended_since, mut held, .. } = std::mem::take(&mut self.idle_links);
        if !self.viewers.is_empty() {
            return;
        }
        let now = self.now;
        let unattended_since = *self.idle_links.unattended_since.insert(unattended_since.unwrap_or(now));
        let limit = later(unattended_since, self.agents.detach_limit);
        let warning = WARNING.min(self.agents.detach_after / 2);
        let mut is_working = BTreeMap::new();
        for pane in self.panes().filter(keeps_awake) {
            *is_working.entry(pane.key.clone()).or_default() |=
                pane.watch.is_surely_working() || self.awaited.contains(&pane.id);
        }
        for (key, is_working) in is_working {
            let mut hold = held.remove(&key).unwrap_or_default();
            hold.idle_since = if is_working { None } else { hold.idle_since.or(Some(now)) };
            let drop_at =
                hold.idle_since.map_or(limit, |since| later(since, self.agents.detach_after).min(limit));
            let warn_at = later(drop_at, -warning);
            if now >= warn_at && hold.announced.replace(drop_at) != Some(drop_at) {
                self.warn_of_detaching(&key, drop_at.duration_since(now), drop_at == limit);
            }
            if now >= drop_at {
                self.detach(&key);
                continue;
            }
            let due = if now < warn_at { warn_at } else { drop_at };
            self.idle_links.next = Some(self.idle_links.next.map_or(due, |next| next.min(due)));
            self.idle_links.held.insert(key, hold);
        }
    }

    fn warn_of_detaching(&mut self, key: &SandboxKey, left: SignedDuration, is_at_limit: bool) {
        let Some(pane) = self.panes_of(key).find(keeps_awake) else { return };
        let cause = if is_at_limit {
            format!("has been kept awake for {}", brief_duration(self.agents.detach_limit))
        } else {
            "is not working".to_owned()
        };
        // A timer is always a little late, and a minute would then read as 59 seconds.
        let left = SignedDuration::from_secs(left.as_secs_f64().round().max(0.0) as i64);
        let mut message =
            format!("{} {cause}, and will be disconnected in {}", pane.name, brief_duration(left));
        if let Some(after) = pane.properties.loses_files_after {
            message += &format!("; {} after that it sleeps and loses its files", brief_duration(after));
        }
        self.effects.push(Effect::Alert(pane.alert("unwatched", message)));
    }

    fn detach(&mut self, key: &SandboxKey) {
        self.rescue_now(key);
        for pane in self.panes_of(key).filter(keeps_awake).map(|pane| pane.id).collect::<Vec<_>>() {
            self.set_link(pane, Link::Down(Down::Detached));
            self.effects.push(Effect::Disconnect(pane));
        }
    }
}
