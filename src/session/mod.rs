//! What all dashboards share, and what goes on without one: panes, tabs, the known sandboxes, rules and deadlines.
//!
//! No I/O happens here and no clock is read. What has to be done is queued as [`Effect`]s.

pub mod attention;
mod effect;
pub mod expiry;
mod idle_links;
pub mod inventory;
pub mod layout;
mod links;
mod notices;
mod pane;
mod refusals;
pub mod saved;
pub mod script;
mod tabs;
mod viewers;
mod work;

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

pub use self::effect::{Alert, Effect, Opening, SessionPlan};
use self::expiry::Expiry;
use self::idle_links::IdleLinks;
use self::inventory::Inventory;
pub use self::notices::{Level, Notice};
pub use self::pane::{Banner, Pane, PaneId, PaneState};
pub use self::tabs::{Tab, TabId};
pub use self::viewers::{ClientId, Focus, Viewer};
use self::work::Copies;
use crate::config::{Agents, Config, TaskDefaults};
use crate::fleet::{Listing, Ticket};
use crate::ops::{OpId, Update};
use crate::terminal::HistoryLimits;
use crate::terminal::link::Report;

pub enum Event {
    Tick,
    /// Some panes have printed, or some time has passed since.
    Examine,
    /// News of the account with this name.
    Listed(String, Ticket, Listing),
    Op(OpId, Update),
    Session(PaneId, Report),
}

#[derive(Default)]
pub struct Sessions {
    pub now: Timestamp,
    pub inventory: Inventory,
    pub agents: Agents,
    pub expiry: Expiry,
    pub copies: Copies,
    /// Where a dashboard last started a task.
    pub last_task: Option<TaskDefaults>,
    history_limits: HistoryLimits,
    panes: BTreeMap<PaneId, Pane>,
    tabs: Vec<Tab>,
    /// Counts the changes to the tabs' order, names and layouts.
    tabs_revision: u64,
    activity_revision: u64,
    /// The tab that a new dashboard starts on. `None` is the list.
    last_viewed: Option<TabId>,
    viewers: BTreeMap<ClientId, Viewer>,
    /// Not until somebody who may type has asked, so that a read-only dashboard connects to nothing.
    may_connect: bool,
    /// The sessions of closed panes. A list may still show one that is being ended.
    closed: HashSet<String>,
    /// The first release's workspace files, each with the time in the version that was imported.
    imported: BTreeMap<String, Timestamp>,
    idle_links: IdleLinks,
    /// The panes that scripts are typing into or waiting for.
    awaited: Vec<PaneId>,
    /// What was said while no dashboard was open.
    missed: Vec<Notice>,
    last_pane: PaneId,
    last_tab: TabId,
    last_op: OpId,
    effects: Vec<Effect>,
    /// The inventory's revision when it was last looked through.
    seen_revision: u64,
    pub refusals: refusals::Refusals,
    has_changed: bool,
}

impl Sessions {
    pub fn configure(&mut self, config: &Config) {
        self.refusals.configure(&config.keymap);
        let terminal = config.terminal;
        self.history_limits =
            HistoryLimits { lines: terminal.scrollback_lines, bytes: terminal.scrollback_bytes };
        for pane in self.panes.values() {
            pane.screen.lock().set_history_limits(self.history_limits);
        }
        let old = std::mem::replace(&mut self.agents, config.agents.clone());
        if old.rules != self.agents.rules {
            self.match_rules_again();
        }
    }

    pub fn update(&mut self, event: Event, now: Timestamp) {
        self.now = now;
        match event {
            Event::Tick => {}
            Event::Examine => self.examine_panes(),
            Event::Listed(account, ticket, listing) => {
                let has_ended = matches!(listing, Listing::Ended(Ok(_)));
                self.has_changed = true;
                if self.inventory.on_listed(&account, ticket, listing) && has_ended {
                    self.follow_sandboxes();
                    self.adopt_orphans(&account);
                    self.follow_deadlines(&account);
                }
            }
            Event::Op(op, Update::Done(result)) => {
                self.on_rescued(op, result.as_ref().err());
                self.on_extended(op, result);
            }
            Event::Op(..) => {}
            Event::Session(pane, report) => self.on_report(pane, report),
        }
        let has_list_changed = self.seen_revision != self.inventory.revision();
        if has_list_changed {
            self.seen_revision = self.inventory.revision();
            self.inventory.update_totals();
            self.tell_refusals();
            self.has_changed = true;
        }
        self.update_activity();
        self.watch_deadlines(has_list_changed);
        self.drop_idle_links();
        self.rescue_work();
        self.report_focus();
    }

    /// Whether anything has changed that a dashboard shows, or that is saved.
    pub fn has_changed(&self) -> bool {
        self.has_changed || self.seen_revision != self.inventory.revision()
    }

    /// Draws the consequences of what has changed, which then counts as known.
    pub fn settle(&mut self, now: Timestamp) {
        self.update(Event::Tick, now);
        self.has_changed = false;
    }

    pub fn has_effects(&self) -> bool {
        !self.effects.is_empty()
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// When the mere passing of time next changes something.
    pub fn next_tick(&self) -> Option<Timestamp> {
        [self.expiry.next_warning, self.expiry.next_extension, self.idle_links.next, self.copies.next]
            .into_iter()
            .flatten()
            .min()
    }

    /// Whether the user would miss something if the server ended now.
    pub fn has_anything_to_keep(&self) -> bool {
        self.panes().any(|pane| pane.has_link() || pane.screen.has_unseen_output())
            || self.copies.has_rescue_to_come()
            || self.missed.iter().any(|notice| notice.level == Level::Error)
    }

    /// Whether it has to be listed, and its key kept, though no dashboard is open.
    pub fn needs_account(&self, account: &str) -> bool {
        self.panes().any(|pane| pane.has_link() && pane.key.account == account)
            || self.copies.expiring().any(|work| work.sandbox.account == account)
    }

    pub fn new_op_id(&mut self) -> OpId {
        self.last_op += 1;
        self.last_op
    }

    /// Lists the account again at once.
    pub fn refresh(&mut self, account: &str) {
        if let Some(ticket) = self.inventory.renew_ticket(account) {
            self.effects.push(Effect::Refresh(account.to_owned(), ticket));
        }
    }
}
