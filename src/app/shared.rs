//! What every part of the app uses: the time, the settings, the inventory, notices and effects.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Rect;
use url::Url;

use super::effect::Effect;
use super::inventory::Inventory;
use crate::config::{Agents, Keymap, TerminalConfig};
use crate::model::plural;
use crate::ops::{Access, Op, OpId};

pub const READ_ONLY: &str = "this dashboard is read-only";
const INFO_TIME: SignedDuration = SignedDuration::from_secs(4);
const ERROR_TIME: SignedDuration = SignedDuration::from_secs(10);
const WARNING_TIME: SignedDuration = SignedDuration::from_secs(30);
/// The tab bar.
const ROWS_ABOVE: u16 = 1;
/// The status line.
const ROWS_BELOW: u16 = 1;

pub struct Shared {
    pub now: Timestamp,
    pub area: Rect,
    pub keymap: Keymap,
    pub settings: TerminalConfig,
    pub agents: Agents,
    pub is_read_only: bool,
    /// Whether the outer terminal has the focus.
    pub has_focus: bool,
    pub inventory: Inventory,
    pub notice: Option<Notice>,
    pub(super) needs_drawing: bool,
    pub(super) effects: Vec<Effect>,
    pub(super) last_op: OpId,
    /// The operations that quitting would cut short.
    pub(super) in_flight: HashSet<OpId>,
}

pub struct Notice {
    pub text: String,
    pub level: Level,
    pub(super) until: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// An action's condition, with the reason to give if it does not hold.
pub fn require(condition: bool, otherwise: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Shared {
    /// What the tab bar and the status line leave.
    pub fn body(&self) -> Rect {
        let height = self.area.height.saturating_sub(ROWS_ABOVE + ROWS_BELOW);
        Rect { y: ROWS_ABOVE.min(self.area.height), height, ..self.area }
    }

    pub fn shows_error(&self) -> bool {
        self.notice.as_ref().is_some_and(|notice| notice.level == Level::Error)
    }

    /// Its updates will carry the id that this returns.
    pub(super) fn start(&mut self, op: Op) -> OpId {
        self.last_op += 1;
        if op.access() != Access::Looks {
            self.in_flight.insert(self.last_op);
        }
        self.effects.push(Effect::Start(self.last_op, Box::new(op)));
        self.last_op
    }

    pub(super) fn cancel(&mut self, ops: impl IntoIterator<Item = OpId>) {
        self.effects.extend(ops.into_iter().map(Effect::Cancel));
    }

    pub(super) fn refresh(&mut self, account: &str) {
        if let Some(ticket) = self.inventory.renew_ticket(account) {
            self.effects.push(Effect::Refresh(account.to_owned(), ticket));
        }
    }

    pub(super) fn refresh_all(&mut self) {
        let accounts: Vec<_> = self.inventory.accounts().iter().map(|it| it.account.clone()).collect();
        for account in accounts {
            self.refresh(&account);
        }
    }

    /// Reaches a user who is looking elsewhere, in each way that the config asks for.
    pub(super) fn alert(&mut self, text: &str) {
        let alerts = self.agents.alerts.iter().map(|&alert| Effect::Alert(alert, text.into()));
        self.effects.extend(alerts);
    }

    pub(super) fn browse(&mut self, url: Url) {
        self.show_info(format!("opening {url}"));
        self.effects.push(Effect::Browse(url));
    }

    /// A terminal never confirms a copy, so a short text is shown too.
    pub(super) fn copy(&mut self, text: String) {
        match text.lines().count() {
            0 => return self.show_info("there is nothing to copy"),
            1 => self.show_info(format!("copied {}", text.chars().take(200).collect::<String>())),
            lines => self.show_info(format!("copied {}", plural(lines, "line", "lines"))),
        }
        self.effects.push(Effect::Copy(text));
    }

    pub(super) fn show_info(&mut self, text: impl Into<String>) {
        self.show_notice(text.into(), Level::Info, INFO_TIME);
    }

    pub(super) fn show_warning(&mut self, text: String) {
        self.show_notice(text, Level::Warning, WARNING_TIME);
    }

    pub(super) fn show_error(&mut self, text: impl Into<String>) {
        self.show_notice(text.into(), Level::Error, ERROR_TIME);
    }

    fn show_notice(&mut self, text: String, level: Level, time: SignedDuration) {
        self.notice = Some(Notice { text, level, until: self.now + time });
        self.needs_drawing = true;
    }
}
