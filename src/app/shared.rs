//! What every part of the app uses: the sessions, the time, the settings, notices and effects.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Rect;
use url::Url;

use super::effect::Effect;
use crate::config::{Keymap, TerminalConfig};
use crate::model::plural;
use crate::ops::{Access, Op, OpId};
use crate::session::expiry::WARNING_TIME;
use crate::session::{Banner, ClientId, Level, Notice, Pane, Sessions};

pub const READ_ONLY: &str = "this dashboard is read-only";
const INFO_TIME: SignedDuration = SignedDuration::from_secs(4);
const ERROR_TIME: SignedDuration = SignedDuration::from_secs(10);
/// The tab bar.
const ROWS_ABOVE: u16 = 1;
/// The status line.
const ROWS_BELOW: u16 = 1;

pub struct Shared {
    pub client: ClientId,
    /// On loan, and empty outside `App::with_sessions`.
    pub sessions: Sessions,
    pub now: Timestamp,
    pub area: Rect,
    pub keymap: Keymap,
    pub settings: TerminalConfig,
    pub is_read_only: bool,
    /// Whether the outer terminal has the focus.
    pub has_focus: bool,
    /// Whether its user cannot see it at all.
    pub is_away: bool,
    pub notice: Option<Notice>,
    pub(super) notice_until: Timestamp,
    pub(super) needs_drawing: bool,
    pub(super) effects: Vec<Effect>,
    /// Its operations that have not ended.
    pub(super) ops: HashMap<OpId, Access>,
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

    /// A read-only dashboard offers no remedy.
    pub fn banner(&self, pane: &Pane) -> Option<Banner> {
        let Banner { reason, remedy } = pane.banner(&self.sessions.inventory)?;
        Some(Banner { reason, remedy: remedy.filter(|_| !self.is_read_only) })
    }

    pub fn shows_error(&self) -> bool {
        self.notice.as_ref().is_some_and(|notice| notice.level == Level::Error)
    }

    /// Its updates will carry the id that this returns.
    pub(super) fn start(&mut self, op: Op) -> OpId {
        let id = self.sessions.new_op_id();
        self.ops.insert(id, op.access());
        self.effects.push(Effect::Start(id, Box::new(op)));
        id
    }

    pub(super) fn cancel(&mut self, ops: impl IntoIterator<Item = OpId>) {
        self.effects.extend(ops.into_iter().map(Effect::Cancel));
    }

    pub(super) fn refresh_all(&mut self) {
        let accounts: Vec<_> =
            self.sessions.inventory.accounts().iter().map(|it| it.account.clone()).collect();
        for account in accounts {
            self.sessions.refresh(&account);
        }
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
        self.show(Notice { level: Level::Info, text: text.into() });
    }

    pub(super) fn show_error(&mut self, text: impl Into<String>) {
        self.show(Notice { level: Level::Error, text: text.into() });
    }

    pub(super) fn show(&mut self, notice: Notice) {
        let time = match notice.level {
            Level::Info => INFO_TIME,
            Level::Warning => WARNING_TIME,
            Level::Error => ERROR_TIME,
        };
        self.notice = Some(notice);
        self.notice_until = self.now + time;
        self.needs_drawing = true;
    }
}
