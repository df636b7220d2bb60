//! The pane that a request is about: finding it, and telling when it is no longer the one that was meant.

use jiff::{SignedDuration, Timestamp};

use super::{PaneInfo, Problem, pane_name};
use crate::model::clean;
use crate::session::{Pane, PaneId, Sessions};
use crate::terminal::link::{Down, Link};

/// A server that has just started is still connecting its panes.
const CONNECT_TIMEOUT: SignedDuration = SignedDuration::from_secs(15);

pub struct Subject {
    pub id: PaneId,
    pub asked_at: Timestamp,
    replacements: u64,
    /// For when it has been closed.
    first_info: PaneInfo,
}

impl Subject {
    pub fn find(name: &str, sessions: &mut Sessions) -> Result<Self, Problem> {
        let id = sessions.find_pane(name)?;
        sessions.examine_pane(id);
        let pane = sessions.pane(id).ok_or_else(|| format!("there is no pane {}", pane_name(id)))?;
        Ok(Self::of(pane, sessions))
    }

    pub fn of(pane: &Pane, sessions: &Sessions) -> Self {
        let first_info = PaneInfo::of(pane, sessions);
        Self { id: pane.id, asked_at: sessions.now, replacements: pane.replacements, first_info }
    }

    pub fn name(&self) -> &str {
        &self.first_info.id
    }

    pub fn info(&self, sessions: &Sessions) -> PaneInfo {
        match sessions.pane(self.id) {
            Some(pane) => PaneInfo::of(pane, sessions),
            None => self.first_info.clone().closed(sessions.now),
        }
    }

    /// Until when to wait for its first connection, if that is under way.
    pub fn connecting_until(&self, sessions: &Sessions) -> Option<Timestamp> {
        let is_connecting = sessions.pane(self.id).is_some_and(|pane| pane.link == Link::Connecting);
        Some(self.asked_at + CONNECT_TIMEOUT).filter(|until| is_connecting && sessions.now < *until)
    }

    /// The error says why the shell that was meant is not running and connected.
    pub fn running<'a>(&self, sessions: &'a Sessions) -> Result<&'a Pane, String> {
        let pane = sessions.pane(self.id).ok_or("the pane was closed")?;
        if pane.replacements != self.replacements {
            return Err("its shell is gone, and a new one has replaced it".into());
        }
        if pane.is_running(&sessions.inventory) {
            return Ok(pane);
        }
        let Some(banner) = pane.banner(&sessions.inventory) else {
            return Err("it is still connecting".into());
        };
        let can_reconnect = matches!(
            pane.link,
            Link::Down(
                Down::Detached
                    | Down::NotConnected
                    | Down::MayBeAsleep
                    | Down::WouldDisturb
                    | Down::Failed(_)
            )
        );
        let remedy = can_reconnect.then(|| format!("; `sandbar reconnect {}` connects it", self.name()));
        Err(banner.reason + &remedy.unwrap_or_default())
    }
}

impl Pane {
    pub(super) fn is_in(&self, reference: &str) -> bool {
        let is_named = |name: &str| name == self.name || name == self.key.id;
        let reference = reference.trim();
        is_named(reference)
            || reference
                .split_once('/')
                .is_some_and(|(account, name)| account == self.key.account && is_named(name))
    }
}

impl Sessions {
    /// A REF stands for the pane that its preset launched, or else its only pane.
    pub(super) fn find_pane(&self, name: &str) -> Result<PaneId, String> {
        let shown = clean(name.trim());
        if let Some(digits) = name.trim().strip_prefix('%') {
            let id = digits.parse().ok().filter(|id| self.pane(*id).is_some());
            return id.ok_or_else(|| format!("there is no pane {shown}; `sandbar panes` lists them"));
        }
        let mut panes: Vec<_> = self.panes().filter(|pane| pane.is_in(name)).collect();
        // A deleted sandbox may have had the same name.
        if panes.iter().any(|pane| pane.link != Link::Down(Down::Gone)) {
            panes.retain(|pane| pane.link != Link::Down(Down::Gone));
        }
        let is_one_sandbox = panes.iter().all(|pane| pane.key == panes[0].key);
        match (&panes[..], panes.iter().rfind(|pane| pane.is_launched)) {
            ([], _) if shown.parse::<PaneId>().is_ok() => {
                Err(format!("`{shown}` has no pane; an id is written %{shown}"))
            }
            ([], _) => Err(format!("`{shown}` has no pane; `sandbar spawn {shown}` opens one")),
            ([only], _) => Ok(only.id),
            (_, Some(launched)) if is_one_sandbox => Ok(launched.id),
            _ => {
                let ids: Vec<_> =
                    panes.iter().map(|it| format!("{} ({})", pane_name(it.id), it.reference())).collect();
                Err(format!("`{shown}` has several panes; write one of: {}", ids.join(", ")))
            }
        }
    }
}
